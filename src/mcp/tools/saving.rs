//! Saving contexts to a pack, and loading one.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{About, Answer, Call, Effect, Output, Tool};
use crate::actions::Need;
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::{minor, unused};
use crate::mcp::reply::Reply;
use crate::session::Session;
use crate::session::scheduler::{Access, Part, Resource, Which};
use crate::wording::listed;

// What both tools take after the path.
#[derive(Deserialize, JsonSchema)]
struct PackOptions {
    /// Default: all
    context_id: Option<String>,
    #[serde(default)]
    confirm: bool,
    #[serde(default = "Output::json")]
    #[schemars(transform = minor)]
    output: Output,
    #[serde(rename = "session_id")]
    #[schemars(transform = unused("context_id names a context, and path the file."))]
    _session_id: Option<String>,
}

impl PackOptions {
    /// `None` for all of them.
    fn one_context(&self) -> Option<&str> {
        self.context_id.as_deref().filter(|&id| id != "*")
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SaveSession {
    #[serde(default = "usual_path")]
    path: String,
    #[serde(flatten)]
    options: PackOptions,
}

fn usual_path() -> String {
    "aleph_session.json".into()
}

impl Tool for SaveSession {
    fn about() -> About {
        About {
            name: "save_session",
            summary: "Save contexts to a file, with their variables, citations and tasks.",
            detail: "The file is replaced whole or not at all. Variables that are not plain data are named as skipped.",
            effect: Effect::Acts(Need::Writing),
        }
    }

    fn declare(&self, access: &mut Access) {
        let contexts = self.options.one_context().map_or(Which::All, Which::from);
        access.opens(contexts.clone()).writes(Resource::Files);
        for part in Part::ALL {
            access.reads(part.of(contexts.clone()));
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        call.session.resources.permit_packs(self.options.confirm)?;
        let saved = call.session.packs.save_pack(Path::new(&self.path), self.options.one_context(), call.task)?;
        let path = saved.path.to_string_lossy();
        let reply = if self.output().is_json() {
            let skipped_variables: Value = saved.skipped_variables.into_iter().collect();
            Reply::json(json!({
                "status": "success",
                "path": path,
                "saved": saved.ids,
                "skipped": [],
                "skipped_variables": skipped_variables,
            }))
        } else {
            let skipped = saved.skipped_variables.iter().map(|(id, names)| ToolNotice::VariablesSkipped { id, names });
            Reply::text(format!("Saved {} to {path}.", listed(&saved.ids))).with_notices(skipped)
        };
        Ok(reply.with_notices(saved.notices))
    }

    fn output(&self) -> Output {
        self.options.output
    }

    fn is_confirmed(&self) -> bool {
        self.options.confirm
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct LoadSession {
    path: String,
    #[serde(flatten)]
    options: PackOptions,
}

impl Tool for LoadSession {
    fn about() -> About {
        About {
            name: "load_session",
            summary: "Load a saved file, in place of contexts with the same ids.",
            detail: "It runs no code, and a damaged file changes nothing. If the file has one context, context_id \
                     renames it.",
            effect: Effect::Acts(Need::Reading),
        }
    }

    fn declare(&self, access: &mut Access) {
        match self.options.one_context() {
            Some(id) => access.reads(Resource::Files).loads(id),
            None => access.reads(Resource::Files).loads_any(),
        };
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        call.session.resources.permit_packs(self.options.confirm)?;
        let opened = call.session.packs.load_pack(Path::new(&self.path), self.options.one_context(), call.task)?;
        let reply = if self.output().is_json() {
            let skipped: Value = opened.skipped.iter().map(|(id, why)| json!({"id": id, "error": why})).collect();
            Reply::json(json!({"status": "success", "loaded": opened.ids, "skipped": skipped}))
        } else {
            let skipped = opened.skipped.iter().map(|(id, why)| ToolNotice::ContextSkipped { id, why });
            Reply::text(format!("Loaded {}.", listed(&opened.ids))).with_notices(skipped)
        };
        Ok(reply.with_notices(opened.notices))
    }

    fn output(&self) -> Output {
        self.options.output
    }

    fn is_confirmed(&self) -> bool {
        self.options.confirm
    }

    fn discards_work(&self, session: &Session) -> bool {
        session.resources.permit_packs(self.options.confirm).is_ok()
            && session.packs.can_load(Path::new(&self.path), self.options.one_context())
    }
}
