//! One context as it is saved: `aleph.session.v1`, with added keys.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::config::values::{self, Format};
use crate::sandbox::{Exported, Sandbox};
use crate::session::evidence::{Evidence, Item, Kind};
use crate::session::notes::Notes;
use crate::session::{Context, Origin, Resources, Snapshot};
use crate::text::{Layout, Page, Text, prefix};
use crate::wording::listed;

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
    skipped_variables: Vec<String>,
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
    pub names: Vec<String>,
    variables: Exported,
    pub evidence: Evidence,
    notes: Notes,
    calls: usize,
    is_from_put: bool,
}

pub fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string()
}

impl Record<'_> {
    pub fn of(context: &Context, snapshot: &Snapshot, root: &Path, skipped_variables: &[String]) -> Self {
        let (text, notes) = (&snapshot.text, context.notes.lock().clone());
        let saved = |item: &Item| SavedItem {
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
        };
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
                "size_tokens_estimate": text.char_count() / 4,
                "structure_hint": null,
                "sample_preview": prefix(text.as_str(), 500),
            }),
            think_history: notes.thoughts,
            confidence_history: notes.confidences,
            workspace_binding: snapshot.source.as_ref().map_or(Value::Null, |source| source.binding(root)),
            tasks: notes.tasks,
            task_counter: notes.last_task,
            evidence: context.evidence.lock().items().iter().map(saved).collect(),
            made_by_code: snapshot.origin != Origin::Loaded,
            from_put_context: context.is_from_put,
            places: text.layout().clone(),
            skipped_variables: skipped_variables.to_vec(),
            ..Self::default()
        }
    }

    /// For a text that is read from its file again.
    pub fn leave_out_text(&mut self) {
        (self.meta, self.places) = Default::default();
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

    pub fn snapshot(&self, text: Text) -> Result<Snapshot, String> {
        if !self.places.fits(&text) {
            return Err("its places do not fit its text.".into());
        }
        let format = self.meta["format"]
            .as_str()
            .and_then(|name| values::choice(name).ok())
            .filter(|&format| format != Format::Auto);
        let plain =
            Snapshot::plain(Arc::new(text.with_layout(self.places.clone())), self.base(), origin(self.made_by_code));
        Ok(Snapshot { format: format.unwrap_or(Format::Text), ..plain })
    }

    /// `values` has a line for each variable.
    pub fn restore(&self, id: &str, snapshot: Snapshot, values: Arc<Text>) -> Result<Restored, String> {
        let name = |line| serde_json::from_str::<(String, IgnoredAny)>(line).map(|(name, _)| name);
        let names = values.as_str().lines().filter(|line| !line.is_empty()).map(name).collect::<Result<Vec<_>, _>>();
        let mut names = names.map_err(|_| "a variable is not a pair of name and value.")?;
        names.retain(|name| name != "ctx");
        let mut evidence = Evidence::default();
        for item in self.evidence.iter().filter_map(SavedItem::restore) {
            if item.kind.is_citation() {
                evidence.cite(item).map_err(|error| error.to_string())?
            } else {
                evidence.note(item)
            }
        }
        let skipped = &self.skipped_variables;
        let notice = (!skipped.is_empty()).then(|| format!("Not saved, so make them again: {}.", listed(skipped)));
        let (thoughts, confidences) = (self.think_history.clone(), self.confidence_history.clone());
        Ok(Restored {
            id: id.to_owned(),
            snapshot,
            notices: notice.into_iter().collect(),
            names,
            variables: Exported { values, left_out: skipped.clone() },
            evidence,
            notes: Notes { thoughts, confidences, tasks: self.tasks.clone(), last_task: self.task_counter },
            calls: self.iterations,
            is_from_put: self.from_put_context,
        })
    }
}

fn origin(is_made_by_code: bool) -> Origin {
    if is_made_by_code { Origin::Cell } else { Origin::Loaded }
}

impl SavedItem {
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
        sandbox.restore(self.variables, self.names, &self.snapshot.text);
        let mut context = Context::new(&self.id, self.snapshot, sandbox);
        context.is_from_put = self.is_from_put;
        (*context.evidence.lock(), *context.notes.lock()) = (self.evidence, self.notes);
        context.calls.store(self.calls, std::sync::atomic::Ordering::Relaxed);
        context
    }
}
