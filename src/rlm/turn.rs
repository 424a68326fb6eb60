//! Getting the model's next reply, within the budget and its window.

use std::time::Instant;

use super::reply::{self, Ending, Reply};
use super::trace::{ActionType, Step};
use super::{History, MOST_IDLE_TURNS, MOST_REFUSALS, Run, RunState, Stop, prompt};
use crate::llm::{FaultKind, Meter, TurnError};

/// The model is warned when the tokens or the time would not last for this many of its largest turns.
const TURNS_OF_WARNING: usize = 3;

pub(super) struct Turn {
    /// Empty, if the reply was empty or cut short.
    pub text: String,
    pub reply: Reply,
}

impl Turn {
    fn read(text: String, history: &History) -> Self {
        let mut reply = reply::read(&text);
        let only_quotes_output = reply.is_untagged && reply.ending.is_some() && history.has_shown(&reply.cells[0]);
        if only_quotes_output {
            reply.cells.clear();
        }
        Self { text, reply }
    }

    /// Without what follows the last cell, which may be output that the model made up.
    pub fn text_to_keep(&self) -> &str {
        if self.reply.cells.is_empty() { &self.text } else { self.text[..self.reply.cells_end].trim_end() }
    }

    fn action(&self) -> ActionType {
        match &self.reply.ending {
            _ if !self.reply.cells.is_empty() => ActionType::Code,
            Some(Ending::Variable(_)) => ActionType::FinalVar,
            Some(_) => ActionType::Final,
            None => ActionType::Continue,
        }
    }
}

impl Run<'_> {
    pub(super) fn turn(&self, history: &mut History, state: &mut RunState) -> Result<Turn, Stop> {
        self.begin_turn(state)?;
        self.task.report(format!("turn {}: waiting for the model", state.turns));
        history.append(&self.budget_line(state));
        history.compact(&self.bench.variables());

        let span = self.open_span();
        let meter = Meter::default();
        let started = Instant::now();
        let outcome = self.converse_within_window(history, &meter);
        let used = meter.reading();
        self.meter.absorb(&used);
        if used.calls == 0 {
            self.budget.return_turn();
        }
        state.largest_turn_tokens = state.largest_turn_tokens.max(used.usage.tokens());
        state.longest_turn_seconds = state.longest_turn_seconds.max(started.elapsed().as_secs_f64());
        state.last_error = outcome.as_ref().err().map(TurnError::to_string);

        let text = match &outcome {
            Ok(Some(text)) => text.clone(),
            Ok(None) | Err(_) => String::new(),
        };
        let turn = Turn::read(text, history);
        let step = Step::Turn {
            number: state.turns,
            prompt: history.last().to_owned(),
            reply: turn.text.clone(),
            action: turn.action(),
            error: state.last_error.clone(),
        };
        self.trace.close(span, step, &used);
        match outcome {
            Ok(Some(_)) | Err(TurnError { kind: FaultKind::Unusable, .. }) => Ok(turn),
            Ok(None) => Err(self.interruption().unwrap_or(Stop::Cancelled)),
            Err(error) => Err(error.into()),
        }
    }

    /// Counts the turn, or says why there will be none.
    fn begin_turn(&self, state: &mut RunState) -> Result<(), Stop> {
        if let Some(stop) = self.interruption() {
            return Err(stop);
        }
        if state.refusals >= MOST_REFUSALS
            && let Some(shortfall) = state.shortfall.take()
        {
            return Err(shortfall);
        }
        if state.idle_turns >= MOST_IDLE_TURNS {
            return Err(Stop::Idle { last_error: state.last_error.take() });
        }
        if !self.budget.take_turn(self.waiting) {
            return Err(Stop::OutOfTurns { last_error: state.last_error.take() });
        }
        state.turns += 1;
        Ok(())
    }

    fn budget_line(&self, state: &RunState) -> String {
        let turns_with_this = self.budget.turns_left().map(|left| left.saturating_sub(self.waiting) + 1);
        let has_few_tokens = |left| left / TURNS_OF_WARNING < state.largest_turn_tokens;
        let has_little_time = |left| left / (TURNS_OF_WARNING as f64) < state.longest_turn_seconds;
        let is_nearly_out = turns_with_this == Some(1)
            || self.budget.tokens_left().is_some_and(has_few_tokens)
            || self.budget.seconds_left().is_some_and(has_little_time);
        prompt::budget_left(self.budget, turns_with_this, is_nearly_out)
    }

    /// Shrinks the conversation for as long as the provider finds it too long.
    fn converse_within_window(&self, history: &mut History, meter: &Meter) -> Result<Option<String>, TurnError> {
        loop {
            let outcome = self.bench.converse(&history.conversation(), meter);
            let is_too_long = matches!(outcome, Err(TurnError { kind: FaultKind::TooLong, .. }));
            if !is_too_long || !history.shrink(&self.bench.variables()) {
                return outcome;
            }
        }
    }
}
