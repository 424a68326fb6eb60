//! Handing a whole question to a nested run.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{About, Answer, Call, Effect, Tool, non_empty};
use crate::config::Limits;
use crate::llm::Meter;
use crate::mcp::params::markers::{default_id, minor};
use crate::mcp::reply::Reply;
use crate::rlm::Response;
use crate::session::scheduler::Access;
use crate::session::{DEFAULT_ID, Error, Nested, Origin, Snapshot};
use crate::text::Text;

#[derive(Deserialize, JsonSchema)]
pub struct SubAleph {
    query: String,
    #[serde(default = "default_id")]
    context_id: String,
    /// Text to use instead
    context_slice: Option<String>,
    max_tokens: Option<usize>,
    #[schemars(transform = minor)]
    max_depth: Option<usize>,
}

impl Tool for SubAleph {
    fn about() -> About {
        About {
            name: "sub_aleph",
            summary: "Have another model answer a question about a context, with cells and sub-queries of its own.",
            detail: "It has its own variables, and a budget of 100 turns, 100 sub-queries and 300 s that also draws \
                     on the server's. If that runs out, the reply is an error that holds the partial answer.",
            effect: Effect::CallsOut,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.asks_models();
        if non_empty(&self.context_slice).is_none() {
            access.opens(&self.context_id);
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let limits = Limits { max_tokens: self.max_tokens, max_depth: self.max_depth, ..Limits::default() };
        let nested = Nested { question: &self.query, subjects: vec![self.subject(call)?], limits };
        call.turn.end_opening();
        let meter = Meter::default();
        let responses = call.session.runs.solve_nested(&nested, &meter, call.task, &|| call.task.is_cancelled());
        call.add_notices(call.session.models.usage_notices(&meter));
        let response = responses?.remove(0);
        Ok(Reply::text(show(&response)).failed_if(!response.success))
    }
}

impl SubAleph {
    fn subject(&self, call: &Call<'_>) -> Result<Snapshot, Error> {
        let Some(slice) = non_empty(&self.context_slice) else { return Ok(call.open(&self.context_id)?.snapshot()) };
        if self.context_id != DEFAULT_ID {
            call.add_no_effect("context_id", "context_slice was used instead.");
        }
        Ok(Snapshot::plain(Arc::new(Text::new(slice.to_owned())), 1, Origin::Loaded))
    }
}

fn show(response: &Response) -> String {
    let mut text = match (&response.error, response.answer.as_str()) {
        (None, answer) => answer.to_owned(),
        (Some(error), "") => format!("Error: {error}"),
        (Some(error), partial) => format!("Error: {error}\nPartial answer, not final:\n{partial}"),
    };
    if !response.citations.is_empty() {
        text += "\nCitations, checked:";
    }
    for citation in &response.citations {
        let _ = write!(text, "\n- {}: \"{}\"", citation.place, citation.snippet.trim_end());
    }
    text
}
