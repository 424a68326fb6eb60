//! What was looked at, and what was cited. A citation exists only once its quote has been found.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::{Context, DEFAULT_ID, Error, Origin, Session, Snapshot};
use crate::task::Task;
use crate::text::quote::{Quote, whole_words};
use crate::text::{Page, Text, prefix};
use crate::wording::{clipped, grouped};

const MAX_QUOTE_BYTES: usize = 100_000;
const MAX_CITATIONS: usize = 10_000;
/// Searches and peeks beyond this many push out the oldest. Citations are never dropped.
const MAX_HISTORY: usize = 10_000;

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
    pub(super) text: Option<Weak<Text>>,
    /// Within its file.
    pub(super) bytes: Range<usize>,
}

impl Item {
    pub fn at(kind: Kind, snapshot: &Snapshot, bytes: Range<usize>) -> Self {
        let text = &snapshot.text;
        let [first, last] = [bytes.start, bytes.end.saturating_sub(1).max(bytes.start)].map(|byte| text.line_at(byte));
        let place = text.place(first);
        let file_start = text.line_start(first - place.line);
        Self {
            kind,
            lines: (place.line + snapshot.base, place.line + last - first + snapshot.base),
            path: place.path.map(str::to_owned),
            page: place.page.cloned(),
            snippet: clipped(&text.as_str()[bytes.clone()], if kind.is_citation() { 500 } else { 200 }),
            pattern: None,
            note: None,
            is_repeated: false,
            origin: snapshot.origin,
            is_placed: true,
            at: jiff::Timestamp::now(),
            text: Some(Arc::downgrade(text)),
            bytes: bytes.start - file_start..bytes.end - file_start,
        }
    }

    /// `line 7` or `lines 7-9`; in a folder, `path:7` or `path:7-9`. In a document, the page follows.
    pub fn place(&self) -> String {
        let (true, (first, last)) = (self.is_placed, self.lines) else { return "no place".into() };
        let (noun, numbers) =
            if first == last { ("line", first.to_string()) } else { ("lines", format!("{first}-{last}")) };
        let page = self.page.as_ref().map_or(String::new(), |page| format!(", {page}"));
        self.path.as_ref().map_or(format!("{noun} {numbers}{page}"), |path| format!("{path}:{numbers}{page}"))
    }

    /// `path` and `page`, where it has them.
    pub fn whereabouts(&self) -> serde_json::Map<String, serde_json::Value> {
        let known = [("path", self.path.as_deref().map(Into::into)), ("page", self.page.as_ref().map(Page::key))];
        known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }

    /// The place, and what limits its worth now that the context holds `snapshot`.
    pub fn qualified_place(&self, snapshot: &Snapshot) -> String {
        let caveats = [
            (self.is_repeated, " (first of several)"),
            (self.origin != Origin::Loaded, " (in text made by code)"),
            (
                !self.holds_in(snapshot),
                if self.text.is_some() { " (before the text changed)" } else { " (saved, but not there in this text)" },
            ),
        ];
        caveats.into_iter().filter(|(applies, _)| *applies).fold(self.place(), |place, (_, words)| place + words)
    }

