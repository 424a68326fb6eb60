//! Being the client of one MCP server, which may hang, crash or flood.
//!
//! A [`Connection`] is opened to a [`Target`]: a program, which it starts, or a URL.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientConfig, Implementation,
    ProtocolVersion, RequestId, ServerResult, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tempfile::TempDir;

use super::error::{Cause, Failure, LaunchError};
use super::output::{MAX_BYTES, Output};
use super::repair::RepairingClient;
use crate::net;
use crate::process::command_reaper::KillGuard;
use crate::wording::clipped;

const MAX_TOOL_PAGES: usize = 100;
const PIPE_BYTES: usize = 1 << 20;
const MAX_LIBRARY_ERROR_CHARS: usize = 500;
const MAX_ERROR_REPLY_CHARS: usize = 2000;

pub type Headers = HashMap<HeaderName, HeaderValue>;

pub enum Target<'a> {
    /// Makes the command anew for each start.
    Program(&'a dyn Fn() -> Result<Launch, LaunchError>),
    Http {
        url: &'a Url,
        headers: &'a Headers,
    },
}

pub struct Launch {
    pub command: Command,
    pub kill_guard: KillGuard,
    /// Kept for as long as the program runs.
    pub folder: Option<TempDir>,
}

/// Dropping it ends the program, and then removes its folder.
struct Program {
    _kill_guard: KillGuard,
    _folder: Option<TempDir>,
}

/// Dropping it ends the server's program.
pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    output: Arc<Output>,
    program: Mutex<Option<Program>>,
}

impl Connection {
    pub async fn open(target: &Target<'_>, timeout: Duration) -> Result<Self, Failure> {
        let output = Arc::new(Output::default());
        let opened = net::timeout(timeout, Self::open_with_either_handshake(target, &output)).await;
        match opened.unwrap_or(Err(Cause::TimedOut(timeout))) {
            Ok(connection) => Ok(connection),
            Err(cause) => Err(output.explain(cause).await),
        }
    }

    /// The handshake that nearly every server knows comes first, since some exit on the newer probe.
    async fn open_with_either_handshake(target: &Target<'_>, output: &Arc<Output>) -> Result<Self, Cause> {
        match Self::open_with(target, ClientLifecycleMode::Initialize, output).await {
            Err(refusal @ Cause::HandshakeRefused(_)) => {
                tracing::debug!("a remote server refused the usual handshake");
                let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                Self::open_with(target, newer, output).await.map_err(|_| refusal)
            }
            opened => opened,
        }
    }

    async fn open_with(target: &Target<'_>, mode: ClientLifecycleMode, output: &Arc<Output>) -> Result<Self, Cause> {
        match target {
            Target::Program(launch) => Self::start_program(launch().map_err(Cause::Launch)?, mode, output).await,
            Target::Http { url, headers } => Self::connect_to_url(url, headers, mode, output).await,
        }
    }

    async fn start_program(launch: Launch, mode: ClientLifecycleMode, output: &Arc<Output>) -> Result<Self, Cause> {
        let Launch { mut command, kill_guard, folder } = launch;
        let program = Program { _kill_guard: kill_guard, _folder: folder };
        let name = command.get_program().to_string_lossy().into_owned();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = tokio::process::Command::from(command).spawn();
        let mut child = spawned.map_err(|error| Cause::Spawn { program: name, error })?;
        let stdin = child.stdin.take().ok_or(Cause::NoPipes)?;
        let stdout = child.stdout.take().ok_or(Cause::NoPipes)?;
        let stderr = child.stderr.take().ok_or(Cause::NoPipes)?;

        let (messages, sink) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(output.clone().forward_messages(stdout, sink));
        tokio::spawn(output.clone().keep_stderr_tail(stderr));
        tokio::spawn(async move { child.wait().await });

        let transport = AsyncRwTransport::new_client(messages, stdin).with_max_line_length(usize::MAX);
        let service = serve_client_with_lifecycle(client_config(), transport, mode).await.map_err(|error| {
            let is_refusal = matches!(error, ClientInitializeError::JsonRpcError(_));
            handshake_failure(&error, is_refusal)
        })?;
        Ok(Self { service, output: output.clone(), program: Mutex::new(Some(program)) })
    }

