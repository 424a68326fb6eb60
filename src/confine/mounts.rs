//! A command's own view of the mounts: all is read-only but what it may write.
//!
//! This adds what Landlock cannot do. Landlock does not cover a file's mode, owner and times, and
//! cannot keep one file read-only in a writable folder.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::fs::{FileType, Mode, OFlags, fstat};
use rustix::io::Errno;

use super::namespace::{Namespace, c_path, checked, mount_empty_folder, needs_user_namespace};
use super::paths::{locate, outermost};
use super::{Grants, SHARED_MEMORY};

const OPEN_TREE_CLONE: libc::c_int = 1;
const MOVE_MOUNT_EMPTY_PATHS: libc::c_int = 0x04 | 0x40;
const MOUNT_ATTR_RDONLY: u64 = 1;
const WHOLE_TREE: libc::c_int = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;

/// Prepared in the server, so that `enter` need not allocate.
pub struct Mounts {
    namespace: Namespace,
    is_all_writable: bool,
    writable: Vec<Writable>,
    read_only: Vec<CString>,
    pinned: Vec<CString>,
    hidden: Vec<CString>,
    private_shared_memory: Option<CString>,
    cwd: CString,
}

struct Writable {
    path: CString,
    /// Its mounts, copied before all is made read-only.
    copy: Option<OwnedFd>,
}

/// Whether commands in this workspace can have mounts of their own.
pub fn are_offered(workspace: &Path) -> bool {
    static KERNEL_ALLOWS: LazyLock<bool> = LazyLock::new(|| {
        let result = probe();
        tracing::debug!(?result, "probed for private mounts");
        result.unwrap_or(false)
    });
    let is_another_users = || workspace.metadata().is_ok_and(|folder| folder.uid() != 0);
    let root_would_lose_access = rustix::process::geteuid().is_root() && needs_user_namespace() && is_another_users();
    !root_would_lose_access && *KERNEL_ALLOWS
}

/// Tries it in a child, since some systems give out a namespace and then refuse to mount in it.
fn probe() -> io::Result<bool> {
    let mut mounts = Mounts::prepare(&Grants::default(), Path::new("/"))?;
    let mut child = Command::new("/");
    // SAFETY: `enter` and `_exit` are bare system calls.
    unsafe {
        child.pre_exec(move || {
            mounts.enter()?;
            libc::_exit(0)
        });
    }
    Ok(child.status()?.success())
}

impl Mounts {
    pub fn prepare(grants: &Grants, cwd: &Path) -> io::Result<Self> {
        let c_paths = |paths: &[PathBuf]| paths.iter().map(|path| c_path(path)).collect::<io::Result<Vec<_>>>();
        let shared_memory = Path::new(SHARED_MEMORY).canonicalize().ok();
        let holds_a_grant =
            |folder: &Path| grants.readable.iter().chain(&grants.writable).any(|path| path.starts_with(folder));
        // A device can be written on a read-only mount.
        let mut writable: Vec<&Path> = grants.writable.iter().map(PathBuf::as_path).collect();
        writable.retain(|path| path.metadata().is_ok_and(|kind| kind.is_dir() || kind.is_file()));
        let mut private_shared_memory = None;
        match shared_memory.as_deref() {
            // An empty one would hide what is granted in it.
            Some(folder) if holds_a_grant(folder) => writable.push(folder),
            Some(folder) => private_shared_memory = Some(c_path(folder)?),
            None => {}
        }
        let writable = outermost(writable.into_iter());
        let not_yet_copied = |path| Ok(Writable { path: c_path(path)?, copy: None });
        Ok(Self {
            namespace: Namespace::prepare(),
            is_all_writable: writable == [Path::new("/")],
            writable: writable.into_iter().map(not_yet_copied).collect::<io::Result<_>>()?,
            read_only: c_paths(&grants.read_only)?,
            pinned: c_paths(&grants.pinned)?,
            hidden: c_paths(&grants.hidden)?,
            private_shared_memory,
            cwd: c_path(cwd)?,
        })
    }

