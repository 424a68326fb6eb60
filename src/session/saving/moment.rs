//! A context between two cells: its text, variables, evidence and notes, as they were together.
//!
//! A [`Moment`] is taken while no cell runs. So that a long cell does not keep the work before it from being saved,
//! each cell leaves a [`CellStart`], from which the moment before it can be had.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::sandbox::{SavePoint, Turn};
use crate::session::evidence::{Item, Kind};
use crate::session::notes::Notes;
use crate::session::{Context, Snapshot};
use crate::text::Text;

/// Long enough for a trivial cell to end.
const TURN_PATIENCE: Duration = Duration::from_millis(5);

pub struct Moment {
    pub taken_at: Instant,
    pub point: SavePoint,
    pub snapshot: Snapshot,
    pub evidence: Vec<Item>,
    pub progress: Progress,
}

/// It differs once there is something new to save.
#[derive(Clone)]
pub struct Progress {
    pub work: Work,
    text: Weak<Text>,
    evidence_changes: usize,
}

/// It differs once anything but reading has been done.
#[derive(Clone, PartialEq)]
pub struct Work {
    pub cells: usize,
    pub citations: usize,
    pub notes: Notes,
}

pub enum Unavailable {
    /// Only for now: a cell is just starting or ending.
    Busy,
    NoCheckpoint,
}

/// What the running cell may change, as it was before that cell.
#[derive(Default)]
pub struct CellStart(Mutex<Option<Boundary>>);

/// Clears the `CellStart` when it is dropped, which must be before the turn is.
pub struct RunningCell<'a>(&'a CellStart);

#[derive(Clone)]
struct Boundary {
    point: SavePoint,
    snapshot: Snapshot,
    citations: usize,
}

impl Boundary {
    fn of(context: &Context, turn: &mut Turn<'_>) -> Option<Self> {
        let point = turn.save_point()?;
        Some(Self { point, snapshot: context.snapshot(), citations: context.evidence.lock().citations() })
    }
}

impl CellStart {
    pub fn mark<'a>(context: &'a Context, turn: &mut Turn<'_>) -> RunningCell<'a> {
        let boundary = Boundary::of(context, turn);
        *context.cell_start.0.lock() = boundary;
        RunningCell(&context.cell_start)
    }
}

impl Drop for RunningCell<'_> {
    fn drop(&mut self) {
        *self.0.0.lock() = None;
    }
}

impl Moment {
    /// The latest that can be had without waiting for a cell.
    pub fn of(context: &Context) -> Result<Self, Unavailable> {
        // Either lock keeps a cell from ending while the evidence and the notes are read.
        if let Some(boundary) = &*context.cell_start.0.lock() {
            return Ok(Self::at(boundary.clone(), context));
        }
        let mut turn = context.sandbox.turn_within(TURN_PATIENCE).ok_or(Unavailable::Busy)?;
        let boundary = Boundary::of(context, &mut turn).ok_or(Unavailable::NoCheckpoint)?;
        Ok(Self::at(boundary, context))
    }

    fn at(Boundary { point, snapshot, citations }: Boundary, context: &Context) -> Self {
        let live = context.evidence.lock();
        let evidence_changes = live.changes;
        let evidence = without_later_cell_citations(live.items().iter(), citations);
        drop(live);
        let work = Work {
            cells: point.cells,
            citations: evidence.iter().filter(|item| item.kind.is_citation()).count(),
            notes: context.notes.lock().clone(),
        };
        let progress = Progress { work, text: Arc::downgrade(&snapshot.text), evidence_changes };
        Self { taken_at: Instant::now(), point, snapshot, evidence, progress }
    }
}

/// Citations are never dropped or reordered, so those after the first `count` are the later ones.
fn without_later_cell_citations<'a>(items: impl Iterator<Item = &'a Item>, count: usize) -> Vec<Item> {
    let mut kept = Vec::new();
    let mut citations = 0;
    for item in items {
        citations += usize::from(item.kind.is_citation());
        if item.kind != Kind::Exec || citations <= count {
            kept.push(item.clone());
        }
    }
    kept
}

impl Progress {
    pub fn of(context: &Context) -> Self {
        let text = Arc::downgrade(&context.snapshot().text);
        let evidence_changes = context.evidence.lock().changes;
        let citations = context.evidence.lock().citations();
        let work = Work { cells: context.sandbox.cells(), citations, notes: context.notes.lock().clone() };
        Self { work, text, evidence_changes }
    }
}

impl PartialEq for Progress {
    fn eq(&self, other: &Self) -> bool {
        self.text.ptr_eq(&other.text) && self.evidence_changes == other.evidence_changes && self.work == other.work
    }
}
