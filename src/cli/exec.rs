//! `aleph exec`: one cell over one file.

use std::io::{self, Write};

use super::{Input, tell};
use crate::sandbox::Outcome;
use crate::session::{DEFAULT_ID, Error, Session};
use crate::task::Task;

#[derive(clap::Args)]
pub struct Exec {
    #[command(flatten)]
    input: Input,
    /// The Python to run; the value of its last expression is printed too
    #[arg(short, long, allow_hyphen_values = true)]
    code: String,
}

impl Exec {
    /// The output goes to stdout, whole. Notices, citations and errors go to stderr.
    pub fn run(&self, session: &Session) -> Result<i32, Error> {
        let task = Task::default();
        let loaded = self.input.load(session)?;
        let context = session.contexts.get(DEFAULT_ID)?;
        let outcome = session.cells.exec(&context, &self.code, &task)?;
        let unwritten = print(&outcome).err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);

        let preloaded = session.contexts.all().into_iter().flat_map(|context| context.pending_notices.take());
        for notice in preloaded.chain(loaded.notices).chain(outcome.notices) {
            tell(&format!("note: {notice}"));
        }
        for item in context.evidence.lock().items() {
            tell(&format!("cited {}: {}", item.place(), item.snippet));
        }
        let failure = outcome.failure.map(|failure| failure.explanation());
        let failure = failure.or(unwritten.map(|error| format!("error: cannot write the output: {error}")));
        Ok(failure.map_or(0, |message| {
            tell(&message);
            1
        }))
    }
}

fn print(outcome: &Outcome) -> io::Result<()> {
    let _ = io::stderr().write_all(outcome.stderr.as_str().as_bytes());
    let mut out = io::stdout().lock();
    out.write_all(outcome.stdout.as_str().as_bytes())?;
    if let Some(value) = &outcome.value {
        writeln!(out, "{}", value.as_str())?;
    }
    out.flush()
}