    pub fn has_private_shared_memory(&self) -> bool {
        self.private_shared_memory.is_some()
    }

    /// Gives the new `/dev/shm`, if there is one.
    pub fn enter(&mut self) -> io::Result<Option<OwnedFd>> {
        self.namespace.enter()?;
        for Writable { path, copy } in &mut self.writable {
            *copy = locate(path.as_c_str())?.as_ref().map(copy_mounts).transpose()?;
        }
        // A mount point cannot be renamed or removed. The copies will cover these mounts, so files
        // still move in and out of a pinned folder, as they would not across a mount.
        for path in &self.pinned {
            if let Some(place) = locate(path.as_c_str())? {
                attach(&copy_mounts(&place)?, &place)?;
            }
        }
        if !self.is_all_writable {
            self.allow_only_the_writable()?;
        }
        for path in &self.read_only {
            if let Some(place) = locate(path.as_c_str())? {
                cover_read_only(&place, &place)?;
            }
        }
        for path in &self.hidden {
            if let Some((empty, place)) = locate(c"/dev/null")?.zip(locate(path.as_c_str())?) {
                cover_read_only(&empty, &place)?;
            }
        }
        self.leave_the_old_mounts()?;
        let Some(folder) = &self.private_shared_memory else { return Ok(None) };
        mount_empty_folder(folder)?;
        locate(folder.as_c_str())
    }

    fn allow_only_the_writable(&self) -> io::Result<()> {
        make_read_only(&locate(c"/")?.ok_or(Errno::NOENT)?)?;
        for Writable { path, copy } in &self.writable {
            if let (Some(copy), Some(place)) = (copy, locate(path.as_c_str())?) {
                attach(copy, &place)?;
            }
        }
        Ok(())
    }

    /// The current folder, and a stdin of `/dev/null`, were opened before the mounts changed.
    fn leave_the_old_mounts(&self) -> io::Result<()> {
        rustix::process::chdir(&self.cwd)?;
        let stdin = fstat(rustix::stdio::stdin());
        if stdin.is_ok_and(|stdin| FileType::from_raw_mode(stdin.st_mode) == FileType::CharacterDevice) {
            rustix::stdio::dup2_stdin(rustix::fs::open(c"/dev/null", OFlags::CLOEXEC, Mode::empty())?)?;
        }
        Ok(())
    }
}

fn cover_read_only(source: &OwnedFd, place: &OwnedFd) -> io::Result<()> {
    let copy = copy_mounts(source)?;
    make_read_only(&copy)?;
    attach(&copy, place)
}

fn copy_mounts(place: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | WHOLE_TREE;
    // SAFETY: the string is valid for the call, and the descriptor that comes back is new.
    unsafe {
        let copy = checked(libc::syscall(libc::SYS_open_tree, place.as_raw_fd(), c"".as_ptr(), flags))?;
        Ok(OwnedFd::from_raw_fd(copy as i32))
    }
}

fn attach(copy: &OwnedFd, place: &OwnedFd) -> io::Result<()> {
    let itself = c"".as_ptr();
    // SAFETY: the string is valid for the call.
    let result = unsafe {
        libc::syscall(libc::SYS_move_mount, copy.as_raw_fd(), itself, place.as_raw_fd(), itself, MOVE_MOUNT_EMPTY_PATHS)
    };
    checked(result)?;
    Ok(())
}

fn make_read_only(tree: &OwnedFd) -> io::Result<()> {
    // A `struct mount_attr`, whose first field is what to set.
    let change = [MOUNT_ATTR_RDONLY, 0, 0, 0];
    let size = size_of_val(&change);
    // SAFETY: both pointers are valid for the call.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), WHOLE_TREE, change.as_ptr(), size)
    };
    checked(result)?;
    Ok(())
}
