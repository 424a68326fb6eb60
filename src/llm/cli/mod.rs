//! Coding CLIs as backends. Each is a `Plan` and a way to read its output, over one runner.
//!
//! A CLI reads untrusted text, so it runs in an empty folder with its tools, file inlining, slash
//! commands and MCP servers off, and with no secret but its own vendor's.

mod aider;
mod claude;
mod codex;
mod gemini;
mod kimi;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::process::Command;

use super::Refusal;
use super::backend::{Backend, Completion, Fault, FaultKind, Prompt, Share, Usage};
use super::secrets::Secrets;
use crate::config::values::Backend as Choice;
use crate::config::{Env, ModelSettings, is_secret_name};
use crate::net;
use crate::process::program::{self, Finished};
use crate::text::suffix;

/// A message that began with the user's own text could be taken for a `/command`.
const OPENING: &str = "Task:\n";
/// In a `Plan`, this stands for the folder that holds the `files`. The CLI runs in its `cwd/`.
const FOLDER: &str = "{folder}";
const SHARE_TOKEN: &str = "ALEPH_SHARED_SESSION";
const SHARE_HINT: &str = "Your MCP tools can list, search and compute over the data that this task is about.\n";
const CUT_SHORT: &str = "The reply was cut short, at a token limit or by a refusal. Ask for less.";

type Defuse = fn(&Env, &mut Plan, &mut String) -> Result<(), Refusal>;

struct Description {
    plan: fn(&ModelSettings, Option<&str>) -> Result<Plan, Refusal>,
    /// For a CLI that acts on parts of a message, and has no switch against that.
    defuse: Option<Defuse>,
    /// Lets it use one MCP server, whose token is in `SHARE_TOKEN`.
    share: Option<fn(&mut Plan, &Share)>,
    /// The answer, or what the CLI said went wrong, if it did.
    read: fn(&Ran<'_>) -> Result<String, Option<String>>,
    /// What the run cost, with an answer or without.
    usage: fn(&Ran<'_>) -> Option<Usage>,
    /// Removes what the run in this folder has saved elsewhere.
    tidy: Option<fn(&Env, &Path)>,
    max_message_bytes: usize,
}

/// Tidies up after a run when it is dropped, however the run has ended.
struct Cleanup<'a> {
    cli: &'a Cli,
    folder: &'a Path,
}

impl Drop for Cleanup<'_> {
    fn drop(&mut self) {
        if let Some(tidy) = self.cli.description.tidy {
            tidy(&self.cli.settings.env, self.folder);
        }
    }
}

/// What a run has left behind.
struct Ran<'a> {
    finished: &'a Finished,
    folder: &'a Path,
    env: &'a Env,
}

/// How to start a CLI for one model.
#[derive(Default)]
struct Plan {
    model: Option<String>,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    files: Vec<(&'static str, String)>,
    /// Secret variables are passed on only if their name starts with one of these.
    own_secrets: Vec<String>,
    /// Secrets that were read from the user's files.
    credentials: Vec<String>,
}

impl Plan {
    /// `fixed` is split at spaces.
    fn new(fixed: &str, model: Option<&str>, own_secrets: &[&str]) -> Self {
        let mut plan = Self {
            model: model.map(str::to_owned),
            arguments: fixed.split_whitespace().map(str::to_owned).collect(),
            own_secrets: own_secrets.iter().map(|&prefix| prefix.to_owned()).collect(),
            ..Self::default()
        };
        plan.option("--model", model);
        plan
    }

    fn option(&mut self, flag: &str, value: Option<&str>) {
        self.arguments.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_owned()]));
    }

    fn variable(&mut self, name: &str, value: &str) {
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    /// Changes the value of an option that is there.
    fn replace(&mut self, flag: &str, value: &str) {
        if let Some(at) = self.arguments.iter().position(|argument| argument == flag) {
            self.arguments[at + 1] = value.to_owned();
        }
    }

    fn passes_on(&self, name: &str) -> bool {
        let is_own_secret = || self.own_secrets.iter().any(|prefix| name.starts_with(prefix));
        let is_stale = ["PWD", "OLDPWD", "INIT_CWD"].contains(&name) || claude::is_session_variable(name);
        !is_stale && if is_secret_name(name) { is_own_secret() } else { !name.starts_with("ALEPH_") }
    }
}

