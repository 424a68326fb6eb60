//! Answering what a cell asks of the session. The calls that ask a model are in `model_calls.rs`.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::messages::{CellError, CellNotice};
use super::model_calls::SubQueries;
use super::{Cells, Functions};
use crate::analysis::rank;
use crate::llm::Meter;
use crate::rlm::Stop;
use crate::sandbox::protocol::{Attachment, Call};
use crate::sandbox::{Host, HostCall, HostError};
use crate::session::citations::{CitationError, Claim, Verdict};
use crate::session::evidence::Kind;
use crate::session::tables::SqlQuery;
use crate::session::{Context, Error, Snapshot};
use crate::task::Task;
use crate::text::{Text, prefix};

/// How many of the contexts that a cell stored its reply names.
const MAX_NAMED_CONTEXTS: usize = 5;
const MAX_SNIPPET_CHARS: usize = 200_000;

pub struct CellHost<'a> {
    pub cells: &'a Cells,
    pub context: &'a Context,
    /// The context as the cell found it.
    snapshot: &'a Snapshot,
    /// The context with the text that the cell last gave it. It is kept for the sake of its indexes and tables.
    rebound: Option<(Arc<Text>, Snapshot)>,
    functions: Option<Functions<'a>>,
    pub task: &'a Task,
    pub meter: Meter,
    pub notices: IndexSet<String>,
    /// A notice for each context that the cell stored. They are apart, so that many cannot crowd out a warning.
    stored: IndexSet<String>,
    /// What the cell gave to `FINAL`.
    pub answer: Option<String>,
    pub failed_run: Option<Stop>,
}

impl Host for CellHost<'_> {
    fn answer(&mut self, asked: HostCall<'_>) -> Result<(Value, Attachment), HostError> {
        let snapshot = self.current_snapshot(asked.rebound);
        let argument = asked.argument.as_str();
        let answer = match &asked.call {
            Call::Cite { line_range, note, path } => {
                let claim = Claim {
                    snippet: prefix(argument, MAX_SNIPPET_CHARS).to_owned(),
                    lines: *line_range,
                    path: path.clone(),
                    note: note.clone(),
                    context_id: None,
                };
                value(self.cite(&claim, &snapshot, asked.should_stop)?)
            }
            Call::GetLoaded => text(snapshot.as_loaded().text.clone()),
            Call::GetContext { id } if *id == self.context.id => text(snapshot.text),
            Call::GetContext { id } => text(self.other_text(id)?),
            Call::PutContext { id } => {
                self.put(id, asked.argument.clone())?;
                value(Value::Null)
            }
            Call::SubQuery { lengths, left_out, options } => {
                let queries = SubQueries { lengths, left_out: *left_out, options };
                value(self.ask(&queries, &snapshot, &asked)?)
            }
            Call::SubAleph { question_length, texts } => value(self.delegate(*question_length, texts, &asked)?),
            Call::Rank { chunk_size, overlap, max_results } => {
                let passage_size = rank::PassageSize::new(*chunk_size, *overlap)?;
                let query = rank::Query { words: argument, passage_size, max_results: *max_results };
                let ranked = self.cells.searcher.rank(&snapshot, &query, asked.should_stop)?;
                value(ranked.iter().map(|each| each.to_json(&snapshot.text, snapshot.base)).collect())
            }
            Call::Final => {
                // A bare `except` may go on to give a second.
                self.answer.get_or_insert_with(|| argument.to_owned());
                value(Value::Null)
            }
            Call::Sql => text(self.sql(&snapshot, &asked)?),
            Call::Budget => value(self.cells.models.budget_report()),
            Call::GetConfig => value(self.cells.models.config_report()),
            Call::SetBackend { name } => value(self.cells.models.set_backend(name)?),
            Call::Function { name } => {
                let functions = self.functions.ok_or(CellError::NoFunctions)?;
                let pickle = asked.clock.stopped_during(|| functions(name, argument))?;
                (Value::Null, Attachment::Bytes(pickle))
            }
        };
        Ok(answer)
    }
}

