//! Why a whole batch or a backend was refused, before its first call.

use std::io;
use std::path::PathBuf;

use super::budget::{OverBudget, TooDeep};
use crate::config::values::Backend as Choice;
use crate::net::root_cause;
use crate::wording::size;

/// An error of code that the caller supplied.
pub type ForeignError = Box<dyn std::error::Error + Send + Sync>;

const NO_KEY: &str = "No API key found for sub-queries (API key not found). Set ALEPH_SUB_QUERY_API_KEY and \
    ALEPH_SUB_QUERY_MODEL in the server's environment or its --env-file, with ALEPH_SUB_QUERY_URL if it is not \
    OpenAI; a local server takes any key. OPENAI_API_KEY is sent only to OpenAI or OPENAI_BASE_URL, and \
    MIMO_API_KEY only to MiMo or that URL.";

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    // The backend.
    #[error("{NO_KEY} Or install one of the CLIs codex, gemini, claude or aider.")]
    NoBackend,
    #[error("{NO_KEY}")]
    NoKey,
    #[error("The API key holds a line break, a curly quote or another character that no key has. Correct it.")]
    MalformedKey,
    #[error("No model configured. Set ALEPH_SUB_QUERY_MODEL, or pass model=.")]
    NoModel,
    #[error("model must be a model's name: letters, digits and - _ . : / @ [ ].")]
    MalformedModel,
    #[error("CLI backend '{0}' not found on the server's PATH. Install it, or choose another backend.")]
    CliNotFound(Choice),
    #[error("Cannot read '{}': {reason}. Correct the file.", .path.display())]
    UnreadableCliSettings { path: PathBuf, reason: String },
    #[error("Codex has no profile '{0}'. Correct its name, or leave it out.")]
    UnknownCodexProfile(String),
    #[error("The Codex setting '{0}' has a value that cannot be passed on. Correct it in config.toml.")]
    UnusableCodexSetting(String),
    #[error("The session cannot be shared (ALEPH_SUB_QUERY_HTTP_HOST and _PORT). {0}")]
    CannotShare(ForeignError),

    // The batch.
    #[error("schema is not a valid JSON Schema: {0}.")]
    InvalidSchema(String),
    #[error(transparent)]
    Regex(ForeignError),
    #[error(
        "A prompt of {} is over the {} that {destination} takes, so nothing was sent. \
         Cut the slice with chunk_lines().",
        size(*.bytes as u64),
        size(*.limit as u64)
    )]
    PromptTooLarge { bytes: usize, limit: usize, destination: String },
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error(transparent)]
    TooDeep(#[from] TooDeep),
    #[error("The sub-queries were cancelled. Those that were sent will be cached.")]
    Cancelled,

    // The machine.
    #[error("HTTP cannot start: {}.", root_cause(.0))]
    HttpClient(reqwest::Error),
    #[error("Model calls cannot start: {0}.")]
    Runtime(#[from] io::Error),
}
