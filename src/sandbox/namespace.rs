//! One namespace's worker and its checkpoint: saving after a cell, and taking over after a failure.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Binding;
use super::checkpoint::{Checkpoint, ForkedCheckpoint, Held, LastSave, SavePoint};
use super::dump::receive::Receiver;
use super::dump::restore::{self, Losses};
use super::dump::{Dump, DumpError, Part, Scope, Variable};
use super::exchange::{self, Job, Report};
use super::host::Host;
use super::launch::{Launcher, StartError};
use super::notices::NamespaceNotice;
use super::outcome::{Aftermath, Outcome};
use super::protocol::{self, Action, Rules};
use super::worker::WorkerGroup;
use crate::config::values::CheckpointMode;
use crate::process::Signal;
use crate::text::Text;

/// Beyond this, inert cells get a new checkpoint after all.
const MAX_CHANGES_BYTES: usize = 64 << 10;
/// Among the changes, this stands in place of a name before the code of each cell.
const SOURCE_KEY: &str = "__cell__";

pub struct Namespace {
    pub launcher: Arc<Launcher>,
    /// Without one, the checkpoint is a dump, and the next job starts a worker from it.
    group: Option<WorkerGroup>,
    checkpoint: Checkpoint,
    /// Earlier checkpoints that someone is still saving.
    lent: Vec<Weak<ForkedCheckpoint>>,
    /// Shared with the save points, since a save ends while later cells run.
    last_save: Arc<Mutex<Option<LastSave>>>,
    /// The worker has changed since the checkpoint.
    pub is_unsaved: bool,
    /// What inert cells have assigned since the checkpoint, which spared making another.
    changes: String,
    /// How many jobs have ended that may have changed the variables.
    pub cells: usize,
    /// The names in the worker, and so after a save also those in the checkpoint.
    pub variables: Vec<String>,
    /// Saved variables that a worker could not take back. They stay in the saved work until a cell sets their names,
    /// since a later start may have the memory or the library that they need.
    unrestored: Vec<Part>,
    context_name: String,
    /// Those of the last job. Restored variables may refer to the helpers that they allow.
    rules: Rules,
    /// Losses between cells, which the next outcome tells of.
    pending_notices: Vec<NamespaceNotice>,
}

