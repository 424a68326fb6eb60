//! Asking a worker for a dump, and reading it. `_worker/dumping.py` is the other side.

use std::io;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::{Chunk, ChunkStore, Dump, Environment, Form, Label, Part, Variable};
use crate::process::{Channel, Frame};
use crate::sandbox::exchange::TICK;
use crate::sandbox::protocol::{Attachment, Request};

/// A writer that says nothing for this long is taken to hang.
const MAX_SILENCE: Duration = Duration::from_secs(120);
/// A dump may be this many times the worker's memory limit. An endless one would otherwise fill the disk.
const MAX_BYTES_PER_BYTE_OF_MEMORY: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    All,
    /// Only what can be written at once. The other variables are deferred.
    Small,
}

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error("its checkpoint was replaced")]
    CheckpointGone,
    #[error("no checkpoint could be made of them")]
    NoCheckpoint,
    #[error("it was cancelled")]
    Cancelled,
    #[error("the process that wrote them crashed, hung or ran out of memory")]
    WriterFailed { variable: Option<String> },
    #[error(transparent)]
    Storage(#[from] io::Error),
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Event {
    /// This variable is being pickled.
    Begin {
        name: String,
    },
    /// The frame's body continues the part.
    Chunk,
    /// The chunks since the last part are one.
    Part {
        form: Form,
        names: Vec<String>,
    },
    /// The chunks since the last part are of no use.
    Discard,
    Done {
        environment: Environment,
        left_out: Vec<Variable>,
        deferred: Vec<Variable>,
    },
}

pub struct Received {
    pub dump: Dump,
    /// What a dump of `Scope::Small` put off.
    pub deferred: Vec<Variable>,
}

/// Passes a request on to the process that holds the variables.
pub type SendRequest<'a> = &'a dyn Fn(&Request<'_>, &Attachment) -> Result<(), DumpError>;

pub struct Receiver<'a> {
    pub scope: Scope,
    /// The process that is asked leaves the writing to a fork, and is free again at once.
    pub in_fork: bool,
    pub max_memory: u64,
    pub store: &'a dyn ChunkStore,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

impl Receiver<'_> {
    /// If a fork dies over a variable, another is asked to leave that one out.
    pub fn receive(&self, send: SendRequest<'_>) -> Result<Received, DumpError> {
        let mut skipped = Vec::new();
        loop {
            let (channel, socket) = Channel::to_child()?;
            let only_small = self.scope == Scope::Small;
            let request = Request::Dump { in_fork: self.in_fork, only_small, skipped: &skipped };
            send(&request, &Attachment::Descriptor(socket))?;
            match self.read(channel) {
                Err(DumpError::WriterFailed { variable: Some(name) }) if self.in_fork && !skipped.contains(&name) => {
                    tracing::warn!("a dump's writer failed, and is started again without one variable");
                    skipped.push(name);
                }
                result => return result,
            }
        }
    }

    fn read(&self, mut channel: Channel) -> Result<Received, DumpError> {
        let mut parts = Vec::new();
        let mut chunks = Vec::new();
        let mut variable = None;
        let mut room = self.max_memory.saturating_mul(MAX_BYTES_PER_BYTE_OF_MEMORY);
        while let Some(Frame { header, body }) = self.next_frame(&mut channel)? {
            let Ok(event) = serde_json::from_slice(&header) else { break };
            let Some(left) = room.checked_sub((header.len() + body.len()) as u64) else { break };
            room = left;
            match event {
                Event::Begin { name } => variable = Some(name),
                Event::Chunk => chunks.push(self.store.keep(Chunk::new(body))?),
                Event::Discard => chunks.clear(),
                // Only the server makes the other forms.
                Event::Part { form: Form::Plain | Form::Changes, .. } => break,
                Event::Part { form, names } => {
                    let label = Label { form, names, environment: Environment::default() };
                    parts.push(Part { label, chunks: std::mem::take(&mut chunks) });
                }
                Event::Done { environment, left_out, deferred } => {
                    for part in &mut parts {
                        part.label.environment = environment.clone();
                    }
                    return Ok(Received { dump: Dump { parts, left_out, older: Vec::new() }, deferred });
                }
            }
        }
        Err(DumpError::WriterFailed { variable })
    }

    /// `None` if the writer has died or hangs.
    fn next_frame(&self, channel: &mut Channel) -> Result<Option<Frame>, DumpError> {
        let deadline = Instant::now() + MAX_SILENCE;
        while Instant::now() < deadline {
            if (self.is_cancelled)() {
                return Err(DumpError::Cancelled);
            }
            match channel.receive_within(TICK) {
                Ok(None) => {}
                Ok(frame) => return Ok(frame),
                Err(_) => break,
            }
        }
        Ok(None)
    }
}
