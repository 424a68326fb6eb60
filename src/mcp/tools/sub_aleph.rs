//! Handing a whole question to a nested run.

use std::fmt::Write;
use std::sync::Arc;

use super::{Call, Effect, Param, Reply, Tool, context_id};
use crate::config::Limits;
use crate::llm::Meter;
use crate::session::{Error, Nested, Origin, Snapshot};
use crate::text::Text;

pub fn sub_aleph() -> Tool {
    Tool {
        name: "sub_aleph",
        summary: "Have another model answer a question about a context, with cells and sub-queries of its own.",
        detail: "It has its own variables, and a budget of 100 turns, 100 sub-queries and 300 s that also draws on the \
                 server's. If that runs out, the reply is an error that holds the partial answer.",
        effect: Effect::CallsOut,
        params: vec![
            Param::text("query").required(),
            context_id(),
            Param::text("context_slice").about("Text to use instead"),
            Param::count("max_tokens"),
            Param::count("max_depth").minor(),
        ],
        answer,
    }
}

fn answer(call: &Call<'_>) -> Result<Reply, Error> {
    let args = &call.args;
    let subject = match args.maybe_text("context_slice").filter(|slice| !slice.is_empty()) {
        Some(slice) => Snapshot::plain(Arc::new(Text::new(slice.to_owned())), 1, Origin::Loaded),
        None => call.context()?.snapshot(),
    };
    let limit = |name| args.integer(name).map(|limit| limit as usize);
    let limits = Limits { max_tokens: limit("max_tokens"), max_depth: limit("max_depth"), ..Limits::default() };
    let (nested, meter) = (Nested { question: args.text("query"), subjects: vec![subject], limits }, Meter::default());
    let responses = call.session.runs.solve_nested(&nested, &meter, call.task, &|| call.task.is_cancelled());
    call.notices.borrow_mut().extend(call.session.models.usage_notices(&meter));
    let response = responses?.remove(0);
    let mut text = match (&response.error, response.answer.as_str()) {
        (None, answer) => answer.to_owned(),
        (Some(error), "") => format!("Error: {error}"),
        (Some(error), partial) => format!("Error: {error}\nPartial answer, not final:\n{partial}"),
    };
    for (index, citation) in response.citations.iter().enumerate() {
        let heading = if index == 0 { "\nCitations, checked:" } else { "" };
        let _ = write!(text, "{heading}\n- {}: \"{}\"", citation.place, citation.snippet.trim_end());
    }
    let mut reply = Reply::text(text);
    reply.is_error = !response.success;
    Ok(reply)
}
