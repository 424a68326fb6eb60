//! Keeping a command from leaving code that the user's own git would run.
//!
//! Hooks and config that exist are mounted read-only. Nothing can be mounted on a path that does not
//! exist yet, so what appears there, and in new repositories, is disabled when the command ends.
//! A `GitGuard` does both for one command. `permit_write` is the same protection for the file tools.

pub mod config;
mod disable;
mod find;
mod obeyed;
mod scan;
mod writes;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

pub use find::main_git_folder;
use find::{GitFolder, Repositories};
use obeyed::obeyed_paths;
use parking_lot::Mutex;
pub use writes::permit_write;

use super::notices::CommandNotice;
use crate::config::Folders;
use crate::confine::{Grants, Route, open_folder};

const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];

static RUNNING: Mutex<Vec<Weak<GitGuard>>> = Mutex::new(Vec::new());

/// What git obeyed when a command started.
pub struct GitGuard {
    workspace: PathBuf,
    writable: Vec<PathBuf>,
    known_folders: HashSet<Identity>,
    /// Paths that git would obey if they existed.
    missing: Vec<Missing>,
}

#[derive(Clone, PartialEq)]
struct Missing {
    path: PathBuf,
    /// The part of the way there that did exist.
    existing_steps: Vec<PathBuf>,
}

/// A folder keeps it when it is moved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    fn of(folder: &Path) -> Option<Self> {
        let metadata = folder.metadata().ok()?;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

/// What came of disabling things after a command.
struct Disabled<'a> {
    workspace: &'a Path,
    names: Vec<String>,
    failures: Vec<CommandNotice>,
}

impl Disabled<'_> {
    fn record(&mut self, path: &Path, has_changed: io::Result<bool>) {
        let name = path.strip_prefix(self.workspace).unwrap_or(path).display().to_string();
        match has_changed {
            Ok(true) => self.names.push(name),
            Ok(false) => {}
            Err(error) => {
                tracing::warn!(kind = ?error.kind(), "a new git hook or setting could not be disabled");
                self.failures.push(CommandNotice::GitNotDisabled { name, error });
            }
        }
    }

    fn into_notices(self) -> Vec<CommandNotice> {
        let mut notices = self.failures;
        if !self.names.is_empty() {
            notices.push(CommandNotice::GitDisabled(self.names));
        }
        notices
    }
}

impl GitGuard {
    /// Takes hooks and config out of what `grants` lets a command write.
    pub fn protect(workspace: &Path, folders: &Folders, grants: &mut Grants) -> Arc<Self> {
        let mut running = RUNNING.lock();
        running.retain(|guard| guard.strong_count() > 0);
        let others: Vec<_> = running.iter().filter_map(Weak::upgrade).collect();
        let repositories = Repositories::around(workspace);
        let mut guard = Self {
            workspace: workspace.to_owned(),
            writable: grants.writable.clone(),
            known_folders: repositories.folders.iter().filter_map(|folder| Identity::of(&folder.path)).collect(),
            missing: Vec::new(),
        };
        for folder in &repositories.folders {
            guard.make_hooks_folder(folder);
        }
        guard.restrict(&repositories, folders, grants);
        for other in others.iter().filter(|other| other.workspace == workspace) {
            guard.distrust_what_is_new_to(other);
        }
        let guard = Arc::new(guard);
        running.push(Arc::downgrade(&guard));
        guard
    }

    /// Makes what git obeys read-only, pins the way to it, and notes what does not exist yet.
    fn restrict(&mut self, repositories: &Repositories, folders: &Folders, grants: &mut Grants) {
        let mut pinned = BTreeSet::new();
        for link in &repositories.links {
            pinned.extend(Route::of(link).steps);
        }
        for path in obeyed_paths(repositories, folders) {
            let Route { existing_steps, end, .. } = Route::of(&path);
            pinned.extend(existing_steps.iter().cloned());
            if !self.is_writable(&end) {
                continue;
            }
            if end.exists() {
                grants.read_only.push(end);
            } else {
                self.missing.push(Missing { path, existing_steps });
            }
        }
        pinned.retain(|path| self.is_writable(path) && !grants.read_only.contains(path));
        grants.pinned = pinned.into_iter().collect();
    }

    /// What a command that is still running has made is not the user's.
    fn distrust_what_is_new_to(&mut self, other: &Self) {
        self.known_folders.retain(|folder| other.known_folders.contains(folder));
        for missing in &other.missing {
            if !self.missing.contains(missing) {
                self.missing.push(missing.clone());
            }
        }
    }

    /// Call it when the command and all that it started have ended.
    pub fn disable_new(&self) -> Vec<CommandNotice> {
        let mut disabled = Disabled { workspace: &self.workspace, names: Vec::new(), failures: Vec::new() };
        for path in self.missing.iter().filter_map(Missing::appeared).filter(|path| self.is_writable(path)) {
            disabled.record(&path, disable::set_aside(&path));
        }
        for GitFolder { path: folder, .. } in Repositories::around(&self.workspace).folders {
            let is_new = Identity::of(&folder).is_some_and(|identity| !self.known_folders.contains(&identity));
            if !is_new || !self.is_writable(&folder) {
                continue;
            }
            for file in CONFIG_FILES.map(|name| folder.join(name)) {
                disabled.record(&file, disable::settings(&file, &self.workspace));
            }
            let hooks = folder.join("hooks");
            disabled.record(&hooks, disable::hooks(&hooks));
        }
        disabled.into_notices()
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|granted| path.starts_with(granted))
    }

    /// An empty one changes nothing for git, and can be mounted.
    fn make_hooks_folder(&self, folder: &GitFolder) {
        let hooks = folder.path.join("hooks");
        if self.is_writable(&hooks) && !hooks.exists() && folder.path.join("objects").is_dir() {
            // If this fails, the folder is checked afterwards like any missing path.
            let _ = open_folder(&hooks, true);
        }
    }
}

impl Missing {
    /// What now makes the path exist: a new symlink on the way, or else the file or folder itself.
    fn appeared(&self) -> Option<PathBuf> {
        let Route { existing_steps, end, .. } = Route::of(&self.path);
        let is_new_symlink = |step: &PathBuf| !self.existing_steps.contains(step) && step.is_symlink();
        existing_steps.into_iter().find(is_new_symlink).or_else(|| end.exists().then_some(end))
    }
}
