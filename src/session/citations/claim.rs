//! Looking one quote up in one snapshot.

use std::fmt;
use std::ops::Range;

use super::CitationError;
use crate::analysis::quotes;
use crate::session::evidence::{Item, Kind};
use crate::session::{Error, Snapshot};
use crate::text::Section;
use crate::text::quote::{Quote, whole_words};
use crate::wording::clipped;

pub const MAX_QUOTE_BYTES: usize = 100_000;
const MAX_NOTE_CHARS: usize = 500;
/// Of a quote that is refused.
const ECHOED_CHARS: usize = 80;

/// A citation that has not been checked yet.
pub struct Claim {
    pub snippet: String,
    pub lines: Option<(i64, i64)>,
    pub path: Option<String>,
    pub note: Option<String>,
    pub context_id: Option<String>,
}

pub enum Verdict {
    Found(Item),
    /// The quote is there, but not in the claimed lines or file.
    Elsewhere(Item),
    Absent,
}

/// Why a claim does not hold.
#[derive(Debug)]
pub struct Mismatch {
    quote: String,
    claimed_lines: Option<(i64, i64)>,
    found: Option<FoundPlace>,
}

#[derive(Debug)]
struct FoundPlace {
    place: String,
    lines: (usize, usize),
    is_repeated: bool,
}

struct Lookup<'a> {
    claim: &'a Claim,
    quote: Quote<'a>,
    kind: Kind,
    snapshot: &'a Snapshot,
    should_stop: &'a dyn Fn() -> bool,
}

impl Claim {
    pub(in crate::session) fn check(
        &self,
        kind: Kind,
        snapshot: &Snapshot,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Verdict, Error> {
        let quote = Quote::new(&self.snippet).filter(|_| self.snippet.len() <= MAX_QUOTE_BYTES);
        let lookup = Lookup { claim: self, quote: quote.ok_or(CitationError::Length)?, kind, snapshot, should_stop };
        let text = &snapshot.text;
        let file = match self.path_within(snapshot).map(|path| text.section(path)).transpose() {
            Ok(file) => file,
            // In `finalize`, the file may be in another context.
            Err(_) if kind == Kind::Manual => return Ok(Verdict::Absent),
            Err(error) => return Err(error.into()),
        };
        let whole = 0..text.len();
        let scope = file.map_or(whole.clone(), |file| file.bytes.clone());

        let claimed = match self.lines {
            Some(lines) => lookup.in_lines(lines, file)?,
            None => lookup.first_in(scope.clone())?,
        };
        if let Some(item) = claimed {
            return Ok(Verdict::Found(item));
        }
        let mut elsewhere = None;
        if self.lines.is_some() {
            elsewhere = lookup.first_in(scope)?;
        }
        if elsewhere.is_none() && file.is_some() {
            elsewhere = lookup.first_in(whole)?;
        }
        Ok(elsewhere.map_or(Verdict::Absent, Verdict::Elsewhere))
    }

    /// A context that is one file has no paths inside it, so its own path says nothing more.
    fn path_within(&self, snapshot: &Snapshot) -> Option<&str> {
        let path = self.path.as_deref()?;
        let is_its_source = snapshot.source.as_ref().is_some_and(|source| source.path.ends_with(path));
        (!is_its_source || !snapshot.text.sections().is_empty()).then_some(path)
    }

    pub(in crate::session) fn mismatch(&self, elsewhere: Option<&Item>) -> Mismatch {
        let place = |item: &Item| FoundPlace { place: item.place(), lines: item.lines, is_repeated: item.is_repeated };
        Mismatch { quote: clipped(&self.snippet, ECHOED_CHARS), claimed_lines: self.lines, found: elsewhere.map(place) }
    }
}

impl Lookup<'_> {
    /// The first occurrence, marked if there is another.
    fn first_in(&self, bytes: Range<usize>) -> Result<Option<Item>, Error> {
        let found = self.find(bytes, 2)?;
        Ok(found.first().map(|bytes| Item { is_repeated: found.len() > 1, ..self.item(bytes) }))
    }

    /// Without a `file`, the lines may be those of any.
    fn in_lines(&self, (first, last): (i64, i64), file: Option<&Section>) -> Result<Option<Item>, Error> {
        let text = &self.snapshot.text;
        let files = file.map_or(text.sections(), std::slice::from_ref);
        let whole = files.is_empty().then(|| 0..text.line_count());
        for lines in files.iter().map(|file| file.lines.clone()).chain(whole) {
            let index = |number: i64| {
                let in_file = usize::try_from(number).unwrap_or(0).saturating_sub(self.snapshot.base);
                lines.start + in_file.min(lines.len())
            };
            let bytes = text.line_span(index(first)..index(last.saturating_add(1)));
            if let Some(bytes) = self.find(bytes, 1)?.first() {
                return Ok(Some(self.item(bytes)));
            }
        }
        Ok(None)
    }

    fn find(&self, bytes: Range<usize>, limit: usize) -> Result<Vec<Range<usize>>, Error> {
        let Snapshot { analyses, text, .. } = self.snapshot;
        quotes::find(analyses, text, &self.quote, bytes, limit, self.should_stop).ok_or(Error::Cancelled)
    }

    fn item(&self, bytes: &Range<usize>) -> Item {
        let words = whole_words(self.snapshot.text.as_str(), bytes.clone());
        let note = self.claim.note.as_deref().map(|note| clipped(note, MAX_NOTE_CHARS));
        Item { note, ..Item::at(self.kind, self.snapshot, words) }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "The quote {:?} is not ", self.quote)?;
        match (&self.found, self.claimed_lines) {
            (Some(FoundPlace { place, lines, is_repeated }), Some((first, last))) => {
                let at = if *is_repeated { "first at" } else { "at" };
                write!(out, "within lines {first}-{last}. It is {at} {place}: use line_range={lines:?}.")
            }
            (Some(found), None) => write!(out, "in that file. It is at {}.", found.place),
            (None, _) => write!(out, "in the context. Copy the words exactly, without line numbers."),
        }
    }
}
