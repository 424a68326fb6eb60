//! Reading a context without running a cell: peeking and searching.

mod files;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use serde::de::DeserializeOwned;

use super::evidence::{Item, Kind};
use super::{Context, Error, Resources, Snapshot};
use crate::analysis::profile;
use crate::analysis::rank::{self, Ranked};
use crate::config::values::ContextPolicy;
use crate::sandbox::protocol::Attachment;
use crate::sandbox::protocol::job::Work;
use crate::sandbox::{Cause, Clock, JobError, WorkOrder};
use crate::task::Task;
use crate::text::pattern::{Flags, Pattern};
use crate::text::scan::{self, RegexFallback, Span, Want};
use crate::text::search::{self, Hits, LaterMatches, Query};
use crate::text::{Text, diff, lines, python_slice};
use crate::wording::counted;
pub use files::FileMatches;

const MAX_PATTERN_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// A Python slice.
    Chars,
    /// Line numbers, the end included. Negative ones count from the last line.
    Lines,
}

pub struct Search<'a> {
    pub pattern: &'a str,
    pub is_literal: bool,
    pub ignore_case: bool,
    /// Which of the matching lines to return.
    pub ranks: Range<usize>,
    /// In a folder, a glob for the files to search, as in `.gitignore`.
    pub path: Option<&'a str>,
}

impl Search<'_> {
    pub(in crate::session) fn compiled(&self) -> Result<(String, Flags), Error> {
        if self.pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::Refused("The pattern is over 1 MB. Use a set in exec_python instead.".into()));
        }
        let source = if self.is_literal { Pattern::escape(self.pattern) } else { self.pattern.to_owned() };
        Ok((source, if self.ignore_case { Flags::IGNORECASE } else { Flags::default() }))
    }
}

/// The bytes of the files that a glob names. A glob that names none is an error, not "no matches".
fn files_matching(text: &Text, glob: &str) -> Result<Vec<Range<usize>>, Error> {
    let (is_negated, glob) = glob.strip_prefix('!').map_or((false, glob), |glob| (true, glob));
    let glob = glob.strip_prefix("./").unwrap_or(glob).trim_end_matches('/');
    let anywhere = globset::GlobBuilder::new(&format!("**/{glob}"))
        .literal_separator(true)
        .build()
        .map(|glob| glob.compile_matcher());
    let is_a_path = text.sections().iter().any(|file| file.path == glob);
    let anywhere = anywhere.ok().filter(|_| !is_a_path);
    let is_named = |path: &str| {
        path == glob
            || anywhere
                .as_ref()
                .is_some_and(|matcher| std::path::Path::new(path).ancestors().any(|part| matcher.is_match(part)))
    };
    let files: Vec<_> = text
        .sections()
        .iter()
        .filter(|file| is_named(&file.path) != is_negated)
        .map(|file| file.bytes.clone())
        .collect();
    if files.is_empty() { Ok(vec![text.section(glob).map_err(Error::refused)?.bytes.clone()]) } else { Ok(files) }
}

