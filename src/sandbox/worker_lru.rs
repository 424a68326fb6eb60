//! Bounding the number of workers. Those that have been idle longest hand in their variables and go.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::namespace::Namespace;

/// Beyond this many, a worker goes if it loses nothing by it.
const COMFORTABLE: usize = 64;
/// Beyond this many, one goes anyway, and the next reply names the variables that it could not hand in.
const MOST: usize = 256;
const DESCRIPTORS_EACH: u64 = 3;
/// For texts, job workers, commands and connections.
const OTHER_DESCRIPTORS: u64 = 128;

/// The namespaces that may have a worker, the latest used last.
#[derive(Default)]
pub struct WorkerLru(Mutex<VecDeque<Weak<Mutex<Namespace>>>>);

impl WorkerLru {
    /// Notes a use, and makes room if this is a newcomer.
    pub fn admit(&self, namespace: &Arc<Mutex<Namespace>>) {
        let mut members = self.0.lock();
        let known = members.iter().rposition(|member| member.as_ptr() == Arc::as_ptr(namespace));
        let was_member = known.and_then(|at| members.remove(at)).is_some();
        members.push_back(Arc::downgrade(namespace));
        if was_member {
            return;
        }
        members.retain(|member| member.strong_count() > 0);
        let oldest_first: Vec<_> = members.iter().cloned().collect();
        drop(members);
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(OTHER_DESCRIPTORS);
        let most = usize::try_from(descriptors / DESCRIPTORS_EACH).map_or(MOST, |room| room.clamp(4, MOST));
        for (limit, may_lose) in [(COMFORTABLE.min(most), false), (most, true)] {
            for member in oldest_first.iter().take_while(|_| self.0.lock().len() > limit) {
                let Some(namespace) = member.upgrade() else { continue };
                // The lock is held until it has left, so that it cannot start a worker and then be forgotten.
                if let Some(mut idle) = namespace.try_lock()
                    && idle.retire(may_lose)
                {
                    self.0.lock().retain(|other| !other.ptr_eq(member));
                }
            }
        }
    }
}
