//! The table of tools. Each is declared next to the function that answers it.

mod cells;
mod commands;
mod contexts;
mod evidence;
mod files;
mod notes;
mod peek;
mod ranked;
mod recipes;
mod remote;
mod saving;
mod search;
mod status;
mod sub_aleph;
mod sub_query;
mod views;

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value};

use super::Audience;
use super::lanes::{Lane, Turn};
use super::params::{self, Args, Param};
use super::reply::{Reply, room_for};
use crate::actions::Need;
use crate::actions::command::Runner;
use crate::config::Settings;
use crate::config::values::{ActionPolicy, ContextPolicy, ToolDocs, ToolGroup};
use crate::session::{Context, DEFAULT_ID, Error, Session};
use crate::task::Task;
use crate::wording::clipped;

static TOOLS: LazyLock<Vec<(ToolGroup, Tool)>> = LazyLock::new(|| {
    let core = vec![
        contexts::load_file(),
        contexts::load_context(),
        contexts::list_contexts(),
        contexts::unload_context(),
        search::search_context(),
        ranked::semantic_search(),
        peek::peek_context(),
        cells::exec_python(),
        cells::get_variable(),
        sub_query::sub_query(),
        sub_aleph::sub_aleph(),
        evidence::get_evidence(),
        evidence::finalize(),
        status::get_status(),
        status::configure(),
    ];
    let files = vec![
        files::read_file(),
        files::rg_search(),
        files::write_file(),
        saving::save_session(),
        saving::load_session(),
    ];
    let groups = [
        (ToolGroup::Core, core),
        (ToolGroup::Files, files),
        (ToolGroup::Commands, vec![commands::run_command(), commands::run_tests()]),
        (ToolGroup::Notes, notes::tools()),
        (ToolGroup::Contexts, views::tools()),
        (ToolGroup::Recipes, recipes::tools()),
        (ToolGroup::Remote, remote::tools()),
    ];
    groups.into_iter().flat_map(|(group, tools)| tools.into_iter().map(move |tool| (group, tool))).collect()
});

const GUEST_TOOLS: [&str; 6] =
    ["list_contexts", "search_context", "semantic_search", "peek_context", "exec_python", "get_variable"];

fn tools_for(audience: Audience) -> impl Iterator<Item = &'static (ToolGroup, Tool)> {
    TOOLS.iter().filter(move |(_, tool)| audience == Audience::Client || GUEST_TOOLS.contains(&tool.name))
}

struct Tool {
    name: &'static str,
    summary: &'static str,
    /// Added with `--tool-docs full`.
    detail: &'static str,
    effect: Effect,
    params: Vec<Param>,
    answer: fn(&Call<'_>) -> Result<Reply, Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// Changes what Aleph holds, and nothing outside it.
    Changes,
    Discards,
    /// May send data to a model.
    CallsOut,
    /// Reaches the workspace, behind the action gates.
    Acts(Need),
}

struct Call<'a> {
    session: &'a Session,
    args: Args,
    task: &'a Task,
    /// Added to the reply, whatever it is.
    notices: RefCell<Vec<String>>,
    subjects: RefCell<Vec<Arc<Context>>>,
}

impl Call<'_> {
    fn context_id(&self) -> &str {
        self.args.maybe_text("context_id").unwrap_or(DEFAULT_ID)
    }

    /// The context that the call is about. The reply will say if its file has changed.
    fn context(&self) -> Result<Arc<Context>, Error> {
        self.context_named(self.context_id())
    }

    fn context_named(&self, id: &str) -> Result<Arc<Context>, Error> {
        let context = self.session.contexts.open(id, self.task)?;
        self.notices.borrow_mut().extend(context.stale_notice());
        self.subjects.borrow_mut().push(context.clone());
        Ok(context)
    }

    fn runner<'a>(&'a self, settings: &'a Settings) -> Runner<'a> {
        Runner {
            settings,
            python: self.session.resources.python(),
            spool: self.session.resources.spool(),
            task: self.task,
        }
    }

    fn wants_json(&self) -> bool {
        is_json(self.args.text("output"))
    }

    /// Adds the notices. Nobody reads the reply to a cancelled call, so what it spent goes into the next one.
    fn complete(self, reply: Result<Reply, Error>, effect: Effect) -> Reply {
        let reply = reply.unwrap_or_else(|error| Reply::error(&error.to_string(), self.wants_json()));
        let (own, subjects) = (self.notices.take(), self.subjects.take());
        if self.task.is_cancelled() {
            let spent = own.into_iter().filter(|_| effect == Effect::CallsOut && subjects.is_empty());
            self.session
                .contexts
                .pending_notices
                .extend(spent.map(|notice| format!("From a cancelled call: {notice}")));
            return Reply::error(&Error::Cancelled.to_string(), false);
        }
        let mut notices = self.session.contexts.pending_notices.take();
        notices.extend(subjects.iter().flat_map(|context| context.pending_notices.take()));
        notices.extend(self.session.autosaver.autosave_notice().into_iter().chain(own));
        reply.after_notices(notices)
    }

    /// The characters left for the body of the reply.
    fn room(&self) -> usize {
        const JSON_KEY: usize = r#","notices":[]"#.len();
        let notices = self.notices.borrow();
        self.session.settings().max_output.saturating_sub(room_for(&notices) + JSON_KEY * notices.len())
    }
}

