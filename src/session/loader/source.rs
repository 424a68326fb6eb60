//! Where a context came from, and whether that has changed since.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::reuse::Reusable;
use super::{Input, LoadOptions, Manifest};
use crate::config::values::Format;
use crate::ingest::ReaderVersion;
use crate::task::Task;
use crate::wording::listed;
use crate::workspace::walk::Tree;
use crate::workspace::watch::Watch;

/// A network folder reports no activity, so its files are looked at this often all the same.
const NETWORK_POLL_INTERVAL: Duration = Duration::from_secs(10);
const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

pub struct Source {
    pub path: PathBuf,
    /// The path as the user knows it.
    pub shown: String,
    pub kind: Kind,
    /// What the load was given.
    pub encoding: Option<String>,
    pub format: Format,
    pub version: ReaderVersion,
    /// The text was read from it by this server, and so can be read again.
    pub is_read: bool,
    pub(super) reusable: Reusable,
}

pub enum Kind {
    File(Stamp),
    Folder(Box<Folder>),
    Manifest(Manifest),
    /// It was not as a saved context had it.
    Stale {
        is_folder: bool,
        change: Change,
    },
}

/// How a source differs from what was loaded.
#[derive(Clone, derive_more::Display)]
pub enum Change {
    #[display("has changed")]
    Changed,
    /// The files of a folder that changed, appeared or vanished.
    #[display("has changed ({})", listed(_0))]
    FilesChanged(Vec<String>),
    #[display("has vanished")]
    Vanished,
    #[display("has moved")]
    Moved,
    #[display("has become unreadable ({_0})")]
    Unreadable(String),
}

pub struct Folder {
    tree: Tree,
    /// Sorted by path.
    files: Vec<(PathBuf, Option<Stamp>)>,
    last_check: Mutex<Check>,
}

struct Check {
    at: Instant,
    watch: Watch,
    change: Option<Change>,
}

/// What the file system says of a file. It differs once the file has been written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub bytes: u64,
    /// A pack has none.
    pub inode: Option<u64>,
    /// In nanoseconds.
    pub modified: i64,
    /// A new file may get the inode of one that was just deleted. Not every file system records this.
    pub created: Option<SystemTime>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            bytes: metadata.len(),
            inode: Some(metadata.ino()),
            modified: metadata.mtime().wrapping_mul(NANOSECONDS_PER_SECOND).wrapping_add(metadata.mtime_nsec()),
            created: metadata.created().ok(),
        }
    }

    pub fn is_of_same_file_as(&self, other: &Self) -> bool {
        self.inode == other.inode && self.created == other.created
    }

    /// Without following a link.
    fn at(path: &Path) -> Option<Self> {
        std::fs::symlink_metadata(path).ok().as_ref().map(Self::of)
    }

    fn describes(&self, now: &Metadata) -> bool {
        let now = Self::of(now);
        self.bytes == now.bytes && self.modified == now.modified && (self.inode.is_none() || self.inode == now.inode)
    }
}

impl Source {
    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            Kind::File(_) | Kind::Stale { is_folder: false, .. } => "file",
            Kind::Folder(_) | Kind::Stale { .. } => "folder",
            Kind::Manifest(_) => "manifest",
        }
    }

    pub fn stamp(&self) -> Option<&Stamp> {
        if let Kind::File(stamp) = &self.kind { Some(stamp) } else { None }
    }

    /// How it differs from what was loaded, if it does.
    pub fn change(&self) -> Option<Change> {
        match &self.kind {
            Kind::Folder(folder) => folder.change(),
            Kind::Manifest(_) => None,
            Kind::Stale { change, .. } => Some(change.clone()),
            Kind::File(stamp) => match std::fs::metadata(&self.path) {
                Ok(now) if stamp.describes(&now) => None,
                Ok(_) => Some(Change::Changed),
                Err(_) => Some(Change::Vanished),
            },
        }
    }

    /// Whether a load of `path` with these options would make the same text of the same bytes.
    pub(super) fn was_read_as(&self, path: &Path, options: &LoadOptions<'_>) -> bool {
        self.path == path
            && self.encoding.as_deref() == options.encoding
            && self.format == options.format
            && self.version == options.version
            && !self.is_lost()
    }

    /// What loads it again.
    pub fn input(&self) -> Input<'_> {
        match &self.kind {
            Kind::Manifest(manifest) => Input::Manifest(manifest.clone()),
            _ => Input::Path(&self.path),
        }
    }

    pub(in crate::session) fn options(&self, base: usize) -> LoadOptions<'_> {
        LoadOptions { format: self.format, base, encoding: self.encoding.as_deref(), ..LoadOptions::default() }
    }
}

/// The files that `version` takes from a folder.
pub(super) fn tree_for(version: ReaderVersion, mut tree: Tree) -> Tree {
    if version == ReaderVersion::First {
        tree.takes_hidden_in_work_trees = false;
        tree.takes_credentials = true;
    }
    tree
}

impl Folder {
    /// `watch` must have begun before the files were read.
    pub fn new(tree: Tree, files: Vec<(PathBuf, Option<Stamp>)>, watch: Watch) -> Self {
        Self { tree, files, last_check: Mutex::new(Check { at: Instant::now(), watch, change: None }) }
    }

    /// `None` if the task is cancelled.
    pub(super) fn as_it_is(tree: Tree, task: &Task) -> Option<Self> {
        let listing = tree.list(task)?;
        let watch = Watch::new(&listing.folders);
        let stamps: Vec<_> = listing.files.iter().map(|path| Stamp::at(path)).collect();
        Some(Self::new(tree, listing.files.into_iter().zip(stamps).collect(), watch))
    }

    /// Of the files' paths, sizes and times.
    pub(super) fn digest(&self) -> String {
        let line = |(path, stamp): &(PathBuf, Option<Stamp>)| match stamp {
            Some(Stamp { bytes, modified, .. }) => format!("{} {bytes} {modified}\n", path.display()),
            None => format!("{} 0 0\n", path.display()),
        };
        let lines: String = self.files.iter().map(line).collect();
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(lines.as_bytes()))
    }

    fn change(&self) -> Option<Change> {
        if self.tree.has_moved() {
            return Some(Change::Moved);
        }
        let mut check = self.last_check.lock();
        if check.watch.take_activity() || check.at.elapsed() > NETWORK_POLL_INTERVAL {
            let listing = self.tree.list(&Task::default()).unwrap_or_default();
            check.watch.add(&listing.folders);
            let names = self.changed_files(&listing.files);
            check.change = (!names.is_empty()).then_some(Change::FilesChanged(names));
            check.at = Instant::now();
        }
        check.change.clone()
    }

    fn changed_files(&self, listed_now: &[PathBuf]) -> Vec<String> {
        let changed = self.files.iter().filter(|(path, stamp)| Stamp::at(path) != *stamp).map(|(path, _)| path);
        // A new name is reported only if the guard lets it be opened.
        let new = listed_now.iter().filter(|path| self.position(path).is_none() && self.tree.open(path).is_ok());
        changed.chain(new).map(|path| self.tree.label(path)).collect()
    }

    fn position(&self, path: &Path) -> Option<usize> {
        self.files.binary_search_by(|(file, _)| file.as_os_str().cmp(path.as_os_str())).ok()
    }
}
