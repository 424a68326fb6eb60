//! `aleph doctor`: each check gives a finding, and each bad finding its fix.

mod backend;
mod entries;
mod trial;

use std::fmt;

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
    pub sub_agent_server: std::sync::Arc<dyn SubAgentServer>,
    /// Whether to make one paid call.
    pub asks_model: bool,
}

impl Examination<'_> {
    /// Gives each heading with its findings, as soon as they are known.
    pub fn run(&self, mut show: impl FnMut(&str, Vec<Finding>)) {
        show("Installation", self.installation());
        show("Server", trial::sandbox(self.launcher));
        let mut findings = unusable_variables(&Env::of_process());
        match Settings::resolve(self.flags) {
            Ok(settings) => {
                findings.push(backend::check(&settings, "Set it in your shell's profile"));
                findings.extend(self.asks_model.then(|| {
                    backend::ask(&Session::new(settings, self.python.clone(), self.sub_agent_server.clone()))
                }));
            }
            Err(error) => findings.push(broken(format!("No server can start: {error}."), "Correct it, or unset it.")),
        }
        show("This shell", findings);
        let places = match Places::find(Env::of_process()) {
            Ok(places) => places,
            Err(why) => return show("Clients", vec![doubtful(why, "Set HOME.")]),
        };
        let mut absent = Vec::new();
        for client in &CLIENTS {
            match entries::check(client, &places) {
                findings if findings.is_empty() => absent.push(client.title),
                findings => show(client.title, findings),
            }
        }
        if absent.len() == CLIENTS.len() {
            show("Clients", vec![doubtful("No MCP client was found.", "Name yours: aleph install CLIENT")]);
        }
    }

    fn installation(&self) -> Vec<Finding> {
        let Self { launcher, python, .. } = self;
        let mut findings = vec![good(format!("Aleph {}, in {}", env!("CARGO_PKG_VERSION"), python.package.display()))];
        let folders = python.site_packages.iter().map(|folder| folder.as_path()).chain(python.package.parent());
        let mut packages = folders.flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
        if packages.any(|package| package.file_name().to_string_lossy().starts_with("aleph_rlm-")) {
            let pip = format!("{} -m pip", python.executable.display());
            findings.push(broken(
                "aleph-rlm is installed too, and the two overwrite each other's files.",
                format!("Run `{pip} uninstall aleph-rlm aleph`, then install Aleph again."),
            ));
        }
        let is_this = |found: &std::path::PathBuf| found.canonicalize().ok() == launcher.command.canonicalize().ok();
        let on_path = Env::of_process().program("aleph");
        if launcher.arguments.is_empty() && !on_path.as_ref().is_some_and(is_this) {
            let what = on_path.map_or("`aleph` is not on PATH.".into(), |other| {
                format!("`aleph` on PATH is {}, another installation.", other.display())
            });
            findings.push(doubtful(
                what,
                format!("Use the full path, {}, as `aleph install` does.", launcher.command.display()),
            ));
        }
        findings
    }
}

fn unusable_variables(env: &Env) -> Vec<Finding> {
    let is_known = |name: &str| variables::names().any(|known| known == name);
    let ignored = env.ignored.iter().filter(|(name, _)| is_known(name)).map(|(name, value)| {
        let what = if has_placeholder(value) { "holds an unexpanded ${…} placeholder" } else { "is empty" };
        doubtful(format!("{name} {what}, so it counts as unset."), "Give it a real value, or remove it.")
    });
    let unknown = env.variables().filter(|(name, _)| name.starts_with("ALEPH_") && !is_known(name));
    let unknown =
        unknown.map(|(name, _)| doubtful(format!("{name} has no effect."), "`aleph --help` lists the variables."));
    ignored.chain(unknown).collect()
}
