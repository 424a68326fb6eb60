//! The group `remote`: other MCP servers.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, contexts, output};
use crate::actions::Need;
use crate::config::values;
use crate::remote::{Content, Data, Location, Remote, with_variables};
use crate::session::{Error, Input, LoadOptions, check_id};

pub fn tools() -> Vec<Tool> {
    let (id, confirm) = (|| Param::text("server_id").required(), || Param::flag("confirm"));
    let json = || Param::choice("output", &["json", "markdown", "object"]).about("All give JSON").minor();
    vec![
        Tool {
            name: "add_remote_server",
            summary: "Register another MCP server: a command, which is confined like run_command, or a url.",
            detail: "In env and headers, ${NAME} stands for a variable that the user granted with --pass-env. With allow_tools, deny_tools does not count.",
            effect: Effect::Acts(Need::Running),
            params: vec![
                id(),
                Param::text("command"),
                Param::list("args"),
                Param::object("env"),
                Param::text("cwd"),
                Param::text("url"),
                Param::object("headers"),
                Param::list("allow_tools"),
                Param::list("deny_tools"),
                Param::flag("connect").or(true),
                confirm(),
                json(),
            ],
            answer: add,
        },
        Tool {
            name: "list_remote_servers",
            summary: "List the remote servers.",
            detail: "They last until Aleph exits.",
            effect: Effect::Reads,
            params: vec![json()],
            answer: |call| {
                let item = |remote: &Arc<Remote>| {
                    let since = remote.connected_at().map(|time| time.to_string());
                    json!({"id": remote.id, "connected": since.is_some(), "command": remote.location.shown(), "connected_at": since})
                };
                let items: Vec<Value> = call.session.remotes.all().iter().map(item).collect();
                Ok(Reply::json(json!({"count": items.len(), "items": items})))
            },
        },
        Tool {
            name: "list_remote_tools",
            summary: "List the tools of a remote server that may be called, with their parameters.",
            detail: "It connects if need be.",
            effect: Effect::Acts(Need::Running),
            params: vec![id(), confirm(), json()],
            answer: |call| {
                let tools = named(call)?.tools(&call.runner(&call.session.settings())).map_err(Error::refused)?;
                let item = |tool: &rmcp::model::Tool| {
                    let [parameters, required] = ["properties", "required"].map(|key| tool.input_schema.get(key));
                    json!({"name": tool.name, "description": tool.description, "parameters": parameters, "required": required})
                };
                Ok(Reply::json(
                    json!({"server_id": call.args.text("server_id"), "tools": tools.iter().map(item).collect::<Vec<_>>()}),
                ))
            },
        },
        Tool {
            name: "call_remote_tool",
            summary: "Call a tool of a remote server. With load_context_id, a large result goes into a context and not your window.",
            detail: "A result has at most 512 MiB. A server that stops answering is closed, and started again by the next call.",
            effect: Effect::Acts(Need::Running),
            params: vec![
                id(),
                Param::text("tool").required(),
                Param::object("arguments"),
                Param::text("load_context_id"),
                Param::number("timeout_seconds"),
                confirm(),
                output(),
                Param::text("recipe_id").unused("load_context_id stores the result."),
            ],
            answer: use_tool,
        },
        Tool {
            name: "close_remote_server",
            summary: "Disconnect from a remote server, and end its program.",
            detail: "It stays registered.",
            effect: Effect::Changes,
            params: vec![id(), confirm().minor(), json()],
            answer: |call| {
                named(call)?.close();
                Ok(Reply::json(json!({"status": "success", "id": call.args.text("server_id")})))
            },
        },
    ]
}

fn named(call: &Call<'_>) -> Result<Arc<Remote>, Error> {
    call.session.remotes.get(call.args.text("server_id")).map_err(Error::refused)
}

fn add(call: &Call<'_>) -> Result<Reply, Error> {
    let (args, settings) = (&call.args, call.session.settings());
    let pairs = |name| {
        let pair = |(name, value): (String, Value)| {
            Ok((name, with_variables(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), &settings)?))
        };
        args.object(name).into_iter().map(pair).collect::<Result<Vec<_>, crate::remote::RemoteError>>()
    };
    let location = match (args.maybe_text("command"), args.maybe_text("url")) {
        (Some(command), None) => pairs("env").map(|env| Location::Program {
            argv: [vec![command.to_owned()], args.strings("args")].concat(),
            env,
            cwd: args.maybe_text("cwd").map(Into::into),
        }),
        (None, Some(url)) => pairs("headers").and_then(|headers| Location::http(url, headers, &settings)),
        _ => return Err(Error::refused("Give either command or url.")),
    };
    let (id, allowed) = (args.text("server_id"), args.has("allow_tools").then(|| args.strings("allow_tools")));
    let remote = Remote::new(id, location.map_err(Error::refused)?, allowed, args.strings("deny_tools"));
    if args.flag("connect") {
        remote.connect(&call.runner(&settings)).map_err(Error::refused)?;
    }
    call.session.remotes.add(remote).map_err(Error::refused)?;
    Ok(Reply::json(json!({"status": "success", "id": id})))
}

fn use_tool(call: &Call<'_>) -> Result<Reply, Error> {
    let (args, settings) = (&call.args, call.session.settings());
    let timeout = args.setting("timeout_seconds", values::seconds)?.unwrap_or(settings.remote_timeout);
    let target = args.maybe_text("load_context_id").map(|id| check_id(id).map(|()| id)).transpose()?;
    let result = named(call)?
        .call(&call.runner(&settings), args.text("tool"), args.object("arguments"), timeout)
        .map_err(Error::refused)?;
    if call.wants_json() && target.is_none() && result.is_error != Some(true) {
        let structured = result.structured_content.map_or(json!({}), |structured| json!({"structured": structured}));
        return Ok(Reply::json(super::merged(json!({"result": result.content}), structured)));
    }
    let is_error = result.is_error == Some(true);
    let content = Content::of(result);
    match target {
        _ if is_error => Err(Error::Refused(format!("Remote call failed. {}", content.text))),
        Some(id) => load(call, id, content),
        None => {
            let notices = content.notices_when_shown();
            Ok(Reply::text(content.text).with_notices(notices))
        }
    }
}

fn load(call: &Call<'_>, id: &str, content: Content) -> Result<Reply, Error> {
    let options = LoadOptions::default();
    let left_out = content.notices_when_loaded();
    let data = content.into_data().map_err(|why| Error::Refused(format!("Nothing was loaded into '{id}'. {why}")))?;
    let mut loaded = match data {
        Data::Text(text) => call.session.load(id, Input::Text(&text), &options, call.task)?,
        Data::Blobs(blobs) => call.session.load(id, Input::Blobs(&blobs), &options, call.task)?,
    };
    loaded.notices.extend(left_out);
    if !call.wants_json() {
        return Ok(contexts::loaded_as(call, id, loaded));
    }
    let text = &loaded.snapshot.text;
    let size = json!({"size_chars": text.char_count(), "size_lines": text.line_count()});
    Ok(Reply::json(json!({"loaded_context_id": id, "loaded_meta": size})).with_notices(loaded.notices))
}
