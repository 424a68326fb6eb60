//! A bounded pool of workers without a namespace, for work that has to be killable and must not wait for a cell.
//!
//! [`Jobs`] runs a [`WorkOrder`] when its turn comes, and gives an [`Output`] or a [`JobError`].

mod exchange;

use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::launch::{Launcher, StartError};
use super::protocol::Attachment;
use super::protocol::job::Work;
use super::worker::WorkerGroup;
use super::{Cause, Clock, Crash, Queue};
use crate::confine::Protection;
use crate::text::Text;

/// How many workers stay when there is nothing to do.
const KEPT_WARM: usize = 2;
/// Even on one core, a slow job should not hold up every other.
const MIN_WIDTH: usize = 2;

pub struct WorkOrder<'a> {
    pub work: Work,
    pub inputs: Vec<Attachment>,
    /// It stands still until the job starts.
    pub clock: &'a Clock,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub struct Output {
    pub value: Text,
    pub stdout: Text,
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Start(#[from] StartError),
    /// The input is at fault, and the worker says how.
    #[error("{0}")]
    Refused(String),
    /// A query names a table that it was not given. The words are DuckDB's.
    #[error("{0}")]
    UnknownTable(String),
    /// The last line of a Python exception that the worker did not expect.
    #[error("{0}")]
    Raised(String),
    /// The worker was ended, or died.
    #[error("{0}")]
    Stopped(Cause),
}

pub struct Jobs {
    launcher: Arc<Launcher>,
    queue: Queue,
    idle: Mutex<Vec<WorkerGroup>>,
}

impl Jobs {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self { launcher, queue: Queue::new(cores.max(MIN_WIDTH)), idle: Mutex::default() }
    }

    /// Waits for the jobs ahead, and then runs this one.
    pub fn run(&self, order: &WorkOrder<'_>) -> Result<Output, JobError> {
        let slot = self.queue.enter(order.clock, order.is_cancelled).ok_or(JobError::Stopped(Cause::Cancelled))?;
        let mut group = order.clock.stopped_during(|| self.idle_or_new_worker())?;
        let output = exchange::run(&mut group, &self.launcher, order, &slot);
        match &output {
            Ok(_) | Err(JobError::Refused(_) | JobError::UnknownTable(_)) => self.keep(group),
            // A library that has raised may be in any state.
            Err(_) => tracing::debug!("a job failed, and its worker is ended"),
        }
        output
    }

    /// What the kernel enforces. It starts a worker to find out, if none has started yet.
    pub fn protection(&self) -> Result<Protection, StartError> {
        loop {
            if let Some(protection) = self.launcher.protection() {
                return Ok(protection);
            }
            self.keep(self.launcher.start_for_jobs()?);
        }
    }

    fn idle_or_new_worker(&self) -> Result<WorkerGroup, StartError> {
        let idle = self.idle.lock().pop();
        if let Some(mut group) = idle
            && group.worker.is_waiting()
        {
            return Ok(group);
        }
        self.launcher.start_for_jobs()
    }

    /// Keeps a worker for a later job, and ends those that no job is likely to need.
    fn keep(&self, group: WorkerGroup) {
        let wanted = KEPT_WARM + self.queue.waiting();
        let mut idle = self.idle.lock();
        idle.push(group);
        let surplus = idle.len().saturating_sub(wanted);
        let ended: Vec<WorkerGroup> = idle.drain(..surplus).collect();
        // Ending a worker waits for its processes, which must not hold up other jobs.
        drop(idle);
        drop(ended);
    }
}

impl Output {
    /// The value, for work that gives it as JSON.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, JobError> {
        serde_json::from_str(self.value.as_str()).map_err(|_| JobError::garbled())
    }
}

impl JobError {
    pub fn garbled() -> Self {
        Self::Stopped(Cause::Crashed(Crash::GarbledResult))
    }
}
