//! The link between a blocking call and whoever waits for it.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// Long work checks `is_cancelled` every few milliseconds and may `report` how far it is.
#[derive(Default)]
pub struct Task {
    cancelled: AtomicBool,
    status: Mutex<Option<String>>,
    watch: Option<Box<dyn Fn() -> bool + Send + Sync>>,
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
        if !self.cancelled.load(Ordering::Relaxed) && self.watch.as_ref().is_some_and(|watch| watch()) {
            self.cancel();
        }
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn report(&self, status: String) {
        *self.status.lock() = Some(status);
    }

    pub fn status(&self) -> Option<String> {
        self.status.lock().clone()
    }
}
