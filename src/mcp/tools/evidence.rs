//! Listing evidence, and the final answer with its checked citations.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{About, Answer, Call, Effect, Output, Tool, merged};
use crate::mcp::error::ToolError;
use crate::mcp::params::markers::{count, default_id};
use crate::mcp::reply::Reply;
use crate::session::evidence::{Item, Kind};
use crate::session::scheduler::{Access, Part, Resource, Which};
use crate::session::{Claim, Context, DEFAULT_ID, Origin};
use crate::wording::counted;

/// How long an answer waits for its work to be saved.
const SAVING_TIME: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub struct GetEvidence {
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default = "count::<20>")]
    limit: usize,
    offset: Option<usize>,
    #[serde(default)]
    source: Source,
    #[serde(default)]
    output: Output,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Source {
    #[default]
    Any,
    Search,
    Peek,
    Exec,
    Manual,
    Action,
}

impl Source {
    fn includes(&self, kind: Kind) -> bool {
        match self {
            Self::Any => true,
            Self::Search => kind == Kind::Search,
            Self::Peek => kind == Kind::Peek,
            Self::Exec => kind == Kind::Exec,
            Self::Manual => kind == Kind::Manual,
            Self::Action => kind == Kind::Action,
        }
    }
}

impl Tool for GetEvidence {
    fn about() -> About {
        About {
            name: "get_evidence",
            summary: "List a context's citations and recorded searches, oldest first.",
            detail: "The source exec is cite() in a cell, and manual is a citation given to finalize.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.context_id).reads(Part::Evidence.of(&self.context_id));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.open(&self.context_id)?;
        let evidence = context.evidence.lock();
        let wanted = evidence.items().iter().filter(|item| self.source.includes(item.kind));
        let total = wanted.clone().count();
        let offset = self.offset.unwrap_or(0);
        let page: Vec<&Item> = wanted.skip(offset).take(self.limit).collect();
        if self.output.is_json() {
            let items: Value = page.into_iter().map(item_json).collect();
            return Ok(Reply::json(json!({"total": total, "items": items})));
        }
        let mut text = if total == 0 { "No evidence found.".into() } else { counted(total, "item") + " of evidence." };
        if offset + page.len() < total {
            let _ = write!(text, " Next: offset={}", offset + page.len());
        }
        for item in page {
            let pattern = item.pattern.as_ref().map_or(String::new(), |pattern| format!(" `{pattern}`"));
            let _ = write!(text, "\n- {}{pattern}, {}", item.kind.name(), describe(&context, item));
        }
        Ok(Reply::text(text))
    }

    fn output(&self) -> Output {
        self.output
    }
}

fn item_json(item: &Item) -> Value {
    let object = json!({
        "source": item.kind.name(),
        "line_range": item.is_placed.then_some(&item.lines),
        "pattern": item.pattern,
        "note": item.note,
        "snippet": item.snippet,
    });
    merged(object, item.whereabouts().into())
}

/// The place, what limits its worth, the words and the note.
fn describe(context: &Context, item: &Item) -> String {
    let place = item.qualified_place(&context.snapshot());
    let words = item.snippet.trim_end().replace('\n', "\n  ");
    let note = item.note.as_ref().map_or(String::new(), |note| format!(" ({note})"));
    format!("{place}: \"{words}\"{note}")
}

#[derive(Deserialize, JsonSchema)]
pub struct Finalize {
    answer: String,
    /// Verbatim quotes; a computed result needs none
    #[serde(default)]
    citations: Vec<Value>,
    confidence: Option<Confidence>,
    reasoning_summary: Option<String>,
    context_id: Option<String>,
}

#[derive(Deserialize, JsonSchema, derive_more::Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
enum Confidence {
    High,
    Medium,
    Low,
}

impl Tool for Finalize {
    fn about() -> About {
        About {
            name: "finalize",
            summary: "Give the final answer. Each citation is listed with its line; one that is not in the data is \
                      refused.",
            detail: "Citations that cells made with cite() are listed too. A citation may also be an object with \
                     snippet and any of line_range, path, note and context_id. Without context_id, every context is \
                     searched.",
            effect: Effect::Changes,
        }
    }

