//! OpenAI's chat completions, as the many compatible servers really speak them.

use serde_json::{Value, json};

use super::ApiError;
use super::response::{Response, check_finish_reason, text_of};
use crate::llm::backend::{Completion, Prompt, Usage};
use crate::llm::fault::{Cause, Fault};

pub const ROUTE: &str = "/chat/completions";

/// The name of the limit on a reply. Reasoning models refuse the first, and Ollama knows no other.
#[derive(Clone, Copy)]
pub enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

impl LimitField {
    pub fn likeliest_for(host: Option<&str>) -> Self {
        if host == Some("api.openai.com") { Self::MaxCompletionTokens } else { Self::MaxTokens }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::MaxTokens => "max_tokens",
            Self::MaxCompletionTokens => "max_completion_tokens",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::MaxTokens => Self::MaxCompletionTokens,
            Self::MaxCompletionTokens => Self::MaxTokens,
        }
    }
}

pub fn request(prompt: &Prompt<'_>, mut body: Value, limit_field: LimitField, max_tokens: usize) -> Value {
    body["messages"] = json!(prompt.messages());
    body[limit_field.name()] = max_tokens.into();
    if !prompt.stop_sequences.is_empty() {
        body["stop"] = prompt.stop_sequences.into();
    }
    body
}

pub fn read(response: &Response, max_tokens: usize) -> Result<Completion, Fault> {
    let json = response.json();
    // Gemini's compatible endpoint wraps an error in a list.
    let json = json.get(0).unwrap_or(&json);
    let choice = &json["choices"][0];
    let error = [&json["error"], &choice["error"]].into_iter().find(|error| is_filled(error));
    if !response.is_success() || error.is_some() {
        return Err(ApiError::of(response, error.unwrap_or(json)).into());
    }
    if !choice.is_object() {
        return Err(response.not_a_completion(json.get("choices").is_some()).into());
    }
    let usage = Usage::from_json(&json["usage"], &["prompt_tokens"], "completion_tokens");
    let text = answer(choice, max_tokens).map_err(|cause| Fault { cause, usage })?;
    Ok(Completion { text, usage })
}

/// Some servers send an empty `error` with every answer.
fn is_filled(error: &Value) -> bool {
    match error {
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => false,
    }
}

fn answer(choice: &Value, max_tokens: usize) -> Result<String, Cause> {
    check_finish_reason(&choice["finish_reason"], max_tokens)?;
    let message = &choice["message"];
    let words_in = |field: &str| message[field].as_str().filter(|text| !text.is_empty());
    if let Some(refusal) = words_in("refusal") {
        return Err(Cause::ModelRefused(refusal.to_owned()));
    }
    let text = text_of(&message["content"]);
    if text.trim().is_empty() {
        let has_reasoned = words_in("reasoning").or(words_in("reasoning_content")).is_some();
        return Err(if has_reasoned { Cause::OnlyReasoning } else { Cause::Empty });
    }
    Ok(text)
}
