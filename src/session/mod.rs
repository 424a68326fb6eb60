//! The contexts of one server or library user, and all that can be done with them.
//!
//! The tools, the commands and the Python API are thin adapters over a `Session`. Its calls block,
//! may run side by side, and stop soon after their `Task` is cancelled.

mod asking;
mod binding;
mod cells;
mod configure;
mod context;
mod error;
pub mod evidence;
mod extraction;
mod folders;
mod glances;
mod guests;
mod host;
mod in_memory;
mod load;
mod manifest;
pub mod notes;
mod preload;
mod query;
mod runs;
mod saving;
mod source;
mod sql;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use asking::Answerer;
pub use cells::Cell;
pub use configure::Changes;
pub use context::{Context, Origin, Snapshot};
pub use error::Error;
pub use folders::FileMatches;
pub use guests::Door;
use indexmap::IndexMap;
pub use load::{LoadOptions, Loaded};
pub use manifest::Manifest;
use parking_lot::Mutex;
pub use query::{Search, Unit};
pub use runs::{Nested, Solver};
pub use saving::Offered;

use crate::actions::{self, Need};
use crate::config::values::{ContextPolicy, ToolGroup};
use crate::config::{HostPython, Settings};
use crate::confine::Protection;
use crate::remote::Remotes;
use crate::sandbox::{Jobs, Launcher, Sandbox};
use crate::text::{Store, Text};

pub const DEFAULT_ID: &str = "default";
const MAX_CONTEXTS: usize = 10_000;
const MAX_ID_CHARS: usize = 200;
const KEPT_OUTPUTS: usize = 5;

pub struct Session {
    settings: Mutex<Arc<Settings>>,
    contexts: Mutex<IndexMap<String, Arc<Context>>>,
    launcher: Arc<Launcher>,
    jobs: Arc<Jobs>,
    answerer: Mutex<Arc<Answerer>>,
    outputs: AtomicUsize,
    /// The latest first.
    glances: Mutex<VecDeque<String>>,
    door: Arc<dyn Door>,
    keeping: OnceLock<saving::Keeping>,
    pub remotes: Remotes,
    /// For the next reply.
    pub untold: Mutex<Vec<String>>,
}

impl Session {
    pub fn new(settings: Settings, python: HostPython, door: Arc<dyn Door>) -> Self {
        let store = Store(settings.folders.snapshots.clone().into());
        let launcher = Arc::new(Launcher::new(python, &settings, store));
        Self {
            answerer: Mutex::new(Arc::new(Answerer::configured(settings.models.max_calls))),
            settings: Mutex::new(Arc::new(settings)),
            contexts: Mutex::default(),
            jobs: Arc::new(Jobs::new(launcher.clone())),
            launcher,
            door,
            outputs: AtomicUsize::new(0),
            glances: Mutex::default(),
            keeping: OnceLock::new(),
            remotes: Remotes::default(),
            untold: Mutex::default(),
        }
    }

    /// With the cache and connections of other sessions.
    pub fn sharing(self, models: Arc<crate::llm::Models>) -> Self {
        *self.answerer.lock() = Arc::new(Answerer { models, ..Answerer::configured(None) });
        self
    }

    /// A session with no contexts, and with this one's settings and models.
    fn child(&self) -> Self {
        Self {
            settings: Mutex::new(self.settings()),
            contexts: Mutex::default(),
            launcher: self.launcher.clone(),
            jobs: self.jobs.clone(),
            door: self.door.clone(),
            answerer: Mutex::new(self.answerer()),
            outputs: AtomicUsize::new(0),
            glances: Mutex::default(),
            keeping: OnceLock::new(),
            remotes: Remotes::default(),
            untold: Mutex::default(),
        }
    }

    /// Unloads every context.
    pub fn close(&self) {
        self.contexts().iter().for_each(|context| drop(self.unload(&context.id)));
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().clone()
    }

    pub fn store(&self) -> &Store {
        &self.launcher.store
    }

    /// The gates that every action passes first.
    pub fn permit(&self, need: Need, is_confirmed: bool) -> Result<(), Error> {
        actions::permit(&self.settings(), need, is_confirmed)?;
        if need != Need::Reading {
            self.launcher.distrust_installation();
        }
        Ok(())
    }

    pub fn permit_remote_servers(&self) -> Result<(), Error> {
        if !self.settings().asks_for(ToolGroup::Remote) {
            let off = "Remote servers are off. The user can start Aleph with --enable-actions --tools remote.";
            return Err(Error::Refused(off.into()));
        }
        self.permit(Need::Running, true)
    }

    /// A pack holds the data itself.
    pub fn permit_packs(&self, is_confirmed: bool) -> Result<(), Error> {
        if self.settings().context_policy == ContextPolicy::Isolated && !is_confirmed {
            return Err(Error::Refused("Isolated policy requires confirm=true. Ask the user first.".into()));
        }
        Ok(())
    }

