//! The calls that have been sent and are not yet done with, and which of them may begin.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

use super::access::{Access, Mode, Part, Resource};
use crate::task::Task;

/// A cell that has run for so long is ended by a call that discards its context.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// A cell that may store another context gets longer, since that context would outlast the call.
const STORING_STUCK_AFTER: Duration = Duration::from_secs(30);

/// A call's place in the order sent.
pub type Number = u64;

#[derive(Default)]
pub struct Queue {
    entries: BTreeMap<Number, Entry>,
    next_number: Number,
    any_changed: Arc<Notify>,
}

pub struct Entry {
    pub access: Access,
    pub state: State,
    task: Arc<Task>,
    /// The context of this cell, if a later call has ended the cell to discard it.
    pub ended_for: Option<String>,
    pub steps: Vec<Step>,
    changed: Arc<Notify>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Waiting,
    Running {
        since: Instant,
    },
    /// It has answered, and stays only for its steps.
    Answered,
}

/// A change that is made once no earlier call has a claim on the resource.
pub struct Step {
    pub resource: Resource,
    pub change: Box<dyn FnOnce() + Send>,
}

pub enum Admission {
    Now {
        passed_calls: usize,
    },
    /// It is worth asking again once this has resolved.
    After(OwnedNotified),
}

impl Queue {
    pub fn push(&mut self, access: Access, task: Arc<Task>) -> Number {
        let number = self.next_number;
        self.next_number += 1;
        let entry =
            Entry { access, state: State::Waiting, task, ended_for: None, steps: Vec::new(), changed: Arc::default() };
        self.entries.insert(number, entry);
        number
    }

    pub fn entry(&mut self, number: Number) -> &mut Entry {
        self.entries.get_mut(&number).expect("an entry stays until its turn is dropped")
    }

    /// In the order sent.
    pub fn accesses(&self) -> impl DoubleEndedIterator<Item = &Access> {
        self.entries.values().map(|entry| &entry.access)
    }

    fn before(&self, number: Number) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.range(..number).map(|(_, entry)| entry)
    }

    pub fn admission(&self, number: Number) -> Admission {
        let access = &self.entries[&number].access;
        if access.passes_slow_calls {
            return self.admission_past_slow_calls(number, access);
        }
        match self.before(number).rfind(|earlier| access.must_follow(&earlier.access)) {
            None => Admission::Now { passed_calls: 0 },
            // It has to notice when a cell begins, since that one may get stuck.
            Some(_) if access.replaced().is_some_and(|id| self.has_cell_on(id)) => self.after_any_change(),
            // In a long line of calls, each then wakes only the next.
            Some(latest) => Admission::After(latest.changed.clone().notified_owned()),
        }
    }

    fn after_any_change(&self) -> Admission {
        Admission::After(self.any_changed.clone().notified_owned())
    }

    pub fn has_cell_on(&self, id: &str) -> bool {
        self.accesses().any(|access| access.is_cell_on(id))
    }

    /// Has the calls that wait for this one ask again.
    pub fn announce_change(&self, number: Number) {
        self.entries[&number].changed.notify_waiters();
        self.any_changed.notify_waiters();
    }

    fn admission_past_slow_calls(&self, number: Number, access: &Access) -> Admission {
        let mut slow: Vec<&Access> = Vec::new();
        let mut passed_calls = 0;
        for earlier in self.before(number) {
            // Without a command that fills the context, there would be nothing to show.
            let loads_subject = earlier.access.loaded.as_ref().is_some_and(|id| access.opened.contains(&id.into()));
            let is_slow = earlier.state == State::Answered
                || (earlier.access.is_slow && !loads_subject)
                || (earlier.state == State::Waiting && slow.iter().any(|slow| earlier.access.must_follow(slow)));
            if is_slow {
                slow.push(&earlier.access);
            }
            if earlier.state != State::Answered && access.must_follow(&earlier.access) {
                if !is_slow {
                    return self.after_any_change();
                }
                passed_calls += 1;
            }
        }
        Admission::Now { passed_calls }
    }

    /// When the cell that runs on the context which this call replaces counts as stuck, if one runs.
    pub fn stuck_at(&self, number: Number) -> Option<Instant> {
        let id = self.entries[&number].access.replaced()?;
        let variables = Part::Variables.of(id);
        // A call in between, such as a save, is owed the cell's work.
        if self.before(number).any(|earlier| earlier.access.has_claim(&variables, Mode::Read)) {
            return None;
        }
        let may_store =
            self.before(number).any(|earlier| earlier.access.is_cell_on(id) && earlier.access.may_store_beside(id));
        let patience = if may_store { STORING_STUCK_AFTER } else { STUCK_AFTER };
        self.before(number).find_map(|earlier| match earlier.state {
            State::Running { since } if earlier.access.is_cell_on(id) && earlier.ended_for.is_none() => {
                Some(since + patience)
            }
            _ => None,
        })
    }

    /// Ends the stuck cell ahead of this call, and the cells that wait to build on it.
    pub fn end_cells_before(&mut self, number: Number) {
        let Some(id) = self.entries[&number].access.replaced().map(str::to_owned) else { return };
        let cells = self.entries.range_mut(..number).map(|(_, entry)| entry);
        for entry in cells.filter(|entry| entry.access.is_cell_on(&id)) {
            entry.ended_for = Some(id.clone());
            entry.task.cancel();
        }
        // An ended cell may be waiting for any of them.
        for earlier in self.before(number) {
            earlier.changed.notify_waiters();
        }
    }

    /// Leaves the call only the claims for its steps, and takes every step that is due.
    pub fn finish(&mut self, number: Number) {
        self.announce_change(number);
        let entry = self.entry(number);
        entry.state = State::Answered;
        entry.access.cell = None;
        entry.access.claims.retain(|claim| entry.steps.iter().any(|step| step.resource == claim.resource));

        let answered = self.entries.iter().filter(|(_, entry)| entry.state == State::Answered);
        for number in answered.map(|(&number, _)| number).collect::<Vec<_>>() {
            let is_due = |step: &Step| !self.before(number).any(|earlier| earlier.access.touches(&step.resource));
            if self.entries[&number].steps.iter().all(is_due) {
                self.announce_change(number);
                for step in self.entries.remove(&number).into_iter().flat_map(|entry| entry.steps) {
                    (step.change)();
                }
            }
        }
    }
}
