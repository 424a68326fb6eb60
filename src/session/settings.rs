//! Changing settings while the server runs. The model may tighten a limit but never loosen one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Error;
use crate::config::values::{ActionPolicy, Backend, ContextPolicy, OutputFeedback, ToolDocs};
use crate::config::{Root, RootSource, Settings};
use crate::workspace;

#[derive(Default)]
pub struct Changes<'a> {
    pub timeout: Option<Duration>,
    pub tool_docs: Option<ToolDocs>,
    pub context_policy: Option<ContextPolicy>,
    pub action_policy: Option<ActionPolicy>,
    pub workspace_root: Option<&'a Path>,
    pub sub_query_backend: Option<Backend>,
    pub sub_query_timeout: Option<Duration>,
    pub sub_query_share_session: Option<bool>,
    pub command_timeout: Option<Duration>,
    pub recipe_concurrency: Option<usize>,
    pub output_feedback: Option<OutputFeedback>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(
        "configure cannot loosen a policy from {current} to {wanted}, so nothing was changed. \
         The user can restart Aleph with {flag} {wanted}."
    )]
    Loosened { current: String, wanted: String, flag: &'static str },
}

/// A call takes the settings once, and sees no later change.
pub struct LiveSettings(Mutex<Arc<Settings>>);

impl LiveSettings {
    pub fn new(settings: Settings) -> Self {
        Self(Mutex::new(Arc::new(settings)))
    }

    pub fn get(&self) -> Arc<Settings> {
        self.0.lock().clone()
    }

    /// Only the user can ask for this, so it is no `Changes`.
    pub fn allow_reading(&self, path: PathBuf) {
        Arc::make_mut(&mut self.0.lock()).commands.allow_read.push(path);
    }

    /// Makes all of the changes or none, and returns the settings before and after.
    pub fn change(&self, changes: &Changes<'_>) -> Result<(Arc<Settings>, Arc<Settings>), Error> {
        let mut current = self.0.lock();
        let mut next = Settings::clone(&current);
        next.context_policy = tightened(next.context_policy, changes.context_policy, "--context-policy")?;
        next.action_policy = tightened(next.action_policy, changes.action_policy, "--action-policy")?;
        if let Some(path) = changes.workspace_root {
            let path = workspace::check(&next, path)?.path;
            if !path.is_dir() {
                return Err(workspace::PathError::NoRoot(path).into());
            }
            next.root = Root { path, source: RootSource::Configure };
        }
        next.timeout = changes.timeout.unwrap_or(next.timeout);
        next.commands.timeout = changes.command_timeout.or(next.commands.timeout);
        next.tool_docs = changes.tool_docs.unwrap_or(next.tool_docs);

        next.models.backend = changes.sub_query_backend.unwrap_or(next.models.backend);
        next.models.set_timeout(changes.sub_query_timeout);
        next.models.share_session = changes.sub_query_share_session.unwrap_or(next.models.share_session);

        next.recipe_concurrency = changes.recipe_concurrency.unwrap_or(next.recipe_concurrency);
        next.run.output_feedback = changes.output_feedback.unwrap_or(next.run.output_feedback);

        let before = std::mem::replace(&mut *current, Arc::new(next));
        Ok((before, current.clone()))
    }
}

fn tightened<P>(current: P, wanted: Option<P>, flag: &'static str) -> Result<P, SettingsError>
where
    P: PartialOrd + std::fmt::Display,
{
    match wanted {
        Some(wanted) if wanted < current => {
            Err(SettingsError::Loosened { current: current.to_string(), wanted: wanted.to_string(), flag })
        }
        wanted => Ok(wanted.unwrap_or(current)),
    }
}
