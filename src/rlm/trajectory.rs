//! A trace as the flat list of steps that the Python API gives.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::reply;
use super::trace::{ActionType, Span, Step};
use crate::wording::clipped;

const PROMPT_SUMMARY_CHARS: usize = 500;

#[derive(Serialize)]
struct Action<'a> {
    action_type: ActionType,
    content: &'a str,
    raw_response: &'a str,
}

/// The model call that a step comes from.
#[derive(Clone, Copy)]
struct Call<'a> {
    span: &'a Span,
    prompt: &'a str,
    reply: &'a str,
    action_type: ActionType,
}

#[derive(Default)]
struct Trajectory<'a> {
    steps: Vec<Value>,
    tokens: usize,
    cost_usd: f64,
    /// By the span of its run.
    latest_turns: HashMap<Option<usize>, Call<'a>>,
}

/// The fields of an `aleph.types.TrajectoryStep` for each turn, cell and batch.
pub fn steps<'a>(spans: impl Iterator<Item = &'a Span>) -> Vec<Value> {
    let mut trajectory = Trajectory::default();
    for span in spans {
        trajectory.add(span);
    }
    trajectory.steps
}

impl<'a> Trajectory<'a> {
    fn add(&mut self, span: &'a Span) {
        match &span.step {
            Step::Run { .. } => {}
            Step::Turn { prompt, reply, action, error, .. } => {
                self.count(span);
                let turn = Call { span, prompt, reply, action_type: *action };
                self.latest_turns.insert(span.place.parent, turn);
                // A turn that runs code is listed with each of its cells.
                if !matches!(action, ActionType::Code | ActionType::FinalVar) {
                    let content = reply::read(reply).ending.map_or(reply.clone(), |ending| ending.into_text());
                    self.push(turn, &content, json!(error.as_ref().unwrap_or(&content)));
                }
            }
            Step::Cell { code, result } => {
                if let Some(&turn) = self.latest_turns.get(&span.place.parent) {
                    self.push(turn, code, json!(result));
                }
            }
            Step::SubQueries { prompt, model, answers, .. } => {
                self.count(span);
                let result = json!({
                    "answer": answers.join("\n"),
                    "tokens_input": span.input_tokens,
                    "tokens_output": span.output_tokens,
                    "cost_usd": span.cost_usd.unwrap_or(0.0),
                    "model_used": model,
                    "depth": span.place.depth,
                });
                self.push(Call { span, prompt, reply: "", action_type: ActionType::Tool }, "sub_query", result);
            }
        }
    }

    fn count(&mut self, span: &Span) {
        self.tokens += span.input_tokens + span.output_tokens;
        self.cost_usd += span.cost_usd.unwrap_or(0.0);
    }

    fn push(&mut self, call: Call<'_>, content: &str, result: Value) {
        let action = Action { action_type: call.action_type, content, raw_response: call.reply };
        self.steps.push(json!({
            "step_number": self.steps.len() + 1,
            "depth": call.span.place.depth,
            "timestamp": call.span.timestamp,
            "prompt_tokens": call.span.input_tokens,
            "prompt_summary": clipped(call.prompt, PROMPT_SUMMARY_CHARS),
            "action": action,
            "result": result,
            "result_tokens": call.span.output_tokens,
            "cumulative_tokens": self.tokens,
            "cumulative_cost": self.cost_usd,
        }));
    }
}
