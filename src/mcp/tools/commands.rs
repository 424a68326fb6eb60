//! Running commands and tests.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, action_params, merged};
use crate::actions::command::{self, Finished, Runner};
use crate::actions::{Need, tests};
use crate::config::values;
use crate::mcp::reply::shrink_to;
use crate::session::{Error, Input, LoadOptions};
use crate::text::{Text, head_and_tail};
use crate::wording::grouped;
use crate::workspace::Checked;

pub fn run_command() -> Tool {
    Tool {
        name: "run_command",
        summary: "Run a command. It is confined to the workspace, its stdin is empty, and its background children \
                  end with it.",
        detail: "$TMPDIR is private and lasts for this command. Output that does not fit is kept as a context.",
        effect: Effect::Acts(Need::Running),
        params: action_params([
            Param::text("cmd").required(),
            Param::flag("shell").about("Needed for pipes, redirects, globs and variables"),
            Param::text("cwd"),
            Param::number("timeout_seconds"),
            Param::text("load_context_id").about("Store the whole output as this context"),
        ]),
        answer: |call| {
            let argv = command::argv(call.args.text("cmd"), call.args.flag("shell"))?;
            let finished = run(call, |_, _| Ok(argv))?;
            render(call, json!({}), finished)
        },
    }
}

pub fn run_tests() -> Tool {
    Tool {
        name: "run_tests",
        summary: "Run the project's tests, in its own environment. Counts and failures come first.",
        detail: "The runner is detected from the files in cwd. It is confined like run_command.",
        effect: Effect::Acts(Need::Running),
        params: action_params([
            Param::choice("runner", &["auto", "pytest", "cargo", "go", "npm"]),
            Param::list("args"),
            Param::text("cwd"),
            Param::number("timeout_seconds"),
        ]),
        answer: test,
    }
}

fn run(
    call: &Call<'_>,
    argv: impl FnOnce(&Runner<'_>, &Checked) -> Result<Vec<String>, Error>,
) -> Result<Finished, Error> {
    let settings = call.session.settings();
    let runner = call.runner(&settings);
    let timeout = call.args.setting("timeout_seconds", values::seconds)?;
    call.args.maybe_text("load_context_id").map(crate::session::check_id).transpose()?;
    let cwd = runner.folder(call.args.maybe_text("cwd").map(Path::new))?;
    Ok(runner.run(argv(&runner, &cwd)?, &cwd, timeout)?)
}

fn test(call: &Call<'_>) -> Result<Reply, Error> {
    let mut frameworks = Vec::new();
    let finished = run(call, |runner, cwd| {
        frameworks = tests::choose(call.args.text("runner"), &cwd.path)?;
        Ok(frameworks[0].argv(runner, cwd, call.args.strings("args")))
    })?;
    let others =
        frameworks[1..].iter().map(|other| format!("This folder may also have tests for runner={}.", other.name));
    call.notices.borrow_mut().extend(others);
    let summary = json!(frameworks[0].summarize(&finished)?);
    render(call, merged(json!({"runner": frameworks[0].name}), summary), finished)
}

fn render(call: &Call<'_>, leading: Value, finished: Finished) -> Result<Reply, Error> {
    let Finished { argv, cwd, exit_code, timed_out, elapsed, stdout, stderr, notices } = finished;
    call.notices.borrow_mut().extend(notices);
    let facts = json!({"exit_code": exit_code, "timed_out": timed_out, "duration_ms": elapsed.as_millis() as u64});
    let mut facts = merged(leading, facts);
    let stored = call.args.maybe_text("load_context_id");
    if let Some(id) = stored {
        let loaded = call.session.load(
            id,
            Input::Made(call.session.resources.spool().concatenate(&stdout, &stderr)?),
            &LoadOptions::default(),
            call.task,
        )?;
        call.notices.borrow_mut().extend(loaded.notices);
        let text = loaded.snapshot.text;
        facts["loaded_context_id"] = id.into();
        facts["loaded_meta"] = json!({"size_chars": text.char_count(), "size_lines": text.line_count()});
    }
    let compose = |[out, err]: [String; 2]| match call.wants_json() {
        true => {
            merged(facts.clone(), json!({"argv": argv, "cwd": cwd.to_string_lossy(), "stdout": out, "stderr": err}))
                .to_string()
        }
        false => as_prose(&facts, &out, &err),
    };
    // Output that is in a context of its own needs only a glimpse here.
    let room = if stored.is_some() { call.room().min(2_000) } else { call.room() };
    let fits = stdout.char_count() + stderr.char_count() <= room;
    let whole = fits
        .then(|| compose([&stdout, &stderr].map(|text| text.as_str().to_owned())))
        .filter(|whole| whole.chars().count() <= room);
    let body = match whole {
        Some(whole) => whole,
        None => {
            let keep =
                || call.session.contexts.keep_output(call.session.resources.spool().concatenate(&stdout, &stderr)?);
            let whereabouts = match stored.map_or_else(keep, |id| Ok(id.into())) {
                Ok(id) => format!("are in context '{id}'"),
                Err(error) => format!("are too many to keep: {error}"),
            };
            shrink_to(room, |room| {
                let for_stderr = stderr.char_count().min((room / 2).max(room.saturating_sub(stdout.char_count())));
                compose([ends(&stdout, room - for_stderr, &whereabouts), ends(&stderr, for_stderr, &whereabouts)])
            })
        }
    };
    let mut reply =
        if call.wants_json() { Reply::json(serde_json::from_str(&body).unwrap_or(facts)) } else { Reply::text(body) };
    reply.is_error = timed_out;
    Ok(reply)
}

fn ends(text: &Arc<Text>, room: usize, whereabouts: &str) -> String {
    if text.char_count() <= room {
        return text.as_str().to_owned();
    }
    let ((head, tail), size) = (head_and_tail(text.as_str(), room), grouped(text.char_count()));
    format!("{head}\n[… TRUNCATED: all {size} characters {whereabouts} …]\n{tail}")
}

fn as_prose(facts: &Value, stdout: &str, stderr: &str) -> String {
    let is_news = |value: &Value| !value.is_null() && *value != false && *value != json!([]);
    let facts = facts.as_object().into_iter().flatten().filter(|(_, value)| is_news(value));
    let heading = facts.map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join(", ");
    let stderr = if stderr.is_empty() { String::new() } else { format!("\n[stderr]\n{stderr}") };
    format!("{heading}\n{}{stderr}", stdout.trim_end_matches('\n')).trim_end().to_owned()
}
