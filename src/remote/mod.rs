//! Other MCP servers: which there are, which of their tools may be called, and calling them.

mod connection;
mod content;
mod repair;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use connection::{Connection, Failure, Launch, Target};
pub use content::{Blob, Content, Data};
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{CallToolResult, Tool};
use serde_json::{Map, Value};

use crate::actions::command::Runner;
use crate::config::Settings;
use crate::net;
use crate::wording::{clipped, listed};

const MAX_SERVERS: usize = 100;
/// After a failed call, a server has this long to show that it lives.
const SIGN_OF_LIFE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Remotes(Mutex<IndexMap<String, Arc<Remote>>>);

pub struct Remote {
    pub id: String,
    pub location: Location,
    /// If there is one, the deny list does not count.
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
    /// With when it was made.
    connection: Mutex<Option<(Arc<Connection>, jiff::Timestamp)>>,
    connecting: tokio::sync::Mutex<()>,
}

pub enum Location {
    Program { argv: Vec<String>, env: Vec<(String, String)>, cwd: Option<PathBuf> },
    Http { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

impl Location {
    pub fn http(url: &str, headers: Vec<(String, String)>, settings: &Settings) -> Result<Self, String> {
        if settings.commands.deny_network {
            return Err("The network is off (--deny-network), so no server can be reached by URL.".into());
        }
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("url must start with http:// or https://.")?;
        let header = |(name, value): (String, String)| {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            header.ok_or(format!("The header '{}' has a character that HTTP does not allow.", clipped(&name, 60)))
        };
        Ok(Self::Http { url, headers: headers.into_iter().map(header).collect::<Result<_, _>>()? })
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
pub fn with_variables(text: &str, settings: &Settings) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, later)) = rest.split_once("${")
        && let Some((name, after)) = later.split_once('}')
    {
        let value = settings.env.text(name).filter(|_| settings.commands.pass_env.iter().any(|passed| passed == name));
        let name = clipped(name, 60);
        let advice =
            || format!("${{{name}}} is not available. The user can set it and start Aleph with --pass-env {name}.");
        filled.extend([before, value.ok_or_else(advice)?]);
        rest = after;
    }
    Ok(filled + rest)
}

impl Remotes {
    /// In place of any server with its id.
    pub fn add(&self, remote: Remote) -> Result<(), String> {
        let mut remotes = self.0.lock();
        if remotes.len() >= MAX_SERVERS && !remotes.contains_key(&remote.id) {
            return Err(format!("There are already {MAX_SERVERS} remote servers. Use an id again."));
        }
        remotes.insert(remote.id.clone(), Arc::new(remote));
        Ok(())
    }

    pub fn all(&self) -> Vec<Arc<Remote>> {
        self.0.lock().values().cloned().collect()
    }

    pub fn get(&self, id: &str) -> Result<Arc<Remote>, String> {
        let remotes = self.0.lock();
        let hint = match remotes.keys().collect::<Vec<_>>() {
            ids if ids.is_empty() => "Add it with add_remote_server.".into(),
            ids => format!("There are: {}.", listed(&ids)),
        };
        remotes.get(id).cloned().ok_or(format!("Remote server '{}' not registered. {hint}", clipped(id, 60)))
    }
}

impl Remote {
    pub fn new(id: &str, location: Location, allowed: Option<Vec<String>>, denied: Vec<String>) -> Self {
        Self {
            id: id.to_owned(),
            location,
            allowed,
            denied,
            connection: Mutex::default(),
            connecting: Default::default(),
        }
    }

    pub fn connected_at(&self) -> Option<jiff::Timestamp> {
        self.connection.lock().as_ref().filter(|(connection, _)| !connection.is_closed()).map(|(_, since)| *since)
    }

    /// The next use connects again.
    pub fn close(&self) {
        self.connection.lock().take().into_iter().for_each(|(connection, _)| connection.close());
    }

    fn allows(&self, tool: &str) -> bool {
        let is_in = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.allowed.as_ref().map_or(!is_in(&self.denied), is_in)
    }

    pub fn connect(&self, runner: &Runner<'_>) -> Result<(), String> {
        self.with_connection(runner, async |_| Ok(()))
    }

    /// Those that may be called.
    pub fn tools(&self, runner: &Runner<'_>) -> Result<Vec<Tool>, String> {
        let tools = self.with_connection(runner, async |server| server.tools(runner.settings.remote_timeout).await)?;
        Ok(tools.into_iter().filter(|tool| self.allows(&tool.name)).collect())
    }

    pub fn call(
        &self,
        runner: &Runner<'_>,
        tool: &str,
        arguments: Map<String, Value>,
        timeout: Duration,
    ) -> Result<CallToolResult, String> {
        if !self.allows(tool) {
            return Err(format!("Tool '{}' is denied on server '{}'.", clipped(tool, 100), self.id));
        }
        self.with_connection(runner, async |server| server.call(tool, arguments, timeout).await)
    }

    fn with_connection<T>(
        &self,
        runner: &Runner<'_>,
        work: impl AsyncFnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, String> {
        let working = async {
            let connection = self.connection(runner).await;
            let connection =
                connection.map_err(|why| format!("Failed to connect to remote server '{}'. {why}", self.id))?;
            let Failure { why, is_answer } = match work(&connection).await {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            if is_answer || connection.tools(SIGN_OF_LIFE).await.is_ok() {
                return Err(format!("Remote call failed. {why}"));
            }
            connection.close();
            Err(format!("Remote call failed. {why} The server was closed; the next call starts it again."))
        };
        let finished = net::block_on(working, &|| runner.task.is_cancelled()).map_err(|error| error.to_string())?;
        // An error may repeat a header.
        let granted = runner.settings.commands.pass_env.iter().filter_map(|name| runner.settings.env.text(name));
        let hide = |why: String| {
            granted.filter(|value| value.len() > 5).fold(why, |why, value| why.replace(value, "[hidden]"))
        };
        finished.unwrap_or_else(|| Err("The call was cancelled.".into())).map_err(hide)
    }

    async fn connection(&self, runner: &Runner<'_>) -> Result<Arc<Connection>, String> {
        let _turn = self.connecting.lock().await;
        if let Some((connection, _)) = self.connection.lock().as_ref().filter(|(connection, _)| !connection.is_closed())
        {
            return Ok(connection.clone());
        }
        let timeout = runner.settings.remote_timeout;
        let connection = Arc::new(match &self.location {
            Location::Http { url, headers } => Connection::open(&Target::Http { url, headers }, timeout).await?,
            Location::Program { argv, env, cwd } => {
                let launch = || {
                    let cwd = runner.folder(cwd.as_deref()).map_err(|error| error.to_string())?;
                    let (mut command, leash, folder) =
                        runner.confined(argv, &cwd).map_err(|error| error.to_string())?;
                    command.envs(env.iter().cloned());
                    Ok(Launch { command, leash, folder: Some(folder) })
                };
                Connection::open(&Target::Program(&launch), timeout).await?
            }
        });
        *self.connection.lock() = Some((connection.clone(), jiff::Timestamp::now()));
        Ok(connection)
    }
}
