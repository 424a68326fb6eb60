//! What a sandbox process may do, as data, and the kernel features that enforce it.
//!
//! A worker applies its `Policy` to itself, once, before it starts a thread. The `Protection` that
//! comes back is what a probe then saw, not what was asked for. A command is confined by the server,
//! with a `CommandPolicy`.

mod command;
#[cfg(target_os = "linux")]
mod command_linux;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespace;
mod paths;
#[cfg(target_os = "linux")]
mod private_root;
mod route;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
pub mod worker_paths;

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

pub use command::{CommandPolicy, CommandProtection, Grants};
pub use paths::{granted_around, open_folder};
pub use route::Route;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

/// What native extensions and `zoneinfo` read, wherever Python is installed.
const SYSTEM_PATHS: &[&str] = &[
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/var/db/timezone",
    "/System/Library",
];

/// Process pools need it for their locks.
#[cfg(target_os = "linux")]
const SHARED_MEMORY: &str = "/dev/shm";

/// Read these paths and use this much memory. Nothing else is allowed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    pub readable: Vec<PathBuf>,
    /// The same as programs name them, perhaps through symlinks.
    pub named: Vec<PathBuf>,
    pub max_memory: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Protection {
    /// Files outside the policy cannot be read.
    pub reads: bool,
    /// Nothing can be written, connected to or started.
    pub effects: bool,
    /// A private root folder stands in for Landlock.
    pub private_root: bool,
}

impl Policy {
    /// Grants `libraries` and the system's own, but never a folder that holds a `private` one.
    pub fn new(libraries: impl Iterator<Item = PathBuf>, private: &[PathBuf], max_memory: u64) -> Self {
        let named: Vec<PathBuf> = libraries.chain(SYSTEM_PATHS.iter().map(PathBuf::from)).collect();
        Self { readable: granted_around(named.iter().cloned(), private), named, max_memory }
    }

    /// Confines this process and its future children, for good.
    pub fn apply(&self) -> io::Result<Protection> {
        lower_limit(Resource::Core, 0)?;
        let private_root = self.apply_platform()?;
        let protection = Protection::probe(private_root);
        if protection.effects {
            Ok(protection)
        } else {
            Err(io::Error::other("the kernel accepted the sandbox's rules but does not enforce them"))
        }
    }

    /// Says whether the process now has a private root folder.
    #[cfg(target_os = "linux")]
    fn apply_platform(&self) -> io::Result<bool> {
        lower_limit(Resource::Data, self.max_memory)?;
        let has_landlock = landlock::restrict(&self.readable).map_err(io::Error::other)?;
        // If the kernel allows neither, the probe shows it, and the server decides what may run.
        let private_root = !has_landlock && private_root::enter(self).is_ok();
        seccomp::restrict().map_err(io::Error::other)?;
        Ok(private_root)
    }

    #[cfg(target_os = "macos")]
    fn apply_platform(&self) -> io::Result<bool> {
        seatbelt::restrict(self)?;
        Ok(false)
    }
}

fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let allowed = getrlimit(resource).maximum.unwrap_or(u64::MAX);
    let limit = Some(limit.min(allowed));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

impl Protection {
    fn probe(private_root: bool) -> Self {
        let reads = if private_root { !Path::new("/proc/self/exe").exists() } else { is_denied(fs::File::open("/")) };
        let effects = is_denied(fs::OpenOptions::new().write(true).open("/dev/null"));
        Self { reads, effects, private_root }
    }
}

fn is_denied(attempt: io::Result<fs::File>) -> bool {
    attempt.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

impl fmt::Display for Protection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_macos = cfg!(target_os = "macos");
        out.write_str(match self {
            Self { reads: true, .. } if is_macos => "Seatbelt; no memory limit",
            Self { reads: false, .. } if is_macos => "Seatbelt, which does not stop reading files; no memory limit",
            Self { reads: true, private_root: false, .. } => "Landlock, seccomp and a memory limit",
            Self { reads: true, private_root: true, .. } => {
                "a private mount namespace, seccomp and a memory limit; this kernel has no Landlock"
            }
            Self { reads: false, .. } => {
                "seccomp and a memory limit; this kernel has no Landlock and allows no private mount namespace, \
                 so nothing stops a cell from reading files"
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_folder_that_holds_the_workspace_is_granted_around_it() {
        let scratch = tempfile::tempdir().unwrap();
        let library = scratch.path().canonicalize().unwrap();
        let workspace = library.join("apps/mine");
        for folder in [&workspace.join("data"), &library.join("apps/other"), &library.join("numpy")] {
            fs::create_dir_all(folder).unwrap();
        }
        std::os::unix::fs::symlink(workspace.join("data"), library.join("link")).unwrap();

        let policy = Policy::new([library.clone()].into_iter(), &[workspace], 1);

        let mut granted: Vec<_> = policy.readable.iter().filter(|path| path.starts_with(&library)).collect();
        granted.sort();
        assert_eq!(granted, [&library.join("apps/other"), &library.join("numpy")]);
    }
}
