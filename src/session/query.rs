//! Reading a context without running a cell: peeking and searching.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use serde::de::DeserializeOwned;

use super::evidence::{Item, Kind};
use super::{Context, Error, Session, Snapshot};
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{Cause, Job};
use crate::task::Task;
use crate::text::pattern::{Flags, Pattern};
use crate::text::scan::{Referee, Span};
use crate::text::search::{self, Page};
use crate::text::{Text, lines, python_slice};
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
        let mut referee = NoPython { task, deadline: Instant::now() + self.settings().timeout };
        let attempt = search::interruptible(&snapshot.text, &source, flags)
            .ok_or(Stop::NeedsPython)
            .and_then(|pattern| search::page(&snapshot.text, &pattern, search.ranks.clone(), &mut referee));
        let mut page = match attempt {
            Ok(page) => page,
            Err(Stop::TimedOut) => return Err(Error::SearchTimedOut(self.settings().timeout)),
            Err(Stop::Cancelled) => return Err(Error::Cancelled),
            Err(Stop::NeedsPython) => {
                let Range { start: first, end } = search.ranks;
                self.in_worker(
                    Action::Search { pattern: source, flags: flags.0, first, end },
                    snapshot.text.clone(),
                    &referee,
                )?
            }
        };
        page.hits.retain(|hit| hit.line < snapshot.text.line_count());
        Ok((snapshot, page))
    }

    /// Runs a search that needs `re` in a job worker, in the time that the referee has left.
    pub(super) fn in_worker<T: DeserializeOwned>(
        &self,
        action: Action,
        text: Arc<Text>,
        referee: &NoPython<'_>,
    ) -> Result<T, Error> {
        let outcome = self.jobs.run(&Job {
            action,
            attachment: Attachment::Text(text),
            rules: Rules::default(),
            timeout: Some(referee.deadline.saturating_duration_since(Instant::now())),
            is_cancelled: &|| referee.task.is_cancelled(),
        })?;
        match outcome.failure.map(|failure| (failure.cause, failure.detail)) {
            Some((Cause::Refused | Cause::Raised, detail)) => Err(Error::Refused(detail)),
            Some((Cause::TimedOut(_), _)) => Err(Error::SearchTimedOut(self.settings().timeout)),
            Some((Cause::Cancelled, _)) => Err(Error::Cancelled),
            Some((cause, _)) => Err(Error::Refused(cause.to_string())),
            None => outcome
                .value
                .and_then(|json| serde_json::from_str(json.as_str()).ok())
                .ok_or_else(|| Error::Refused(Cause::Crashed("its result is garbled".into()).to_string())),
        }
    }
}

/// The server runs no backtracking regex, so a line that needs `re` moves the search to a worker.
pub(super) struct NoPython<'a> {
    pub task: &'a Task,
    pub deadline: Instant,
}

pub(super) enum Stop {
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
