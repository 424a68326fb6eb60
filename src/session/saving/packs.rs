//! Packs: contexts in one file of the workspace, saved and loaded on request. They hold plain data only.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::errors::{Damage, Obstacle, PackFault, SaveError};
use super::notices::SaveNotice;
use super::pack_file::{self, PackedContext};
use super::record::{Record, Restored, variable_name};
use crate::actions::permit_write;
use crate::sandbox::protocol::job::Work;
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{COPY_PATIENCE, Cause, Clock, Job, NoHost, Turn, WorkOrder};
use crate::session::contexts::MAX_CONTEXTS;
use crate::session::{Context, Contexts, Error, Loader, Origin, Resources, Snapshot, check_id};
use crate::task::Task;
use crate::text::Text;
use crate::workspace::{self, Checked, Writing};

pub struct Saved {
    pub path: PathBuf,
    pub ids: Vec<String>,
    /// By context, the variables that are not plain data.
    pub skipped_variables: Vec<(String, Vec<String>)>,
    pub notices: Vec<String>,
}

pub struct Opened {
    pub ids: Vec<String>,
    pub skipped: Skipped,
    pub notices: Vec<String>,
}

/// Ids, each with the reason.
type Skipped = Vec<(String, String)>;

/// The plain-data variables as the worker encoded them, a line each, and the names of the others.
struct Exported {
    lines: Arc<Text>,
    left_out: Vec<String>,
}

pub struct Packs {
    resources: Resources,
    contexts: Arc<Contexts>,
}

impl Packs {
    pub(in crate::session) fn new(resources: Resources, contexts: Arc<Contexts>) -> Self {
        Self { resources, contexts }
    }

    /// Writes one context, or all that hold data or work.
    pub fn save_pack(&self, path: &Path, id: Option<&str>, task: &Task) -> Result<Saved, Error> {
        let target = workspace::check(&self.resources.settings(), path).map_err(SaveError::InvalidPath)?;
        let mut unused = Vec::new();
        let contexts = match id {
            Some(id) => vec![self.contexts.open(id, task)?],
            None => {
                self.open_those_in(&target, task)?;
                unused = self.unused_ids(task);
                self.contexts.all().into_iter().filter(|context| context.holds_work()).collect()
            }
        };
        if contexts.is_empty() {
            let obstacle = if unused.is_empty() { Obstacle::NoContext } else { Obstacle::OnlyUnusedContexts(unused) };
            return Err(obstacle.into());
        }
        self.check_target(&target, &contexts)?;
        let packed = contexts.iter().map(|context| self.pack(context, task)).collect::<Result<Vec<_>, _>>()?;
        let _permit = permit_write(&self.resources.settings(), &target)?;
        target
            .write_with(Writing::Privately, |file| pack_file::write(file, &packed, task))
            .map_err(SaveError::Write)?;

        let ids: Vec<String> = contexts.iter().map(|context| context.id.clone()).collect();
        let skipped = ids.iter().cloned().zip(packed.into_iter().map(|packed| packed.record.skipped_variables));
        let skipped_variables = skipped.filter(|(_, names)| !names.is_empty()).collect();
        let mut notices: Vec<String> = contexts.iter().filter_map(|context| context.stale_notice()).collect();
        if !unused.is_empty() {
            notices.push(SaveNotice::NotInPack(&unused).to_string());
        }
        Ok(Saved { path: target.named, ids, skipped_variables, notices })
    }

    /// Of the saved contexts that have not been used since the start.
    fn unused_ids(&self, task: &Task) -> Vec<String> {
        let saved = self.contexts.restorable(task).contexts;
        saved.into_iter().map(|restorable| restorable.id).collect()
    }

    /// The new pack must not lose a context of the old one merely because it has not been used since the start.
    fn open_those_in(&self, old_pack: &Checked, task: &Task) -> Result<(), Error> {
        let unused = self.unused_ids(task);
        if unused.is_empty() {
            return Ok(());
        }
        let Ok(json) = PackReader { resources: &self.resources, task }.json_of(old_pack) else { return Ok(()) };
        for record in pack_file::records(&json).unwrap_or_default() {
            if let Some(id) = unused.iter().find(|id| record.id() == Some(id)) {
                self.contexts.open(id, task)?;
            }
        }
        Ok(())
    }

