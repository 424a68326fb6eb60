//! Letting a signal stop a run in good order.

use std::sync::atomic::{AtomicI32, Ordering};

use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM, c_int, sighandler_t};

const SIGNALS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];
const NO_SIGNAL: c_int = 0;

static RECEIVED: AtomicI32 = AtomicI32::new(NO_SIGNAL);

/// While `work` runs, Ctrl-C, SIGTERM or SIGHUP is only noted. A second one ends the process.
pub fn noting<T>(work: impl FnOnce() -> T) -> T {
    RECEIVED.store(NO_SIGNAL, Ordering::Relaxed);
    let earlier_handlers = SIGNALS.map(|signal| {
        let earlier = set_handler(signal, note as *const () as sighandler_t);
        // Under `nohup`, a closed terminal must change nothing.
        if earlier == SIG_IGN {
            set_handler(signal, SIG_IGN);
        }
        earlier
    });
    let result = work();
    for (signal, handler) in SIGNALS.into_iter().zip(earlier_handlers) {
        set_handler(signal, handler);
    }
    result
}

/// The signal that the latest call of [`noting`] saw.
pub fn received() -> Option<c_int> {
    match RECEIVED.load(Ordering::Relaxed) {
        NO_SIGNAL => None,
        signal => Some(signal),
    }
}

extern "C" fn note(signal: c_int) {
    RECEIVED.store(signal, Ordering::Relaxed);
    set_handler(signal, SIG_DFL);
}

/// Gives the earlier one.
fn set_handler(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: `note` only stores a number and calls `signal`, which a handler may do. Any other was in place before.
    unsafe { libc::signal(signal, handler) }
}
