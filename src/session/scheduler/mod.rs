//! Making calls that were sent together give what they would give in turn.
//!
//! A call declares in an [`Access`] each [`Resource`] that it reads or writes. The [`Scheduler`] gives it a [`Turn`],
//! which begins once no earlier call has a conflicting claim. All other calls run side by side. What a cell can reach
//! is judged from its [`CellCode`], and what a command can from its line.
//!
//! A call waits only for earlier ones, so there is no deadlock. A sub-agent has a session, and so a scheduler, of its
//! own. There are two departures from the order, and the replies tell of both: a call may pass slow ones to report on
//! them, and a call that discards a context ends a cell that is stuck on it.

mod access;
mod cell_reach;
mod command_reach;
mod python_bindings;
mod python_tokens;
mod queue;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;

pub use access::{Access, Part, Resource, Which};
use access::{Claim, Mode};
pub use cell_reach::CellCode;
use cell_reach::{History, Restored};
use parking_lot::Mutex;
use queue::Queue;
pub use turn::Turn;

use super::contexts::{MAX_CONTEXTS, OUTPUT_PREFIX};
use super::{Context, Contexts, Resources};
use crate::task::Task;

pub struct Scheduler {
    resources: Resources,
    contexts: Arc<Contexts>,
    queue: Mutex<Queue>,
    /// By context id.
    histories: Mutex<HashMap<String, History>>,
}

impl Scheduler {
    pub(super) fn new(resources: Resources, contexts: Arc<Contexts>) -> Self {
        Self { resources, contexts, queue: Mutex::default(), histories: Mutex::default() }
    }

    /// Gives the call its place, behind all that were enqueued before. Nothing here waits.
    pub fn enqueue(self: &Arc<Self>, mut access: Access, task: Arc<Task>) -> Turn {
        let mut queue = self.queue.lock();
        let own_contexts = access.opened.len();
        self.add_cell_reach(&mut access, &queue);
        if access.asks_models && self.may_share_contexts(&queue) {
            access.opens(Which::All);
        }
        if access.opened.iter().any(|context| self.is_future_output(context)) {
            // Any earlier reply may become that context, and every call reads the settings.
            access.writes(Resource::Settings);
        }
        for (index, context) in access.opened.iter().enumerate() {
            let mut read = self.read_by_opening(context, &queue);
            if access.unloaded.is_some() {
                read.retain(|resource| *resource != Resource::Files);
            }
            for resource in read {
                access.claims.push(Claim { resource, mode: Mode::Read, is_for_opening: index < own_contexts });
            }
        }
        Turn::new(self.clone(), queue.push(access, task))
    }

    fn add_cell_reach(&self, access: &mut Access, queue: &Queue) {
        let Some(cell) = &mut access.cell else { return };
        let id = cell.context_id.clone();
        let code = std::mem::take(&mut cell.code);
        let mut histories = self.histories.lock();
        if histories.len() > 2 * MAX_CONTEXTS {
            histories.retain(|id, _| self.contexts.has(id) || queue.has_cell_on(id));
        }
        let context = self.contexts.get(&id).ok();
        let history = histories.entry(id.clone()).or_default();
        if !queue.has_cell_on(&id) {
            if context.as_ref().is_none_or(|context| context.sandbox.cells() == 0) {
                *history = self.first_history(&id, context.as_deref());
            } else if history.awaits_restoring() {
                history.add_restored(self.first_history(&id, context.as_deref()));
            }
        }
        history.add_cell(code).declare(&id, access);
    }

    fn first_history(&self, id: &str, context: Option<&Context>) -> History {
        match context {
            Some(context) => {
                let names = context.sandbox.variables().into_iter().collect();
                History::new(Restored::Names(names), context.change_notice().is_some())
            }
            None if self.contexts.is_restorable(id) => History::new(Restored::Unknown, false),
            None => History::default(),
        }
    }

    /// Whether a model that is asked may read the contexts as a sub-agent.
    fn may_share_contexts(&self, queue: &Queue) -> bool {
        self.resources.settings().models.share_session
            || queue.accesses().any(|earlier| earlier.has_claim(&Resource::Settings, Mode::Write))
    }

    /// A reply says if a context differs from its files, and lists the other contexts if it is missing.
    fn read_by_opening(&self, context: &Which, queue: &Queue) -> Vec<Resource> {
        let mut read = Vec::new();
        if self.may_have_files(context, queue) {
            read.push(Resource::Files);
        }
        if self.may_be_missing(context, queue) {
            read.push(Resource::ContextList);
        }
        read
    }

    fn may_have_files(&self, context: &Which, queue: &Queue) -> bool {
        let has_files = |context: &Arc<Context>| context.snapshot().source.is_some();
        let has_files_now = match context {
            Which::All => self.contexts.all().iter().any(has_files),
            Which::One(id) if self.contexts.has(id) => self.contexts.get(id).is_ok_and(|context| has_files(&context)),
            Which::One(id) => self.contexts.is_restorable(id),
        };
        let text = Part::Text.of(context.clone());
        let loads_files = |earlier: &Access| {
            earlier.cell.is_none() && earlier.has_claim(&text, Mode::Write) && earlier.touches(&Resource::Files)
        };
        has_files_now || queue.accesses().any(loads_files)
    }

    fn is_future_output(&self, context: &Which) -> bool {
        matches!(context, Which::One(id) if id.starts_with(OUTPUT_PREFIX) && !self.contexts.has(id))
    }

    fn may_be_missing(&self, context: &Which, queue: &Queue) -> bool {
        let Which::One(id) = context else { return true };
        match queue.accesses().rfind(|earlier| earlier.replaced() == Some(id)) {
            Some(latest) => latest.unloaded.is_some(),
            None => !self.contexts.has(id),
        }
    }
}
