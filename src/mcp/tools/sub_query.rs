//! Asking another model one question.

use super::{Call, Effect, Param, Reply, Tool};
use crate::config::values::Backend;
use crate::llm::{Meter, Question};
use crate::sandbox::protocol::SubQueryOptions;
use crate::session::Error;

pub fn sub_query() -> Tool {
    Tool {
        name: "sub_query",
        summary: "Ask another model one question. It sees only prompt and context_slice. To ask about a context, use \
                  sub_query_batch(prompt, chunk_lines(100_000)) in exec_python, so the data stays out of your window.",
        detail: "The slice is sent whole or refused. A reply that is cut short or empty is an error. Good answers are \
                 cached, so repeating a call costs nothing.",
        effect: Effect::CallsOut,
        params: vec![
            Param::text("prompt").required(),
            Param::text("context_slice").about("Text for the model to read"),
            Param::text("model"),
            Param::text("schema").about("A JSON Schema that the reply must fit"),
            Param::flag("cache").or(true),
            Param::setting::<Backend>("backend"),
            Param::text("validate_regex").minor(),
            Param::count("max_retries").minor(),
            Param::text("retry_prompt").minor(),
            Param::text("context_id").unused("No context is sent; in a cell, sub_query(prompt, ctx) sends one."),
            Param::choice("format", &["markdown", "raw"]).about("Both give the bare answer").minor(),
        ],
        answer,
    }
}

fn answer(call: &Call<'_>) -> Result<Reply, Error> {
    let args = &call.args;
    let text = |name| args.maybe_text(name).filter(|text| !text.is_empty()).map(str::to_owned);
    let asking = SubQueryOptions {
        model: text("model"),
        schema: text("schema"),
        backend: text("backend"),
        validate_regex: text("validate_regex"),
        max_retries: args.integer("max_retries").map(|retries| retries as usize),
        retry_prompt: text("retry_prompt"),
        cache: args.flag("cache"),
        most_at_once: None,
    };
    let question = Question {
        prompt: args.text("prompt"),
        slice: args.maybe_text("context_slice").filter(|slice| !slice.is_empty()),
    };
    let alone =
        question.slice.is_none().then(|| "No context_slice was given, so the prompt was sent alone.".to_owned());
    let meter = Meter::default();
    let answers =
        call.session.models.ask(vec![question], &asking, None, &meter, call.task, &|| call.task.is_cancelled());
    let usage = call.session.models.usage_notices(&meter);
    call.notices.borrow_mut().extend(alone.filter(|_| !usage.is_empty()).into_iter().chain(usage));
    let answer = answers?.remove(0)?;
    Ok(Reply::text(&*answer))
}
