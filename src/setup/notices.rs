//! What `install` and `uninstall` say about a client.

use std::path::PathBuf;

#[derive(derive_more::Display)]
pub enum SetupNotice {
    // Files.
    #[display("{} is up to date.", _0.display())]
    UpToDate(PathBuf),
    #[display("Would write {}", _0.display())]
    WouldWrite(PathBuf),
    #[display("Would remove {}", _0.display())]
    WouldRemove(PathBuf),
    #[display("Wrote {}{}", path.display(), backup_note(backup))]
    Wrote { path: PathBuf, backup: Option<PathBuf> },
    #[display("Removed {}{}", path.display(), backup_note(backup))]
    Removed { path: PathBuf, backup: Option<PathBuf> },
    #[display("Aleph is not set up there.")]
    NotSetUp,

    // The entry.
    #[display("The entry:\n{}", _0.trim())]
    Entry(String),
    #[display("The entry to paste:\n{}", _0.trim())]
    EntryToPaste(String),
    #[display("This replaces an entry that started something else, or had flags that Aleph does not take.")]
    ReplacedForeignEntry,
    #[display("Dropped, unless you pass it again: {}", _0.join(" "))]
    DroppedFlags(Vec<String>),
    #[display("{_0} does not exist yet, and the server needs it.")]
    MissingPath(String),

    // The client's limits.
    #[display("It has no folder for skills; use the server's prompt `aleph`.")]
    NoSkills,
    #[display("Its workspace is {}; --workspace-root PATH chooses another.", _0.display())]
    Workspace(PathBuf),
    #[display("It has no workspace, so it can load no file. Run this in a project, or add --workspace-root PATH.")]
    NoWorkspace,
    #[display("It passes no variables on. For an API key, add --env-file PATH.")]
    NoVariables,
}

fn backup_note(backup: &Option<PathBuf>) -> String {
    match backup {
        Some(backup) => format!(" (backup: {})", backup.display()),
        None => String::new(),
    }
}
