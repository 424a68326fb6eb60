//! One entry, and its file: the key, a checksum and the payload.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use memmap2::Mmap;
use parking_lot::Mutex;

use super::{ContentHash, Key};

const CHECKSUM_BYTES: usize = 16;
pub(super) const HEADER_BYTES: usize = Key::BYTES + CHECKSUM_BYTES;
/// A file's time says when it was last used, to within this.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// What an entry is made from. It is written piece by piece, so that a large one needs no copy.
pub trait Payload: Sized {
    fn pieces(&self) -> Vec<&[u8]>;

    fn into_bytes(self) -> Vec<u8> {
        self.pieces().concat()
    }
}

impl Payload for Vec<u8> {
    fn pieces(&self) -> Vec<&[u8]> {
        vec![self]
    }

    fn into_bytes(self) -> Vec<u8> {
        self
    }
}

/// Immutable bytes, which are those that were written.
pub struct Entry(Storage);

enum Storage {
    Memory(Vec<u8>),
    Mapped(MappedFile),
}

struct MappedFile {
    bytes: Mmap,
    path: PathBuf,
    inode: u64,
    /// The file's time when the checksum last held.
    checked_at: Mutex<Option<SystemTime>>,
}

impl Entry {
    pub(super) fn in_memory(mut payload: Vec<u8>) -> Self {
        payload.shrink_to_fit();
        Self(Storage::Memory(payload))
    }

    /// `None` if the file is missing or damaged.
    pub(super) fn read(path: PathBuf, key: Key) -> Option<Self> {
        let file = File::open(&path).ok()?;
        let mapped = MappedFile::new(&file, path).ok()?;
        if !mapped.bytes.starts_with(key.as_bytes()) || !mapped.has_its_checksum() {
            tracing::warn!("a store entry is damaged, and is built again");
            return None;
        }
        let entry = Self(Storage::Mapped(mapped));
        entry.is_intact().then_some(entry)
    }

    /// Fills `file`, which is about to be renamed to `path`.
    pub(super) fn write(mut file: &File, path: PathBuf, key: Key, pieces: &[&[u8]]) -> io::Result<Self> {
        file.write_all(&[key.as_bytes(), &ContentHash::of_pieces(pieces).to_bytes()].concat())?;
        pieces.iter().try_for_each(|piece| file.write_all(piece))?;
        Ok(Self(Storage::Mapped(MappedFile::new(file, path)?)))
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Storage::Memory(payload) => payload,
            Storage::Mapped(file) => &file.bytes[HEADER_BYTES..],
        }
    }

    pub(super) fn is_on_disk(&self) -> bool {
        matches!(self.0, Storage::Mapped(_))
    }

    /// Ask before each use of an entry that was held for a while. It counts as a use.
    pub fn is_intact(&self) -> bool {
        match &self.0 {
            Storage::Memory(_) => true,
            Storage::Mapped(file) => file.is_intact(),
        }
    }
}

impl MappedFile {
    fn new(file: &File, path: PathBuf) -> io::Result<Self> {
        let metadata = file.metadata()?;
        // SAFETY: Aleph never changes an entry in place, and `is_intact` notices if another program has.
        let bytes = unsafe { Mmap::map(file)? };
        Ok(Self { bytes, path, inode: metadata.ino(), checked_at: Mutex::new(metadata.modified().ok()) })
    }

    fn has_its_checksum(&self) -> bool {
        let parts = self.bytes.split_at_checked(HEADER_BYTES);
        parts.is_some_and(|(header, payload)| header[Key::BYTES..] == ContentHash::of(payload).to_bytes())
    }

    /// Reading a mapping whose file was cut short ends the process.
    /// A file that has lost its name may have been cut first.
    fn is_intact(&self) -> bool {
        let Some(now) = std::fs::metadata(&self.path).ok().filter(|now| now.ino() == self.inode) else {
            return false;
        };
        let mut checked_at = self.checked_at.lock();
        let is_untouched = *checked_at == now.modified().ok();
        if now.len() != self.bytes.len() as u64 || !(is_untouched || self.has_its_checksum()) {
            return false;
        }
        *checked_at = self.mark_as_used(&now).ok();
        true
    }

    /// Gives the file's time from now on.
    fn mark_as_used(&self, metadata: &Metadata) -> io::Result<SystemTime> {
        let last_use = metadata.modified()?;
        if last_use.elapsed().is_ok_and(|age| age < USE_PRECISION) {
            return Ok(last_use);
        }
        let file = File::open(&self.path)?;
        file.set_modified(SystemTime::now())?;
        file.metadata()?.modified()
    }
}
