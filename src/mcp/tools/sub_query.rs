//! Asking another model one question.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{About, Answer, Call, Effect, Tool, non_empty};
use crate::config::values::Backend;
use crate::llm::{Meter, Question};
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::{minor, suggests, unused, yes};
use crate::mcp::reply::Reply;
use crate::sandbox::protocol::SubQueryOptions;
use crate::session::scheduler::Access;

#[derive(Deserialize, JsonSchema)]
pub struct SubQuery {
    prompt: String,
    /// Text for the model to read
    context_slice: Option<String>,
    model: Option<String>,
    /// A JSON Schema that the reply must fit
    schema: Option<String>,
    #[serde(default = "yes")]
    cache: bool,
    #[schemars(transform = suggests::<Backend>)]
    backend: Option<String>,
    #[schemars(transform = minor)]
    validate_regex: Option<String>,
    #[schemars(transform = minor)]
    max_retries: Option<usize>,
    #[schemars(transform = minor)]
    retry_prompt: Option<String>,
    #[serde(rename = "context_id")]
    #[schemars(transform = unused("No context is sent; in a cell, sub_query(prompt, ctx) sends one."))]
    _context_id: Option<String>,
    /// Both give the bare answer
    #[serde(default, rename = "format")]
    #[schemars(transform = minor)]
    _format: AnswerFormat,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum AnswerFormat {
    #[default]
    Markdown,
    Raw,
}

impl Tool for SubQuery {
    fn about() -> About {
        About {
            name: "sub_query",
            summary: "Ask another model one question. It sees only prompt and context_slice. To ask about a context, \
                      use sub_query_batch(prompt, chunk_lines(100_000)) in exec_python, so the data stays out of your \
                      window.",
            detail: "The slice is sent whole or refused. A reply that is cut short or empty is an error. Good answers \
                     are cached, so repeating a call costs nothing.",
            effect: Effect::CallsOut,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.asks_models();
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let slice = non_empty(&self.context_slice);
        let question = Question { prompt: &self.prompt, slice };
        let models = &call.session.models;
        let meter = Meter::default();
        let is_cancelled = || call.task.is_cancelled();
        let answers = models.ask(vec![question], &self.options(), None, &meter, call.task, &is_cancelled);
        let usage = models.usage_notices(&meter);
        if slice.is_none() && !usage.is_empty() {
            call.add_notice(ToolNotice::PromptSentAlone);
        }
        call.add_notices(usage);
        let answer = answers?.remove(0)?;
        Ok(Reply::text(&*answer))
    }
}

impl SubQuery {
    fn options(&self) -> SubQueryOptions {
        let given = |text| non_empty(text).map(str::to_owned);
        SubQueryOptions {
            model: given(&self.model),
            schema: given(&self.schema),
            backend: given(&self.backend),
            validate_regex: given(&self.validate_regex),
            max_retries: self.max_retries,
            retry_prompt: given(&self.retry_prompt),
            cache: self.cache,
            most_at_once: None,
        }
    }
}
