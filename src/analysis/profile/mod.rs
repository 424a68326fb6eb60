//! What a text is, in a few lines, so that the model's first question is already answered.
//!
//! [`of`] finds the [`Kind`] of a text, and has that kind's module write a [`Profile`] of it. They write to `Lines`,
//! which drops whatever does not fit.

mod folder;
mod json;
mod lines;
mod log;
mod outline;
mod shape;
mod table;

use std::sync::Arc;

pub use folder::language;
use lines::Lines;
pub use log::histogram;

use super::logs::Log;
use super::sample::Sample;
use crate::config::values::Format;
use crate::text::{PageKind, Text};
use crate::wording::size;

/// How much is read of a large table or JSON value, where an even sample would not parse.
const HEAD_SAMPLE_BYTES: usize = 2 << 20;

#[derive(Default, derive_more::Display)]
#[display("{text}")]
pub struct Profile {
    pub kind: Kind,
    /// Empty if there is nothing to say.
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Folder,
    Table,
    /// It has pages or headings.
    Document,
    Json,
    Log,
    #[default]
    Plain,
}

/// At most `room` chars, for a text whose first line is `base`.
pub fn of(text: &Arc<Text>, format: Format, base: usize, room: usize) -> Profile {
    let mut lines = Lines::new(room);
    let kind = describe(text, format, base, &mut lines);
    tracing::debug!(?kind, "profiled a text");
    Profile { kind, text: lines.into_text() }
}

fn describe(text: &Arc<Text>, format: Format, base: usize, out: &mut Lines) -> Kind {
    if !text.sections().is_empty() {
        folder::describe(text, base, out);
        return Kind::Folder;
    }
    let is_workbook = text.pages().first().is_some_and(|page| page.kind == PageKind::Sheet);
    if format == Format::Csv || is_workbook {
        table::describe(text, base, out);
        return Kind::Table;
    }
    if !text.pages().is_empty() || !text.headings().is_empty() {
        outline::document(text, text.headings(), base, out);
        return Kind::Document;
    }
    if json::describe(text, format, out) {
        return Kind::Json;
    }
    // Rows with times in them are still a table, if a row of names comes first.
    if let Some(found) = Log::recognize(text)
        && !table::has_header(text)
    {
        log::describe(&found, base, out);
        return Kind::Log;
    }
    if table::is_one(text) {
        table::describe(text, base, out);
        return Kind::Table;
    }
    outline::plain(text, base, out);
    Kind::Plain
}

fn from_even_sample(sample: &Sample<'_>) -> String {
    format!("from an even sample of {}", size(sample.bytes() as u64))
}

fn from_head_sample() -> String {
    format!("from a sample, the first {}", size(HEAD_SAMPLE_BYTES as u64))
}