    /// Refuses to replace what could not be given back.
    fn check_target(&self, target: &Checked, saved: &[Arc<Context>]) -> Result<(), Obstacle> {
        for context in self.contexts.all() {
            let Some(source) = context.snapshot().source else { continue };
            let id = context.id.clone();
            if source.path.canonicalize().is_ok_and(|path| path == target.path) {
                return Err(Obstacle::IsSource { path: source.shown.clone(), id });
            }
            if source.is_lost() && target.path.exists() && saved.iter().any(|other| other.id == id) {
                return Err(Obstacle::MayBeOnlyCopy(id));
            }
        }
        Ok(())
    }

    fn pack(&self, context: &Context, task: &Task) -> Result<PackedContext, Error> {
        let mut turn = context.sandbox.turn(&|| task.is_cancelled()).ok_or(Error::Cancelled)?;
        let snapshot = context.snapshot();
        let exported = self.export(context, &snapshot, &mut turn, task)?;
        let mut record = Record::of(context, &snapshot, &self.resources.settings().root.path);
        let notes = context.notes.lock().clone();
        record.set_work(context.evidence.lock().items().iter(), notes);
        record.skipped_variables = exported.left_out;
        Ok(PackedContext { record, text: snapshot.text, variables: exported.lines })
    }

    fn export(
        &self,
        context: &Context,
        snapshot: &Snapshot,
        turn: &mut Turn<'_>,
        task: &Task,
    ) -> Result<Exported, Error> {
        if let Some((lines, left_out)) = turn.plain_data(&snapshot.text) {
            return Ok(Exported { lines, left_out });
        }
        let rules = Rules {
            line_number_base: snapshot.base,
            unrestricted: self.resources.settings().unrestricted,
            has_sub_queries: true,
            ..Rules::default()
        };
        let job = Job {
            action: Action::Export,
            attachment: Attachment::None,
            rules,
            timeout: Some(COPY_PATIENCE),
            is_cancelled: &|| task.is_cancelled(),
        };
        let outcome = turn.run(&snapshot.binding("ctx"), job, &mut NoHost)?;
        context.pending_notices.extend(outcome.notices);
        let id = context.id.clone();
        // The lines go into a file as they are, and a worker is not trusted.
        let is_pair = |line: &str| line.is_empty() || variable_name(line).is_some();
        match (outcome.failure, outcome.value) {
            (Some(failure), _) if failure.cause == Cause::Cancelled => Err(Error::Cancelled),
            (Some(failure), _) => Err(SaveError::Export { id, explanation: failure.explanation() }.into()),
            (None, Some(lines)) if lines.as_str().lines().all(is_pair) => {
                Ok(Exported { lines: Arc::new(lines), left_out: outcome.updated })
            }
            (None, _) => Err(SaveError::GarbledExport(id).into()),
        }
    }

    /// Whether the pack is whole, and can give a context of this id.
    pub fn can_load(&self, path: &Path, id: Option<&str>) -> bool {
        let pack = PackReader { resources: &self.resources, task: &Task::default() }.read(path);
        pack.is_ok_and(|mut pack| id.is_none_or(|id| pack.choose(id).is_ok()))
    }

    /// Loads every context of the pack, or the one with this id. After an error, nothing has changed.
    pub fn load_pack(&self, path: &Path, id: Option<&str>, task: &Task) -> Result<Opened, Error> {
        let failed = |cause: Error| SaveError::NotLoaded { path: path.to_owned(), cause: Box::new(cause) };
        let mut pack = PackReader { resources: &self.resources, task }.read(path).map_err(failed)?;
        if let Some(id) = id {
            pack.choose(id).map_err(|fault| failed(fault.into()))?;
        }
        let ids = pack.ids();
        for id in &ids {
            check_id(id)?;
        }
        let loaded_ids = self.contexts.ids();
        let replaced: Vec<String> = loaded_ids.iter().filter(|id| ids.contains(id)).cloned().collect();
        if loaded_ids.len() + ids.len() - replaced.len() > MAX_CONTEXTS {
            return Err(failed(PackFault::TooManyContexts.into()).into());
        }
        let mut notices = Vec::new();
        if !replaced.is_empty() {
            notices.push(SaveNotice::Replaced(&replaced).to_string());
        }
        for restored in pack.contexts {
            notices.extend(restored.notices.iter().map(|notice| format!("{}: {notice}", restored.id)));
            let context = self.contexts.put(restored.into_context(&self.resources))?;
            notices.extend(context.stale_notice());
        }
        Ok(Opened { ids, skipped: pack.skipped, notices })
    }
}

