//! `aleph run` and `aleph shell`: the loop, with a model of the user's own.
//!
//! Both turn their [`Options`] into a [`Conversation`], whose steps go to a [`Record`].

mod options;
mod record;
mod signals;

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

pub use options::Options;
use record::Record;

use super::output::{for_terminal, ignore_broken_pipe, tell, tell_error, tell_notices};
use super::{CommandError, progress, status};
use crate::config::{Flags, ProviderOptions};
use crate::rlm::{History, Response, StopKind};
use crate::session::{DEFAULT_ID, Session, Solver};
use crate::task::Task;

pub fn run(question: &str, options: &Options, session: &Session, flags: &Flags) -> i32 {
    let asked = ask_once(question, options, session, flags);
    asked.unwrap_or_else(|error| fail(&error, question, options))
}

fn ask_once(question: &str, options: &Options, session: &Session, flags: &Flags) -> Result<i32, CommandError> {
    if question.trim().is_empty() {
        return Err(CommandError::EmptyQuestion);
    }
    if !options.name_data() && flags.load.is_empty() && has_piped_input() {
        return Err(CommandError::UnusedStdin);
    }
    Conversation::begin(options, session, flags)?.ask(question)
}

fn has_piped_input() -> bool {
    !io::stdin().is_terminal() && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

pub fn shell(options: &Options, session: &Session, flags: &Flags) -> Result<i32, CommandError> {
    if options.context_stdin {
        return Err(CommandError::ShellNeedsStdin);
    }
    let mut conversation = match Conversation::begin(options, session, flags) {
        Ok(conversation) => conversation,
        Err(error) => return Ok(fail(&error, "", options)),
    };
    let mut exit_status = status::SUCCESS;
    while let Some(question) = next_question().map_err(CommandError::UnreadQuestion)? {
        if conversation.ask(&question)? != status::SUCCESS {
            exit_status = status::FAILED;
        }
        // Ctrl-C ends only the question.
        if let Some(signal @ (libc::SIGTERM | libc::SIGHUP)) = signals::received() {
            return Ok(status::of_signal(signal));
        }
    }
    Ok(exit_status)
}

/// `None` once the user is done.
fn next_question() -> io::Result<Option<String>> {
    loop {
        if io::stdin().is_terminal() {
            let _ = write!(io::stderr(), "aleph> ");
        }
        let mut bytes = Vec::new();
        if io::stdin().lock().read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        let (line, ..) = encoding_rs::UTF_8.decode(&bytes);
        match line.trim() {
            "" => {}
            "exit" | "quit" => return Ok(None),
            question => return Ok(Some(question.to_owned())),
        }
    }
}

/// A run that could not begin fails like any other, so that a script reads one kind of output.
fn fail(error: &CommandError, question: &str, options: &Options) -> i32 {
    let response =
        Response { error: Some(error.to_string()), error_type: Some(StopKind::CliError), ..Response::default() };
    if let Err(error) = print(&response, question, None, options) {
        tell_error(&error);
    }
    status::FAILED
}

struct Conversation<'a> {
    options: &'a Options,
    session: &'a Session,
    solver: Arc<Solver>,
    record: Record,
    history: History,
}

impl<'a> Conversation<'a> {
    fn begin(options: &'a Options, session: &'a Session, flags: &Flags) -> Result<Self, CommandError> {
        let config = options.config(&session.settings(), flags)?;
        let provider_options = ProviderOptions::default();
        // A mistake in the settings is found before a long load, and before an old trace is overwritten.
        session.runs.solver(config.clone(), &provider_options, None, Arc::default())?;

        let notices = progress::shown(|task| options.load(session, task))?;
        tell_notices(&notices);
        session.contexts.get(DEFAULT_ID)?.pending_notices.extend(notices);

        let record = Record::new(&options.trace, &input_files(options, session))?;
        let solver = session.runs.solver(config, &provider_options, None, record.trace.clone())?;
        Ok(Self { options, session, solver, record, history: History::default() })
    }

    /// Gives the exit status.
    fn ask(&mut self, question: &str) -> Result<i32, CommandError> {
        let task = Task::watching(|| signals::received().is_some());
        let first_span = self.record.trace.next_id();
        let solve = || self.session.runs.solve(&self.solver, question, &mut self.history, &task);
        let response = signals::noting(|| progress::showing(&self.record.bar, &task, solve))?;

        let saved = self.record.save().inspect_err(tell_error);
        let printed = print(&response, question, self.trajectory(first_span), self.options).inspect_err(tell_error);
        Ok(match response.error_type {
            Some(StopKind::Cancelled) => status::of_signal(libc::SIGINT),
            _ if response.success && saved.is_ok() && printed.is_ok() => status::SUCCESS,
            _ => status::FAILED,
        })
    }

    fn trajectory(&self, first_span: usize) -> Option<Vec<Value>> {
        if !self.options.include_trajectory {
            return None;
        }
        Some(if self.solver.config.log_trajectory { self.record.trace.trajectory(first_span) } else { Vec::new() })
    }
}

/// The files that a trace must not overwrite.
fn input_files(options: &Options, session: &Session) -> Vec<PathBuf> {
    let mut files = options.context_file.clone();
    files.push("/dev/stdin".into());
    for context in session.contexts.all() {
        if let Some(source) = context.snapshot().source {
            files.push(source.path.clone());
        }
    }
    files
}

/// The answer goes to stdout. Citations and the run's error go to stderr.
fn print(
    response: &Response,
    question: &str,
    trajectory: Option<Vec<Value>>,
    options: &Options,
) -> Result<(), CommandError> {
    let written = if options.json { print_json(response, question, trajectory) } else { print_answer(response) };
    if let Some(error) = &response.error {
        let caveat = if response.answer.is_empty() { "" } else { " The answer is partial." };
        tell_error(&format!("{error}{caveat}"));
    }
    ignore_broken_pipe(written).map_err(CommandError::UnwrittenAnswer)
}

fn print_json(response: &Response, question: &str, trajectory: Option<Vec<Value>>) -> io::Result<()> {
    let mut object = json!(response);
    object["prompt"] = question.into();
    if let Some(steps) = trajectory {
        object["trajectory"] = steps.into();
    }
    writeln!(io::stdout(), "{object}")
}

fn print_answer(response: &Response) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let written = match response.answer.as_str() {
        "" => Ok(()),
        answer if out.is_terminal() => writeln!(out, "{}", for_terminal(answer)),
        answer => writeln!(out, "{answer}"),
    };
    if io::stderr().is_terminal() {
        for citation in &response.citations {
            tell(&format!("cited {}: {}", citation.place, citation.snippet));
        }
    }
    written
}
