//! One context: its current snapshot, and the work that was done on it.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::evidence::Evidence;
use super::notes::Notes;
use super::notices::{ContextNotice, PendingNotices};
use super::{Origin, Snapshot};
use crate::sandbox::Sandbox;
use crate::session::saving::CellStart;

pub struct Context {
    pub id: String,
    snapshot: Mutex<Snapshot>,
    pub evidence: Mutex<Evidence>,
    pub notes: Mutex<Notes>,
    pub(in crate::session) calls: AtomicUsize,
    /// For the next reply about this context.
    pub pending_notices: PendingNotices,
    pub sandbox: Sandbox,
    pub(in crate::session) cell_start: CellStart,
    /// A cell made it with `put_context`, and so a cell may replace it.
    pub(in crate::session) is_from_put: bool,
}

impl Context {
    pub(in crate::session) fn new(id: &str, snapshot: Snapshot, sandbox: Sandbox) -> Self {
        Self {
            id: id.to_owned(),
            snapshot: Mutex::new(snapshot),
            evidence: Mutex::default(),
            notes: Mutex::default(),
            calls: AtomicUsize::new(0),
            pending_notices: PendingNotices::default(),
            sandbox,
            cell_start: CellStart::default(),
            is_from_put: false,
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.snapshot.lock().clone()
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Snapshot) -> T) -> T {
        change(&mut self.snapshot.lock())
    }

    /// Counts a step of the work.
    pub fn count_call(&self) {
        self.calls.fetch_add(1, Ordering::Relaxed);
    }

    /// Anything but the rest of a long reply, unless work was done on that.
    pub(in crate::session) fn holds_work(&self) -> bool {
        self.snapshot().origin != Origin::Output
            || !self.sandbox.variables().is_empty()
            || self.evidence.lock().citations() > 0
            || *self.notes.lock() != Notes::default()
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    /// Why words that were loaded may be missing.
    pub fn change_notice(&self) -> Option<String> {
        self.snapshot().loaded.map(|_| ContextNotice::ChangedByCell(&self.id).to_string())
    }

    /// What every reply about this context must say while its file differs from it.
    pub fn stale_notice(&self) -> Option<String> {
        let source = self.snapshot().source?;
        let change = source.change()?;
        let path = &source.shown;
        let notice =
            if source.is_lost() { ContextNotice::Lost { path, change } } else { ContextNotice::Stale { path, change } };
        Some(notice.to_string())
    }
}
