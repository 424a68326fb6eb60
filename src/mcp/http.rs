//! Streamable HTTP. A bearer token decides which server a request reaches, if any.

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
pub struct Pass {
    pub token: String,
    listener: Arc<Listener>,
}

impl Listener {
    pub fn bind(Address { host, port }: &Address, path: &str, other_hosts: &[String]) -> io::Result<Arc<Self>> {
        let socket = std::net::TcpListener::bind(format!("{host}:{port}")).map_err(|error| {
            io::Error::other(format!("Cannot listen on {host}:{port}: {error}. Choose another address."))
        })?;
        let bound = socket.local_addr()?;
        let reached = if bound.ip().is_unspecified() { "localhost" } else { host };
        let mut url = Url::parse(&format!("http://{reached}:{}", bound.port())).map_err(io::Error::other)?;
        url.set_path(path);
        let hosts =
            ["localhost", "127.0.0.1", "[::1]", reached].map(str::to_owned).into_iter().chain(other_hosts.to_vec());
        socket.set_nonblocking(true)?;
        let (runtime, admissions) = (net::runtime()?, Admissions::default());
        let _inside = runtime.enter();
        let accepting = accept(tokio::net::TcpListener::from_std(socket)?, url.path().into(), admissions.clone());
        Ok(Arc::new(Self {
            url,
            hosts: hosts.collect(),
            admissions,
            accepting: runtime.spawn(accepting).abort_handle(),
        }))
    }

    /// Without a `token`, a new one is made.
    pub fn admit(
        self: &Arc<Self>,
        server: Server,
        token: Option<String>,
        on_first_request: impl FnOnce() + Send + 'static,
    ) -> io::Result<Pass> {
        let random = || generate::<[u8; 24]>(&SystemRandom::new()).map(|bytes| hex::encode(bytes.expose()));
        let token = token.map_or_else(random, Ok).map_err(|_| io::Error::other("the system gave no random bytes"))?;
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
        Ok(Pass { token, listener: self.clone() })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        if let Some(admitted) = self.listener.admissions.lock().remove(&hashed(&self.token)) {
            admitted.service.config.cancellation_token.cancel();
        }
    }
}

fn hashed(token: &str) -> Vec<u8> {
    digest(&SHA256, token.as_bytes()).as_ref().to_vec()
}

async fn accept(socket: tokio::net::TcpListener, path: Arc<str>, admissions: Admissions) {
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            // Out of descriptors, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (path, admissions) = (path.clone(), admissions.clone());
        let service = hyper::service::service_fn(move |request| answer(request, path.clone(), admissions.clone()));
        let mut http = hyper::server::conn::http1::Builder::new();
        tokio::spawn(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(
    request: Request<Incoming>,
    path: Arc<str>,
    admissions: Admissions,
) -> Result<Response<BoxBody<Bytes, Infallible>>, Infallible> {
    let refusal = |status, message: String| {
        let mut response = Response::new(Full::from(message).boxed());
        *response.status_mut() = status;
        response
    };
    let credentials = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let Some(admitted) = token.and_then(|token| admissions.lock().get(&hashed(token)).cloned()) else {
        let mut response =
            refusal(StatusCode::UNAUTHORIZED, "Send Aleph's token as `Authorization: Bearer TOKEN`.\n".into());
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        return Ok(response);
    };
    if request.uri().path().trim_end_matches('/') != path.trim_end_matches('/') {
        return Ok(refusal(StatusCode::NOT_FOUND, format!("MCP is at {path}.\n")));
    }
    admitted.on_first_request.lock().take().into_iter().for_each(|tell| tell());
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

/// The server of `--http`, until it is dropped.
pub struct Listening(Pass);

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
