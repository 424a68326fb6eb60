//! Writing a file, and never into `.git`.
//!
//! A file is replaced whole or not at all. An append goes to the file itself, so it mixes with other writers' appends.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat, renameat, unlinkat};
use rustix::io::Errno;

use super::{Checked, PathError};
use crate::confine::open_folder;

const UTF_16_MARKS: [[u8; 2]; 2] = [[0xff, 0xfe], [0xfe, 0xff]];
/// Opening neither follows a link that came after the check, nor waits for a pipe's reader.
const GUARDED: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    Replacing,
    /// The new file is for this user alone, whatever the old one was.
    Privately,
}

/// For a path that no model chose. It goes through symlinks, and its folder must exist.
pub fn write_own(path: &Path, how: Writing, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let path = super::resolve(path);
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    replace(&open_folder(folder, false)?, Path::new(name), how, fill)
}

/// Makes a folder, and any above it, for this user alone.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

impl Checked {
    /// Makes any missing folders, and keeps the mode of a file that exists.
    pub fn write_with(&self, how: Writing, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), PathError> {
        let (folder, name) = self.open_parent()?;
        replace(&folder, name, how, fill).map_err(|error| self.unwritable(error))
    }

    /// Adds `content` in one write, so that it stays whole beside what others append.
    pub fn append(&self, content: &[u8]) -> Result<(), PathError> {
        let (folder, name) = self.open_parent()?;
        let mut file = open_for_appending(&folder, name, content.len()).map_err(|error| self.unwritable(error))?;
        let written = file.write(content).map_err(|error| self.unwritable(error))?;
        if written < content.len() {
            // Truncating could also remove what another writer has added since.
            return Err(PathError::PartlyAppended { path: self.named.clone(), written });
        }
        Ok(())
    }

    pub fn is_in_dot_git(&self) -> bool {
        let inside = self.path.strip_prefix(&self.scope).unwrap_or(&self.path);
        inside.iter().any(|part| part.eq_ignore_ascii_case(".git"))
    }

    fn open_parent(&self) -> Result<(OwnedFd, &Path), PathError> {
        if self.is_in_dot_git() {
            return Err(PathError::InGit(self.named.clone()));
        }
        let names_a_folder = self.named.as_os_str().as_encoded_bytes().ends_with(b"/") || self.path.is_dir();
        let (Some(folder), Some(name), false) = (self.path.parent(), self.path.file_name(), names_a_folder) else {
            return Err(PathError::Folder(self.named.clone()));
        };
        let folder = open_folder(folder, true).map_err(|error| self.unwritable(error))?;
        Ok((folder, Path::new(name)))
    }

    fn unwritable(&self, error: io::Error) -> PathError {
        PathError::Unwritable(self.named.clone(), error)
    }
}

fn open_for_appending(folder: &OwnedFd, name: &Path, added_bytes: usize) -> io::Result<File> {
    let flags = GUARDED | OFlags::RDWR | OFlags::APPEND | OFlags::CREATE;
    let file = File::from(openat(folder, name, flags, Mode::from_bits_truncate(0o666))?);
    let length = regular_file(&file)?.len();
    let mut mark = [0; 2];
    if file.read_at(&mut mark, 0)? == mark.len() && UTF_16_MARKS.contains(&mark) {
        return Err(io::Error::other("it is UTF-16, which appending UTF-8 would corrupt"));
    }
    // A full disk then shows before any byte is written.
    match reserve_space(&file, length, added_bytes as u64) {
        Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => Err(error),
        _ => Ok(file),
    }
}

/// Sets disk space aside without changing the file's length. Not every file system can.
pub fn reserve_space(file: &File, offset: u64, bytes: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, offset, bytes)?;
    Ok(())
}

fn regular_file(file: &File) -> io::Result<std::fs::Metadata> {
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("it is not a regular file")) }
}

fn replace(
    folder: &OwnedFd,
    name: &Path,
    how: Writing,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // A rename alone would replace a file that the user may not write.
    let old = match openat(folder, name, GUARDED | OFlags::RDWR, Mode::empty()) {
        Err(Errno::TXTBSY) => Some(File::from(openat(folder, name, GUARDED, Mode::empty())?)),
        Err(Errno::NOENT) => None,
        opened => Some(File::from(opened?)),
    };
    let draft_name = format!(".aleph-{:016x}", fastrand::u64(..));
    let mode = Mode::from_bits_truncate(if old.is_some() || how == Writing::Privately { 0o600 } else { 0o666 });
    let unnamed = unnamed_draft(folder, mode);
    let is_unnamed = unnamed.is_some();
    let named = || openat(folder, &draft_name, GUARDED | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode);
    let mut draft = File::from(unnamed.map_or_else(named, Ok)?);
    let finish = || {
        if let Some(old) = old {
            let metadata = regular_file(&old)?;
            if how != Writing::Privately {
                keep_owner_and_mode(&draft, &metadata)?;
            }
        }
        fill(&mut draft)?;
        draft.sync_all()?;
        if is_unnamed {
            linkat(CWD, format!("/proc/self/fd/{}", draft.as_raw_fd()), folder, &draft_name, AtFlags::SYMLINK_FOLLOW)?;
        }
        Ok(renameat(folder, &draft_name, folder, name)?)
    };
    finish().inspect_err(|_| unlinkat(folder, &draft_name, AtFlags::empty()).unwrap_or_default())
}

/// One that leaves nothing behind if the process is killed, where the system has such files.
fn unnamed_draft(folder: &OwnedFd, mode: Mode) -> Option<OwnedFd> {
    #[cfg(target_os = "linux")]
    if Path::new("/proc/self/fd").exists() {
        return openat(folder, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, mode).ok();
    }
    None
}

fn keep_owner_and_mode(draft: &File, old: &std::fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;

    // Only root can give a file away; for anyone else it was theirs or becomes theirs.
    let _ = std::os::unix::fs::fchown(draft, Some(old.uid()), Some(old.gid()));
    draft.set_permissions(old.permissions())
}