    fn declare(&self, access: &mut Access) {
        let names_others = self.claims().is_ok_and(|claims| claims.iter().any(|claim| claim.context_id.is_some()));
        let scope = match &self.context_id {
            Some(id) if id != DEFAULT_ID && !names_others => Which::from(id),
            _ => Which::All,
        };
        access.opens(scope.clone()).writes(Part::Evidence.of(scope));
        if !self.citations.is_empty() {
            // A file that was shown and holds a quote becomes a context.
            access.reads(Resource::ShownFiles).reads(Resource::Files).writes(Resource::ContextList);
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let session = call.session;
        let claims = self.claims()?;
        let citations = session.citations.finalize(self.context_id.as_deref(), &claims, call.task)?;
        session.autosaver.save_now(SAVING_TIME);
        let mut text = self.heading();
        text += if citations.is_empty() { "\nNo citations." } else { "\nCitations, checked:" };
        for (context, item) in &citations {
            let _ = write!(text, "\n- {}{}", source_prefix(context, item), describe(context, item));
            if claims.is_empty() && item.kind == Kind::Manual {
                text += " (cited for an earlier answer)";
            }
        }
        let reply = Reply::text(text);
        if citations.is_empty() && session.contexts.all().is_empty() {
            return Ok(reply.with_notices(session.contexts.restorable_notice()));
        }
        Ok(reply.with_notices(notices_of_cited(&citations)))
    }
}

impl Finalize {
    fn claims(&self) -> Result<Vec<Claim>, ToolError> {
        self.citations.iter().map(claim).collect()
    }

    fn heading(&self) -> String {
        let mut text = format!("## Final Answer\n{}\n", self.answer);
        if let Some(reasoning) = &self.reasoning_summary {
            let _ = write!(text, "\nReasoning: {reasoning}");
        }
        if let Some(confidence) = &self.confidence {
            let _ = write!(text, "\nConfidence: {confidence}");
        }
        text
    }
}

/// The file or the context that a citation is from, where its place does not say so.
fn source_prefix(context: &Context, item: &Item) -> String {
    match context.snapshot().source {
        Some(source) if item.origin == Origin::Loaded && item.path.is_none() => format!("{}, ", source.shown),
        _ if context.id != DEFAULT_ID => format!("{}, ", context.id),
        _ => String::new(),
    }
}

fn notices_of_cited(citations: &[(Arc<Context>, Item)]) -> Vec<String> {
    let mut contexts: Vec<&Arc<Context>> = citations.iter().map(|(context, _)| context).collect();
    contexts.dedup_by_key(|context| Arc::as_ptr(context));
    let mut notices = Vec::new();
    for context in contexts {
        notices.extend(context.pending_notices.take());
        if let Some(stale) = context.stale_notice()
            && !notices.contains(&stale)
        {
            notices.push(stale);
        }
    }
    notices
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Citation {
    #[serde(alias = "quote", alias = "text")]
    snippet: String,
    #[serde(default, alias = "line", alias = "lines")]
    line_range: Option<LineRange>,
    path: Option<String>,
    note: Option<String>,
    context_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum LineRange {
    One(i64),
    Two(i64, i64),
}

fn claim(given: &Value) -> Result<Claim, ToolError> {
    let Citation { snippet, line_range, path, note, context_id } = match given {
        Value::String(text) => citation_in(text).unwrap_or(Citation { snippet: text.clone(), ..Citation::default() }),
        object => Citation::deserialize(object).map_err(ToolError::InvalidCitation)?,
    };
    let lines = line_range.map(|range| match range {
        LineRange::One(line) => (line, line),
        LineRange::Two(first, last) => (first, last),
    });
    Ok(Claim { snippet, lines, path, note, context_id })
}

/// A quote may itself be a JSON object, so a string counts as a citation object only if it is one.
fn citation_in(text: &str) -> Option<Citation> {
    let object: Value = serde_json::from_str(text).ok()?;
    object.get("snippet")?;
    Citation::deserialize(object).ok()
}
