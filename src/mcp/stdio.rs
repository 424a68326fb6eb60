//! Serving on standard input and output until the client leaves.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::service::{RxJsonRpcMessage, ServerInitializeError, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::Notify;

use super::Server;
use crate::session::Session;

/// The largest request, and so the most that `load_context` takes.
const MAX_REQUEST_BYTES: usize = 1 << 30;
/// How long calls may still finish after the input ends. rmcp alone would wait five seconds.
const LAST_CALL: Duration = Duration::from_secs(1);

pub fn serve(session: Session) -> io::Result<()> {
    // Tools run on the blocking pool, so one thread is enough for the protocol.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (input, output) = rmcp::transport::io::stdio_pipes();
        let inner = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_REQUEST_BYTES);
        let input_ended = Arc::new(Notify::new());
        let service = match Server::new(session).serve(Watched { inner, input_ended: input_ended.clone() }).await {
            Ok(service) => service,
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            Err(error) => return Err(io::Error::other(error)),
        };
        tokio::select! {
            quit = service.waiting() => quit.map(drop).map_err(io::Error::other),
            () = async { input_ended.notified().await; tokio::time::sleep(LAST_CALL).await } => Ok(()),
        }
    });
    runtime.shutdown_background();
    outcome
}

/// A transport that says when its input has ended.
struct Watched<T> {
    inner: T,
    input_ended: Arc<Notify>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(item)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let message = self.inner.receive().await;
        if message.is_none() {
            self.input_ended.notify_one();
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
