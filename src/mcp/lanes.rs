//! Keeping calls that were sent together in order, where the order decides the result.
//!
//! On one context, a call waits for the loads sent before it, and a cell also for earlier cells.
//! A load or a conclusion waits for earlier calls too, but only briefly: one of them may be stuck.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, OwnedRwLockReadGuard, RwLock};
use tokio::time::timeout;

use crate::session::{Error, Session};

const PATIENCE: Duration = Duration::from_secs(1);

type Queue = Arc<tokio::sync::Mutex<()>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Loads,
    Cells,
    Reads,
    /// It reports what the cells have done.
    Conclusions,
    Others,
}

/// First come, first served, for each context id.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<String, Arc<Road>>>);

#[derive(Default)]
struct Road {
    entry: Queue,
    cells: Queue,
    traffic: Arc<RwLock<()>>,
}

/// Later calls wait until it is dropped.
pub struct Turn {
    _road: Arc<Road>,
    _first: Option<OwnedMutexGuard<()>>,
    _under_way: Option<OwnedRwLockReadGuard<()>>,
}

impl Lanes {
    pub async fn enter(&self, session: &Session, context_id: &str, lane: Lane) -> Result<Turn, Error> {
        let road = self.road(context_id);
        let entry = road.entry.clone().lock_owned().await;
        if lane == Lane::Loads {
            drop(timeout(PATIENCE, road.traffic.write()).await);
            return Ok(Turn { _road: road, _first: Some(entry), _under_way: None });
        }
        let under_way = road.traffic.clone().read_owned().await;
        let meant = session.contexts.get(context_id).ok();
        drop(entry);
        let first = match lane {
            Lane::Cells => Some(road.cells.clone().lock_owned().await),
            Lane::Conclusions => timeout(PATIENCE, road.cells.lock()).await.ok().and(None),
            _ => None,
        };
        if first.is_some() && meant.is_some_and(|context| context.sandbox.is_closed()) {
            return Err(Error::from(crate::session::ContextError::Replaced(context_id.to_owned())));
        }
        Ok(Turn { _road: road, _first: first, _under_way: (lane != Lane::Others).then_some(under_way) })
    }

    fn road(&self, context_id: &str) -> Arc<Road> {
        let mut roads = self.0.lock();
        roads.retain(|_, road| Arc::strong_count(road) > 1);
        roads.entry(context_id.to_owned()).or_default().clone()
    }
}
