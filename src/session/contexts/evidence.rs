//! What was looked at, and what was cited. A citation exists only once its quote has been found.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, Weak};

use serde_json::{Map, Value};

use super::{Origin, Snapshot};
use crate::session::Error;
use crate::session::citations::CitationError;
use crate::text::{Page, Text};
use crate::wording::clipped;

pub const MAX_CITATIONS: usize = 10_000;
/// Searches and peeks beyond this many push out the oldest. Citations are never dropped.
const MAX_HISTORY: usize = 10_000;
const CITATION_SNIPPET_CHARS: usize = 500;
const HISTORY_SNIPPET_CHARS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Search,
    Peek,
    /// Cited by a cell.
    Exec,
    /// Cited in `finalize`.
    Manual,
    /// These come only from the packs of `aleph-rlm`.
    Action,
    SubQuery,
    SubAleph,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Search, Self::Peek, Self::Exec, Self::Manual, Self::Action, Self::SubQuery, Self::SubAleph];

    pub fn name(self) -> &'static str {
        match self {
            Self::Search => "search",
            Self::Peek => "peek",
            Self::Exec => "exec",
            Self::Manual => "manual",
            Self::Action => "action",
            Self::SubQuery => "sub_query",
            Self::SubAleph => "sub_aleph",
        }
    }

    pub fn is_citation(self) -> bool {
        matches!(self, Self::Exec | Self::Manual)
    }
}

#[derive(Clone)]
pub struct Item {
    pub kind: Kind,
    /// The first and the last line, numbered as the context numbers them.
    pub lines: (usize, usize),
    /// One from a pack may have no lines.
    pub is_placed: bool,
    /// The file, in a folder.
    pub path: Option<String>,
    /// Where it starts, in a document.
    pub page: Option<Page>,
    pub snippet: String,
    pub pattern: Option<String>,
    pub note: Option<String>,
    /// The quote also stands later in the text, and no line range chose between the places.
    pub is_repeated: bool,
    pub origin: Origin,
    pub at: jiff::Timestamp,
    /// The text that it was found in, unless it comes from saved work.
    pub(in crate::session) text: Option<Weak<Text>>,
    /// Within its file.
    pub(in crate::session) bytes: Range<usize>,
}

impl Item {
    pub fn at(kind: Kind, snapshot: &Snapshot, bytes: Range<usize>) -> Self {
        let text = &snapshot.text;
        let first = text.line_at(bytes.start);
        let last = text.line_at(bytes.end.saturating_sub(1).max(bytes.start));
        let place = text.place(first);
        let first_number = place.line + snapshot.base;
        let file_start = text.line_start(first - place.line);
        let snippet_chars = if kind.is_citation() { CITATION_SNIPPET_CHARS } else { HISTORY_SNIPPET_CHARS };
        Self {
            kind,
            lines: (first_number, first_number + last - first),
            is_placed: true,
            path: place.path.map(str::to_owned),
            page: place.page.cloned(),
            snippet: clipped(&text.as_str()[bytes.clone()], snippet_chars),
            pattern: None,
            note: None,
            is_repeated: false,
            origin: snapshot.origin,
            at: jiff::Timestamp::now(),
            text: Some(Arc::downgrade(text)),
            bytes: bytes.start - file_start..bytes.end - file_start,
        }
    }

    /// `line 7` or `lines 7-9`; in a folder, `path:7` or `path:7-9`. In a document, the page follows.
    pub fn place(&self) -> String {
        let (first, last) = self.lines;
        let lines = match &self.path {
            _ if !self.is_placed => return "no place".into(),
            Some(path) if first == last => format!("{path}:{first}"),
            Some(path) => format!("{path}:{first}-{last}"),
            None if first == last => format!("line {first}"),
            None => format!("lines {first}-{last}"),
        };
        match &self.page {
            Some(page) => format!("{lines}, {page}"),
            None => lines,
        }
    }

