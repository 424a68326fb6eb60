//! Streamable HTTP. A bearer token decides which server a request reaches, if any.
//!
//! A [`Listener`] is one socket. Each server that it admits gets a [`Grant`], which holds the token.

use std::borrow::Cow;
use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use reqwest::Url;
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::{Audience, Server, long_integers};
use crate::config::{Address, HttpSettings};
use crate::net;
use crate::session::Session;
use crate::wording::size;

const MAX_BODY_BYTES: usize = 256 << 20;
/// Not every client starts a new session when its old one has gone.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 3600);
/// With no descriptor left, accepting fails until some connection ends.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);
const TOKEN_BYTES: usize = 24;
const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

type HttpResponse = Response<BoxBody<Bytes, Infallible>>;

#[derive(Debug, thiserror::Error)]
enum ListenError {
    #[error("Cannot listen on {address}: {cause}. Choose another address.")]
    Bind { address: String, cause: io::Error },
    #[error("the system gave no random bytes")]
    NoRandomBytes,
}

struct Admitted {
    service: StreamableHttpService<Server, LocalSessionManager>,
    on_first_request: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

/// By the hash of the token, so that the time of a look-up says nothing about it.
type Admissions = Arc<Mutex<HashMap<Vec<u8>, Arc<Admitted>>>>;

pub struct Listener {
    pub url: Url,
    hosts: Vec<String>,
    admissions: Admissions,
    accepting: tokio::task::AbortHandle,
}

/// While it lives, its token reaches its server.
pub struct Grant {
    pub token: String,
    listener: Arc<Listener>,
}

impl Listener {
    pub fn bind(Address { host, port }: &Address, path: &str, other_hosts: &[String]) -> io::Result<Arc<Self>> {
        let address = format!("{host}:{port}");
        let socket = std::net::TcpListener::bind(&address);
        let socket = socket.map_err(|cause| io::Error::other(ListenError::Bind { address, cause }))?;
        let bound = socket.local_addr()?;
        let reached = if bound.ip().is_unspecified() { "localhost" } else { host };
        let mut url = Url::parse(&format!("http://{reached}:{}", bound.port())).map_err(io::Error::other)?;
        url.set_path(path);
        let mut hosts = Vec::from(LOOPBACK_HOSTS.map(str::to_owned));
        hosts.push(reached.to_owned());
        hosts.extend_from_slice(other_hosts);

        socket.set_nonblocking(true)?;
        let runtime = net::runtime()?;
        let _inside = runtime.enter();
        let admissions = Admissions::default();
        let accepting = accept(tokio::net::TcpListener::from_std(socket)?, url.path().into(), admissions.clone());
        let accepting = runtime.spawn(accepting).abort_handle();
        Ok(Arc::new(Self { url, hosts, admissions, accepting }))
    }

    /// Without a `token`, a new one is made.
    pub fn admit(
        self: &Arc<Self>,
        server: Server,
        token: Option<String>,
        on_first_request: impl FnOnce() + Send + 'static,
    ) -> io::Result<Grant> {
        let token = token.map_or_else(random_token, Ok)?;
        let origins = self.hosts.iter().flat_map(|host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*")));
        let config = StreamableHttpServerConfig::default()
            .with_allowed_hosts(self.hosts.clone())
            .with_allowed_origins(origins)
            .with_max_request_body_bytes(MAX_BODY_BYTES);
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE_SESSION);
        let service = StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
        let admitted = Admitted { service, on_first_request: Mutex::new(Some(Box::new(on_first_request))) };
        self.admissions.lock().insert(hashed(&token), Arc::new(admitted));
        Ok(Grant { token, listener: self.clone() })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        if let Some(admitted) = self.listener.admissions.lock().remove(&hashed(&self.token)) {
            admitted.service.config.cancellation_token.cancel();
        }
    }
}

fn random_token() -> io::Result<String> {
    let bytes = generate::<[u8; TOKEN_BYTES]>(&SystemRandom::new());
    Ok(hex::encode(bytes.map_err(|_| io::Error::other(ListenError::NoRandomBytes))?.expose()))
}

fn hashed(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().to_vec()
}

async fn accept(socket: tokio::net::TcpListener, path: Arc<str>, admissions: Admissions) {
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let path = path.clone();
        let admissions = admissions.clone();
        let service = hyper::service::service_fn(move |request| answer(request, path.clone(), admissions.clone()));
        let mut http = hyper::server::conn::http1::Builder::new();
        tokio::spawn(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(
    request: Request<Incoming>,
    path: Arc<str>,
    admissions: Admissions,
) -> Result<HttpResponse, Infallible> {
    let admitted = bearer_token(&request).and_then(|token| admissions.lock().get(&hashed(token)).cloned());
    let Some(admitted) = admitted else {
        let mut response =
            refusal(StatusCode::UNAUTHORIZED, "Send Aleph's token as `Authorization: Bearer TOKEN`.\n".into());
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        return Ok(response);
    };
    if request.uri().path().trim_end_matches('/') != path.trim_end_matches('/') {
        return Ok(refusal(StatusCode::NOT_FOUND, format!("MCP is at {path}.\n")));
    }
    if let Some(on_first_request) = admitted.on_first_request.lock().take() {
        on_first_request();
    }
    let (head, body) = request.into_parts();
    let mut body = match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) => {
            let message =
                format!("The request cannot be read: {error}. The limit is {}.\n", size(MAX_BODY_BYTES as u64));
            return Ok(refusal(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
    };
    if let Cow::Owned(preserved) = long_integers::preserved(&body) {
        body = preserved.into();
    }
    Ok(admitted.service.handle(Request::from_parts(head, Full::new(body))).await)
}

fn bearer_token(request: &Request<Incoming>) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn refusal(status: StatusCode, message: String) -> HttpResponse {
    tracing::debug!(%status, "refused an HTTP request");
    let mut response = Response::new(Full::from(message).boxed());
    *response.status_mut() = status;
    response
}

/// The server of `--http`, until it is dropped.
pub struct Listening(Grant);

impl Listening {
    pub fn start(session: Arc<Session>, settings: &HttpSettings) -> io::Result<Self> {
        let listener = Listener::bind(&settings.address, "/mcp", &settings.other_hosts)?;
        let token = settings.token.as_ref().map(|token| token.0.clone());
        listener.admit(Server::new(session, Audience::Client), token, || ()).map(Self)
    }

    pub fn url(&self) -> &Url {
        &self.0.listener.url
    }

    pub fn token(&self) -> &str {
        &self.0.token
    }
}
