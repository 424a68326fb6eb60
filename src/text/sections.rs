//! The files of a text that holds a folder. Each is whole lines, with no heading added, so a search
//! of the text counts what a search of the files would.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Heading, Page, PageKind, Text};
use crate::config::values::Format;
use crate::wording::{clipped, listed};

/// Of a path that an error repeats.
const ECHOED_CHARS: usize = 200;

/// A path or a page that a text does not have. Each says what there is instead.
#[derive(Debug, thiserror::Error)]
pub enum PlaceError {
    #[error("This context is a single text, so it has no paths. Leave out path.")]
    HasNoFiles,
    #[error("This context is a folder, where each file has its own line numbers. Give path too.")]
    PathNeeded,
    #[error("No file '{}' in this context. It has: {known}.", clipped(.path, ECHOED_CHARS))]
    UnknownFile { path: String, known: String },
    #[error("'{path}' could be any of: {}.", listed(.candidates))]
    AmbiguousPath { path: String, candidates: Vec<String> },
    #[error("This text has no pages. Leave out page.")]
    HasNoPages,
    #[error("There is no {noun} '{}'. There are: {known}.", clipped(.key, ECHOED_CHARS))]
    UnknownPage { noun: &'static str, key: String, known: String },
}

/// The places in a text. Each list is in order.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub files: Vec<Section>,
    pub pages: Vec<Page>,
    pub headings: Vec<Heading>,
    /// The files' numbers, sorted by their paths read backwards, so that paths with one ending stand together.
    #[serde(skip)]
    by_ending: OnceLock<Vec<usize>>,
}

impl Layout {
    /// Whether a layout from outside describes this text, so that nothing in it can point astray.
    pub fn fits(&self, text: &Text) -> bool {
        let covers_every_line = || self.files.iter().map(|file| file.lines.len()).sum::<usize>() == text.line_count();
        are_in_order(self.files.iter().map(|file| &file.lines), text)
            && are_in_order(self.pages.iter().map(|page| &page.lines), text)
            && self.files.iter().all(|file| file.is_whole_lines_of(text))
            && (self.files.is_empty() || covers_every_line())
            && self.headings.iter().all(|heading| heading.line < text.line_count())
    }

    /// Adds the pages and headings of `text` that lie in `lines`, moved so that those start at `line`.
    pub(super) fn copy_places(&mut self, text: &Text, lines: Range<usize>, line: usize) {
        let moved = |at: usize| at.clamp(lines.start, lines.end) - lines.start + line;
        for page in text.pages_in(lines.clone()) {
            self.pages.push(Page { lines: moved(page.lines.start)..moved(page.lines.end), ..page.clone() });
        }
        let later = &text.headings()[text.headings().partition_point(|heading| heading.line < lines.start)..];
        for heading in later.iter().take_while(|heading| heading.line < lines.end) {
            self.headings.push(Heading { line: moved(heading.line), ..heading.clone() });
        }
    }

    /// The files whose paths end in `ending`, the shortest path first.
    fn files_ending_in<'a>(&'a self, ending: &str) -> impl Iterator<Item = &'a Section> {
        let by_ending = self.by_ending.get_or_init(|| {
            let mut numbers: Vec<usize> = (0..self.files.len()).collect();
            numbers.sort_by(|&a, &b| compare_backwards(&self.files[a].path, &self.files[b].path));
            numbers
        });
        let first = by_ending.partition_point(|&number| compare_backwards(&self.files[number].path, ending).is_lt());
        by_ending[first..].iter().map(|&number| &self.files[number]).take_while(move |file| file.path.ends_with(ending))
    }
}

fn compare_backwards(a: &str, b: &str) -> Ordering {
    a.bytes().rev().cmp(b.bytes().rev())
}

/// Whether the ranges follow each other without overlap, within the text's lines.
fn are_in_order<'a>(ranges: impl Iterator<Item = &'a Range<usize>>, text: &Text) -> bool {
    let mut end = 0;
    for lines in ranges {
        if lines.start < end || lines.end < lines.start {
            return false;
        }
        end = lines.end;
    }
    end <= text.line_count()
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Section {
    pub path: String,
    pub format: Format,
    /// The file's own bytes. If they do not end in an LF, one follows them.
    pub bytes: Range<usize>,
    /// Its lines, counted over the whole text.
    pub lines: Range<usize>,
}

impl Section {
    fn is_whole_lines_of(&self, text: &Text) -> bool {
        let span = text.whole_lines(&self.lines);
        let has_added_lf = self.bytes.end.wrapping_add(1) == span.end && text.as_str()[span.clone()].ends_with('\n');
        self.bytes.start == span.start && (self.bytes.end == span.end || has_added_lf)
    }
}

/// A line as people name it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub path: Option<&'a str>,
    /// From 0, within its file.
    pub line: usize,
    pub page: Option<&'a Page>,
}

