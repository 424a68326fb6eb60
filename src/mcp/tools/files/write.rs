//! Writing a file.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::actions::{Need, files};
use crate::mcp::reply::Reply;
use crate::mcp::tools::{About, ActionOptions, Answer, Call, Effect, Output, Tool};
use crate::session::scheduler::{Access, Resource};
use crate::wording::counted;

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    path: String,
    content: String,
    #[serde(default)]
    mode: Mode,
    #[serde(flatten)]
    action: ActionOptions,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Overwrite,
    Append,
}

impl Tool for WriteFile {
    fn about() -> About {
        About {
            name: "write_file",
            summary: "Write or append to a file in the workspace, making its folders.",
            detail: "Overwriting is atomic and keeps the file's mode. Nothing under .git can be written.",
            effect: Effect::Acts(Need::Writing),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.writes(Resource::Files);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let Self { path, content, mode, .. } = self;
        files::write(&call.session.settings(), Path::new(path), content, *mode == Mode::Append)?;
        if self.output().is_json() {
            return Ok(Reply::json(json!({"path": path, "bytes_written": content.len(), "mode": mode})));
        }
        Ok(Reply::text(format!("Wrote {} to {path}.", counted(content.len(), "byte"))))
    }

    fn output(&self) -> Output {
        self.action.output
    }

    fn is_confirmed(&self) -> bool {
        self.action.confirm
    }
}
