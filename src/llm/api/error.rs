//! An error that a provider sent, and what it means for the next attempt.

use std::time::Duration;

use serde_json::Value;

use super::response::Response;
use crate::llm::fault::FaultKind;

/// Providers have no code for this, so it is told from their words.
const TOO_LONG_PHRASES: [&str; 4] = ["context length", "context size", "context window", "prompt is too long"];
const BAD_VALUE_PHRASES: [&str; 7] = ["too large", "must be", "<=", "at most", "less than", "exceed", "context length"];

#[derive(Debug, thiserror::Error)]
#[error(
    "API error {status}: {}.{}{}",
    .said.trim().trim_end_matches('.'),
    .meaning.advice(),
    .retry_after.map(|wait| format!(" The provider asks to wait {} s.", wait.as_secs())).unwrap_or_default()
)]
pub struct ApiError {
    status: u16,
    said: String,
    meaning: Meaning,
    retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
enum Meaning {
    OutOfQuota,
    TooLong,
    Throttled,
    Passing,
    Redirected,
    Unauthorized,
    NotFound,
    Rejected,
}

impl ApiError {
    /// `error` is the part of the body that describes it.
    pub(super) fn of(response: &Response, error: &Value) -> Self {
        let said = match [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str) {
            Some(said) => said.to_owned(),
            None => response.text(),
        };
        let meaning = if error["code"] == "insufficient_quota" || error["type"] == "insufficient_quota" {
            Meaning::OutOfQuota
        } else {
            Meaning::of(real_status(response, error), &said)
        };
        Self { status: response.status, said, meaning, retry_after: response.retry_after }
    }

    #[cfg(test)]
    pub fn with_status(status: u16) -> Self {
        Self::of(&Response { status, retry_after: None, body: Vec::new() }, &Value::Null)
    }

    pub fn kind(&self) -> FaultKind {
        match self.meaning {
            Meaning::TooLong => FaultKind::TooLong,
            Meaning::Throttled => FaultKind::Throttled(self.retry_after),
            Meaning::Passing => FaultKind::Passing(self.retry_after),
            Meaning::OutOfQuota | Meaning::Redirected | Meaning::Unauthorized | Meaning::NotFound => FaultKind::Setup,
            Meaning::Rejected => FaultKind::Final,
        }
    }

    /// Whether it says that the endpoint does not know this field, as opposed to its value.
    pub(super) fn refuses_field(&self, field: &str) -> bool {
        let is_about_the_value = BAD_VALUE_PHRASES.iter().any(|phrase| self.said.contains(phrase));
        matches!(self.status, 400 | 422) && self.said.contains(field) && !is_about_the_value
    }
}

/// An error inside a 200 may carry the real status.
fn real_status(response: &Response, error: &Value) -> u16 {
    match error["code"].as_u64() {
        Some(code @ 400..600) if response.is_success() => code as u16,
        _ => response.status,
    }
}

impl Meaning {
    fn of(status: u16, said: &str) -> Self {
        let said = said.to_lowercase();
        match status {
            400 | 413 | 422 | 500 if TOO_LONG_PHRASES.iter().any(|phrase| said.contains(phrase)) => Self::TooLong,
            429 | 529 => Self::Throttled,
            200..300 | 408 | 409 | 500.. => Self::Passing,
            300..=399 => Self::Redirected,
            401..=403 => Self::Unauthorized,
            404 | 405 => Self::NotFound,
            _ => Self::Rejected,
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::OutOfQuota => " The account is out of quota (insufficient_quota).",
            Self::Redirected => " Redirects are not followed: set the final URL.",
            Self::Unauthorized => " Check the API key and the account.",
            Self::NotFound => " Check the model's name, and the URL, which usually ends in /v1.",
            Self::TooLong | Self::Throttled | Self::Passing | Self::Rejected => "",
        }
    }
}