    /// Whether the snapshot has the same words in the same place, as a log that only grew does.
    fn holds_in(&self, snapshot: &Snapshot) -> bool {
        let start = self.path.as_ref().map_or(Ok(0), |path| snapshot.text.section(path).map(|file| file.bytes.start));
        let bytes =
            start.ok().map(|start| self.bytes.start.saturating_add(start)..self.bytes.end.saturating_add(start));
        // `aleph-rlm` saves no bytes, so its lines have to hold the words.
        let is_in_its_lines = || {
            let [first, last] = [self.lines.0, self.lines.1]
                .map(|line| line.saturating_sub(snapshot.base).min(snapshot.text.line_count()));
            self.is_placed && snapshot.text.as_str()[snapshot.text.line_span(first..last + 1)].contains(&self.snippet)
        };
        self.text.as_ref().is_some_and(|text| text.ptr_eq(&Arc::downgrade(&snapshot.text)))
            || (self.bytes.is_empty() && self.path.is_none() && is_in_its_lines())
            || bytes.filter(|bytes| snapshot.text.as_str().get(bytes.clone()).is_some()).is_some_and(|bytes| {
                let now = Self::at(self.kind, snapshot, bytes);
                (now.lines, &now.path, &now.snippet) == (self.lines, &self.path, &self.snippet)
            })
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Evidence {
    items: VecDeque<Item>,
    citations: usize,
    pub(super) changes: usize,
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
        if self.items.len() - self.citations >= MAX_HISTORY {
            let oldest = self.items.iter().position(|item| !item.kind.is_citation());
            oldest.and_then(|oldest| self.items.remove(oldest));
        }
        self.items.push_back(item);
    }

    /// Citing the same words in the same place again only brings the note up to date.
    pub(super) fn cite(&mut self, item: Item) -> Result<(), Error> {
        self.changes += 1;
        let is_same = |old: &&mut Item| {
            old.kind.is_citation() && (old.lines, &old.path) == (item.lines, &item.path) && old.snippet == item.snippet
        };
        if let Some(old) = self.items.iter_mut().find(is_same) {
            *old = Item { note: item.note.or(old.note.take()), kind: old.kind, ..item };
        } else if self.citations == MAX_CITATIONS {
            return Err(Error::Refused(format!("A context holds at most {} citations.", grouped(MAX_CITATIONS))));
        } else {
            self.citations += 1;
            self.items.push_back(item);
        }
        Ok(())
    }
}

/// A citation that has not been checked yet.
pub struct Claim {
    pub snippet: String,
    pub lines: Option<(i64, i64)>,
    pub path: Option<String>,
    pub note: Option<String>,
    pub context_id: Option<String>,
}

pub(super) enum Verdict {
    Found(Item),
    /// The quote is there, but not in the claimed lines.
    Elsewhere(Item),
    Absent,
}

impl Claim {
    pub(super) fn check(
        &self,
        kind: Kind,
        snapshot: &Snapshot,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Verdict, Error> {
        let quote = Quote::new(&self.snippet).filter(|_| self.snippet.len() <= MAX_QUOTE_BYTES);
        let quote = quote.ok_or_else(|| Error::Refused("A citation is a quote of 1 to 100,000 bytes.".into()))?;
        let text = &snapshot.text;
        let find = |bytes, limit| quote.find(text, bytes, limit, should_stop).ok_or(Error::Cancelled);
        let item = |bytes: &Range<usize>, is_repeated| Item {
            note: self.note.as_deref().map(|note| clipped(note, 500)),
            is_repeated,
            ..Item::at(kind, snapshot, whole_words(text.as_str(), bytes.clone()))
        };
        // A context that is one file has no paths inside it.
        let is_its_source = |path: &str| snapshot.source.as_ref().is_some_and(|source| source.path.ends_with(path));
        let path = self.path.as_deref().filter(|path| !text.sections().is_empty() || !is_its_source(path));
        let file = match path.map(|path| text.section(path)).transpose() {
            Ok(file) => file,
            // In `finalize`, the file may be in another context.
            Err(_) if kind == Kind::Manual => return Ok(Verdict::Absent),
            Err(why) => return Err(Error::Refused(why)),
        };
        let scope = file.map_or(0..text.len(), |file| file.bytes.clone());
        let Some((first, last)) = self.lines else {
            return Ok(match (&find(scope, 2)?[..], file) {
                ([bytes, later @ ..], _) => Verdict::Found(item(bytes, !later.is_empty())),
                ([], None) => Verdict::Absent,
                ([], Some(_)) => find(0..text.len(), 1)?
                    .first()
                    .map_or(Verdict::Absent, |bytes| Verdict::Elsewhere(item(bytes, false))),
            });
        };
        // Without a path, the lines may be those of any file.
        let whole = text.sections().is_empty().then(|| 0..text.line_count());
        let files = text.sections().iter().filter(|other| file.is_none_or(|file| file.path == other.path));
        for lines in files.map(|file| file.lines.clone()).chain(whole) {
            let index = |line: i64| {
                usize::try_from(line).unwrap_or(0).saturating_sub(snapshot.base).min(lines.len()) + lines.start
            };
            if let [bytes] = &find(text.line_span(index(first)..index(last.saturating_add(1))), 1)?[..] {
                return Ok(Verdict::Found(item(bytes, false)));
            }
        }
        let nearest = Some(find(scope, 2)?).filter(|found| !found.is_empty() || file.is_none());
        Ok(match &nearest.map_or_else(|| find(0..text.len(), 2), Ok)?[..] {
            [] => Verdict::Absent,
            [bytes, later @ ..] => Verdict::Elsewhere(item(bytes, !later.is_empty())),
        })
    }

    pub(super) fn refusal(&self, elsewhere: Option<&Item>) -> String {
        let quote = clipped(prefix(&self.snippet, 81), 80);
        match (elsewhere, self.lines) {
            (Some(item), Some((first, last))) => format!(
                "The quote {quote:?} is not within lines {first}-{last}. It is {}at {}: use line_range=({}, {}).",
                if item.is_repeated { "first " } else { "" },
                item.place(),
                item.lines.0,
                item.lines.1,
            ),
            (Some(item), None) => format!("The quote {quote:?} is not in that file. It is at {}.", item.place()),
            _ => format!("The quote {quote:?} is not in the context. Copy the words exactly, without line numbers."),
        }
    }
}

impl Session {
    /// Checks and records all of the claims or none, then gives them and the cells' citations, each with its
    /// context. Those of earlier answers come only if there are no claims. Without a `context_id`, that covers every context that holds data.
    pub fn finalize(
        &self,
        context_id: Option<&str>,
        claims: &[Claim],
        task: &Task,
    ) -> Result<Vec<(Arc<Context>, Item)>, Error> {
        let (should_stop, started) = (&|| task.is_cancelled(), jiff::Timestamp::now());
        if self.contexts().is_empty() && context_id.is_none_or(|id| id == DEFAULT_ID) {
            // The answer may be the first call after a restart.
            match self.open(DEFAULT_ID, task) {
                Ok(_) | Err(Error::UnknownContext { .. }) => {}
                Err(error) => self.untold.lock().push(error.to_string()),
            }
        }
        let mut scope = match context_id.filter(|&id| id != DEFAULT_ID) {
            Some(id) => vec![self.open(id, task)?],
            None => self.contexts(),
        };
        scope.sort_by_key(|context| (context.snapshot().origin != Origin::Loaded, context.id != DEFAULT_ID));
        // What a cell printed may be invented, so an output counts only when it is named.
        let mut searched = scope.clone();
        searched
            .retain(|context| scope.len() == 1 && context_id.is_some() || context.snapshot().origin != Origin::Output);

        let (mut accepted, mut refusals) = (Vec::new(), Vec::new());
        for claim in claims {
            let named =
                claim.context_id.as_deref().map(|id| self.open(id, task)).transpose()?.map(|context| vec![context]);
            let mut located = locate(claim, named.as_ref().unwrap_or(&searched), should_stop)?;
            if located.is_err()
                && named.is_none()
                && let Some(file) = self.find_in_glanced(claim, task)
            {
                located = match file {
                    (file, Verdict::Found(item)) => Ok((Holder::File(file), item)),
                    (_, Verdict::Elsewhere(item)) => Err(claim.refusal(Some(&item))),
                    (_, Verdict::Absent) => located,
                };
            }
            match located {
                Ok(found) => accepted.push(found),
                Err(refusal) => refusals.push(refusal),
            }
        }
        if !refusals.is_empty() {
            let advice = "Nothing was recorded. Correct or drop these citations, and call finalize again.";
            refusals.extend(searched.is_empty().then(|| "No context is loaded. Load the data that you quote.".into()));
            refusals.extend(self.offer_notice().map(|kept| format!("{kept} Name one as context_id to search it.")));
            return Err(Error::Refused(format!("{}\n{advice}", refusals.join("\n"))));
        }
        for (holder, item) in accepted {
            let context = match holder {
                Holder::Context(context) => context,
                Holder::File(file) => self.install_glanced(file)?,
            };
            context.evidence.lock().cite(item)?;
            if !scope.iter().any(|known| known.id == context.id) {
                scope.push(context);
            }
        }
        let citations = |context: &Arc<Context>| -> Vec<_> {
            let evidence = context.evidence.lock();
            let is_current = |item: &Item| item.kind == Kind::Exec || claims.is_empty() || item.at >= started;
            let cited = evidence.items.iter().filter(|item| item.kind.is_citation() && is_current(item));
            cited.map(|item| (context.clone(), item.clone())).collect()
        };
        Ok(scope.iter().flat_map(citations).collect())
    }
}

/// Where a quote was found.
enum Holder {
    Context(Arc<Context>),
    File(super::glances::GlancedFile),
}

type Located = Result<(Holder, Item), String>;

fn locate(claim: &Claim, contexts: &[Arc<Context>], should_stop: &dyn Fn() -> bool) -> Result<Located, Error> {
    let mut elsewhere = None;
    for context in contexts {
        match claim.check(Kind::Manual, &context.snapshot(), should_stop)? {
            Verdict::Found(item) => return Ok(Ok((Holder::Context(context.clone()), item))),
            Verdict::Elsewhere(item) => elsewhere = elsewhere.or(Some(item)),
            Verdict::Absent => {}
        }
    }
    let change = contexts.iter().find_map(|context| context.change_notice()).map(|notice| format!(" {notice}"));
    Ok(Err(claim.refusal(elsewhere.as_ref()) + &change.unwrap_or_default()))
}
