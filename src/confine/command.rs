//! What a command may do. Unlike a cell, it is confined by the server, between `fork` and `exec`.

use std::io;
use std::path::PathBuf;
use std::process::Command;

#[derive(Default)]
pub struct CommandPolicy {
    /// `None` leaves every file open to the command.
    pub files: Option<Grants>,
    pub deny_network: bool,
}

/// Paths without symlinks. One that has gained a symlink since is not granted.
#[derive(Default)]
pub struct Grants {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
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

        let ruleset = self.files.as_ref().map(super::landlock::for_command).transpose()?;
        let filter = self.deny_network.then(super::seccomp::without_network).transpose().map_err(io::Error::other)?;
        // SAFETY: the steps are bare system calls on what was prepared above.
        unsafe {
            command.pre_exec(move || {
                ruleset
                    .as_ref()
                    .map_or(Ok(()), |ruleset| drop_powers().and_then(|()| super::landlock::enter(ruleset)))?;
                filter
                    .as_ref()
                    .map_or(Ok(()), |filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
            });
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn enforce(&self, _: &mut Command) -> io::Result<()> {
        Ok(())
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