impl Place<'_> {
    /// `path:7`, or `7` in a text of one file.
    pub fn label(&self, base: usize) -> String {
        let number = self.line + base;
        self.path.map_or_else(|| number.to_string(), |path| format!("{path}:{number}"))
    }

    /// The keys that every hit begins with: `line`, and `path` and `page` where there are such.
    pub fn to_json(self, base: usize) -> Value {
        let mut object = json!({});
        if let Some(path) = self.path {
            object["path"] = path.into();
        }
        object["line"] = (self.line + base).into();
        if let Some(page) = self.page {
            object["page"] = page.key();
        }
        object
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
        &self.layout.files
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The parts that each stand alone: the sheets, the other files, or else the whole in `format`.
    pub fn units(&self, format: Format) -> Vec<Section> {
        let whole = [Section { path: String::new(), format, bytes: 0..self.len(), lines: 0..self.line_count() }];
        let mut units = Vec::new();
        for file in if self.sections().is_empty() { &whole } else { self.sections() } {
            let sheets = self.pages_in(file.lines.clone()).iter().filter(|page| page.kind == PageKind::Sheet);
            let sheet = |sheet: &Page| Section {
                bytes: self.whole_lines(&sheet.lines),
                lines: sheet.lines.clone(),
                format: Format::Csv,
                ..file.clone()
            };
            let before = units.len();
            units.extend(sheets.map(sheet));
            if units.len() == before {
                units.push(file.clone());
            }
        }
        units
    }

    fn section_at(&self, line: usize) -> Option<&Section> {
        self.layout.files.get(self.layout.files.partition_point(|section| section.lines.end <= line))
    }

    pub fn place(&self, line: usize) -> Place<'_> {
        let section = self.section_at(line);
        Place {
            path: section.map(|file| file.path.as_str()),
            line: line - section.map_or(0, |file| file.lines.start),
            page: self.page_at(line),
        }
    }

    /// The lines within `distance` of this one, in its own file.
    pub fn lines_around(&self, line: usize, distance: usize) -> Range<usize> {
        let file = self.section_at(line).map_or_else(|| 0..self.line_count(), |section| section.lines.clone());
        line.saturating_sub(distance).max(file.start)..line.saturating_add(distance).saturating_add(1).min(file.end)
    }

    pub fn is_within_one_file(&self, bytes: &Range<usize>) -> bool {
        let file = self.layout.files.get(self.layout.files.partition_point(|section| section.bytes.end <= bytes.start));
        file.is_none_or(|file| bytes.end <= file.bytes.end)
    }

    /// The file with this path, or the only one whose path ends in it.
    pub fn section(&self, path: &str) -> Result<&Section, PlaceError> {
        if self.layout.files.is_empty() {
            return Err(PlaceError::HasNoFiles);
        }
        let path = path.strip_prefix("./").unwrap_or(path);
        if let Some(exact) = self.layout.files_ending_in(path).next().filter(|file| file.path == path) {
            return Ok(exact);
        }
        let ending = format!("/{path}");
        let mut candidates: Vec<&Section> = self.layout.files_ending_in(&ending).collect();
        match candidates[..] {
            [only] => Ok(only),
            [] => {
                let known: Vec<&str> = self.layout.files.iter().map(|file| file.path.as_str()).collect();
                Err(PlaceError::UnknownFile { path: path.to_owned(), known: listed(&known) })
            }
            _ => {
                candidates.sort_by_key(|file| file.bytes.start);
                let candidates = candidates.iter().map(|file| file.path.clone()).collect();
                Err(PlaceError::AmbiguousPath { path: path.to_owned(), candidates })
            }
        }
    }

    /// The text to number lines in: the file at `path`, or all of a text that has no files.
    pub fn file(self: &Arc<Self>, path: Option<&str>) -> Result<Arc<Self>, PlaceError> {
        match path {
            Some(path) => Ok(Arc::new(self.part(self.section(path)?))),
            None if self.layout.files.is_empty() => Ok(self.clone()),
            None => Err(PlaceError::PathNeeded),
        }
    }

    /// The text that was added under `path` and became these of its files, without a copy.
    pub fn added_as(self: &Arc<Self>, path: &str, files: Range<usize>) -> Self {
        let files = &self.layout.files[files];
        let (Some(first), Some(last)) = (files.first(), files.last()) else { return Self::new("") };
        let mut text = self.excerpt(first.bytes.start..last.bytes.end, first.lines.start..last.lines.end);
        for file in files {
            // The members of an archive have their own paths under its path.
            if let Some(member) = file.path.strip_prefix(path).and_then(|rest| rest.strip_prefix('/')) {
                text.layout.files.push(Section {
                    path: member.to_owned(),
                    format: file.format,
                    bytes: file.bytes.start - first.bytes.start..file.bytes.end - first.bytes.start,
                    lines: file.lines.start - first.lines.start..file.lines.end - first.lines.start,
                });
            }
        }
        text
    }

    /// One file as a text of its own, without a copy.
    pub fn part(self: &Arc<Self>, section: &Section) -> Self {
        self.excerpt(section.bytes.clone(), section.lines.clone())
    }

    /// These lines, which have these bytes, as a text of their own.
    pub fn excerpt(self: &Arc<Self>, bytes: Range<usize>, lines: Range<usize>) -> Self {
        let mut layout = Layout::default();
        layout.copy_places(self, lines, 0);
        Self::new(Part(self.clone(), bytes)).with_layout(layout)
    }

    /// The bytes of these lines, with the LF that ends the last.
    pub fn whole_lines(&self, lines: &Range<usize>) -> Range<usize> {
        self.line_start(lines.start)..self.line_start(lines.end)
    }
}
