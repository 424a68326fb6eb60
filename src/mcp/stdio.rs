//! Serving on standard input and output until the client leaves.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::RequestId;
use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::io::{StdioReader, stdio_pipes};
use rmcp::{ErrorData, RoleServer, ServiceExt};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Notify;

use super::{Audience, Server, long_integers, tools};
use crate::process;
use crate::session::Session;

/// How long calls may still finish after the input ends. rmcp alone would wait five seconds.
const FINISHING_TIME: Duration = Duration::from_millis(600);
/// Then the calls are cancelled, and have this long to remove their temporary files.
const CLEAN_UP_TIME: Duration = Duration::from_millis(150);
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Gives the signal that ended it, if one did.
pub fn serve(session: Arc<Session>) -> io::Result<Option<i32>> {
    // Tools run on the blocking pool, so one thread is enough for the protocol.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // The schemas are made while the client is busy with the handshake.
    let settings = session.settings();
    runtime.spawn_blocking(move || tools::list(&settings, Audience::Client));
    let outcome = runtime.block_on(async {
        tokio::select! {
            served = serve_until_input_ends(session) => served.map(|()| None),
            signal = process::asked_to_end() => Ok(Some(signal)),
        }
    });
    runtime.shutdown_timeout(CLEAN_UP_TIME);
    outcome
}

async fn serve_until_input_ends(session: Arc<Session>) -> io::Result<()> {
    let (input, output) = stdio_pipes();
    let input_ended = Arc::new(Notify::new());
    let transport = LineTransport {
        input: BufReader::new(input),
        line: Vec::new(),
        writer: AsyncRwTransport::new_server(tokio::io::empty(), output),
        input_ended: input_ended.clone(),
    };
    let service = match Server::new(session, Audience::Client).serve(transport).await {
        Ok(service) => service,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(io::Error::other(error)),
    };
    let time_is_up = async {
        input_ended.notified().await;
        tokio::time::sleep(FINISHING_TIME).await;
    };
    tokio::select! {
        quit = service.waiting() => quit.map(|_reason| ()).map_err(io::Error::other),
        () = time_is_up => Ok(()),
    }
}

/// One message on each line. rmcp's own reader leaves a request that it cannot parse unanswered,
/// and a JavaScript client sends one whenever it has cut an emoji in half.
struct LineTransport<W> {
    input: BufReader<StdioReader>,
    /// Kept between calls, since `receive` may be dropped in the middle of a line.
    line: Vec<u8>,
    writer: W,
    input_ended: Arc<Notify>,
}

#[derive(serde::Deserialize)]
struct AnyRequest {
    id: RequestId,
    method: String,
}

impl<W: Transport<RoleServer>> Transport<RoleServer> for LineTransport<W> {
    type Error = W::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), W::Error>> + Send + 'static {
        self.writer.send(item)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        while self.input.read_until(b'\n', &mut self.line).await.is_ok() && !self.line.is_empty() {
            let line = std::mem::take(&mut self.line);
            let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let error = match serde_json::from_slice(&long_integers::preserved(line)) {
                Ok(message) => return Some(message),
                Err(error) => error,
            };
            tracing::warn!(bytes = line.len(), "a message cannot be parsed");
            if let Ok(AnyRequest { id, method }) = serde_json::from_slice(line) {
                let message =
                    format!("This {method} request cannot be read: {error}. Half of a surrogate pair is one cause.");
                let refusal =
                    TxJsonRpcMessage::<RoleServer>::error(ErrorData::invalid_request(message, None), Some(id));
                tokio::spawn(self.writer.send(refusal));
            }
        }
        self.input_ended.notify_one();
        None
    }

    async fn close(&mut self) -> Result<(), W::Error> {
        self.writer.close().await
    }
}
