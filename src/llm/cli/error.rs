//! Why a CLI that ran gave no answer.

use std::process::ExitStatus;

use serde_json::Value;

use crate::config::values::Backend as Choice;
use crate::llm::fault::FaultKind;

/// The CLIs have no code for a bad set-up, so it is told from their words.
const SETUP_PHRASES: [&str; 4] = ["login", "logged in", "auth", "api key"];

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error("CLI error ({}): {reason}", shown(.status))]
    Explained { status: ExitStatus, reason: Reason },
    #[error("CLI error ({}): {cli} gave no answer. It printed: {printed}", shown(.status))]
    Unexplained { status: ExitStatus, cli: Choice, printed: String },
}

/// What a CLI's output says went wrong.
#[derive(Debug, derive_more::Display)]
pub enum Reason {
    #[display("{_0}")]
    Said(String),
    #[display("The reply was cut short, at a token limit or by a refusal. Ask for less.")]
    CutShort,
    #[display("The prompt or the reply was cut short by a token limit. Send a smaller slice.")]
    TokenLimit,
    #[display("The reply was cut short, because gemini took its repetition for a loop.")]
    LoopDetected,
}

impl Reason {
    pub fn said_in(message: &Value) -> Option<Self> {
        Some(Self::Said(message.as_str()?.to_owned()))
    }
}

impl CliError {
    /// None is worth a retry, since the CLI has done its own.
    pub fn kind(&self) -> FaultKind {
        match self {
            Self::Explained { reason: Reason::CutShort, .. } => FaultKind::Unusable,
            Self::Explained { reason: Reason::Said(words), .. } | Self::Unexplained { printed: words, .. }
                if is_about_the_setup(words) =>
            {
                FaultKind::Setup
            }
            _ => FaultKind::Final,
        }
    }
}

fn is_about_the_setup(words: &str) -> bool {
    let words = words.to_lowercase();
    SETUP_PHRASES.iter().any(|phrase| words.contains(phrase))
}

fn shown(status: &ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exit {code}"),
        None => status.to_string(),
    }
}
