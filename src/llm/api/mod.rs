//! Any endpoint that speaks OpenAI's chat completions or Anthropic's messages.

mod anthropic;
mod reply;
mod tokens;

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::{Value, json};

use super::Refusal;
use super::backend::{Backend, Completion, Fault, FaultKind, Prompt};
use crate::config::values::Backend as Choice;
use crate::config::{Dialect, Endpoint, Patience};
use crate::net::{self, client_for, root_cause};

pub const NO_KEY: &str = "No API key found for sub-queries (API key not found). Set ALEPH_SUB_QUERY_API_KEY and \
    ALEPH_SUB_QUERY_MODEL in the server's environment or its --env-file, with ALEPH_SUB_QUERY_URL if it is not \
    OpenAI; a local server takes any key. OPENAI_API_KEY is sent only to OpenAI or OPENAI_BASE_URL, and \
    MIMO_API_KEY only to MiMo or that URL.";

const MAX_REPLY_BYTES: usize = 32 << 20;
/// Reasoning models refuse the first name, and Ollama knows no other.
const LIMIT_FIELDS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

pub struct Api {
    client: Client,
    url: Url,
    headers: HeaderMap,
    endpoint: Endpoint,
    /// For each model that has refused one of the `LIMIT_FIELDS`, the other.
    learnt_fields: Mutex<HashMap<String, &'static str>>,
}

impl Api {
    pub fn new(endpoint: Option<&Endpoint>) -> Result<Self, Refusal> {
        let Some((endpoint, key)) = endpoint.and_then(|endpoint| Some((endpoint, &endpoint.key.as_ref()?.0))) else {
            return Err(Refusal(NO_KEY.into()));
        };
        let bearer = format!("Bearer {key}");
        let (route, own_headers) = match &endpoint.dialect {
            Dialect::OpenAi { organization } => (
                "/chat/completions",
                [("authorization", Some(&bearer)), ("openai-organization", organization.as_ref())],
            ),
            Dialect::Anthropic { version } => {
                ("/messages", [("x-api-key", Some(key)), ("anthropic-version", Some(version))])
            }
        };
        let mut headers = HeaderMap::new();
        headers.insert("content-type", HeaderValue::from_static("application/json"));
        for (name, value) in own_headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            let mut value = HeaderValue::from_str(value).map_err(|_| {
                Refusal(
                    "The API key holds a line break, a curly quote or another character that no key has. Correct it."
                        .into(),
                )
            })?;
            value.set_sensitive(true);
            headers.insert(HeaderName::from_static(name), value);
        }
        let mut url = endpoint.url.clone();
        url.set_path(&[endpoint.url.path().trim_end_matches('/').trim_end_matches(route), route].concat());
        let client =
            client_for(&url).map_err(|error| Refusal(format!("HTTP cannot start: {}.", root_cause(&error))))?;
        Ok(Self { client, url, headers, endpoint: endpoint.clone(), learnt_fields: Mutex::default() })
    }

    fn model<'a>(&'a self, asked: Option<&'a str>) -> Option<&'a str> {
        asked.or(self.endpoint.model.as_deref())
    }

    /// Without a user name or a query, which may hold a key.
    fn address(&self) -> String {
        let base = self.url.path().trim_end_matches("/chat/completions").trim_end_matches("/messages");
        format!("{}{base}", self.url.origin().ascii_serialization())
    }

    async fn ask(&self, prompt: &Prompt<'_>) -> Result<Completion, Fault> {
        let max_tokens = prompt.max_tokens.unwrap_or(usize::MAX).min(self.endpoint.max_tokens);
        let mut body = json!({"model": self.model(prompt.model)});
        if let Some(temperature) = prompt.temperature {
            body["temperature"] = temperature.into();
        }
        let completion = match self.endpoint.dialect {
            Dialect::OpenAi { .. } => self.ask_for_completion(prompt, body, max_tokens).await?,
            Dialect::Anthropic { .. } => {
                let (status, headers, body) =
                    self.post(anthropic::request(prompt, body, max_tokens), prompt.timeout).await?;
                anthropic::read(status, retry_after(&headers), &body, max_tokens)?
            }
        };
        match completion.usage.and_then(|usage| tokens::dropped_most(&prompt.message(), usage.input_tokens)) {
            Some(message) => Err(Fault { message, kind: FaultKind::TooLong, usage: completion.usage }),
            None => Ok(completion),
        }
    }

    async fn ask_for_completion(
        &self,
        prompt: &Prompt<'_>,
        mut body: Value,
        max_tokens: usize,
    ) -> Result<Completion, Fault> {
        let model = self.model(prompt.model).unwrap_or_default();
        let learnt = self.learnt_fields.lock().get(model).copied();
        let field = learnt.unwrap_or(LIMIT_FIELDS[usize::from(self.url.host_str() == Some("api.openai.com"))]);
        (body["messages"], body[field]) = (json!(prompt.messages()), max_tokens.into());
        if !prompt.stop_sequences.is_empty() {
            body["stop"] = prompt.stop_sequences.into();
        }
        let (status, headers, body) = self.post(body, prompt.timeout).await?;

        let outcome = reply::read(status, retry_after(&headers), &body, max_tokens);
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
        outcome
    }

    async fn post(&self, body: Value, timeout: Duration) -> Result<(u16, HeaderMap, Vec<u8>), Fault> {
        net::timeout(timeout, self.exchange(body)).await.ok_or_else(|| Fault::timeout("API", timeout))?
    }

    async fn exchange(&self, body: Value) -> Result<(u16, HeaderMap, Vec<u8>), Fault> {
        let failed = |error: reqwest::Error| {
            let address = self.address();
            let is_unsent = error.is_connect();
            let why = root_cause(&error.without_url());
            if is_unsent {
                let advice = "Check the URL, and that the server is running";
                Fault::new(FaultKind::Unsent, format!("Cannot connect to {address}: {why}. {advice}."))
            } else {
                Fault::new(FaultKind::Passing(None), format!("The connection to {address} dropped: {why}."))
            }
        };
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).body(body.to_string());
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
        let key = self.endpoint.key.as_ref().map(|key| key.0.as_str());
        query
            .filter(is_secret)
            .map(|(_, value)| value)
            .chain(self.url.password())
            .chain(key)
            .map(str::to_owned)
            .collect()
    }

    fn max_reply_tokens(&self) -> usize {
        self.endpoint.max_tokens
    }

    fn patience(&self) -> Patience {
        self.endpoint.patience
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(self.ask(prompt))
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
    let until =
        |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let in_milliseconds = text("retry-after-ms").and_then(|text| seconds(text, 0.001));
    in_milliseconds.or_else(|| text("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text))))
}
