//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::ApiError;
use super::response::{Response, check_finish_reason, text_of};
use crate::llm::backend::{Completion, Message, Prompt, Usage};
use crate::llm::fault::Fault;

pub const ROUTE: &str = "/messages";

pub fn request(prompt: &Prompt<'_>, mut body: Value, max_tokens: usize) -> Value {
    let (system, turns): (Vec<_>, Vec<_>) = prompt.messages().into_iter().partition(|message| message.role == "system");
    let mut system: Vec<Value> = system.iter().map(text_block).collect();
    let mut turns: Vec<Value> = turns.iter().map(|message| json!(message)).collect();
    // The next turn starts with all of this one. A sub-query is never sent twice, and a cache write costs extra.
    if let Some(message) = prompt.conversation.last()
        && let Some(last_turn) = turns.last_mut()
    {
        last_turn["content"] = json!([text_block(message)]);
        mark_for_caching(&mut last_turn["content"][0]);
        if let Some(last_block) = system.last_mut() {
            mark_for_caching(last_block);
        }
    }
    body["messages"] = turns.into();
    body["max_tokens"] = max_tokens.into();
    if !system.is_empty() {
        body["system"] = system.into();
    }
    if !prompt.stop_sequences.is_empty() {
        body["stop_sequences"] = prompt.stop_sequences.into();
    }
    body
}

fn text_block(message: &Message) -> Value {
    json!({"type": "text", "text": message.content})
}

fn mark_for_caching(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

pub fn read(response: &Response, max_tokens: usize) -> Result<Completion, Fault> {
    let json = response.json();
    if !response.is_success() || json["error"].is_object() {
        return Err(ApiError::of(response, &json["error"]).into());
    }
    if !json["content"].is_array() {
        return Err(response.not_a_completion(false).into());
    }
    let usage = Usage::from_anthropic_json(&json["usage"]);
    check_finish_reason(&json["stop_reason"], max_tokens).map_err(|cause| Fault { cause, usage })?;
    Ok(Completion { text: text_of(&json["content"]), usage })
}
