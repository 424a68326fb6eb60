//! Running model-written Python in confined workers, without ever losing earlier work.
//!
//! A [`Sandbox`] is one namespace. Whoever has its [`Turn`] runs one [`Job`] in its worker and gets an [`Outcome`];
//! the job reaches the rest of Aleph through a [`Host`]. After each job a checkpoint is made, which takes over if a
//! later job hangs, crashes or runs out of memory. A [`SavePoint`] lends the checkpoint out to be written as a
//! [`Dump`], from which another worker can go on. [`Jobs`] is the pool of workers that have no namespace.

mod binding;
mod checkpoint;
mod clock;
pub mod dump;
mod exchange;
mod host;
mod jobs;
mod launch;
mod namespace;
mod notices;
mod outcome;
pub mod protocol;
mod queue;
mod worker;
mod worker_lru;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

pub use binding::{Binding, Shape};
pub use checkpoint::{SavePoint, SmallDump};
pub use clock::Clock;
use dump::Dump;
pub use exchange::Job;
pub use host::{Host, HostCall, HostError, NoHost};
pub use jobs::{JobError, Jobs, WorkOrder};
pub use launch::{Launcher, StartError};
use namespace::Namespace;
pub use outcome::{Aftermath, Cause, Crash, Failure, Outcome};
use parking_lot::{Mutex, MutexGuard};
pub use queue::{Queue, Slot};

use crate::text::Text;

/// How long a worker may take to copy variables in or out.
pub const COPY_PATIENCE: Duration = Duration::from_secs(120);
/// How often a call that waits for its turn looks whether it was cancelled.
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const CLOSE_PATIENCE: Duration = Duration::from_millis(100);

pub struct Sandbox {
    namespace: Arc<Mutex<Namespace>>,
    /// A copy that can be read while a cell runs.
    summary: Mutex<Summary>,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Summary {
    variables: Vec<String>,
    cells: usize,
}

/// The right to run the next job.
pub struct Turn<'a> {
    sandbox: &'a Sandbox,
    namespace: MutexGuard<'a, Namespace>,
}

impl Sandbox {
    /// No process starts until the first job.
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self {
            namespace: Arc::new(Mutex::new(Namespace::new(launcher))),
            summary: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// The first job finds these variables. Their context variable counts only while `bound` is the context's text.
    pub fn restore(&self, dump: Dump, names: Vec<String>, bound: Weak<Text>) {
        self.summary.lock().variables.clone_from(&names);
        self.namespace.lock().restore(dump, names, bound);
    }

    /// How many jobs have ended that may have changed the variables.
    pub fn cells(&self) -> usize {
        self.summary.lock().cells
    }

    pub fn variables(&self) -> Vec<String> {
        self.summary.lock().variables.clone()
    }

    /// The turn, if it comes soon enough.
    pub fn turn_within(&self, patience: Duration) -> Option<Turn<'_>> {
        let namespace = self.namespace.try_lock_for(patience)?;
        let turn = Turn { sandbox: self, namespace };
        if self.is_closed() { None } else { Some(turn) }
    }

    /// Waits for the jobs ahead. It gives `None` if it is cancelled or the sandbox closes first.
    pub fn turn(&self, is_cancelled: &dyn Fn() -> bool) -> Option<Turn<'_>> {
        while !self.is_closed() && !is_cancelled() {
            if let Some(turn) = self.turn_within(CANCEL_CHECK_INTERVAL) {
                return Some(turn);
            }
        }
        None
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Cancels the running job and ends the processes.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // A job that is still running ends them itself, so this need not wait for it.
        if let Some(mut namespace) = self.namespace.try_lock_for(CLOSE_PATIENCE) {
            namespace.close();
        }
    }
}

impl Turn<'_> {
    /// The variables as they are now. `None` if no checkpoint could be made of them.
    pub fn save_point(&mut self) -> Option<SavePoint> {
        self.namespace.save_point()
    }

    /// The variables as a pack has them and the names of those left out, if no worker is needed to tell.
    pub fn plain_data(&self, text: &Arc<Text>) -> Option<(Arc<Text>, Vec<String>)> {
        self.namespace.plain_data(text)
    }

    pub fn run(&mut self, binding: &Binding<'_>, job: Job<'_>, host: &mut dyn Host) -> Result<Outcome, StartError> {
        let sandbox = self.sandbox;
        let is_cancelled = || sandbox.is_closed() || (job.is_cancelled)();
        self.namespace.launcher.worker_lru.admit(&sandbox.namespace);
        let outcome = self.namespace.run(binding, &Job { is_cancelled: &is_cancelled, ..job }, host);
        let mut summary = sandbox.summary.lock();
        summary.variables.clone_from(&self.namespace.variables);
        summary.cells = self.namespace.cells;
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
