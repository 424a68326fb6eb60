//! Coding CLIs as backends. [`Cli`] runs any of them from its [`Description`], which makes the [`Plan`] to start it
//! and reads the output.
//!
//! A CLI reads untrusted text, so it runs in an empty folder with its tools, file inlining, slash
//! commands and MCP servers off, and with no secret but its own vendor's.

mod aider;
mod claude;
mod codex;
mod error;
mod gemini;
mod kimi;
mod plan;
mod user_files;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use error::CliError;
use error::Reason;
use futures_util::future::BoxFuture;
use plan::Plan;
use serde_json::{Value, json};
use user_files::UserFolder;

use super::Refusal;
use super::backend::{Backend, Completion, Prompt, Share, Usage};
use super::fault::{Cause, Fault};
use super::secrets::Secrets;
use crate::config::values::Backend as Choice;
use crate::config::{Env, ModelSettings};
use crate::net;
use crate::process::private_folder;
use crate::process::program::{self, Finished};
use crate::text::suffix;

/// A message that began with the user's own text could be taken for a `/command`.
const OPENING: &str = "Task:\n";
const SHARE_TOKEN: &str = "ALEPH_SHARED_SESSION";
const SHARE_HINT: &str = "Your MCP tools can list, search and compute over the data that this task is about.\n";
const SHOWN_OUTPUT_CHARS: usize = 600;

type Defuse = fn(&Env, &mut Plan, &mut String) -> Result<(), Refusal>;

struct Description {
    plan: fn(&ModelSettings, Option<&str>) -> Result<Plan, Refusal>,
    /// For a CLI that acts on parts of a message, and has no switch against that.
    defuse: Option<Defuse>,
    /// Lets it use one MCP server, whose token is in `SHARE_TOKEN`.
    share: Option<fn(&mut Plan, &Share)>,
    /// The answer, or what the CLI said went wrong, if it did.
    read: fn(&Ran<'_>) -> Result<String, Option<Reason>>,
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
        let program = settings.env.program(&choice.to_string()).ok_or(Refusal::CliNotFound(choice))?;
        Ok(Self { choice, program, description, settings: Arc::new(settings.clone()) })
    }

    fn plan(&self, model: Option<&str>) -> Result<Plan, Refusal> {
        if model.is_some_and(|name| !is_model_name(name)) {
            return Err(Refusal::MalformedModel);
        }
        (self.description.plan)(&self.settings, model)
    }

    async fn ask(&self, prompt: &Prompt<'_>) -> Result<Completion, Fault> {
        let env = &self.settings.env;
        let mut plan = self.plan(prompt.model)?;
        let mut message = [OPENING, &prompt.message()].concat();
        if let Some(defuse) = self.description.defuse {
            defuse(env, &mut plan, &mut message)?;
        }
        let share = self.share_session(prompt, &mut plan)?;
        if share.is_some() {
            message.insert_str(0, SHARE_HINT);
        }

        let cannot_run = |error| Cause::CannotRun { cli: self.choice, error };
        let folder = private_folder().map_err(cannot_run)?;
        let _cleanup = Cleanup { cli: self, folder: folder.path() };
        let command = plan.prepare(&self.program, env, folder.path()).map_err(cannot_run)?;
        let Some(finished) = net::timeout(prompt.timeout, program::run(command, message.as_bytes())).await else {
            return Err(Cause::TimedOut { backend: "CLI", limit: prompt.timeout }.into());
        };
        let finished = finished.map_err(cannot_run)?;
        self.completion(&Ran { finished: &finished, folder: folder.path(), env })
    }

    /// Opens the live contexts to this run, if the prompt asks for that and the CLI can use them.
    fn share_session(&self, prompt: &Prompt<'_>, plan: &mut Plan) -> Result<Option<Share>, Refusal> {
        let (Some(open), Some(connect)) = (prompt.sharing, self.description.share) else { return Ok(None) };
        let share = open()?;
        connect(plan, &share);
        plan.variable(SHARE_TOKEN, &share.token);
        // A proxy would see the token and the data.
        let env = &self.settings.env;
        let listed = env.text("NO_PROXY").or(env.text("no_proxy"));
        let hosts: Vec<&str> = [listed, share.url.host_str()].into_iter().flatten().collect();
        for name in ["NO_PROXY", "no_proxy"] {
            plan.variable(name, &hosts.join(","));
        }
        Ok(Some(share))
    }

    fn completion(&self, ran: &Ran<'_>) -> Result<Completion, Fault> {
        let status = ran.finished.status;
        let usage = (self.description.usage)(ran);
        let error = match (self.description.read)(ran) {
            Ok(text) if status.success() && !text.trim().is_empty() => return Ok(Completion { text, usage }),
            Err(Some(reason)) => CliError::Explained { status, reason },
            Ok(_) | Err(None) => {
                CliError::Unexplained { status, cli: self.choice, printed: self.printed(ran.finished) }
            }
        };
        Err(Fault { cause: error.into(), usage })
    }

    /// The end of its stderr, or else of its stdout.
    fn printed(&self, finished: &Finished) -> String {
        let printed = if finished.stderr.trim().is_empty() { &finished.stdout } else { &finished.stderr };
        // Keys are hidden before the cut, which could leave part of one.
        let printed = Secrets::of(&self.settings.env, self.credentials(None)).hide_in_error(printed.trim());
        suffix(&printed, SHOWN_OUTPUT_CHARS).to_owned()
    }
}

/// The name goes on a command line, where it must not read as a flag or a file of flags.
fn is_model_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]".contains(c))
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

/// The entry for the shared session in a CLI's JSON settings. The CLI fills in the token.
fn mcp_server_entry(share: &Share) -> Value {
    let headers = json!({"Authorization": format!("Bearer ${{{SHARE_TOKEN}}}")});
    json!({"type": "http", "url": share.url.as_str(), "headers": headers})
}

/// The JSON objects and arrays that start a line of `output`, among whatever else a CLI prints.
fn json_values(output: &str) -> Vec<Value> {
    let mut values = Vec::new();
    let mut rest = output;
    while !rest.is_empty() {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        if rest.starts_with(['{', '['])
            && let Some(Ok(value)) = stream.next()
        {
            values.push(value);
            rest = &rest[stream.byte_offset()..];
        } else {
            rest = rest.split_once('\n').map_or("", |(_, later)| later);
        }
    }
    values
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
