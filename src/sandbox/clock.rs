//! The time limit of a cell, a search or a job.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// It runs from when it is made. Time that the work spent waiting for others is given back.
pub struct Clock {
    limit: Option<Duration>,
    started: Instant,
    given_back: Mutex<Duration>,
}

impl Clock {
    /// Without a limit, it never runs out.
    pub fn start(limit: Option<Duration>) -> Self {
        Self { limit, started: Instant::now(), given_back: Mutex::default() }
    }

    /// The limit, once it is reached.
    pub fn exceeded_limit(&self) -> Option<Duration> {
        let used = self.started.elapsed().saturating_sub(*self.given_back.lock());
        self.limit.filter(|&limit| used >= limit)
    }

    pub fn stopped_during<T>(&self, wait: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = wait();
        self.give_back(began.elapsed());
        result
    }

    pub fn give_back(&self, time: Duration) {
        *self.given_back.lock() += time;
    }
}
