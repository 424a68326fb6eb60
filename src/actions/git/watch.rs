//! Knowing that no repository has come or gone, since a look at every folder takes longer than most commands.

use std::path::Path;

#[cfg(target_os = "linux")]
pub use linux::Watch;

#[cfg(not(target_os = "linux"))]
pub enum Watch {}

#[cfg(not(target_os = "linux"))]
impl Watch {
    pub fn new(_: &Path) -> Option<Self> {
        None
    }

    pub fn add(&mut self, _: &Path) -> bool {
        false
    }

    pub fn take_changes(&self) -> bool {
        true
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Path;

    /// The entries by which a repository is recognised.
    const MARKERS: [&[u8]; 5] = [b".git", b"HEAD", b"commondir", b"objects", b"refs"];
    /// NFS, SMB, CIFS, FUSE and 9P, where another machine's changes give no event.
    const REMOTE_FILE_SYSTEMS: [u32; 5] = [0x6969, 0xfe53_4d42, 0xff53_4d42, 0x6573_5546, 0x0102_1997];
    /// One in this many of the user's watches may be taken. Their editor needs the rest.
    const SHARE: i32 = 4;

    pub struct Watch {
        events: OwnedFd,
        max_watches: i32,
    }

    impl Watch {
        pub fn new(root: &Path) -> Option<Self> {
            if REMOTE_FILE_SYSTEMS.contains(&(rustix::fs::statfs(root).ok()?.f_type as u32)) {
                return None;
            }
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { events, max_watches: limit.trim().parse::<i32>().ok()? / SHARE })
        }

        /// False if the watch is of no use from now on.
        pub fn add(&mut self, folder: &Path) -> bool {
            let changes = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
            match inotify::add_watch(&self.events, folder, changes) {
                Ok(number) => number <= self.max_watches,
                // The folder above reports it when that changes.
                Err(error) => error == Errno::NOENT || error == Errno::ACCESS,
            }
        }

        /// Whether a folder or a marker may have changed since the last call.
        pub fn take_changes(&self) -> bool {
            let mut buffer = [MaybeUninit::uninit(); 8192];
            let mut events = inotify::Reader::new(&self.events, &mut buffer);
            let mut has_changed = false;
            while let Ok(event) = events.next() {
                // An event without a name is about the watch itself, such as an overflow.
                let is_marker = event.file_name().is_none_or(|name| MARKERS.contains(&name.to_bytes()));
                has_changed |= is_marker || event.events().contains(ReadFlags::ISDIR);
            }
            has_changed
        }
    }
}
