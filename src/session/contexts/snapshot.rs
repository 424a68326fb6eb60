//! A context's text at one moment, with where it came from and what has been learned from it.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::ContextError;
use crate::analysis::Analyses;
use crate::config::values::Format;
use crate::sandbox::Shape;
use crate::session::Error;
use crate::session::loader::Source;
use crate::session::tables::PreparedTables;
use crate::text::Text;
use crate::wording::counted;

/// Larger JSON stays text unless the user asks: its values take many times its size.
const MOST_PARSED_BYTES: usize = 64 << 20;

/// The context as one call sees it from start to end, whatever is loaded meanwhile.
#[derive(Clone)]
pub struct Snapshot {
    pub text: Arc<Text>,
    /// The number of the first line.
    pub base: usize,
    pub format: Format,
    pub shape: Shape,
    pub origin: Origin,
    /// The file that was loaded, even if a cell has changed the text since.
    pub source: Option<Arc<Source>>,
    /// What the context held before a cell first changed it.
    pub(in crate::session) loaded: Option<Arc<Snapshot>>,
    pub(in crate::session) analyses: Arc<Analyses>,
    pub(in crate::session) tables: Arc<PreparedTables>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Loaded,
    /// Code made it, so a quote from it is no proof of what the data says.
    Cell,
    /// The whole of a reply that was too long.
    Output,
}

impl Snapshot {
    /// Of a text that came from no file.
    pub fn plain(text: Arc<Text>, base: usize, origin: Origin) -> Self {
        Self {
            text,
            base,
            format: Format::Text,
            shape: Shape::Text,
            origin,
            source: None,
            loaded: None,
            analyses: Arc::default(),
            tables: Arc::default(),
        }
    }

    /// As it was before any cell changed the text.
    pub(in crate::session) fn as_loaded(&self) -> &Self {
        self.loaded.as_deref().unwrap_or(self)
    }

    /// With the text that a cell put in its place. That may have lost its header, so it no longer counts as a table.
    pub(in crate::session) fn rebound(&self, text: &Arc<Text>) -> Self {
        let loaded = self.loaded.clone().unwrap_or_else(|| Arc::new(self.clone()));
        if loaded.text.as_str() == text.as_str() {
            return Self::clone(&loaded);
        }
        Self { source: self.source.clone(), loaded: Some(loaded), ..Self::plain(text.clone(), self.base, Origin::Cell) }
    }

    /// Such as `120 chars, 4 lines in 2 files`.
    pub fn size(&self) -> String {
        let text = &self.text;
        let size = format!("{}, {}", counted(text.char_count(), "char"), counted(text.line_count(), "line"));
        match (text.sections(), text.pages()) {
            ([], []) => size,
            ([], pages) => format!("{size} in {}", counted(pages.len(), pages[0].kind.noun())),
            (files, _) => format!("{size} in {}", counted(files.len(), "file")),
        }
    }

    /// Lets cells have JSON as Python values. If it does not parse it stays text, unless it `must`.
    pub fn parse(&mut self, must: bool) -> Result<(), Error> {
        let text = self.text.as_str();
        if !self.text.sections().is_empty() || (text.len() > MOST_PARSED_BYTES && !must) {
            return Ok(());
        }
        let (shape, bad_line) = match self.format {
            Format::Json => (Shape::Json, first_bad_line(text)),
            Format::Jsonl => (Shape::JsonLines, first_bad_record(text)),
            _ => return Ok(()),
        };
        match bad_line {
            None => self.shape = shape,
            Some(line) if must => return Err(ContextError::InvalidJson(line).into()),
            Some(_) => {}
        }
        Ok(())
    }

    /// Whether `other` is this data loaded again, so that work on the one applies to the other.
    pub(in crate::session) fn is_reloaded_by(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Some(old), Some(new)) => {
                let is_same_file = old.stamp().is_some() && old.stamp() == new.stamp();
                old.path == new.path || is_same_file
            }
            _ => self.has_text(other.text.as_str()),
        }
    }

    /// Whether this is its text, now or as it was loaded.
    pub fn has_text(&self, text: &str) -> bool {
        self.text.as_str() == text || self.as_loaded().text.as_str() == text
    }
}

fn first_bad_line(json: &str) -> Option<usize> {
    serde_json::from_str::<IgnoredAny>(json).err().map(|error| error.line())
}

fn first_bad_record(json_lines: &str) -> Option<usize> {
    let is_bad = |line: &str| !line.trim().is_empty() && first_bad_line(line).is_some();
    json_lines.lines().position(is_bad).map(|index| index + 1)
}
