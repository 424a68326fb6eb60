//! The group `remote`: other MCP servers.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{About, Answer, Call, Effect, Output, Tool, loading};
use crate::actions::Need;
use crate::config::Settings;
use crate::mcp::error::ToolError;
use crate::mcp::params::markers::{Seconds, minor, unused, yes};
use crate::mcp::params::plain_text;
use crate::mcp::reply::Reply;
use crate::remote::{Content, Data, Location, Remote, with_variables};
use crate::session::scheduler::{Access, Resource, Which};
use crate::session::{Error, Input, LoadOptions, check_id};

// The last parameter of the tools that have only one form of reply.
#[derive(Deserialize, JsonSchema)]
struct AlwaysJson {
    /// All give JSON
    #[serde(default = "Output::json")]
    #[schemars(transform = minor)]
    output: Output,
}

/// A server may keep state between calls, and may read and write the workspace.
fn declare_use_of(server_id: &str, access: &mut Access) {
    access.writes(Resource::RemoteServer(server_id.into())).adds_to(Resource::Files).may_be_slow();
}

#[derive(Deserialize, JsonSchema)]
pub struct AddRemoteServer {
    server_id: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Map<String, Value>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: Map<String, Value>,
    allow_tools: Option<Vec<String>>,
    #[serde(default)]
    deny_tools: Vec<String>,
    #[serde(default = "yes")]
    connect: bool,
    #[serde(default)]
    confirm: bool,
    #[serde(flatten)]
    reply: AlwaysJson,
}

impl Tool for AddRemoteServer {
    fn about() -> About {
        About {
            name: "add_remote_server",
            summary: "Register another MCP server: a command, which is confined like run_command, or a url.",
            detail: "In env and headers, ${NAME} stands for a variable that the user granted with --pass-env. With \
                     allow_tools, deny_tools does not count.",
            effect: Effect::Acts(Need::Running),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.writes(Resource::RemoteServer(Which::All));
        declare_use_of(&self.server_id, access);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let settings = call.session.settings();
        let location = self.location(&settings)?;
        self.add_no_effect_notices(call);
        let remote = Remote::new(&self.server_id, location, self.allow_tools.clone(), self.deny_tools.clone());
        if self.connect {
            remote.connect(&call.runner(&settings))?;
        }
        call.session.remotes.add(remote)?;
        Ok(Reply::json(json!({"status": "success", "id": self.server_id})))
    }

    fn output(&self) -> Output {
        self.reply.output
    }

    fn is_confirmed(&self) -> bool {
        self.confirm
    }
}

impl AddRemoteServer {
    fn location(&self, settings: &Settings) -> Result<Location, ToolError> {
        match (&self.command, &self.url) {
            (Some(command), None) => Ok(Location::Program {
                argv: [command].into_iter().chain(&self.args).cloned().collect(),
                env: expanded(&self.env, settings)?,
                cwd: self.cwd.as_ref().map(Into::into),
            }),
            (None, Some(url)) => Ok(Location::http(url, expanded(&self.headers, settings)?, settings)?),
            _ => Err(ToolError::CommandOrUrl),
        }
    }

    fn add_no_effect_notices(&self, call: &Call<'_>) {
        if self.command.is_some() && !self.headers.is_empty() {
            call.add_no_effect("headers", "A command takes env.");
        }
        if self.url.is_some() {
            let given = [("args", !self.args.is_empty()), ("env", !self.env.is_empty()), ("cwd", self.cwd.is_some())];
            for (name, _) in given.into_iter().filter(|&(_, is_given)| is_given) {
                call.add_no_effect(name, "It is for a command; a url takes headers.");
            }
        }
        if self.allow_tools.is_some() && !self.deny_tools.is_empty() {
            call.add_no_effect("deny_tools", "Leave those tools out of allow_tools.");
        }
    }
}

/// The pairs, with the granted variables filled in.
fn expanded(pairs: &Map<String, Value>, settings: &Settings) -> Result<Vec<(String, String)>, Error> {
    let mut expanded = Vec::new();
    for (name, value) in pairs {
        expanded.push((name.clone(), with_variables(&plain_text(value.clone()), settings)?));
    }
    Ok(expanded)
}

#[derive(Deserialize, JsonSchema)]
pub struct ListRemoteServers {
    #[serde(flatten)]
    reply: AlwaysJson,
}

impl Tool for ListRemoteServers {
    fn about() -> About {
        About {
            name: "list_remote_servers",
            summary: "List the remote servers.",
            detail: "They last until Aleph exits.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.reads(Resource::RemoteServer(Which::All));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let items: Vec<Value> = call.session.remotes.all().iter().map(|remote| server_json(remote)).collect();
        Ok(Reply::json(json!({"count": items.len(), "items": items})))
    }

    fn output(&self) -> Output {
        self.reply.output
    }
}

fn server_json(remote: &Remote) -> Value {
    let since = remote.connected_at().map(|time| time.to_string());
    json!({"id": remote.id, "connected": since.is_some(), "command": remote.location.shown(), "connected_at": since})
}

#[derive(Deserialize, JsonSchema)]
pub struct ListRemoteTools {
    server_id: String,
    #[serde(default)]
    confirm: bool,
    #[serde(flatten)]
    reply: AlwaysJson,
}

impl Tool for ListRemoteTools {
    fn about() -> About {
        About {
            name: "list_remote_tools",
            summary: "List the tools of a remote server that may be called, with their parameters.",
            detail: "It connects if need be.",
            effect: Effect::Acts(Need::Running),
        }
    }

