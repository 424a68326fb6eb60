//! Saving contexts to a pack, and loading one.

use std::path::Path;

use serde_json::{Map, json};

use super::{Call, Effect, Param, Reply, Tool};
use crate::actions::Need;
use crate::session::Error;
use crate::wording::listed;

fn params(path: Param) -> Vec<Param> {
    vec![
        path,
        Param::text("context_id").about("Default: all"),
        Param::flag("confirm"),
        Param::choice("output", &["json", "markdown", "object"]).minor(),
        Param::text("session_id").unused("context_id names a context, and path the file."),
    ]
}

/// The path, and the one context if one is named.
fn target<'a>(call: &'a Call<'_>) -> Result<(&'a Path, Option<&'a str>), Error> {
    call.session.resources.permit_packs(call.args.flag("confirm"))?;
    Ok((Path::new(call.args.text("path")), call.args.maybe_text("context_id").filter(|&id| id != "*")))
}

pub fn save_session() -> Tool {
    Tool {
        name: "save_session",
        summary: "Save contexts to a file, with their variables, citations and tasks.",
        detail: "The file is replaced whole or not at all. Variables that are not plain data are named as skipped.",
        effect: Effect::Acts(Need::Writing),
        params: params(Param::text("path").or("aleph_session.json")),
        answer: |call| {
            let (path, id) = target(call)?;
            let saved = call.session.packs.save_pack(path, id, call.task)?;
            let path = saved.path.to_string_lossy();
            let reply = if call.wants_json() {
                let variables: Map<_, _> =
                    saved.skipped_variables.into_iter().map(|(id, names)| (id, names.into())).collect();
                Reply::json(
                    json!({"status": "success", "path": path, "saved": saved.ids, "skipped": [], "skipped_variables": variables}),
                )
            } else {
                let skipped = saved
                    .skipped_variables
                    .iter()
                    .map(|(id, names)| format!("Skipped in '{id}', as not plain data: {}.", listed(names)));
                Reply::text(format!("Saved {} to {path}.", listed(&saved.ids))).with_notices(skipped.collect())
            };
            Ok(reply.with_notices(saved.notices))
        },
    }
}

pub fn load_session() -> Tool {
    Tool {
        name: "load_session",
        summary: "Load a saved file, in place of contexts with the same ids.",
        detail: "It runs no code, and a damaged file changes nothing. If the file has one context, context_id renames it.",
        effect: Effect::Acts(Need::Reading),
        params: params(Param::text("path").required()),
        answer: |call| {
            let (path, id) = target(call)?;
            let opened = call.session.packs.load_pack(path, id, call.task)?;
            let reply = if call.wants_json() {
                let skipped: Vec<_> = opened.skipped.iter().map(|(id, why)| json!({"id": id, "error": why})).collect();
                Reply::json(json!({"status": "success", "loaded": opened.ids, "skipped": skipped}))
            } else {
                let skipped = opened.skipped.iter().map(|(id, why)| format!("Skipped '{id}': {why}."));
                Reply::text(format!("Loaded {}.", listed(&opened.ids))).with_notices(skipped.collect())
            };
            Ok(reply.with_notices(opened.notices))
        },
    }
}
