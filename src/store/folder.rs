//! The store's folder, which several servers share without a lock.
//!
//! `KEY.entry` is written under another name and renamed, so it is whole or absent. `HASH.keys` lists the entries that
//! were derived from the path with that hash, so that they can be deleted together. A file's time is its last use.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::entry::HEADER_BYTES;
use super::{ContentHash, Entry, Key};
use crate::workspace::make_private_folder;

/// An entry that is not used for this long is deleted.
pub const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
/// The store takes at most one part in this many of the free disk.
const DISK_PARTS: u64 = 10;
/// Eviction frees one part in this many of the limit, so that the next write needs none.
const EVICTED_PARTS: u64 = 10;
/// Other servers write too, so the size of the folder is trusted only for this long.
const COUNT_LIFETIME: Duration = Duration::from_secs(2);
/// A large text would otherwise evict its own first entries to make room for its last.
const EVICTION_GRACE: Duration = Duration::from_secs(1);
const BLOCK_BYTES: u64 = 4096;
const KEY_LIST_SUFFIX: &str = "keys";

pub(super) struct Folder {
    path: PathBuf,
    max_bytes: u64,
    count: Mutex<Option<Count>>,
    /// What the lists of keys are known to hold, by source.
    listed: Mutex<HashMap<PathBuf, KeyList>>,
}

/// The size of the folder when it was last read, plus what this process has written since.
struct Count {
    bytes: u64,
    limit: u64,
    at: Instant,
    /// Eviction could not make room.
    is_full: bool,
}

struct KeyList {
    keys: HashSet<Key>,
    read_at: Instant,
}

struct StoredFile {
    path: PathBuf,
    bytes: u64,
    last_use: SystemTime,
}

/// How much a store's folder holds.
pub struct Contents {
    pub entries: usize,
    pub bytes: u64,
}

