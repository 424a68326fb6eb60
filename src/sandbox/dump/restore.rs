//! Giving a dump's variables to a worker. `_worker/restoring.py` is the other side.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::Deserialize;

use super::{Part, Variable};
use crate::sandbox::exchange::{self, Job};
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::worker::WorkerGroup;
use crate::sandbox::{COPY_PATIENCE, Launcher, NoHost};

/// A large part gets this much more time for each of its chunks.
const PATIENCE_PER_CHUNK: Duration = Duration::from_secs(2);

/// The variables that a worker could not take back.
#[derive(Default, Deserialize)]
pub struct Losses {
    pub missing: Vec<Variable>,
    pub causes: BTreeSet<String>,
}

impl Losses {
    pub fn add(&mut self, other: Self) {
        self.missing.extend(other.missing);
        self.causes.extend(other.causes);
    }

    /// Of a part that cost the worker its life.
    pub fn of_whole(part: &Part) -> Self {
        let missing = part.label.names.iter().map(|name| Variable::named(name)).collect();
        Self { missing, causes: ["the worker crashed or ran out of memory".to_owned()].into() }
    }
}

/// `None` if the worker cannot be used any more.
pub fn load_part(group: &mut WorkerGroup, launcher: &Launcher, part: &Part, rules: &Rules) -> Option<Losses> {
    let (ours, theirs) = UnixStream::pair().ok()?;
    let job = Job {
        action: Action::Restore { part: part.label.clone() },
        attachment: Attachment::Descriptor(theirs.into()),
        rules: rules.clone(),
        timeout: Some(COPY_PATIENCE + PATIENCE_PER_CHUNK * part.chunks.len() as u32),
        is_cancelled: &|| false,
    };
    let report = std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, || feed(&ours, part)).ok()?;
        let report = exchange::run(group, launcher, &job, &mut NoHost);
        // The worker may have stopped reading early.
        let _ = ours.shutdown(Shutdown::Both);
        Some(report)
    })?;
    let value = report.outcome.value.filter(|_| report.outcome.failure.is_none())?;
    serde_json::from_str(value.as_str()).ok()
}

fn feed(mut socket: &UnixStream, part: &Part) -> io::Result<()> {
    for chunk in &part.chunks {
        socket.write_all(chunk.bytes())?;
    }
    socket.shutdown(Shutdown::Write)
}
