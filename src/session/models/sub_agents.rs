//! Sharing the live contexts with a sub-agent.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::{ModelScope, Models};
use crate::config::Settings;
use crate::llm::{Refusal, Share};
use crate::session::{Session, Snapshot};

/// Serves a guest's session to it.
pub trait SubAgentServer: Send + Sync {
    /// `visits` goes up by one if the guest connects.
    fn open(&self, guest: Session, visits: Arc<AtomicUsize>) -> Result<Share, Refusal>;
}

impl Models {
    /// The same texts, with namespaces of their own: the cell that waits for the guest holds its own.
    pub(super) fn guest(&self, asker: Option<(&str, &Snapshot)>) -> Session {
        let settings = Settings::clone(&self.resources.settings());
        let guest = Session::empty(self.resources.with_settings(settings), Arc::new(ModelScope::of_sub_agent()));
        for context in self.contexts.all() {
            let snapshot = match asker {
                Some((id, snapshot)) if id == context.id => snapshot.clone(),
                _ => context.snapshot(),
            };
            if guest.contexts.insert(&context.id, snapshot).is_err() {
                tracing::warn!("a context could not be shared with a sub-agent");
            }
        }
        guest
    }
}
