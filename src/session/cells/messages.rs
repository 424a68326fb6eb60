//! The errors and the notices of cells.

use crate::sandbox::Failure;
use crate::wording::{counted, grouped, listed};

#[derive(Debug, thiserror::Error)]
pub enum CellError {
    #[error("Blocked: get_variable('ctx') is restricted under isolated policy. Compute over it with exec_python.")]
    ContextIsolated,
    #[error("{0}")]
    VariableUnreadable(Box<Failure>),
    #[error("Variable '{name}' not found: '{context_id}' has none.")]
    NoVariables { name: String, context_id: String },
    #[error("Variable '{name}' not found. There are: {}.", listed(.known))]
    UnknownVariable { name: String, known: Vec<String> },
    #[error("'{0}' is this cell's own context. Use ctx_set() to change it.")]
    PutOwnContext(String),
    #[error("The contexts that cells made fill --max-memory. Unload some first.")]
    PutContextsFull,
    #[error("there are no host functions")]
    NoFunctions,
}

#[derive(derive_more::Display)]
pub(super) enum CellNotice<'a> {
    #[display(
        "ctx changed: helpers and tools now read the new text ({}, {}). ctx_reset() brings back the loaded one.",
        counted(*chars, "char"),
        counted(*lines, "line")
    )]
    ContextChanged { chars: usize, lines: usize },
    #[display("The context was loaded again during this cell, so its change to ctx was dropped.")]
    ChangeDropped,
    #[display("From the cancelled cell: {_0}")]
    FromCancelledCell(String),
    #[display("context '{id}' stored: {}, {}", counted(*chars, "char"), counted(*lines, "line"))]
    Stored { id: &'a str, chars: usize, lines: usize },
    #[display("and {}, which list_contexts names", counted(*_0, "other context"))]
    MoreStored(usize),
    #[display("limit left out {} of {} prompts.", grouped(*left_out), grouped(*total))]
    PromptsLeftOut { left_out: usize, total: usize },
    #[display("A sub_aleph run failed, so its .answer is partial or empty: {_0}")]
    NestedRunFailed(&'a str),
}
