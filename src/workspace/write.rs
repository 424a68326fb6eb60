//! Writing a file, and never into `.git`.
//!
//! A file is replaced whole or not at all. An append goes to the file itself, so it mixes with other writers' appends.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, openat, renameat, unlinkat};
use rustix::io::Errno;

use super::{Checked, PathError, resolve};
use crate::confine::open_folder;

const UTF_16_MARKS: [[u8; 2]; 2] = [[0xff, 0xfe], [0xfe, 0xff]];
/// Opening neither follows a link that came after the check, nor waits for a pipe's reader.
const GUARDED: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

const USUAL_MODE: Mode = Mode::from_raw_mode(0o666);
const PRIVATE_MODE: Mode = Mode::from_raw_mode(0o600);

/// What is wrong with the file that is there.
#[derive(Debug, thiserror::Error)]
enum Obstacle {
    #[error("it is UTF-16, which appending UTF-8 would corrupt")]
    Utf16,
    #[error("it is not a regular file")]
    NotRegular,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    Replacing,
    /// The new file is for this user alone, whatever the old one was.
    Privately,
}

/// For a path that no model chose. It goes through symlinks, and its folder must exist.
pub fn write_own(path: &Path, how: Writing, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let path = resolve(path);
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    replace(&open_folder(folder, false)?, Path::new(name), how, fill)
}

/// Makes a folder, and any above it, for this user alone.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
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
        let is_a_folder = || PathError::Folder(self.named.clone());
        if names_a_folder {
            return Err(is_a_folder());
        }
        let (folder, name) = self.path.parent().zip(self.path.file_name()).ok_or_else(is_a_folder)?;
        let folder = open_folder(folder, true).map_err(|error| self.unwritable(error))?;
        Ok((folder, Path::new(name)))
    }

    fn unwritable(&self, error: io::Error) -> PathError {
        PathError::Unwritable(self.named.clone(), error)
    }
}

fn open_for_appending(folder: &OwnedFd, name: &Path, added_bytes: usize) -> io::Result<File> {
    let flags = GUARDED | OFlags::RDWR | OFlags::APPEND | OFlags::CREATE;
    let file = File::from(openat(folder, name, flags, USUAL_MODE)?);
    let length = regular_file(&file)?.len();
    let mut mark = [0; 2];
    if file.read_at(&mut mark, 0)? == mark.len() && UTF_16_MARKS.contains(&mark) {
        return Err(io::Error::other(Obstacle::Utf16));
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

fn regular_file(file: &File) -> io::Result<Metadata> {
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other(Obstacle::NotRegular)) }
}

fn replace(
    folder: &OwnedFd,
    name: &Path,
    how: Writing,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let old = metadata_of_writable(folder, name)?;
    // Until it has the old file's mode, nobody else may read it.
    let mode = if old.is_some() || how == Writing::Privately { PRIVATE_MODE } else { USUAL_MODE };
    let mut draft = Draft::create(folder, mode)?;
    if let Some(old) = old
        && how != Writing::Privately
    {
        keep_owner_and_mode(&draft.file, &old)?;
    }
    fill(&mut draft.file)?;
    draft.rename_to(name)
}

/// `None` if there is no such file. It is opened, since a rename alone would replace one that the user may not write.
fn metadata_of_writable(folder: &OwnedFd, name: &Path) -> io::Result<Option<Metadata>> {
    let file = match openat(folder, name, GUARDED | OFlags::RDWR, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        // A program that is running can still be replaced.
        Err(Errno::TXTBSY) => openat(folder, name, GUARDED, Mode::empty())?,
        opened => opened?,
    };
    regular_file(&file.into()).map(Some)
}

/// A new file beside the one that it will replace. Dropping it before then removes it.
struct Draft<'a> {
    file: File,
    folder: &'a OwnedFd,
    temporary_name: String,
    /// Whether the folder now has it under that name.
    is_linked: bool,
}

impl<'a> Draft<'a> {
    fn create(folder: &'a OwnedFd, mode: Mode) -> io::Result<Self> {
        let temporary_name = format!(".aleph-{:016x}", fastrand::u64(..));
        let unnamed = unnamed_file(folder, mode);
        let is_linked = unnamed.is_none();
        let file = match unnamed {
            Some(file) => file,
            None => openat(folder, &temporary_name, GUARDED | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?,
        };
        Ok(Self { file: file.into(), folder, temporary_name, is_linked })
    }

    fn rename_to(mut self, name: &Path) -> io::Result<()> {
        self.file.sync_all()?;
        if !self.is_linked {
            let by_descriptor = format!("/proc/self/fd/{}", self.file.as_raw_fd());
            linkat(CWD, by_descriptor, self.folder, &self.temporary_name, AtFlags::SYMLINK_FOLLOW)?;
            self.is_linked = true;
        }
        renameat(self.folder, &self.temporary_name, self.folder, name)?;
        self.is_linked = false;
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if self.is_linked {
            let _ = unlinkat(self.folder, &self.temporary_name, AtFlags::empty());
        }
    }
}

/// One that leaves nothing behind if the process is killed, where the system has such files.
fn unnamed_file(folder: &OwnedFd, mode: Mode) -> Option<OwnedFd> {
    #[cfg(target_os = "linux")]
    if Path::new("/proc/self/fd").exists() {
        return openat(folder, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, mode).ok();
    }
    None
}

fn keep_owner_and_mode(draft: &File, old: &Metadata) -> io::Result<()> {
    // Only root can give a file away; for anyone else it was theirs or becomes theirs.
    let _ = fchown(draft, Some(old.uid()), Some(old.gid()));
    draft.set_permissions(old.permissions())
}
