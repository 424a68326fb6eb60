//! Running Python on a context, and reading its variables.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{About, Answer, Call, Effect, Language, Tool};
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::{default_id, minor};
use crate::mcp::reply::Reply;
use crate::sandbox::Outcome;
use crate::session::scheduler::{Access, CellCode};
use crate::text::ends;

/// Output that cannot be kept has up to four sections. One more share of the room is left for their labels.
const SHARES_OF_ROOM: usize = 5;

#[derive(Deserialize, JsonSchema)]
pub struct ExecPython {
    code: String,
    #[serde(default = "default_id")]
    context_id: String,
}

impl Tool for ExecPython {
    fn about() -> About {
        About {
            name: "exec_python",
            summary: "Run sandboxed Python on a context; variables persist. Returns what is printed and the last \
                      expression. `ctx` is the text, a str. Helpers read it far faster and take no text argument: \
                      grep(re), grep_c(re), find_all(re), search(re, max_results=20), show(first, last), head(n), \
                      tail(n), chunk_lines(max_chars), extract_ips(), log_templates(), sql('SELECT … FROM ctx'), \
                      cite(quote), get_context(id), put_context(id, text). \
                      sub_query_batch(prompt, chunks, schema=None) has another model read each chunk. \
                      help() lists the rest. No files or network.",
            detail: "Import what you need: re, json, csv, collections, datetime and the like, and numpy or pandas \
                     where installed. A time-out, crash or cancel keeps the variables from before the cell. Assigning \
                     to ctx changes the text that tools and helpers read.",
            effect: Effect::CallsOut,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.runs_cell(&self.context_id, CellCode::of(&self.code));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.visit(&self.context_id)?;
        let outcome = call.session.cells.exec(&context, &self.code, call.task)?;
        Ok(render(call, outcome))
    }
}

pub fn render(call: &Call<'_>, outcome: Outcome) -> Reply {
    let Outcome { stdout, stderr, value, updated, mut notices, failure, .. } = outcome;
    let failure = failure.map(|failure| failure.to_string());
    if !updated.is_empty() {
        notices.insert(0, ToolNotice::VariablesSet(&updated).to_string());
    }
    let value = value.as_ref().map_or("", |value| value.as_str());
    let error = failure.as_deref().unwrap_or_default();
    let has_only_stdout = stderr.is_empty() && value.is_empty() && error.is_empty();
    let reply = if !has_only_stdout {
        join(call, &labelled(stdout.as_str(), stderr.as_str(), value, error), &mut notices)
    } else if stdout.is_empty() && notices.is_empty() {
        Reply::text("(no output)")
    } else {
        Reply::of(Arc::new(stdout))
    };
    reply.failed_if(failure.is_some()).with_notices(notices)
}

/// The pieces of the reply: each section that is not empty, after its label and on a line of its own.
fn labelled<'a>(stdout: &'a str, stderr: &'a str, value: &'a str, error: &'a str) -> Vec<&'a str> {
    let has_printed = !stdout.is_empty() || !stderr.is_empty();
    let value_label = if has_printed { "=> " } else { "" };
    let error_label = if has_printed { "[error]\n" } else { "Error: " };
    let mut pieces: Vec<&str> = Vec::new();
    for (label, content) in [("", stdout), ("[stderr]\n", stderr), (value_label, value), (error_label, error)] {
        if content.is_empty() {
            continue;
        }
        if pieces.last().is_some_and(|last| !last.ends_with('\n')) {
            pieces.push("\n");
        }
        pieces.extend([label, content]);
    }
    pieces
}

fn join(call: &Call<'_>, pieces: &[&str], notices: &mut Vec<String>) -> Reply {
    match call.session.resources.spool().join(pieces.iter().copied()) {
        Ok(whole) => Reply::of(Arc::new(whole)),
        Err(error) => {
            notices.push(ToolNotice::OutputCut(error).to_string());
            let room = call.room() / SHARES_OF_ROOM;
            Reply::text(pieces.iter().map(|piece| ends(piece, room)).collect::<String>())
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct GetVariable {
    name: String,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default, rename = "language")]
    #[schemars(transform = minor)]
    _language: Language,
}

impl Tool for GetVariable {
    fn about() -> About {
        About {
            name: "get_variable",
            summary: "Show a variable of a context's Python namespace.",
            detail: "A string comes as it is. Anything else comes as JSON if that loses nothing, or else as its repr.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.runs_cell(&self.context_id, CellCode::default());
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.visit(&self.context_id)?;
        Ok(Reply::of(call.session.cells.variable(&context, self.name.trim(), call.task)?))
    }
}
