//! Being the client of one MCP server, which may hang, crash or flood.

use std::collections::HashMap;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientConfig, Implementation, ProtocolVersion,
    ServerResult, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::repair::{RepairingClient, repaired};
use crate::actions::command::explain_start;
use crate::net;
use crate::process::command_reaper::KillGuard;
use crate::text::suffix;
use crate::wording::{clipped, size};

/// What a server may send from one request to the next.
const MAX_BYTES: usize = 512 << 20;
const MAX_MESSAGES: usize = 30_000;
const STDERR_BYTES: usize = 2000;
const MAX_TOOL_PAGES: usize = 100;

pub enum Target<'a> {
    /// Makes the command anew for each start.
    Program(&'a dyn Fn() -> Result<Launch, String>),
    Http {
        url: &'a Url,
        headers: &'a HashMap<HeaderName, HeaderValue>,
    },
}

pub struct Launch {
    pub command: Command,
    pub leash: KillGuard,
    /// Kept for as long as the program runs.
    pub folder: Option<tempfile::TempDir>,
}

/// Dropping it ends the server's program.
pub struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    output: Arc<Output>,
    program: Mutex<Option<(KillGuard, Option<tempfile::TempDir>)>>,
}

#[derive(Default)]
struct Output {
    bytes: AtomicUsize,
    stderr: Mutex<Vec<u8>>,
}

impl Connection {
    /// The handshake that nearly every server knows comes first, since some exit on the newer probe.
    pub async fn open(target: &Target<'_>, timeout: Duration) -> Result<Self, String> {
        let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let output = Arc::new(Output::default());
        let opening = async {
            match Self::open_with(target, ClientLifecycleMode::Initialize, &output).await {
                Err((why, true)) => Self::open_with(target, newer, &output).await.map_err(|_| why),
                opened => opened.map_err(|(why, _)| why),
            }
        };
        match tokio::time::timeout(timeout, opening).await.unwrap_or_else(|_| Err(timed_out(timeout))) {
            Ok(connection) => Ok(connection),
            Err(why) => Err(output.explain(why).await),
        }
    }

    /// With the error comes whether the other handshake might do.
    async fn open_with(
        target: &Target<'_>,
        mode: ClientLifecycleMode,
        output: &Arc<Output>,
    ) -> Result<Self, (String, bool)> {
        let mut hello = ClientConfig::default();
        hello.client_info = Implementation::new("aleph", env!("CARGO_PKG_VERSION"));
        let (service, program) = match target {
            Target::Program(launch) => {
                let Launch { mut command, leash, folder } = launch().map_err(|why| (why, false))?;
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
                let name = command.get_program().to_string_lossy().into_owned();
                let mut child = tokio::process::Command::from(command)
                    .spawn()
                    .map_err(|error| (explain_start(&name, &error), false))?;
                let (Some(stdin), Some(stdout), Some(stderr)) =
                    (child.stdin.take(), child.stdout.take(), child.stderr.take())
                else {
                    return Err(("It has no pipes.".into(), false));
                };
                let (counted, sink) = tokio::io::duplex(1 << 20);
                tokio::spawn(output.clone().pass_on(stdout, sink));
                tokio::spawn(output.clone().keep_tail(stderr));
                tokio::spawn(async move { child.wait().await });
                let transport = AsyncRwTransport::new_client(counted, stdin).with_max_line_length(usize::MAX);
                (serve_client_with_lifecycle(hello, transport, mode).await, Some((leash, folder)))
            }
            Target::Http { url, headers } => {
                let client = net::client_for(url).map_err(|error| (net::causes(&error), false))?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(HashMap::clone(headers))
                    .max_sse_event_size(MAX_BYTES)
                    .max_json_response_size(MAX_BYTES);
                (
                    serve_client_with_lifecycle(
                        hello,
                        StreamableHttpClientTransport::with_client(RepairingClient(client), config),
                        mode,
                    )
                    .await,
                    None,
                )
            }
        };
        match service {
            Ok(service) => Ok(Self { service, output: output.clone(), program: Mutex::new(program) }),
            Err(ClientInitializeError::ConnectionClosed(_)) => Err(("It ended before it answered.".into(), false)),
            Err(error) if error.is_authorization_required() => {
                Err(("It wants a valid Authorization header.".into(), false))
            }
            Err(error) => {
                let was_refused = program.is_none() || matches!(error, ClientInitializeError::JsonRpcError(_));
                Err((format!("{}.", clipped(&net::causes(&error), 500)), was_refused))
            }
        }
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
        self.output.bytes.store(0, Ordering::Relaxed);
        let listing = tokio::time::timeout(timeout, self.service.list_all_tools_with_max_pages(MAX_TOOL_PAGES)).await;
        Ok(self.settle(listing.unwrap_or(Err(ServiceError::Timeout { timeout }))).await?.items)
    }

