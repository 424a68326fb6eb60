//! The loop: the model writes a cell, sees its output, and ends with a final answer.
//!
//! A [`Run`] takes one question to a [`Response`]. It reaches the model and the sandbox through a
//! [`Workbench`], keeps the conversation in a [`History`], and records each step in a [`Trace`].
//! Each round has two halves: `turn` gets the model's reply, and `act` does what it says.

mod act;
mod history;
mod prompt;
mod reply;
mod response;
pub mod trace;
mod trajectory;
mod turn;

use act::Next;
pub use history::History;
pub use prompt::{DEFAULT_SYSTEM_PROMPT, Subject};
pub use response::{Citation, Response, Stop, StopKind};
use trace::{Open, Step, Trace};

use crate::config::RunConfig;
use crate::llm::budget::Budget;
use crate::llm::{Message, Meter, Reading, TurnError};
use crate::sandbox::Outcome;
use crate::task::Task;

/// Turns in a row that did nothing, before the model is given up on.
const MOST_IDLE_TURNS: usize = 6;
/// Turns in a row whose sub-queries the budget refused.
const MOST_REFUSALS: usize = 2;

pub trait Workbench {
    /// Starts the sandbox.
    fn start(&self) -> Result<(), Stop>;
    /// `None` after a cancel.
    fn converse(&self, conversation: &[Message], meter: &Meter) -> Result<Option<String>, TurnError>;
    /// What the cell asks of other models is recorded under `span`.
    fn run(&self, code: &str, span: Open) -> Result<Ran, Stop>;
    fn variables(&self) -> Vec<String>;
    fn citations(&self) -> Vec<Citation>;
}

pub struct Ran {
    pub outcome: Outcome,
    /// What the cell gave to `FINAL`.
    pub answer: Option<String>,
    pub used: Reading,
    /// Why some of the work that the cell handed on was not done.
    pub shortfall: Option<Stop>,
}

pub struct Run<'a> {
    pub bench: &'a dyn Workbench,
    pub config: &'a RunConfig,
    pub budget: &'a Budget,
    /// It hears all that this run and those under it use.
    pub meter: &'a Meter,
    pub trace: &'a Trace,
    pub span: Open,
    pub task: &'a Task,
    pub subject: Subject,
    /// The runs that wait for this one. Each is left a turn to answer in.
    pub waiting: usize,
    pub window_tokens: Option<usize>,
}

/// What a run remembers from one turn to the next.
#[derive(Default)]
struct RunState {
    turns: usize,
    idle_turns: usize,
    refusals: usize,
    /// The latest thing that a cell showed, or else that the model said.
    partial_answer: String,
    has_output: bool,
    /// The output that the model has seen last.
    seen_output: String,
    shortfall: Option<Stop>,
    /// What went wrong in the last turn, which may be why the run gets nowhere.
    last_error: Option<String>,
    largest_turn_tokens: usize,
    longest_turn_seconds: f64,
}

impl Run<'_> {
    pub fn answer(&self, question: &str, history: &mut History) -> Response {
        let template = self.config.system_prompt.as_deref().unwrap_or(DEFAULT_SYSTEM_PROMPT);
        let system = prompt::system(template, &self.subject, question);
        history.ask(system, self.subject.description.clone(), question, self.window_tokens);

        let mut state = RunState::default();
        let response = match self.take_turns(history, &mut state) {
            Ok(answer) => self.response(answer, state.shortfall),
            // What a broken run had so far could pass for an answer.
            Err(stop) if matches!(stop.kind(), StopKind::ExecutionError | StopKind::ProviderError) => {
                self.response(String::new(), Some(stop))
            }
            Err(stop) => self.response(state.partial_answer, Some(stop)),
        };
        tracing::debug!(depth = self.span.depth, turns = state.turns, stop = ?response.error_type, "a run ended");
        let step = Step::Run {
            question: question.to_owned(),
            context: self.subject.description.clone(),
            response: response.clone(),
        };
        self.trace.close(self.span, step, &self.meter.reading());
        response
    }

    fn take_turns(&self, history: &mut History, state: &mut RunState) -> Result<String, Stop> {
        self.bench.start().map_err(|stop| self.interruption().unwrap_or(stop))?;
        loop {
            let turn = self.turn(history, state)?;
            match self.act(&turn, history.room(), state)? {
                Next::Tell(feedback) => history.add(turn.text_to_keep(), feedback),
                Next::Answer(answer) => {
                    history.close(&turn.text);
                    return Ok(answer);
                }
            }
        }
    }

    fn response(&self, answer: String, stop: Option<Stop>) -> Response {
        let status = self.budget.status();
        Response {
            success: stop.is_none(),
            answer,
            total_iterations: status.iterations_used,
            max_depth_reached: status.depth_current.max(self.span.depth),
            total_tokens: status.tokens_used,
            total_cost_usd: status.cost_used,
            wall_time_seconds: status.wall_time_used,
            citations: self.bench.citations(),
            ..stop.map(Response::stopped).unwrap_or_default()
        }
    }

    /// A spent budget or a cancel. Either explains a failure better than the failure itself.
    fn interruption(&self) -> Option<Stop> {
        match self.budget.check() {
            Err(error) => Some(error.into()),
            Ok(()) if self.task.is_cancelled() => Some(Stop::Cancelled),
            Ok(()) => None,
        }
    }

    fn open_span(&self) -> Open {
        self.trace.open(Some(self.span.id), self.span.depth)
    }
}
