//! Reading a context without running a cell: peeking and searching.

use std::ops::Range;
use std::time::Instant;

use super::evidence::{Item, Kind};
use super::{Context, Error, Session, Snapshot};
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{Cause, Job};
use crate::task::Task;
use crate::text::pattern::{Flags, Pattern};
use crate::text::scan::{Referee, Span};
use crate::text::search::{self, Page};
use crate::text::{lines, python_slice};
use crate::wording::counted;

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
}

impl Context {
    /// The bytes from `start` to `end`. Lines come with their last LF.
    pub fn peek(&self, unit: Unit, start: i64, end: Option<i64>, record: bool) -> Result<(Snapshot, Span), Error> {
        let snapshot = self.visit();
        let text = &snapshot.text;
        let (range, length, noun) = match unit {
            Unit::Chars => (python_slice(start, end, text.char_count()), text.char_count(), "character"),
            Unit::Lines => (lines::numbered_range(text, snapshot.base, start, end), text.line_count(), "line"),
        };
        if range.is_empty() && length > 0 {
            let end = end.map_or(String::new(), |end| format!(", end={end}"));
            let size = counted(length, noun);
            return Err(Error::Refused(format!("start={start}{end} selects nothing: '{}' has {size}.", self.id)));
        }
        let bytes = match unit {
            Unit::Chars => text.char_span(range),
            Unit::Lines => text.line_start(range.start)..text.line_start(range.end),
        };
        if record {
            self.evidence.lock().note(Item::at(Kind::Peek, &snapshot, bytes.clone()));
        }
        Ok((snapshot, bytes))
    }
}

impl Session {
    pub fn search(&self, context: &Context, search: &Search<'_>, task: &Task) -> Result<(Snapshot, Page), Error> {
        if search.pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::Refused("The pattern is over 1 MB. Use a set in exec_python instead.".into()));
        }
        let snapshot = context.visit();
        let source = if search.is_literal { Pattern::escape(search.pattern) } else { search.pattern.to_owned() };
        let flags = if search.ignore_case { Flags::IGNORECASE } else { Flags::default() };
        let timeout = self.settings().timeout;
        let mut referee = NoPython { task, deadline: Instant::now() + timeout };
        let attempt = search::interruptible(&snapshot.text, &source, flags)
            .ok_or(Stop::NeedsPython)
            .and_then(|pattern| search::page(&snapshot.text, &pattern, search.ranks.clone(), &mut referee));
        let stopped = |cause| match cause {
            Cause::TimedOut(_) => Error::SearchTimedOut(timeout),
            Cause::Cancelled => Error::Cancelled,
            other => Error::Refused(other.to_string()),
        };
        let job = match attempt {
            Ok(page) => return Ok((snapshot, page)),
            Err(Stop::TimedOut) => return Err(Error::SearchTimedOut(timeout)),
            Err(Stop::Cancelled) => return Err(Error::Cancelled),
            Err(Stop::NeedsPython) => Job {
                action: Action::Search {
                    pattern: source,
                    flags: flags.0,
                    first: search.ranks.start,
                    end: search.ranks.end,
                },
                attachment: Attachment::Text(snapshot.text.clone()),
                rules: Rules::default(),
                timeout: Some(referee.deadline.saturating_duration_since(Instant::now())),
                is_cancelled: &|| task.is_cancelled(),
            },
        };
        let outcome = self.jobs.run(&job)?;
        match outcome.failure {
            Some(failure) if matches!(failure.cause, Cause::Refused | Cause::Raised) => {
                Err(Error::Refused(failure.detail))
            }
            Some(failure) => Err(stopped(failure.cause)),
            None => {
                let page = outcome.value.and_then(|json| serde_json::from_str::<Page>(json.as_str()).ok());
                let page = page.filter(|page| page.hits.iter().all(|hit| hit.line < snapshot.text.line_count()));
                Ok((snapshot, page.ok_or_else(|| stopped(Cause::Crashed("its result is garbled".into())))?))
            }
        }
    }
}

/// The server runs no backtracking regex, so a line that needs `re` moves the search to a worker.
struct NoPython<'a> {
    task: &'a Task,
    deadline: Instant,
}

enum Stop {
    NeedsPython,
    TimedOut,
    Cancelled,
}

impl Referee for NoPython<'_> {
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
