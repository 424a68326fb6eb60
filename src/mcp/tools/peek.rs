//! Showing a range of a context.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{About, Answer, Call, Effect, Tool, non_empty};
use crate::mcp::error::ToolError;
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::default_id;
use crate::mcp::reply::{Reply, shrink_to};
use crate::session::scheduler::{Access, Part};
use crate::session::{Peek, Snapshot, Unit};
use crate::text::{head_and_tail, lines};
use crate::wording::grouped;

#[derive(Deserialize, JsonSchema)]
pub struct PeekContext {
    #[serde(default)]
    start: i64,
    end: Option<i64>,
    #[serde(default)]
    unit: UnitName,
    /// In a folder, the file
    path: Option<String>,
    /// A page or slide number, or a sheet
    page: Option<String>,
    #[serde(default = "default_id")]
    context_id: String,
    #[serde(default)]
    record_evidence: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum UnitName {
    #[default]
    Chars,
    Lines,
}

impl Tool for PeekContext {
    fn about() -> About {
        About {
            name: "peek_context",
            summary: "Show part of a context: a Python slice of characters, or with unit=lines the numbered lines \
                      from start to end, both included. Negative values count from the end.",
            detail: "A range that is too long for one reply is shown by its two ends, with the way to continue.",
            effect: Effect::Reads,
        }
    }

    fn declare(&self, access: &mut Access) {
        access.visits(&self.context_id);
        if self.record_evidence {
            access.writes(Part::Evidence.of(&self.context_id));
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let path = self.path.as_deref();
        let page = non_empty(&self.page);
        if page.is_some() && (self.start != 0 || self.end.is_some()) {
            return Err(ToolError::PageWithRange);
        }
        let unit = if self.unit == UnitName::Lines || page.is_some() { Unit::Lines } else { Unit::Chars };
        let context = call.visit(&self.context_id)?;
        let peek = Peek { unit, start: self.start, end: self.end, path, page, record: self.record_evidence };
        let (snapshot, bytes) = context.peek(&peek)?;
        let view = View { snapshot: &snapshot, unit, path, context_id: &self.context_id };
        if !snapshot.text.sections().is_empty() && !bytes.is_empty() {
            call.add_notice(ToolNotice::SpansFiles { first: view.label(bytes.start), last: view.label(bytes.end - 1) });
        }
        Ok(Reply::text(view.fit(&bytes, call.room())))
    }
}

struct View<'a> {
    snapshot: &'a Snapshot,
    unit: Unit,
    path: Option<&'a str>,
    context_id: &'a str,
}

impl View<'_> {
    /// The rest is already in a context, so unlike other long replies this one needs no copy.
    fn fit(&self, bytes: &Range<usize>, room: usize) -> String {
        let chars = self.chars(bytes);
        if chars <= room {
            let whole = self.show(bytes.clone());
            if whole.chars().count() <= room {
                return whole;
            }
        }
        shrink_to(room, |room| self.ends(bytes, room.min(chars - 1)))
    }

    fn label(&self, byte: usize) -> String {
        let text = &self.snapshot.text;
        text.place(text.line_at(byte)).label(self.snapshot.base)
    }

    fn chars(&self, bytes: &Range<usize>) -> usize {
        self.snapshot.text.char_at(bytes.end) - self.snapshot.text.char_at(bytes.start)
    }

    fn show(&self, bytes: Range<usize>) -> String {
        let Snapshot { text, base, .. } = self.snapshot;
        match self.unit {
            Unit::Chars => text.as_str()[bytes].to_owned(),
            Unit::Lines => lines::shown(text, bytes, *base),
        }
    }

    fn ends(&self, bytes: &Range<usize>, room: usize) -> String {
        let (head, tail) = head_and_tail(&self.snapshot.text.as_str()[bytes.clone()], room);
        let cut = bytes.start + head.len()..bytes.end - tail.len();
        let size = grouped(self.chars(bytes));
        let id = self.context_id;
        let arguments = self.arguments_for(cut.start..bytes.end);
        let note = format!("[… TRUNCATED from {size} characters; continue in context '{id}' with {arguments} …]");
        format!("{}\n{note}\n{}", self.show(bytes.start..cut.start), self.show(cut.end..bytes.end))
    }

    /// The arguments of a peek at these bytes.
    fn arguments_for(&self, bytes: Range<usize>) -> String {
        let Snapshot { text, base, .. } = self.snapshot;
        let is_by_lines = self.unit == Unit::Lines && text.as_str()[bytes.start..].starts_with('\n');
        let unit = if is_by_lines { "lines" } else { "chars" };
        let start = if is_by_lines { text.line_at(bytes.start) + 1 + base } else { text.char_at(bytes.start) };
        let end = if is_by_lines { text.line_at(bytes.end - 1) + base } else { text.char_at(bytes.end) };
        let path = self.path.map_or(String::new(), |path| format!("path='{path}', "));
        let end = if bytes.end < text.len() { format!(", end={end}") } else { String::new() };
        format!("{path}unit={unit}, start={start}{end}")
    }
}
