//! The server that a sub-agent reaches: one listener, and a token for each call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::http::{Grant, Listener};
use super::{Audience, Server};
use crate::llm::{Refusal, Share};
use crate::session::{Session, SubAgentServer};

/// It listens from the first shared call on.
#[derive(Default)]
struct HttpSubAgentServer(Mutex<Option<Arc<Listener>>>);

pub fn sub_agent_server() -> Arc<dyn SubAgentServer> {
    Arc::new(HttpSubAgentServer::default())
}

/// While it lives, the sub-agent reaches its session.
struct Visit {
    _grant: Grant,
    guest: Arc<Session>,
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.guest.contexts.close();
    }
}

impl SubAgentServer for HttpSubAgentServer {
    fn open(&self, guest: Session, visits: Arc<AtomicUsize>) -> Result<Share, Refusal> {
        let settings = guest.settings().models.sharing.clone();
        let guest = Arc::new(guest);
        let failed = |error| Refusal::CannotShare(Box::new(error));
        let mut kept = self.0.lock();
        let listener = kept.take().map_or_else(|| Listener::bind(&settings.address, &settings.path, &[]), Ok);
        let listener = kept.insert(listener.map_err(failed)?);
        let count = move || _ = visits.fetch_add(1, Ordering::Relaxed);
        let grant = listener.admit(Server::new(guest.clone(), Audience::Guest), None, count).map_err(failed)?;
        let url = listener.url.clone();
        let token = grant.token.clone();
        Ok(Share { name: settings.server_name, url, token, _open: Box::new(Visit { _grant: grant, guest }) })
    }
}