    pub fn python(&self) -> &HostPython {
        &self.launcher.python
    }

    /// One text after the other, each from a new line. If one is empty, nothing is copied.
    pub fn joined(&self, first: &Arc<Text>, second: &Arc<Text>) -> Result<Arc<Text>, Error> {
        if first.is_empty() || second.is_empty() {
            return Ok(if first.is_empty() { second } else { first }.clone());
        }
        let line_end = if first.as_str().ends_with('\n') { "" } else { "\n" };
        Ok(Arc::new(self.store().join([first.as_str(), line_end, second.as_str()])?))
    }

    pub fn protection(&self) -> Result<Protection, Error> {
        Ok(self.jobs.protection()?)
    }

    pub fn contexts(&self) -> Vec<Arc<Context>> {
        self.contexts.lock().values().cloned().collect()
    }

    pub fn context(&self, id: &str) -> Result<Arc<Context>, Error> {
        let contexts = self.contexts.lock();
        let unknown = || Error::UnknownContext { id: id.to_owned(), known: contexts.keys().cloned().collect() };
        contexts.get(id).cloned().ok_or_else(unknown)
    }

    pub fn unload(&self, id: &str) -> Result<(), Error> {
        let removed = self.contexts.lock().shift_remove(id);
        match removed {
            Some(context) => context.sandbox.close(),
            None if self.withdraw_offer(id) => {}
            None => drop(self.context(id)?),
        }
        Ok(())
    }

    /// Keeps a reply that was too long as a context, in place of the oldest such one.
    pub fn keep_output(&self, text: Arc<Text>) -> Result<String, Error> {
        let mut ids = std::iter::repeat_with(|| format!("output-{}", self.outputs.fetch_add(1, Ordering::Relaxed) + 1));
        let id = ids.find(|id| !self.contexts.lock().contains_key(id)).unwrap_or_default();
        self.insert(&id, Snapshot::plain(text, 1, Origin::Output))?;
        let is_disposable = |context: &Arc<Context>| !context.holds_work();
        for old in self.contexts().into_iter().rev().filter(is_disposable).skip(KEPT_OUTPUTS) {
            let _ = self.unload(&old.id);
        }
        Ok(id)
    }

    /// Stores a text that a cell made. It may replace another such text, but never what was loaded.
    fn put_made(&self, id: &str, text: Arc<Text>, base: usize) -> Result<(), Error> {
        check_id(id)?;
        let snapshot = Snapshot::plain(text, base, Origin::Cell);
        self.move_offer_aside(id);
        let mut contexts = self.contexts.lock();
        match contexts.get(id) {
            Some(existing) if existing.is_from_put => existing.update(|current| *current = snapshot),
            Some(_) => {
                return Err(Error::Refused(format!(
                    "Context '{id}' holds loaded data. Choose another id, or unload it."
                )));
            }
            None if contexts.len() >= MAX_CONTEXTS => return Err(too_many_contexts()),
            None => {
                let mut context = Context::new(id, snapshot, Sandbox::new(self.launcher.clone()));
                context.is_from_put = true;
                contexts.insert(id.to_owned(), Arc::new(context));
            }
        }
        Ok(())
    }

    /// Makes a new context, in place of any that has this id.
    fn insert(&self, id: &str, snapshot: Snapshot) -> Result<Arc<Context>, Error> {
        check_id(id)?;
        self.put(Context::new(id, snapshot, Sandbox::new(self.launcher.clone())))
    }

    fn put(&self, context: Context) -> Result<Arc<Context>, Error> {
        self.move_offer_aside(&context.id);
        self.put_beside_offers(context)
    }

    fn put_beside_offers(&self, context: Context) -> Result<Arc<Context>, Error> {
        let context = Arc::new(context);
        let id = context.id.as_str();
        let mut contexts = self.contexts.lock();
        if contexts.len() >= MAX_CONTEXTS && !contexts.contains_key(id) {
            return Err(too_many_contexts());
        }
        let replaced = contexts.insert(id.to_owned(), context.clone());
        drop(contexts);
        if let Some(replaced) = replaced {
            replaced.sandbox.close();
        }
        Ok(context)
    }
}

fn too_many_contexts() -> Error {
    Error::Refused(format!("There are already {MAX_CONTEXTS} contexts. Unload some first."))
}

pub fn check_id(id: &str) -> Result<(), Error> {
    if id.trim().is_empty() || id.chars().count() > MAX_ID_CHARS || id.contains(char::is_control) {
        return Err(Error::Refused(format!("A context id is one line of 1 to {MAX_ID_CHARS} characters.")));
    }
    Ok(())
}
