//! The `aleph` command: the server by default, and the subcommands.

mod cache;
mod exec;
mod input;
mod inspect;
mod progress;
mod record;
mod run;
mod serve;
mod setup;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use input::Input;

use crate::config::{Flags, HostPython, Settings, variables};
use crate::session::{Error, Session};
use crate::setup::Launcher;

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

/// Returns the exit status: 1 if the work failed, and 2 if it could not begin.
pub fn main(arguments: Vec<OsString>, python: HostPython) -> i32 {
    let launcher = Launcher::find(arguments.first().map(Path::new), &python);
    let matches = Cli::command().mut_args(|flag| flag.global(true)).try_get_matches_from(arguments);
    let (cli, matches) = match matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches))) {
        Ok(parsed) => parsed,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code();
        }
    };
    run(&cli, &matches, launcher, python).unwrap_or_else(|error| {
        tell(&format!("error: {error}"));
        2
    })
}

fn run(cli: &Cli, matches: &ArgMatches, launcher: Launcher, python: HostPython) -> Result<i32, Error> {
    crate::process::fill_closed_streams();
    crate::process::raise_descriptor_limit();
    let session = || {
        let session = Session::new(Settings::resolve(&cli.flags)?, python.clone(), crate::mcp::sub_agent_server());
        if matches!(cli.command, None | Some(Command::Serve)) {
            session.autosaver.keep_work();
            session.resources.store.sweep_in_background();
        }
        if !cli.flags.load.is_empty() {
            progress::shown(|task| session.preload(&cli.flags.load, task))?;
        }
        Ok::<_, Error>(session)
    };
    match &cli.command {
        None | Some(Command::Serve) => serve::run(session()?),
        Some(Command::Inspect(input)) => inspect::run(input, &session()?),
        Some(Command::Exec(exec)) => exec.run(&session()?),
        Some(Command::Run { question, options }) => options.run(question, &session()?, &cli.flags),
        Some(Command::Shell(options)) => options.shell(&session()?, &cli.flags),
        Some(Command::Install(install)) => install.run(launcher, matches),
        Some(Command::Uninstall(choice)) => choice.uninstall(),
        Some(Command::Cache(cache)) => Ok(cache.run(&Settings::resolve(&cli.flags)?)),
        Some(Command::Doctor(doctor)) => Ok(doctor.run(&launcher, &python, &cli.flags)),
    }
}

/// Unlike `eprintln!`, this survives a closed stderr.
fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", for_terminal(message));
}

/// Without control characters, through which data could command the terminal.
fn for_terminal(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
