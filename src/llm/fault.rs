//! Why one call gave no answer.
//!
//! A [`Fault`] has a [`Cause`], which words it, and the cause has a [`FaultKind`], which decides what happens next.
//! A cause may quote a provider, and so a key: it leaves this module only as text with the secrets hidden.

use std::io;
use std::time::Duration;

use super::api::{ApiError, MAX_REPLY_MIB};
use super::backend::Usage;
use super::budget::OverBudget;
use super::cli::CliError;
use super::refusal::{ForeignError, Refusal};
use crate::config::values::Backend as Choice;
use crate::wording::grouped;

pub struct Fault {
    pub cause: Cause,
    /// What the failed attempt cost all the same.
    pub usage: Option<Usage>,
}

impl<C: Into<Cause>> From<C> for Fault {
    fn from(cause: C) -> Self {
        Self { cause: cause.into(), usage: None }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    // Aleph did not send it, or did not wait for it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("Not sent, since the calls before it all failed.")]
    EarlierCallsFailed,
    #[error("{failure} It was not retried. {obstacle}")]
    NotRetried { failure: Box<Self>, obstacle: Box<Self> },
    #[error("The request was stopped before its reply came. Ask again.")]
    Stopped,
    #[error(
        "{backend} timeout after {}s. Send less, or raise it with configure(sub_query_timeout=...) or \
         --sub-query-timeout.",
        .limit.as_secs_f64()
    )]
    TimedOut { backend: &'static str, limit: Duration },

    // The model replied, but with no answer.
    #[error("The model's reply was empty.")]
    Empty,
    #[error("The model's reply was empty but for its reasoning. Ask again, or use another model.")]
    OnlyReasoning,
    #[error("The model refused: {0}")]
    ModelRefused(String),
    #[error(
        "The reply was cut short by the token limit of {0} or by the model's context window \
         (finish_reason: length). Ask for less, send a smaller slice, or raise ALEPH_SUB_QUERY_MAX_TOKENS."
    )]
    TokenLimit(usize),
    #[error("The reply was cut short by the provider (finish_reason: {0}).")]
    CutByProvider(String),
    #[error(
        "The prompt was cut: the provider counted {} tokens for {} characters, so it dropped most of them. \
         Send smaller slices, or raise the model's context length (for Ollama, OLLAMA_CONTEXT_LENGTH).",
        grouped(*.tokens),
        grouped(*.chars)
    )]
    PromptCut { tokens: usize, chars: usize },

    // An API.
    #[error("Cannot connect to {address}: {reason}. Check the URL, and that the server is running.")]
    CannotConnect { address: String, reason: String },
    #[error("The connection to {address} dropped: {reason}.")]
    ConnectionDropped { address: String, reason: String },
    #[error("API error: the reply is over {MAX_REPLY_MIB} MiB.")]
    ReplyTooLarge,
    #[error("API error {status}: the reply is not a chat completion; check the URL. It was: {body}")]
    NotACompletion { status: u16, body: String, may_pass: bool },
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The endpoint has another name for the limit on tokens, which the next attempt uses.
    #[error(transparent)]
    WrongLimitField(ApiError),

    // A CLI or a function.
    #[error("CLI error: running {cli} failed: {error}.")]
    CannotRun { cli: Choice, error: io::Error },
    #[error(transparent)]
    Cli(#[from] CliError),
    #[error(transparent)]
    Function(ForeignError),
}

impl Cause {
    pub fn kind(&self) -> FaultKind {
        match self {
            Self::OverBudget(_) => FaultKind::OverBudget,
            Self::Refused(_) | Self::EarlierCallsFailed | Self::CannotRun { .. } => FaultKind::Setup,
            Self::Stopped | Self::TimedOut { .. } | Self::ReplyTooLarge | Self::Function(_) => FaultKind::Final,
            Self::Empty | Self::OnlyReasoning | Self::ModelRefused(_) => FaultKind::Unusable,
            Self::TokenLimit(_) | Self::CutByProvider(_) => FaultKind::Unusable,
            Self::PromptCut { .. } => FaultKind::TooLong,
            Self::CannotConnect { .. } => FaultKind::Unsent,
            Self::ConnectionDropped { .. } | Self::NotACompletion { may_pass: true, .. } => FaultKind::Passing(None),
            Self::NotACompletion { may_pass: false, .. } => FaultKind::Setup,
            Self::WrongLimitField(_) => FaultKind::Corrected,
            Self::NotRetried { obstacle, .. } => obstacle.kind(),
            Self::Api(error) => error.kind(),
            Self::Cli(error) => error.kind(),
        }
    }

    /// The limit that kept the call, or its retry, from being sent.
    pub fn over_budget(&self) -> Option<&OverBudget> {
        match self {
            Self::OverBudget(error) => Some(error),
            Self::NotRetried { obstacle, .. } => obstacle.over_budget(),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// Asking the same again would fail the same way.
    Final,
    /// The model answered, but with nothing, or was cut short.
    Unusable,
    /// The prompt does not fit the model's window.
    TooLong,
    /// Aleph did not send it.
    OverBudget,
    /// Any other prompt will probably fail too, as with a wrong key.
    Setup,
    /// The request never reached a model, so it is not a call.
    Unsent,
    /// Worth another try, after the wait that the provider asked for, if it did.
    Passing(Option<Duration>),
    /// The same, and all calls should slow down.
    Throttled(Option<Duration>),
    /// The request was refused for its form, which the backend has now corrected. It is not a call.
    Corrected,
}

impl FaultKind {
    pub fn is_a_call(self) -> bool {
        !matches!(self, Self::Unsent | Self::Corrected)
    }
}

/// The cause of a failed turn, with the secrets hidden.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct TurnError {
    pub kind: FaultKind,
    pub message: String,
}

impl From<Refusal> for TurnError {
    fn from(refusal: Refusal) -> Self {
        let kind = if matches!(refusal, Refusal::OverBudget(_)) { FaultKind::OverBudget } else { FaultKind::Setup };
        Self { kind, message: refusal.to_string() }
    }
}
