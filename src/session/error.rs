//! Why a call failed. Each message names the cause and the way out.
//!
//! Each service has an enum of its own, and this one joins them.

use std::io;

use super::cells::CellError;
use super::citations::CitationError;
use super::contexts::ContextError;
use super::loader::LoadError;
use super::saving::SaveError;
use super::search::SearchError;
use super::settings::SettingsError;
use super::tables::QueryError;
use crate::config::ConfigError;
use crate::ingest::IngestError;
use crate::sandbox::{Cause, JobError, StartError};
use crate::workspace::PathError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The call was cancelled.")]
    Cancelled,

    // Contexts.
    #[error(transparent)]
    Context(#[from] ContextError),
    #[error(transparent)]
    Citation(#[from] CitationError),
    #[error(transparent)]
    Place(#[from] crate::text::PlaceError),

    // Loading.
    #[error("{}{}", .error, if *.kept { " The context keeps its earlier text." } else { "" })]
    Ingest { error: IngestError, kept: bool },
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("Context '{0}' is not bound to a refreshable file, folder or manifest.")]
    NotRefreshable(String),
    #[error("Refresh failed: {0}")]
    RefreshFailed(Box<Self>),
    #[error("--load {argument}: {cause}")]
    Preload { argument: String, cause: Box<Self> },

    // Searching and SQL.
    #[error(transparent)]
    Search(#[from] SearchError),
    #[error(transparent)]
    Query(#[from] QueryError),

    // Cells.
    #[error(transparent)]
    Cell(#[from] CellError),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Job(JobError),

    // Models.
    #[error(transparent)]
    Model(#[from] super::models::ModelError),
    #[error(transparent)]
    ModelRefusal(#[from] crate::llm::Refusal),
    #[error(transparent)]
    SubQuery(#[from] crate::llm::Failed),
    #[error(transparent)]
    Turn(#[from] crate::llm::TurnError),

    // Saved work.
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error("Isolated policy requires confirm=true. Ask the user first.")]
    PackUnconfirmed,

    // The workspace.
    #[error(transparent)]
    Action(#[from] crate::actions::ActionError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Remote(#[from] crate::remote::RemoteError),
    #[error("Remote servers are off. The user can start Aleph with --enable-actions --tools remote.")]
    RemoteServersOff,

    // Settings and the machine.
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error("Aleph {0}.")]
    Storage(#[from] io::Error),
}

impl From<IngestError> for Error {
    fn from(error: IngestError) -> Self {
        Self::Ingest { error, kept: false }
    }
}

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Stopped(Cause::Cancelled) => Self::Cancelled,
            JobError::Start(error) => Self::Start(error),
            error => Self::Job(error),
        }
    }
}

impl Error {
    pub fn is_unknown_context(&self) -> bool {
        matches!(self, Self::Context(ContextError::Unknown { .. }))
    }

    /// For a load that would have replaced a context.
    pub(super) fn with_context_kept(self) -> Self {
        match self {
            Self::Ingest { error, .. } => Self::Ingest { error, kept: true },
            other => other,
        }
    }
}
