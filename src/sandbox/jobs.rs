//! Workers without a namespace, for work that has to be killable and must not wait for a cell.

use std::sync::Arc;

use parking_lot::Mutex;

use super::exchange::{self, Job, NoHost};
use super::launch::{Crew, Launcher, StartError};
use super::outcome::Outcome;
use crate::confine::Protection;

pub struct Jobs {
    launcher: Arc<Launcher>,
    /// One is kept warm. Jobs that overlap get a worker each.
    idle: Mutex<Option<Crew>>,
}

impl Jobs {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self { launcher, idle: Mutex::default() }
    }

    pub fn run(&self, job: &Job<'_>) -> Result<Outcome, StartError> {
        let idle = self.idle.lock().take();
        let mut crew = match idle.and_then(|mut crew| crew.worker.is_waiting().then_some(crew)) {
            Some(crew) => crew,
            None => self.launcher.start()?,
        };
        let report = exchange::run(&mut crew, &self.launcher, job, &mut NoHost);
        if report.variables.is_some() {
            *self.idle.lock() = Some(crew);
        }
        Ok(report.outcome)
    }

    /// What the kernel enforces. It starts a worker to find out, if none has started yet.
    pub fn protection(&self) -> Result<Protection, StartError> {
        loop {
            if let Some(protection) = self.launcher.protection() {
                return Ok(protection);
            }
            *self.idle.lock() = Some(self.launcher.start()?);
        }
    }
}
