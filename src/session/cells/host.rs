//! Answering what a cell asks of the session.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Cells, Functions};
use crate::analysis::rank;
use crate::config::values::Format;
use crate::llm::{Meter, Question};
use crate::rlm::{Stop, StopKind};
use crate::sandbox::protocol::{Attachment, Call, SubQueryOptions};
use crate::sandbox::{Host, HostCall};
use crate::session::citations::{CitationError, Claim, Verdict};
use crate::session::evidence::Kind;
use crate::session::{Context, Error, Nested, Origin, Snapshot};
use crate::task::Task;
use crate::text::{Text, prefix};
use crate::wording::{counted, grouped};

const MAX_STORED: usize = 5;

type Answer = Result<(Value, Attachment), Error>;

pub struct CellHost<'a> {
    pub cells: &'a Cells,
    pub context: &'a Context,
    pub snapshot: &'a Snapshot,
    pub functions: Option<Functions<'a>>,
    pub task: &'a Task,
    pub meter: Meter,
    pub notices: IndexSet<String>,
    /// Apart, so that many of these cannot worker_lru out a warning.
    pub stored: IndexSet<String>,
    /// What the cell gave to `FINAL`.
    pub answer: Option<String>,
    pub failed_run: Option<Stop>,
}

impl Host for CellHost<'_> {
    fn answer(&mut self, asked: HostCall<'_>) -> Result<(Value, Attachment), String> {
        let HostCall { call, argument, rebound, should_stop, is_cancelled, stop_clock, clock } = asked;
        let snapshot = rebound.map_or_else(|| self.snapshot.clone(), |text| self.snapshot.rebound(text));
        let value = |value: Value| (value, Attachment::None);
        let text = |text: Arc<Text>| (Value::Null, Attachment::Text(text));
        let answer = match call {
            Call::Cite { line_range, note, path } => {
                let snippet = prefix(argument.as_str(), 200_000).to_owned();
                self.cite(&Claim { snippet, lines: line_range, path, note, context_id: None }, &snapshot, should_stop)
            }
            Call::GetLoaded => Ok(text(snapshot.loaded.map_or(snapshot.text, |old| old.text.clone()))),
            Call::GetContext { id } if id == self.context.id => Ok(text(snapshot.text)),
            Call::GetContext { id } => self.cells.contexts.open(&id, self.task).map(|other| {
                self.notices.extend(other.pending_notices.take().into_iter().chain(other.stale_notice()));
                text(other.snapshot().text)
            }),
            Call::PutContext { id } => self.put(&id, argument).map(|()| value(Value::Null)),
            Call::SubQuery { lengths, left_out, asking } => {
                let before = self.meter.reading();
                let answers = self.ask(&argument, &lengths, &asking, &snapshot, is_cancelled);
                // A loop over cached answers or a dead endpoint waits for no model, and must still time out.
                let after = self.meter.reading();
                stop_clock.set(after.calls > before.calls || after.joined > before.joined);
                let skipped = || {
                    format!(
                        "limit left out {} of {} prompts.",
                        grouped(left_out),
                        grouped(lengths.len().saturating_add(left_out))
                    )
                };
                self.notices.extend((left_out > 0).then(skipped));
                answers
            }
            Call::SubAleph { question_length, texts } => {
                let calls = self.meter.reading().calls;
                let responses = self.delegate(&argument, question_length, &texts, is_cancelled);
                stop_clock.set(self.meter.reading().calls > calls);
                responses
            }
            Call::Rank { chunk_size, overlap, max_results } => {
                let passage_size = rank::PassageSize::new(chunk_size, overlap).map_err(|error| error.to_string())?;
                let query = rank::Query { words: argument.as_str(), passage_size, max_results };
                let ranked = self.cells.searcher.rank_in(&snapshot, &query, should_stop);
                ranked.map(|ranked| {
                    value(ranked.iter().map(|each| each.to_json(&snapshot.text, snapshot.base)).collect())
                })
            }
            Call::Final => {
                // A bare `except` may go on to give a second.
                self.answer.get_or_insert_with(|| argument.as_str().to_owned());
                Ok(value(Value::Null))
            }
            Call::Sql => {
                let (query, offered) = (argument.as_str().to_lowercase(), self.cells.contexts.restorable(self.task).0);
                let named = offered.iter().filter(|offer| crate::session::tables::mentions(&query, &offer.id));
                let failures = named.filter_map(|offer| self.cells.contexts.open(&offer.id, self.task).err());
                self.notices.extend(failures.map(|error| error.to_string()));
                self.cells.tables.sql(argument.as_str(), (&self.context.id, &snapshot), clock, is_cancelled).map(
                    |(rows, notes)| {
                        self.notices.extend(notes);
                        text(Arc::new(rows))
                    },
                )
            }
            Call::Budget => Ok(value(self.cells.models.budget_report())),
            Call::GetConfig => Ok(value(self.cells.models.config_report())),
            Call::SetBackend { name } => self.cells.models.set_backend(&name).map(value),
            Call::Function { name } => {
                let functions = self.functions.ok_or("there are no host functions")?;
                stop_clock.set(true);
                return Ok((Value::Null, Attachment::Bytes(functions(&name, argument.as_str())?)));
            }
        };
        answer.map_err(|error| error.to_string())
    }
}

