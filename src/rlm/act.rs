//! Doing what a reply says: running its cells, or judging its final answer.

use super::prompt::{Correction, Shown};
use super::reply::{self, Ending};
use super::trace::Step;
use super::turn::Turn;
use super::{Ran, Run, RunState, Stop};
use crate::wording::clipped;

/// The output of one turn may fill one in this many parts of the conversation.
const PARTS_OF_ROOM: usize = 4;
const MIN_OUTPUT_CHARS: usize = 100;
const MAX_PARTIAL_ANSWER_CHARS: usize = 4000;
const MAX_ERROR_CHARS: usize = 600;

pub(super) enum Next {
    Tell(String),
    Answer(String),
}

impl From<Correction<'_>> for Next {
    fn from(correction: Correction<'_>) -> Self {
        Self::Tell(correction.to_string())
    }
}

struct CellResult {
    shown: Shown,
    answer: Option<String>,
    was_refused_by_budget: bool,
}

impl Run<'_> {
    pub(super) fn act(&self, turn: &Turn, room: usize, state: &mut RunState) -> Result<Next, Stop> {
        let Turn { text, reply } = turn;
        // The model has now seen why a nested run failed. What the budget refused stays undone.
        state.shortfall.take_if(|stop| !stop.is_over_budget());
        if !reply.cells.is_empty() {
            state.idle_turns = 0;
            return self.run_cells(&reply.cells, reply.ending.is_some(), room, state);
        }
        state.idle_turns += 1;
        let variables = self.bench.variables();
        let is_variable = |name: &str| name == self.subject.variable || variables.iter().any(|known| known == name);
        Ok(match &reply.ending {
            None if text.is_empty() => Correction::EmptyReply.into(),
            None => {
                if !state.has_output {
                    state.partial_answer.clone_from(text);
                }
                Correction::NoAction.into()
            }
            Some(Ending::Variable(name)) => self.run_cells(&[format!("FINAL({name})")], false, room, state)?,
            Some(Ending::Bare(name)) if is_variable(name) => Correction::VariableAsAnswer(name).into(),
            Some(Ending::Bare(words)) if reply::is_code(words, is_variable) => Correction::CodeAsAnswer.into(),
            Some(Ending::Bare(words) | Ending::Quoted(words)) if words.trim().is_empty() => {
                Correction::EmptyAnswer.into()
            }
            Some(Ending::Bare(words) | Ending::Quoted(words)) => Next::Answer(words.clone()),
        })
    }

    /// Runs them in order, until one fails or gives the answer.
    /// `has_guessed` says that the reply gave an answer beside its cells, before it could see their output.
    fn run_cells(
        &self,
        cells: &[String],
        mut has_guessed: bool,
        room: usize,
        state: &mut RunState,
    ) -> Result<Next, Stop> {
        let limit = self.output_limit(room, cells.len());
        let mut feedback = Vec::new();
        let mut output = String::new();
        let mut was_refused = false;
        let mut cells_to_run = cells.iter();
        for code in &mut cells_to_run {
            let CellResult { shown, answer, was_refused_by_budget } = self.run_cell(code, limit, state)?;
            was_refused |= was_refused_by_budget;
            output += shown.result().unwrap_or_default();
            feedback.push(shown.feedback(self.config.output_feedback));
            if shown.error.is_some() {
                break;
            }
            let Some(answer) = answer else { continue };
            let has_unseen_output = !output.is_empty() && output != state.seen_output;
            if has_unseen_output && reply::is_a_guess(&answer, &cells.join("\n"), &output) {
                has_guessed = true;
                break;
            }
            return Ok(Next::Answer(answer));
        }
        if cells_to_run.next().is_some() {
            feedback.push(Correction::BlocksSkipped.to_string());
        }
        if has_guessed {
            feedback.push(Correction::UnseenOutput.to_string());
        }
        state.refusals = if was_refused { state.refusals + 1 } else { 0 };
        state.seen_output = output;
        Ok(Next::Tell(feedback.join("\n")))
    }

    /// How many characters each of a turn's cells may show.
    fn output_limit(&self, room: usize, cells: usize) -> usize {
        let configured = match self.config.max_output_chars.map(usize::try_from) {
            Some(Ok(chars @ 1..)) => chars,
            _ => usize::MAX,
        };
        configured.min(room / PARTS_OF_ROOM / cells).max(MIN_OUTPUT_CHARS)
    }

    fn run_cell(&self, code: &str, output_limit: usize, state: &mut RunState) -> Result<CellResult, Stop> {
        self.task.report(format!("turn {}: running a cell", state.turns));
        let span = self.open_span();
        let ran = self.bench.run(code, span).map_err(|stop| self.interruption().unwrap_or(stop))?;
        let Ran { outcome, answer, used, shortfall } = ran;
        let shown = Shown::of(outcome, output_limit);
        self.meter.absorb(&used);
        self.trace.close(span, Step::Cell { code: code.to_owned(), result: shown.clone() }, &used);

        let was_refused_by_budget = shortfall.as_ref().is_some_and(Stop::is_over_budget);
        // Calls that got through make up for an earlier shortfall.
        if shortfall.is_some() || used.calls > 0 {
            state.shortfall = shortfall;
        }
        if let Some(result) = shown.result() {
            state.partial_answer = clipped(result, MAX_PARTIAL_ANSWER_CHARS);
            state.has_output = true;
        }
        let last_line_of_error = shown.error.as_deref().and_then(|error| error.lines().last());
        state.last_error = last_line_of_error.map(|line| clipped(line, MAX_ERROR_CHARS));
        Ok(CellResult { shown, answer, was_refused_by_budget })
    }
}
