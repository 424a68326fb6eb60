//! What a sandbox process may do, as data, and the kernel features that enforce it.
//!
//! A process applies its `Policy` to itself, once, before it starts a thread. The `Protection` that
//! comes back is what a probe then saw, not what was asked for.

mod command;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(target_os = "linux")]
mod private_root;
mod route;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
pub mod worker_paths;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

pub use command::{CommandPolicy, CommandProtection, Grants};
pub use route::Route;
use rustix::fs::{Mode, OFlags, mkdirat, openat};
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
        seatbelt::restrict(self).map(|()| false)
    }
}

/// The paths that lie in none of the others.
#[cfg(target_os = "linux")]
fn outermost<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<&'a Path> {
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// The paths that exist, resolved. One that holds a `private` folder is replaced by its other contents.
pub fn granted_around(paths: impl Iterator<Item = PathBuf>, private: &[PathBuf]) -> Vec<PathBuf> {
    let private: Vec<PathBuf> = private.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut granted = Vec::new();
    paths.for_each(|path| grant_around(&path, &private, &mut granted));
    granted
}

/// Opens an absolute path one folder at a time, and fails at a symlink. With `create`, missing
/// folders are made.
pub fn open_folder(path: &Path, create: bool) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    path.iter().skip(1).try_fold(rustix::fs::open("/", flags, Mode::empty())?, |folder, name| {
        let open = || openat(&folder, name, flags, Mode::empty());
        Ok(match open() {
            Err(rustix::io::Errno::NOENT) if create => {
                mkdirat(&folder, name, Mode::from_bits_truncate(0o777)).and_then(|()| open())?
            }
            opened => opened?,
        })
    })
}

fn grant_around(path: &Path, private: &[PathBuf], readable: &mut Vec<PathBuf>) {
    let Ok(path) = path.canonicalize() else { return };
    if private.contains(&path) || readable.contains(&path) {
        return;
    }
    if !private.iter().any(|secret| secret.starts_with(&path)) {
        return readable.push(path);
    }
    for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
        // A link may lead into the private folder, and what it rightly leads to has its own grant.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant_around(&entry.path(), private, readable);
        }
    }
}

fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).maximum.map_or(limit, |maximum| maximum.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

impl Protection {
    fn probe(private_root: bool) -> Self {
        let denied =
            |attempt: io::Result<fs::File>| attempt.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        Self {
            reads: if private_root { !Path::new("/proc/self/exe").exists() } else { denied(fs::File::open("/")) },
            private_root,
            effects: denied(fs::OpenOptions::new().write(true).open("/dev/null")),
        }
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match (cfg!(target_os = "macos"), self.reads) {
            (true, true) => "Seatbelt; no memory limit",
            (true, false) => "Seatbelt, which does not stop reading files; no memory limit",
            (false, true) if self.private_root => {
                "a private mount namespace, seccomp and a memory limit; this kernel has no Landlock"
            }
            (false, true) => "Landlock, seccomp and a memory limit",
            (false, false) => {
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
