//! Work that outlasts the server: in a pack that the user asks for, and in the state folder unasked.
//!
//! Both hold a `Record` for each context. `docs/saving.md` describes the formats.

mod autosave;
mod folder;
mod kept;
mod offers;
mod pack;
mod record;
mod rereading;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use autosave::{Autosaver, Keeping};
pub use offers::Restorable;
use record::{Record, Restored};
pub(super) use rereading::Rereading;

use super::contexts::MAX_CONTEXTS;
use super::{Contexts, Error, Loader, Origin, Resources};
use crate::task::Task;
use crate::wording::listed;
use crate::workspace::{self, Writing};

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
        let checked = workspace::check(&self.resources.settings(), path)
            .map_err(|error| Error::Refused(format!("Invalid path: {error}")))?;
        let offered = || {
            self.contexts
                .restorable(task)
                .0
                .into_iter()
                .map(|offer| offer.id)
                .filter(|_| id.is_none())
                .collect::<Vec<_>>()
        };
        // The new pack must not lose a context merely because it has not been used since the start.
        if let ids @ [_, ..] = &offered()[..]
            && let Ok(old) = checked
                .open()
                .map_err(Error::from)
                .and_then(|file| pack::text_of(file, &self.resources.settings(), self.resources.spool(), task))
        {
            for record in pack::records(&old).into_iter().flatten() {
                ids.iter()
                    .filter(|&id| record.id() == Some(id))
                    .try_for_each(|id| self.contexts.open(id, task).map(drop))?;
            }
        }
        let mut contexts =
            id.map_or_else(|| Ok(self.contexts.all()), |id| self.contexts.open(id, task).map(|context| vec![context]))?;
        contexts.retain(|context| id.is_some() || context.holds_work());
        let left_out = Some(offered()).filter(|ids| !ids.is_empty());
        let left_out =
            left_out.map(|ids| format!("Kept from earlier, and saved only once used or named: {}.", listed(&ids)));
        let refusal =
            |why: String| Err(Error::Refused(format!("Failed to save, and nothing was written: {why}").trim().into()));
        if contexts.is_empty() {
            return refusal(format!("no context is loaded. {}", left_out.unwrap_or_default()));
        }
        for (id, source) in
            self.contexts.all().iter().filter_map(|context| Some((&context.id, context.snapshot().source?)))
        {
            if source.path.canonicalize().is_ok_and(|path| path == checked.path) {
                return refusal(format!("'{}' is the file of context '{id}'. Choose another path.", source.shown));
            }
            if source.is_lost() && checked.path.exists() && contexts.iter().any(|context| context.id == *id) {
                return refusal(format!(
                    "the text of '{id}' is gone, and the file there may be its only copy. Choose another path."
                ));
            }
        }
        let (mut sessions, mut skipped_variables) = (Vec::new(), Vec::new());
        for context in &contexts {
            let turn = context.sandbox.turn(&|| task.is_cancelled()).ok_or(Error::Cancelled)?;
            let (snapshot, variables) = self.resources.export(context, turn, None, &|| task.is_cancelled())?;
            skipped_variables
                .extend((!variables.left_out.is_empty()).then(|| (context.id.clone(), variables.left_out.clone())));
            let record = Record::of(context, &snapshot, &self.resources.settings().root.path, &variables.left_out);
            sessions.push((record, snapshot.text, variables.values));
        }
        let _permit = crate::actions::permit_write(&self.resources.settings(), &checked)?;
        let written = checked.write_with(Writing::Privately, |file| pack::write(file, &sessions, task));
        written.map_err(|error| Error::Refused(format!("Failed to save: {error}")))?;
        let ids = contexts.iter().map(|context| context.id.clone()).collect();
        let notices = contexts.iter().filter_map(|context| context.stale_notice()).chain(left_out).collect();
        Ok(Saved { path: checked.named, ids, skipped_variables, notices })
    }

    /// Loads every context of the pack, or the one with this id. After an error, nothing has changed.
    pub fn load_pack(&self, path: &Path, id: Option<&str>, task: &Task) -> Result<Opened, Error> {
        let failed =
            |why: String| Error::Refused(format!("Failed to load '{}': {why} Nothing was changed.", path.display()));
        let (mut sessions, skipped) =
            self.resources.read_pack(path, task).map_err(|error| failed(error.to_string()))?;
        let ids: Vec<String> = sessions.iter().map(|session| session.id.clone()).collect();
        match (id, &mut sessions[..]) {
            (Some(id), [only]) => only.id = id.to_owned(),
            (Some(id), _) if ids.iter().any(|known| known == id) => sessions.retain(|session| session.id == id),
            (Some(id), _) => return Err(failed(format!("it has no context '{id}', but {}.", listed(&ids)))),
            (None, _) => {}
        }
        let (ids, live) = (sessions.iter().map(|session| session.id.clone()).collect::<Vec<_>>(), self.contexts.all());
        ids.iter().try_for_each(|id| super::check_id(id))?;
        let replaced: Vec<&String> = live.iter().map(|context| &context.id).filter(|id| ids.contains(id)).collect();
        if live.len() + ids.len() - replaced.len() > MAX_CONTEXTS {
            return Err(failed(format!("there would be more than {MAX_CONTEXTS} contexts.")));
        }
        let mut notices = Vec::from_iter(
            (!replaced.is_empty()).then(|| format!("Replaced, with their variables: {}.", listed(&replaced))),
        );
        for session in sessions {
            notices.extend(session.notices.iter().map(|notice| format!("{}: {notice}", session.id)));
            let context = self.contexts.put(session.into_context(&self.resources))?;
            notices.extend(context.stale_notice());
        }
        Ok(Opened { ids, skipped, notices })
    }
}

