//! The variables as they were between two cells.
//!
//! A [`Checkpoint`] is a [`ForkedCheckpoint`] or a [`Dump`]. A [`SavePoint`] lends one out, so that it can be saved
//! without the sandbox's turn, while later cells run.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::dump::receive::{Received, Receiver};
use super::dump::{ChunkStore, Dump, DumpError, Part, Scope, Variable};
use super::protocol::{self, Attachment, Request};
use super::worker::Worker;
use crate::process::Pid;
use crate::text::Text;

#[derive(Clone)]
pub(super) struct Checkpoint {
    pub held: Held,
    /// The text that the context variable was made from.
    pub bound: Weak<Text>,
}

#[derive(Clone)]
pub(super) enum Held {
    Forked(Arc<ForkedCheckpoint>),
    Dumped(Arc<Dump>),
}

/// A forked copy of the worker, waiting on its own socket. It ends when this is dropped.
pub(super) struct ForkedCheckpoint {
    pub pid: Pid,
    /// `None` once it has taken over from the worker.
    copy: Mutex<Option<Worker>>,
    /// Made once, for saving and eviction alike.
    dump: OnceLock<Arc<Dump>>,
}

/// The variables as they were last saved or restored. They are all that is left if every process is lost.
#[derive(Clone)]
pub(super) struct LastSave {
    pub checkpoint: Checkpoint,
    pub names: Vec<String>,
}

impl Checkpoint {
    pub fn empty() -> Self {
        Self { held: Held::Dumped(Arc::default()), bound: Weak::new() }
    }

    pub fn forked(copy: Worker) -> Self {
        let bound = copy.bound.clone();
        let forked = ForkedCheckpoint { pid: copy.pid, copy: Mutex::new(Some(copy)), dump: OnceLock::new() };
        Self { held: Held::Forked(Arc::new(forked)), bound }
    }

    pub fn as_forked(&self) -> Option<&Arc<ForkedCheckpoint>> {
        match &self.held {
            Held::Forked(forked) => Some(forked),
            Held::Dumped(_) => None,
        }
    }

    pub fn ready_dump(&self) -> Option<&Arc<Dump>> {
        match &self.held {
            Held::Forked(forked) => forked.dump.get(),
            Held::Dumped(dump) => Some(dump),
        }
    }

    pub fn is_made_from(&self, text: &Arc<Text>) -> bool {
        self.bound.as_ptr() == Arc::as_ptr(text)
    }
}

impl ForkedCheckpoint {
    pub fn is_waiting(&self) -> bool {
        self.copy.lock().as_mut().is_some_and(Worker::is_waiting)
    }

    /// The process, to go on in place of the worker.
    pub fn take(&self) -> Option<Worker> {
        self.copy.lock().take()
    }

    fn send(&self, request: &Request<'_>, attachment: &Attachment) -> Result<(), DumpError> {
        let copy = self.copy.lock();
        let copy = copy.as_ref().ok_or(DumpError::CheckpointGone)?;
        protocol::send_request(&copy.channel, request, attachment).map_err(|_| DumpError::CheckpointGone)
    }
}

/// The variables after some cell: a checkpoint, and what inert cells have assigned since.
#[derive(Clone)]
pub struct SavePoint {
    /// How many jobs had ended that may have changed the variables.
    pub cells: usize,
    pub names: Vec<String>,
    pub(super) checkpoint: Checkpoint,
    pub(super) changes: String,
    pub(super) unrestored: Vec<Part>,
    pub(super) context_name: String,
    pub(super) max_memory: u64,
    pub(super) last_save: Arc<Mutex<Option<LastSave>>>,
}

/// The small variables of a checkpoint, and the names of the others.
pub struct SmallDump {
    checkpoint: Weak<ForkedCheckpoint>,
    dump: Dump,
    deferred: Vec<Variable>,
}

