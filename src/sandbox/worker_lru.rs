//! Bounding the number of workers. Those that have been idle longest are dumped and ended, on a thread of their own,
//! so no cell waits for that.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::namespace::Namespace;

/// Beyond this many, a worker goes if it loses nothing by it.
const SOFT_LIMIT: usize = 64;
/// Beyond this many, one goes anyway, and the next reply names the variables that could not be dumped.
const HARD_LIMIT: usize = 256;
/// However few descriptors there are.
const MIN_HARD_LIMIT: usize = 4;
const DESCRIPTORS_EACH: u64 = 3;
/// For texts, job workers, commands and connections.
const OTHER_DESCRIPTORS: u64 = 128;

/// The namespaces that may have a worker, the latest used last. A clone shares them.
#[derive(Clone, Default)]
pub struct WorkerLru(Arc<Mutex<VecDeque<Member>>>);

struct Member {
    namespace: Weak<Mutex<Namespace>>,
    status: Status,
}

/// A use makes it `Resident` again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Resident,
    Leaving,
    /// It has a variable that cannot be dumped.
    Pinned,
    /// It could not be dumped at all.
    Stuck,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pressure {
    Soft,
    Hard,
}

/// What came of an attempt to evict.
enum Eviction {
    Done,
    /// A job holds the namespace, or has run meanwhile.
    InUse,
    Refused(Status),
}

impl WorkerLru {
    /// Notes a use. If this is a newcomer, room is made in the background.
    pub fn admit(&self, namespace: &Arc<Mutex<Namespace>>) {
        let namespace = Arc::downgrade(namespace);
        let mut members = self.0.lock();
        let known = members.iter().rposition(|member| member.namespace.ptr_eq(&namespace));
        members.push_back(Member { namespace, status: Status::Resident });
        if let Some(index) = known {
            members.remove(index);
            return;
        }
        members.retain(|member| member.namespace.strong_count() > 0);
        if members.len() > Pressure::Soft.limit() {
            let lru = self.clone();
            // If it cannot start, the next newcomer makes the room.
            let _ = std::thread::Builder::new().spawn(move || lru.make_room());
        }
    }

    fn make_room(&self) {
        for pressure in [Pressure::Soft, Pressure::Hard] {
            let oldest_first: Vec<_> = self.0.lock().iter().map(|member| member.namespace.clone()).collect();
            for namespace in oldest_first.iter().filter_map(Weak::upgrade) {
                if !self.claim(&namespace, pressure) {
                    continue;
                }
                match self.evict(&namespace, pressure) {
                    Eviction::Done => tracing::debug!("evicted an idle worker"),
                    Eviction::InUse => self.release(&namespace, Status::Resident),
                    Eviction::Refused(status) => self.release(&namespace, status),
                }
            }
        }
    }

    /// Marks it as leaving, if it may go and there are too many without those that other threads are evicting.
    fn claim(&self, namespace: &Arc<Mutex<Namespace>>, pressure: Pressure) -> bool {
        let mut members = self.0.lock();
        let staying = members.iter().filter(|member| member.status != Status::Leaving).count();
        let Some(member) = members.iter_mut().find(|member| member.is(namespace)) else { return false };
        let may_go =
            member.status == Status::Resident || (member.status == Status::Pinned && pressure == Pressure::Hard);
        if !may_go || staying <= pressure.limit() {
            return false;
        }
        member.status = Status::Leaving;
        true
    }

    fn release(&self, namespace: &Arc<Mutex<Namespace>>, status: Status) {
        let mut members = self.0.lock();
        if let Some(member) = members.iter_mut().find(|member| member.is(namespace) && member.status == Status::Leaving)
        {
            member.status = status;
        }
    }

    fn evict(&self, namespace: &Arc<Mutex<Namespace>>, pressure: Pressure) -> Eviction {
        let Some(mut idle) = namespace.try_lock() else { return Eviction::InUse };
        let Some(point) = idle.save_point() else { return Eviction::Refused(Status::Stuck) };
        let spool = idle.launcher.spool.clone();
        // Its own cells need not wait for the dump either.
        drop(idle);
        let dumped = point.dump_all(&spool, &|| false).ok().and_then(|()| point.checkpoint.ready_dump());
        let Some(evicted_state) = dumped else { return Eviction::Refused(Status::Stuck) };
        let Some(mut idle) = namespace.try_lock() else { return Eviction::InUse };
        if idle.has_worker() {
            if !idle.save_point().is_some_and(|now| now.cells == point.cells && now.shares_checkpoint_with(&point)) {
                return Eviction::InUse;
            }
            if pressure == Pressure::Soft && !idle.lacking_in(evicted_state).is_empty() {
                return Eviction::Refused(Status::Pinned);
            }
            idle.evict(evicted_state);
        }
        // The lock is held until it has left, so that it cannot start a worker and then be forgotten.
        self.0.lock().retain(|member| !member.is(namespace));
        Eviction::Done
    }
}

impl Member {
    fn is(&self, namespace: &Arc<Mutex<Namespace>>) -> bool {
        self.namespace.as_ptr() == Arc::as_ptr(namespace)
    }
}

impl Pressure {
    fn limit(self) -> usize {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(OTHER_DESCRIPTORS);
        let room = usize::try_from(descriptors / DESCRIPTORS_EACH).unwrap_or(HARD_LIMIT);
        let hard_limit = room.clamp(MIN_HARD_LIMIT, HARD_LIMIT);
        match self {
            Self::Soft => SOFT_LIMIT.min(hard_limit),
            Self::Hard => hard_limit,
        }
    }
}
