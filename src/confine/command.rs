//! What a command may do. Unlike a cell, it is confined by the server, between `fork` and `exec`.
//!
//! A `CommandPolicy` holds the `Grants`. `CommandProtection` says how much of them this system can enforce.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, io};

#[cfg(target_os = "linux")]
use super::command_linux;
#[cfg(target_os = "macos")]
use super::seatbelt;

#[derive(Default)]
pub struct CommandPolicy {
    /// `None` leaves every file open to the command.
    pub files: Option<Grants>,
    pub deny_network: bool,
    /// With a workspace, the command gets `/dev/shm`, and mounts of its own where the kernel allows.
    pub workspace: Option<PathBuf>,
}

/// Paths without symlinks. One that has gained a symlink since is not granted.
#[derive(Default)]
pub struct Grants {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Exceptions to `writable`. This and the next two need `CommandProtection::Full`.
    pub read_only: Vec<PathBuf>,
    /// These cannot be renamed or removed.
    pub pinned: Vec<PathBuf>,
    /// Files that read as empty.
    pub hidden: Vec<PathBuf>,
}

/// What this kernel can enforce on commands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandProtection {
    Full,
    WithoutMounts,
    Unavailable,
}

impl CommandProtection {
    #[cfg(target_os = "linux")]
    pub fn probe(workspace: &Path) -> Self {
        command_linux::probe(workspace)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn probe(_: &Path) -> Self {
        Self::Full
    }
}

impl fmt::Display for CommandProtection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Full if cfg!(target_os = "macos") => "Seatbelt",
            Self::Full => "Landlock and read-only mounts",
            Self::WithoutMounts => {
                "Landlock only; this system allows no private mount namespace, so a command can write git hooks and \
                 config, and chmod files outside the workspace"
            }
            Self::Unavailable => "refused, because this kernel has no Landlock",
        })
    }
}

impl CommandPolicy {
    /// The words that go before the command's own.
    pub fn launcher(&self) -> Vec<String> {
        #[cfg(target_os = "macos")]
        if self.files.is_some() || self.deny_network {
            return vec!["/usr/bin/sandbox-exec".into(), "-p".into(), seatbelt::command_profile(self)];
        }
        Vec::new()
    }

    /// Fails with `Unsupported` if the kernel has no Landlock. If a rule cannot be applied in the
    /// child, the spawn fails.
    #[cfg(target_os = "linux")]
    pub fn enforce(&self, command: &mut Command) -> io::Result<()> {
        command_linux::enforce(self, command)
    }

    /// The launcher does it.
    #[cfg(not(target_os = "linux"))]
    pub fn enforce(&self, _: &mut Command) -> io::Result<()> {
        Ok(())
    }
}
