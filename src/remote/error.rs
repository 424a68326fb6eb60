//! Why a remote server could not be used.

use std::io;
use std::time::Duration;

use super::output::{MAX_BYTES, MAX_MESSAGES};
use super::{MAX_SERVERS, MAX_SHOWN_NAME_CHARS};

use crate::actions::ActionError;
use crate::wording::{clipped, listed, size};

const MAX_SHOWN_TOOL_CHARS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("The network is off (--deny-network), so no server can be reached by URL.")]
    NetworkOff,
    #[error("url must start with http:// or https://.")]
    NotHttp,
    #[error("The header '{}' has a character that HTTP does not allow.", clipped(.0, MAX_SHOWN_NAME_CHARS))]
    InvalidHeader(String),
    #[error("${{{0}}} is not available. The user can set it and start Aleph with --pass-env {0}.")]
    VariableNotGranted(String),
    #[error("There are already {MAX_SERVERS} remote servers. Use an id again.")]
    TooManyServers,
    #[error("Remote server '{}' not registered. {}", clipped(.id, MAX_SHOWN_NAME_CHARS), alternatives(.known))]
    Unknown { id: String, known: Vec<String> },
    #[error("Tool '{}' is denied on server '{server}'.", clipped(.tool, MAX_SHOWN_TOOL_CHARS))]
    ToolDenied { tool: String, server: String },
    #[error("Failed to connect to remote server '{server}'. {failure}")]
    CannotConnect { server: String, failure: Failure },
    #[error("Remote call failed. {0}")]
    CallFailed(Failure),
    #[error("Remote call failed. {0} The server was closed; the next call starts it again.")]
    ServerClosed(Failure),
    #[error("The call was cancelled.")]
    Cancelled,
    #[error(transparent)]
    Runtime(#[from] io::Error),
}

fn alternatives(known: &[String]) -> String {
    if known.is_empty() { "Add it with add_remote_server.".into() } else { format!("There are: {}.", listed(known)) }
}

/// Why the caller could not make a server's command.
pub type LaunchError = Box<dyn std::error::Error + Send + Sync>;

/// A handshake or a request that failed.
#[derive(Debug, thiserror::Error)]
#[error("{cause}{}", .printed.as_ref().map(|text| format!(" It printed: {text}")).unwrap_or_default())]
pub struct Failure {
    pub(super) cause: Cause,
    /// The end of the server's stderr.
    pub(super) printed: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    Launch(LaunchError),
    #[error("{}", ActionError::starting(.program, .error))]
    Spawn { program: String, error: io::Error },
    #[error("It has no pipes.")]
    NoPipes,
    #[error("It ended before it answered.")]
    Ended,
    #[error("It wants a valid Authorization header.")]
    Unauthorized,
    #[error("It timed out: no answer within {}s.", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("It sent more than {} or {MAX_MESSAGES} messages, and was stopped.", size(MAX_BYTES as u64))]
    Flooded,
    /// The server refused this handshake, and might take the other.
    #[error("{0}.")]
    HandshakeRefused(String),
    /// In the words of the HTTP or MCP library.
    #[error("{0}.")]
    Transport(String),
    /// In the server's own words.
    #[error("{0}")]
    ErrorReply(String),
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, printed: None }
    }
}

impl Failure {
    /// Whether the server itself said so, which shows that it is alive.
    pub(super) fn is_a_reply(&self) -> bool {
        matches!(self.cause, Cause::ErrorReply(_))
    }

    /// Hides `secret` in all text that came from outside, which may repeat a header.
    pub(super) fn hide(&mut self, secret: &str) {
        let hide_in = |text: &mut String| *text = text.replace(secret, "[hidden]");
        if let Cause::HandshakeRefused(text) | Cause::Transport(text) | Cause::ErrorReply(text) = &mut self.cause {
            hide_in(text);
        }
        if let Some(text) = &mut self.printed {
            hide_in(text);
        }
    }
}
