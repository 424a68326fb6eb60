//! What came of a cell, and what is left afterwards.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::text::Text;
use crate::wording::{listed, size};

pub struct Outcome {
    pub stdout: Text,
    pub stderr: Text,
    pub value: Option<Text>,
    pub value_was_cut: bool,
    /// The variables that the cell made or rebound.
    pub updated: Vec<String>,
    /// The context's new text, if the cell changed it.
    pub rebound: Option<Arc<Text>>,
    /// What the reader must know besides the output, such as that a result was capped.
    pub notices: Vec<String>,
    pub failure: Option<Failure>,
    pub elapsed: Duration,
}

impl Outcome {
    /// For work that gave a value, and did nothing else.
    pub fn of_value(value: Text) -> Self {
        Self {
            stdout: Text::new(""),
            stderr: Text::new(""),
            value: Some(value),
            value_was_cut: false,
            updated: Vec::new(),
            rebound: None,
            notices: Vec::new(),
            failure: None,
            elapsed: Duration::ZERO,
        }
    }
}

pub struct Failure {
    pub cause: Cause,
    /// The traceback, or the reason for a refusal. It is empty if the worker could not give one.
    pub detail: String,
    pub aftermath: Aftermath,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The code did not run.
    Refused,
    Raised,
    TimedOut(Duration),
    Cancelled,
    OutOfMemory(u64),
    /// It gave more output than this many bytes.
    Flooded(u64),
    /// Its output could not be stored.
    Storage(String),
    Crashed(String),
    Forking,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aftermath {
    /// The worker lives, with whatever the cell had done so far.
    Kept,
    /// A checkpoint took over. It lacks the variables named here.
    RolledBack(Vec<String>),
    /// There was no checkpoint to take over.
    Lost,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused | Self::Raised => Ok(()),
            Self::TimedOut(limit) => write!(
                out,
                "Code execution exceeded {:?}s timeout. Do less in one cell, or raise the time-out.",
                limit.as_secs_f64()
            ),
            Self::Cancelled => write!(out, "The cell was cancelled."),
            Self::OutOfMemory(limit) => write!(
                out,
                "The cell passed the memory limit of {} (--max-memory). Work through the text in parts, \
                 with chunk_lines() or grep().",
                size(*limit)
            ),
            Self::Flooded(limit) => write!(out, "The cell was stopped after {} of output. Print less.", size(*limit)),
            Self::Storage(error) => write!(out, "The cell was stopped: {error}."),
            Self::Crashed(how) => write!(
                out,
                "The Python worker crashed ({how}). Native code does this on bad input, very deep recursion \
                 or too little memory."
            ),
            Self::Forking => write!(out, "The cell kept starting processes, so its sandbox was ended."),
        }
    }
}

impl Aftermath {
    pub fn is_a_loss(&self) -> bool {
        matches!(self, Self::Lost) || matches!(self, Self::RolledBack(lost) if !lost.is_empty())
    }
}

impl fmt::Display for Aftermath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kept => write!(out, "Variables are kept, with what the cell had set so far."),
            Self::RolledBack(lost) if lost.is_empty() => write!(out, "Variables are as they were before this cell."),
            Self::RolledBack(lost) => write!(
                out,
                "Variables are as they were before this cell, but these are not plain data and must be made \
                 again: {}.",
                listed(lost)
            ),
            Self::Lost => write!(out, "The variables are lost; the context's text is intact."),
        }
    }
}

impl Failure {
    /// What went wrong, without a word on what is left.
    pub fn explanation(&self) -> String {
        format!("{}\n{}", self.detail.trim_end(), self.cause).trim().to_owned()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Refused | Cause::Raised => out.write_str(&self.explanation()),
            _ => write!(out, "{} {}", self.explanation(), self.aftermath),
        }
    }
}
