//! Loading, listing and unloading contexts.

use std::path::Path;

use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, context_id};
use crate::actions::Need;
use crate::config::Settings;
use crate::config::values::{self, Format};
use crate::mcp::reply::room_for;
use crate::session::{Context, Error, Input, LoadOptions, Loaded, Restorable, Snapshot};
use crate::wording::{counted, grouped};

pub fn load_file() -> Tool {
    Tool {
        name: "load_file",
        summary: "Load a file of any size (text, PDF, Office, HTML, Parquet, compressed), archive, folder or glob as \
 one context, outside your window, and profile it. Needs --enable-actions.",
        detail: "A relative path starts at the workspace root. format=text loads a document's source. The context is a snapshot, with CRLF turned into LF. \
                 Loading the same file again keeps the variables; other data under the same id starts afresh.",
        effect: Effect::Acts(Need::Reading),
        params: vec![
            Param::text("path").required(),
            context_id(),
            format(),
            Param::text("encoding").about("If not UTF-8 and without a BOM, e.g. windows-1252"),
            line_number_base(),
            Param::flag("confirm"),
        ],
        answer: |call| {
            Ok(loaded(
                call,
                call.session.load(
                    call.context_id(),
                    Input::Path(Path::new(call.args.text("path"))),
                    &options(call)?,
                    call.task,
                )?,
            ))
        },
    }
}

pub fn load_context() -> Tool {
    Tool {
        name: "load_context",
        summary: "Store the given text as a context.",
        detail: "The text is kept exactly as given. It replaces a context of the same id.",
        effect: Effect::Changes,
        params: vec![
            Param::text("content"),
            context_id(),
            format(),
            line_number_base(),
            Param::text("context").about("Another name for content").minor(),
        ],
        answer: |call| {
            let content = match (call.args.maybe_text("content"), call.args.maybe_text("context")) {
                (Some(_), Some(_)) => Err("context is another name for content; give one. The name is context_id."),
                (content, alias) => content.or(alias).ok_or("content is required. For a file, use load_file."),
            };
            let content = content.map_err(|mistake| Error::Refused(mistake.into()))?;
            Ok(loaded(call, call.session.load(call.context_id(), Input::Text(content), &options(call)?, call.task)?))
        },
    }
}

fn format() -> Param {
    Param::setting::<Format>("format").or("auto")
}

fn line_number_base() -> Param {
    Param::between("line_number_base", 0, 1).or(1).minor()
}

fn options<'a>(call: &'a Call<'_>) -> Result<LoadOptions<'a>, Error> {
    Ok(LoadOptions {
        format: call.args.setting("format", values::choice)?.unwrap_or_default(),
        base: call.args.count("line_number_base"),
        encoding: call.args.maybe_text("encoding"),
        ..LoadOptions::default()
    })
}

fn loaded(call: &Call<'_>, loaded: Loaded) -> Reply {
    loaded_as(call, call.context_id(), loaded)
}

pub fn loaded_as(call: &Call<'_>, id: &str, Loaded { snapshot, notices }: Loaded) -> Reply {
    let (size, base) = (snapshot.size(), snapshot.base);
    let tokens = grouped(snapshot.text.char_count() / 4);
    let heading = format!("Context loaded '{id}': {size}, ~{tokens} tokens (line numbers {base}-based).");
    // The model has just written a short text itself.
    let is_known = snapshot.source.is_none() && snapshot.text.len() < 2000;
    let used = heading.len() + 1 + room_for(&notices).min(500);
    let profile = if is_known { String::new() } else { call.session.searcher.profile(&snapshot, used).text };
    Reply::text(format!("{heading}\n{profile}").trim_end()).with_notices(notices)
}

pub fn list_contexts() -> Tool {
    Tool {
        name: "list_contexts",
        summary: "List the contexts and their sizes.",
        detail: "Contexts named output-N hold the whole of recent replies that were cut.",
        effect: Effect::Reads,
        params: vec![Param::choice("output", &["json", "markdown", "object"])],
        answer: list,
    }
}

fn list(call: &Call<'_>) -> Result<Reply, Error> {
    let (contexts, (offered, fault)) = (call.session.contexts.all(), call.session.contexts.restorable(call.task));
    let notices = contexts.iter().filter_map(|context| context.stale_notice()).chain(fault).collect();
    let reply = if call.wants_json() {
        let kept = |Restorable { id, chars, lines, from, variables }| json!({"id": id, "chars": chars, "lines": lines, "kept": true, "from": from, "variables": variables});
        let live = contexts.iter().map(|context| item(context, &call.session.settings()));
        let items: Vec<Value> = live.chain(offered.into_iter().map(kept)).collect();
        Reply::json(json!({"count": items.len(), "items": items}))
    } else {
        let kept = offered.iter().map(|Restorable { id, chars, from, .. }| {
            let from = from.as_ref().map_or(String::new(), |from| format!(", from {from}"));
            format!("'{id}': {}{from}; kept from earlier, and loaded on first use", counted(*chars, "char"))
        });
        let rows: Vec<String> =
            contexts.iter().map(|context| row(context)).chain(kept).map(|row| format!("\n- {row}")).collect();
        Reply::text(counted(rows.len(), "context") + &rows.concat())
    };
    Ok(reply.with_notices(notices))
}

pub fn row(context: &Context) -> String {
    let snapshot = context.snapshot();
    let from = snapshot.source.as_ref().map_or(String::new(), |source| format!(", from {}", source.shown));
    let changed = context.change_notice().map_or("", |_| ", changed by a cell");
    format!("'{}': {}{from}{changed}", context.id, snapshot.size())
}

fn item(context: &Context, settings: &Settings) -> Value {
    let snapshot = context.snapshot();
    let (binding, summary) = binding(&snapshot, settings);
    json!({
        "id": context.id,
        "chars": snapshot.text.char_count(),
        "lines": snapshot.text.line_count(),
        "iterations": context.calls(),
        "evidence": context.evidence.lock().items().len(),
        "workspace_binding": binding,
        "workspace_binding_summary": summary,
    })
}

/// The file that a context came from, in full and in short.
pub fn binding(snapshot: &Snapshot, settings: &Settings) -> (Value, Value) {
    snapshot.source.as_ref().map_or((Value::Null, Value::Null), |source| {
        (source.binding(&settings.root.path), format!("{}:{}", source.kind_name(), source.shown).into())
    })
}

pub fn unload_context() -> Tool {
    Tool {
        name: "unload_context",
        summary: "Drop a context, with its variables and evidence.",
        detail: "A cell that is running on it is cancelled. The file that it came from is not touched.",
        effect: Effect::Discards,
        params: vec![context_id()],
        answer: |call| {
            call.session.contexts.unload(call.context_id())?;
            Ok(Reply::text(format!("Context '{}' unloaded.", call.context_id())))
        },
    }
}
