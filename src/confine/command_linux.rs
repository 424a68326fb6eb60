//! Enforcing a `CommandPolicy` on Linux, with mounts, Landlock and seccomp.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::landlock::{self, CommandRules};
use super::mounts::{self, Mounts};
use super::{CommandPolicy, CommandProtection, Grants, SHARED_MEMORY, open_folder, seccomp};

pub fn probe(workspace: &Path) -> CommandProtection {
    match landlock::for_command(&Grants::default()) {
        Err(_) => CommandProtection::Unavailable,
        Ok(_) if mounts::are_offered(workspace) => CommandProtection::Full,
        Ok(_) => CommandProtection::WithoutMounts,
    }
}

pub fn enforce(policy: &CommandPolicy, command: &mut Command) -> io::Result<()> {
    let cwd = command.get_current_dir().unwrap_or(Path::new("/"));
    let mut file_rules = None;
    if let Some(grants) = &policy.files {
        file_rules = Some(FileRules::prepare(grants, policy.workspace.as_deref(), cwd)?);
    }
    let mut network_filter = None;
    if policy.deny_network {
        network_filter = Some(seccomp::without_network().map_err(io::Error::other)?);
    }
    let confine_child = move || {
        if let Some(rules) = &mut file_rules {
            rules.enter()?;
        }
        if let Some(filter) = &network_filter {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    };
    // SAFETY: the steps are bare system calls on what was prepared above.
    unsafe { command.pre_exec(confine_child) };
    Ok(())
}

struct FileRules {
    landlock: CommandRules,
    mounts: Option<Mounts>,
}

impl FileRules {
    fn prepare(grants: &Grants, workspace: Option<&Path>, cwd: &Path) -> io::Result<Self> {
        let mut rules = Self { landlock: landlock::for_command(grants)?, mounts: None };
        let Some(workspace) = workspace else { return Ok(rules) };
        if mounts::are_offered(workspace) {
            rules.mounts = Some(Mounts::prepare(grants, cwd)?);
        }
        let has_private_shared_memory = rules.mounts.as_ref().is_some_and(Mounts::has_private_shared_memory);
        if !has_private_shared_memory && let Ok(shared) = Path::new(SHARED_MEMORY).canonicalize() {
            rules.landlock.allow_writing(open_folder(&shared, false)?)?;
        }
        Ok(rules)
    }

    /// The mounts come first: after the other two steps, nothing can change them.
    fn enter(&mut self) -> io::Result<()> {
        if let Some(mounts) = &mut self.mounts
            && let Some(shared_memory) = mounts.enter()?
        {
            self.landlock.allow_writing(shared_memory)?;
        }
        drop_capabilities()?;
        self.landlock.enter()
    }
}

/// Root keeps only what work on files needs. Its other capabilities reach past Landlock: one of them
/// reads the server's environment through `/proc`.
fn drop_capabilities() -> io::Result<()> {
    let needed = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::NET_BIND_SERVICE;
    let kept = capabilities(None)?.permitted & needed;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(set_capabilities(None, sets)?)
}
