//! Loading data into a context, and the reply that says what was loaded.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{About, Answer, Call, Effect, Output, Tool, contexts, merged};
use crate::actions::Need;
use crate::config::values::Format;
use crate::mcp::error::ToolError;
use crate::mcp::params::markers::{Setting, count, default_id, minor};
use crate::mcp::reply::{Reply, room_for};
use crate::session::scheduler::{Access, Resource};
use crate::session::{Input, LoadOptions, Loaded, Manifest, Session, Snapshot};
use crate::task::Task;
use crate::text::Text;
use crate::wording::grouped;
use crate::workspace;

const CHARS_PER_TOKEN: usize = 4;
/// The model needs no profile of a shorter text that it has just written itself.
const KNOWN_TEXT_BYTES: usize = 2000;
/// Long notices do not crowd out the profile.
const MAX_NOTICE_SHARE: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub struct LoadFile {
    path: String,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default)]
    #[schemars(with = "Setting<Format>")]
    format: Format,
    /// If not UTF-8 and without a BOM, e.g. windows-1252
    encoding: Option<String>,
    #[serde(default = "count::<1>")]
    #[schemars(range(max = 1), transform = minor)]
    line_number_base: usize,
    #[serde(default)]
    confirm: bool,
}

impl LoadFile {
    fn input(&self) -> Input<'_> {
        Input::Path(Path::new(&self.path))
    }

    fn options(&self) -> LoadOptions<'_> {
        LoadOptions {
            format: self.format,
            base: self.line_number_base,
            encoding: self.encoding.as_deref(),
            ..LoadOptions::default()
        }
    }
}

impl Tool for LoadFile {
    fn about() -> About {
        About {
            name: "load_file",
            summary: "Load a file of any size (text, PDF, Office, HTML, Parquet, compressed), archive, folder or glob \
                      as one context, outside your window, and profile it. Needs --enable-actions.",
            detail: "A relative path starts at the workspace root. format=text loads a document's source. The context \
                     is a snapshot, with CRLF turned into LF. Loading the same file again keeps the variables; other \
                     data under the same id starts afresh.",
            effect: Effect::Acts(Need::Reading),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.reads(Resource::Files).loads(&self.context_id);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let loaded = call.session.load(&self.context_id, self.input(), &self.options(), call.task)?;
        Ok(as_text(call, &self.context_id, loaded))
    }

    fn is_confirmed(&self) -> bool {
        self.confirm
    }

    fn discards_work(&self, session: &Session) -> bool {
        let Ok(checked) = workspace::check(&session.settings(), Path::new(&self.path)) else { return false };
        let source = snapshot_of(session, &self.context_id).and_then(|snapshot| snapshot.source);
        let is_same_path =
            |path: &Path| path == checked.named || path.canonicalize().is_ok_and(|it| it == checked.path);
        let is_reload = source.is_some_and(|source| is_same_path(&source.path));
        !is_reload && can_be_read(session, self.input(), &self.options())
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct LoadContext {
    content: Option<String>,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default)]
    #[schemars(with = "Setting<Format>")]
    format: Format,
    #[serde(default = "count::<1>")]
    #[schemars(range(max = 1), transform = minor)]
    line_number_base: usize,
    /// Another name for content
    #[schemars(transform = minor)]
    context: Option<String>,
}

impl LoadContext {
    fn content(&self) -> Result<&str, ToolError> {
        match (&self.content, &self.context) {
            (Some(content), None) | (None, Some(content)) => Ok(content),
            (Some(_), Some(_)) => Err(ToolError::ContentGivenTwice),
            (None, None) => Err(ToolError::NoContent),
        }
    }
}

impl Tool for LoadContext {
    fn about() -> About {
        About {
            name: "load_context",
            summary: "Store the given text as a context.",
            detail: "The text is kept exactly as given. It replaces a context of the same id.",
            effect: Effect::Changes,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.loads(&self.context_id);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let options = LoadOptions { format: self.format, base: self.line_number_base, ..LoadOptions::default() };
        let loaded = call.session.load(&self.context_id, Input::Text(self.content()?), &options, call.task)?;
        Ok(as_text(call, &self.context_id, loaded))
    }

    fn discards_work(&self, session: &Session) -> bool {
        let Ok(content) = self.content() else { return false };
        let is_reload = snapshot_of(session, &self.context_id).is_some_and(|snapshot| snapshot.has_text(content));
        !is_reload && can_be_read(session, Input::Text(content), &LoadOptions::default())
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RefreshContext {
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default)]
    confirm: bool,
    #[serde(default)]
    output: Output,
}

impl Tool for RefreshContext {
    fn about() -> About {
        About {
            name: "refresh_context",
            summary: "Load a context again from its file, folder or manifest.",
            detail: "Variables, evidence and notes are kept.",
            effect: Effect::Acts(Need::Reading),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.context_id).loads(&self.context_id);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.session.contexts.open(&self.context_id, call.task)?;
        let loaded = call.session.refresh(&context, call.task)?;
        Ok(as_asked(call, &self.context_id, loaded, self.output))
    }