/// A pack that has been read and checked.
#[derive(Default)]
pub(super) struct Pack {
    pub contexts: Vec<Restored>,
    pub skipped: Skipped,
}

impl Pack {
    fn ids(&self) -> Vec<String> {
        self.contexts.iter().map(|restored| restored.id.clone()).collect()
    }

    /// Keeps only the context with this id. A single context is given the id instead.
    fn choose(&mut self, id: &str) -> Result<(), PackFault> {
        if let [only] = &mut self.contexts[..] {
            id.clone_into(&mut only.id);
        }
        let known = self.ids();
        self.contexts.retain(|restored| restored.id == id);
        if self.contexts.is_empty() { Err(PackFault::NoSuchContext { id: id.to_owned(), known }) } else { Ok(()) }
    }
}

pub(super) struct PackReader<'a> {
    pub resources: &'a Resources,
    pub task: &'a Task,
}

impl PackReader<'_> {
    pub fn read(&self, path: &Path) -> Result<Pack, Error> {
        let json = self.json_of(&workspace::check(&self.resources.settings(), path)?)?;
        let mut pack = Pack::default();
        for record in pack_file::records(&json)? {
            let Some(id) = record.id() else {
                pack.skipped.push(("<missing>".into(), "missing session identifier".into()));
                continue;
            };
            let Some(quoted_text) = record.ctx.map(|ctx| ctx.get()).filter(|ctx| ctx.starts_with('"')) else {
                pack.skipped.push((id.into(), "ctx must be a string".into()));
                continue;
            };
            let is_repeated = pack.contexts.iter().any(|earlier| earlier.id == id);
            let restored = if is_repeated { Err(Damage::Repeated) } else { self.restore(id, quoted_text, &record) };
            pack.contexts.push(restored.map_err(|damage| PackFault::Context { id: id.to_owned(), damage })?);
        }
        if pack.contexts.is_empty()
            && let Some((id, reason)) = pack.skipped.first().cloned()
        {
            return Err(PackFault::NothingReadable { id, reason }.into());
        }
        Ok(pack)
    }

    fn json_of(&self, file: &Checked) -> Result<Text, Error> {
        pack_file::text_of(file.open()?, &self.resources.settings(), self.resources.spool(), self.task)
    }

    fn restore(&self, id: &str, quoted_text: &str, record: &Record<'_>) -> Result<Restored, Damage> {
        let spool = self.resources.spool();
        let text = pack_file::string(quoted_text, spool)?;
        let pieces = record.variables.iter().flat_map(|pair| pair.get().split('\n').chain(["\n"]));
        let lines = Arc::new(spool.join(pieces)?);
        self.verify(&lines)?;
        let mut snapshot = record.snapshot(text)?;
        let (source, notice) = Loader::new(self.resources.clone()).rebind(&record.workspace_binding, self.task);
        let is_changed_file = snapshot.origin == Origin::Cell && source.is_some();
        snapshot.source = source;
        let mut restored = record.restore(id, snapshot, record.plain_variables(lines)?)?;
        restored.notices.extend(notice);
        if is_changed_file {
            restored.notices.push(SaveNotice::PackedTextFromCell.to_string());
        }
        Ok(restored)
    }

    /// A job worker reads the variables once, so that a damaged one is found before anything changes.
    fn verify(&self, lines: &Arc<Text>) -> Result<(), Error> {
        if lines.is_empty() {
            return Ok(());
        }
        self.resources.jobs.run(&WorkOrder {
            work: Work::Verify,
            inputs: vec![Attachment::Text(lines.clone())],
            clock: &Clock::start(Some(COPY_PATIENCE)),
            is_cancelled: &|| self.task.is_cancelled(),
        })?;
        Ok(())
    }
}
