//! Sharing the live contexts with a sub-agent.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::{ModelScope, Models};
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
        // Its calls would wait for the slots that it and its like are holding.
        let scope = Arc::new(ModelScope::limited(Some(0), "A sub-agent cannot ask further models."));
        let guest = Session::empty(
            self.resources.with_settings(crate::config::Settings::clone(&self.resources.settings())),
            scope,
        );
        for context in self.contexts.all() {
            let own = asker.filter(|(id, _)| *id == context.id).map(|(_, snapshot)| snapshot.clone());
            let _ = guest.contexts.insert(&context.id, own.unwrap_or_else(|| context.snapshot()));
        }
        guest
    }
}
