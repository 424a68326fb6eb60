//! The files of a text that holds a folder. Each is whole lines, with no heading added, so a search
//! of the text counts what a search of the files would.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Text;
use crate::wording::{clipped, listed};

#[derive(Clone, Serialize, Deserialize)]
pub struct Section {
    pub path: String,
    /// The file's own bytes. If they do not end in an LF, one follows them.
    pub bytes: Range<usize>,
    /// Its lines, counted over the whole text.
    pub lines: Range<usize>,
}

/// A line as people name it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub path: Option<&'a str>,
    /// From 0, within its file.
    pub line: usize,
}

impl Place<'_> {
    /// `path:7`, or `7` in a text of one file.
    pub fn label(&self, base: usize) -> String {
        let number = self.line + base;
        self.path.map_or_else(|| number.to_string(), |path| format!("{path}:{number}"))
    }
}

struct Part(Arc<Text>, Range<usize>);

impl AsRef<str> for Part {
    fn as_ref(&self) -> &str {
        &self.0.as_str()[self.1.clone()]
    }
}

impl Text {
    /// Empty unless the text holds a folder.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    pub fn with_sections(self, sections: Vec<Section>) -> Self {
        Self { sections, ..self }
    }

    fn section_at(&self, line: usize) -> Option<&Section> {
        self.sections.get(self.sections.partition_point(|section| section.lines.end <= line))
    }

    pub fn place(&self, line: usize) -> Place<'_> {
        let section = self.section_at(line);
        Place { path: section.map(|file| file.path.as_str()), line: line - section.map_or(0, |file| file.lines.start) }
    }

    /// The lines within `distance` of this one, in its own file.
    pub fn lines_around(&self, line: usize, distance: usize) -> Range<usize> {
        let file = self.section_at(line).map_or_else(|| 0..self.line_count(), |section| section.lines.clone());
        line.saturating_sub(distance).max(file.start)..line.saturating_add(distance).saturating_add(1).min(file.end)
    }

    pub fn is_within_one_file(&self, bytes: &Range<usize>) -> bool {
        let file = self.sections.get(self.sections.partition_point(|section| section.bytes.end <= bytes.start));
        file.is_none_or(|file| bytes.end <= file.bytes.end)
    }

    /// The file with this path, or the only one whose path ends in it. An error says what there is.
    pub fn section(&self, path: &str) -> Result<&Section, String> {
        let path = path.strip_prefix("./").unwrap_or(path);
        let tail = format!("/{path}");
        let exact = self.sections.iter().find(|section| section.path == path);
        let similar: Vec<&Section> = self.sections.iter().filter(|section| section.path.ends_with(&tail)).collect();
        let paths =
            |sections: &mut dyn Iterator<Item = &Section>| listed(&sections.map(|file| &file.path).collect::<Vec<_>>());
        match (exact, &similar[..]) {
            (Some(section), _) | (None, &[section]) => Ok(section),
            _ if self.sections.is_empty() => {
                Err("This context is a single text, so it has no paths. Leave out path.".into())
            }
            (None, []) => Err(format!(
                "No file '{}' in this context. It has: {}.",
                clipped(path, 200),
                paths(&mut self.sections.iter())
            )),
            _ => Err(format!("'{path}' could be any of: {}.", paths(&mut similar.into_iter()))),
        }
    }

    /// The text to number lines in: the file at `path`, or all of a text that has no files.
    pub fn file(self: &Arc<Self>, path: Option<&str>) -> Result<Arc<Self>, String> {
        match path {
            Some(path) => Ok(Arc::new(self.part(self.section(path)?))),
            None if self.sections.is_empty() => Ok(self.clone()),
            None => Err("This context is a folder, where each file has its own line numbers. Give path too.".into()),
        }
    }

    /// One file as a text of its own, without a copy.
    pub fn part(self: &Arc<Self>, section: &Section) -> Self {
        Self::new(Part(self.clone(), section.bytes.clone()))
    }
}
