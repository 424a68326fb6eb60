//! The sub-queries of a run: one level deeper than their cell, and recorded in the trace.

use crate::llm::{Answer, Batch, Client, Refusal};
use crate::rlm::trace::Step;
use crate::session::runs::Running;
use crate::wording::clipped;

const TRACED_ANSWERS: usize = 100;
const TRACED_CHARS: usize = 2000;

pub fn ask(running: &Running, client: &Client, batch: &Batch<'_>) -> Result<Vec<Answer>, Refusal> {
    let depth = running.depth + 1;
    batch.account.budget.descend(depth)?;
    let trace = &running.solver.trace;
    let span = trace.open(*running.cell_span.lock(), depth);
    let answers = client.ask(batch);
    let used = batch.account.meter.reading();
    trace.close(span, step(batch, answers.as_deref(), used.cached), &used);
    answers
}

fn step(batch: &Batch<'_>, outcome: Result<&[Answer], &Refusal>, cached: usize) -> Step {
    let count = batch.questions.len();
    let first_prompt = batch.questions.first().map_or("", |question| question.prompt);
    let model = match batch.model {
        Some(model) => model.to_owned(),
        None => batch.account.backend.destination(None).unwrap_or_default(),
    };
    let failed = outcome.map_or(count, |answers| answers.iter().filter(|answer| answer.is_err()).count());
    let answers = match outcome {
        Ok(answers) => answers.iter().take(TRACED_ANSWERS).map(shown).collect(),
        Err(refusal) => vec![refusal.to_string()],
    };
    Step::SubQueries { prompt: clipped(first_prompt, TRACED_CHARS), model, count, failed, cached, answers }
}

fn shown(answer: &Answer) -> String {
    match answer {
        Ok(text) => clipped(text, TRACED_CHARS),
        Err(failed) => clipped(&failed.message, TRACED_CHARS),
    }
}
