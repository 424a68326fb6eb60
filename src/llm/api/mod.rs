//! Any endpoint that speaks OpenAI's chat completions or Anthropic's messages.
//!
//! [`Api`] does the HTTP. Each dialect's module writes the request and reads the [`Response`].

mod anthropic;
mod error;
mod openai;
mod response;
mod tokens;

use std::collections::HashMap;
use std::time::Duration;

pub use error::ApiError;
use futures_util::future::BoxFuture;
use openai::LimitField;
use parking_lot::Mutex;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use response::Response;
use serde_json::{Value, json};

use super::Refusal;
use super::backend::{Backend, Completion, Prompt};
use super::fault::{Cause, Fault};
use crate::config::values::Backend as Choice;
use crate::config::{Dialect, Endpoint, RetryPolicy, is_secret_name};
use crate::net;

pub const MAX_REPLY_MIB: usize = 32;
const MAX_REPLY_BYTES: usize = MAX_REPLY_MIB << 20;

pub struct Api {
    http: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    endpoint: Endpoint,
    /// For each model that has refused one name of the limit, the other.
    learnt_fields: Mutex<HashMap<String, LimitField>>,
}

impl Api {
    pub fn new(endpoint: Option<&Endpoint>) -> Result<Self, Refusal> {
        let endpoint = endpoint.ok_or(Refusal::NoKey)?;
        let headers = headers_for(endpoint)?;
        let url = url_for(endpoint);
        let http = net::client_for(&url).map_err(Refusal::HttpClient)?;
        Ok(Self { http, url, headers, endpoint: endpoint.clone(), learnt_fields: Mutex::default() })
    }

    fn model<'a>(&'a self, asked: Option<&'a str>) -> Option<&'a str> {
        asked.or(self.endpoint.model.as_deref())
    }

    /// Without a user name or a query, which may hold a key.
    fn address(&self) -> String {
        let base = self.url.path().trim_end_matches(openai::ROUTE).trim_end_matches(anthropic::ROUTE);
        format!("{}{base}", self.url.origin().ascii_serialization())
    }

    async fn ask(&self, prompt: &Prompt<'_>) -> Result<Completion, Fault> {
        let max_tokens = prompt.max_tokens.unwrap_or(usize::MAX).min(self.endpoint.max_tokens);
        let mut body = json!({"model": self.model(prompt.model)});
        if let Some(temperature) = prompt.temperature {
            body["temperature"] = temperature.into();
        }
        let completion = match self.endpoint.dialect {
            Dialect::OpenAi { .. } => self.ask_openai(prompt, body, max_tokens).await?,
            Dialect::Anthropic { .. } => {
                let response = self.post(anthropic::request(prompt, body, max_tokens), prompt.timeout).await?;
                anthropic::read(&response, max_tokens)?
            }
        };
        if let Some(usage) = completion.usage {
            let message = prompt.message();
            if tokens::dropped_most(&message, usage.input_tokens) {
                let cause = Cause::PromptCut { tokens: usage.input_tokens, chars: message.chars().count() };
                return Err(Fault { cause, usage: Some(usage) });
            }
        }
        Ok(completion)
    }

    async fn ask_openai(&self, prompt: &Prompt<'_>, body: Value, max_tokens: usize) -> Result<Completion, Fault> {
        let model = self.model(prompt.model).unwrap_or_default();
        let learnt = self.learnt_fields.lock().get(model).copied();
        let field = learnt.unwrap_or(LimitField::likeliest_for(self.url.host_str()));
        let response = self.post(openai::request(prompt, body, field, max_tokens), prompt.timeout).await?;
        let error = match openai::read(&response, max_tokens) {
            Err(Fault { cause: Cause::Api(error), .. }) if error.refuses_field(field.name()) => error,
            outcome => return outcome,
        };
        // If both names are refused, the first refusal was about something else.
        if learnt.is_some() {
            self.learnt_fields.lock().remove(model);
            return Err(error.into());
        }
        self.learnt_fields.lock().insert(model.to_owned(), field.other());
        Err(Cause::WrongLimitField(error).into())
    }

    async fn post(&self, body: Value, timeout: Duration) -> Result<Response, Cause> {
        let response = net::timeout(timeout, self.exchange(body)).await;
        response.unwrap_or(Err(Cause::TimedOut { backend: "API", limit: timeout }))
    }

    async fn exchange(&self, body: Value) -> Result<Response, Cause> {
        let request = self.http.post(self.url.clone()).headers(self.headers.clone()).body(body.to_string());
        let mut response = request.send().await.map_err(|error| self.connection_failure(error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.connection_failure(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(Cause::ReplyTooLarge);
            }
        }
        let retry_after = response::retry_after(response.headers());
        Ok(Response { status: response.status().as_u16(), retry_after, body })
    }

    fn connection_failure(&self, error: reqwest::Error) -> Cause {
        let address = self.address();
        let is_unsent = error.is_connect();
        let reason = net::root_cause(&error.without_url());
        if is_unsent { Cause::CannotConnect { address, reason } } else { Cause::ConnectionDropped { address, reason } }
    }
}

fn headers_for(endpoint: &Endpoint) -> Result<HeaderMap, Refusal> {
    let key = &endpoint.key.as_ref().ok_or(Refusal::NoKey)?.0;
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("application/json"));
    match &endpoint.dialect {
        Dialect::OpenAi { organization } => {
            headers.insert("authorization", sensitive(&format!("Bearer {key}"))?);
            if let Some(organization) = organization {
                headers.insert("openai-organization", sensitive(organization)?);
            }
        }
        Dialect::Anthropic { version } => {
            headers.insert("x-api-key", sensitive(key)?);
            headers.insert("anthropic-version", sensitive(version)?);
        }
    }
    Ok(headers)
}

fn sensitive(text: &str) -> Result<HeaderValue, Refusal> {
    let mut value = HeaderValue::from_str(text).map_err(|_| Refusal::MalformedKey)?;
    value.set_sensitive(true);
    Ok(value)
}

/// The user's URL may end in the route already.
fn url_for(endpoint: &Endpoint) -> Url {
    let route = match endpoint.dialect {
        Dialect::OpenAi { .. } => openai::ROUTE,
        Dialect::Anthropic { .. } => anthropic::ROUTE,
    };
    let base = endpoint.url.path().trim_end_matches('/').trim_end_matches(route);
    let mut url = endpoint.url.clone();
    url.set_path(&format!("{base}{route}"));
    url
}

impl Backend for Api {
    fn kind(&self) -> Choice {
        Choice::Api
    }

    fn destination(&self, model: Option<&str>) -> Result<String, Refusal> {
        let model = self.model(model).ok_or(Refusal::NoModel)?;
        Ok(format!("the api backend at {}, model {model}", self.address()))
    }

    fn credentials(&self, _: Option<&str>) -> Vec<String> {
        let mut credentials = Vec::new();
        for pair in self.url.query().unwrap_or_default().split('&') {
            if let Some((name, value)) = pair.split_once('=')
                && is_secret_name(&name.replace('-', "_"))
            {
                credentials.push(value.to_owned());
            }
        }
        if let Some(password) = self.url.password() {
            credentials.push(password.to_owned());
        }
        if let Some(key) = &self.endpoint.key {
            credentials.push(key.0.clone());
        }
        credentials
    }

    fn max_reply_tokens(&self) -> usize {
        self.endpoint.max_tokens
    }

    fn retry_policy(&self) -> RetryPolicy {
        self.endpoint.retry_policy
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(self.ask(prompt))
    }
}
