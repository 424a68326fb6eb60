//! Landlock decides which files can be read and written.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags, openat};

use super::Grants;

/// This version adds the refusal of Unix sockets outside the writable paths.
const COMMAND_ABI: ABI = ABI::V9;

/// An older kernel enforces the part that it knows. False on one without Landlock.
pub fn restrict(readable: &[PathBuf]) -> Result<bool, RulesetError> {
    let abi = ABI::V6;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile | AccessFs::ReadDir))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

/// The rules for a command, ready to `enter`.
pub struct CommandRules {
    rules: RulesetCreated,
    descriptor: OwnedFd,
}

fn writing() -> BitFlags<AccessFs> {
    // A device made inside the workspace would reach the whole disk.
    AccessFs::from_all(COMMAND_ABI) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

/// Fails with `Unsupported` if the kernel has no Landlock.
pub fn for_command(grants: &Grants) -> io::Result<CommandRules> {
    let abi = COMMAND_ABI;
    let rule = |path: &PathBuf, access: BitFlags<AccessFs>| {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = match path.parent().zip(path.file_name()) {
            Some((folder, name)) => openat(super::open_folder(folder, false).ok()?, name, flags, Mode::empty()).ok()?,
            None => super::open_folder(path, false).ok()?,
        };
        let access = if path.is_dir() { access } else { access & AccessFs::from_file(abi) };
        Some(Ok::<_, RulesetError>(PathBeneath::new(opened, access)))
    };
    let reading = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    let build = || {
        let ruleset =
            Ruleset::default().handle_access(AccessFs::from_all(abi))?.scope(Scope::from_all(abi))?.create()?;
        let ruleset = ruleset.add_rules(grants.readable.iter().filter_map(|path| rule(path, reading)))?;
        ruleset.add_rules(grants.writable.iter().filter_map(|path| rule(path, writing())))
    };
    let rules = build().map_err(io::Error::other)?;
    let descriptor = Option::<OwnedFd>::from(rules.try_clone()?).ok_or(io::ErrorKind::Unsupported)?;
    Ok(CommandRules { rules, descriptor })
}

/// Neither method allocates.
impl CommandRules {
    pub fn allow_writing(&mut self, folder: OwnedFd) -> io::Result<()> {
        let added = (&mut self.rules).add_rule(PathBeneath::new(folder, writing()));
        added.map(drop).map_err(|_| io::Error::last_os_error())
    }

    pub fn enter(&self) -> io::Result<()> {
        // SAFETY: neither call takes a pointer.
        let failed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                || libc::syscall(libc::SYS_landlock_restrict_self, self.descriptor.as_raw_fd(), 0) != 0
        };
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}