impl Context {
    /// The text or its file at `path`, and the bytes of it from `start` to `end`, or of `page`. Lines come
    /// with their last LF.
    pub fn peek(
        &self,
        unit: Unit,
        (start, end): (i64, Option<i64>),
        (path, page): (Option<&str>, Option<&str>),
        record: bool,
    ) -> Result<(Snapshot, Span), Error> {
        let whole = self.visit();
        let mut snapshot = whole.clone();
        if unit == Unit::Lines || path.is_some() || page.is_some() {
            snapshot.text = whole.text.file(path).map_err(Error::refused)?;
        }
        let text = &snapshot.text;
        let (range, length, noun) = match unit {
            _ if let Some(page) = page => {
                (text.page(page).map_err(Error::refused)?.lines.clone(), text.line_count(), "line")
            }
            Unit::Chars => (python_slice(start, end, text.char_count()), text.char_count(), "character"),
            Unit::Lines => (lines::numbered_range(text, snapshot.base, start, end), text.line_count(), "line"),
        };
        if range.is_empty() && length > 0 {
            let end = end.map_or(String::new(), |end| format!(", end={end}"));
            let size = counted(length, noun);
            return Err(Error::Refused(format!(
                "start={start}{end} selects nothing: '{}' has {size}.",
                path.unwrap_or(&self.id)
            )));
        }
        let bytes = match unit {
            Unit::Chars => text.char_span(range),
            Unit::Lines => text.line_start(range.start)..text.line_start(range.end),
        };
        if record {
            let offset = path.and_then(|path| whole.text.section(path).ok()).map_or(0, |file| file.bytes.start);
            self.evidence.lock().note(Item::at(Kind::Peek, &whole, bytes.start + offset..bytes.end + offset));
        }
        Ok((snapshot, bytes))
    }
}

#[derive(Clone)]
pub struct Searcher {
    resources: Resources,
}

impl Searcher {
    pub(in crate::session) fn new(resources: Resources) -> Self {
        Self { resources }
    }

    pub fn search(&self, context: &Context, search: &Search<'_>, task: &Task) -> Result<(Snapshot, Hits), Error> {
        let snapshot = context.visit();
        let mut fallback = NoPython { task, deadline: Instant::now() + self.resources.settings().timeout };
        let within = search.path.map(|glob| files_matching(&snapshot.text, glob)).transpose()?;
        let query =
            Query { ranks: search.ranks.clone(), within, wants_columns: false, later_matches: LaterMatches::List };
        let page = self.page(&snapshot.text, search, query, &mut fallback)?;
        Ok((snapshot, page))
    }

    /// The best passages for some words. With `record`, the first is noted as evidence.
    pub fn rank(
        &self,
        context: &Context,
        query: &rank::Query<'_>,
        record: bool,
        task: &Task,
    ) -> Result<(Snapshot, Vec<Ranked>), Error> {
        let snapshot = context.visit();
        let ranked = self.rank_in(&snapshot, query, &|| task.is_cancelled())?;
        if let Some(first) = ranked.first().filter(|_| record) {
            let mut item = Item::at(Kind::Search, &snapshot, first.excerpt.clone());
            item.pattern = Some(crate::wording::clipped(query.words, 200));
            context.evidence.lock().note(item);
        }
        Ok((snapshot, ranked))
    }

    pub(in crate::session) fn rank_in(
        &self,
        snapshot: &Snapshot,
        query: &rank::Query<'_>,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Vec<Ranked>, Error> {
        if snapshot.text.len() as u64 > self.resources.settings().max_memory {
            return Err(Error::Refused(
                "The index would be about as large as the text, which is over --max-memory. Use search_context.".into(),
            ));
        }
        rank::best(&snapshot.analyses, &snapshot.text, query, should_stop).ok_or(Error::Cancelled)
    }

    pub fn diff(&self, old: &Text, new: &Text, around: usize, max_lines: usize) -> Result<diff::Diff, Error> {
        const BYTES_FOR_A_LINE: u64 = 100;
        let settings = self.resources.settings();
        if (old.line_count() + new.line_count()) as u64 * BYTES_FOR_A_LINE > settings.max_memory {
            return Err(Error::Refused(
                "A diff of so many lines would not fit in --max-memory. Compare parts of them in a cell.".into(),
            ));
        }
        Ok(diff::unified(old.as_str(), new.as_str(), around, max_lines, Instant::now() + settings.timeout / 2))
    }

    /// What the text is, in what is left of 1,500 chars beside `used`. The isolated policy shows nothing of it.
    pub fn profile(&self, snapshot: &Snapshot, used: usize) -> String {
        let settings = self.resources.settings();
        match settings.context_policy {
            ContextPolicy::Isolated => String::new(),
            ContextPolicy::Trusted => profile::of(
                &snapshot.text,
                snapshot.format,
                snapshot.base,
                settings.max_output.min(1500).saturating_sub(used),
            ),
        }
    }

