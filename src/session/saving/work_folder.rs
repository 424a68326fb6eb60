//! One workspace's part of the state folder. Each saved context has a folder in it, which only the server in that
//! folder's name writes to.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

use super::context_folder::{ABOUT, About, ContextFolder};
use crate::workspace::make_private_folder;

pub const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// Servers of version 1 know nothing of this folder, and so leave it alone.
const CONTEXTS: &str = "contexts-2";
/// A context moves out of this one when it is first used.
const VERSION_1_CONTEXTS: &str = "contexts";
const ANSWERS: &str = "answers";
/// What a server's lock file holds while everything that it has replied is saved, and otherwise.
const ALL_SAVED: &[u8] = b"1";
const NOT_ALL_SAVED: &[u8] = b"0";

pub struct WorkFolder {
    pub path: PathBuf,
    owner: String,
    /// Held for as long as this server lives.
    lock: OnceLock<File>,
}

/// A saved context as a start finds it.
#[derive(Clone)]
pub struct Entry {
    pub folder: ContextFolder,
    pub about: About,
}

#[derive(Default)]
pub struct Scan {
    /// The latest first.
    pub entries: Vec<Entry>,
    pub unreadable: Vec<PathBuf>,
}

impl Entry {
    fn at(path: PathBuf) -> Option<Self> {
        if has_expired(&path) {
            return None;
        }
        let folder = ContextFolder { path };
        Some(Self { about: folder.about()?, folder })
    }
}

impl WorkFolder {
    pub fn of(state: &Path, root: &Path) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let name = format!("{:032x}", xxh3_128(root.as_os_str().as_encoded_bytes()));
        Self { path: state.join("work").join(name), owner: random_name(), lock: OnceLock::new() }
    }

    /// Where this server's paid answers go.
    pub fn journal(&self) -> PathBuf {
        self.path.join(ANSWERS).join(&self.owner).with_extension("jsonl")
    }

    pub fn scan(&self) -> Scan {
        let mut scan = Scan::default();
        for path in [CONTEXTS, VERSION_1_CONTEXTS].into_iter().flat_map(|name| children(&self.path.join(name))) {
            // Without that file, it is a lock or a first save that has not finished.
            let was_saved = || path.join(ABOUT).exists() && !has_expired(&path);
            match Entry::at(path.clone()) {
                Some(entry) => scan.entries.push(entry),
                // Its server may have finished the first save just now.
                None if was_saved() && !is_in_use(&path) => scan.unreadable.push(path),
                None => {}
            }
        }
        scan.entries.sort_by_key(|entry| Reverse(entry.about.worked_at));
        scan
    }

    /// A context as it is now: another server may have changed it or taken it over since this one started.
    pub fn follow(&self, entry: &Entry) -> Entry {
        let suffix = entry.folder.path.extension();
        let moved = || self.scan().entries.into_iter().find(|other| other.folder.path.extension() == suffix);
        Entry::at(entry.folder.path.clone()).or_else(moved).unwrap_or_else(|| entry.clone())
    }

    /// Another folder of this server's. It is made by the first write.
    pub fn new_folder(&self) -> io::Result<ContextFolder> {
        self.own_folder(random_name().into())
    }

    /// Makes the folder this server's. It keeps its suffix, by which others can follow it.
    pub fn take_over(&self, old: &ContextFolder) -> io::Result<ContextFolder> {
        let new = self.own_folder(old.path.extension().map_or_else(|| random_name().into(), ToOwned::to_owned))?;
        fs::rename(&old.path, &new.path)?;
        Ok(new)
    }

    fn own_folder(&self, suffix: OsString) -> io::Result<ContextFolder> {
        let contexts = self.path.join(CONTEXTS);
        make_private_folder(&contexts)?;
        let stem = contexts.join(&self.owner);
        if self.lock.get().is_none() {
            let lock = File::create(stem.with_extension("lock"))?;
            // Where the file system has no locks, other servers take this one for gone.
            let _ = lock.try_lock();
            let _ = self.lock.set(lock);
        }
        Ok(ContextFolder { path: stem.with_extension(suffix) })
    }

    /// Leaves word for the next start, in case this server is killed.
    pub fn note_all_saved(&self, is_all_saved: bool) {
        if let Some(lock) = self.lock.get() {
            let _ = lock.write_at(if is_all_saved { ALL_SAVED } else { NOT_ALL_SAVED }, 0);
        }
    }

    /// Whether the server that wrote this folder had work that it had not saved yet.
    pub fn may_lack_last_calls(folder: &ContextFolder) -> bool {
        let is_version_1 = folder.path.parent().is_some_and(|parent| parent.ends_with(VERSION_1_CONTEXTS));
        !is_version_1 && fs::read(folder.path.with_extension("lock")).is_ok_and(|mark| mark != ALL_SAVED)
    }

    /// Whether another server that is still running writes to this folder.
    pub fn is_anothers(&self, folder: &ContextFolder) -> bool {
        folder.path.file_stem() != Some(self.owner.as_ref()) && is_in_use(&folder.path)
    }

    /// Removes what has expired, in every workspace.
    pub fn sweep(&self) {
        let is_old = |path: &Path| has_expired(path) && !is_in_use(path);
        for workspace in children(self.path.parent().unwrap_or(&self.path)) {
            for part in [CONTEXTS, VERSION_1_CONTEXTS, ANSWERS].map(|name| workspace.join(name)) {
                for path in children(&part).filter(|path| is_old(path)) {
                    let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
                }
                if is_old(&part) {
                    let _ = fs::remove_dir(&part);
                }
            }
            if is_old(&workspace) {
                let _ = fs::remove_dir(&workspace);
            }
        }
    }
}

fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn changed_at(path: &Path) -> io::Result<SystemTime> {
    fs::metadata(path.join(ABOUT)).or_else(|_| fs::metadata(path))?.modified()
}

fn has_expired(path: &Path) -> bool {
    changed_at(path).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LIFETIME))
}

/// Whether the server that writes to this folder, or holds this lock, is still running.
fn is_in_use(path: &Path) -> bool {
    let Ok(lock) = File::open(path.with_extension("lock")) else { return false };
    matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))
}
