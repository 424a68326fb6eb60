//! Any endpoint that speaks OpenAI's chat completions.

mod reply;
mod tokens;

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use serde_json::json;

use super::Refusal;
use super::backend::{Backend, Completion, Fault, FaultKind, Prompt, SYSTEM_PROMPT};
use crate::config::Endpoint;
use crate::config::values::Backend as Choice;

pub const NO_KEY: &str = "No API key found for sub-queries (API key not found). Set ALEPH_SUB_QUERY_API_KEY and \
    ALEPH_SUB_QUERY_MODEL in the server's environment or its --env-file, with ALEPH_SUB_QUERY_URL if it is not \
    OpenAI; a local server takes any key. OPENAI_API_KEY is sent only to OpenAI or OPENAI_BASE_URL.";

const MAX_REPLY_BYTES: usize = 32 << 20;
/// Reasoning models refuse the first name, and Ollama knows no other.
const LIMIT_FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

pub struct Api {
    client: Client,
    url: Url,
    authorization: HeaderValue,
    model: Option<String>,
    max_tokens: usize,
    /// For each model that has refused one of the `LIMIT_FIELDS`, the other.
    learnt_fields: Mutex<HashMap<String, &'static str>>,
}

impl Api {
    pub fn new(endpoint: Option<&Endpoint>) -> Result<Self, Refusal> {
        let Some(Endpoint { url, key: Some(key), model, max_tokens, .. }) = endpoint else {
            return Err(Refusal(NO_KEY.into()));
        };
        let mut authorization = HeaderValue::from_str(&format!("Bearer {}", key.0))
            .map_err(|_| Refusal("The API key holds a line break or another control character. Correct it.".into()))?;
        authorization.set_sensitive(true);
        let mut url = url.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let client = client_for(&url).map_err(|error| Refusal(format!("HTTP cannot start: {}.", causes(&error))))?;
        Ok(Self {
            client,
            url,
            authorization,
            model: model.clone(),
            max_tokens: *max_tokens,
            learnt_fields: Mutex::default(),
        })
    }

    fn model<'a>(&'a self, asked: Option<&'a str>) -> Option<&'a str> {
        asked.or(self.model.as_deref())
    }

    /// Without a user name or a query, which may hold a key.
    fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path().trim_end_matches("/chat/completions"))
    }

    async fn ask(&self, prompt: &Prompt<'_>) -> Result<Completion, Fault> {
        let model = self.model(prompt.model).unwrap_or_default();
        let learnt = self.learnt_fields.lock().get(model).copied();
        let field = learnt.unwrap_or(LIMIT_FIELDS[usize::from(self.url.host_str() == Some("api.openai.com"))]);
        let message = prompt.message();
        let messages = json!([{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": message}]);
        let body = json!({"model": model, "messages": messages, field: self.max_tokens}).to_string();
        let (status, headers, body) = self.post(body, prompt.timeout).await?;

        let outcome = reply::read(status, retry_after(&headers), &body, self.max_tokens);
        if let Err(fault) = &outcome
            && matches!(status, 400 | 422)
            && reply::refuses_field(&fault.message, field)
        {
            // If both names are refused, the first refusal was about something else.
            if learnt.is_some() {
                self.learnt_fields.lock().remove(model);
                return outcome;
            }
            self.learnt_fields.lock().insert(model.to_owned(), LIMIT_FIELDS[usize::from(field == LIMIT_FIELDS[0])]);
            return Err(Fault::new(FaultKind::Corrected, &fault.message));
        }
        let completion = outcome?;
        match completion.usage.and_then(|usage| tokens::dropped_most(&message, usage.input_tokens)) {
            Some(message) => Err(Fault { message, kind: FaultKind::Final, usage: completion.usage }),
            None => Ok(completion),
        }
    }

    async fn post(&self, body: String, timeout: Duration) -> Result<(u16, HeaderMap, Vec<u8>), Fault> {
        let failed = |error: reqwest::Error| {
            let (address, is_unsent) = (self.address(), error.is_connect());
            match (error.is_timeout(), causes(&error.without_url())) {
                (_, why) if is_unsent => Fault::new(
                    FaultKind::Unsent,
                    format!("Cannot connect to {address}: {why}. Check the URL, and that the server is running."),
                ),
                (true, _) => Fault::timeout("API", timeout),
                (false, why) => {
                    Fault::new(FaultKind::Passing(None), format!("The connection to {address} dropped: {why}."))
                }
            }
        };
        let request = self.client.post(self.url.clone()).timeout(timeout).body(body);
        let request = request.header(AUTHORIZATION, &self.authorization).header(CONTENT_TYPE, "application/json");
        let mut response = request.send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(Fault::new(FaultKind::Final, "API error: the reply is over 32 MiB."));
            }
        }
        Ok((response.status().as_u16(), std::mem::take(response.headers_mut()), body))
    }
}

impl Backend for Api {
    fn kind(&self) -> Choice {
        Choice::Api
    }

    fn destination(&self, model: Option<&str>) -> Result<String, Refusal> {
        let missing = || Refusal("No model configured. Set ALEPH_SUB_QUERY_MODEL, or pass model=.".into());
        Ok(format!("the api backend at {}, model {}", self.address(), self.model(model).ok_or_else(missing)?))
    }

    fn credentials(&self, _: Option<&str>) -> Vec<String> {
        let query = self.url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let is_secret = |(name, _): &(&str, &str)| crate::config::is_secret_name(&name.replace('-', "_"));
        query.filter(is_secret).map(|(_, value)| value).chain(self.url.password()).map(str::to_owned).collect()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(self.ask(prompt))
    }
}

fn client_for(url: &Url) -> reqwest::Result<Client> {
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange; aws-lc adds a large C build to each install"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the data to a place that the user did not name.
    let mut client = Client::builder().redirect(reqwest::redirect::Policy::none());
    client = client.user_agent(concat!("aleph/", env!("CARGO_PKG_VERSION"))).connect_timeout(Duration::from_secs(15));
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback()) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates is slow, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    client.build()
}

/// The deepest cause, which is the one that says what happened.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let in_milliseconds = text("retry-after-ms").and_then(|text| seconds(text, 0.001));
    in_milliseconds.or_else(|| text("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text))))
}
