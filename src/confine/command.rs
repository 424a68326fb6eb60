//! What a command may do. Unlike a cell, it is confined by the server, between `fork` and `exec`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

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
        match super::landlock::for_command(&Grants::default()) {
            Err(_) => Self::Unavailable,
            Ok(_) if super::mounts::are_offered(workspace) => Self::Full,
            Ok(_) => Self::WithoutMounts,
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn probe(_: &Path) -> Self {
        Self::Full
    }
}

impl std::fmt::Display for CommandProtection {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
            return vec!["/usr/bin/sandbox-exec".into(), "-p".into(), super::seatbelt::command_profile(self)];
        }
        Vec::new()
    }

    /// Fails with `Unsupported` if the kernel has no Landlock. If a rule cannot be applied in the
    /// child, the spawn fails.
    #[cfg(target_os = "linux")]
    pub fn enforce(&self, command: &mut Command) -> io::Result<()> {
        use std::os::unix::process::CommandExt;

        let cwd = command.get_current_dir().unwrap_or(Path::new("/"));
        let mut files = self.files.as_ref().map(|grants| self.file_rules(grants, cwd)).transpose()?;
        let filter = self.deny_network.then(super::seccomp::without_network).transpose().map_err(io::Error::other)?;
        // SAFETY: the steps are bare system calls on what was prepared above.
        unsafe {
            command.pre_exec(move || {
                files.as_mut().map_or(Ok(()), FileRules::enter)?;
                filter
                    .as_ref()
                    .map_or(Ok(()), |filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
            });
        }
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn file_rules(&self, grants: &Grants, cwd: &Path) -> io::Result<FileRules> {
        use super::mounts::{self, Mounts};

        let mut landlock = super::landlock::for_command(grants)?;
        let Some(workspace) = &self.workspace else { return Ok(FileRules { landlock, mounts: None }) };
        let mounts = mounts::are_offered(workspace).then(|| Mounts::prepare(grants, cwd)).transpose()?;
        if !mounts.as_ref().is_some_and(Mounts::has_private_shared_memory)
            && let Ok(shared) = Path::new(super::SHARED_MEMORY).canonicalize()
        {
            landlock.allow_writing(super::open_folder(&shared, false)?)?;
        }
        Ok(FileRules { landlock, mounts })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn enforce(&self, _: &mut Command) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(target_os = "linux")]
struct FileRules {
    landlock: super::landlock::CommandRules,
    mounts: Option<super::mounts::Mounts>,
}

#[cfg(target_os = "linux")]
impl FileRules {
    /// The mounts come first: after the other two steps, nothing can change them.
    fn enter(&mut self) -> io::Result<()> {
        if let Some(mounts) = &mut self.mounts
            && let Some(shared_memory) = mounts.enter()?
        {
            self.landlock.allow_writing(shared_memory)?;
        }
        drop_powers()?;
        self.landlock.enter()
    }
}

/// Root keeps only what work on files needs. Its other powers reach past Landlock: one of them
/// reads the server's environment through `/proc`.
#[cfg(target_os = "linux")]
fn drop_powers() -> io::Result<()> {
    use rustix::thread::{CapabilitySet as Can, CapabilitySets, capabilities, set_capabilities};

    let needed = Can::CHOWN | Can::DAC_OVERRIDE | Can::FOWNER | Can::SETUID | Can::SETGID | Can::NET_BIND_SERVICE;
    let kept = capabilities(None)?.permitted & needed;
    Ok(set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: Can::empty() })?)
}
