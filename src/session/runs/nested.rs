//! Nested runs: one question about several subjects, each in a run of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Assignment, HOW_TO_RAISE, Lineage, Runs};
use crate::config::{Limits, ProviderOptions, RunConfig};
use crate::llm::Meter;
use crate::llm::budget::{OverBudget, Overrun};
use crate::rlm::{History, Response, Stop};
use crate::session::models::{ModelError, ModelScope};
use crate::session::{DEFAULT_ID, Error, Session, Snapshot};
use crate::task::Task;

/// Each has a sandbox of its own.
const PARALLEL_RUNS: usize = 4;
const PROGRESS_POLL: Duration = Duration::from_millis(2);

pub struct Nested<'a> {
    pub question: &'a str,
    pub subjects: Vec<Snapshot>,
    /// They can only lower the usual limits.
    pub limits: Limits,
}

impl Runs {
    /// A run for each subject, a few at a time; the responses in order.
    pub fn solve_nested(
        &self,
        nested: &Nested<'_>,
        meter: &Meter,
        task: &Task,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Response>, Error> {
        if nested.question.trim().is_empty() {
            return Err(ModelError::EmptyQuery.into());
        }
        let scope = self.models.scope();
        let assignment = self.nested_assignment(nested, &scope)?;
        let count = nested.subjects.len();
        if let Err(stop) = admit(&assignment, count) {
            return Ok(vec![Response::stopped(stop); count]);
        }
        let queue = RunQueue {
            runs: self,
            scope,
            assignment,
            subjects: &nested.subjects,
            meter,
            shared_task: Task::default(),
            next_subject: AtomicUsize::new(0),
            finished: Mutex::default(),
        };
        queue.run_all(task, is_cancelled)?;
        queue.into_responses()
    }

    /// Under the run whose cell asks, or else as the top of a new tree.
    fn nested_assignment<'a>(&self, nested: &Nested<'a>, scope: &ModelScope) -> Result<Assignment<'a>, Error> {
        let parent_budget = Some(scope.budget.clone());
        if let Some(parent) = &scope.running {
            let lineage = Lineage {
                parent_budget,
                parent_span: *parent.cell_span.lock(),
                depth: parent.depth + 1,
                waiting: parent.waiting + 1,
            };
            let solver = parent.solver.clone();
            return Ok(Assignment { solver, question: nested.question, limits: nested.limits, lineage });
        }
        let config = self.configured_run();
        Ok(Assignment {
            limits: config.limits().lowered_by(nested.limits),
            solver: self.solver(config, &ProviderOptions::default(), None, Arc::default())?,
            question: nested.question,
            lineage: Lineage { parent_budget, depth: 1, ..Lineage::default() },
        })
    }

    fn configured_run(&self) -> RunConfig {
        let settings = self.resources.settings();
        let mut config = settings.run_config(settings.run.clone());
        // The variable limits both the server and each run, so the flag must win over it in both.
        if settings.env.text("ALEPH_MAX_SUB_QUERIES").is_some() {
            config.max_sub_queries = settings.models.max_calls;
        }
        config
    }
}

/// Refuses all of the runs, unless each can have a turn at this depth.
fn admit(assignment: &Assignment<'_>, runs: usize) -> Result<(), Stop> {
    let budget = assignment.new_budget();
    let turns_left = budget.turns_left().map(|left| left.saturating_sub(assignment.lineage.waiting));
    if let Some(left) = turns_left
        && left < runs
    {
        return Err(OverBudget { overrun: Overrun::TooFewTurns { left, runs }, how_to_raise: HOW_TO_RAISE }.into());
    }
    Ok(budget.descend(assignment.lineage.depth)?)
}

/// The subjects of one call, which a few threads take in turn.
struct RunQueue<'a> {
    runs: &'a Runs,
    scope: Arc<ModelScope>,
    assignment: Assignment<'a>,
    subjects: &'a [Snapshot],
    meter: &'a Meter,
    /// The caller's own task may be polled only on the caller's thread.
    shared_task: Task,
    next_subject: AtomicUsize,
    /// Each with the index of its subject.
    finished: Mutex<Vec<(usize, Result<Response, Error>)>>,
}

impl RunQueue<'_> {
    /// Meanwhile this thread passes a cancel down to the runs, and their progress up.
    fn run_all(&self, task: &Task, is_cancelled: &dyn Fn() -> bool) -> io::Result<()> {
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..PARALLEL_RUNS.min(self.subjects.len()) {
                threads.push(thread::Builder::new().spawn_scoped(scope, || self.run_until_empty())?);
            }
            while threads.iter().any(|thread| !thread.is_finished()) {
                if is_cancelled() {
                    self.shared_task.cancel();
                }
                self.report_progress(task);
                thread::sleep(PROGRESS_POLL);
            }
            Ok(())
        })
    }

    fn run_until_empty(&self) {
        loop {
            let index = self.next_subject.fetch_add(1, Ordering::Relaxed);
            let Some(subject) = self.subjects.get(index) else { return };
            let response = self.run_on(subject);
            self.finished.lock().push((index, response));
        }
    }

    fn run_on(&self, subject: &Snapshot) -> Result<Response, Error> {
        let session = Session::empty(self.runs.resources.clone(), self.scope.clone());
        session.contexts.insert(DEFAULT_ID, subject.clone())?;
        let meter = Meter::default();
        let response = session.runs.run(&self.assignment, &mut History::default(), &meter, &self.shared_task);
        session.contexts.close();
        self.meter.absorb(&meter.reading());
        response
    }

    fn report_progress(&self, task: &Task) {
        let done = self.finished.lock().len();
        let total = self.subjects.len();
        let mut status = format!("{done} of {total} nested runs done");
        if let Some(latest) = self.shared_task.progress() {
            status += &format!("; {}", latest.status);
        }
        task.advance(status, done as u64, total as u64);
    }

    fn into_responses(self) -> Result<Vec<Response>, Error> {
        let mut finished = self.finished.into_inner();
        finished.sort_by_key(|(index, _)| *index);
        finished.into_iter().map(|(_, response)| response).collect()
    }
}
