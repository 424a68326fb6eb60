//! Why a command failed, beyond what the session can say.

use std::io;
use std::path::PathBuf;

use crate::config::ConfigError;
use crate::session;
use crate::setup::SetupError;

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error(transparent)]
    Session(#[from] session::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Serving(io::Error),

    // Input and output.
    #[error("The question is empty.")]
    EmptyQuestion,
    #[error("There is input on stdin, but no data was named. Add --context-stdin.")]
    UnusedStdin,
    #[error("The shell reads its questions from standard input. Use --context-file.")]
    ShellNeedsStdin,
    #[error("cannot read the question: {0}")]
    UnreadQuestion(io::Error),
    #[error("cannot write the output: {0}")]
    UnwrittenOutput(io::Error),
    #[error("cannot write the answer: {0}")]
    UnwrittenAnswer(io::Error),

    // Traces.
    #[error("--trace {}: the name must end in .html or .jsonl.", .0.display())]
    TraceSuffix(PathBuf),
    #[error("--trace {}: that is the data, which the trace would overwrite.", .0.display())]
    TraceIsInput(PathBuf),
    #[error("--trace {}: {cause}.", .path.display())]
    UncreatedTrace { path: PathBuf, cause: io::Error },
    #[error("cannot write the trace to '{}': {cause}", .path.display())]
    UnwrittenTrace { path: PathBuf, cause: io::Error },

    // Clients and the cache.
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error("Nobody answered, so nothing was changed. Name a client, or pass --all. Found: {}.", .found.join(", "))]
    NobodyAnswered { found: Vec<&'static str> },
    #[error("cannot delete all of '{}': {cause}.", .folder.display())]
    UndeletedCache { folder: PathBuf, cause: io::Error },
}
