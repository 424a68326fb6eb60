//! A namespace's variables outside any process. Saved work, evicted workers and copied checkpoints all use this.
//!
//! A [`Dump`] is a list of [`Part`]s, each with some variables that share no object with the others. A part's bytes
//! are cut into [`Chunk`]s, which go by their hashes, so a [`ChunkStore`] need write only those that are new. A worker
//! writes the bytes ([`receive`]) and a worker reads them ([`restore`]). The server never looks inside.

mod chunk;
pub(super) mod receive;
pub(super) mod restore;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use chunk::{Chunk, ChunkStore};
pub use receive::{DumpError, Scope};
use serde::{Deserialize, Serialize};

use crate::text::Text;
use crate::wording::{clipped, listed};

/// Sources that a notice shows, and the length of each.
const SHOWN_SOURCES: usize = 10;
const SHOWN_SOURCE_CHARS: usize = 300;

/// On disk, `C` is a chunk's hash.
#[derive(Clone, Serialize, Deserialize)]
pub struct Dump<C = Chunk> {
    /// In the order of loading. Where two have a variable, the later counts.
    pub parts: Vec<Part<C>>,
    /// The variables that could not be saved.
    pub left_out: Vec<Variable>,
    /// The variables whose values come from an earlier dump, and may be out of date.
    pub older: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Part<C = Chunk> {
    #[serde(flatten)]
    pub label: Label,
    pub chunks: Vec<C>,
}

/// What a worker must be told to read a part.
#[derive(Clone, Serialize, Deserialize)]
pub struct Label {
    pub form: Form,
    /// The variables to take from it. It may hold others.
    pub names: Vec<String>,
    pub environment: Environment,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// The code of the cells, as JSON.
    History,
    /// Pickles of variables that share objects, or of a single one.
    Group,
    /// Many tiny groups.
    Bundle,
    /// Plain data as a pack has it, a variable on each line. Reading it runs no code.
    Plain,
    /// As `Plain`, with what inert cells assigned and with their code. Every line is taken.
    Changes,
}

/// The versions that a pickle of anything but plain data depends on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Environment {
    python: String,
    libraries: BTreeMap<String, String>,
}

/// A variable whose value is not to be had.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    /// The statement that made it. Empty if that is not known.
    pub source: String,
}

impl Variable {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), source: String::new() }
    }

    pub fn names(variables: &[Self]) -> Vec<String> {
        variables.iter().map(|variable| variable.name.clone()).collect()
    }

    /// The names as the end of a sentence, and then the code that made them.
    pub fn with_sources(variables: &[Self]) -> String {
        let mut sources: Vec<&str> = Vec::new();
        for Self { source, .. } in variables {
            if !source.is_empty() && !sources.contains(&source.as_str()) && sources.len() < SHOWN_SOURCES {
                sources.push(source);
            }
        }
        let names = listed(&Self::names(variables));
        if sources.is_empty() {
            return format!("{names}.");
        }
        let sources: Vec<String> = sources.iter().map(|source| clipped(source, SHOWN_SOURCE_CHARS)).collect();
        format!("{names}. Made by:\n{}", sources.join("\n"))
    }
}

impl<C> Default for Dump<C> {
    fn default() -> Self {
        Self { parts: Vec::new(), left_out: Vec::new(), older: Vec::new() }
    }
}

impl Part {
    fn of_lines(form: Form, names: Vec<String>, lines: Arc<Text>) -> Self {
        let label = Label { form, names, environment: Environment::default() };
        Self { label, chunks: vec![Chunk::of_text(lines)] }
    }
}

impl Dump {
    /// Of variables that a pack or an earlier release saved.
    pub fn of_plain_data(lines: Arc<Text>, names: Vec<String>, left_out: &[String]) -> Self {
        let mut dump =
            Self { left_out: left_out.iter().map(|name| Variable::named(name)).collect(), ..Self::default() };
        if !names.is_empty() {
            dump.parts.push(Part::of_lines(Form::Plain, names, lines));
        }
        dump
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.parts.iter().flat_map(|part| &part.chunks)
    }

    /// The lines, if this is what `of_plain_data` gave or is empty.
    pub(super) fn as_plain_data(&self) -> Option<Arc<Text>> {
        match &self.parts[..] {
            [] => Some(Arc::new(Text::new(""))),
            [only] if only.label.form == Form::Plain => only.chunks.first()?.as_text().cloned(),
            _ => None,
        }
    }

    pub(super) fn add_changes(&mut self, changes: &str) {
        if !changes.is_empty() {
            self.parts.push(Part::of_lines(Form::Changes, Vec::new(), Arc::new(Text::new(changes.to_owned()))));
        }
    }

    pub(super) fn forget(&mut self, name: &str) {
        for part in &mut self.parts {
            part.label.names.retain(|other| other != name);
        }
    }

    /// Takes the variables that this dump put off from an `earlier` one. Those that it lacks too are left out.
    pub(super) fn fill_in(&mut self, deferred: &[Variable], earlier: &Self) {
        let mut borrowed = Vec::new();
        for part in &earlier.parts {
            let mut part = part.clone();
            part.label.names.retain(|name| deferred.iter().any(|variable| variable.name == *name));
            if !part.label.names.is_empty() {
                self.older.extend(part.label.names.iter().cloned());
                borrowed.push(part);
            }
        }
        self.parts.extend(borrowed);
        let missing = deferred.iter().filter(|variable| !self.older.contains(&variable.name));
        self.left_out.extend(missing.cloned());
    }
}