impl SavePoint {
    /// `names`, and those of the variables that are only passed on to the next start.
    pub fn saved_names(&self) -> Vec<String> {
        let unrestored = self.unrestored.iter().flat_map(|part| &part.label.names);
        self.names.iter().chain(unrestored.filter(|name| !self.names.contains(name))).cloned().collect()
    }

    /// Whether the two differ only by inert cells, so that one dump serves both.
    pub fn shares_checkpoint_with(&self, other: &Self) -> bool {
        match (&self.checkpoint.held, &other.checkpoint.held) {
            (Held::Forked(ours), Held::Forked(theirs)) => Arc::ptr_eq(ours, theirs),
            (Held::Dumped(ours), Held::Dumped(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }

    /// All the variables, once `dump_all` has succeeded on this checkpoint or if it needs none. `text` is the
    /// context's at this point.
    pub fn whole_dump(&self, text: &Arc<Text>) -> Option<Dump> {
        let dump = self.checkpoint.ready_dump()?;
        Some(self.brought_up_to_date(Dump::clone(dump), text))
    }

    /// The small variables as they are at this point, and the others as an `earlier` dump had them. `None`
    /// if `small` is of another checkpoint.
    pub fn interim_dump(&self, small: &SmallDump, earlier: &Dump, text: &Arc<Text>) -> Option<Dump> {
        if small.checkpoint.as_ptr() != Arc::as_ptr(self.checkpoint.as_forked()?) {
            return None;
        }
        let mut earlier = earlier.clone();
        // An older value would replace the context's text.
        earlier.forget(&self.context_name);
        let mut dump = small.dump.clone();
        dump.fill_in(&small.deferred, &earlier);
        Some(self.brought_up_to_date(dump, text))
    }

    /// The namespace falls back on this dump of the point, which holds `names`, if it loses its checkpoint.
    pub fn note_saved(&self, dump: Dump, names: Vec<String>) {
        let checkpoint = Checkpoint { held: Held::Dumped(Arc::new(dump)), bound: self.checkpoint.bound.clone() };
        *self.last_save.lock() = Some(LastSave { checkpoint, names });
    }

    fn brought_up_to_date(&self, mut dump: Dump, text: &Arc<Text>) -> Dump {
        if !self.checkpoint.is_made_from(text) {
            dump.forget(&self.context_name);
        }
        dump.parts.extend(self.unrestored.iter().cloned());
        dump.add_changes(&self.changes);
        dump
    }

    /// Blocks until a fork of the checkpoint has written every variable.
    pub fn dump_all(&self, store: &dyn ChunkStore, is_cancelled: &dyn Fn() -> bool) -> Result<(), DumpError> {
        if let Some(forked) = self.checkpoint.as_forked()
            && forked.dump.get().is_none()
        {
            let received = self.receive(forked, Scope::All, store, is_cancelled)?;
            forked.dump.get_or_init(|| Arc::new(received.dump));
        }
        Ok(())
    }

    /// Blocks until a fork of the checkpoint has written the small variables.
    pub fn dump_small(&self, store: &dyn ChunkStore, is_cancelled: &dyn Fn() -> bool) -> Result<SmallDump, DumpError> {
        let forked = self.checkpoint.as_forked().ok_or(DumpError::CheckpointGone)?;
        let Received { dump, deferred } = self.receive(forked, Scope::Small, store, is_cancelled)?;
        Ok(SmallDump { checkpoint: Arc::downgrade(forked), dump, deferred })
    }

    fn receive(
        &self,
        forked: &ForkedCheckpoint,
        scope: Scope,
        store: &dyn ChunkStore,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Received, DumpError> {
        let receiver = Receiver { scope, in_fork: true, max_memory: self.max_memory, store, is_cancelled };
        match receiver.receive(&|request, attachment| forked.send(request, attachment)) {
            // A take-over ends every other process of the group.
            Err(DumpError::WriterFailed { .. }) if !forked.is_waiting() => Err(DumpError::CheckpointGone),
            result => result,
        }
    }
}
