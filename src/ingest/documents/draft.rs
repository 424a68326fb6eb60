//! A document's text while it is being written, with its pages and headings.

use serde::{Deserialize, Serialize};

use super::DocumentNotice;
use crate::text::{Heading, Layout, Page, PageKind};

/// What a worker sends besides the text.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub layout: Layout,
    pub notes: Vec<String>,
}

#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub findings: Findings,
    /// The first `counted_bytes` of the text hold `counted_lines`.
    counted_bytes: usize,
    counted_lines: usize,
}

impl Draft {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Records that the next line is a heading.
    pub fn heading(&mut self, level: usize, title: &str) {
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        if !title.is_empty() {
            let line = self.line_count();
            self.findings.layout.headings.push(Heading { line, level, title });
        }
    }

    /// Makes a page of what was written since the last one. An empty one gets a line, to be named by.
    pub fn end_page(&mut self, kind: PageKind, name: Option<&str>) {
        let start = self.findings.layout.pages.last().map_or(0, |page| page.lines.end);
        if self.line_count() == start {
            self.line("");
        }
        let lines = start..self.line_count();
        let pages = &mut self.findings.layout.pages;
        pages.push(Page { kind, number: pages.len() + 1, name: name.map(str::to_owned), lines });
    }

    pub(in crate::ingest) fn note(&mut self, notice: DocumentNotice<'_>) {
        self.findings.notes.push(notice.to_string());
    }

    fn line_count(&mut self) -> usize {
        self.counted_lines += bytecount::count(&self.text.as_bytes()[self.counted_bytes..], b'\n');
        self.counted_bytes = self.text.len();
        self.counted_lines
    }
}