    /// `path` and `page`, where it has them.
    pub fn whereabouts(&self) -> Map<String, Value> {
        let mut known = Map::new();
        if let Some(path) = &self.path {
            known.insert("path".into(), path.as_str().into());
        }
        if let Some(page) = &self.page {
            known.insert("page".into(), page.key());
        }
        known
    }

    /// The place, and what limits its worth now that the context holds `snapshot`.
    pub fn qualified_place(&self, snapshot: &Snapshot) -> String {
        let mut place = self.place();
        if self.is_repeated {
            place += " (first of several)";
        }
        if self.origin != Origin::Loaded {
            place += " (in text made by code)";
        }
        if !self.holds_in(snapshot) {
            place +=
                if self.text.is_some() { " (before the text changed)" } else { " (saved, but not there in this text)" };
        }
        place
    }

    /// Whether the snapshot has the same words in the same place, as a log that only grew does.
    fn holds_in(&self, snapshot: &Snapshot) -> bool {
        let is_same_text = self.text.as_ref().is_some_and(|text| text.as_ptr() == Arc::as_ptr(&snapshot.text));
        is_same_text || self.is_in_its_lines(snapshot) || self.is_at_its_bytes(snapshot)
    }

    /// `aleph-rlm` saves no bytes, so its lines have to hold the words.
    fn is_in_its_lines(&self, snapshot: &Snapshot) -> bool {
        if !self.is_placed || !self.bytes.is_empty() || self.path.is_some() {
            return false;
        }
        let text = &snapshot.text;
        let index = |line: usize| line.saturating_sub(snapshot.base).min(text.line_count());
        text.as_str()[text.line_span(index(self.lines.0)..index(self.lines.1) + 1)].contains(&self.snippet)
    }

    fn is_at_its_bytes(&self, snapshot: &Snapshot) -> bool {
        let file_start = match self.path.as_ref().map(|path| snapshot.text.section(path)) {
            None => 0,
            Some(Ok(file)) => file.bytes.start,
            Some(Err(_)) => return false,
        };
        let bytes = self.bytes.start.saturating_add(file_start)..self.bytes.end.saturating_add(file_start);
        snapshot.text.as_str().get(bytes.clone()).is_some()
            && Self::at(self.kind, snapshot, bytes).quote() == self.quote()
    }

    /// Two citations with the same quote are one.
    fn quote(&self) -> impl Hash + Eq {
        (self.lines, &self.path, &self.snippet)
    }

    fn quote_hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.quote().hash(&mut hasher);
        hasher.finish()
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Evidence {
    items: VecDeque<Item>,
    citations: usize,
    /// So that a new citation need not be compared with each of the others.
    quote_hashes: HashSet<u64>,
    pub(in crate::session) changes: usize,
}

impl Evidence {
    pub fn items(&self) -> &VecDeque<Item> {
        &self.items
    }

    pub fn citations(&self) -> usize {
        self.citations
    }

    pub fn note(&mut self, item: Item) {
        self.changes += 1;
        if self.items.len() - self.citations >= MAX_HISTORY
            && let Some(oldest) = self.items.iter().position(|item| !item.kind.is_citation())
        {
            self.items.remove(oldest);
        }
        self.items.push_back(item);
    }

    /// Citing the same words in the same place again only brings the note up to date.
    pub(in crate::session) fn cite(&mut self, item: Item) -> Result<(), Error> {
        self.changes += 1;
        if let Some(index) = self.position_of(&item) {
            let old = &mut self.items[index];
            *old = Item { note: item.note.or(old.note.take()), kind: old.kind, ..item };
            return Ok(());
        }
        if self.citations == MAX_CITATIONS {
            return Err(CitationError::TooMany.into());
        }
        self.citations += 1;
        self.quote_hashes.insert(item.quote_hash());
        self.items.push_back(item);
        Ok(())
    }

    fn position_of(&self, citation: &Item) -> Option<usize> {
        if !self.quote_hashes.contains(&citation.quote_hash()) {
            return None;
        }
        self.items.iter().position(|old| old.kind.is_citation() && old.quote() == citation.quote())
    }
}
