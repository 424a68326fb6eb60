//! A private mount namespace, and the calls that change it. None of them allocates, so they can be
//! made between `fork` and `exec`.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::{getegid, geteuid};
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities, unshare_unsafe};

/// The lines that map this user and group to themselves.
pub struct Namespace {
    user_map: String,
    group_map: String,
}

impl Namespace {
    pub fn prepare() -> Self {
        let to_itself = |id: u32| format!("{id} {id} 1");
        Self { user_map: to_itself(geteuid().as_raw()), group_map: to_itself(getegid().as_raw()) }
    }

    /// The process must have a single thread.
    pub fn enter(&self) -> io::Result<()> {
        if needs_user_namespace() {
            // SAFETY: the descriptor table stays as it is.
            unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.user_map)?;
            write(c"/proc/self/gid_map", &self.group_map)?;
        } else {
            // SAFETY: as above.
            unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;
        }
        // Otherwise what is mounted here would appear on the whole machine.
        mount(c"none", c"/", c"", libc::MS_REC | libc::MS_SLAVE)
    }
}

/// Root does without one where it can, since it would lose its rights over other users' files.
pub fn needs_user_namespace() -> bool {
    !capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_ADMIN))
}

pub fn mount(source: &CStr, target: &CStr, file_system: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    // SAFETY: the strings are valid for the call.
    let result =
        unsafe { libc::mount(source.as_ptr(), target.as_ptr(), file_system.as_ptr(), flags, std::ptr::null()) };
    checked(result.into())?;
    Ok(())
}

pub fn mount_empty_folder(target: &CStr) -> io::Result<()> {
    mount(c"tmpfs", target, c"tmpfs", libc::MS_NOSUID | libc::MS_NODEV)
}

/// The result of a raw system call.
pub fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes())?;
    Ok(())
}
