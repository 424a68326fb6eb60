//! A first-come queue for heavy work, so that calls which arrive together neither fill the memory nor time each
//! other out.
//!
//! A [`Queue`] hands out a fixed number of [`Slot`]s. It has a few spare ones to stand in for those that slow work
//! holds, so that quick work need not wait for a time-out. Whoever holds a slot must not wait for another.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Clock;

/// Work that has run for this long lets the next in line take a spare slot.
const SLOW: Duration = Duration::from_millis(500);
const SPARE_SLOTS: usize = 4;
/// How often those who wait look whether they were cancelled.
const POLL: Duration = Duration::from_millis(20);

type Ticket = u64;

pub struct Queue {
    /// How many can run at once without slowing each other.
    width: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    next_ticket: Ticket,
    /// The earliest first.
    waiting: VecDeque<Ticket>,
    /// With the time when each started.
    running: HashMap<Ticket, Instant>,
}

/// The right to run, until it is dropped.
pub struct Slot<'a> {
    queue: &'a Queue,
    ticket: Ticket,
    clock: &'a Clock,
    last_tick: Mutex<Instant>,
}

impl Queue {
    pub fn new(width: usize) -> Self {
        Self { width, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits for a slot, while `clock` stands still. It gives `None` if it is cancelled first.
    pub fn enter<'a>(&'a self, clock: &'a Clock, is_cancelled: &dyn Fn() -> bool) -> Option<Slot<'a>> {
        let ticket = self.take_ticket();
        let has_started = clock.stopped_during(|| self.wait_to_start(ticket, is_cancelled));
        has_started.then(|| Slot { queue: self, ticket, clock, last_tick: Mutex::new(Instant::now()) })
    }

    pub fn waiting(&self) -> usize {
        self.state.lock().waiting.len()
    }

    fn take_ticket(&self) -> Ticket {
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.waiting.push_back(ticket);
        ticket
    }

    fn wait_to_start(&self, ticket: Ticket, is_cancelled: &dyn Fn() -> bool) -> bool {
        // `is_cancelled` may take Python's lock, so it is never called under ours.
        while !self.try_to_start(ticket) {
            if is_cancelled() {
                self.state.lock().waiting.retain(|&other| other != ticket);
                self.changed.notify_all();
                return false;
            }
        }
        true
    }

    /// If it is not this ticket's turn, it waits a little for a change.
    fn try_to_start(&self, ticket: Ticket) -> bool {
        let mut state = self.state.lock();
        if state.waiting.front() != Some(&ticket) || !self.has_room(&state) {
            self.changed.wait_for(&mut state, POLL);
            return false;
        }
        state.waiting.pop_front();
        state.running.insert(ticket, Instant::now());
        self.changed.notify_all();
        true
    }

    fn has_room(&self, state: &State) -> bool {
        let slow = state.running.values().filter(|started| started.elapsed() >= SLOW).count();
        state.running.len() < self.width + slow.min(SPARE_SLOTS)
    }
}

impl Slot<'_> {
    /// Call it often. While spare slots are in use, all work runs slower, and its clock is slowed to match.
    pub fn tick(&self) {
        let now = Instant::now();
        let passed = now.saturating_duration_since(mem::replace(&mut *self.last_tick.lock(), now));
        let running = self.queue.state.lock().running.len();
        let spare_in_use = running.saturating_sub(self.queue.width);
        self.clock.give_back(passed.mul_f64(spare_in_use as f64 / running as f64));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.queue.state.lock().running.remove(&self.ticket);
        self.queue.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn slots_go_to_those_who_came_first() {
        let queue = Queue::new(1);
        let clock = Clock::start(None);
        let tickets = [queue.take_ticket(), queue.take_ticket()];
        assert!(!queue.try_to_start(tickets[1]));
        assert!(queue.try_to_start(tickets[0]));
        assert!(queue.enter(&clock, &|| true).is_none());
        assert_eq!(queue.state.lock().waiting, [tickets[1]]);
    }

    #[test]
    fn slow_work_lets_only_a_few_more_start_and_waiting_costs_no_time() {
        let queue = Queue::new(1);
        let clock = Clock::start(Some(SLOW));
        let held: Vec<_> = (0..=SPARE_SLOTS).map(|_| queue.enter(&clock, &|| false).unwrap()).collect();
        assert_eq!(clock.exceeded_limit(), None);
        thread::sleep(SLOW);
        assert!(queue.enter(&clock, &|| true).is_none());
        drop(held);
        assert!(queue.enter(&clock, &|| true).is_some());
    }
}