pub struct Cli {
    choice: Choice,
    program: PathBuf,
    description: Description,
    settings: Arc<ModelSettings>,
}

impl Cli {
    pub fn new(choice: Choice, settings: &ModelSettings) -> Result<Self, Refusal> {
        let description = match choice {
            Choice::Claude => claude::DESCRIPTION,
            Choice::Codex => codex::DESCRIPTION,
            Choice::Gemini => gemini::DESCRIPTION,
            Choice::Kimi => kimi::DESCRIPTION,
            Choice::Aider => aider::DESCRIPTION,
            Choice::Auto | Choice::Api => unreachable!("{choice} is not a CLI"),
        };
        let program = settings.env.program(&choice.to_string()).ok_or_else(|| {
            Refusal(format!(
                "CLI backend '{choice}' not found on the server's PATH. Install it, or choose another backend."
            ))
        })?;
        Ok(Self { choice, program, description, settings: Arc::new(settings.clone()) })
    }

    fn plan(&self, model: Option<&str>) -> Result<Plan, Refusal> {
        // The name goes on a command line, where it must not read as a flag or a file of flags.
        let is_name = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]".contains(c))
        };
        if model.is_some_and(|name| !is_name(name)) {
            return Err(Refusal("model must be a model's name: letters, digits and - _ . : / @ [ ].".into()));
        }
        (self.description.plan)(&self.settings, model)
    }

    fn command(&self, plan: &Plan, folder: &Path) -> std::io::Result<Command> {
        let placed = |text: &str| text.replace(FOLDER, &folder.to_string_lossy());
        std::fs::create_dir(folder.join("cwd"))?;
        for (name, content) in &plan.files {
            let path = folder.join(name);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
            std::fs::write(path, content)?;
        }
        let mut command = Command::new(&self.program);
        command.args(plan.arguments.iter().map(|argument| placed(argument))).current_dir(folder.join("cwd"));
        command.env_clear().envs(self.settings.env.variables().filter(|(name, _)| plan.passes_on(name)));
        command.envs(plan.variables.iter().map(|(name, value)| (name, placed(value))));
        Ok(command)
    }

    async fn ask(&self, prompt: &Prompt<'_>) -> Result<Completion, Fault> {
        let cannot_run = |error: std::io::Error| {
            Fault::new(FaultKind::Setup, format!("CLI error: running {} failed: {error}.", self.choice))
        };
        let (mut plan, mut message) = (self.plan(prompt.model)?, [OPENING, &prompt.message()].concat());
        if let Some(defuse) = self.description.defuse {
            defuse(&self.settings.env, &mut plan, &mut message)?;
        }
        let _share = match prompt.sharing.zip(self.description.share) {
            Some((open, connect)) => {
                let share = open()?;
                connect(&mut plan, &share);
                plan.variable(SHARE_TOKEN, &share.token);
                // A proxy would see the token and the data.
                for name in ["NO_PROXY", "no_proxy"] {
                    let listed = self.settings.env.text("NO_PROXY").or(self.settings.env.text("no_proxy"));
                    plan.variable(name, &listed.into_iter().chain(share.url.host_str()).collect::<Vec<_>>().join(","));
                }
                message.insert_str(0, SHARE_HINT);
                Some(share)
            }
            None => None,
        };
        let folder = crate::process::private_folder().map_err(cannot_run)?;
        let _cleanup = Cleanup { cli: self, folder: folder.path() };
        let command = self.command(&plan, folder.path()).map_err(cannot_run)?;
        let finished = net::timeout(prompt.timeout, program::run(command, message.as_bytes())).await;
        let finished = finished.ok_or_else(|| Fault::timeout("CLI", prompt.timeout))?.map_err(cannot_run)?;
        let ran = Ran { finished: &finished, folder: folder.path(), env: &self.settings.env };
        let usage = (self.description.usage)(&ran);
        match (self.description.read)(&ran) {
            Ok(text) if finished.status.success() && !text.trim().is_empty() => Ok(Completion { text, usage }),
            // The CLI has done its own retries.
            failed => {
                let message = self.explain(&finished, failed.err().flatten());
                let is_set_up_wrong = ["login", "logged in", "auth", "api key"]
                    .iter()
                    .any(|words| message.to_lowercase().contains(words));
                let kind = if message.contains(CUT_SHORT) { FaultKind::Unusable } else { FaultKind::Final };
                Err(Fault { message, kind: if is_set_up_wrong { FaultKind::Setup } else { kind }, usage })
            }
        }
    }

    fn explain(&self, finished: &Finished, said: Option<String>) -> String {
        let status = finished.status.code().map_or_else(|| finished.status.to_string(), |code| format!("exit {code}"));
        let printed = if finished.stderr.trim().is_empty() { &finished.stdout } else { &finished.stderr };
        // Keys are hidden before the cut, which could leave part of one.
        let printed = Secrets::of(&self.settings.env, self.credentials(None)).hide_in_error(printed.trim());
        let said =
            said.unwrap_or_else(|| format!("{} gave no answer. It printed: {}", self.choice, suffix(&printed, 600)));
        format!("CLI error ({status}): {said}")
    }
}

