//! Cutting out a part of a context, by characters, lines or pages.

use super::SearchError;
use crate::session::evidence::{Item, Kind};
use crate::session::{Context, Error, Snapshot};
use crate::text::scan::Span;
use crate::text::{lines, python_slice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A Python slice.
    Chars,
    /// Line numbers, the end included. Negative ones count from the last line.
    Lines,
}

impl Unit {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Chars => "character",
            Self::Lines => "line",
        }
    }
}

pub struct Peek<'a> {
    pub unit: Unit,
    pub start: i64,
    pub end: Option<i64>,
    /// A file of the context.
    pub path: Option<&'a str>,
    /// It takes the place of `start` and `end`, and needs `Unit::Lines`.
    pub page: Option<&'a str>,
    /// Whether to note it as evidence.
    pub record: bool,
}

impl Context {
    /// The text or its file at `path`, and the bytes of it that were asked for. Lines come with their last LF.
    pub fn peek(&self, peek: &Peek<'_>) -> Result<(Snapshot, Span), Error> {
        let whole = self.snapshot();
        let mut snapshot = whole.clone();
        if peek.unit == Unit::Lines || peek.path.is_some() {
            snapshot.text = whole.text.file(peek.path)?;
        }
        let bytes = self.select(&snapshot, peek)?;
        if peek.record {
            let file = peek.path.and_then(|path| whole.text.section(path).ok());
            let offset = file.map_or(0, |file| file.bytes.start);
            self.evidence.lock().note(Item::at(Kind::Peek, &whole, bytes.start + offset..bytes.end + offset));
        }
        Ok((snapshot, bytes))
    }

    fn select(&self, snapshot: &Snapshot, peek: &Peek<'_>) -> Result<Span, Error> {
        let &Peek { unit, start, end, .. } = peek;
        let text = &snapshot.text;
        let length = match unit {
            Unit::Chars => text.char_count(),
            Unit::Lines => text.line_count(),
        };
        let range = match (peek.page, unit) {
            (Some(page), _) => text.page(page)?.lines.clone(),
            (None, Unit::Chars) => python_slice(start, end, length),
            (None, Unit::Lines) => lines::numbered_range(text, snapshot.base, start, end),
        };
        if range.is_empty() && length > 0 {
            let name = peek.path.unwrap_or(&self.id).to_owned();
            return Err(SearchError::NothingSelected { start, end, name, length, unit }.into());
        }
        Ok(match unit {
            Unit::Chars => text.char_span(range),
            Unit::Lines => text.line_start(range.start)..text.line_start(range.end),
        })
    }
}
