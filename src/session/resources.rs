//! What all of a session's services use: the settings, the workers and the store.

use std::sync::Arc;

use super::search::SEARCHES_AT_ONCE;
use super::settings::LiveSettings;
use super::{Error, SubAgentServer};
use crate::actions::{self, Need};
use crate::config::values::{ContextPolicy, ToolGroup};
use crate::config::{HostPython, Settings};
use crate::confine::Protection;
use crate::sandbox::{Jobs, Launcher, Queue};
use crate::store::Store;
use crate::text::Spool;

/// A clone shares everything.
#[derive(Clone)]
pub struct Resources {
    pub(super) live_settings: Arc<LiveSettings>,
    pub(super) launcher: Arc<Launcher>,
    pub(super) jobs: Arc<Jobs>,
    /// For heavy searches that run in the server.
    pub(super) searches: Arc<Queue>,
    pub store: Arc<Store>,
    pub(super) sub_agent_server: Arc<dyn SubAgentServer>,
}

impl Resources {
    pub(super) fn new(settings: Settings, python: HostPython, sub_agent_server: Arc<dyn SubAgentServer>) -> Self {
        crate::logging::start(settings.log_level);
        let spool = Spool(settings.folders.snapshots.clone().into());
        let launcher = Arc::new(Launcher::new(python, &settings, spool));
        let cache_size = if settings.may_keep_data() { settings.cache_size } else { 0 };
        Self {
            store: Arc::new(Store::new(settings.folders.store(), cache_size)),
            live_settings: Arc::new(LiveSettings::new(settings)),
            jobs: Arc::new(Jobs::new(launcher.clone())),
            searches: Arc::new(Queue::new(SEARCHES_AT_ONCE)),
            launcher,
            sub_agent_server,
        }
    }

    /// The same workers and store, under settings that change apart from these.
    pub(super) fn with_settings(&self, settings: Settings) -> Self {
        Self { live_settings: Arc::new(LiveSettings::new(settings)), ..self.clone() }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.live_settings.get()
    }

    pub fn spool(&self) -> &Spool {
        &self.launcher.spool
    }

    pub fn python(&self) -> &HostPython {
        &self.launcher.python
    }

    pub fn protection(&self) -> Result<Protection, Error> {
        Ok(self.jobs.protection()?)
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
            return Err(Error::RemoteServersOff);
        }
        self.permit(Need::Running, true)
    }

    /// A pack holds the data itself.
    pub fn permit_packs(&self, is_confirmed: bool) -> Result<(), Error> {
        if self.settings().context_policy == ContextPolicy::Isolated && !is_confirmed {
            return Err(Error::PackUnconfirmed);
        }
        Ok(())
    }
}
