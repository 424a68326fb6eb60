//! What a reply says about a command besides its output.

use std::io;
use std::time::Duration;

use crate::wording::{listed, size};

#[derive(derive_more::Display)]
pub enum CommandNotice {
    #[display("Bytes that are not UTF-8 were replaced in {stream}, first on line {line}.")]
    BytesReplaced { stream: &'static str, line: usize },
    #[display("Terminal colour and escape codes were dropped.")]
    EscapesDropped,
    #[display("Stopped at the time-out of {}s; timeout_seconds raises it.", _0.as_secs_f64())]
    TimedOut(Duration),
    #[display("The output was cut off at {} (--max-file-size).", size(*_0))]
    CutOff(u64),
    #[display(
        "The sandbox keeps commands inside the workspace; $TMPDIR lasts for one command. The user can grant a path \
         with --allow-read PATH or --allow-write PATH."
    )]
    MetSandbox,
    #[display(
        "Git's config and hooks are read-only, and its folders cannot be moved or removed. The user can lift that \
         with --allow-git-config."
    )]
    MetGitProtection,
    #[display("The network is off (--deny-network).")]
    NetworkOff,
    #[display("Tell the user to check {name} before running git: {error}.")]
    GitNotDisabled { name: String, error: io::Error },
    #[display(
        "New git hooks or settings were disabled: {}. The user can allow them with --allow-git-config.",
        listed(_0)
    )]
    GitDisabled(Vec<String>),
    #[display("Background processes were ended with the command. To let them finish, add `wait`.")]
    BackgroundEnded,
}
