//! `aleph install`, `uninstall` and `doctor`.

use std::io::{self, Write};

use clap::{ArgMatches, Args};

use super::{for_terminal, tell};
use crate::config::{Env, Flags, HostPython};
use crate::session::Error;
use crate::setup::doctor::{Examination, Grade};
use crate::setup::{CLIENTS, Client, Launcher, Places, Profile, ServerFlags, Setup};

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

fn say(text: &str) {
    let _ = writeln!(io::stdout(), "{}", for_terminal(text));
}

impl Install {
    pub fn run(&self, launcher: Launcher, matches: &ArgMatches) -> Result<i32, Error> {
        let flags = ServerFlags::typed(matches, self.profile, self.no_actions).map_err(Error::refused)?;
        let status = self.choice.each("Set up", |setup, report| setup.install(&launcher, &flags, report));
        if status == 0 && !self.choice.dry_run {
            say("Restart the client. `aleph doctor` checks the set-up.");
        }
        Ok(status)
    }
}

impl Choice {
    pub fn uninstall(&self) -> Result<i32, Error> {
        Ok(self.each("Remove Aleph from", |setup, report| setup.uninstall(report)))
    }

    /// A client that fails does not stop the others.
    fn each(&self, question: &str, act: impl Fn(&Setup<'_>, &mut Vec<String>) -> Result<(), String>) -> i32 {
        let chosen = Places::find(Env::of_process()).and_then(|places| Ok((self.chosen(question, &places)?, places)));
        let Ok((chosen, places)) = chosen.inspect_err(|why| tell(&format!("error: {why}"))) else { return 1 };
        let mut status = 0;
        for (client, in_project) in chosen {
            let mut report = Vec::new();
            let done = act(&Setup { client, places: &places, in_project, is_dry_run: self.dry_run }, &mut report);
            say(client.title);
            if let Err(why) = done {
                tell(&format!("  error: {why}"));
                status = 1;
            }
            report.iter().for_each(|line| say(&format!("  {line}")));
        }
        status
    }

    /// Each with whether it is its file in the project.
    fn chosen(&self, question: &str, places: &Places) -> Result<Vec<(&'static Client, bool)>, String> {
        let names = CLIENTS.each_ref().map(|client| client.name).join(", ");
        let named = |given: &String| {
            let name = given.to_lowercase();
            let (name, in_project) = name.strip_suffix("-project").map_or((&*name, self.project), |name| (name, true));
            let client = CLIENTS.iter().find(|client| client.name == name);
            client
                .map(|client| (client, in_project))
                .ok_or(format!("Unknown client '{given}'. The clients are: {names}."))
        };
        if !self.clients.is_empty() {
            return self.clients.iter().map(named).collect();
        }
        let present: Vec<_> = CLIENTS.iter().filter(|client| client.is_present(places)).collect();
        if present.is_empty() {
            return Err(format!("No MCP client was found. Name one: {names}."));
        }
        let mut chosen = Vec::new();
        for client in &present {
            let mut answer = String::new();
            if !self.all && !self.dry_run {
                let _ = write!(io::stderr(), "{question} {}? [Y/n] ", client.title);
                if !matches!(io::stdin().read_line(&mut answer), Ok(1..)) {
                    let found = present.iter().map(|client| client.name).collect::<Vec<_>>().join(", ");
                    return Err(format!(
                        "Nobody answered, so nothing was changed. Name a client, or pass --all. Found: {found}."
                    ));
                }
            }
            chosen.extend(
                matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes").then_some((*client, self.project)),
            );
        }
        Ok(chosen)
    }
}

impl Doctor {
    pub fn run(&self, launcher: &Launcher, python: &HostPython, flags: &Flags) -> i32 {
        let mut failures = 0;
        Examination {
            launcher,
            python,
            flags,
            sub_agent_server: crate::mcp::sub_agent_server(),
            asks_model: self.ask_model,
        }
        .run(|heading, findings| {
            say(heading);
            findings.iter().for_each(|finding| say(&finding.to_string()));
            failures += findings.iter().filter(|finding| finding.grade == Grade::Broken).count();
        });
        say(&format!(
            "{}. A client sees a change only after it restarts.",
            crate::wording::counted(failures, "failure")
        ));
        i32::from(failures > 0)
    }
}
