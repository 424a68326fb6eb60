//! Starting a server as a client would.

use std::io;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::net;
use crate::process::command_reaper;
use crate::remote::{Connection, Failure, Launch, Target};

const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error(transparent)]
    Server(#[from] Failure),
    /// In the server's own words.
    #[error("{0}")]
    ErrorReply(String),
    #[error("There is no temporary folder: {0}.")]
    NoTemporaryFolder(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The server ends when `work` does.
pub fn with_server<T>(
    command: impl Fn() -> Command,
    work: impl AsyncFnOnce(Connection) -> Result<T, TrialError>,
) -> Result<T, TrialError> {
    let launch = || {
        let mut command = command();
        let kill_guard = command_reaper::supervise(&mut command)?;
        Ok(Launch { command, kill_guard, folder: None })
    };
    net::runtime()?.block_on(async {
        let server = Connection::open(&Target::Program(&launch), TIMEOUT).await?;
        work(server).await
    })
}

pub fn count_tools(command: impl Fn() -> Command) -> Result<usize, TrialError> {
    with_server(command, async |server| Ok(server.tools(TIMEOUT).await?.len()))
}

/// Gives the text of the reply.
pub async fn call(server: &Connection, tool: &str, arguments: Value) -> Result<String, TrialError> {
    let result = server.call(tool, arguments.as_object().cloned().unwrap_or_default(), TIMEOUT).await?;
    let text = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    if result.is_error == Some(true) { Err(TrialError::ErrorReply(text)) } else { Ok(text) }
}