impl Folder {
    pub fn new(path: PathBuf, max_bytes: u64) -> Self {
        Self { path, max_bytes, count: Mutex::default(), listed: Mutex::default() }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn read(&self, key: Key) -> Option<Entry> {
        Entry::read(self.entry_path(key), key)
    }

    /// `None` if there is no room, or the disk fails.
    pub fn write(&self, key: Key, pieces: &[&[u8]]) -> Option<Entry> {
        let bytes = HEADER_BYTES + pieces.iter().map(|piece| piece.len()).sum::<usize>();
        let write = || {
            make_private_folder(&self.path)?;
            self.make_room((bytes as u64).next_multiple_of(BLOCK_BYTES))?;
            let draft = tempfile::NamedTempFile::new_in(&self.path)?;
            let entry = Entry::write(draft.as_file(), self.entry_path(key), key, pieces)?;
            draft.persist(self.entry_path(key))?;
            io::Result::Ok(entry)
        };
        write().inspect_err(|error| tracing::debug!(kind = %error.kind(), "a store entry stays in memory")).ok()
    }

    /// Adds `key` to the list of what was derived from `source`.
    pub fn note_use(&self, source: &Path, key: Key) {
        let list_path = self.key_list_path(source);
        let mut listed = self.listed.lock();
        // Another server may have deleted a list, and one that is in use must not expire.
        listed.retain(|_, list| list.read_at.elapsed() < COUNT_LIFETIME);
        let list = listed.entry(source.to_owned()).or_insert_with(|| {
            let _ = File::open(&list_path).and_then(|file| file.set_modified(SystemTime::now()));
            KeyList { keys: read_keys(&list_path), read_at: Instant::now() }
        });
        if list.keys.insert(key) {
            let file = File::options().append(true).create(true).mode(0o600).open(&list_path);
            let _ = file.and_then(|mut file| file.write_all(key.as_bytes()));
        }
    }

    pub fn forget(&self, source: &Path, other_sources: &[PathBuf]) {
        let mut keys = read_keys(&self.key_list_path(source));
        if keys.is_empty() || other_sources.iter().any(|other| other == source) {
            return;
        }
        for other in other_sources {
            for key in read_keys(&self.key_list_path(other)) {
                keys.remove(&key);
            }
        }
        for key in keys {
            let _ = fs::remove_file(self.entry_path(key));
        }
        self.listed.lock().remove(source);
        let _ = fs::remove_file(self.key_list_path(source));
        *self.count.lock() = None;
    }

    pub fn sweep(&self) {
        let count = self.evict(0);
        self.count.lock().get_or_insert(count);
    }

    fn make_room(&self, bytes: u64) -> io::Result<()> {
        let mut known = self.count.lock();
        let is_enough = |count: &Count| count.is_full || count.bytes + bytes <= count.limit;
        known.take_if(|count| count.at.elapsed() > COUNT_LIFETIME || !is_enough(count));
        let count = known.get_or_insert_with(|| self.evict(bytes));
        if count.bytes + bytes > count.limit {
            count.is_full = true;
            return Err(io::ErrorKind::StorageFull.into());
        }
        count.bytes += bytes;
        Ok(())
    }

    /// Deletes what has expired, and then the least recently used until `wanted` more bytes fit.
    fn evict(&self, wanted: u64) -> Count {
        // One block is left for the list of keys that the next entry may start.
        let limit = size_limit(&self.path, self.max_bytes).saturating_sub(BLOCK_BYTES);
        let mut files = stored_files(&self.path);
        files.sort_by_key(|file| file.last_use);
        let mut bytes: u64 = files.iter().map(|file| file.bytes).sum();
        let needs_room = wanted <= limit && bytes + wanted > limit;
        let goal = if needs_room { (limit - limit / EVICTED_PARTS).saturating_sub(wanted) } else { limit };
        for file in files {
            let age = file.last_use.elapsed().unwrap_or_default();
            let is_evicted = bytes > goal && age > EVICTION_GRACE && !self.lists_an_entry(&file.path);
            if (age > LIFETIME || is_evicted) && fs::remove_file(&file.path).is_ok() {
                bytes -= file.bytes;
            }
        }
        Count { bytes, limit, at: Instant::now(), is_full: false }
    }

    /// A list of keys has to outlast its entries, or `forget` would miss them.
    fn lists_an_entry(&self, path: &Path) -> bool {
        !is_entry(path) && read_keys(path).into_iter().any(|key| self.entry_path(key).exists())
    }

    fn entry_path(&self, key: Key) -> PathBuf {
        self.path.join(format!("{key}.entry"))
    }

    fn key_list_path(&self, source: &Path) -> PathBuf {
        let hash = ContentHash::of(source.as_os_str().as_encoded_bytes());
        self.path.join(hex::encode(hash.to_bytes())).with_extension(KEY_LIST_SUFFIX)
    }
}

/// `max_bytes`, or less on a disk that has little free space.
pub fn size_limit(path: &Path, max_bytes: u64) -> u64 {
    let disk = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    disk.map_or(max_bytes, |disk| max_bytes.min(disk.f_bavail.saturating_mul(disk.f_frsize) / DISK_PARTS))
}

pub fn contents(path: &Path) -> Contents {
    let files = stored_files(path);
    Contents {
        entries: files.iter().filter(|file| is_entry(&file.path)).count(),
        bytes: files.iter().map(|file| file.bytes).sum(),
    }
}

/// A draft that a killed server left counts as one.
fn is_entry(path: &Path) -> bool {
    path.extension().is_none_or(|suffix| suffix != KEY_LIST_SUFFIX)
}

fn read_keys(list_path: &Path) -> HashSet<Key> {
    let bytes = fs::read(list_path).unwrap_or_default();
    bytes.as_chunks().0.iter().copied().map(Key::from_bytes).collect()
}

fn stored_files(folder: &Path) -> Vec<StoredFile> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        let bytes = metadata.size().next_multiple_of(BLOCK_BYTES);
        Some(StoredFile { path: entry.path(), bytes, last_use: metadata.modified().ok()? })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}