    async fn connect_to_url(
        url: &Url,
        headers: &Headers,
        mode: ClientLifecycleMode,
        output: &Arc<Output>,
    ) -> Result<Self, Cause> {
        let client = net::client_for(url).map_err(|error| Cause::Transport(library_words(&error)))?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers.clone())
            .max_sse_event_size(MAX_BYTES)
            .max_json_response_size(MAX_BYTES);
        let transport = StreamableHttpClientTransport::with_client(RepairingClient(client), config);
        // Over HTTP, a refusal may come as any kind of error.
        let served = serve_client_with_lifecycle(client_config(), transport, mode).await;
        let service = served.map_err(|error| handshake_failure(&error, true))?;
        Ok(Self { service, output: output.clone(), program: Mutex::default() })
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed() || self.service.is_closed()
    }

    /// Calls that are under way fail.
    pub fn close(&self) {
        self.service.cancellation_token().cancel();
        self.program.lock().take();
    }

    pub async fn tools(&self, timeout: Duration) -> Result<Vec<Tool>, Failure> {
        let listing = self.request(timeout, self.service.list_all_tools_with_max_pages(MAX_TOOL_PAGES)).await?;
        Ok(listing.items)
    }

    /// Dropping the future tells the server that the call is cancelled.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        timeout: Duration,
    ) -> Result<CallToolResult, Failure> {
        let request = CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        self.request(timeout, self.send_cancellable(request)).await
    }

    async fn send_cancellable(&self, request: CallToolRequest) -> Result<CallToolResult, ServiceError> {
        let handle = self.service.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await?;
        let mut guard = CancelOnDrop { peer: self.service.peer().clone(), unanswered: Some(handle.id.clone()) };
        let response = handle.await_response().await;
        guard.unanswered = None;
        match response? {
            ServerResult::CallToolResult(result) => Ok(result),
            _ => Err(ServiceError::UnexpectedResponse),
        }
    }

    /// One exchange, within the limits on time and output.
    async fn request<T>(
        &self,
        timeout: Duration,
        exchange: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, Failure> {
        self.output.begin_request();
        let response = net::timeout(timeout, exchange).await;
        let cause = match response.unwrap_or(Err(ServiceError::Timeout { timeout })) {
            Ok(result) => return Ok(result),
            Err(ServiceError::McpError(error)) => {
                return Err(Cause::ErrorReply(clipped(&error.message, MAX_ERROR_REPLY_CHARS)).into());
            }
            Err(ServiceError::Timeout { timeout }) => Cause::TimedOut(timeout),
            Err(ServiceError::TransportClosed) => Cause::Ended,
            Err(error) => Cause::Transport(library_words(&error)),
        };
        Err(self.output.explain(cause).await)
    }
}

fn client_config() -> ClientConfig {
    let mut config = ClientConfig::default();
    config.client_info = Implementation::new("aleph", env!("CARGO_PKG_VERSION"));
    config
}

fn handshake_failure(error: &ClientInitializeError, may_be_refusal: bool) -> Cause {
    match error {
        ClientInitializeError::ConnectionClosed(_) => Cause::Ended,
        _ if error.is_authorization_required() => Cause::Unauthorized,
        _ if may_be_refusal => Cause::HandshakeRefused(library_words(error)),
        _ => Cause::Transport(library_words(error)),
    }
}

fn library_words(error: &(dyn std::error::Error + 'static)) -> String {
    clipped(&net::root_cause(error), MAX_LIBRARY_ERROR_CHARS)
}

/// Tells the server that no one waits for a request any more.
struct CancelOnDrop {
    peer: Peer<RoleClient>,
    unanswered: Option<RequestId>,
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(id) = self.unanswered.take() else { return };
        let Ok(runtime) = net::runtime() else { return };
        let peer = self.peer.clone();
        runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
    }
}
