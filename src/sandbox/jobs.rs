//! Workers without a namespace, for work that has to be killable and must not wait for a cell.

use std::sync::Arc;

use parking_lot::Mutex;

use super::exchange::{self, Host, Job};
use super::launch::{Launcher, StartError, WorkerGroup};
use super::outcome::Outcome;
use crate::confine::Protection;

const KEPT_WARM: usize = 2;

pub struct Jobs {
    launcher: Arc<Launcher>,
    /// Jobs that overlap get a worker each.
    idle: Mutex<Vec<WorkerGroup>>,
}

impl Jobs {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self { launcher, idle: Mutex::default() }
    }

    pub fn run(&self, job: &Job<'_>, host: &mut dyn Host) -> Result<Outcome, StartError> {
        let idle = self.idle.lock().pop();
        let mut group = match idle.and_then(|mut group| group.worker.is_waiting().then_some(group)) {
            Some(group) => group,
            None => self.launcher.start_for_jobs()?,
        };
        let report = exchange::run(&mut group, &self.launcher, job, host);
        // A library that has raised may be in any state.
        let is_sound = report.outcome.failure.as_ref().is_none_or(|failure| failure.cause == super::Cause::Refused);
        let mut idle = self.idle.lock();
        if is_sound && idle.len() < KEPT_WARM {
            idle.push(group);
        }
        Ok(report.outcome)
    }

    /// What the kernel enforces. It starts a worker to find out, if none has started yet.
    pub fn protection(&self) -> Result<Protection, StartError> {
        loop {
            if let Some(protection) = self.launcher.protection() {
                return Ok(protection);
            }
            let group = self.launcher.start_for_jobs()?;
            self.idle.lock().push(group);
        }
    }
}
