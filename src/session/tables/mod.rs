//! `sql()`: running a cell's query on the tables of the contexts, in a job worker.
//!
//! [`naming`] finds the tables that a query names, [`prepare`] makes each readable for DuckDB, and [`Tables`] runs
//! the query and explains a failure.

mod naming;
mod prepare;

use std::fmt;
use std::sync::Arc;

use naming::{Ambiguity, Name, QueryWords, TableCandidate};
pub use prepare::PreparedTables;
use prepare::{Prepared, TableFault};

use super::{Contexts, Error, Resources, Snapshot};
use crate::sandbox::protocol::Attachment;
use crate::sandbox::protocol::job::{Table, Work};
use crate::sandbox::{Cause, Clock, JobError, WorkOrder};
use crate::task::Task;
use crate::text::Text;
use crate::wording::listed;

/// A query, and the cell that asks it.
pub(super) struct SqlQuery<'a> {
    pub text: &'a str,
    pub context_id: &'a str,
    pub snapshot: &'a Snapshot,
    pub clock: &'a Clock,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub(super) struct SqlResult {
    /// Encoded for a cell.
    pub rows: Text,
    pub notices: Vec<String>,
}

/// A failed query, with all that could help to mend it.
#[derive(Debug, thiserror::Error)]
pub struct QueryError {
    faults: Vec<QueryFault>,
    known_tables: Vec<String>,
    notices: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum QueryFault {
    #[error(transparent)]
    Ambiguous(Ambiguity),
    #[error("The table {name} cannot be read: {fault}")]
    Unreadable { name: String, fault: TableFault },
    #[error(transparent)]
    Job(JobError),
}

#[derive(derive_more::Display)]
enum TableNotice<'a> {
    #[display("ctx is the first {sheet}; the others go by their names.")]
    FirstSheet { sheet: String },
    #[display("{table}: {note}")]
    HowItWasRead { table: &'a Name, note: &'a str },
}

impl fmt::Display for QueryError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in &self.faults {
            writeln!(out, "{fault}")?;
        }
        if self.known_tables.is_empty() {
            write!(out, "Tables: none.")?;
        } else {
            write!(out, "Tables: {}.", listed(&self.known_tables))?;
        }
        for notice in &self.notices {
            write!(out, "\n{notice}")?;
        }
        Ok(())
    }
}

/// What is gathered for a query before it runs.
#[derive(Default)]
struct Plan {
    tables: Vec<Table>,
    /// One for each table.
    files: Vec<Attachment>,
    notices: Vec<String>,
    /// A word may be a column's name and not a table's, so these count only if the query fails.
    faults: Vec<QueryFault>,
}

pub struct Tables {
    resources: Resources,
    contexts: Arc<Contexts>,
}

impl Tables {
    pub(super) fn new(resources: Resources, contexts: Arc<Contexts>) -> Self {
        Self { resources, contexts }
    }

    /// Restores the saved contexts that a query names, and gives the errors of those that could not be.
    pub(super) fn restore_named(&self, query: &str, task: &Task) -> Vec<Error> {
        let words = QueryWords::of(query);
        let saved = self.contexts.restorable(task).contexts;
        let named = saved.iter().filter(|context| words.mention(&context.id));
        named.filter_map(|context| self.contexts.open(&context.id, task).err()).collect()
    }

    pub(super) fn sql(&self, query: &SqlQuery<'_>) -> Result<SqlResult, Error> {
        let candidates = self.candidates(query);
        let Plan { tables, files, notices, mut faults } = self.plan(&QueryWords::of(query.text), &candidates);
        let order = WorkOrder {
            work: Work::Sql { query: query.text.to_owned(), tables },
            inputs: files,
            clock: query.clock,
            is_cancelled: query.is_cancelled,
        };
        match self.resources.jobs.run(&order) {
            Ok(output) => return Ok(SqlResult { rows: output.value, notices }),
            // The clock is the cell's, which reports its own time-out.
            Err(JobError::Stopped(Cause::Cancelled | Cause::TimedOut(_))) => return Err(Error::Cancelled),
            Err(JobError::Start(error)) => return Err(error.into()),
            // The faults say why the table is missing.
            Err(JobError::UnknownTable(_)) if !faults.is_empty() => {}
            Err(error) => faults.push(QueryFault::Job(error)),
        }
        let known_tables = candidates.iter().map(TableCandidate::shown).collect();
        Err(QueryError { faults, known_tables, notices }.into())
    }

    fn candidates(&self, query: &SqlQuery<'_>) -> Vec<TableCandidate> {
        let mut candidates = naming::candidates(&["ctx", query.context_id], query.snapshot.clone(), None);
        for other in self.contexts.all() {
            if other.id != query.context_id {
                candidates.extend(naming::candidates(&[&other.id], other.snapshot(), Some(&other)));
            }
        }
        candidates
    }

    fn plan(&self, words: &QueryWords, candidates: &[TableCandidate]) -> Plan {
        let assignment = naming::assign(candidates, words);
        let faults = assignment.ambiguities.into_iter().map(QueryFault::Ambiguous).collect();
        let mut plan = Plan { faults, ..Plan::default() };
        for (candidate, names) in candidates.iter().zip(assignment.names) {
            let Some(&name) = names.first() else { continue };
            match prepare::open(&candidate.snapshot, &candidate.unit, self.resources.spool()) {
                Ok((prepared, file)) => {
                    plan.notices.extend(notices_on(candidate, name, &prepared, words));
                    let names = names.iter().map(|name| name.0.clone()).collect();
                    plan.tables.push(Table { names, reading: prepared.reading.clone() });
                    plan.files.push(Attachment::Descriptor(file.into()));
                }
                Err(fault) => plan.faults.push(QueryFault::Unreadable { name: name.to_string(), fault }),
            }
        }
        plan
    }
}

/// What the reply must say about a table that the query calls `name`.
fn notices_on(candidate: &TableCandidate, name: &Name, prepared: &Prepared, words: &QueryWords) -> Vec<String> {
    let mut notices = Vec::new();
    let text = &candidate.snapshot.text;
    if name.0 == ["ctx"]
        && text.pages().len() > 1
        && let Some(sheet) = text.page_at(candidate.unit.lines.start)
    {
        notices.push(TableNotice::FirstSheet { sheet: sheet.to_string() }.to_string());
    }
    for note in prepared.notes(|column| words.mention(column)) {
        notices.push(TableNotice::HowItWasRead { table: name, note: &note }.to_string());
    }
    if let Some(other) = &candidate.other_context {
        notices.extend(other.pending_notices.take());
        notices.extend(other.stale_notice());
    }
    notices
}
