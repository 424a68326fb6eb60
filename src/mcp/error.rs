//! Why a tool failed: the session refused, or the arguments do not fit together.

use crate::analysis::rank::PassageSizeError;
use crate::mcp::params::ArgumentError;
use crate::remote::ContentError;
use crate::session;
use crate::wording::counted;

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error(transparent)]
    Session(session::Error),
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    #[error("Aleph hit a bug in this call. The contexts are intact; try another way.")]
    Panicked,

    // Loading.
    #[error("content is required. For a file, use load_file.")]
    NoContent,
    #[error("context is another name for content; give one. The name is context_id.")]
    ContentGivenTwice,

    // Reading.
    #[error("pattern is required.")]
    EmptyPattern,
    #[error("page shows one whole page. Give either page, or start and end.")]
    PageWithRange,
    #[error("overlap must be < chunk_size.")]
    OverlapTooLarge,
    #[error(transparent)]
    PassageSize(PassageSizeError),
    #[error("Context '{id}' not found. {cause}")]
    NotComparable { id: String, cause: Box<session::Error> },
    #[error("start_line is past the end: '{path}' has {}.", counted(*.lines, "line"))]
    StartPastEnd { path: String, lines: usize },

    // Notes and answers.
    #[error("{name} is required for action={action}.")]
    MissingForAction { name: &'static str, action: &'static str },
    #[error("clear removes every task, and takes no task_id. Use update to mark one done.")]
    ClearWithTaskId,
    #[error("confidence_score is from 0 to 1.")]
    ConfidenceOutOfRange,
    #[error("A citation is a quote, or {{snippet, line_range: [first, last], note}}: {0}.")]
    InvalidCitation(serde_json::Error),

    // Recipes and remote servers.
    #[error("The recipe's result cannot be written as JSON.")]
    RecipeResultNotJson,
    #[error("Give either command or url.")]
    CommandOrUrl,
    /// It holds what the remote tool said.
    #[error("Remote call failed. {0}")]
    RemoteToolFailed(String),
    #[error("Nothing was loaded into '{id}'. {cause}")]
    RemoteResultNotLoaded { id: String, cause: ContentError },
}

impl<E: Into<session::Error>> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::Session(error.into())
    }
}
