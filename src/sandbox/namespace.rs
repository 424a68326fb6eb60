//! One namespace's worker and its checkpoint: saving after a cell, and taking over after a failure.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::exchange::{self, Host, Job, NoHost, Report};
use super::launch::{Launcher, StartError, Worker, WorkerGroup};
use super::outcome::{Aftermath, Outcome};
use super::protocol::{self, Action, Attachment, Request, Rules};
use crate::config::values::CheckpointMode;
use crate::process::Signal;
use crate::text::Text;
use crate::wording::listed;

const MAX_CHANGES_BYTES: usize = 64 << 10;
pub const COPY_PATIENCE: Duration = Duration::from_secs(120);

/// The text that cells see as their context.
pub struct Binding<'a> {
    pub text: Arc<Text>,
    pub name: &'a str,
    pub is_table: bool,
    pub shape: &'a Shape,
}

/// What the context variable holds. Helpers read the text, whatever it is.
#[derive(Clone, Default)]
pub enum Shape {
    #[default]
    Text,
    Json,
    JsonLines,
    /// A value from the embedding program. The pickle is a function that makes it from the text.
    Object {
        description: String,
        pickle: Arc<[u8]>,
    },
}

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let value = match self {
            Self::Text => return out.write_str("a str"),
            Self::Json => "parsed JSON",
            Self::JsonLines => "a list of parsed JSON lines",
            Self::Object { description, .. } => description,
        };
        write!(out, "{value}. Helpers read it as text")
    }
}

pub struct Namespace {
    pub launcher: Arc<Launcher>,
    group: Option<WorkerGroup>,
    checkpoint: Checkpoint,
    /// The worker has changed since the checkpoint.
    pub is_unsaved: bool,
    /// What cells have assigned since a parked copy was made, where that spared making another.
    changes: String,
    /// The pickle of a worker that was retired. A copied checkpoint goes with it.
    parked: Option<Arc<Text>>,
    /// Some variable could not be pickled, and no job has run since.
    is_pinned: bool,
    /// The names in the worker, and so after a save also those in the checkpoint.
    pub variables: Vec<String>,
    /// A loss between cells, which the next outcome tells of.
    pending_notices: Option<String>,
}

#[derive(Default)]
enum Checkpoint {
    #[default]
    None,
    /// A forked copy of the worker, waiting on its own socket.
    Parked(Worker),
    Copied {
        values: Arc<Text>,
        left_out: Vec<String>,
        bound: Weak<Text>,
    },
}

/// The plain-data variables as the worker encoded them, a line each, and the names of the others.
pub struct Exported {
    pub values: Arc<Text>,
    pub left_out: Vec<String>,
}