impl Backend for Cli {
    fn kind(&self) -> Choice {
        self.choice
    }

    fn destination(&self, model: Option<&str>) -> Result<String, Refusal> {
        let model = self.plan(model)?.model.map_or("its own model".into(), |model| format!("model {model}"));
        Ok(format!("the {} CLI, {model}", self.choice))
    }

    fn fingerprint(&self, model: Option<&str>) -> String {
        self.plan(model).map(|plan| format!("{:?} {:?}", plan.arguments, plan.files)).unwrap_or_default()
    }

    fn credentials(&self, model: Option<&str>) -> Vec<String> {
        self.plan(model).map(|plan| plan.credentials).unwrap_or_default()
    }

    fn max_message_bytes(&self) -> usize {
        self.description.max_message_bytes
    }

    fn can_share(&self) -> bool {
        self.description.share.is_some()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        Box::pin(self.ask(prompt))
    }
}

/// Where a CLI keeps its settings: in the folder that `variable` names, or else in `~/folder`.
fn user_folder(env: &Env, (variable, folder): (&str, &str)) -> Option<PathBuf> {
    env.path(variable).or_else(|| Some(env.path("HOME")?.join(folder)))
}

/// A file in the `user_folder`.
/// One that is there but unreadable is an error: the data might go to a provider that the user left.
fn user_file<T: Default, E: std::fmt::Display>(
    env: &Env,
    folder: (&str, &str),
    name: &str,
    parse: fn(&str) -> Result<T, E>,
) -> Result<T, Refusal> {
    let Some(folder) = user_folder(env, folder) else {
        return Ok(T::default());
    };
    let path = folder.join(name);
    let unreadable = |why: &str| Refusal(format!("Cannot read '{}': {why}. Correct the file.", path.display()));
    match std::fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(T::default()),
        Err(error) => Err(unreadable(&error.to_string())),
        Ok(bytes) if bytes.trim_ascii().is_empty() => Ok(T::default()),
        // Only the first line of the message: the others quote the file, which may hold a key.
        Ok(bytes) => parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| unreadable(error.to_string().lines().next().unwrap_or_default())),
    }
}

/// The JSON objects and arrays that start a line of `output`, among whatever else a CLI prints.
fn json_values(output: &str) -> Vec<Value> {
    let (mut values, mut rest) = (Vec::new(), output);
    while !rest.is_empty() {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        rest = match rest.starts_with(['{', '[']).then(|| stream.next()).flatten() {
            Some(Ok(value)) => {
                values.push(value);
                &rest[stream.byte_offset()..]
            }
            _ => rest.split_once('\n').map_or("", |(_, later)| later),
        };
    }
    values
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
