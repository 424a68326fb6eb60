//! The link between a blocking call and whoever waits for it.
//!
//! The one who waits cancels the [`Task`] and reads its [`Progress`]; the call does the reverse.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// Long work checks `is_cancelled` every few milliseconds and may `report` how far it is.
#[derive(Default)]
pub struct Task {
    cancelled: AtomicBool,
    progress: Mutex<Option<Progress>>,
    watch: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

#[derive(Clone)]
pub struct Progress {
    pub status: String,
    /// What is done and what there is in all, where both are known.
    pub share: Option<(u64, u64)>,
}

impl Task {
    /// A task that is cancelled once `watch`, polled on the working thread, returns true.
    pub fn watching(watch: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { watch: Some(Box::new(watch)), ..Self::default() }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        if self.cancelled.load(Ordering::Relaxed) {
            return true;
        }
        let is_cancelled = self.watch.as_ref().is_some_and(|watch| watch());
        if is_cancelled {
            self.cancel();
        }
        is_cancelled
    }

    pub fn report(&self, status: String) {
        *self.progress.lock() = Some(Progress { status, share: None });
    }

    pub fn advance(&self, status: String, done: u64, total: u64) {
        *self.progress.lock() = Some(Progress { status, share: Some((done, total)) });
    }

    pub fn progress(&self) -> Option<Progress> {
        self.progress.lock().clone()
    }
}