    /// Dropping the future tells the server that the call is cancelled.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        timeout: Duration,
    ) -> Result<CallToolResult, Failure> {
        self.output.bytes.store(0, Ordering::Relaxed);
        let request = CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let calling = async {
            let handle =
                self.service.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await?;
            let mut pending = Pending(Some((self.service.peer().clone(), handle.id.clone())));
            let result = handle.await_response().await;
            pending.0 = None;
            match result? {
                ServerResult::CallToolResult(result) => Ok(result),
                _ => Err(ServiceError::UnexpectedResponse),
            }
        };
        self.settle(tokio::time::timeout(timeout, calling).await.unwrap_or(Err(ServiceError::Timeout { timeout })))
            .await
    }

    async fn settle<T>(&self, result: Result<T, ServiceError>) -> Result<T, Failure> {
        let why = match result {
            Ok(result) => return Ok(result),
            Err(ServiceError::McpError(error)) => {
                return Err(Failure { why: clipped(&error.message, 2000), is_answer: true });
            }
            Err(ServiceError::Timeout { timeout }) => timed_out(timeout),
            Err(ServiceError::TransportClosed) => "It ended before it answered.".into(),
            Err(error) => format!("{}.", clipped(&net::causes(&error), 500)),
        };
        Err(Failure { why: self.output.explain(why).await, is_answer: false })
    }
}

pub struct Failure {
    pub why: String,
    /// The server itself said so, and so it is alive.
    pub is_answer: bool,
}

struct Pending(Option<(rmcp::Peer<RoleClient>, rmcp::model::RequestId)>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), net::runtime()) {
            runtime.spawn(async move {
                peer.notify_cancelled(rmcp::model::CancelledNotificationParam::new(Some(id), None)).await
            });
        }
    }
}

fn timed_out(timeout: Duration) -> String {
    format!("It timed out: no answer within {}s.", timeout.as_secs_f64())
}

impl Output {
    async fn pass_on(self: Arc<Self>, mut stdout: impl AsyncRead + Unpin, mut sink: DuplexStream) {
        let mut block = vec![0; 64 << 10];
        let mut pending = Vec::new();
        while let Ok(length @ 1..) = stdout.read(&mut block).await {
            let cost = length + bytecount::count(&block[..length], b'\n') * (MAX_BYTES / MAX_MESSAGES);
            let is_flood = self.bytes.fetch_add(cost, Ordering::Relaxed) + cost > MAX_BYTES;
            if is_flood {
                return;
            }
            let mut rest = &block[..length];
            while let Some(end) = memchr::memchr(b'\n', rest) {
                pending.extend_from_slice(&rest[..=end]);
                rest = &rest[end + 1..];
                let message = repaired(std::mem::take(&mut pending));
                if sink.write_all(message.as_bytes()).await.is_err() {
                    return;
                }
            }
            pending.extend_from_slice(rest);
        }
        // A server that exits may leave the LF off its last message.
        if pending.ends_with(b"}") {
            let _ = sink.write_all(repaired(pending).as_bytes()).await;
        }
    }

    async fn keep_tail(self: Arc<Self>, mut stderr: impl AsyncRead + Unpin) {
        let mut block = vec![0; 64 << 10];
        while let Ok(length @ 1..) = stderr.read(&mut block).await {
            let mut tail = self.stderr.lock();
            tail.extend_from_slice(&block[..length]);
            let excess = tail.len().saturating_sub(STDERR_BYTES);
            tail.drain(..excess);
        }
    }

    async fn explain(&self, why: String) -> String {
        if self.bytes.load(Ordering::Relaxed) > MAX_BYTES {
            return format!(
                "It sent more than {} or {MAX_MESSAGES} messages, and was stopped.",
                size(MAX_BYTES as u64)
            );
        }
        // Its last words may still be in the pipe.
        tokio::time::sleep(Duration::from_millis(30)).await;
        match String::from_utf8_lossy(&self.stderr.lock()).trim() {
            "" => why,
            printed => format!("{why} It printed: {}", suffix(printed, 800)),
        }
    }
}
