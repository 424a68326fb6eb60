//! Where a context came from, and whether that has changed since.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::task::Task;
use crate::wording::listed;
use crate::workspace::walk::Tree;
use crate::workspace::watch::Watch;

/// A network folder reports no activity, so its files are looked at this often all the same.
const TRUST_IN_SILENCE: Duration = Duration::from_secs(10);

pub struct Source {
    pub path: PathBuf,
    /// The path as the user knows it.
    pub shown: String,
    pub kind: Kind,
}

pub enum Kind {
    File(Stamp),
    Folder(Box<Folder>),
}

pub struct Folder {
    tree: Tree,
    /// Sorted by path.
    files: Vec<(PathBuf, Option<Stamp>)>,
    last_look: Mutex<Look>,
}

struct Look {
    at: Instant,
    watch: Watch,
    change: Option<String>,
}

#[derive(PartialEq, Eq)]
pub struct Stamp {
    pub bytes: u64,
    inode: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { bytes: metadata.len(), inode: metadata.ino(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

impl Source {
    pub fn kind_name(&self) -> &'static str {
        self.stamp().map_or("folder", |_| "file")
    }

    pub fn stamp(&self) -> Option<&Stamp> {
        if let Kind::File(stamp) = &self.kind { Some(stamp) } else { None }
    }

    /// How it differs from what was loaded, if it does.
    pub fn change(&self) -> Option<String> {
        match &self.kind {
            Kind::Folder(folder) => folder.change(),
            Kind::File(stamp) => match std::fs::metadata(&self.path) {
                Ok(now) => (Stamp::of(&now) != *stamp).then(|| "has changed".into()),
                Err(_) => Some("has vanished".into()),
            },
        }
    }
}

impl Folder {
    /// `watch` must have begun before the files were read.
    pub fn new(tree: Tree, files: Vec<(PathBuf, Option<Stamp>)>, watch: Watch) -> Self {
        Self { tree, files, last_look: Mutex::new(Look { at: Instant::now(), watch, change: None }) }
    }

    fn change(&self) -> Option<String> {
        if self.tree.has_moved() {
            return Some("has moved".into());
        }
        let mut look = self.last_look.lock();
        if look.watch.take_activity() || look.at.elapsed() > TRUST_IN_SILENCE {
            let listing = self.tree.list(&Task::default()).unwrap_or_default();
            look.watch.add(&listing.folders);
            let is_loaded = |path: &&PathBuf| {
                self.files.binary_search_by(|(file, _)| file.as_os_str().cmp(path.as_os_str())).is_ok()
            };
            let has_changed = |(path, stamp): &&(PathBuf, Option<Stamp>)| {
                std::fs::symlink_metadata(path).ok().map(|now| Stamp::of(&now)) != *stamp
            };
            // A new name is reported only if the guard lets it be opened.
            let new = listing.files.iter().filter(|path| !is_loaded(path) && self.tree.open(path).is_ok());
            let changed = self.files.iter().filter(has_changed).map(|(path, _)| path).chain(new);
            let names: Vec<String> = changed.map(|path| self.tree.label(path)).collect();
            (look.at, look.change) =
                (Instant::now(), (!names.is_empty()).then(|| format!("has changed ({})", listed(&names))));
        }
        look.change.clone()
    }
}