impl CellHost<'_> {
    pub fn take_notices(&mut self) -> Vec<String> {
        let unnamed = self.stored.len().saturating_sub(MAX_STORED);
        let mut notices: Vec<String> = self.stored.drain(..).take(MAX_STORED).collect();
        if unnamed > 0 {
            notices.push(format!("and {}, which list_contexts names", counted(unnamed, "other context")));
        }
        notices.extend(self.notices.drain(..));
        notices
    }

    fn ask(
        &self,
        stream: &Text,
        lengths: &[(usize, Option<usize>)],
        asking: &SubQueryOptions,
        snapshot: &Snapshot,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Answer {
        let mut take = reader(stream);
        let questions =
            lengths.iter().map(|&(prompt, slice)| Question { prompt: take(prompt), slice: slice.map(&mut take) });
        let answers = self.cells.models.ask(
            questions.collect(),
            asking,
            Some((&self.context.id, snapshot)),
            &self.meter,
            self.task,
            is_cancelled,
        )?;
        Ok((answers.iter().map(|answer| json!(answer.as_deref())).collect(), Attachment::None))
    }

    fn delegate(
        &mut self,
        stream: &Text,
        question_length: usize,
        texts: &[(usize, bool)],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Answer {
        let mut take = reader(stream);
        let question = take(question_length);
        let subject = |&(length, is_json): &(usize, bool)| {
            let text = Arc::new(self.cells.resources.spool().join([take(length)])?);
            let mut subject = Snapshot {
                format: if is_json { Format::Json } else { Format::Text },
                ..Snapshot::plain(text, 1, Origin::Loaded)
            };
            subject.parse(false).map(|()| subject)
        };
        let nested = Nested {
            question,
            subjects: texts.iter().map(subject).collect::<Result<_, _>>()?,
            limits: Default::default(),
        };
        let responses = self.cells.runs.solve_nested(&nested, &self.meter, self.task, is_cancelled)?;
        for (kind, error) in responses.iter().filter_map(|response| response.error_type.zip(response.error.clone())) {
            self.notices.insert(format!("A sub_aleph run failed, so its .answer is partial or empty: {error}"));
            if kind != StopKind::TooDeep {
                self.failed_run = Some(Stop(kind, error));
            }
        }
        Ok((json!(responses), Attachment::None))
    }

    fn cite(
        &self,
        claim: &Claim,
        snapshot: &Snapshot,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(Value, Attachment), Error> {
        match claim.check(Kind::Exec, snapshot, should_stop)? {
            Verdict::Found(item) => {
                let lines = json!([item.lines, item.whereabouts()]);
                self.context.evidence.lock().cite(item)?;
                Ok((lines, Attachment::None))
            }
            Verdict::Elsewhere(item) => Err(CitationError::Mismatch(claim.mismatch(Some(&item))).into()),
            Verdict::Absent => Err(CitationError::Mismatch(claim.mismatch(None)).into()),
        }
    }

    fn put(&mut self, id: &str, text: Arc<Text>) -> Result<(), Error> {
        if id == self.context.id {
            return Err(Error::Refused(format!("'{id}' is this cell's own context. Use ctx_set() to change it.")));
        }
        let others = self.cells.contexts.all().into_iter().filter(|other| other.is_from_put && other.id != id);
        let held: usize =
            others.map(|other| other.snapshot().text).filter(|text| !text.is_mapped()).map(|text| text.len()).sum();
        if held as u64 > self.cells.resources.settings().max_memory {
            return Err(Error::Refused("The contexts that cells made fill --max-memory. Unload some first.".into()));
        }
        let size = format!("{}, {}", counted(text.char_count(), "char"), counted(text.line_count(), "line"));
        self.cells.contexts.put_made(id, text, self.snapshot.base)?;
        self.stored.insert(format!("context '{id}' stored: {size}"));
        Ok(())
    }
}

/// Gives the next so many chars of the stream.
fn reader<'a>(stream: &'a Text) -> impl FnMut(usize) -> &'a str {
    let mut at = 0usize;
    move |chars| {
        let start = at;
        at = at.saturating_add(chars);
        stream.chars(start..at)
    }
}
