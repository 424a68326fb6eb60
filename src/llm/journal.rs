//! What the servers of a workspace share on disk: the answers that each has paid for, and the requests in flight.
//!
//! Each server has a [`Journal`], and holds a [`RequestLock`] for each request that it has sent.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::cache::Key;
use crate::workspace::make_private_folder;

/// An empty file. A server locks one byte of it for each request that it has in flight.
const LOCK_FILE: &str = "in-flight";

/// A file for each server, with a line for each answer.
pub struct Journal {
    /// This server's. The other files in its folder are those of others.
    path: PathBuf,
    lifetime: Duration,
    /// How many bytes of each other file have been read.
    read_up_to: HashMap<PathBuf, u64>,
    /// Opened once: closing any descriptor of it would release all of this process's locks.
    lock_file: Option<Arc<File>>,
    pub failure: Option<io::ErrorKind>,
}

impl Journal {
    pub fn new(path: PathBuf, lifetime: Duration) -> Self {
        Self { path, lifetime, read_up_to: HashMap::new(), lock_file: None, failure: None }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// What other servers have paid for since the last call, oldest first.
    pub fn unread(&mut self) -> Vec<(Key, Arc<str>)> {
        let Ok(entries) = fs::read_dir(self.folder()) else { return Vec::new() };
        let mut grown = Vec::new();
        for path in entries.flatten().map(|entry| entry.path()) {
            let is_another_journal = path != self.path && path.extension() == self.path.extension();
            if is_another_journal && let Some(modified) = self.grown_at(&path) {
                grown.push((modified, path));
            }
        }
        grown.sort();
        grown.into_iter().flat_map(|(_, path)| self.read_new_lines(path).unwrap_or_default()).collect()
    }

    /// When a file was last written, if it has unread lines and has not expired.
    fn grown_at(&self, path: &Path) -> Option<SystemTime> {
        let metadata = fs::metadata(path).ok()?;
        let modified = metadata.modified().ok()?;
        let has_expired = modified.elapsed().is_ok_and(|age| age > self.lifetime);
        let has_grown = metadata.len() > self.read_up_to.get(path).copied().unwrap_or(0);
        (has_grown && !has_expired).then_some(modified)
    }

    fn read_new_lines(&mut self, path: PathBuf) -> io::Result<Vec<(Key, Arc<str>)>> {
        let mut file = File::open(&path)?;
        let offset = self.read_up_to.entry(path).or_default();
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(*offset))?;
        file.read_to_end(&mut bytes)?;
        // The last line may still be being written.
        *offset += memchr::memrchr(b'\n', &bytes).map_or(0, |end| end as u64 + 1);
        Ok(bytes.split(|&byte| byte == b'\n').filter_map(parse_line).collect())
    }

    pub fn add(&self, key: Key, answer: &str) -> io::Result<()> {
        let end_of_torn_line = if self.failure.is_some() { "\n" } else { "" };
        let line = format!("{end_of_torn_line}{}\n", serde_json::json!([hex::encode(key.0), answer]));
        self.open(&self.path)?.write_all(line.as_bytes())
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        let open = || File::options().append(true).create(true).mode(0o600).open(path);
        open().or_else(|_| make_private_folder(self.folder()).and_then(|()| open()))
    }

    /// `None` while another server has this request in flight.
    pub fn try_lock(&mut self, key: Key) -> io::Result<Option<RequestLock>> {
        let file = match &self.lock_file {
            Some(file) => file.clone(),
            None => {
                let file = self.open(&self.folder().join(LOCK_FILE))?;
                // Files that have not changed for long are removed.
                file.set_modified(SystemTime::now())?;
                self.lock_file.insert(Arc::new(file)).clone()
            }
        };
        match set_lock(&file, key, libc::F_WRLCK as _) {
            Ok(()) => Ok(Some(RequestLock { file, key })),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// `None` for half a line, as a server that was killed may leave.
fn parse_line(line: &[u8]) -> Option<(Key, Arc<str>)> {
    let (key, answer): (String, String) = serde_json::from_slice(line).ok()?;
    Some((Key(hex::decode(key).ok()?.try_into().ok()?), answer.into()))
}

/// The kernel releases it if the server dies.
pub struct RequestLock {
    file: Arc<File>,
    key: Key,
}

impl Drop for RequestLock {
    fn drop(&mut self) {
        let _ = set_lock(&self.file, self.key, libc::F_UNLCK as _);
    }
}

/// The start of the key as a number, one byte short of an offset so that it is never negative.
fn lock_offset(key: Key) -> libc::off_t {
    let start = &key.0[..size_of::<libc::off_t>() - 1];
    start.iter().fold(0, |offset, &byte| offset << 8 | libc::off_t::from(byte))
}

/// Locks or unlocks the byte that stands for the key.
fn set_lock(file: &File, key: Key, kind: libc::c_short) -> io::Result<()> {
    // SAFETY: `flock` holds only integers.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    range.l_type = kind;
    range.l_whence = libc::SEEK_SET as _;
    range.l_start = lock_offset(key);
    range.l_len = 1;
    // SAFETY: the descriptor is open, and `range` is valid for the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &raw const range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