    fn output(&self) -> Output {
        self.output
    }

    fn is_confirmed(&self) -> bool {
        self.confirm
    }

    fn discards_work(&self, _: &Session) -> bool {
        false
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct LoadWorkspaceManifest {
    #[serde(default)]
    paths: Vec<String>,
    #[serde(default = "manifest_id")]
    context_id: String,
    #[serde(default = "count::<2000>")]
    #[schemars(range(min = 1))]
    max_files: usize,
    #[serde(default)]
    include_hidden: bool,
    #[serde(default)]
    confirm: bool,
    #[serde(default)]
    output: Output,
}

fn manifest_id() -> String {
    "workspace".into()
}

impl LoadWorkspaceManifest {
    fn input(&self) -> Input<'_> {
        let mut roots: Vec<PathBuf> = self.paths.iter().map(PathBuf::from).collect();
        if roots.is_empty() {
            roots.push(".".into());
        }
        let manifest =
            Manifest { roots, max_files: self.max_files, include_hidden: self.include_hidden, ..Manifest::default() };
        Input::Manifest(manifest)
    }
}

impl Tool for LoadWorkspaceManifest {
    fn about() -> About {
        About {
            name: "load_workspace_manifest",
            summary: "Load a list of the workspace's files, with languages and sizes but no contents.",
            detail: "It leaves out what .gitignore names, and the usual folders of dependencies and builds.",
            effect: Effect::Acts(Need::Reading),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.reads(Resource::Files).loads(&self.context_id);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let loaded = call.session.load(&self.context_id, self.input(), &LoadOptions::default(), call.task)?;
        Ok(as_asked(call, &self.context_id, loaded, self.output))
    }

    fn output(&self) -> Output {
        self.output
    }

    fn is_confirmed(&self) -> bool {
        self.confirm
    }

    fn discards_work(&self, session: &Session) -> bool {
        let source = snapshot_of(session, &self.context_id).and_then(|snapshot| snapshot.source);
        let is_reload = source.is_some_and(|source| matches!(source.input(), Input::Manifest(_)));
        !is_reload && can_be_read(session, self.input(), &LoadOptions::default())
    }
}

/// A load that fails leaves the context as it is, and only reading all of the input tells whether it will.
fn can_be_read(session: &Session, input: Input<'_>, options: &LoadOptions<'_>) -> bool {
    session.loader.read(input, options, None, &Task::default()).is_ok()
}

fn snapshot_of(session: &Session, id: &str) -> Option<Snapshot> {
    session.contexts.get(id).ok().map(|context| context.snapshot())
}

fn as_asked(call: &Call<'_>, id: &str, loaded: Loaded, output: Output) -> Reply {
    if output.is_json() { as_json(call, id, &loaded) } else { as_text(call, id, loaded) }
}

pub fn as_text(call: &Call<'_>, id: &str, Loaded { snapshot, notices }: Loaded) -> Reply {
    let size = snapshot.size();
    let tokens = grouped(snapshot.text.char_count() / CHARS_PER_TOKEN);
    let heading = format!("Context loaded '{id}': {size}, ~{tokens} tokens (line numbers {}-based).", snapshot.base);
    let is_known = snapshot.source.is_none() && snapshot.text.len() < KNOWN_TEXT_BYTES;
    let used = heading.len() + 1 + room_for(&notices).min(MAX_NOTICE_SHARE);
    let profile = if is_known { String::new() } else { call.session.searcher.profile(&snapshot, used).text };
    Reply::text(format!("{heading}\n{profile}").trim_end()).with_notices(notices)
}

fn as_json(call: &Call<'_>, id: &str, loaded: &Loaded) -> Reply {
    const REPEATED_KEYS: [&str; 4] = ["workspace_root", "roots", "file_count", "truncated"];
    let binding = contexts::binding(&loaded.snapshot, &call.session.settings());
    let note = if loaded.notices.is_empty() { None } else { Some(loaded.notices.join(" ")) };
    let heading = json!({"status": "success", "context_id": id, "binding": binding, "note": note});
    let mut object = merged(heading, size_json(&loaded.snapshot.text));
    for key in REPEATED_KEYS {
        if let Some(value) = binding.get(key) {
            object[key] = value.clone();
        }
    }
    Reply::json(object)
}

pub fn size_json(text: &Text) -> Value {
    json!({"size_chars": text.char_count(), "size_lines": text.line_count()})
}

/// What a tool's JSON says of the context that it has filled for `load_context_id`.
pub fn stored_json(id: &str, loaded: &Loaded) -> Value {
    json!({"loaded_context_id": id, "loaded_meta": size_json(&loaded.snapshot.text)})
}
