//! Reading a context without running a cell.
//!
//! A [`Searcher`] runs a [`Search`] on a context or on files, and also ranks, compares and profiles. [`engine`]
//! decides where a pattern runs, and [`peek`] cuts out a part of a context.

mod engine;
mod files;
mod paths;
mod peek;

use std::ops::Range;
use std::time::{Duration, Instant};

pub(super) use engine::SEARCHES_AT_ONCE;
pub use files::FileMatches;
pub use peek::{Peek, Unit};

use super::{Context, Error, Resources, Snapshot};
use crate::analysis::profile;
use crate::analysis::rank::{self, Ranked};
use crate::config::values::ContextPolicy;
use crate::task::Task;
use crate::text::pattern::{Flags, Pattern};
use crate::text::search::{Hits, LaterMatches, Query};
use crate::text::{Text, diff};
use crate::wording::counted;

const MAX_PATTERN_BYTES: usize = 1 << 20;
/// The memory that a diff needs for each line of its two texts.
const DIFF_BYTES_PER_LINE: u64 = 100;
const MAX_PROFILE_CHARS: usize = 1500;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error(
        "The search exceeded the {:?}s timeout, and nothing was lost. Simplify the pattern: nested repeats \
         such as (a+)+ can take forever.",
        .0.as_secs_f64()
    )]
    TimedOut(Duration),
    #[error("The pattern is over 1 MB. Use a set in exec_python instead.")]
    PatternTooLong,
    #[error("The index would be about as large as the text, which is over --max-memory. Use search_context.")]
    IndexTooLarge,
    #[error("A diff of so many lines would not fit in --max-memory. Compare parts of them in a cell.")]
    DiffTooLarge,
    #[error(
        "start={start}{} selects nothing: '{name}' has {}.",
        .end.map_or(String::new(), |end| format!(", end={end}")),
        counted(*.length, .unit.noun())
    )]
    NothingSelected { start: i64, end: Option<i64>, name: String, length: usize, unit: Unit },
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
    /// The regex to run.
    fn regex(&self) -> Result<(String, Flags), SearchError> {
        if self.pattern.len() > MAX_PATTERN_BYTES {
            return Err(SearchError::PatternTooLong);
        }
        let source = if self.is_literal { Pattern::escape(self.pattern) } else { self.pattern.to_owned() };
        let flags = if self.ignore_case { Flags::IGNORECASE } else { Flags::default() };
        Ok((source, flags))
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
        let snapshot = context.snapshot();
        let query = Query {
            ranks: search.ranks.clone(),
            within: search.path.map(|glob| paths::files_matching(&snapshot.text, glob)).transpose()?,
            wants_columns: false,
            later_matches: LaterMatches::List,
        };
        let hits = self.hits(&snapshot.text, search, query, &self.start_clock(), task)?;
        Ok((snapshot, hits))
    }

    /// The best passages for some words.
    pub fn rank(
        &self,
        snapshot: &Snapshot,
        query: &rank::Query<'_>,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Vec<Ranked>, Error> {
        if snapshot.text.len() as u64 > self.resources.settings().max_memory {
            return Err(SearchError::IndexTooLarge.into());
        }
        rank::best(&snapshot.analyses, &snapshot.text, query, should_stop).ok_or(Error::Cancelled)
    }

    pub fn diff(&self, old: &Text, new: &Text, around: usize, max_lines: usize) -> Result<diff::Diff, Error> {
        let settings = self.resources.settings();
        let lines = old.line_count() + new.line_count();
        if lines as u64 * DIFF_BYTES_PER_LINE > settings.max_memory {
            return Err(SearchError::DiffTooLarge.into());
        }
        let deadline = Instant::now() + settings.timeout / 2;
        Ok(diff::unified(old.as_str(), new.as_str(), around, max_lines, deadline))
    }

    /// What the text is, for a reply that has `used` chars already. The isolated policy shows nothing of it.
    pub fn profile(&self, snapshot: &Snapshot, used: usize) -> profile::Profile {
        let settings = self.resources.settings();
        if settings.context_policy == ContextPolicy::Isolated {
            return profile::Profile::default();
        }
        let room = settings.max_output.min(MAX_PROFILE_CHARS).saturating_sub(used);
        profile::of(&snapshot.text, snapshot.format, snapshot.base, room)
    }
}
