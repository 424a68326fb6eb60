//! Views of contexts: a map of chunks, and a diff.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{About, Answer, Call, Effect, Tool};
use crate::mcp::error::ToolError;
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::{count, default_id, minor};
use crate::mcp::reply::Reply;
use crate::session::scheduler::Access;
use crate::text::Text;
use crate::wording::{counted, grouped};

const USUAL_OVERLAP: usize = 200;
/// What one more row of the map and its last line can take.
const ROW_RESERVE: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub struct ChunkContext {
    #[serde(default = "count::<2000>")]
    #[schemars(range(min = 1))]
    chunk_size: usize,
    overlap: Option<usize>,
    #[serde(default = "default_id")]
    context_id: String,
}

impl Tool for ChunkContext {
    fn about() -> About {
        About {
            name: "chunk_context",
            summary: "Map a context into overlapping chunks of characters, for peek_context.",
            detail: "The cuts are those of chunk() in a cell.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.context_id);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let snapshot = call.open(&self.context_id)?.snapshot();
        let size = self.chunk_size;
        let overlap = self.overlap.unwrap_or(USUAL_OVERLAP.min(size / 2));
        if overlap >= size {
            return Err(ToolError::OverlapTooLarge);
        }
        let step = size - overlap;
        let text = &snapshot.text;
        let chars = text.char_count();
        let count = if chars == 0 { 0 } else { chars.saturating_sub(size).div_ceil(step) + 1 };
        let mut map =
            format!("{} of up to {} chars; chunk N starts at N × {step}.", counted(count, "chunk"), grouped(size));
        let room = call.room();
        for index in 0..count {
            if map.len() + ROW_RESERVE > room {
                let _ = write!(map, "\n… and {} more", grouped(count - index));
                break;
            }
            let start = index * step;
            let end = start.saturating_add(size).min(chars);
            let place = text.place(text.line_at(text.char_start(start)));
            let _ = write!(map, "\n{index}: start={start}, end={end}, from line {}", place.label(snapshot.base));
        }
        Ok(Reply::text(map))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct DiffContexts {
    a: String,
    b: String,
    #[serde(default = "count::<3>")]
    context_lines: usize,
    #[serde(default = "count::<400>")]
    #[schemars(range(min = 1, max = 1_000_000))]
    max_lines: usize,
    // Both give the same.
    #[serde(default, rename = "output")]
    #[schemars(transform = minor)]
    _output: DiffOutput,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DiffOutput {
    #[default]
    Markdown,
    Text,
}

impl Tool for DiffContexts {
    fn about() -> About {
        About {
            name: "diff_contexts",
            summary: "Show a unified diff of two contexts, with the true totals.",
            detail: "If finding the shortest diff takes over half of the time-out, a longer one is given.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.a).opens(&self.b);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let Self { a, b, .. } = self;
        let old = text_of(call, a)?;
        let new = text_of(call, b)?;
        if old.as_str() == new.as_str() {
            return Ok(Reply::text(format!("Contexts '{a}' and '{b}' are identical.")));
        }
        let diff = call.session.searcher.diff(&old, &new, self.context_lines, self.max_lines)?;
        let ending = if diff.is_cut { "... (diff truncated)\n" } else { "" };
        let mut reply = Reply::text(format!("--- context:{a}\n+++ context:{b}\n{}{ending}", diff.shown));
        reply.add_notice(ToolNotice::DiffTotals { removed: diff.removed, added: diff.added, is_cut: diff.is_cut });
        Ok(reply)
    }
}

fn text_of(call: &Call<'_>, id: &str) -> Result<Arc<Text>, ToolError> {
    match call.open(id) {
        Ok(context) => Ok(context.snapshot().text),
        Err(cause) => Err(ToolError::NotComparable { id: id.to_owned(), cause: Box::new(cause) }),
    }
}