impl Namespace {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self {
            launcher,
            group: None,
            checkpoint: Checkpoint::None,
            is_unsaved: false,
            changes: String::new(),
            parked: None,
            is_pinned: false,
            variables: Vec::new(),
            pending_notices: None,
        }
    }

    pub fn close(&mut self) {
        *self = Self::new(self.launcher.clone());
    }

    /// The first job finds these variables, which were made with this text.
    pub fn restore(&mut self, Exported { values, left_out }: Exported, names: Vec<String>, text: &Arc<Text>) {
        (self.checkpoint, self.variables) =
            (Checkpoint::Copied { values, left_out, bound: Arc::downgrade(text) }, names);
    }

    /// The variables, unless a worker has them.
    pub fn without_worker(&self) -> Option<Exported> {
        match (&self.group, &self.checkpoint) {
            (Some(_), _) => None,
            (None, Checkpoint::Copied { values, left_out, .. }) => {
                Some(Exported { values: values.clone(), left_out: left_out.clone() })
            }
            (None, _) => Some(Exported { values: Arc::new(Text::new("")), left_out: Vec::new() }),
        }
    }

    pub fn run(&mut self, binding: &Binding<'_>, job: &Job<'_>, host: &mut dyn Host) -> Result<Outcome, StartError> {
        self.repair();
        self.save();
        let mut group = self.group.take().map_or_else(|| self.start(binding), Ok)?;
        bind(&mut group, binding);
        let Report { mut outcome, variables, changes } = exchange::run(&mut group, &self.launcher, job, host);
        self.group = Some(group);
        match (variables, &mut outcome.failure) {
            (Some(variables), _) => {
                self.variables = variables;
                let has_copy = matches!(self.checkpoint, Checkpoint::Parked(_)) && outcome.rebound.is_none();
                match changes.filter(|changes| has_copy && self.changes.len() + changes.len() < MAX_CHANGES_BYTES) {
                    Some(changes) => self.changes += &changes,
                    None => self.is_unsaved |= job.action.may_change_variables(),
                }
                self.is_pinned &= !self.is_unsaved;
            }
            (None, Some(failure)) => {
                if self.is_unsaved {
                    outcome
                        .notices
                        .push("The cell before this one had no checkpoint, so its variables are lost.".into());
                }
                failure.aftermath = self.take_over();
            }
            (None, None) => unreachable!("a worker is given up only for a cause"),
        }
        outcome.notices.extend(self.pending_notices.take());
        Ok(outcome)
    }

    /// Replaces a worker or a copy that died while it was idle.
    fn repair(&mut self) {
        if self.group.as_mut().is_some_and(|group| !group.worker.is_waiting()) {
            let was_unsaved = self.is_unsaved;
            let loss = match self.take_over() {
                Aftermath::Lost => "the variables are lost".to_owned(),
                _ if was_unsaved => "what the last cell set is lost".to_owned(),
                Aftermath::RolledBack(lost) if !lost.is_empty() => format!("these are lost: {}", listed(&lost)),
                _ => return,
            };
            self.pending_notices = Some(format!("The Python worker died before this cell, and {loss}."));
        } else if let Checkpoint::Parked(copy) = &mut self.checkpoint
            && !copy.is_waiting()
        {
            self.is_unsaved = true;
        }
    }

    /// A new worker, with the copied variables if there are any.
    fn start(&mut self, binding: &Binding<'_>) -> Result<WorkerGroup, StartError> {
        let mut group = self.launcher.start()?;
        let Checkpoint::Copied { values, bound, .. } = &self.checkpoint else { return Ok(group) };
        bind(&mut group, binding);
        let with_context = Weak::ptr_eq(bound, &group.worker.bound);
        let (action, text) = self
            .parked
            .as_ref()
            .map_or((Action::Import { with_context }, values), |pickle| (Action::Unpark { with_context }, pickle));
        if self.copy(&mut group, action, Attachment::Text(text.clone())).is_none() {
            match self.parked.take() {
                Some(_) => {
                    self.pending_notices = Some("Only the variables that are plain data could be restored.".into())
                }
                None => {
                    (self.checkpoint, self.pending_notices) =
                        (Checkpoint::None, Some("The variables could not be restored, and are lost.".into()))
                }
            }
            return self.start(binding);
        }
        Ok(group)
    }

    /// Ends the worker, and keeps its variables for the next. It stays if that would lose one, unless it `may_lose`.
    pub fn retire(&mut self, may_lose: bool) -> bool {
        if self.is_pinned && !may_lose {
            return false;
        }
        self.repair();
        self.save();
        let Some(mut group) = self.group.take() else { return true };
        let parked = self.copy(&mut group, Action::Park, Attachment::None);
        let lacking = parked.as_ref().map_or_else(|| self.variables.clone(), |parked| parked.updated.clone());
        let plain = (lacking.is_empty() || may_lose)
            .then(|| self.copy(&mut group, Action::Export { max_bytes: None }, Attachment::None));
        let Some(Outcome { value: Some(values), updated: left_out, .. }) = plain.flatten() else {
            (self.group, self.is_pinned) = (Some(group), true);
            return false;
        };
        let lost: Vec<&String> = lacking.iter().filter(|name| left_out.contains(name)).collect();
        if !lost.is_empty() {
            self.pending_notices = Some(format!(
                "Too many contexts had a worker, so this one's was ended. Make these again: {}.",
                listed(&lost)
            ));
        }
        self.parked = parked.and_then(|parked| parked.value).map(Arc::new);
        self.checkpoint = Checkpoint::Copied { values: Arc::new(values), left_out, bound: group.worker.bound.clone() };
        self.is_unsaved = false;
        true
    }

    /// Makes a new checkpoint if one is due. The old one goes only once the new one exists.
    pub fn save(&mut self) {
        if !self.is_unsaved {
            return;
        }
        let Some(mut group) = self.group.take() else { return };
        let parked = (self.launcher.checkpoints == CheckpointMode::Fork).then(|| group.fork().ok()).flatten();
        let spared = parked.as_ref().map(|copy| copy.pid);
        let saved = parked.map(Checkpoint::Parked).or_else(|| {
            let Outcome { value, updated, .. } =
                self.copy(&mut group, Action::Export { max_bytes: None }, Attachment::None)?;
            Some(Checkpoint::Copied { values: Arc::new(value?), left_out: updated, bound: group.worker.bound.clone() })
        });
        if let Some(checkpoint) = saved {
            (self.checkpoint, self.is_unsaved, self.parked) = (checkpoint, false, None);
            self.changes.clear();
            group.kill_others(spared);
        }
        self.group = Some(group);
    }

    fn copy(&self, group: &mut WorkerGroup, action: Action, attachment: Attachment) -> Option<Outcome> {
        let job =
            Job { action, attachment, rules: Rules::default(), timeout: Some(COPY_PATIENCE), is_cancelled: &|| false };
        let Report { outcome, variables, .. } = exchange::run(group, &self.launcher, &job, &mut NoHost);
        if variables.is_none() {
            group.processes.signal(group.worker.pid, Signal::KILL);
        }
        outcome.failure.is_none().then_some(outcome)
    }

    /// Gives up the worker for the checkpoint.
    fn take_over(&mut self) -> Aftermath {
        let was_unsaved = std::mem::take(&mut self.is_unsaved);
        if let Checkpoint::Parked(copy) = &mut self.checkpoint
            && !copy.is_waiting()
        {
            self.checkpoint = Checkpoint::None;
        }
        match (std::mem::take(&mut self.checkpoint), self.group.take()) {
            (Checkpoint::Parked(copy), Some(mut group)) if group.processes.purge(copy.pid) => {
                group.worker = copy;
                let (changes, import) = (std::mem::take(&mut self.changes), Action::Import { with_context: false });
                if changes.is_empty()
                    || self.copy(&mut group, import, Attachment::Text(Arc::new(Text::new(changes)))).is_some()
                {
                    (self.group, self.is_unsaved) = (Some(group), true);
                    return Aftermath::RolledBack(Vec::new());
                }
            }
            (copied @ Checkpoint::Copied { .. }, _) if self.parked.is_some() => {
                self.checkpoint = copied;
                return Aftermath::RolledBack(Vec::new());
            }
            (Checkpoint::Copied { values, left_out, bound }, _) => {
                self.variables.retain(|name| !left_out.contains(name));
                self.checkpoint = Checkpoint::Copied { values, left_out: Vec::new(), bound };
                return Aftermath::RolledBack(left_out);
            }
            (Checkpoint::None, _) if self.variables.is_empty() && !was_unsaved => {
                return Aftermath::RolledBack(Vec::new());
            }
            _ => {}
        }
        self.variables.clear();
        Aftermath::Lost
    }
}

fn bind(group: &mut WorkerGroup, binding: &Binding<'_>) {
    let text = Arc::downgrade(&binding.text);
    if !Weak::ptr_eq(&group.worker.bound, &text) {
        let bind = Request::Bind { name: binding.name, is_table: binding.is_table };
        // If this fails, so does the next request, which reports it.
        let _ = protocol::send_request(&group.worker.channel, &bind, &Attachment::Text(binding.text.clone()));
        let shape = match binding.shape {
            Shape::Text => None,
            Shape::Json => Some(("json", Attachment::None)),
            Shape::JsonLines => Some(("jsonl", Attachment::None)),
            Shape::Object { pickle, .. } => Some(("pickle", Attachment::Bytes(pickle.to_vec()))),
        };
        if let Some((form, attachment)) = shape {
            let _ = protocol::send_request(&group.worker.channel, &Request::Shape { form }, &attachment);
        }
        group.worker.bound = text;
    }
}
