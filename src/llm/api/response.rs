//! An HTTP response, and the parts of it that read the same in both dialects.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::llm::fault::Cause;

/// Today's form of an HTTP date, and the two older ones that a client must still read.
const DATE_FORMATS: [&str; 3] = ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];
const LENGTH_REASONS: [&str; 4] = ["length", "max_tokens", "model_length", "model_context_window_exceeded"];
const INTERRUPTION_REASONS: [&str; 7] =
    ["content_filter", "refusal", "safety", "tool_calls", "error", "abort", "insufficient_system_resource"];

pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// `null` if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// JSON that breaks off means a dropped connection. Any other shape than the right one means a wrong URL.
    pub fn not_a_completion(&self, has_the_right_shape: bool) -> Cause {
        let breaks_off = serde_json::from_slice::<Value>(&self.body).is_err_and(|error| error.is_eof());
        Cause::NotACompletion { status: self.status, body: self.text(), may_pass: breaks_off || has_the_right_shape }
    }
}

/// Refuses a reply that ended for this reason before it was whole.
pub fn check_finish_reason(reason: &Value, max_tokens: usize) -> Result<(), Cause> {
    let reason = reason.as_str().unwrap_or_default().to_lowercase();
    if LENGTH_REASONS.contains(&reason.as_str()) {
        return Err(Cause::TokenLimit(max_tokens));
    }
    if INTERRUPTION_REASONS.contains(&reason.as_str()) {
        return Err(Cause::CutByProvider(reason));
    }
    Ok(())
}

/// A message's content is a string or a list of parts.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
        }
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let milliseconds = header("retry-after-ms").and_then(|text| text.parse::<f64>().ok());
    if let Some(wait) = milliseconds.and_then(|count| Duration::try_from_secs_f64(count / 1000.0).ok()) {
        return Some(wait);
    }
    let text = header("retry-after")?;
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => time_until(text, Timestamp::now()),
    }
}

/// Zero for a date that has passed.
fn time_until(http_date: &str, now: Timestamp) -> Option<Duration> {
    let date = DATE_FORMATS.iter().find_map(|format| DateTime::strptime(format, http_date).ok())?;
    let wait = Offset::UTC.to_datetime(now).duration_until(date);
    Some(wait.try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_an_http_date_is_read() {
        let now: Timestamp = "2027-01-04T08:00:00Z".parse().unwrap();
        for date in ["Mon, 04 Jan 2027 08:00:07 GMT", "Monday, 04-Jan-27 08:00:07 GMT", "Mon Jan  4 08:00:07 2027"] {
            assert_eq!(time_until(date, now), Some(Duration::from_secs(7)), "{date}");
        }
        assert_eq!(time_until("Sun, 03 Jan 2027 08:00:00 GMT", now), Some(Duration::ZERO));
        assert_eq!(time_until("soon", now), None);
    }
}
