//! Running model-written Python in confined workers, without ever losing earlier work.
//!
//! A `Sandbox` is one namespace. It runs one `Job` at a time in its worker and gives an `Outcome`;
//! the job reaches the rest of Aleph through a `Host`. After each job a checkpoint is made, which
//! takes over if a later job hangs, crashes or runs out of memory.

mod clock;
mod exchange;
mod host;
mod jobs;
mod launch;
mod namespace;
mod outcome;
pub mod protocol;
mod queue;
mod worker;
mod worker_lru;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use clock::Clock;
pub use exchange::Job;
pub use host::{Host, HostCall, HostError, NoHost};
pub use jobs::{JobError, Jobs, WorkOrder};
pub use launch::{Launcher, StartError};
use namespace::Namespace;
pub use namespace::{Binding, COPY_PATIENCE, Exported, Shape};
pub use outcome::{Aftermath, Cause, Crash, Failure, Outcome};
use parking_lot::{Mutex, MutexGuard};
pub use queue::{Queue, Slot};

use crate::text::Text;

pub struct Sandbox {
    namespace: Arc<Mutex<Namespace>>,
    /// A copy that can be read while a cell runs.
    variables: Mutex<Vec<String>>,
    is_closed: AtomicBool,
    cells: AtomicUsize,
    waiting: AtomicUsize,
}

/// The right to run the next job.
pub struct Turn<'a> {
    sandbox: &'a Sandbox,
    namespace: MutexGuard<'a, Namespace>,
}

impl Sandbox {
    /// No process starts until the first job.
    pub fn new(launcher: Arc<Launcher>) -> Self {
        let namespace = Arc::new(Mutex::new(Namespace::new(launcher)));
        let (variables, is_closed, cells, waiting) = Default::default();
        Self { namespace, variables, is_closed, cells, waiting }
    }

    pub fn restore(&self, variables: Exported, names: Vec<String>, text: &Arc<Text>) {
        self.variables.lock().clone_from(&names);
        self.namespace.lock().restore(variables, names, text);
    }

    /// How many jobs have ended that may have changed the variables.
    pub fn cells(&self) -> usize {
        self.cells.load(Ordering::Relaxed)
    }

    /// Whether a job is waiting for the one that runs.
    pub fn is_wanted(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }

    /// A turn for work that can wait. It does not count as a wish for the sandbox.
    pub fn turn_by(&self, deadline: Instant) -> Option<Turn<'_>> {
        self.namespace
            .try_lock_until(deadline)
            .filter(|_| !self.is_closed())
            .map(|namespace| Turn { sandbox: self, namespace })
    }

    /// Waits for the jobs ahead. It gives `None` if it is cancelled or the sandbox closes first.
    pub fn turn(&self, is_cancelled: &dyn Fn() -> bool) -> Option<Turn<'_>> {
        let mut namespace = None;
        while namespace.is_none() && !self.is_closed() && !is_cancelled() {
            self.waiting.fetch_add(1, Ordering::Relaxed);
            namespace = self.namespace.try_lock_for(Duration::from_millis(20));
            self.waiting.fetch_sub(1, Ordering::Relaxed);
        }
        namespace.filter(|_| !self.is_closed()).map(|namespace| Turn { sandbox: self, namespace })
    }

    pub fn variables(&self) -> Vec<String> {
        self.variables.lock().clone()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Cancels the running job and ends the processes.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // A job that is still running ends them itself, so this need not wait for it.
        if let Some(mut namespace) = self.namespace.try_lock_for(Duration::from_millis(100)) {
            namespace.close();
        }
    }
}

impl Turn<'_> {
    pub fn without_worker(&self) -> Option<Exported> {
        self.namespace.without_worker()
    }

    pub fn run(&mut self, binding: &Binding<'_>, job: Job<'_>, host: &mut dyn Host) -> Result<Outcome, StartError> {
        let (sandbox, is_cell) = (self.sandbox, job.action.may_change_variables());
        let is_cancelled = || sandbox.is_closed() || (job.is_cancelled)();
        self.namespace.launcher.worker_lru.admit(&sandbox.namespace);
        let outcome = self.namespace.run(binding, &Job { is_cancelled: &is_cancelled, ..job }, host);
        sandbox.variables.lock().clone_from(&self.namespace.variables);
        sandbox.cells.fetch_add(is_cell.into(), Ordering::Relaxed);
        outcome
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.sandbox.is_closed() {
            self.namespace.close();
        } else if self.namespace.is_unsaved {
            // The checkpoint is made while the model reads the reply. If the next job comes first,
            // or this thread cannot start, that job makes it.
            let namespace = self.sandbox.namespace.clone();
            let _ = std::thread::Builder::new().spawn(move || namespace.lock().save());
        }
    }
}
