//! The contexts of a session, by id.
//!
//! [`Contexts`] is the registry. A [`Context`] is a [`Snapshot`] of some text, with the work that was done on it: its
//! sandbox, [`evidence`] and [`notes`]. A call takes the snapshot once, and sees no later load.

mod context;
pub mod evidence;
mod install;
pub mod notes;
mod notices;
mod snapshot;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

pub use context::Context;
use indexmap::IndexMap;
pub use notices::PendingNotices;
use parking_lot::Mutex;
pub use snapshot::{Origin, Snapshot};

use super::saving::SavedWork;
use super::{Error, Offers, Resources};
use crate::config::values::ContextPolicy;
use crate::sandbox::Sandbox;
use crate::task::Task;
use crate::text::Text;
use crate::wording::listed;

pub const DEFAULT_ID: &str = "default";
pub const MAX_CONTEXTS: usize = 10_000;
/// Of the ids of the contexts that hold long replies.
pub const OUTPUT_PREFIX: &str = "output-";
const MAX_ID_CHARS: usize = 200;
const KEPT_OUTPUTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum ContextError {
    #[error("No context loaded with ID '{id}'. {}", hint(.known))]
    Unknown { id: String, known: Vec<String> },
    #[error("A context id is one line of 1 to {MAX_ID_CHARS} characters.")]
    InvalidId,
    #[error("There are already {MAX_CONTEXTS} contexts. Unload some first.")]
    TooMany,
    #[error("Context '{0}' holds loaded data. Choose another id, or unload it.")]
    HoldsLoadedData(String),
    #[error("Context '{0}' was unloaded or replaced during this call.")]
    Replaced(String),
    #[error("The data is not valid JSON at line {0}. Correct it, or load it as text.")]
    InvalidJson(usize),
    #[error(transparent)]
    Note(#[from] notes::NoteError),
}

fn hint(known: &[String]) -> String {
    match known {
        [] => "Load one with load_file or load_context.".into(),
        _ => format!("Loaded: {}.", listed(known)),
    }
}

pub struct Contexts {
    pub(super) resources: Resources,
    live: Mutex<IndexMap<String, Arc<Context>>>,
    /// How many `output-N` ids have been given out.
    outputs: AtomicUsize,
    /// Set if this session saves its work unasked.
    pub(super) saved_work: OnceLock<SavedWork>,
    /// For the next reply, whatever it is about.
    pub pending_notices: PendingNotices,
}

impl Contexts {
    pub(super) fn new(resources: Resources) -> Self {
        Self {
            resources,
            live: Mutex::default(),
            outputs: AtomicUsize::new(0),
            saved_work: OnceLock::new(),
            pending_notices: PendingNotices::default(),
        }
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Context>> {
        self.live.lock().values().cloned().collect()
    }

    pub fn ids(&self) -> Vec<String> {
        self.live.lock().keys().cloned().collect()
    }

    pub fn has(&self, id: &str) -> bool {
        self.live.lock().contains_key(id)
    }

    /// Makes these the newest contexts, and keeps their order among themselves.
    pub(super) fn move_last(&self, ids: &[String]) {
        let mut live = self.live.lock();
        let mut places: Vec<usize> = ids.iter().filter_map(|id| live.get_index_of(id)).collect();
        places.sort_unstable();
        places.dedup();
        let last = live.len().saturating_sub(1);
        for (moved, place) in places.into_iter().enumerate() {
            live.move_index(place - moved, last);
        }
    }

    /// A context that is loaded. `open` also restores a saved one.
    pub fn get(&self, id: &str) -> Result<Arc<Context>, Error> {
        let live = self.live.lock();
        let unknown = || ContextError::Unknown { id: id.to_owned(), known: live.keys().cloned().collect() };
        Ok(live.get(id).cloned().ok_or_else(unknown)?)
    }

    /// `None` also once the policy has become `isolated`.
    pub(super) fn saved_work(&self) -> Option<&SavedWork> {
        self.saved_work.get().filter(|_| self.resources.settings().context_policy == ContextPolicy::Trusted)
    }

    /// The context, restored first if it was only saved.
    pub fn open(&self, id: &str, task: &Task) -> Result<Arc<Context>, Error> {
        match (self.get(id), self.saved_work()) {
            (Err(_), Some(saved)) => saved.open(id, self, task),
            (loaded, _) => loaded,
        }
    }

    /// The saved contexts that `open` would restore.
    pub fn restorable(&self, task: &Task) -> Offers {
        self.saved_work().map(|saved| saved.list(self, task)).unwrap_or_default()
    }

    /// Whether saved work of this id would be restored on first use.
    pub(super) fn is_restorable(&self, id: &str) -> bool {
        self.saved_work().is_some_and(|saved| saved.has(id))
    }

    /// A line for the server's instructions.
    pub fn restorable_notice(&self) -> Option<String> {
        self.saved_work()?.notice()
    }

    /// Drops a context with its saved work, and with what the store holds for it alone.
    pub fn unload(&self, id: &str) -> Result<(), Error> {
        let source = self.source_paths().into_iter().find(|(other, _)| other == id);
        self.remove(id)?;
        if let Some((_, path)) = source {
            let others: Vec<PathBuf> = self.source_paths().into_iter().map(|(_, path)| path).collect();
            self.resources.store.forget(&path, &others);
        }
        Ok(())
    }

    /// The id and the path of each context, loaded or saved, that came from a file or a folder.
    fn source_paths(&self) -> Vec<(String, PathBuf)> {
        let source = |context: Arc<Context>| Some((context.id.clone(), context.snapshot().source?.path.clone()));
        let saved = self.saved_work().map(SavedWork::paths).unwrap_or_default();
        let loaded = self.all().into_iter().filter_map(source);
        loaded.chain(saved).collect()
    }

    /// As `unload`, but the store keeps what it has.
    pub fn remove(&self, id: &str) -> Result<(), Error> {
        let removed = self.live.lock().shift_remove(id);
        match removed {
            Some(context) => context.sandbox.close(),
            None if self.saved_work().is_some_and(|saved| saved.delete(id, self)) => {}
            None => return self.get(id).map(drop),
        }
        Ok(())
    }

    /// Ends every context's processes.
    pub fn close(&self) {
        let live = std::mem::take(&mut *self.live.lock());
        live.values().for_each(|context| context.sandbox.close());
    }

    /// Keeps a reply that was too long as a context, in place of the oldest such one.
    pub fn keep_output(&self, text: Arc<Text>) -> Result<String, Error> {
        let id = loop {
            let id = format!("{OUTPUT_PREFIX}{}", self.outputs.fetch_add(1, Ordering::Relaxed) + 1);
            if !self.has(&id) {
                break id;
            }
        };
        self.insert(&id, Snapshot::plain(text, 1, Origin::Output))?;
        let disposable = self.all().into_iter().rev().filter(|context| !context.holds_work());
        for old in disposable.skip(KEPT_OUTPUTS) {
            // Another call may have removed it first.
            let _ = self.remove(&old.id);
        }
        Ok(id)
    }

    /// Stores a text that a cell made. It may replace another such text, but never what was loaded.
    pub(super) fn put_made(&self, id: &str, text: Arc<Text>, base: usize) -> Result<(), Error> {
        check_id(id)?;
        let snapshot = Snapshot::plain(text, base, Origin::Cell);
        self.move_saved_aside(id);
        let mut live = self.live.lock();
        match live.get(id) {
            Some(existing) if existing.is_from_put => existing.update(|current| *current = snapshot),
            Some(_) => return Err(ContextError::HoldsLoadedData(id.to_owned()).into()),
            None if live.len() >= MAX_CONTEXTS => return Err(ContextError::TooMany.into()),
            None => {
                let mut context = self.new_context(id, snapshot);
                context.is_from_put = true;
                live.insert(id.to_owned(), Arc::new(context));
            }
        }
        Ok(())
    }

    /// Makes a new context, in place of any that has this id.
    pub(super) fn insert(&self, id: &str, snapshot: Snapshot) -> Result<Arc<Context>, Error> {
        check_id(id)?;
        self.put(self.new_context(id, snapshot))
    }

    fn new_context(&self, id: &str, snapshot: Snapshot) -> Context {
        Context::new(id, snapshot, Sandbox::new(self.resources.launcher.clone()))
    }

    pub(super) fn put(&self, context: Context) -> Result<Arc<Context>, Error> {
        self.move_saved_aside(&context.id);
        self.put_beside_saved(context)
    }

    fn move_saved_aside(&self, id: &str) {
        if let Some(saved) = self.saved_work() {
            saved.move_aside(id, self);
        }
    }

    pub(super) fn put_beside_saved(&self, context: Context) -> Result<Arc<Context>, Error> {
        let context = Arc::new(context);
        let mut live = self.live.lock();
        if live.len() >= MAX_CONTEXTS && !live.contains_key(&context.id) {
            return Err(ContextError::TooMany.into());
        }
        let replaced = live.insert(context.id.clone(), context.clone());
        drop(live);
        if let Some(replaced) = replaced {
            replaced.sandbox.close();
        }
        Ok(context)
    }
}

pub fn check_id(id: &str) -> Result<(), Error> {
    if id.trim().is_empty() || id.chars().count() > MAX_ID_CHARS || id.contains(char::is_control) {
        return Err(ContextError::InvalidId.into());
    }
    Ok(())
}
