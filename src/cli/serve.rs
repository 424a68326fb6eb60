//! `aleph serve`.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use super::tell;
use crate::llm::Client;
use crate::mcp;
use crate::session::{Error, Session};

/// How long a server whose client has left waits for answers that are being paid for.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

pub fn run(session: Session) -> Result<i32, Error> {
    crate::process::heap::keep_small();
    let (settings, session) = (session.settings(), Arc::new(session));
    let failed = |error: std::io::Error| Error::Refused(error.to_string());
    let Some(http) = &settings.http else {
        if std::io::stdin().is_terminal() {
            tell("Aleph is waiting for an MCP client on stdin. For other uses, see `aleph --help`.");
        }
        return mcp::serve(session.clone()).map(|signal| finish(&session, signal)).map_err(failed);
    };
    let listening = mcp::Listening::start(session.clone(), http).map_err(failed)?;
    tell(&format!("Aleph is serving MCP at {}", listening.url()));
    if http.token.is_none() {
        tell(&format!("Token: {} (set ALEPH_HTTP_TOKEN to choose your own)", listening.token()));
    }
    if !crate::net::is_loopback(&http.address.host) {
        tell("This address is open to the network, without TLS. Put a TLS proxy or an SSH tunnel in front of it.");
    }
    let signal = crate::net::runtime().map_err(failed)?.block_on(crate::process::asked_to_end());
    drop(listening);
    Ok(finish(&session, Some(signal)))
}

/// The exit status.
fn finish(session: &Session, signal: Option<i32>) -> i32 {
    session.autosaver.save_at_exit();
    let models = &session.models.scope().client;
    let signal = signal.or_else(|| wait_for_answers(models));
    models.stop_requests();
    signal.map_or(0, crate::process::die_of)
}

/// Gives the signal that ended the wait, if one did.
fn wait_for_answers(models: &Client) -> Option<i32> {
    let waiting = async {
        tokio::select! {
            biased;
            _ = tokio::time::timeout(LAST_ANSWERS, models.finish_requests()) => None,
            signal = crate::process::asked_to_end() => Some(signal),
        }
    };
    crate::net::runtime().ok()?.block_on(waiting)
}
