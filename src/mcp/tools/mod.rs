//! The tools.
//!
//! A [`Tool`] is the struct of its arguments. Beside them it says what it is [`About`], declares what it reads and
//! writes, and answers a [`Call`]. The [`table`] lists the tools, and a [`Request`] takes one from its name and
//! arguments to its reply.

mod call;
mod cells;
mod commands;
mod contexts;
mod evidence;
mod files;
mod hits;
mod loading;
mod notes;
mod peek;
mod ranked;
mod recipes;
mod remote;
mod request;
mod saving;
mod search;
mod settings;
mod status;
mod sub_aleph;
mod sub_query;
mod table;
mod views;

use call::Call;
pub use request::Request;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use table::list;

use super::error::ToolError;
use super::params::markers::unused;
use super::reply::Reply;
use crate::actions::Need;
use crate::session::Session;
use crate::session::scheduler::Access;

type Answer = Result<Reply, ToolError>;

trait Tool: Send + Sync {
    fn about() -> About
    where
        Self: Sized;

    /// What this call reads and writes, so that the scheduler can tell which calls it must follow.
    fn declare(&self, access: &mut Access);

    fn answer(&self, call: &Call<'_>) -> Answer;

    fn output(&self) -> Output {
        Output::Markdown
    }

    fn is_confirmed(&self) -> bool {
        false
    }

    /// For a call that loads or unloads a context: whether the variables there would be lost.
    fn discards_work(&self, _: &Session) -> bool {
        true
    }
}

struct About {
    name: &'static str,
    summary: &'static str,
    /// Added with `--tool-docs full`.
    detail: &'static str,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// Changes what Aleph holds, and nothing outside it.
    Changes,
    Discards,
    /// May send data to a model.
    CallsOut,
    /// Reaches the workspace, behind the action gates.
    Acts(Need),
}

// The enums of choices have no doc comments, since those would be added to every tool that has them.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Output {
    #[default]
    Markdown,
    Json,
    Object,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Language {
    #[default]
    Python,
}

// What every action takes after its own parameters.
#[derive(Deserialize, JsonSchema)]
struct ActionOptions {
    #[serde(default = "Output::json")]
    output: Output,
    #[serde(default)]
    confirm: bool,
    #[serde(rename = "context_id")]
    #[schemars(transform = unused("No context was read or changed by it."))]
    _context_id: Option<String>,
}

impl Output {
    fn json() -> Self {
        Self::Json
    }

    fn is_json(self) -> bool {
        self != Self::Markdown
    }
}

/// Models write an empty string for an argument that they do not mean to give.
fn non_empty(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// The keys of two objects.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
