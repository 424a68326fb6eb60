//! Choosing and opening the paths that are granted.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::io::Errno;

/// The paths that exist, resolved. One that holds a `private` folder is replaced by its other contents.
pub fn granted_around(paths: impl Iterator<Item = PathBuf>, private: &[PathBuf]) -> Vec<PathBuf> {
    let private: Vec<PathBuf> = private.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let mut granted = Vec::new();
    // Most are missing, which one call shows. Resolving takes a call for each part of a path.
    for path in paths.filter(|path| path.exists()) {
        grant_around(&path, &private, &mut granted);
    }
    granted
}

fn grant_around(path: &Path, private: &[PathBuf], granted: &mut Vec<PathBuf>) {
    let Ok(path) = path.canonicalize() else { return };
    if private.contains(&path) || granted.contains(&path) {
        return;
    }
    if !private.iter().any(|secret| secret.starts_with(&path)) {
        granted.push(path);
        return;
    }
    for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
        // A link may lead into the private folder, and what it rightly leads to has its own grant.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            grant_around(&entry.path(), private, granted);
        }
    }
}

/// The paths that lie in none of the others.
#[cfg(target_os = "linux")]
pub fn outermost<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<&'a Path> {
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// Opens an absolute path one folder at a time, and fails at a symlink. With `create`, missing
/// folders are made.
pub fn open_folder(path: &Path, create: bool) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    #[cfg(target_os = "linux")]
    let flags = flags | OFlags::PATH;
    let mut folder = open("/", flags, Mode::empty())?;
    for name in path.iter().skip(1) {
        folder = match openat(&folder, name, flags, Mode::empty()) {
            Err(Errno::NOENT) if create => {
                mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
                openat(&folder, name, flags, Mode::empty())?
            }
            opened => opened?,
        };
    }
    Ok(folder)
}

/// A handle that only names the place. `None` if the path is gone or out of reach, or has gained a symlink
/// above its last part. With a `CStr`, it does not allocate.
#[cfg(target_os = "linux")]
pub fn locate(path: impl rustix::path::Arg) -> io::Result<Option<OwnedFd>> {
    use rustix::fs::{CWD, ResolveFlags, openat2};

    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}
