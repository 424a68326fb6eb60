//! Knowing cheaply that folders have not changed, since a look at every file takes longer than a search or a command.
//!
//! A `Watch` reports any change, and an `EntryWatch` only entries that come or go. Where the system cannot watch,
//! both say that something may have changed.

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{EntryWatch, Watch};
#[cfg(target_os = "linux")]
pub use linux::{EntryWatch, Watch};

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::fs::statfs;
    use rustix::io::{Errno, read};

    const EVENT_BUFFER_BYTES: usize = 8192;
    /// A busy folder could give events for ever.
    const MAX_READS: usize = 1000;
    /// NFS, SMB, CIFS, FUSE and 9P, where another machine's changes give no event.
    const REMOTE_FILE_SYSTEMS: [u32; 5] = [0x6969, 0xfe53_4d42, 0xff53_4d42, 0x6573_5546, 0x0102_1997];
    /// One in this many of the user's watches may be taken. Their editor needs the rest.
    const WATCH_SHARE: i32 = 4;
    const ENTRY_CHANGES: WatchFlags =
        WatchFlags::CREATE.union(WatchFlags::DELETE).union(WatchFlags::MOVE).union(WatchFlags::ATTRIB);

    fn event_queue() -> Option<OwnedFd> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()
    }

    pub struct Watch {
        /// `None` if a folder could not be watched.
        events: Option<OwnedFd>,
    }

    impl Watch {
        pub fn new(folders: &[PathBuf]) -> Self {
            let mut watch = Self { events: event_queue() };
            watch.add(folders);
            watch
        }

        pub fn add(&mut self, folders: &[PathBuf]) {
            let Some(events) = &self.events else { return };
            let changes = ENTRY_CHANGES | WatchFlags::MODIFY | WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
            if folders.iter().any(|folder| inotify::add_watch(events, folder, changes).is_err()) {
                tracing::debug!("a folder cannot be watched, so its files will be checked one by one");
                self.events = None;
            }
        }

        /// Whether anything may have happened since the last call.
        pub fn take_activity(&self) -> bool {
            let Some(events) = &self.events else { return true };
            let mut buffer = [0; EVENT_BUFFER_BYTES];
            let mut reads = 0;
            while reads < MAX_READS && read(events, &mut buffer).is_ok() {
                reads += 1;
            }
            reads > 0
        }
    }

    pub struct EntryWatch {
        events: OwnedFd,
        max_watches: i32,
    }

    impl EntryWatch {
        /// `None` if events under `root` cannot be relied on. No folder is watched until it is added.
        pub fn new(root: &Path) -> Option<Self> {
            let file_system = statfs(root).ok()?.f_type as u32;
            if REMOTE_FILE_SYSTEMS.contains(&file_system) {
                return None;
            }
            let users_limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            let max_watches = users_limit.trim().parse::<i32>().ok()? / WATCH_SHARE;
            Some(Self { events: event_queue()?, max_watches })
        }

        /// False if the watch is of no use from now on.
        pub fn add(&mut self, folder: &Path) -> bool {
            match inotify::add_watch(&self.events, folder, ENTRY_CHANGES) {
                Ok(number) => number <= self.max_watches,
                // The folder above reports it when that changes.
                Err(error) => error == Errno::NOENT || error == Errno::ACCESS,
            }
        }

        /// Whether a folder, or an entry whose name `matters`, may have changed since the last call.
        pub fn take_changes(&self, matters: impl Fn(&[u8]) -> bool) -> bool {
            let mut buffer = [MaybeUninit::uninit(); EVENT_BUFFER_BYTES];
            let mut events = inotify::Reader::new(&self.events, &mut buffer);
            let mut has_changed = false;
            while let Ok(event) = events.next() {
                // An event without a name is about the watch itself, such as an overflow.
                has_changed |= event.file_name().is_none_or(|name| matters(name.to_bytes()));
                has_changed |= event.events().contains(ReadFlags::ISDIR);
            }
            has_changed
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::path::{Path, PathBuf};

    pub struct Watch;

    impl Watch {
        pub fn new(_: &[PathBuf]) -> Self {
            Self
        }

        pub fn add(&mut self, _: &[PathBuf]) {}

        pub fn take_activity(&self) -> bool {
            true
        }
    }

    pub enum EntryWatch {}

    impl EntryWatch {
        pub fn new(_: &Path) -> Option<Self> {
            None
        }

        pub fn add(&mut self, _: &Path) -> bool {
            false
        }

        pub fn take_changes(&self, _: impl Fn(&[u8]) -> bool) -> bool {
            true
        }
    }
}
