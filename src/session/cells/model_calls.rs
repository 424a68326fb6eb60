//! A cell's calls that ask a model: `sub_query` and `sub_aleph`.
//!
//! The time that they wait for a model is given back to the cell. A loop over cached answers or a dead endpoint waits
//! for no model, and must still time out.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::host::CellHost;
use super::messages::CellNotice;
use crate::config::values::Format;
use crate::llm::Question;
use crate::rlm::Stop;
use crate::sandbox::HostCall;
use crate::sandbox::protocol::SubQueryOptions;
use crate::session::{Error, Nested, Origin, Snapshot};
use crate::text::Text;

/// As in `Call::SubQuery`.
pub struct SubQueries<'a> {
    pub lengths: &'a [(usize, Option<usize>)],
    pub left_out: usize,
    pub options: &'a SubQueryOptions,
}

/// A call's argument that holds several strings, one after another.
struct Parts<'a> {
    text: &'a Text,
    chars_taken: usize,
}

impl<'a> Parts<'a> {
    fn of(text: &'a Text) -> Self {
        Self { text, chars_taken: 0 }
    }

    fn take(&mut self, chars: usize) -> &'a str {
        let start = self.chars_taken;
        self.chars_taken = start.saturating_add(chars);
        self.text.chars(start..self.chars_taken)
    }
}

impl CellHost<'_> {
    pub fn ask(&mut self, queries: &SubQueries<'_>, snapshot: &Snapshot, asked: &HostCall<'_>) -> Result<Value, Error> {
        let mut parts = Parts::of(&asked.argument);
        let mut questions = Vec::new();
        for &(prompt, slice) in queries.lengths {
            questions.push(Question { prompt: parts.take(prompt), slice: slice.map(|chars| parts.take(chars)) });
        }
        if queries.left_out > 0 {
            let total = questions.len().saturating_add(queries.left_out);
            self.notices.insert(CellNotice::PromptsLeftOut { left_out: queries.left_out, total }.to_string());
        }
        let began = Instant::now();
        let before = self.meter.reading();
        let answers = self.cells.models.ask(
            questions,
            queries.options,
            Some((&self.context.id, snapshot)),
            &self.meter,
            self.task,
            asked.is_cancelled,
        );
        let after = self.meter.reading();
        if after.calls > before.calls || after.joined > before.joined {
            asked.clock.give_back(began.elapsed());
        }
        Ok(answers?.iter().map(|answer| json!(answer.as_deref())).collect())
    }

    /// The lengths are as in `Call::SubAleph`.
    pub fn delegate(
        &mut self,
        question_length: usize,
        texts: &[(usize, bool)],
        asked: &HostCall<'_>,
    ) -> Result<Value, Error> {
        let began = Instant::now();
        let mut parts = Parts::of(&asked.argument);
        let question = parts.take(question_length);
        let mut subjects = Vec::new();
        for &(length, is_json) in texts {
            subjects.push(self.subject(parts.take(length), if is_json { Format::Json } else { Format::Text })?);
        }
        let nested = Nested { question, subjects, limits: Default::default() };
        let calls_before = self.meter.reading().calls;
        let responses = self.cells.runs.solve_nested(&nested, &self.meter, self.task, asked.is_cancelled);
        if self.meter.reading().calls > calls_before {
            asked.clock.give_back(began.elapsed());
        }
        let responses = responses?;
        for response in &responses {
            if let Some(stop) = &response.stop {
                self.note_failed_run(stop);
            }
        }
        Ok(json!(responses))
    }

    /// The context of a nested run.
    fn subject(&self, text: &str, format: Format) -> Result<Snapshot, Error> {
        let text = Arc::new(self.cells.resources.spool().join([text])?);
        let mut subject = Snapshot { format, ..Snapshot::plain(text, 1, Origin::Loaded) };
        subject.parse(false)?;
        Ok(subject)
    }

    fn note_failed_run(&mut self, error: &Stop) {
        self.notices.insert(CellNotice::NestedRunFailed(&error.to_string()).to_string());
        if !matches!(error, Stop::TooDeep(_)) {
            self.failed_run = Some(error.clone());
        }
    }
}
