//! Facts about the machine that settings default to: the [`HostPython`], the user's [`Folders`] and the memory.

use std::path::{Path, PathBuf};

use super::env::Env;

pub const IS_MACOS: bool = cfg!(target_os = "macos");
const CACHE_IN_HOME: &str = if IS_MACOS { "Library/Caches" } else { ".cache" };
const STATE_IN_HOME: &str = if IS_MACOS { "Library/Application Support" } else { ".local/state" };

/// The CPython that Aleph is installed in, which also runs the workers.
#[derive(Clone, Debug)]
pub struct HostPython {
    pub executable: PathBuf,
    /// The folder of the `aleph` package.
    pub package: PathBuf,
    pub site_packages: Vec<PathBuf>,
    /// The standard library, and the shared libraries that came with the interpreter.
    pub libraries: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Folders {
    pub home: Option<PathBuf>,
    /// Aleph's own folder in the user's cache.
    pub cache: Option<PathBuf>,
    /// Aleph's own folder for what outlasts a cache.
    pub state: Option<PathBuf>,
    /// Where large snapshots may go, best first.
    pub snapshots: Vec<PathBuf>,
}

impl Folders {
    pub fn find(env: &Env) -> Self {
        let cache = own_folder(env, "XDG_CACHE_HOME", CACHE_IN_HOME);
        let mut snapshots = Vec::new();
        if let Some(cache) = &cache {
            snapshots.push(cache.join("texts"));
        }
        snapshots.push(std::env::temp_dir().join(format!("aleph-{}", rustix::process::geteuid().as_raw())));
        Self { home: env.path("HOME"), cache, state: own_folder(env, "XDG_STATE_HOME", STATE_IN_HOME), snapshots }
    }

    /// Where the store keeps what is derived from files.
    pub fn store(&self) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join("store"))
    }

    /// It has a folder for each workspace, in which commands keep their downloads and builds.
    pub fn command_caches(&self) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join("workspaces"))
    }

    /// Expands a leading `~`, which no shell has done for a path from a client.
    pub fn expand(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.to_owned(),
        }
    }
}

/// Aleph's folder in the one that `variable` names, or else in the usual place in the home folder.
fn own_folder(env: &Env, variable: &str, in_home: &str) -> Option<PathBuf> {
    let parent = match env.path(variable) {
        Some(path) if path.is_absolute() => path,
        _ => env.path("HOME")?.join(in_home),
    };
    Some(parent.join("aleph"))
}

/// For when `HOME` is not set.
pub fn home_of_account() -> Option<PathBuf> {
    std::env::home_dir()
}

/// The RAM, or the container's share of it.
pub fn memory() -> u64 {
    // SAFETY: sysconf only reads a system value.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    let installed = u64::try_from(pages).map_or(u64::MAX, |pages| pages * rustix::param::page_size() as u64);
    container_memory().map_or(installed, |share| share.min(installed))
}

fn container_memory() -> Option<u64> {
    std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok()?.trim().parse().ok()
}