impl Namespace {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self {
            launcher,
            group: None,
            checkpoint: Checkpoint::empty(),
            lent: Vec::new(),
            last_save: Arc::default(),
            is_unsaved: false,
            changes: String::new(),
            cells: 0,
            variables: Vec::new(),
            unrestored: Vec::new(),
            context_name: "ctx".to_owned(),
            rules: Rules::default(),
            pending_notices: Vec::new(),
        }
    }

    pub fn close(&mut self) {
        *self = Self::new(self.launcher.clone());
    }

    pub fn has_worker(&self) -> bool {
        self.group.is_some()
    }

    /// The first job finds these variables. `bound` is the text that their context variable was made from.
    pub fn restore(&mut self, dump: Dump, names: Vec<String>, bound: Weak<Text>) {
        self.checkpoint = Checkpoint { held: Held::Dumped(Arc::new(dump)), bound };
        *self.last_save.lock() = Some(LastSave { checkpoint: self.checkpoint.clone(), names: names.clone() });
        self.variables = names;
    }

    /// The variables as they are now. `None` if no checkpoint could be made of them.
    pub fn save_point(&mut self) -> Option<SavePoint> {
        self.repair();
        self.save();
        // If the processes were killed from outside, what was saved earlier is better than nothing.
        let has_lost_all = self.pending_notices.iter().any(|loss| matches!(loss, NamespaceNotice::DiedWithEverything));
        if self.is_unsaved || has_lost_all {
            return None;
        }
        Some(SavePoint {
            cells: self.cells,
            names: self.variables.clone(),
            checkpoint: self.checkpoint.clone(),
            changes: self.changes.clone(),
            unrestored: self.unrestored.clone(),
            context_name: self.context_name.clone(),
            max_memory: self.launcher.max_memory,
            last_save: self.last_save.clone(),
        })
    }

    pub fn plain_data(&self, text: &Arc<Text>) -> Option<(Arc<Text>, Vec<String>)> {
        let dump = self.checkpoint.ready_dump().filter(|_| !self.has_worker())?;
        // The lines may hold a context variable that was made from an earlier text.
        if !dump.parts.is_empty() && !self.checkpoint.is_made_from(text) {
            return None;
        }
        Some((dump.as_plain_data()?, Variable::names(&dump.left_out)))
    }

    /// The variables that would be lost if a worker had to start from this dump.
    pub fn lacking_in(&self, dump: &Dump) -> Vec<Variable> {
        dump.left_out.iter().filter(|variable| self.variables.contains(&variable.name)).cloned().collect()
    }

    pub fn run(&mut self, binding: &Binding<'_>, job: &Job<'_>, host: &mut dyn Host) -> Result<Outcome, StartError> {
        self.repair();
        self.save();
        binding.name.clone_into(&mut self.context_name);
        self.rules.clone_from(&job.rules);
        let mut group = match self.group.take() {
            Some(group) => group,
            None => self.start(binding)?,
        };
        binding.apply_to(&mut group.worker);
        let Report { mut outcome, variables, changes } = exchange::run(&mut group, &self.launcher, job, host);
        self.group = Some(group);
        match (variables, &mut outcome.failure) {
            (Some(variables), _) => {
                self.variables = variables;
                retain_names(&mut self.unrestored, |name| !self.variables.contains(name));
                self.note_changes(&job.action, changes.filter(|_| outcome.rebound.is_none()));
            }
            (None, Some(failure)) => {
                if self.is_unsaved {
                    self.pending_notices.push(NamespaceNotice::NoCheckpoint);
                }
                failure.aftermath = self.take_over();
            }
            (None, None) => unreachable!("a worker is given up only for a cause"),
        }
        self.cells += usize::from(job.action.may_change_variables());
        outcome.notices.extend(self.pending_notices.drain(..).map(|notice| notice.to_string()));
        Ok(outcome)
    }

    /// `changes` is all that the job changed, if it was an inert cell.
    fn note_changes(&mut self, action: &Action, changes: Option<String>) {
        if let (Action::Run { code }, Some(changes)) = (action, changes)
            && self.checkpoint.as_forked().is_some()
            && self.changes.len() + code.len() + changes.len() < MAX_CHANGES_BYTES
        {
            self.changes += &format!("{}\n{changes}", serde_json::json!([SOURCE_KEY, code]));
        } else if action.may_change_variables() {
            self.is_unsaved = true;
        }
    }

    /// Replaces a worker or a checkpoint that died while it was idle.
    fn repair(&mut self) {
        if self.group.as_mut().is_some_and(|group| !group.worker.is_waiting()) {
            tracing::warn!("a worker died while it was idle");
            let was_unsaved = self.is_unsaved;
            let loss = match self.take_over() {
                Aftermath::Lost => NamespaceNotice::DiedWithEverything,
                back @ Aftermath::BackAtLastSave(_) => NamespaceNotice::DiedWithCheckpoint(back),
                _ if was_unsaved => NamespaceNotice::DiedWithLastCell,
                Aftermath::RolledBack(lost) if !lost.is_empty() => NamespaceNotice::DiedWith(lost),
                _ => return,
            };
            self.pending_notices.push(loss);
        } else if self.checkpoint.as_forked().is_some_and(|forked| !forked.is_waiting()) {
            self.is_unsaved = true;
        }
    }

    /// A new worker, with the variables of the checkpoint.
    fn start(&mut self, binding: &Binding<'_>) -> Result<WorkerGroup, StartError> {
        let mut dump = self.checkpoint.ready_dump().map(|dump| Dump::clone(dump)).unwrap_or_default();
        if !self.checkpoint.is_made_from(&binding.text) {
            dump.forget(binding.name);
        }
        let mut offered = dump.parts.clone();
        let mut losses = Losses::default();
        // A part that costs the worker its life is left out of the next attempt.
        let group = loop {
            let mut group = self.launcher.start()?;
            binding.apply_to(&mut group.worker);
            match self.load(&mut group, &dump) {
                Ok(loaded) => {
                    losses.add(loaded);
                    break group;
                }
                Err(index) => losses.add(Losses::of_whole(&dump.parts.remove(index))),
            }
        };
        if !losses.missing.is_empty() {
            let is_missing = |name: &String| losses.missing.iter().any(|variable| variable.name == *name);
            retain_names(&mut offered, |name| is_missing(name) && name != binding.name);
            self.unrestored.extend(offered);
            let causes = losses.causes.into_iter().collect();
            self.pending_notices.push(NamespaceNotice::NotRestored { missing: losses.missing, causes });
        }
        Ok(group)
    }

    /// The error is the index of the part on which the worker failed.
    fn load(&self, group: &mut WorkerGroup, dump: &Dump) -> Result<Losses, usize> {
        let mut losses = Losses::default();
        for (index, part) in dump.parts.iter().enumerate() {
            losses.add(restore::load_part(group, &self.launcher, part, &self.rules).ok_or(index)?);
        }
        Ok(losses)
    }

    /// Ends the worker. The next job starts another from `evicted_state`, which must be of the current checkpoint.
    pub fn evict(&mut self, evicted_state: &Dump) {
        let mut dump = evicted_state.clone();
        dump.add_changes(&std::mem::take(&mut self.changes));
        let lost = self.lacking_in(&dump);
        if !lost.is_empty() {
            self.variables.retain(|name| lost.iter().all(|variable| variable.name != *name));
            self.pending_notices.push(NamespaceNotice::Evicted(lost));
        }
        self.checkpoint.held = Held::Dumped(Arc::new(dump));
        self.group = None;
    }

    /// Makes a new checkpoint if one is due. The old one goes only once the new one exists.
    pub fn save(&mut self) {
        if !self.is_unsaved {
            return;
        }
        let Some(mut group) = self.group.take() else { return };
        match self.fork(&mut group).or_else(|| self.dump_in_worker(&group)) {
            Some(checkpoint) => self.replace_checkpoint(checkpoint, &group),
            None => tracing::warn!("no checkpoint could be made"),
        }
        self.group = Some(group);
    }

    fn fork(&self, group: &mut WorkerGroup) -> Option<Checkpoint> {
        match self.launcher.checkpoints {
            CheckpointMode::Fork => group.fork().ok().map(Checkpoint::forked),
            CheckpointMode::Copy => None,
        }
    }

    fn dump_in_worker(&self, group: &WorkerGroup) -> Option<Checkpoint> {
        let worker = &group.worker;
        let receiver = Receiver {
            scope: Scope::All,
            in_fork: false,
            max_memory: self.launcher.max_memory,
            store: &self.launcher.spool,
            is_cancelled: &|| false,
        };
        let received =
            receiver.receive(&|request, attachment| Ok(protocol::send_request(&worker.channel, request, attachment)?));
        if matches!(received, Err(DumpError::WriterFailed { .. })) {
            group.processes.signal(worker.pid, Signal::KILL);
        }
        Some(Checkpoint { held: Held::Dumped(Arc::new(received.ok()?.dump)), bound: worker.bound.clone() })
    }

    fn replace_checkpoint(&mut self, checkpoint: Checkpoint, group: &WorkerGroup) {
        if let Some(earlier) = self.checkpoint.as_forked() {
            self.lent.push(Arc::downgrade(earlier));
        }
        self.checkpoint = checkpoint;
        self.is_unsaved = false;
        self.changes.clear();
        self.lent.retain(|earlier| earlier.strong_count() > 0);
        // A save has processes of its own. Strays can wait for the next checkpoint, since the keeper bounds them.
        if self.lent.is_empty() {
            group.kill_others(self.checkpoint.as_forked().map(|forked| forked.pid));
        }
    }

    /// Gives up the worker for the checkpoint.
    fn take_over(&mut self) -> Aftermath {
        let group = self.group.take();
        let changes = std::mem::take(&mut self.changes);
        self.is_unsaved = false;
        if let Some(group) = group.and_then(|group| self.promote_copy(group, &changes)) {
            self.group = Some(group);
            self.is_unsaved = true;
            return Aftermath::RolledBack(Vec::new());
        }
        let Some(mut dump) = self.checkpoint.ready_dump().map(|dump| Dump::clone(dump)) else {
            return self.fall_back_on_last_save();
        };
        dump.add_changes(&changes);
        let lost = Variable::names(&self.lacking_in(&dump));
        self.variables.retain(|name| !lost.contains(name));
        self.checkpoint.held = Held::Dumped(Arc::new(dump));
        Aftermath::RolledBack(lost)
    }

    fn fall_back_on_last_save(&mut self) -> Aftermath {
        let mut lost = std::mem::take(&mut self.variables);
        let Some(LastSave { checkpoint, names }) = self.last_save.lock().clone() else {
            self.checkpoint = Checkpoint::empty();
            return Aftermath::Lost;
        };
        lost.retain(|name| !names.contains(name));
        self.checkpoint = checkpoint;
        self.variables = names;
        Aftermath::BackAtLastSave(lost)
    }

    /// The group with the forked checkpoint as its worker.
    fn promote_copy(&self, mut group: WorkerGroup, changes: &str) -> Option<WorkerGroup> {
        let mut copy = self.checkpoint.as_forked()?.take()?;
        if !copy.is_waiting() || !group.processes.purge(copy.pid) {
            return None;
        }
        group.worker = copy;
        let mut later_cells = Dump::default();
        later_cells.add_changes(changes);
        self.load(&mut group, &later_cells).ok()?;
        Some(group)
    }
}

/// Drops the parts that have no name left.
fn retain_names(parts: &mut Vec<Part>, is_kept: impl Fn(&String) -> bool) {
    for part in parts.iter_mut() {
        part.label.names.retain(&is_kept);
    }
    parts.retain(|part| !part.label.names.is_empty());
}
