//! The pages, slides or sheets of a document, and its headings. Neither a [`Page`] nor a [`Heading`] adds to the text.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PlaceError, Text};
use crate::wording::listed;

const DEEPEST_MARKDOWN_LEVEL: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub kind: PageKind,
    /// From 1, within its file.
    pub number: usize,
    /// A sheet's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Counted over the whole text.
    pub lines: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PageKind {
    Page,
    Slide,
    Sheet,
    Chapter,
    Cell,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Heading {
    pub line: usize,
    /// From 1.
    pub level: usize,
    pub title: String,
}

impl PageKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Page => "page",
            Self::Slide => "slide",
            Self::Sheet => "sheet",
            Self::Chapter => "chapter",
            Self::Cell => "cell",
        }
    }
}

impl Page {
    /// What `page=` takes: a sheet's name, or else the number.
    pub fn key(&self) -> Value {
        self.name.as_deref().map_or(self.number.into(), Value::from)
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind.noun(), self.name.clone().unwrap_or(self.number.to_string()))
    }
}

impl Text {
    /// Empty unless the text holds a document that has them.
    pub fn pages(&self) -> &[Page] {
        &self.layout.pages
    }

    pub fn headings(&self) -> &[Heading] {
        &self.layout.headings
    }

    pub fn page_at(&self, line: usize) -> Option<&Page> {
        self.pages_in(line..line + 1).first()
    }

    pub fn pages_in(&self, lines: Range<usize>) -> &[Page] {
        let later = &self.pages()[self.pages().partition_point(|page| page.lines.end <= lines.start)..];
        &later[..later.partition_point(|page| page.lines.start < lines.end)]
    }

    /// The page with this name or number, in a text of one file.
    pub fn page(&self, key: &str) -> Result<&Page, PlaceError> {
        let pages = self.pages();
        let Some(last) = pages.last() else { return Err(PlaceError::HasNoPages) };
        if let Some(page) = find_page(pages, key) {
            return Ok(page);
        }
        let names: Vec<&String> = pages.iter().flat_map(|page| &page.name).collect();
        let known = if names.is_empty() { format!("1 to {}", last.number) } else { listed(&names) };
        Err(PlaceError::UnknownPage { noun: last.kind.noun(), key: key.to_owned(), known })
    }
}

/// By its exact name, then by its name in any case, and then by its number.
fn find_page<'a>(pages: &'a [Page], key: &str) -> Option<&'a Page> {
    let has_exact_name = |page: &&Page| page.name.as_deref() == Some(key);
    let has_name = |page: &&Page| page.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(key.trim()));
    let has_number = |page: &&Page| key.trim().parse() == Ok(page.number as f64);
    pages.iter().find(has_exact_name).or_else(|| pages.iter().find(has_name)).or_else(|| pages.iter().find(has_number))
}

/// The level and the title, if the line is like `## Title`.
pub fn markdown_heading(line: &str) -> Option<(usize, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    let is_heading = (1..=DEEPEST_MARKDOWN_LEVEL).contains(&level) && title.starts_with(' ');
    is_heading.then(|| (level, title.trim()))
}
