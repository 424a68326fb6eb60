//! Facts about the machine that settings default to.

use std::path::{Path, PathBuf};

use super::env::Env;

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
        let home = env.path("HOME");
        let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let cache = env.path("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        let cache = cache.or_else(|| Some(home.as_ref()?.join(usual)));
        let cache = cache.map(|cache| cache.join("aleph"));
        let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/state" };
        let state = env.path("XDG_STATE_HOME").filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(home.as_ref()?.join(usual))).map(|state| state.join("aleph"));
        let temporary = std::env::temp_dir().join(format!("aleph-{}", rustix::process::geteuid().as_raw()));
        Self {
            snapshots: cache.iter().map(|cache| cache.join("texts")).chain([temporary]).collect(),
            cache,
            state,
            home,
        }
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

/// For when `HOME` is not set.
pub fn home_of_account() -> Option<PathBuf> {
    std::env::home_dir()
}

/// The RAM, or the container's share of it.
pub fn memory() -> u64 {
    // SAFETY: sysconf only reads a system value.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    let installed = u64::try_from(pages).map_or(u64::MAX, |pages| pages * rustix::param::page_size() as u64);
    let share = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    share.and_then(|text| text.trim().parse().ok()).map_or(installed, |share: u64| share.min(installed))
}
