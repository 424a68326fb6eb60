//! Running commands and tests.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{About, ActionOptions, Answer, Call, Effect, Output, Tool, loading, merged};
use crate::actions::command::{self, Finished};
use crate::actions::{Need, tests};
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::Seconds;
use crate::mcp::reply::{Reply, shrink_to};
use crate::session::scheduler::{Access, Resource};
use crate::session::{Error, Input, LoadOptions, check_id};
use crate::text::{Text, head_and_tail};
use crate::wording::grouped;

/// Output that is in a context of its own needs only a glimpse in the reply.
const GLIMPSE_CHARS: usize = 2_000;

#[derive(Deserialize, JsonSchema)]
pub struct RunCommand {
    cmd: String,
    /// Needed for pipes, redirects, globs and variables
    #[serde(default)]
    shell: bool,
    cwd: Option<String>,
    timeout_seconds: Option<Seconds>,
    /// Store the whole output as this context
    load_context_id: Option<String>,
    #[serde(flatten)]
    action: ActionOptions,
}

impl Tool for RunCommand {
    fn about() -> About {
        About {
            name: "run_command",
            summary: "Run a command. It is confined to the workspace, its stdin is empty, and its background children \
                      end with it.",
            detail: "$TMPDIR is private and lasts for this command. Output that does not fit is kept as a context.",
            effect: Effect::Acts(Need::Running),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.runs_command(&self.cmd, self.shell);
        if self.cwd.is_some() {
            access.reads(Resource::Files);
        }
        if let Some(id) = &self.load_context_id {
            access.loads(id);
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let argv = command::argv(&self.cmd, self.shell)?;
        let stored_as = self.load_context_id.as_deref();
        if let Some(id) = stored_as {
            check_id(id)?;
        }
        let settings = call.session.settings();
        let runner = call.runner(&settings);
        let cwd = runner.folder(self.cwd.as_deref().map(Path::new))?;
        let finished = runner.run(argv, &cwd, self.timeout_seconds.map(Into::into))?;

        let mut report = Report::new(call, json!({}), finished, self.output());
        if let Some(id) = stored_as {
            report.store_as(id)?;
        }
        Ok(report.reply())
    }

    fn output(&self) -> Output {
        self.action.output
    }

    fn is_confirmed(&self) -> bool {
        self.action.confirm
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RunTests {
    #[serde(default)]
    runner: TestRunner,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<String>,
    timeout_seconds: Option<Seconds>,
    #[serde(flatten)]
    action: ActionOptions,
}

#[derive(Default, Serialize, Deserialize, JsonSchema, derive_more::Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
enum TestRunner {
    #[default]
    Auto,
    Pytest,
    Cargo,
    Go,
    Npm,
}

impl Tool for RunTests {
    fn about() -> About {
        About {
            name: "run_tests",
            summary: "Run the project's tests, in its own environment. Counts and failures come first.",
            detail: "The runner is detected from the files in cwd. It is confined like run_command.",
            effect: Effect::Acts(Need::Running),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.writes(Resource::Files).may_be_slow();
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let settings = call.session.settings();
        let runner = call.runner(&settings);
        let cwd = runner.folder(self.cwd.as_deref().map(Path::new))?;
        let frameworks = tests::choose(&self.runner.to_string(), &cwd.path)?;
        let chosen = frameworks[0];
        let argv = chosen.argv(&runner, &cwd, self.args.clone());
        let finished = runner.run(argv, &cwd, self.timeout_seconds.map(Into::into))?;
        call.add_notices(frameworks[1..].iter().map(|other| ToolNotice::OtherTestRunner(other.name)));
        let summary = merged(json!({"runner": chosen.name}), json!(chosen.summarize(&finished)?));
        Ok(Report::new(call, summary, finished, self.output()).reply())
    }

    fn output(&self) -> Output {
        self.action.output
    }

    fn is_confirmed(&self) -> bool {
        self.action.confirm
    }
}

/// The reply about a command that has finished.
struct Report<'a> {
    call: &'a Call<'a>,
    finished: Finished,
    /// What comes before the output.
    facts: Value,
    output: Output,
    stored_as: Option<&'a str>,
}

impl<'a> Report<'a> {
    fn new(call: &'a Call<'a>, summary: Value, finished: Finished, output: Output) -> Self {
        call.add_notices(&finished.notices);
        let ending = json!({
            "exit_code": finished.exit_code,
            "timed_out": finished.timed_out,
            "duration_ms": finished.elapsed.as_millis() as u64,
        });
        Self { call, finished, facts: merged(summary, ending), output, stored_as: None }
    }

    fn store_as(&mut self, id: &'a str) -> Result<(), Error> {
        let input = Input::Made(self.whole_output()?);
        let loaded = self.call.session.load(id, input, &LoadOptions::default(), self.call.task)?;
        self.call.add_notices(&loaded.notices);
        self.facts = merged(self.facts.take(), loading::stored_json(id, &loaded));
        self.stored_as = Some(id);
        Ok(())
    }

    fn whole_output(&self) -> Result<Arc<Text>, Error> {
        Ok(self.call.session.resources.spool().concatenate(&self.finished.stdout, &self.finished.stderr)?)
    }

    fn reply(self) -> Reply {
        let room = if self.stored_as.is_some() { self.call.room().min(GLIMPSE_CHARS) } else { self.call.room() };
        let body = self.whole(room).unwrap_or_else(|| self.cut(room));
        let reply = if self.output.is_json() {
            Reply::json(serde_json::from_str(&body).unwrap_or(self.facts))
        } else {
            Reply::text(body)
        };
        reply.failed_if(self.finished.timed_out)
    }

    /// `None` if it does not fit.
    fn whole(&self, room: usize) -> Option<String> {
        let Finished { stdout, stderr, .. } = &self.finished;
        if stdout.char_count() + stderr.char_count() > room {
            return None;
        }
        let body = self.compose(stdout.as_str(), stderr.as_str());
        (body.chars().count() <= room).then_some(body)
    }

    fn cut(&self, room: usize) -> String {
        let Finished { stdout, stderr, .. } = &self.finished;
        let whereabouts = match self.keep_output() {
            Ok(id) => format!("are in context '{id}'"),
            Err(error) => format!("are too many to keep: {error}"),
        };
        shrink_to(room, |room| {
            let left_by_stdout = room.saturating_sub(stdout.char_count());
            let for_stderr = stderr.char_count().min(left_by_stdout.max(room / 2));
            self.compose(&ends(stdout, room - for_stderr, &whereabouts), &ends(stderr, for_stderr, &whereabouts))
        })
    }

    /// The id of a context that has all of the output.
    fn keep_output(&self) -> Result<String, Error> {
        match self.stored_as {
            Some(id) => Ok(id.to_owned()),
            None => self.call.session.contexts.keep_output(self.whole_output()?),
        }
    }

    fn compose(&self, stdout: &str, stderr: &str) -> String {
        if !self.output.is_json() {
            return as_prose(&self.facts, stdout, stderr);
        }
        let Finished { argv, cwd, .. } = &self.finished;
        let rest = json!({"argv": argv, "cwd": cwd.to_string_lossy(), "stdout": stdout, "stderr": stderr});
        merged(self.facts.clone(), rest).to_string()
    }
}

fn ends(text: &Text, room: usize, whereabouts: &str) -> String {
    if text.char_count() <= room {
        return text.as_str().to_owned();
    }
    let (head, tail) = head_and_tail(text.as_str(), room);
    format!("{head}\n[… TRUNCATED: all {} characters {whereabouts} …]\n{tail}", grouped(text.char_count()))
}

fn as_prose(facts: &Value, stdout: &str, stderr: &str) -> String {
    let is_news = |value: &Value| !value.is_null() && *value != false && *value != json!([]);
    let news = facts.as_object().into_iter().flatten().filter(|(_, value)| is_news(value));
    let heading: Vec<String> = news.map(|(name, value)| format!("{name}: {value}")).collect();
    let stderr = if stderr.is_empty() { String::new() } else { format!("\n[stderr]\n{stderr}") };
    format!("{}\n{}{stderr}", heading.join(", "), stdout.trim_end_matches('\n')).trim_end().to_owned()
}
