//! Keeping calls that were sent together in order, where the order decides the result.
//!
//! On one context, a call waits for the loads sent before it, and a cell also for earlier cells.
//! Everything else runs side by side.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

type Queue = tokio::sync::Mutex<()>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Loads,
    Cells,
}

/// First come, first served, for each context id and lane.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<(String, Lane), Arc<Queue>>>);

impl Lanes {
    /// Waits for the calls ahead. Later calls of the same lane wait until the result is dropped.
    pub async fn enter(&self, context_id: &str, lane: Option<Lane>) -> Option<OwnedMutexGuard<()>> {
        let loads = self.queue(context_id, Lane::Loads).lock_owned().await;
        match lane? {
            Lane::Loads => Some(loads),
            Lane::Cells => {
                drop(loads);
                Some(self.queue(context_id, Lane::Cells).lock_owned().await)
            }
        }
    }

    fn queue(&self, context_id: &str, lane: Lane) -> Arc<Queue> {
        let mut queues = self.0.lock();
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        queues.entry((context_id.to_owned(), lane)).or_default().clone()
    }
}