    /// Searches here if it can, and otherwise in a worker.
    pub(in crate::session) fn page(
        &self,
        text: &Arc<Text>,
        search: &Search<'_>,
        query: Query,
        fallback: &mut NoPython<'_>,
    ) -> Result<Hits, Error> {
        let (pattern, flags) = search.compiled()?;
        let bounded = search::Bounded::new(&pattern, flags);
        let here = bounded.as_ref().and_then(|bounded| bounded.on(text)).ok_or(Stop::NeedsPython);
        let mut page = match here.and_then(|pattern| search::page(text, pattern, &query, fallback)) {
            Ok(page) => page,
            Err(Stop::TimedOut) => return Err(Error::SearchTimedOut(self.resources.settings().timeout)),
            Err(Stop::Cancelled) => return Err(Error::Cancelled),
            Err(Stop::NeedsPython) => {
                self.in_worker(Work::Search { pattern, flags: flags.0, query }, text.clone(), fallback)?
            }
        };
        page.hits.retain(|hit| hit.line < text.line_count());
        Ok(page)
    }

    /// `re.search(regex, answer, re.MULTILINE)`, in a worker if it needs `re`.
    pub(in crate::session) fn has_match(&self, regex: &str, answer: &str, task: &Task) -> Result<bool, Error> {
        let text = Arc::new(Text::new(answer.to_owned()));
        let mut fallback = NoPython { task, deadline: Instant::now() + self.resources.settings().timeout };
        let found = search::Bounded::new(regex, Flags::MULTILINE).and_then(|bounded| {
            scan::whole(&text, bounded.on(&text)?, Want::First, &mut fallback, |batches| {
                batches
                    .map(|batch| batch.map(|batch| !batch.spans.is_empty()))
                    .find(|found| !matches!(found, Ok(false)))
            })
        });
        match found {
            Some(None) => Ok(false),
            Some(Some(Ok(found))) => Ok(found),
            _ => {
                self.in_worker(Work::Matches { pattern: regex.to_owned(), flags: Flags::MULTILINE.0 }, text, &fallback)
            }
        }
    }

    /// Runs a search that needs `re` in a job worker, in the time that is left.
    fn in_worker<T: DeserializeOwned>(&self, work: Work, text: Arc<Text>, fallback: &NoPython<'_>) -> Result<T, Error> {
        let output = self.resources.jobs.run(&WorkOrder {
            work,
            inputs: vec![Attachment::Text(text)],
            clock: &Clock::start(Some(fallback.deadline.saturating_duration_since(Instant::now()))),
            is_cancelled: &|| fallback.task.is_cancelled(),
        });
        match output {
            Err(JobError::Stopped(Cause::TimedOut(_))) => Err(Error::SearchTimedOut(self.resources.settings().timeout)),
            output => Ok(output?.parse()?),
        }
    }
}

/// The server runs no backtracking regex, so a line that needs `re` moves the search to a worker.
pub(in crate::session) struct NoPython<'a> {
    pub task: &'a Task,
    pub deadline: Instant,
}

pub(in crate::session) enum Stop {
    NeedsPython,
    TimedOut,
    Cancelled,
}

impl RegexFallback for NoPython<'_> {
    type Error = Stop;

    fn may_continue(&mut self) -> Result<(), Stop> {
        match (self.task.is_cancelled(), Instant::now() > self.deadline) {
            (true, _) => Err(Stop::Cancelled),
            (_, true) => Err(Stop::TimedOut),
            _ => Ok(()),
        }
    }

    fn find(&mut self, _: &str, _: Option<&[usize]>) -> Result<Vec<Span>, Stop> {
        Err(Stop::NeedsPython)
    }
}
