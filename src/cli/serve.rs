//! `aleph serve`.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use super::output::tell;
use super::status;
use crate::config::HttpSettings;
use crate::llm::Client;
use crate::session::Session;
use crate::{mcp, net, process};

/// How long a server whose client has left waits for answers that are being paid for.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

pub fn run(session: Session) -> io::Result<i32> {
    process::heap::keep_small();
    let session = Arc::new(session);
    let signal = match &session.settings().http {
        Some(http) => Some(over_http(&session, http)?),
        None => over_stdio(&session)?,
    };
    Ok(finish(&session, signal))
}

/// Gives the signal that ended the serving, or `None` if the client left.
fn over_stdio(session: &Arc<Session>) -> io::Result<Option<i32>> {
    if io::stdin().is_terminal() {
        tell("Aleph is waiting for an MCP client on stdin. For other uses, see `aleph --help`.");
    }
    mcp::serve(session.clone())
}

/// Gives the signal that ended the serving.
fn over_http(session: &Arc<Session>, http: &HttpSettings) -> io::Result<i32> {
    let listening = mcp::Listening::start(session.clone(), http)?;
    tell(&format!("Aleph is serving MCP at {}", listening.url()));
    if http.token.is_none() {
        tell(&format!("Token: {} (set ALEPH_HTTP_TOKEN to choose your own)", listening.token()));
    }
    if !net::is_loopback(&http.address.host) {
        tell("This address is open to the network, without TLS. Put a TLS proxy or an SSH tunnel in front of it.");
    }
    Ok(net::runtime()?.block_on(process::asked_to_end()))
}

/// The exit status.
fn finish(session: &Session, signal: Option<i32>) -> i32 {
    tracing::debug!(?signal, "the server is ending");
    session.autosaver.save_at_exit();
    let models = &session.models.scope().client;
    let signal = signal.or_else(|| wait_for_answers(models));
    models.stop_requests();
    signal.map_or(status::SUCCESS, process::die_of)
}

/// Gives the signal that ended the wait, if one did.
fn wait_for_answers(models: &Client) -> Option<i32> {
    let waiting = async {
        tokio::select! {
            biased;
            _ = tokio::time::timeout(LAST_ANSWERS, models.finish_requests()) => None,
            signal = process::asked_to_end() => Some(signal),
        }
    };
    net::runtime().ok()?.block_on(waiting)
}
