//! One call's place in the queue, from when it is sent until it has answered.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::futures::OwnedNotified;

use super::Scheduler;
use super::access::{Mode, Resource};
use super::queue::{Admission, Number, State, Step};
use crate::session::{ContextError, Error};

/// Later calls that conflict with this one wait until it is dropped.
pub struct Turn {
    scheduler: Arc<Scheduler>,
    number: Number,
    passed_calls: usize,
}

impl Turn {
    pub(super) fn new(scheduler: Arc<Scheduler>, number: Number) -> Self {
        Self { scheduler, number, passed_calls: 0 }
    }

    /// Waits until the call may begin. `discards_work` says whether it would put an end to the variables of the
    /// context that it loads or unloads; it is asked only when a cell is stuck there.
    pub async fn wait<F: Future<Output = bool>>(&mut self, discards_work: impl Fn() -> F) -> Result<(), Error> {
        loop {
            let change = self.begin_or_watch();
            self.check_not_ended()?;
            let Some(change) = change else { return Ok(()) };
            let stuck_at = self.scheduler.queue.lock().stuck_at(self.number);
            match stuck_at {
                Some(stuck_at) if stuck_at > Instant::now() => {
                    let _ = tokio::time::timeout_at(stuck_at.into(), change).await;
                }
                Some(_) if discards_work().await => {
                    let mut queue = self.scheduler.queue.lock();
                    // The cell may have ended while that was found out.
                    if queue.stuck_at(self.number) == stuck_at {
                        tracing::debug!("ending a stuck cell");
                        queue.end_cells_before(self.number);
                    }
                }
                _ => change.await,
            }
        }
    }

    /// Begins if it may. Otherwise it gives the change to wait for.
    fn begin_or_watch(&mut self) -> Option<OwnedNotified> {
        let mut queue = self.scheduler.queue.lock();
        match queue.admission(self.number) {
            Admission::After(change) => return Some(change),
            Admission::Now { passed_calls } => self.passed_calls = passed_calls,
        }
        let entry = queue.entry(self.number);
        entry.state = State::Running { since: Instant::now() };

        // Loads run side by side, but their contexts are listed in the order sent.
        let contexts = self.scheduler.contexts.clone();
        let new_ids: Vec<String> = entry.access.written_ids().filter(|id| !contexts.has(id)).map(Into::into).collect();
        if !new_ids.is_empty() && entry.access.has_claim(&Resource::ContextList, Mode::Add) {
            let change = Box::new(move || contexts.move_last(&new_ids));
            entry.steps.push(Step { resource: Resource::ContextList, change });
        }
        queue.announce_change(self.number);
        None
    }

    /// The slow calls that were sent before this one, and whose effects it may not see.
    pub fn passed_calls(&self) -> usize {
        self.passed_calls
    }

    /// Fails for a cell that a later call has ended.
    pub fn check_not_ended(&self) -> Result<(), Error> {
        match &self.scheduler.queue.lock().entry(self.number).ended_for {
            Some(id) => Err(ContextError::Replaced(id.clone()).into()),
            None => Ok(()),
        }
    }

    /// Gives up the claims that the call needed only to open its context.
    pub fn end_opening(&self) {
        let mut queue = self.scheduler.queue.lock();
        queue.entry(self.number).access.claims.retain(|claim| !claim.is_for_opening);
        queue.announce_change(self.number);
    }

    /// Makes a quick change after those of earlier calls and before later calls look. The reply does not wait for it.
    /// The call must have declared it with `Access::adds_later_to`.
    pub fn in_order(&self, resource: Resource, change: impl FnOnce() + Send + 'static) {
        self.scheduler.queue.lock().entry(self.number).steps.push(Step { resource, change: Box::new(change) });
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.scheduler.queue.lock().finish(self.number);
    }
}
