//! `aleph doctor`: each check gives a finding, and each bad finding its fix.
//!
//! An [`Examination`] looks at the installation, the sandbox, the shell and each client. A [`Finding`] has a [`Grade`].

mod backend;
mod entries;
mod installed;
mod sandbox;
mod settings;
mod start;
mod trial;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{CLIENTS, Launcher, Places};
use crate::config::values::has_placeholder;
use crate::config::{Env, Flags, HostPython, Settings, variables};
use crate::session::{Session, SubAgentServer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    Good,
    /// It works, but perhaps not as the user expects.
    Doubtful,
    Broken,
}

pub struct Finding {
    pub grade: Grade,
    what: String,
    fix: String,
}

fn good(what: impl Into<String>) -> Finding {
    Finding { grade: Grade::Good, what: what.into(), fix: String::new() }
}

fn doubtful(what: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { grade: Grade::Doubtful, what: what.into(), fix: fix.into() }
}

fn broken(what: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { grade: Grade::Broken, what: what.into(), fix: fix.into() }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.grade {
            Grade::Good => write!(out, "  ok    {}", self.what),
            Grade::Doubtful => write!(out, "  warn  {}\n        Fix: {}", self.what, self.fix),
            Grade::Broken => write!(out, "  FAIL  {}\n        Fix: {}", self.what, self.fix),
        }
    }
}

pub struct Examination<'a> {
    pub launcher: &'a Launcher,
    pub python: &'a HostPython,
    pub flags: &'a Flags,
    pub sub_agent_server: Arc<dyn SubAgentServer>,
    /// Whether to make one paid call.
    pub asks_model: bool,
}

impl Examination<'_> {
    /// Gives each heading with its findings, as soon as they are known.
    pub fn run(&self, mut show: impl FnMut(&str, Vec<Finding>)) {
        show("Installation", self.installation());
        show("Server", sandbox::check(self.launcher));
        show("This shell", self.shell());
        let places = match Places::find(Env::of_process()) {
            Ok(places) => places,
            Err(error) => return show("Clients", vec![doubtful(error.to_string(), "Set HOME.")]),
        };
        let mut found_a_client = false;
        for client in &CLIENTS {
            let findings = entries::check(client, &places);
            if !findings.is_empty() {
                found_a_client = true;
                show(client.title, findings);
            }
        }
        if !found_a_client {
            show("Clients", vec![doubtful("No MCP client was found.", "Name yours: aleph install CLIENT")]);
        }
    }

    fn installation(&self) -> Vec<Finding> {
        let version = env!("CARGO_PKG_VERSION");
        let mut findings = vec![good(format!("Aleph {version}, in {}", self.python.package.display()))];
        let site_packages = self.python.site_packages.iter().map(AsRef::as_ref);
        if site_packages.chain(self.python.package.parent()).any(holds_aleph_rlm) {
            let pip = format!("{} -m pip", self.python.executable.display());
            findings.push(broken(
                "aleph-rlm is installed too, and the two overwrite each other's files.",
                format!("Run `{pip} uninstall aleph-rlm aleph`, then install Aleph again."),
            ));
        }
        findings.extend(self.script_on_path());
        findings
    }

    /// A finding, if typing `aleph` would not run this installation's script.
    fn script_on_path(&self) -> Option<Finding> {
        let Launcher { command, arguments } = self.launcher;
        if !arguments.is_empty() {
            return None;
        }
        let what = match Env::of_process().program("aleph") {
            Some(found) if found.canonicalize().ok() == command.canonicalize().ok() => return None,
            Some(other) => format!("`aleph` on PATH is {}, another installation.", other.display()),
            None => "`aleph` is not on PATH.".to_owned(),
        };
        Some(doubtful(what, format!("Use the full path, {}, as `aleph install` does.", command.display())))
    }

    fn shell(&self) -> Vec<Finding> {
        let mut findings = unusable_variables(&Env::of_process());
        match Settings::resolve(self.flags) {
            Ok(settings) => {
                findings.push(backend::check(&settings, "Set it in your shell's profile"));
                if self.asks_model {
                    let session = Session::new(settings, self.python.clone(), self.sub_agent_server.clone());
                    findings.push(backend::ask(&session));
                }
            }
            Err(error) => findings.push(broken(format!("No server can start: {error}."), "Correct it, or unset it.")),
        }
        findings
    }
}

fn holds_aleph_rlm(folder: &Path) -> bool {
    let Ok(packages) = std::fs::read_dir(folder) else { return false };
    packages.flatten().any(|package| package.file_name().to_string_lossy().starts_with("aleph_rlm-"))
}

fn unusable_variables(env: &Env) -> Vec<Finding> {
    let is_known = |name: &str| variables::names().any(|known| known == name);
    let mut findings = Vec::new();
    for (name, value) in &env.ignored {
        if is_known(name) {
            let what = if has_placeholder(value) { "holds an unexpanded ${…} placeholder" } else { "is empty" };
            let fix = "Give it a real value, or remove it.";
            findings.push(doubtful(format!("{name} {what}, so it counts as unset."), fix));
        }
    }
    for (name, _) in env.variables() {
        if name.starts_with("ALEPH_") && !is_known(name) {
            findings.push(doubtful(format!("{name} has no effect."), "`aleph --help` lists the variables."));
        }
    }
    findings
}
