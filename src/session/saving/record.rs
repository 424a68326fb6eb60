//! One context as it is saved: `aleph.session.v1`, with added keys.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::context_folder::Variables;
use super::errors::Damage;
use super::notices::SaveNotice;
use crate::config::values::{self, Format};
use crate::sandbox::Sandbox;
use crate::sandbox::dump::Dump;
use crate::session::evidence::{Evidence, Item, Kind};
use crate::session::notes::Notes;
use crate::session::{Context, Origin, Resources, Snapshot};
use crate::text::{Layout, Page, Text, prefix};

const PREVIEW_CHARS: usize = 500;
const CHARS_PER_TOKEN: usize = 4;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record<'a> {
    schema: String,
    #[serde(skip_serializing)]
    id: Option<String>,
    session_id: Option<String>,
    context_id: Option<String>,
    created_at: Option<String>,
    iterations: usize,
    line_number_base: i64,
    meta: Value,
    think_history: Vec<String>,
    confidence_history: Vec<f64>,
    information_gain: Vec<i64>,
    chunks: Value,
    pub workspace_binding: Value,
    tasks: Vec<serde_json::Map<String, Value>>,
    task_counter: usize,
    evidence: Vec<SavedItem>,
    made_by_code: bool,
    from_put_context: bool,
    places: Layout,
    pub skipped_variables: Vec<String>,
    /// These two may be large, so whoever writes the record adds them.
    #[serde(borrow, skip_serializing)]
    pub variables: Vec<&'a RawValue>,
    #[serde(borrow, skip_serializing)]
    pub ctx: Option<&'a RawValue>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SavedItem {
    source: String,
    line_range: Option<(usize, usize)>,
    pattern: Option<String>,
    snippet: String,
    note: Option<String>,
    timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<Page>,
    bytes: Range<usize>,
    is_repeated: bool,
    made_by_code: bool,
}

/// A context that has been read and checked, but is not in a session yet.
pub struct Restored {
    pub id: String,
    pub snapshot: Snapshot,
    pub notices: Vec<String>,
    pub variables: Variables,
    /// Otherwise a saved value of the context variable is stale.
    pub is_text_as_saved: bool,
    pub evidence: Evidence,
    notes: Notes,
    calls: usize,
    is_from_put: bool,
}

pub fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string()
}

/// `None` unless the line is a pair of name and value.
pub fn variable_name(line: &str) -> Option<String> {
    let (name, IgnoredAny) = serde_json::from_str(line).ok()?;
    Some(name)
}

