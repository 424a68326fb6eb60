//! Other MCP servers: which there are, which of their tools may be called, and calling them.
//!
//! [`Remotes`] holds each registered [`Remote`]. A remote has a [`Location`], and opens a [`Connection`] to it when it
//! is used. [`Content`] sorts the result of a call into text and files.

mod connection;
mod content;
mod error;
mod output;
mod repair;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use connection::Headers;
pub use connection::{Connection, Launch, Target};
pub use content::{Blob, Content, ContentError, Data};
pub use error::{Failure, LaunchError, RemoteError};
use indexmap::IndexMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Map, Value};

use crate::actions::command::Runner;
use crate::config::Settings;
use crate::net;
use crate::wording::clipped;

const MAX_SERVERS: usize = 100;
const MAX_SHOWN_NAME_CHARS: usize = 60;
/// Hiding a shorter value would garble ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// After a failed call, a server has this long to show that it is alive.
const LIVENESS_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Remotes(Mutex<IndexMap<String, Arc<Remote>>>);

pub struct Remote {
    pub id: String,
    pub location: Location,
    /// If there is one, the deny list does not count.
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
    connected: Mutex<Option<Connected>>,
    connecting: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Connected {
    connection: Arc<Connection>,
    since: Timestamp,
}

pub enum Location {
    Program { argv: Vec<String>, env: Vec<(String, String)>, cwd: Option<PathBuf> },
    Http { url: Url, headers: Headers },
}

impl Location {
    pub fn http(url: &str, given_headers: Vec<(String, String)>, settings: &Settings) -> Result<Self, RemoteError> {
        if settings.commands.deny_network {
            return Err(RemoteError::NetworkOff);
        }
        let url = Url::parse(url).map_err(|_| RemoteError::NotHttp)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(RemoteError::NotHttp);
        }
        let mut headers = Headers::new();
        for (name, value) in given_headers {
            match (HeaderName::try_from(&name), HeaderValue::try_from(value)) {
                (Ok(name), Ok(value)) => headers.insert(name, value),
                _ => return Err(RemoteError::InvalidHeader(name)),
            };
        }
        Ok(Self::Http { url, headers })
    }

    /// Without what may hold a key.
    pub fn shown(&self) -> String {
        match self {
            Self::Program { argv, .. } => argv[0].clone(),
            Self::Http { url, .. } => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        }
    }
}

/// `text` with each `${NAME}` filled in, so that a token need not pass through the model.
pub fn with_variables(text: &str, settings: &Settings) -> Result<String, RemoteError> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, later)) = rest.split_once("${")
        && let Some((name, after)) = later.split_once('}')
    {
        let is_granted = settings.commands.pass_env.iter().any(|granted| granted == name);
        let value = match settings.env.text(name) {
            Some(value) if is_granted => value,
            _ => return Err(RemoteError::VariableNotGranted(clipped(name, MAX_SHOWN_NAME_CHARS))),
        };
        filled.push_str(before);
        filled.push_str(value);
        rest = after;
    }
    Ok(filled + rest)
}

impl Remotes {
    /// In place of any server with its id.
    pub fn add(&self, remote: Remote) -> Result<(), RemoteError> {
        let mut remotes = self.0.lock();
        if remotes.len() >= MAX_SERVERS && !remotes.contains_key(&remote.id) {
            return Err(RemoteError::TooManyServers);
        }
        remotes.insert(remote.id.clone(), Arc::new(remote));
        Ok(())
    }

    pub fn all(&self) -> Vec<Arc<Remote>> {
        self.0.lock().values().cloned().collect()
    }

    pub fn get(&self, id: &str) -> Result<Arc<Remote>, RemoteError> {
        let remotes = self.0.lock();
        match remotes.get(id) {
            Some(remote) => Ok(remote.clone()),
            None => Err(RemoteError::Unknown { id: id.to_owned(), known: remotes.keys().cloned().collect() }),
        }
    }
}

impl Remote {
    pub fn new(id: &str, location: Location, allowed: Option<Vec<String>>, denied: Vec<String>) -> Self {
        Self {
            id: id.to_owned(),
            location,
            allowed,
            denied,
            connected: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
        }
    }

