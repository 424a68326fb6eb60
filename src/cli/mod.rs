//! The `aleph` command: the server by default, and the subcommands.
//!
//! Each [`Command`] has a module, and gives an exit [`status`] or a [`CommandError`].

mod cache;
mod error;
mod exec;
mod input;
mod inspect;
mod output;
mod progress;
mod run;
mod serve;
mod setup;
mod status;

use std::ffi::OsString;
use std::path::Path;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use error::CommandError;
use input::Input;

use crate::config::{Flags, HostPython, Settings, variables};
use crate::session::Session;
use crate::setup::Launcher;
use crate::{mcp, process};

/// A working memory of gigabytes for language models. Without a command, it serves MCP on stdio.
#[derive(Parser)]
#[command(name = "aleph", bin_name = "aleph", version, args_override_self = true, after_long_help = variables::help())]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on standard input and output
    Serve,
    /// Load a file or folder and print its profile
    Inspect(Input),
    /// Run sandboxed Python over a file and print the output
    Exec(exec::Exec),
    /// Have a model answer one question about any amount of data
    Run {
        /// What to find out
        question: String,
        #[command(flatten)]
        options: run::Options,
    },
    /// The same for one question after another, keeping the variables
    Shell(run::Options),
    /// Set up MCP clients. Server flags go into their entries
    #[command(alias = "configure")]
    Install(setup::Install),
    /// Remove Aleph's entry and skill from MCP clients
    Uninstall(setup::Choice),
    /// Check the installation, the sandbox, the backend and each client's entry
    Doctor(setup::Doctor),
    /// Show what Aleph keeps in your cache folder, or clear it
    Cache(cache::Cache),
}

/// Gives the exit status.
pub fn main(arguments: Vec<OsString>, python: HostPython) -> i32 {
    let launcher = Launcher::find(arguments.first().map(Path::new), &python);
    let (cli, matches) = match parse(arguments) {
        Ok(parsed) => parsed,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code();
        }
    };
    process::fill_closed_streams();
    process::raise_descriptor_limit();
    dispatch(&cli, &matches, &launcher, &python).unwrap_or_else(|error| {
        output::tell_error(&error);
        status::COULD_NOT_BEGIN
    })
}

/// The server's flags may stand before or after a subcommand.
fn parse(arguments: Vec<OsString>) -> Result<(Cli, ArgMatches), clap::Error> {
    let matches = Cli::command().mut_args(|flag| flag.global(true)).try_get_matches_from(arguments)?;
    Ok((Cli::from_arg_matches(&matches)?, matches))
}

fn dispatch(cli: &Cli, matches: &ArgMatches, launcher: &Launcher, python: &HostPython) -> Result<i32, CommandError> {
    let flags = &cli.flags;
    let session = || start_session(cli, python);
    match &cli.command {
        None | Some(Command::Serve) => serve::run(session()?).map_err(CommandError::Serving),
        Some(Command::Inspect(input)) => inspect::run(input, &session()?),
        Some(Command::Exec(exec)) => exec.run(&session()?),
        Some(Command::Run { question, options }) => Ok(run::run(question, options, &session()?, flags)),
        Some(Command::Shell(options)) => run::shell(options, &session()?, flags),
        Some(Command::Install(install)) => install.run(launcher, matches),
        Some(Command::Uninstall(choice)) => Ok(choice.uninstall()),
        Some(Command::Cache(cache)) => Ok(cache.run(&Settings::resolve(flags)?)),
        Some(Command::Doctor(doctor)) => Ok(doctor.run(launcher, python, flags)),
    }
}

fn start_session(cli: &Cli, python: &HostPython) -> Result<Session, CommandError> {
    let session = Session::new(Settings::resolve(&cli.flags)?, python.clone(), mcp::sub_agent_server());
    if matches!(cli.command, None | Some(Command::Serve)) {
        session.autosaver.keep_work();
        session.resources.store.sweep_in_background();
    }
    if !cli.flags.load.is_empty() {
        progress::shown(|task| session.preload(&cli.flags.load, task))?;
    }
    Ok(session)
}
