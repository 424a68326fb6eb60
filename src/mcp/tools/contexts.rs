//! Listing and unloading contexts.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{About, Answer, Call, Effect, Output, Tool};
use crate::config::Settings;
use crate::mcp::params::markers::default_id;
use crate::mcp::reply::Reply;
use crate::session::scheduler::{Access, Part, Which};
use crate::session::{Context, Offers, Restorable, Snapshot};
use crate::wording::counted;

#[derive(Deserialize, JsonSchema)]
pub struct ListContexts {
    #[serde(default = "Output::json")]
    output: Output,
}

impl Tool for ListContexts {
    fn about() -> About {
        About {
            name: "list_contexts",
            summary: "List the contexts and their sizes.",
            detail: "Contexts named output-N hold the whole of recent replies that were cut.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.opens(Which::All);
        if self.output.is_json() {
            access.reads(Part::Evidence.of(Which::All)).reads(Part::CallCount.of(Which::All));
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let live = call.session.contexts.all();
        let Offers { contexts: restorable, notices } = call.session.contexts.restorable(call.task);
        let reply = if self.output.is_json() {
            Reply::json(list_json(&live, &restorable, &call.session.settings()))
        } else {
            Reply::text(list_text(&live, &restorable))
        };
        Ok(reply.with_notices(live.iter().filter_map(|context| context.stale_notice())).with_notices(notices))
    }

    fn output(&self) -> Output {
        self.output
    }
}

fn list_json(live: &[Arc<Context>], restorable: &[Restorable], settings: &Settings) -> Value {
    let mut items: Vec<Value> = live.iter().map(|context| item(context, settings)).collect();
    items.extend(restorable.iter().map(restorable_item));
    json!({"count": items.len(), "items": items})
}

fn list_text(live: &[Arc<Context>], restorable: &[Restorable]) -> String {
    let mut lines = vec![counted(live.len() + restorable.len(), "context")];
    lines.extend(live.iter().map(|context| row(context)));
    lines.extend(restorable.iter().map(restorable_row));
    lines.join("\n- ")
}

pub fn row(context: &Context) -> String {
    let snapshot = context.snapshot();
    let from = snapshot.source.as_ref().map_or(String::new(), |source| format!(", from {}", source.shown));
    let changed = if context.change_notice().is_some() { ", changed by a cell" } else { "" };
    format!("'{}': {}{from}{changed}", context.id, snapshot.size())
}

fn restorable_row(Restorable { id, chars, from, .. }: &Restorable) -> String {
    let from = from.as_ref().map_or(String::new(), |from| format!(", from {from}"));
    format!("'{id}': {}{from}; kept from earlier, and loaded on first use", counted(*chars, "char"))
}

fn item(context: &Context, settings: &Settings) -> Value {
    let snapshot = context.snapshot();
    json!({
        "id": context.id,
        "chars": snapshot.text.char_count(),
        "lines": snapshot.text.line_count(),
        "iterations": context.calls(),
        "evidence": context.evidence.lock().items().len(),
        "workspace_binding": binding(&snapshot, settings),
        "workspace_binding_summary": binding_summary(&snapshot),
    })
}

fn restorable_item(Restorable { id, chars, lines, from, variables }: &Restorable) -> Value {
    json!({"id": id, "chars": chars, "lines": lines, "kept": true, "from": from, "variables": variables})
}

/// The file that a context came from, or null.
pub fn binding(snapshot: &Snapshot, settings: &Settings) -> Value {
    snapshot.source.as_ref().map_or(Value::Null, |source| source.binding(&settings.root.path))
}

pub fn binding_summary(snapshot: &Snapshot) -> Option<String> {
    snapshot.source.as_ref().map(|source| format!("{}:{}", source.kind_name(), source.shown))
}

#[derive(Deserialize, JsonSchema)]
pub struct UnloadContext {
    #[serde(default = "default_id")]
    context_id: String,
}

impl Tool for UnloadContext {
    fn about() -> About {
        About {
            name: "unload_context",
            summary: "Drop a context, with its variables and evidence.",
            detail: "A cell that has run on it for 5 s is ended. The file that it came from is not touched.",
            effect: Effect::Discards,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.unloads(&self.context_id);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        call.session.contexts.unload(&self.context_id)?;
        Ok(Reply::text(format!("Context '{}' unloaded.", self.context_id)))
    }
}
