//! Reading what providers really send.

use std::time::Duration;

use serde_json::Value;

use crate::llm::backend::{Completion, Fault, FaultKind, Usage};

pub fn read(status: u16, retry_after: Option<Duration>, body: &[u8], max_tokens: usize) -> Result<Completion, Fault> {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    // Gemini's compatible endpoint wraps an error in a list.
    let json = json.get(0).unwrap_or(&json);
    let choice = &json["choices"][0];
    let error = [&json["error"], &choice["error"]].into_iter().find(|error| {
        error.as_str().is_some_and(|text| !text.is_empty())
            || error.as_object().is_some_and(|fields| !fields.is_empty())
    });
    if !(200..300).contains(&status) || error.is_some() {
        return Err(failure(status, retry_after, error.unwrap_or(json), body));
    }
    let usage = Usage::from_json(&json["usage"], &["prompt_tokens"], "completion_tokens");
    if !choice.is_object() {
        return Err(unexpected(status, body, json.get("choices").is_some()));
    }
    let completion = answer(choice, max_tokens).map(|text| Completion { text, usage });
    completion.map_err(|message| Fault { message, kind: FaultKind::Unusable, usage })
}

/// JSON that breaks off means a dropped connection. Anything else means a wrong URL.
pub fn unexpected(status: u16, body: &[u8], has_the_right_shape: bool) -> Fault {
    let is_cut = serde_json::from_slice::<Value>(body).is_err_and(|error| error.is_eof());
    let kind = if is_cut || has_the_right_shape { FaultKind::Passing(None) } else { FaultKind::Setup };
    let body = String::from_utf8_lossy(body);
    Fault::new(kind, format!("API error {status}: the reply is not a chat completion; check the URL. It was: {body}"))
}

/// Why a reply that ended for this reason is no answer, if it is none.
pub fn cut_short(reason: &Value, max_tokens: usize) -> Result<(), String> {
    match reason.as_str().unwrap_or_default().to_lowercase().as_str() {
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => Err(format!(
            "The reply was cut short by the token limit of {max_tokens} or by the model's context window \
             (finish_reason: length). Ask for less, send a smaller slice, or raise ALEPH_SUB_QUERY_MAX_TOKENS."
        )),
        reason @ ("content_filter"
        | "refusal"
        | "safety"
        | "tool_calls"
        | "error"
        | "abort"
        | "insufficient_system_resource") => {
            Err(format!("The reply was cut short by the provider (finish_reason: {reason})."))
        }
        _ => Ok(()),
    }
}

pub fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
        }
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

fn answer(choice: &Value, max_tokens: usize) -> Result<String, String> {
    let message = &choice["message"];
    cut_short(&choice["finish_reason"], max_tokens)?;
    if let Some(refusal) = message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        return Err(format!("The model refused: {refusal}"));
    }
    let text = text_of(&message["content"]);
    if text.trim().is_empty() {
        let is_filled = |field: &&str| message[field].as_str().is_some_and(|text| !text.is_empty());
        return Err(Fault::empty(["reasoning", "reasoning_content"].iter().any(is_filled)).message);
    }
    Ok(text)
}

pub fn failure(status: u16, retry_after: Option<Duration>, error: &Value, body: &[u8]) -> Fault {
    let said = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
    let said = said.map_or_else(|| String::from_utf8_lossy(body).into_owned(), str::to_owned);
    let is_out_of_quota = [&error["code"], &error["type"]].into_iter().any(|code| code == "insufficient_quota");
    let is_too_long = ["context length", "context size", "context window", "prompt is too long"]
        .iter()
        .any(|words| said.to_lowercase().contains(words));
    // An error inside a 200 may carry the real status.
    let inner = error["code"].as_u64().filter(|code| status < 300 && (400..600).contains(code));
    let (kind, advice) = match inner.unwrap_or(status.into()) {
        _ if is_out_of_quota => (FaultKind::Setup, " The account is out of quota (insufficient_quota)."),
        400 | 413 | 422 | 500 if is_too_long => (FaultKind::TooLong, ""),
        429 | 529 => (FaultKind::Throttled(retry_after), ""),
        200..300 | 408 | 409 | 500.. => (FaultKind::Passing(retry_after), ""),
        300..=399 => (FaultKind::Setup, " Redirects are not followed: set the final URL."),
        401..=403 => (FaultKind::Setup, " Check the API key and the account."),
        404 | 405 => (FaultKind::Setup, " Check the model's name, and the URL, which usually ends in /v1."),
        _ => (FaultKind::Final, ""),
    };
    let wait = retry_after.map_or(String::new(), |wait| format!(" The provider asks to wait {} s.", wait.as_secs()));
    Fault::new(kind, format!("API error {status}: {}.{advice}{wait}", said.trim().trim_end_matches('.')))
}

/// Whether an error says that the endpoint does not know this field, as opposed to its value.
pub fn refuses_field(message: &str, field: &str) -> bool {
    let is_about_the_value = ["too large", "must be", "<=", "at most", "less than", "exceed", "context length"];
    message.contains(field) && !is_about_the_value.iter().any(|words| message.contains(words))
}
