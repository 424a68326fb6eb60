//! Knowing cheaply that a folder has not changed, since looking at every file takes longer than a search.

use std::path::PathBuf;

#[cfg(target_os = "linux")]
use rustix::fs::inotify;

pub struct Watch {
    /// `None` where the system cannot watch these folders.
    events: Option<std::os::fd::OwnedFd>,
}

impl Watch {
    pub fn new(folders: &[PathBuf]) -> Self {
        #[cfg(target_os = "linux")]
        let events = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK).ok();
        #[cfg(not(target_os = "linux"))]
        let events = None;
        let mut watch = Self { events };
        watch.add(folders);
        watch
    }

    #[cfg(target_os = "linux")]
    pub fn add(&mut self, folders: &[PathBuf]) {
        use inotify::WatchFlags as On;

        let changes = On::MODIFY | On::ATTRIB | On::CREATE | On::DELETE | On::MOVE | On::DELETE_SELF | On::MOVE_SELF;
        self.events
            .take_if(|events| folders.iter().any(|folder| inotify::add_watch(&events, folder, changes).is_err()));
    }

    #[cfg(not(target_os = "linux"))]
    pub fn add(&mut self, _: &[PathBuf]) {}

    /// Whether anything may have happened since the last call.
    pub fn take_activity(&self) -> bool {
        let Some(events) = &self.events else { return true };
        let mut buffer = [0; 8192];
        std::iter::from_fn(|| rustix::io::read(events, &mut buffer).ok()).take(1000).count() > 0
    }
}
