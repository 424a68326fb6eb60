//! How many calls to one backend are under way, over all batches.
//!
//! As in TCP, the window halves when the provider pushes back and then grows slowly again.
//! A call enters the [`Pace`] of its backend, and holds a [`Slot`] until it has ended.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub struct Pace {
    ceiling: f64,
    permits: Semaphore,
    state: Mutex<State>,
}

struct State {
    window: f64,
    /// The permits that exist, free or taken. It follows the window as slots end.
    issued: usize,
    last_cut: Instant,
    paused_until: Instant,
}

/// The right to have one call under way.
pub struct Slot {
    pace: Arc<Pace>,
    entered: Instant,
}

impl Pace {
    pub fn new(ceiling: usize) -> Self {
        let now = Instant::now();
        let state = State { window: ceiling as f64, issued: ceiling, last_cut: now, paused_until: now };
        Self { ceiling: ceiling as f64, permits: Semaphore::new(ceiling), state: Mutex::new(state) }
    }

    pub async fn enter(self: &Arc<Self>) -> Slot {
        if let Ok(permit) = self.permits.acquire().await {
            permit.forget();
        }
        let mut slot = Slot { pace: self.clone(), entered: Instant::now() };
        loop {
            let paused_until = self.state.lock().paused_until;
            if paused_until <= slot.entered {
                return slot;
            }
            tokio::time::sleep_until(paused_until).await;
            slot.entered = Instant::now();
        }
    }
}

impl Slot {
    pub fn succeeded(self) {
        let mut state = self.pace.state.lock();
        state.window = (state.window + 1.0 / state.window).min(self.pace.ceiling);
    }

    pub fn throttled(self, pause: Option<Duration>) {
        let mut state = self.pace.state.lock();
        let now = Instant::now();
        state.paused_until = state.paused_until.max(now + pause.unwrap_or_default());
        // Calls that were already under way at the last cut report the same overload.
        if self.entered >= state.last_cut {
            state.window = (state.window / 2.0).max(1.0);
            state.last_cut = now;
            tracing::debug!(window = state.window, ?pause, "a provider asked to slow down");
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.pace.state.lock();
        // This slot's permit was forgotten when it was taken.
        state.issued -= 1;
        let wanted = state.window as usize;
        if state.issued < wanted {
            self.pace.permits.add_permits(wanted - state.issued);
            state.issued = wanted;
        } else {
            state.issued -= self.pace.permits.forget_permits(state.issued - wanted);
        }
    }
}