impl Resources {
    fn read_pack(&self, path: &Path, task: &Task) -> Result<(Vec<Restored>, Skipped), Error> {
        let settings = self.settings();
        let json = pack::text_of(workspace::check(&settings, path)?.open()?, &settings, self.spool(), task)?;
        let (mut sessions, mut skipped) = (Vec::<Restored>::new(), Vec::new());
        for record in pack::records(&json)? {
            let (Some(id), Some(ctx)) = (record.id(), record.ctx.filter(|ctx| ctx.get().starts_with('"'))) else {
                let why = record.id().map_or("missing session identifier", |_| "ctx must be a string");
                skipped.push((record.id().unwrap_or("<missing>").to_owned(), why.to_owned()));
                continue;
            };
            let in_context = |why: &dyn std::fmt::Display| Error::Refused(format!("context '{id}' is damaged: {why}"));
            if sessions.iter().any(|earlier| earlier.id == id) {
                return Err(in_context(&"it stands in the pack twice."));
            }
            let text = pack::string(ctx, self.spool()).map_err(|error| in_context(&error))?;
            let lines = record.variables.iter().flat_map(|pair| pair.get().split('\n').chain(["\n"]));
            let variables = Arc::new(self.spool().join(lines)?);
            self.verify_variables(&variables, task).map_err(|error| in_context(&error))?;
            let mut snapshot = record.snapshot(text).map_err(|error| in_context(&error))?;
            let (source, notice) = Loader::new(self.clone()).rebind(&record.workspace_binding, task);
            let is_changed = snapshot.origin == Origin::Cell && source.is_some();
            snapshot.source = source;
            let mut session = record.restore(id, snapshot, variables).map_err(|error| in_context(&error))?;
            session.notices.extend(notice);
            session.notices.extend(
                is_changed.then(|| "A cell had changed its text; load the file again for the original.".into()),
            );
            sessions.push(session);
        }
        match (&sessions[..], skipped.first()) {
            ([], Some((id, why))) => Err(Error::Refused(format!("no context in it can be read ('{id}': {why})."))),
            _ => Ok((sessions, skipped)),
        }
    }
}
