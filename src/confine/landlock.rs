//! Landlock decides which files can be read and written.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags, openat};

use super::Grants;

/// An older kernel enforces the part that it knows, and one without Landlock nothing.
pub fn restrict(readable: &[PathBuf]) -> Result<(), RulesetError> {
    let abi = ABI::V6;
    Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile | AccessFs::ReadDir))?
        .restrict_self()?;
    Ok(())
}

/// The rules for a command, ready to `enter`.
pub fn for_command(grants: &Grants) -> io::Result<OwnedFd> {
    // This version adds the refusal of Unix sockets outside the writable paths.
    let abi = ABI::V9;
    // A device made inside the workspace would reach the whole disk.
    let writing = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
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
        ruleset.add_rules(grants.writable.iter().filter_map(|path| rule(path, writing)))
    };
    Option::<OwnedFd>::from(build().map_err(io::Error::other)?).ok_or_else(|| io::ErrorKind::Unsupported.into())
}

pub fn enter(ruleset: &OwnedFd) -> io::Result<()> {
    // SAFETY: neither call takes a pointer.
    let failed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
            || libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
