//! The store: what is costly to derive from a file, kept by the hash of the file's content.
//!
//! A [`Key`] names one result of one [`Derivation`]. [`Store::entry`] gives its [`Entry`], and builds it only if
//! neither this process nor the store's folder has it. Callers that ask at the same time wait for one build.
//!
//! The store is never the only copy of anything. So a missing or damaged entry is built again, and one that cannot
//! be written stays in memory: no fault of the disk becomes an error.
//!
//! ```text
//! let key = Key::new(Derivation::Extraction, "pdf", ContentHash::of(bytes));
//! let entry = store.entry(key, Some(path), || extract(bytes))?;
//! ```

mod entry;
mod folder;
mod key;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

pub use entry::{Entry, Payload};
use folder::Folder;
pub use folder::{LIFETIME, contents, size_limit};
pub use key::{ContentHash, Derivation, Key};
use parking_lot::Mutex;

/// The table of open entries is not pruned while it is smaller than this.
const UNPRUNED_KEYS: usize = 1024;

pub struct Store {
    folder: Option<Arc<Folder>>,
    /// Without it, the folder is used only to delete what was kept earlier.
    is_keeping: AtomicBool,
    open: Mutex<OpenEntries>,
}

/// Locked while the entry is read or built.
type Slot = Arc<Mutex<Weak<Entry>>>;

/// The entries that something in this process still holds.
#[derive(Default)]
struct OpenEntries {
    slots: HashMap<Key, Slot>,
    keys_after_pruning: usize,
}

impl OpenEntries {
    fn slot(&mut self, key: Key) -> Slot {
        if self.slots.len() > UNPRUNED_KEYS.max(2 * self.keys_after_pruning) {
            self.slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.lock().strong_count() > 0);
            self.keys_after_pruning = self.slots.len();
        }
        self.slots.entry(key).or_default().clone()
    }
}

impl Store {
    /// Nothing is made on disk before the first entry is written. With a `max_bytes` of 0, nothing ever is.
    pub fn new(path: Option<PathBuf>, max_bytes: u64) -> Self {
        Self {
            folder: path.map(|path| Arc::new(Folder::new(path, max_bytes))),
            is_keeping: AtomicBool::new(max_bytes > 0),
            open: Mutex::default(),
        }
    }

    /// The entry for `key`. Only one that has a `source`, the path that was loaded, is kept on disk.
    pub fn entry<P: Payload, E>(
        &self,
        key: Key,
        source: Option<&Path>,
        build: impl FnOnce() -> Result<P, E>,
    ) -> Result<Arc<Entry>, E> {
        let disk = self.folder().zip(source);
        let slot = self.open.lock().slot(key);
        let mut slot = slot.lock();
        let open = slot.upgrade().filter(|entry| entry.is_intact());
        let found = open.or_else(|| disk.as_ref()?.0.read(key).map(Arc::new));
        let entry = match found {
            Some(entry) => entry,
            None => {
                let payload = build()?;
                tracing::debug!("built a store entry");
                let written = disk.as_ref().and_then(|(folder, _)| folder.write(key, &payload.pieces()));
                Arc::new(written.unwrap_or_else(|| Entry::in_memory(payload.into_bytes())))
            }
        };
        *slot = Arc::downgrade(&entry);
        if let Some((folder, source)) = disk.filter(|_| entry.is_on_disk()) {
            folder.note_use(source, key);
        }
        Ok(entry)
    }

    /// Deletes what was derived from `source`, except for what one of `other_sources` also gave.
    pub fn forget(&self, source: &Path, other_sources: &[PathBuf]) {
        if let Some(folder) = &self.folder {
            folder.forget(source, other_sources);
        }
    }

    /// Deletes what has expired or is over the limit, on a thread of its own.
    pub fn sweep_in_background(&self) {
        if let Some(folder) = self.folder().filter(|folder| folder.exists()) {
            let _ = std::thread::Builder::new().spawn(move || folder.sweep());
        }
    }

    pub fn is_keeping(&self) -> bool {
        self.folder().is_some()
    }

    /// From now on, entries stay in memory.
    pub fn stop_keeping(&self) {
        self.is_keeping.store(false, Ordering::Relaxed);
    }

    fn folder(&self) -> Option<Arc<Folder>> {
        self.folder.clone().filter(|_| self.is_keeping.load(Ordering::Relaxed))
    }
}

#[cfg(test)]
mod tests;
