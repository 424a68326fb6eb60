//! Where a context came from, and whether that has changed since.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{LoadOptions, Manifest};
use crate::config::values::Format;
use crate::ingest::ReaderVersion;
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
    /// What the load was given.
    pub encoding: Option<String>,
    pub format: Format,
    pub version: ReaderVersion,
    /// The text was read from it by this server, and so can be read again.
    pub is_read: bool,
}

pub enum Kind {
    File(Stamp),
    Folder(Box<Folder>),
    Manifest(Manifest),
    /// It was not as a saved context had it.
    Stale {
        is_folder: bool,
        change: String,
    },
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
    /// A pack has none.
    pub(super) inode: Option<u64>,
    /// In nanoseconds.
    pub(super) modified: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            bytes: metadata.len(),
            inode: Some(metadata.ino()),
            modified: metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec()),
        }
    }
}

impl Source {
    pub(super) fn read_with(options: &LoadOptions<'_>, path: PathBuf, shown: String, kind: Kind) -> Self {
        Self {
            path,
            shown,
            kind,
            encoding: options.encoding.map(str::to_owned),
            format: options.format,
            version: ReaderVersion::Current,
            is_read: true,
        }
    }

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
    pub fn change(&self) -> Option<String> {
        match &self.kind {
            Kind::Folder(folder) => folder.change(),
            Kind::Manifest(_) => None,
            Kind::Stale { change, .. } => Some(change.clone()),
            Kind::File(stamp) => match std::fs::metadata(&self.path) {
                Ok(now) => (Stamp { inode: stamp.inode.map(|_| now.ino()), ..Stamp::of(&now) } != *stamp)
                    .then(|| "has changed".into()),
                Err(_) => Some("has vanished".into()),
            },
        }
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
        Self { tree, files, last_look: Mutex::new(Look { at: Instant::now(), watch, change: None }) }
    }

    /// `None` if the task is cancelled.
    pub(super) fn as_it_is(tree: Tree, task: &Task) -> Option<Self> {
        let listing = tree.list(task)?;
        let stamped = |path: PathBuf| (std::fs::symlink_metadata(&path).ok().map(|now| Stamp::of(&now)), path);
        let watch = Watch::new(&listing.folders);
        Some(Self::new(
            tree,
            listing.files.into_iter().map(stamped).map(|(stamp, path)| (path, stamp)).collect(),
            watch,
        ))
    }

    /// Of the files' paths, sizes and times.
    pub(super) fn digest(&self) -> String {
        let line = |(path, stamp): &(PathBuf, Option<Stamp>)| {
            let (bytes, modified) = stamp.as_ref().map_or((0, 0), |stamp| (stamp.bytes, stamp.modified));
            format!("{} {bytes} {modified}\n", path.display())
        };
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(self.files.iter().map(line).collect::<String>().as_bytes()))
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
