//! Where a pattern runs: in the server if it can, and otherwise in a job worker.
//!
//! The server runs no backtracking regex, so a line that only `re` can judge moves the whole search to a worker.
//! Both places have a queue, and the search's clock stands still while it waits in either.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Search, SearchError, Searcher};
use crate::sandbox::protocol::Attachment;
use crate::sandbox::protocol::job::Work;
use crate::sandbox::{Cause, Clock, JobError, Slot, WorkOrder};
use crate::session::Error;
use crate::task::Task;
use crate::text::Text;
use crate::text::pattern::Flags;
use crate::text::scan::{self, RegexFallback, Span, Want};
use crate::text::search::{self, Bounded, Hits, Query};

/// Each uses every core. A second one fills the gaps of the first.
pub const SEARCHES_AT_ONCE: usize = 2;
/// A search of a smaller text is too quick to be worth a wait.
const QUEUED_FROM_BYTES: usize = 4 << 20;

/// Watches over a search in the server.
#[derive(Clone, Copy)]
pub(super) struct InServer<'a> {
    pub task: &'a Task,
    pub clock: &'a Clock,
    pub slot: Option<&'a Slot<'a>>,
}

/// Why a search in the server did not finish.
pub(super) enum Stop {
    NeedsPython,
    TimedOut(Duration),
    Cancelled,
}

impl RegexFallback for InServer<'_> {
    type Error = Stop;

    fn may_continue(&mut self) -> Result<(), Stop> {
        if self.task.is_cancelled() {
            return Err(Stop::Cancelled);
        }
        if let Some(slot) = self.slot {
            slot.tick();
        }
        match self.clock.exceeded_limit() {
            Some(limit) => Err(Stop::TimedOut(limit)),
            None => Ok(()),
        }
    }

    fn find(&mut self, _: &str, _: Option<&[usize]>) -> Result<Vec<Span>, Stop> {
        Err(Stop::NeedsPython)
    }
}

impl Searcher {
    pub(super) fn start_clock(&self) -> Clock {
        Clock::start(Some(self.resources.settings().timeout))
    }

    pub(super) fn wait_for_slot<'a>(&'a self, clock: &'a Clock, task: &Task) -> Option<Slot<'a>> {
        self.resources.searches.enter(clock, &|| task.is_cancelled())
    }

    pub(super) fn hits(
        &self,
        text: &Arc<Text>,
        search: &Search<'_>,
        query: Query,
        clock: &Clock,
        task: &Task,
    ) -> Result<Hits, Error> {
        let (pattern, flags) = search.regex()?;
        let found = match Bounded::new(&pattern, flags) {
            Some(bounded) => self.hits_in_server(text, &bounded, &query, clock, task),
            None => Err(Stop::NeedsPython),
        };
        let mut hits: Hits = match found {
            Ok(hits) => hits,
            Err(Stop::TimedOut(limit)) => return Err(SearchError::TimedOut(limit).into()),
            Err(Stop::Cancelled) => return Err(Error::Cancelled),
            Err(Stop::NeedsPython) => {
                self.in_worker(Work::Search { pattern, flags: flags.0, query }, text, clock, task)?
            }
        };
        // What a worker says is not trusted.
        hits.hits.retain(|hit| hit.line < text.line_count());
        Ok(hits)
    }

    /// `re.search(regex, answer, re.MULTILINE)`.
    pub(in crate::session) fn has_match(&self, regex: &str, answer: &str, task: &Task) -> Result<bool, Error> {
        let text = Arc::new(Text::new(answer.to_owned()));
        let clock = self.start_clock();
        if let Ok(is_found) = has_match_in_server(regex, &text, InServer { task, clock: &clock, slot: None }) {
            return Ok(is_found);
        }
        self.in_worker(Work::Matches { pattern: regex.to_owned(), flags: Flags::MULTILINE.0 }, &text, &clock, task)
    }

    fn hits_in_server(
        &self,
        text: &Text,
        bounded: &Bounded,
        query: &Query,
        clock: &Clock,
        task: &Task,
    ) -> Result<Hits, Stop> {
        let pattern = bounded.on(text).ok_or(Stop::NeedsPython)?;
        let mut slot = None;
        if text.len() >= QUEUED_FROM_BYTES {
            slot = Some(self.wait_for_slot(clock, task).ok_or(Stop::Cancelled)?);
        }
        search::page(text, pattern, query, &mut InServer { task, clock, slot: slot.as_ref() })
    }

    fn in_worker<T: DeserializeOwned>(
        &self,
        work: Work,
        text: &Arc<Text>,
        clock: &Clock,
        task: &Task,
    ) -> Result<T, Error> {
        tracing::debug!(bytes = text.len(), "a search moves to a job worker");
        let inputs = vec![Attachment::Text(text.clone())];
        match self.resources.jobs.run(&WorkOrder { work, inputs, clock, is_cancelled: &|| task.is_cancelled() }) {
            Ok(output) => Ok(output.parse()?),
            Err(JobError::Stopped(Cause::TimedOut(limit))) => Err(SearchError::TimedOut(limit).into()),
            Err(error) => Err(error.into()),
        }
    }
}

fn has_match_in_server(regex: &str, text: &Text, mut watcher: InServer<'_>) -> Result<bool, Stop> {
    let bounded = Bounded::new(regex, Flags::MULTILINE).ok_or(Stop::NeedsPython)?;
    let pattern = bounded.on(text).ok_or(Stop::NeedsPython)?;
    scan::whole(text, pattern, Want::First, &mut watcher, |batches| {
        for batch in batches {
            if !batch?.spans.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    })
    .ok_or(Stop::NeedsPython)?
}
