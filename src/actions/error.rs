//! Why an action was refused, or failed to start.

use std::io;
use std::path::PathBuf;

use crate::ingest::IngestError;
use crate::wording::grouped;
use crate::workspace::PathError;

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    // The gates.
    #[error("Actions are disabled. The user can start Aleph with --enable-actions, or load a file with --load PATH.")]
    Disabled,
    #[error("Action policy is read-only. {0} blocked. The user can restart Aleph with --action-policy read-write.")]
    ReadOnly(&'static str),
    #[error("Confirmation required. Ask the user, then repeat the call with confirm=true.")]
    Unconfirmed,

    // Files.
    #[error(
        "File too large to read: it is over {} bytes (--max-read-bytes). Use load_file, then search or peek.",
        grouped(*.limit)
    )]
    TooLargeToRead { limit: usize },
    #[error("This is {0}, and read_file shows only text. For a document or an archive, use load_file.")]
    NotText(&'static str),
    #[error(
        "Content too large to write: {} bytes is over {} (--max-write-bytes). Nothing was written.",
        grouped(*.bytes),
        grouped(*.limit)
    )]
    TooLargeToWrite { bytes: usize, limit: usize },
    #[error(
        "'{0}' is not written, since git would run it or take settings from it. \
         The user can allow that with --allow-git-config."
    )]
    ObeyedByGit(PathBuf),
    #[error("'{0}' is not written, since it would make a git folder. Use git itself, through run_command.")]
    MakesGitFolder(PathBuf),

    // Commands.
    #[error("Empty command.")]
    EmptyCommand,
    #[error("The command has a quote that is not closed.")]
    UnclosedQuote,
    #[error("The command uses shell syntax, such as | or >. Pass shell=true, or quote it.")]
    ShellSyntax,
    #[error("cwd '{0}' is not a folder.")]
    CwdNotAFolder(PathBuf),
    #[error(
        "Commands cannot be confined, because this kernel has no Landlock (Linux 5.13 or later, with it enabled). \
         The user can run them unconfined with --workspace-mode any."
    )]
    NoLandlock,
    #[error("Command not found: '{0}'. For a shell built-in, pass shell=true; for a script, check its #! line.")]
    ProgramNotFound(String),
    #[error(
        "Cannot run '{0}': permission denied. It is missing, not executable, or outside the sandbox, where the user \
         can grant it with --allow-read PATH."
    )]
    ProgramDenied(String),
    #[error("Cannot run '{program}': {systems_words}.")]
    CannotStart { program: String, systems_words: String },

    // Tests.
    #[error("No pytest, cargo, go or npm project is in this folder. Give cwd or runner.")]
    NoTestFramework,
    #[error(transparent)]
    SummaryPattern(#[from] regex::Error),

    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Ingest(#[from] IngestError),
}

impl ActionError {
    /// For an error from confining or spawning `program`.
    pub fn starting(program: &str, error: &io::Error) -> Self {
        let program = program.to_owned();
        match error.kind() {
            io::ErrorKind::Unsupported => Self::NoLandlock,
            io::ErrorKind::NotFound => Self::ProgramNotFound(program),
            io::ErrorKind::PermissionDenied => Self::ProgramDenied(program),
            _ => Self::CannotStart { program, systems_words: error.to_string() },
        }
    }
}
