//! A request for a tool, from its name and arguments to its reply.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::table::{self, Entry};
use super::{Answer, Call, Effect, Tool};
use crate::config::values::ToolGroup;
use crate::mcp::Audience;
use crate::mcp::params::ArgumentError;
use crate::mcp::reply::Reply;
use crate::session::scheduler::{Access, Turn};
use crate::session::{Error, Session};
use crate::task::Task;

/// Its arguments have been read.
pub struct Request {
    entry: &'static Entry,
    tool: Box<dyn Tool>,
    unused_notices: Vec<String>,
}

/// A request that cannot be read.
pub struct Mistake {
    /// `None` if there is no such tool.
    pub tool_name: Option<&'static str>,
    pub reply: Reply,
}

impl Request {
    pub fn read(name: &str, arguments: Map<String, Value>, audience: Audience) -> Result<Self, Mistake> {
        let asks_for_json = asks_for_json(&arguments);
        let mistake =
            |tool_name, error: ArgumentError| Mistake { tool_name, reply: Reply::error(error, asks_for_json) };
        let entry = table::find(name, audience).map_err(|error| mistake(None, error))?;
        Self::of(entry, arguments).map_err(|error| mistake(Some(entry.about.name), error))
    }

    fn of(entry: &'static Entry, arguments: Map<String, Value>) -> Result<Self, ArgumentError> {
        let arguments = entry.params().check(arguments)?;
        let unused_notices = entry.params().unused_notices(&arguments);
        let tool = (entry.deserialize)(arguments.into())?;
        Ok(Self { entry, tool, unused_notices })
    }

    pub fn tool_name(&self) -> &'static str {
        self.entry.about.name
    }

    pub fn access(&self) -> Access {
        let mut access = Access::default();
        self.tool.declare(&mut access);
        access
    }

    /// Whether it would pass the gates, and then put an end to the variables of the context that it names.
    pub fn discards_work(&self, session: &Session) -> bool {
        self.pass_gates(session).is_ok() && self.tool.discards_work(session)
    }

    /// Blocks until the tool has answered. The turn must have begun.
    pub fn answer(&self, session: &Arc<Session>, turn: &Turn, task: &Task) -> Reply {
        let call = Call::new(session, turn, task, self.unused_notices.clone());
        let answer = self.respond(&call);
        if let Err(ended) = turn.check_not_ended() {
            return self.refusal(ended);
        }
        let reply = answer.unwrap_or_else(|error| Reply::error(error, self.tool.output().is_json()));
        call.complete(reply, self.entry.about.effect)
    }

    pub fn refusal(&self, error: Error) -> Reply {
        Reply::error(error, self.tool.output().is_json())
    }

    fn respond(&self, call: &Call<'_>) -> Answer {
        self.pass_gates(call.session)?;
        self.tool.answer(call)
    }

    fn pass_gates(&self, session: &Session) -> Result<(), Error> {
        if self.entry.group == ToolGroup::Remote {
            session.resources.permit_remote_servers()?;
        }
        if let Effect::Acts(need) = self.entry.about.effect {
            session.resources.permit(need, self.tool.is_confirmed())?;
        }
        Ok(())
    }
}

/// Judged from the raw arguments, for an error about them.
fn asks_for_json(arguments: &Map<String, Value>) -> bool {
    let output = arguments.get("output").and_then(Value::as_str).unwrap_or_default();
    output.eq_ignore_ascii_case("json") || output.eq_ignore_ascii_case("object")
}
