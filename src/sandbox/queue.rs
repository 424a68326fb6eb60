//! A first-come queue for heavy work, so that calls which arrive together neither fill the memory nor time each
//! other out.
//!
//! A [`Queue`] hands out a fixed number of [`Slot`]s. When they all seem stuck it adds a few more, one at a time, so
//! that quick work need not wait for a time-out. Whoever holds a slot must not wait for another of the same queue.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Clock;

/// When no work has started or ended for this long, the next in line gets a spare slot.
const STALL: Duration = Duration::from_millis(500);
const SPARE_SLOTS: usize = 4;
/// How often those who wait look whether they were cancelled.
const POLL: Duration = Duration::from_millis(20);

pub struct Queue {
    /// How many can run at once without slowing each other.
    width: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The tickets of those who wait, the earliest first.
    waiting: VecDeque<u64>,
    next_ticket: u64,
    running: usize,
    last_start_or_end: Instant,
}

/// The right to run, until it is dropped.
pub struct Slot<'a> {
    queue: &'a Queue,
    clock: &'a Clock,
    last_tick: Cell<Instant>,
}

impl Queue {
    pub fn new(width: usize) -> Self {
        let state = State { waiting: VecDeque::new(), next_ticket: 0, running: 0, last_start_or_end: Instant::now() };
        Self { width, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for a slot, and gives the wait back to `clock`. It gives `None` if it is cancelled first.
    pub fn enter<'a>(&'a self, clock: &'a Clock, is_cancelled: &dyn Fn() -> bool) -> Option<Slot<'a>> {
        let arrived = Instant::now();
        let ticket = self.take_ticket();
        // `is_cancelled` may take Python's lock, so it is never called under ours.
        while !self.try_to_start(ticket) {
            if is_cancelled() {
                self.state.lock().waiting.retain(|&other| other != ticket);
                self.changed.notify_all();
                return None;
            }
        }
        clock.give_back(arrived.elapsed());
        Some(Slot { queue: self, clock, last_tick: Cell::new(Instant::now()) })
    }

    pub fn waiting(&self) -> usize {
        self.state.lock().waiting.len()
    }

    fn take_ticket(&self) -> u64 {
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.waiting.push_back(ticket);
        ticket
    }

    /// If it is not this ticket's turn, it waits a little for a change.
    fn try_to_start(&self, ticket: u64) -> bool {
        let mut state = self.state.lock();
        if state.waiting.front() != Some(&ticket) || !self.has_room(&state) {
            self.changed.wait_for(&mut state, POLL);
            return false;
        }
        state.waiting.pop_front();
        state.running += 1;
        state.last_start_or_end = Instant::now();
        self.changed.notify_all();
        true
    }

    fn has_room(&self, state: &State) -> bool {
        let is_stalled = state.last_start_or_end.elapsed() >= STALL;
        let slots = if is_stalled { self.width + SPARE_SLOTS } else { self.width };
        state.running < slots
    }
}

impl Slot<'_> {
    /// Call it often. While spare slots are in use, all work runs slower, and its clock is slowed to match.
    pub fn tick(&self) {
        let now = Instant::now();
        let passed = now - self.last_tick.replace(now);
        let running = self.queue.state.lock().running;
        let spare_in_use = running.saturating_sub(self.queue.width);
        self.clock.give_back(passed.mul_f64(spare_in_use as f64 / running as f64));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        state.running -= 1;
        state.last_start_or_end = Instant::now();
        self.queue.changed.notify_all();
    }
}
