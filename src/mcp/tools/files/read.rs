//! Reading numbered lines of a file.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::actions::{Need, files};
use crate::config::values::Format;
use crate::mcp::error::ToolError;
use crate::mcp::params::markers::{count, minor};
use crate::mcp::reply::Reply;
use crate::mcp::tools::{About, ActionOptions, Answer, Call, Effect, Output, Tool};
use crate::session::scheduler::{Access, Resource};
use crate::text::{Text, lines};
use crate::wording::counted;

#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    path: String,
    start_line: Option<usize>,
    #[serde(default = "count::<200>")]
    #[schemars(range(min = 1))]
    limit: usize,
    #[schemars(transform = minor)]
    encoding: Option<String>,
    #[serde(default)]
    #[schemars(transform = minor)]
    include_raw: bool,
    #[serde(default = "count::<1>")]
    #[schemars(range(max = 1), transform = minor)]
    line_number_base: usize,
    #[serde(flatten)]
    action: ActionOptions,
}

impl Tool for ReadFile {
    fn about() -> About {
        About {
            name: "read_file",
            summary: "Read numbered lines of a small text file. For a large one, use load_file.",
            detail: "A relative path starts at the workspace root. If the lines do not fit, next_start_line continues.",
            effect: Effect::Acts(Need::Reading),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.reads(Resource::Files).adds_later_to(Resource::ShownFiles);
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let settings = call.session.settings();
        let spool = call.session.resources.spool();
        let encoding = self.encoding.as_deref();
        let read_as = |format| files::read(&settings, Path::new(&self.path), encoding, format, spool, call.task);
        let read = read_as(Format::Auto)?;
        // What may be edited and written back must keep its escape codes.
        let needs_escapes = self.include_raw && read.report.has_dropped_escapes;
        let raw = if needs_escapes { &read_as(Format::Text)?.text } else { &read.text };
        call.add_notices(read.notices(self.line_number_base));
        if self.include_raw && !self.output().is_json() {
            call.add_no_effect("include_raw", "It needs output=json.");
        }
        call.note_shown_files(vec![self.path.clone()]);

        let total = read.text.line_count();
        let first = self.start_line.unwrap_or(0).saturating_sub(self.line_number_base);
        if first >= total.max(1) {
            return Err(ToolError::StartPastEnd { path: self.path.clone(), lines: total });
        }
        let wanted = self.limit.min(total - first);
        let reply = |count: usize| self.reply(&read.text, raw, first..first + count);
        // Fewer whole lines are more use than a reply that is cut in the middle.
        let room = call.room();
        let counts: Vec<usize> = (1..=wanted.min(room)).collect();
        let fitting = counts.partition_point(|&count| reply(count).length() <= room);
        Ok(reply(fitting.max(1).min(wanted)))
    }

    fn output(&self) -> Output {
        self.action.output
    }

    fn is_confirmed(&self) -> bool {
        self.action.confirm
    }
}

impl ReadFile {
    fn reply(&self, text: &Text, raw: &Text, shown: Range<usize>) -> Reply {
        let base = self.line_number_base;
        let next = (shown.end < text.line_count()).then_some(shown.end + base);
        if self.output().is_json() {
            let mut object = self.json(text, raw, shown);
            if let Some(next) = next {
                object["next_start_line"] = next.into();
            }
            return Reply::json(object);
        }
        let mut body = lines::shown(text, text.line_start(shown.start)..text.line_start(shown.end), base);
        if let Some(next) = next {
            let _ = write!(body, "\n[{} in all. Next: start_line={next}]", counted(text.line_count(), "line"));
        }
        Reply::text(body)
    }

    fn json(&self, text: &Text, raw: &Text, shown: Range<usize>) -> Value {
        let base = self.line_number_base;
        let bytes = text.line_start(shown.start)..text.line_start(shown.end);
        let mut content = String::new();
        for (number, line) in (shown.start + base..).zip(text.as_str()[bytes].split_terminator('\n')) {
            let _ = writeln!(content, "{number:>6}\t{line}");
        }
        content.pop();
        let mut object = json!({
            "path": self.path,
            "start_line": shown.start + base,
            "end_line": (shown.end + base).saturating_sub(1),
            "limit": self.limit,
            "total_lines": text.line_count(),
            "line_number_base": base,
            "content": content,
        });
        if self.include_raw {
            let raw_lines = shown.start.min(raw.line_count())..shown.end.min(raw.line_count());
            object["content_raw"] = raw.as_str()[raw.line_span(raw_lines)].into();
        }
        object
    }
}