fn value(value: Value) -> (Value, Attachment) {
    (value, Attachment::None)
}

fn text(text: Arc<Text>) -> (Value, Attachment) {
    (Value::Null, Attachment::Text(text))
}

impl<'a> CellHost<'a> {
    pub fn new(
        cells: &'a Cells,
        context: &'a Context,
        snapshot: &'a Snapshot,
        functions: Option<Functions<'a>>,
        task: &'a Task,
    ) -> Self {
        Self {
            cells,
            context,
            snapshot,
            rebound: None,
            functions,
            task,
            meter: Meter::default(),
            notices: IndexSet::new(),
            stored: IndexSet::new(),
            answer: None,
            failed_run: None,
        }
    }

    fn current_snapshot(&mut self, rebound_text: Option<&Arc<Text>>) -> Snapshot {
        let Some(text) = rebound_text else { return self.snapshot.clone() };
        self.rebound.take_if(|(known, _)| !Arc::ptr_eq(known, text));
        let (_, snapshot) = self.rebound.get_or_insert_with(|| (text.clone(), self.snapshot.rebound(text)));
        snapshot.clone()
    }

    pub fn take_notices(&mut self) -> Vec<String> {
        let unnamed = self.stored.len().saturating_sub(MAX_NAMED_CONTEXTS);
        let mut notices: Vec<String> = self.stored.drain(..).take(MAX_NAMED_CONTEXTS).collect();
        if unnamed > 0 {
            notices.push(CellNotice::MoreStored(unnamed).to_string());
        }
        notices.extend(self.notices.drain(..));
        notices
    }

    fn other_text(&mut self, id: &str) -> Result<Arc<Text>, Error> {
        let other = self.cells.contexts.open(id, self.task)?;
        self.notices.extend(other.pending_notices.take());
        self.notices.extend(other.stale_notice());
        Ok(other.snapshot().text)
    }

    fn sql(&mut self, snapshot: &Snapshot, asked: &HostCall<'_>) -> Result<Arc<Text>, Error> {
        let query = asked.argument.as_str();
        let not_restored = self.cells.tables.restore_named(query, self.task);
        self.notices.extend(not_restored.iter().map(ToString::to_string));
        let result = self.cells.tables.sql(&SqlQuery {
            text: query,
            context_id: &self.context.id,
            snapshot,
            clock: asked.clock,
            is_cancelled: asked.is_cancelled,
        })?;
        self.notices.extend(result.notices);
        Ok(Arc::new(result.rows))
    }

    fn cite(&self, claim: &Claim, snapshot: &Snapshot, should_stop: &dyn Fn() -> bool) -> Result<Value, Error> {
        match claim.check(Kind::Exec, snapshot, should_stop)? {
            Verdict::Found(item) => {
                let place = json!([item.lines, item.whereabouts()]);
                self.context.evidence.lock().cite(item)?;
                Ok(place)
            }
            Verdict::Elsewhere(item) => Err(CitationError::Mismatch(claim.mismatch(Some(&item))).into()),
            Verdict::Absent => Err(CitationError::Mismatch(claim.mismatch(None)).into()),
        }
    }

    fn put(&mut self, id: &str, text: Arc<Text>) -> Result<(), Error> {
        if id == self.context.id {
            return Err(CellError::PutOwnContext(id.to_owned()).into());
        }
        if self.heap_bytes_of_other_puts(id) as u64 > self.cells.resources.settings().max_memory {
            return Err(CellError::PutContextsFull.into());
        }
        let notice = CellNotice::Stored { id, chars: text.char_count(), lines: text.line_count() };
        self.cells.contexts.put_made(id, text, self.snapshot.base)?;
        self.stored.insert(notice.to_string());
        Ok(())
    }

    /// What the contexts that cells stored hold in memory, apart from `id`.
    fn heap_bytes_of_other_puts(&self, id: &str) -> usize {
        let others = self.cells.contexts.all().into_iter().filter(|other| other.is_from_put && other.id != id);
        let texts = others.map(|other| other.snapshot().text);
        texts.filter(|text| !text.is_mapped()).map(|text| text.len()).sum()
    }
}
