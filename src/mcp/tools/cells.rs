//! Running Python on a context, and reading its variables.

use std::sync::Arc;

use super::{Call, Effect, Param, Reply, Tool, context_id};
use crate::sandbox::Outcome;
use crate::session::Error;
use crate::text::ends;
use crate::wording::listed;

pub fn exec_python() -> Tool {
    Tool {
        name: "exec_python",
        summary: "Run sandboxed Python on a context; variables persist. Returns what is printed and the last \
                  expression. `ctx` is the text, a str. Helpers read it far faster and take no text argument: \
                  grep(re), grep_c(re), find_all(re), search(re, max_results=20), show(first, last), head(n), tail(n), \
                  chunk_lines(max_chars), extract_ips(), log_templates(), sql('SELECT … FROM ctx'), cite(quote), get_context(id), put_context(id, text). \
                  sub_query_batch(prompt, chunks, schema=None) has another model read each chunk. \
                  help() lists the rest. No files or network.",
        detail: "Import what you need: re, json, csv, collections, datetime and the like, and numpy or pandas where \
                 installed. A time-out, crash or cancel keeps the variables from before the cell. Assigning to ctx \
                 changes the text that tools and helpers read.",
        effect: Effect::CallsOut,
        params: vec![Param::text("code").required(), context_id()],
        answer: |call| render(call, call.session.cells.exec(&*call.context()?, call.args.text("code"), call.task)?),
    }
}

pub fn render(call: &Call<'_>, outcome: Outcome) -> Result<Reply, Error> {
    let Outcome { stdout, stderr, value, updated, mut notices, failure, .. } = outcome;
    let failure = failure.map(|failure| failure.to_string());
    let mut parts = Vec::new();
    let sections = [
        ("", Some(stdout.as_str())),
        ("[stderr]\n", Some(stderr.as_str())),
        (if stdout.is_empty() && stderr.is_empty() { "" } else { "=> " }, value.as_ref().map(|value| value.as_str())),
        (if stdout.is_empty() && stderr.is_empty() { "Error: " } else { "[error]\n" }, failure.as_deref()),
    ];
    for (label, content) in sections {
        let Some(content) = content.filter(|content| !content.is_empty()) else { continue };
        let is_at_line_start = parts.last().is_none_or(|last: &&str| last.ends_with('\n'));
        parts.extend([if is_at_line_start { "" } else { "\n" }, label, content]);
    }
    if !updated.is_empty() {
        notices.insert(0, format!("set: {}", listed(&updated)));
    }
    let mut reply = match parts.len() {
        0 if notices.is_empty() => Reply::text("(no output)"),
        3 if !stdout.is_empty() => Reply::of(Arc::new(stdout)),
        _ => match call.session.resources.spool().join(parts.iter().copied()) {
            Ok(whole) => Reply::of(Arc::new(whole)),
            Err(error) => {
                notices.push(format!("The output is cut: Aleph {error}."));
                Reply::text(parts.iter().map(|part| ends(part, call.room() / 5)).collect::<String>())
            }
        },
    };
    reply.is_error = failure.is_some();
    Ok(reply.with_notices(notices))
}

pub fn get_variable() -> Tool {
    Tool {
        name: "get_variable",
        summary: "Show a variable of a context's Python namespace.",
        detail: "A string comes as it is. Anything else comes as JSON if that loses nothing, or else as its repr.",
        effect: Effect::Reads,
        params: vec![Param::text("name").required(), context_id(), Param::choice("language", &["python"]).minor()],
        answer: |call| {
            Ok(Reply::of(call.session.cells.variable(&*call.context()?, call.args.text("name").trim(), call.task)?))
        },
    }
}
