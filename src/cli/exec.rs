//! `aleph exec`: one cell over one file.

use std::io::{self, Write};

use super::output::{ignore_broken_pipe, tell, tell_error, tell_notices};
use super::{CommandError, Input, status};
use crate::sandbox::Outcome;
use crate::session::{DEFAULT_ID, Session};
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
    pub fn run(&self, session: &Session) -> Result<i32, CommandError> {
        let task = Task::default();
        let loaded = self.input.load(session)?;
        let context = session.contexts.get(DEFAULT_ID)?;
        let outcome = session.cells.exec(&context, &self.code, &task)?;
        let written = ignore_broken_pipe(print(&outcome));

        for preloaded in session.contexts.all() {
            tell_notices(&preloaded.pending_notices.take());
        }
        tell_notices(&loaded.notices);
        tell_notices(&outcome.notices);
        for item in context.evidence.lock().items() {
            tell(&format!("cited {}: {}", item.place(), item.snippet));
        }
        if let Some(failure) = outcome.failure {
            tell(&failure.explanation());
            return Ok(status::FAILED);
        }
        if let Err(cause) = written {
            tell_error(&CommandError::UnwrittenOutput(cause));
            return Ok(status::FAILED);
        }
        Ok(status::SUCCESS)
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