impl Record<'_> {
    /// Without evidence and notes, which `set_work` adds.
    pub fn of(context: &Context, snapshot: &Snapshot, root: &Path) -> Self {
        let text = &snapshot.text;
        Self {
            schema: "aleph.session.v1".into(),
            session_id: Some(context.id.clone()),
            context_id: Some(context.id.clone()),
            created_at: Some(local_time(Timestamp::now())),
            iterations: context.calls(),
            line_number_base: snapshot.base as i64,
            meta: json!({
                "format": snapshot.format,
                "size_bytes": text.len(),
                "size_chars": text.char_count(),
                "size_lines": text.line_count(),
                "size_tokens_estimate": text.char_count() / CHARS_PER_TOKEN,
                "structure_hint": null,
                "sample_preview": prefix(text.as_str(), PREVIEW_CHARS),
            }),
            workspace_binding: snapshot.source.as_ref().map_or(Value::Null, |source| source.binding(root)),
            made_by_code: snapshot.origin != Origin::Loaded,
            from_put_context: context.is_from_put,
            places: text.layout().clone(),
            ..Self::default()
        }
    }

    pub fn set_work<'a>(&mut self, evidence: impl Iterator<Item = &'a Item>, notes: Notes) {
        self.evidence = evidence.map(SavedItem::of).collect();
        self.think_history = notes.thoughts;
        self.confidence_history = notes.confidences;
        self.tasks = notes.tasks;
        self.task_counter = notes.last_task;
    }

    /// For a text that is read from its file again.
    pub fn leave_out_text(&mut self) {
        self.meta = Value::Null;
        self.places = Layout::default();
    }

    pub fn id(&self) -> Option<&str> {
        [&self.id, &self.session_id, &self.context_id]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .find(|id| !id.trim().is_empty())
    }

    pub fn base(&self) -> usize {
        usize::from(self.line_number_base != 0)
    }

    pub fn snapshot(&self, text: Text) -> Result<Snapshot, Damage> {
        if !self.places.fits(&text) {
            return Err(Damage::Places);
        }
        let format = self.meta["format"]
            .as_str()
            .and_then(|name| values::choice(name).ok())
            .filter(|&format| format != Format::Auto);
        let plain =
            Snapshot::plain(Arc::new(text.with_layout(self.places.clone())), self.base(), origin(self.made_by_code));
        Ok(Snapshot { format: format.unwrap_or(Format::Text), ..plain })
    }

    /// `lines` has a pair of name and value for each variable.
    pub fn plain_variables(&self, lines: Arc<Text>) -> Result<Variables, Damage> {
        let pairs = lines.as_str().lines().filter(|line| !line.is_empty());
        let mut names: Vec<String> = pairs.map(variable_name).collect::<Option<_>>().ok_or(Damage::Variable)?;
        let dump = Dump::of_plain_data(lines, names.clone(), &self.skipped_variables);
        names.retain(|name| name != "ctx");
        Ok(Variables { names, dump })
    }

    pub fn restore(&self, id: &str, snapshot: Snapshot, variables: Variables) -> Result<Restored, Damage> {
        let mut evidence = Evidence::default();
        for item in self.evidence.iter().filter_map(SavedItem::restore) {
            if item.kind.is_citation() {
                evidence.cite(item)?;
            } else {
                evidence.note(item);
            }
        }
        let mut notices = Vec::new();
        if !variables.dump.older.is_empty() {
            notices.push(SaveNotice::Older(&variables.dump.older).to_string());
        }
        if !variables.dump.left_out.is_empty() {
            notices.push(SaveNotice::LeftOut(&variables.dump.left_out).to_string());
        }
        let notes = Notes {
            thoughts: self.think_history.clone(),
            confidences: self.confidence_history.clone(),
            tasks: self.tasks.clone(),
            last_task: self.task_counter,
        };
        Ok(Restored {
            id: id.to_owned(),
            snapshot,
            notices,
            variables,
            is_text_as_saved: true,
            evidence,
            notes,
            calls: self.iterations,
            is_from_put: self.from_put_context,
        })
    }
}

fn origin(is_made_by_code: bool) -> Origin {
    if is_made_by_code { Origin::Cell } else { Origin::Loaded }
}

impl SavedItem {
    fn of(item: &Item) -> Self {
        Self {
            source: item.kind.name().into(),
            line_range: item.is_placed.then_some(item.lines),
            pattern: item.pattern.clone(),
            snippet: item.snippet.clone(),
            note: item.note.clone(),
            timestamp: Some(local_time(item.at)),
            path: item.path.clone(),
            page: item.page.clone(),
            bytes: item.bytes.clone(),
            is_repeated: item.is_repeated,
            made_by_code: item.origin != Origin::Loaded,
        }
    }

    fn restore(&self) -> Option<Item> {
        let time = |text: &String| TimeZone::system().to_timestamp(text.parse().ok()?).ok();
        Some(Item {
            kind: Kind::ALL.into_iter().find(|kind| kind.name() == self.source)?,
            lines: self.line_range.unwrap_or_default(),
            is_placed: self.line_range.is_some(),
            path: self.path.clone(),
            page: self.page.clone(),
            snippet: self.snippet.clone(),
            pattern: self.pattern.clone(),
            note: self.note.clone(),
            is_repeated: self.is_repeated,
            origin: origin(self.made_by_code),
            at: self.timestamp.as_ref().and_then(time).unwrap_or_else(Timestamp::now),
            text: None,
            bytes: self.bytes.clone(),
        })
    }
}

impl Restored {
    /// No process starts until the first cell.
    pub fn into_context(self, resources: &Resources) -> Context {
        let sandbox = Sandbox::new(resources.launcher.clone());
        let bound = if self.is_text_as_saved { Arc::downgrade(&self.snapshot.text) } else { Weak::new() };
        sandbox.restore(self.variables.dump, self.variables.names, bound);
        let mut context = Context::new(&self.id, self.snapshot, sandbox);
        context.is_from_put = self.is_from_put;
        *context.evidence.lock() = self.evidence;
        *context.notes.lock() = self.notes;
        context.calls.store(self.calls, Ordering::Relaxed);
        context
    }
}
