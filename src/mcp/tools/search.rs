//! Searching a context for a pattern.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hits::Results;
use super::{About, Answer, Call, Effect, Output, Tool, non_empty};
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::{count, default_id, minor, yes};
use crate::mcp::reply::Reply;
use crate::session::Search;
use crate::session::scheduler::Access;

/// No line takes fewer characters of the reply.
const MIN_LINE_CHARS: usize = 3;
const USUAL_CONTEXT_LINES: usize = 2;

#[derive(Deserialize, JsonSchema)]
pub struct SearchContext {
    pattern: String,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default)]
    ignore_case: bool,
    /// The pattern is plain text
    #[serde(default)]
    literal: bool,
    /// Default 2, or 0 in JSON
    context_lines: Option<usize>,
    #[serde(default = "count::<10>")]
    max_results: usize,
    /// Matching lines to skip
    offset: Option<usize>,
    /// In a folder, a glob for the files
    path: Option<String>,
    #[serde(default)]
    output: Output,
    #[serde(default = "yes")]
    record_evidence: bool,
    #[serde(default)]
    #[schemars(transform = minor)]
    evidence_mode: EvidenceMode,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EvidenceMode {
    #[default]
    Summary,
    All,
}

impl Tool for SearchContext {
    fn about() -> About {
        About {
            name: "search_context",
            summary: "Find the lines that match a Python regex. Gives the exact total and a page of numbered lines.",
            detail: "Each line is matched on its own. N: marks a match and N- a neighbouring line. A long line is \
                     shown as a window around its first match. max_results=0 only counts.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.searches(&self.context_id, self.record_evidence);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.visit(&self.context_id)?;
        let room = call.room();
        let offset = self.offset.unwrap_or(0);
        let limit = self.max_results.min(room / MIN_LINE_CHARS + 1);
        let search = Search {
            pattern: &self.pattern,
            is_literal: self.literal,
            ignore_case: self.ignore_case,
            ranks: offset..offset + limit,
            path: non_empty(&self.path),
        };
        let (snapshot, page) = call.session.searcher.search(&context, &search, call.task)?;
        let results = Results::new(&snapshot, &page, &self.pattern, offset, room);
        let around = self.context_lines.map(|lines| lines.min(room));
        let (mut reply, shown) = if self.output.is_json() {
            let (object, shown) = results.json(&page.hits, around.unwrap_or(0));
            (Reply::json(object), shown)
        } else {
            let (text, shown) = results.lines(&page.hits, around.unwrap_or(USUAL_CONTEXT_LINES));
            (Reply::text(text), shown)
        };
        if self.record_evidence {
            let recorded = match self.evidence_mode {
                EvidenceMode::All => shown,
                EvidenceMode::Summary => shown.min(1),
            };
            call.record_evidence(&context, results.evidence(&page.hits[..recorded]));
        }
        if !self.record_evidence && matches!(self.evidence_mode, EvidenceMode::All) {
            call.add_no_effect("evidence_mode", "record_evidence is off.");
        }
        if self.has_posix_class() {
            reply.add_notice(ToolNotice::PosixClass);
        }
        if page.total == 0 {
            reply = reply.with_notices(context.change_notice());
        }
        Ok(reply)
    }

    fn output(&self) -> Output {
        self.output
    }
}

impl SearchContext {
    fn has_posix_class(&self) -> bool {
        !self.literal && self.pattern.contains("[:") && self.pattern.contains(":]")
    }
}