    fn declare(&self, access: &mut Access) {
        declare_use_of(&self.server_id, access);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let remote = call.session.remotes.get(&self.server_id)?;
        let tools = remote.tools(&call.runner(&call.session.settings()))?;
        let tools: Value = tools.iter().map(tool_json).collect();
        Ok(Reply::json(json!({"server_id": self.server_id, "tools": tools})))
    }

    fn output(&self) -> Output {
        self.reply.output
    }

    fn is_confirmed(&self) -> bool {
        self.confirm
    }
}

fn tool_json(tool: &rmcp::model::Tool) -> Value {
    json!({
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.input_schema.get("properties"),
        "required": tool.input_schema.get("required"),
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct CallRemoteTool {
    server_id: String,
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    load_context_id: Option<String>,
    timeout_seconds: Option<Seconds>,
    #[serde(default)]
    confirm: bool,
    #[serde(default)]
    output: Output,
    #[serde(rename = "recipe_id")]
    #[schemars(transform = unused("load_context_id stores the result."))]
    _recipe_id: Option<String>,
}

impl Tool for CallRemoteTool {
    fn about() -> About {
        About {
            name: "call_remote_tool",
            summary: "Call a tool of a remote server. With load_context_id, a large result goes into a context and \
                      not your window.",
            detail: "A result has at most 512 MiB. A server that stops answering is closed, and started again by the \
                     next call.",
            effect: Effect::Acts(Need::Running),
        }
    }

    fn declare(&self, access: &mut Access) {
        declare_use_of(&self.server_id, access);
        if let Some(id) = &self.load_context_id {
            access.loads(id);
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        if let Some(id) = &self.load_context_id {
            check_id(id)?;
        }
        let settings = call.session.settings();
        let timeout = self.timeout_seconds.map_or(settings.remote_timeout, Into::into);
        let remote = call.session.remotes.get(&self.server_id)?;
        let runner = call.runner(&settings);
        let result = remote.call(&runner, &self.tool, self.arguments.clone(), timeout)?;
        if result.is_error == Some(true) {
            return Err(ToolError::RemoteToolFailed(Content::of(result).text));
        }
        if let Some(id) = &self.load_context_id {
            return self.load(call, id, Content::of(result));
        }
        if self.output.is_json() {
            let mut object = json!({"result": result.content});
            if let Some(structured) = result.structured_content {
                object["structured"] = structured;
            }
            return Ok(Reply::json(object));
        }
        let content = Content::of(result);
        let notices = content.notices_when_shown();
        Ok(Reply::text(content.text).with_notices(notices))
    }

    fn output(&self) -> Output {
        self.output
    }

    fn is_confirmed(&self) -> bool {
        self.confirm
    }
}

impl CallRemoteTool {
    fn load(&self, call: &Call<'_>, id: &str, content: Content) -> Answer {
        let left_out = content.notices_when_loaded();
        let not_loaded = |cause| ToolError::RemoteResultNotLoaded { id: id.to_owned(), cause };
        let data = content.into_data().map_err(not_loaded)?;
        let input = match &data {
            Data::Text(text) => Input::Text(text),
            Data::Blobs(blobs) => Input::Blobs(blobs),
        };
        let mut loaded = call.session.load(id, input, &LoadOptions::default(), call.task)?;
        loaded.notices.extend(left_out);
        if self.output.is_json() {
            return Ok(Reply::json(loading::stored_json(id, &loaded)).with_notices(loaded.notices));
        }
        Ok(loading::as_text(call, id, loaded))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct CloseRemoteServer {
    server_id: String,
    // Closing needs no consent.
    #[serde(default, rename = "confirm")]
    #[schemars(transform = minor)]
    _confirm: bool,
    #[serde(flatten)]
    reply: AlwaysJson,
}

impl Tool for CloseRemoteServer {
    fn about() -> About {
        About {
            name: "close_remote_server",
            summary: "Disconnect from a remote server, and end its program.",
            detail: "It stays registered.",
            effect: Effect::Changes,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.writes(Resource::RemoteServer(Which::from(&self.server_id)));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        call.session.remotes.get(&self.server_id)?.close();
        Ok(Reply::json(json!({"status": "success", "id": self.server_id})))
    }

    fn output(&self) -> Output {
        self.reply.output
    }
}
