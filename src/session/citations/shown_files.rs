//! Files that a tool has shown without loading them. A quote from one can still be cited.

use std::collections::VecDeque;

use parking_lot::Mutex;

const REMEMBERED: usize = 200;

/// Paths as the model gave them, the latest first.
#[derive(Default)]
pub struct RecentlyShownFiles(Mutex<VecDeque<String>>);

impl RecentlyShownFiles {
    pub fn note(&self, path: &str) {
        let mut paths = self.0.lock();
        paths.retain(|known| known != path);
        paths.push_front(path.to_owned());
        paths.truncate(REMEMBERED);
    }

    pub(super) fn latest_first(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }
}
