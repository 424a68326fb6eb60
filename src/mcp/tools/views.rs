//! The group `contexts`: maps, diffs and manifests, and loading again.

use std::fmt::Write;

use serde_json::json;

use super::{Call, Effect, Param, Reply, Tool, context_id, contexts, merged, output};
use crate::actions::Need;
use crate::session::{Error, Input, LoadOptions, Loaded, Manifest};
use crate::wording::{counted, grouped};

pub const MANIFEST_ID: &str = "workspace";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "chunk_context",
            summary: "Map a context into overlapping chunks of characters, for peek_context.",
            detail: "The cuts are those of chunk() in a cell.",
            effect: Effect::Reads,
            params: vec![Param::between("chunk_size", 1, i64::MAX).or(2000), Param::count("overlap"), context_id()],
            answer: chunks,
        },
        Tool {
            name: "diff_contexts",
            summary: "Show a unified diff of two contexts, with the true totals.",
            detail: "If finding the shortest diff takes over half of the time-out, a longer one is given.",
            effect: Effect::Reads,
            params: vec![
                Param::text("a").required(),
                Param::text("b").required(),
                Param::count("context_lines").or(3),
                Param::between("max_lines", 1, 1_000_000).or(400),
                Param::choice("output", &["markdown", "text"]).minor(),
            ],
            answer: compare,
        },
        Tool {
            name: "refresh_context",
            summary: "Load a context again from its file, folder or manifest.",
            detail: "Variables, evidence and notes are kept.",
            effect: Effect::Acts(Need::Reading),
            params: vec![context_id(), Param::flag("confirm"), output()],
            answer: |call| {
                Ok(loaded(
                    call,
                    call.session.refresh(&*call.session.contexts.open(call.context_id(), call.task)?, call.task)?,
                ))
            },
        },
        Tool {
            name: "load_workspace_manifest",
            summary: "Load a list of the workspace's files, with languages and sizes but no contents.",
            detail: "It leaves out what .gitignore names, and the usual folders of dependencies and builds.",
            effect: Effect::Acts(Need::Reading),
            params: vec![
                Param::list("paths"),
                Param::text("context_id").or(MANIFEST_ID),
                Param::between("max_files", 1, i64::MAX).or(2000),
                Param::flag("include_hidden"),
                Param::flag("confirm"),
                output(),
            ],
            answer: |call| {
                let mut roots: Vec<_> = call.args.strings("paths").into_iter().map(Into::into).collect();
                roots.extend(roots.is_empty().then(|| ".".into()));
                let (max_files, include_hidden) = (call.args.count("max_files"), call.args.flag("include_hidden"));
                let asked = Manifest { roots, max_files, include_hidden, ..Manifest::default() };
                Ok(loaded(
                    call,
                    call.session.load(call.context_id(), Input::Manifest(asked), &LoadOptions::default(), call.task)?,
                ))
            },
        },
    ]
}

fn loaded(call: &Call<'_>, loaded: Loaded) -> Reply {
    if !call.wants_json() {
        return contexts::loaded_as(call, call.context_id(), loaded);
    }
    let (text, (binding, _)) = (&loaded.snapshot.text, contexts::binding(&loaded.snapshot, &call.session.settings()));
    let repeated = ["workspace_root", "roots", "file_count", "truncated"]
        .into_iter()
        .filter_map(|key| Some((key, binding.get(key)?.clone())));
    let (repeated, note) = (repeated.collect(), Some(loaded.notices.join(" ")).filter(|note| !note.is_empty()));
    let object = json!({"status": "success", "context_id": call.context_id(), "binding": binding, "note": note, "size_chars": text.char_count(), "size_lines": text.line_count()});
    Reply::json(merged(object, repeated))
}

fn chunks(call: &Call<'_>) -> Result<Reply, Error> {
    let (snapshot, size) = (call.context()?.snapshot(), call.args.count("chunk_size"));
    let overlap = if call.args.has("overlap") { call.args.count("overlap") } else { 200.min(size / 2) };
    let step = size
        .checked_sub(overlap)
        .filter(|&step| step > 0)
        .ok_or(Error::Refused("overlap must be < chunk_size.".into()))?;
    let (text, chars) = (&snapshot.text, snapshot.text.char_count());
    let count = if chars == 0 { 0 } else { chars.saturating_sub(size).div_ceil(step) + 1 };
    let mut map =
        format!("{} of up to {} chars; chunk N starts at N × {step}.", counted(count, "chunk"), grouped(size));
    for index in 0..count {
        if map.len() + 300 > call.room() {
            let _ = write!(map, "\n… and {} more", grouped(count - index));
            break;
        }
        let (start, end) = (index * step, (index * step).saturating_add(size).min(chars));
        let place = text.place(text.line_at(text.char_start(start)));
        let _ = write!(map, "\n{index}: start={start}, end={end}, from line {}", place.label(snapshot.base));
    }
    Ok(Reply::text(map))
}

fn compare(call: &Call<'_>) -> Result<Reply, Error> {
    let [a, b] = ["a", "b"].map(|name| call.args.text(name));
    let text_of = |id| {
        let context =
            call.context_named(id).map_err(|error| Error::Refused(format!("Context '{id}' not found. {error}")));
        context.map(|context| context.snapshot().text)
    };
    let (old, new) = (text_of(a)?, text_of(b)?);
    if old.as_str() == new.as_str() {
        return Ok(Reply::text(format!("Contexts '{a}' and '{b}' are identical.")));
    }
    let diff =
        call.session.searcher.diff(&old, &new, call.args.count("context_lines"), call.args.count("max_lines"))?;
    let totals = format!("{} removed, {} added.", counted(diff.removed, "line"), grouped(diff.added));
    let (cut, advice) = if diff.is_cut { ("... (diff truncated)\n", " max_lines shows more.") } else { ("", "") };
    Ok(Reply::text(format!("--- context:{a}\n+++ context:{b}\n{}{cut}", diff.shown))
        .with_notices(vec![totals + advice]))
}
