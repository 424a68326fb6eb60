//! For a worker on a kernel without Landlock: a root folder that holds only what it may read.
//!
//! seccomp then keeps the worker from writing, mounting and changing its root again. These are the
//! old mount calls, since such a kernel may lack the new ones.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::namespace::{Namespace, c_path, mount, mount_empty_folder};
use super::paths::outermost;
use super::{Policy, Route};

/// The new root is put together on top of this folder, which every machine has.
const STAGE: &str = "/dev";
/// Debian reaches some shared libraries through the symlinks in here.
const ALTERNATIVES: &str = "/etc/alternatives";

pub fn enter(policy: &Policy) -> io::Result<()> {
    Namespace::prepare().enter()?;
    // Both come first, because the stage hides what lies under it.
    let sources = open_all(policy.readable.iter().map(Path::new).chain([Path::new(ALTERNATIVES)]));
    let symlinks = symlinks_on(&policy.named);

    mount_empty_folder(&c_path(Path::new(STAGE))?)?;
    for (path, source) in &sources {
        bind(source, &staged(path)?)?;
    }
    for (path, target) in symlinks {
        let link = staged(&path)?;
        if !link.is_symlink() {
            symlink(target, link)?;
        }
    }
    rustix::process::chroot(STAGE)?;
    std::env::set_current_dir("/")
}

/// Those that exist, and that lie in none of the others.
fn open_all<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<(&'a Path, File)> {
    let open = |path| rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
    outermost(paths).into_iter().filter_map(|path| Some((path, open(path)?.into()))).collect()
}

/// Each with its target.
fn symlinks_on(paths: &[PathBuf]) -> Vec<(PathBuf, PathBuf)> {
    let steps = paths.iter().flat_map(|path| Route::of(path).steps);
    steps.filter_map(|step| step.read_link().ok().map(|target| (step, target))).collect()
}

/// The place of `path` in the new root, with the folders above it made.
fn staged(path: &Path) -> io::Result<PathBuf> {
    let place = Path::new(STAGE).join(path.strip_prefix("/").unwrap_or(path));
    fs::create_dir_all(place.parent().unwrap_or(&place))?;
    Ok(place)
}

fn bind(source: &File, place: &Path) -> io::Result<()> {
    if source.metadata()?.is_dir() {
        fs::create_dir(place)?;
    } else {
        File::create_new(place)?;
    }
    let source = PathBuf::from(format!("/proc/self/fd/{}", source.as_raw_fd()));
    mount(&c_path(&source)?, &c_path(place)?, c"", libc::MS_BIND | libc::MS_REC)
}
