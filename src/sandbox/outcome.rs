//! What came of a cell, and what is left afterwards.
//!
//! An [`Outcome`] has the cell's output, and perhaps a [`Failure`]: the [`Cause`], and the [`Aftermath`] for the
//! variables.

use std::fmt;
use std::process::ExitStatus;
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

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    /// The traceback, or the reason for a refusal. It is empty if the worker could not give one.
    pub detail: String,
    pub aftermath: Aftermath,
}

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Cause {
    /// The code did not run. The failure's detail says why.
    #[display("")]
    Refused,
    #[display("")]
    Raised,
    #[display("Code execution exceeded {:?}s timeout. Do less in one cell, or raise the time-out.", _0.as_secs_f64())]
    TimedOut(Duration),
    #[display("The cell was cancelled.")]
    Cancelled,
    #[display(
        "The cell passed the memory limit of {} (--max-memory). Work through the text in parts, \
         with chunk_lines() or grep().",
        size(*_0)
    )]
    OutOfMemory(u64),
    /// It gave more output than this many bytes.
    #[display("The cell was stopped after {} of output. Print less.", size(*_0))]
    Flooded(u64),
    /// Its output could not be stored, for the reason that the system gave.
    #[display("The cell was stopped: {_0}.")]
    Storage(String),
    #[display(
        "The Python worker crashed ({_0}). Native code does this on bad input, very deep recursion \
         or too little memory."
    )]
    Crashed(Crash),
    #[display("The cell kept starting processes, so its sandbox was ended.")]
    Forking,
}

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Crash {
    #[display("it was killed")]
    Killed,
    #[display("{_0}")]
    Exited(ExitStatus),
    /// It lives, but its channel gave this error.
    #[display("{_0}")]
    Unresponsive(String),
    #[display("it closed its connection")]
    Disconnected,
    #[display("its result is garbled")]
    GarbledResult,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Aftermath {
    /// The worker lives, with whatever the cell had done so far.
    Kept,
    /// A checkpoint took over. It lacks the variables named here.
    RolledBack(Vec<String>),
    /// The checkpoint was lost too, and the last save took over. It lacks the variables named here.
    BackAtLastSave(Vec<String>),
    /// There was neither a checkpoint nor a save to take over.
    Lost,
}

impl Aftermath {
    pub fn is_a_loss(&self) -> bool {
        match self {
            Self::Kept => false,
            Self::RolledBack(lost) => !lost.is_empty(),
            Self::BackAtLastSave(_) | Self::Lost => true,
        }
    }
}

impl fmt::Display for Aftermath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kept => write!(out, "Variables are kept, with what the cell had set so far."),
            Self::RolledBack(lost) if lost.is_empty() => write!(out, "Variables are as they were before this cell."),
            Self::RolledBack(lost) => write!(
                out,
                "Variables are as they were before this cell, but these could not be copied and must be made \
                 again: {}.",
                listed(lost)
            ),
            Self::BackAtLastSave(lost) => {
                write!(out, "Variables are as they were at the last save, so later changes are lost.")?;
                if !lost.is_empty() {
                    write!(out, " Make these again: {}.", listed(lost))?;
                }
                Ok(())
            }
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
