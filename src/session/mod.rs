//! The contexts of one server or library user, and the services that work on them.
//!
//! A [`Session`] only holds the services together. The tools, the commands and the Python API call them directly:
//!
//! | Service | Does |
//! |---|---|
//! | [`Loader`] | Reads an [`Input`] into a [`Snapshot`], which is in no context yet |
//! | [`Contexts`] | Holds each [`Context`] by its id, and restores saved ones on first use |
//! | [`Searcher`] | Searches, ranks, compares and profiles without running a cell |
//! | [`Citations`] | Checks the quotes of a final answer |
//! | [`Models`] | Asks sub-queries under a budget |
//! | [`Cells`] | Runs Python on a context, and answers what the cell asks of the other services |
//! | [`Runs`] | Runs the loop, each time in a session of its own |
//! | [`Packs`], [`Autosaver`] | Save work, when asked and unasked |
//! | [`Scheduler`] | Orders the calls that a client sends together |
//!
//! Each has its own state, and shares only the [`Resources`]. Their calls block, may run side by side, and stop soon
//! after their `Task` is cancelled.

mod cells;
mod citations;
mod contexts;
mod error;
mod loader;
mod models;
mod preload;
mod resources;
mod runs;
mod saving;
pub mod scheduler;
mod search;
mod settings;
mod tables;

use std::sync::Arc;

pub use cells::{Cell, Cells};
pub use citations::{Citations, Claim};
pub use contexts::{Context, ContextError, Contexts, DEFAULT_ID, Origin, Snapshot, check_id, evidence, notes};
pub use error::Error;
pub use loader::{Input, LoadOptions, Loaded, Loader, Manifest};
use models::ModelScope;
pub use models::{Models, SubAgentServer};
pub use resources::Resources;
pub use runs::{Nested, Runs, Solver};
pub use saving::{Autosaver, Offers, Packs, Restorable};
use scheduler::Scheduler;
pub use search::{FileMatches, Peek, Search, Searcher, Unit};
pub use settings::Changes;

use crate::config::values::ContextPolicy;
use crate::config::{HostPython, Settings};
use crate::remote::Remotes;
use crate::task::Task;

pub struct Session {
    pub resources: Resources,
    pub loader: Loader,
    pub contexts: Arc<Contexts>,
    pub searcher: Searcher,
    pub citations: Citations,
    pub models: Arc<Models>,
    pub cells: Cells,
    pub runs: Runs,
    pub packs: Packs,
    pub autosaver: Arc<Autosaver>,
    pub remotes: Remotes,
    pub scheduler: Arc<Scheduler>,
}

impl Session {
    pub fn new(settings: Settings, python: HostPython, sub_agent_server: Arc<dyn SubAgentServer>) -> Self {
        let scope = Arc::new(ModelScope::configured(settings.models.max_calls));
        let resources = Resources::new(settings, python, sub_agent_server);
        Self::empty(resources, scope)
    }

    fn empty(resources: Resources, scope: Arc<ModelScope>) -> Self {
        let contexts = Arc::new(Contexts::new(resources.clone()));
        Self::over(contexts, resources, scope)
    }

    /// Services of its own over contexts that another session may have too.
    fn over(contexts: Arc<Contexts>, resources: Resources, scope: Arc<ModelScope>) -> Self {
        let models = Arc::new(Models::new(resources.clone(), contexts.clone(), scope));
        let runs = Runs::new(resources.clone(), contexts.clone(), models.clone());
        Self {
            loader: Loader::new(resources.clone()),
            searcher: Searcher::new(resources.clone()),
            citations: Citations::new(resources.clone(), contexts.clone()),
            cells: Cells::new(resources.clone(), contexts.clone(), models.clone(), runs.clone()),
            packs: Packs::new(resources.clone(), contexts.clone()),
            autosaver: Arc::new(Autosaver::new(resources.clone(), contexts.clone(), models.clone())),
            remotes: Remotes::default(),
            scheduler: Arc::new(Scheduler::new(resources.clone(), contexts.clone())),
            resources,
            contexts,
            models,
            runs,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.resources.settings()
    }

    /// Reads `input` into the context `id`. A load that fails leaves the context as it was.
    pub fn load(&self, id: &str, input: Input<'_>, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        check_id(id)?;
        let earlier = self.contexts.get(id).ok().map(|context| context.snapshot());
        let read = self.loader.read(input, options, earlier.as_ref().map(Snapshot::as_loaded), task);
        let loaded = read.map_err(|error| if earlier.is_some() { error.with_context_kept() } else { error })?;
        self.contexts.install(id, loaded)
    }

    /// Loads the context again from where it came from, through the guard.
    pub fn refresh(&self, context: &Context, task: &Task) -> Result<Loaded, Error> {
        let snapshot = context.snapshot();
        let source = snapshot.source.ok_or_else(|| Error::NotRefreshable(context.id.clone()))?;
        let loaded = self.load(&context.id, source.input(), &source.options(snapshot.base), task);
        loaded.map_err(|error| Error::RefreshFailed(Box::new(error)))
    }

    /// Makes all of the changes or none, and returns the settings before and after.
    pub fn configure(&self, changes: &Changes<'_>) -> Result<(Arc<Settings>, Arc<Settings>), Error> {
        let (before, after) = self.resources.live_settings.change(changes)?;
        if after.context_policy == ContextPolicy::Isolated {
            self.models.scope().client.keep_answers(None);
            self.resources.store.stop_keeping();
        }
        Ok((before, after))
    }
}
