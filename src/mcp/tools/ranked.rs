//! Searching a context for the passages that best match some words.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::hits::RECORDED_PATTERN_CHARS;
use super::{About, Answer, Call, Effect, Output, Tool};
use crate::analysis::rank::{PassageSize, Query, Ranked};
use crate::mcp::error::ToolError;
use crate::mcp::params::markers::{count, default_id, minor, unused, yes};
use crate::mcp::reply::Reply;
use crate::session::Snapshot;
use crate::session::evidence::{Item, Kind};
use crate::session::scheduler::Access;
use crate::wording::clipped;

/// Unless it is given, the overlap is a passage's size divided by this.
const OVERLAP_DIVISOR: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct SemanticSearch {
    query: String,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default = "count::<5>")]
    #[schemars(range(min = 1, max = 1000))]
    top_k: usize,
    #[serde(default)]
    output: Output,
    #[serde(default = "count::<1000>")]
    #[schemars(transform = minor)]
    chunk_size: usize,
    #[schemars(transform = minor)]
    overlap: Option<usize>,
    #[serde(rename = "embed_dim")]
    #[schemars(transform = unused("Ranking uses words, not vectors."))]
    _embed_dim: Option<usize>,
    #[serde(default = "yes")]
    #[schemars(transform = minor)]
    record_evidence: bool,
}

impl Tool for SemanticSearch {
    fn about() -> About {
        About {
            name: "semantic_search",
            summary: "Rank passages for a question, by BM25. It matches words and their stems, not meanings.",
            detail: "Identifiers are split, and scripts without spaces work. Each result is the best part of its \
                     passage, from the line that is named. The index is built on first use.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.searches(&self.context_id, self.record_evidence);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.visit(&self.context_id)?;
        let overlap = self.overlap.unwrap_or(self.chunk_size / OVERLAP_DIVISOR);
        let passage_size = PassageSize::new(self.chunk_size, overlap).map_err(ToolError::PassageSize)?;
        let query = Query { words: &self.query, passage_size, max_results: self.top_k };
        let snapshot = context.snapshot();
        let ranked = call.session.searcher.rank(&snapshot, &query, &|| call.task.is_cancelled())?;
        if self.record_evidence
            && let Some(best) = ranked.first()
        {
            let mut item = Item::at(Kind::Search, &snapshot, best.excerpt.clone());
            item.pattern = Some(clipped(&self.query, RECORDED_PATTERN_CHARS));
            call.record_evidence(&context, vec![item]);
        }
        if self.output.is_json() {
            let results: Value = ranked.iter().map(|passage| passage.to_json(&snapshot.text, snapshot.base)).collect();
            return Ok(Reply::json(json!({"results": results})));
        }
        if ranked.is_empty() {
            return Ok(Reply::text("No semantic matches found: no word of the query is in the text."));
        }
        let passages: Vec<String> = ranked.iter().map(|passage| show(passage, &snapshot)).collect();
        Ok(Reply::text(passages.join("\n\n")))
    }

    fn output(&self) -> Output {
        self.output
    }
}

fn show(passage: &Ranked, Snapshot { text, base, .. }: &Snapshot) -> String {
    let place = text.place(text.line_at(passage.excerpt.start));
    let noun = if place.path.is_some() { "" } else { "line " };
    let page = place.page.map_or(String::new(), |page| format!(", {page}"));
    let excerpt = &text.as_str()[passage.excerpt.clone()];
    format!("[{noun}{}{page}; score {:.1}]\n{excerpt}", place.label(*base), passage.score)
}
