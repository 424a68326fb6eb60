//! Landlock decides which files can be read and written.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};

use super::Grants;
use super::paths::{locate, outermost};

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
    let rules = command_ruleset(grants).map_err(io::Error::other)?;
    let descriptor = Option::<OwnedFd>::from(rules.try_clone()?).ok_or(io::ErrorKind::Unsupported)?;
    Ok(CommandRules { rules, descriptor })
}

fn command_ruleset(grants: &Grants) -> Result<RulesetCreated, RulesetError> {
    let reading = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    let handled = Ruleset::default().handle_access(AccessFs::from_all(COMMAND_ABI))?;
    let ruleset = handled.scope(Scope::from_all(COMMAND_ABI))?.create()?;
    // A rule covers all that is beneath its path.
    let readable = outermost(grants.readable.iter().map(PathBuf::as_path));
    let ruleset = ruleset.add_rules(readable.into_iter().filter_map(|path| rule(path, reading)))?;
    ruleset.add_rules(grants.writable.iter().filter_map(|path| rule(path, writing())))
}

/// `None` if the path cannot be opened. For a file, the crate leaves out the rights that only a folder can have.
fn rule(path: &Path, access: BitFlags<AccessFs>) -> Option<Result<PathBeneath<OwnedFd>, RulesetError>> {
    let place = locate(path).ok()??;
    Some(Ok(PathBeneath::new(place, access)))
}

/// Neither method allocates.
impl CommandRules {
    pub fn allow_writing(&mut self, folder: OwnedFd) -> io::Result<()> {
        (&mut self.rules).add_rule(PathBeneath::new(folder, writing())).map_err(|_| io::Error::last_os_error())?;
        Ok(())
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