    pub fn connected_at(&self) -> Option<Timestamp> {
        Some(self.still_connected()?.since)
    }

    fn still_connected(&self) -> Option<Connected> {
        self.connected.lock().clone().filter(|connected| !connected.connection.is_closed())
    }

    /// The next use connects again.
    pub fn close(&self) {
        if let Some(connected) = self.connected.lock().take() {
            connected.connection.close();
        }
    }

    fn allows(&self, tool: &str) -> bool {
        match &self.allowed {
            Some(allowed) => allowed.iter().any(|name| name == tool),
            None => self.denied.iter().all(|name| name != tool),
        }
    }

    pub fn connect(&self, runner: &Runner<'_>) -> Result<(), RemoteError> {
        self.with_connection(runner, async |_| Ok(()))
    }

    /// Those that may be called.
    pub fn tools(&self, runner: &Runner<'_>) -> Result<Vec<Tool>, RemoteError> {
        let timeout = runner.settings.remote_timeout;
        let mut tools = self.with_connection(runner, async |server| server.tools(timeout).await)?;
        tools.retain(|tool| self.allows(&tool.name));
        Ok(tools)
    }

    pub fn call(
        &self,
        runner: &Runner<'_>,
        tool: &str,
        arguments: Map<String, Value>,
        timeout: Duration,
    ) -> Result<CallToolResult, RemoteError> {
        if !self.allows(tool) {
            return Err(RemoteError::ToolDenied { tool: tool.to_owned(), server: self.id.clone() });
        }
        self.with_connection(runner, async |server| server.call(tool, arguments, timeout).await)
    }

    /// Blocks until `work` is done. A server that fails and no longer answers is closed.
    fn with_connection<T>(
        &self,
        runner: &Runner<'_>,
        work: impl AsyncFnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, RemoteError> {
        let working = async {
            let connection = self.connection(runner).await.map_err(|failure| RemoteError::CannotConnect {
                server: self.id.clone(),
                failure: without_secrets(failure, runner.settings),
            })?;
            let failure = match work(&connection).await {
                Ok(result) => return Ok(result),
                Err(failure) => without_secrets(failure, runner.settings),
            };
            if failure.is_a_reply() || connection.tools(LIVENESS_TIMEOUT).await.is_ok() {
                return Err(RemoteError::CallFailed(failure));
            }
            tracing::warn!("closed a remote server that no longer answers");
            connection.close();
            Err(RemoteError::ServerClosed(failure))
        };
        net::block_on(working, &|| runner.task.is_cancelled())?.unwrap_or(Err(RemoteError::Cancelled))
    }

    /// The open connection, or else a new one.
    async fn connection(&self, runner: &Runner<'_>) -> Result<Arc<Connection>, Failure> {
        let _connecting = self.connecting.lock().await;
        if let Some(connected) = self.still_connected() {
            return Ok(connected.connection);
        }
        let target = match &self.location {
            Location::Http { url, headers } => Target::Http { url, headers },
            Location::Program { argv, env, cwd } => {
                Target::Program(&move || confined_launch(runner, argv, env, cwd.as_deref()))
            }
        };
        let connection = Arc::new(Connection::open(&target, runner.settings.remote_timeout).await?);
        *self.connected.lock() = Some(Connected { connection: connection.clone(), since: Timestamp::now() });
        Ok(connection)
    }
}

fn confined_launch(
    runner: &Runner<'_>,
    argv: &[String],
    env: &[(String, String)],
    cwd: Option<&Path>,
) -> Result<Launch, LaunchError> {
    let cwd = runner.folder(cwd)?;
    let mut prepared = runner.confined(argv, &cwd)?;
    prepared.command.envs(env.iter().cloned());
    Ok(Launch { command: prepared.command, kill_guard: prepared.kill_guard, folder: Some(prepared.temporary) })
}

fn without_secrets(mut failure: Failure, settings: &Settings) -> Failure {
    let granted = settings.commands.pass_env.iter().filter_map(|name| settings.env.text(name));
    for secret in granted.filter(|value| value.len() >= MIN_SECRET_BYTES) {
        failure.hide(secret);
    }
    failure
}
