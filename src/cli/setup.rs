//! `aleph install`, `uninstall` and `doctor`.

use std::io::{self, Write};

use clap::{ArgMatches, Args};

use super::output::{say, tell, tell_error};
use super::{CommandError, status};
use crate::config::{Env, Flags, HostPython};
use crate::mcp;
use crate::setup::doctor::{Examination, Grade};
use crate::setup::{CLIENTS, Client, Launcher, Places, Profile, Report, ServerFlags, Setup, SetupError};
use crate::wording::counted;

#[derive(Args)]
pub struct Choice {
    /// claude-code, claude-desktop, codex, cursor, vscode, gemini, windsurf, cline or continue [default: ask]
    #[arg(value_name = "CLIENT")]
    clients: Vec<String>,
    /// Every client that is found, without asking
    #[arg(long, conflicts_with = "clients")]
    all: bool,
    /// Change the client's file in this project, not the user's
    #[arg(long)]
    project: bool,
    /// Show the change, and make none
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub struct Install {
    #[command(flatten)]
    choice: Choice,
    /// Pin the sub-query backend; claude and codex also share the session
    #[arg(long, value_enum, default_value_t)]
    profile: Profile,
    /// Leave out --enable-actions
    #[arg(long, conflicts_with = "enable_actions")]
    no_actions: bool,
}

#[derive(Args)]
pub struct Doctor {
    /// Also send the backend one short question
    #[arg(long)]
    ask_model: bool,
}

impl Install {
    pub fn run(&self, launcher: &Launcher, matches: &ArgMatches) -> Result<i32, CommandError> {
        let flags = ServerFlags::typed(matches, self.profile, self.no_actions)?;
        let exit_status = self.choice.apply("Set up", |setup, report| setup.install(launcher, &flags, report));
        if exit_status == status::SUCCESS && !self.choice.dry_run {
            say("Restart the client. `aleph doctor` checks the set-up.");
        }
        Ok(exit_status)
    }
}

impl Choice {
    pub fn uninstall(&self) -> i32 {
        self.apply("Remove Aleph from", |setup, report| setup.uninstall(report))
    }

    /// Does `act` for each client that is chosen, and gives the exit status. `verb` begins the question about each.
    fn apply(&self, verb: &str, act: impl Fn(&Setup<'_>, &mut Report) -> Result<(), SetupError>) -> i32 {
        let Ok(places) = Places::find(Env::of_process()).inspect_err(tell_error) else { return status::FAILED };
        let Ok(setups) = self.setups(verb, &places).inspect_err(tell_error) else { return status::FAILED };
        let mut exit_status = status::SUCCESS;
        for setup in setups {
            let mut report = Report::new();
            let outcome = act(&setup, &mut report);
            say(setup.client.title);
            // A client that fails does not stop the others.
            if let Err(error) = outcome {
                tell(&format!("  error: {error}"));
                exit_status = status::FAILED;
            }
            for notice in report {
                say(&format!("  {notice}"));
            }
        }
        exit_status
    }

    /// For the clients that were named, or else for those that are found and that the user agrees to.
    fn setups<'a>(&self, verb: &str, places: &'a Places) -> Result<Vec<Setup<'a>>, CommandError> {
        if !self.clients.is_empty() {
            return self.clients.iter().map(|name| self.named_setup(name, places)).collect();
        }
        let found: Vec<&Client> = CLIENTS.iter().filter(|client| client.is_present(places)).collect();
        if found.is_empty() {
            return Err(SetupError::NoClient.into());
        }
        let nobody_answered =
            || CommandError::NobodyAnswered { found: found.iter().map(|client| client.name).collect() };
        let mut setups = Vec::new();
        for &client in &found {
            if self.all || self.dry_run || confirm(verb, client).ok_or_else(nobody_answered)? {
                setups.push(Setup { client, places, in_project: self.project, is_dry_run: self.dry_run });
            }
        }
        Ok(setups)
    }

    /// `cursor-project` means `cursor --project`.
    fn named_setup<'a>(&self, given: &str, places: &'a Places) -> Result<Setup<'a>, CommandError> {
        let name = given.to_lowercase();
        let without_suffix = name.strip_suffix("-project");
        let client = Client::named(without_suffix.unwrap_or(&name));
        Ok(Setup {
            client: client.ok_or_else(|| SetupError::UnknownClient(given.to_owned()))?,
            places,
            in_project: self.project || without_suffix.is_some(),
            is_dry_run: self.dry_run,
        })
    }
}

/// `None` if there is nobody to answer.
fn confirm(verb: &str, client: &Client) -> Option<bool> {
    let _ = write!(io::stderr(), "{verb} {}? [Y/n] ", client.title);
    let answer = io::stdin().lines().next()?.ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes"))
}

impl Doctor {
    pub fn run(&self, launcher: &Launcher, python: &HostPython, flags: &Flags) -> i32 {
        let sub_agent_server = mcp::sub_agent_server();
        let examination = Examination { launcher, python, flags, sub_agent_server, asks_model: self.ask_model };
        let mut failures = 0;
        examination.run(|heading, findings| {
            say(heading);
            for finding in findings {
                say(&finding.to_string());
                if finding.grade == Grade::Broken {
                    failures += 1;
                }
            }
        });
        say(&format!("{}. A client sees a change only after it restarts.", counted(failures, "failure")));
        if failures == 0 { status::SUCCESS } else { status::FAILED }
    }
}