fn is_json(output: &str) -> bool {
    ["json", "object"].iter().any(|name| name.eq_ignore_ascii_case(output))
}

fn context_id() -> Param {
    Param::text("context_id").or(DEFAULT_ID)
}

fn output() -> Param {
    Param::choice("output", &["markdown", "json", "object"])
}

/// An action's own parameters, and those that all actions take.
fn action_params(own: impl IntoIterator<Item = Param>) -> Vec<Param> {
    let output = Param::choice("output", &["json", "markdown", "object"]);
    own.into_iter()
        .chain([
            output,
            Param::flag("confirm"),
            Param::text("context_id").unused("No context was read or changed by it."),
        ])
        .collect()
}

/// The keys of two objects.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}

impl Tool {
    /// `load_file` is always listed, so that the model can say how to turn it on.
    fn is_listed(&self, group: ToolGroup, settings: &Settings) -> bool {
        let is_usual = settings.actions_enabled && matches!(group, ToolGroup::Files | ToolGroup::Commands);
        let is_refused =
            matches!(self.effect, Effect::Acts(Need::Writing | Need::Running)) || group == ToolGroup::Remote;
        let is_refused = is_refused && settings.action_policy == ActionPolicy::ReadOnly;
        group == ToolGroup::Core || (!is_refused && (is_usual || settings.asks_for(group)))
    }

    fn respond(&self, group: ToolGroup, call: &Call<'_>) -> Result<Reply, Error> {
        if group == ToolGroup::Remote {
            call.session.resources.permit_remote_servers()?;
        }
        if let Effect::Acts(need) = self.effect {
            call.session.resources.permit(need, call.args.flag("confirm"))?;
        }
        (self.answer)(call)
    }
}

pub fn list(settings: &Settings, audience: Audience) -> Vec<rmcp::model::Tool> {
    let is_full = settings.tool_docs == ToolDocs::Full;
    let with_minor = is_full || settings.tool_groups.contains(&ToolGroup::All);
    let with_confirm = settings.require_confirmation || settings.context_policy == ContextPolicy::Isolated;
    let describe = |tool: &Tool| {
        let description = if is_full { format!("{}\n\n{}", tool.summary, tool.detail) } else { tool.summary.into() };
        let annotations = match tool.effect {
            Effect::Reads | Effect::Acts(Need::Reading) => ToolAnnotations::new().read_only(true),
            effect => ToolAnnotations::new().destructive(matches!(effect, Effect::Discards | Effect::Acts(_))),
        };
        rmcp::model::Tool::new(tool.name, description, params::schema(&tool.params, with_minor, with_confirm))
            .with_annotations(
                annotations.open_world(matches!(tool.effect, Effect::CallsOut | Effect::Acts(Need::Running))),
            )
    };
    tools_for(audience)
        .filter(|(group, tool)| tool.is_listed(*group, settings))
        .map(|(_, tool)| describe(tool))
        .collect()
}

/// The context that a call is about, and the lane that it takes there.
pub fn lane(name: &str, given: &Map<String, Value>) -> (String, Lane) {
    let id = |key: &str| {
        let value = given.get(key).filter(|value| !value.is_null())?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    if let Some(id) = id("load_context_id") {
        return (id, Lane::Loads);
    }
    let lane = match name {
        "load_file" | "load_context" | "load_session" | "refresh_context" | "unload_context" => Lane::Loads,
        "load_workspace_manifest" => return (id("context_id").unwrap_or(views::MANIFEST_ID.into()), Lane::Loads),
        "exec_python" | "get_variable" | "run_recipe" | "run_recipe_code" | "compile_recipe" => Lane::Cells,
        "search_context" | "semantic_search" | "peek_context" | "chunk_context" => Lane::Reads,
        "finalize" | "save_session" => Lane::Conclusions,
        _ => Lane::Others,
    };
    (id("context_id").unwrap_or(DEFAULT_ID.into()), lane)
}

/// The text of the reply, and whether it is an error.
pub fn call(
    session: &Session,
    audience: Audience,
    name: &str,
    given: Map<String, Value>,
    turn: Result<Turn, Error>,
    task: &Task,
) -> (String, bool) {
    let asks_for_json = given.get("output").and_then(Value::as_str).is_some_and(is_json);
    let tool = tools_for(audience).find(|(_, tool)| tool.name == name).ok_or_else(|| {
        let names: Vec<&str> = tools_for(audience).map(|(_, tool)| tool.name).collect();
        format!("Unknown tool '{}'. The tools are: {}.", clipped(name, 60), names.join(", "))
    });
    let reply = match tool.and_then(|(group, tool)| Ok((*group, tool, Args::read(&tool.params, given)?))) {
        Err(mistake) => Reply::error(&mistake, asks_for_json),
        Ok((group, tool, args)) => {
            let notices = RefCell::new(args.unused_notices(&tool.params));
            let call = Call { session, args, task, notices, subjects: RefCell::default() };
            let reply = turn.and_then(|_turn| tool.respond(group, &call));
            call.complete(reply, tool.effect)
        }
    };
    let is_error = reply.is_error;
    (reply.render(session), is_error)
}
