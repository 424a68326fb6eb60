//! Showing a range of a context.

use std::ops::Range;

use super::{Call, Effect, Param, Reply, Tool, context_id};
use crate::mcp::reply::shrink_to;
use crate::session::{Error, Peek, Snapshot, Unit};
use crate::text::{head_and_tail, lines};
use crate::wording::grouped;

pub fn peek_context() -> Tool {
    Tool {
        name: "peek_context",
        summary: "Show part of a context: a Python slice of characters, or with unit=lines the numbered lines from \
                  start to end, both included. Negative values count from the end.",
        detail: "A range that is too long for one reply is shown by its two ends, with the way to continue.",
        effect: Effect::Reads,
        params: vec![
            Param::integer("start").or(0),
            Param::integer("end"),
            Param::choice("unit", &["chars", "lines"]),
            Param::text("path").about("In a folder, the file"),
            Param::text("page").about("A page or slide number, or a sheet"),
            context_id(),
            Param::flag("record_evidence"),
        ],
        answer,
    }
}

fn answer(call: &Call<'_>) -> Result<Reply, Error> {
    let (path, page) = (call.args.maybe_text("path"), call.args.maybe_text("page").filter(|page| !page.is_empty()));
    let unit = if call.args.text("unit") == "lines" || page.is_some() { Unit::Lines } else { Unit::Chars };
    let (start, end) = (call.args.integer("start").unwrap_or(0), call.args.integer("end"));
    if page.is_some() && (start != 0 || end.is_some()) {
        return Err(Error::Refused("page shows one whole page. Give either page, or start and end.".into()));
    }
    let (snapshot, bytes) =
        call.context()?.peek(&Peek { unit, start, end, path, page, record: call.args.flag("record_evidence") })?;
    let text = &snapshot.text;
    if !text.sections().is_empty() && !bytes.is_empty() {
        let [first, last] =
            [bytes.start, bytes.end - 1].map(|byte| text.place(text.line_at(byte)).label(snapshot.base));
        call.notices.borrow_mut().push(format!("From {first} to {last}. Give path to see one file."));
    }
    let view = View { snapshot: &snapshot, unit, path };
    let (room, chars) = (call.room(), view.chars(&bytes));
    let whole = (chars <= room).then(|| view.show(bytes.clone())).filter(|whole| whole.chars().count() <= room);
    // The rest is already in a context, so unlike other long replies this one needs no copy.
    Ok(Reply::text(
        whole.unwrap_or_else(|| shrink_to(room, |room| view.ends(&bytes, room.min(chars - 1), call.context_id()))),
    ))
}

struct View<'a> {
    snapshot: &'a Snapshot,
    unit: Unit,
    path: Option<&'a str>,
}

impl View<'_> {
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

    fn ends(&self, bytes: &Range<usize>, room: usize, id: &str) -> String {
        let Snapshot { text, base, .. } = self.snapshot;
        let (head, tail) = head_and_tail(&text.as_str()[bytes.clone()], room);
        let cut = bytes.start + head.len()..bytes.end - tail.len();
        let (unit, start, end) = match self.unit {
            Unit::Lines if text.as_str()[cut.start..].starts_with('\n') => {
                ("lines", text.line_at(cut.start) + 1 + base, text.line_at(bytes.end - 1) + base)
            }
            _ => ("chars", text.char_at(cut.start), text.char_at(bytes.end)),
        };
        let path = self.path.map_or(String::new(), |path| format!("path='{path}', "));
        let end = if bytes.end < text.len() { format!(", end={end}") } else { String::new() };
        let resume = format!("{path}unit={unit}, start={start}{end}");
        let size = grouped(self.chars(bytes));
        let note = format!("[… TRUNCATED from {size} characters; continue in context '{id}' with {resume} …]");
        format!("{}\n{note}\n{}", self.show(bytes.start..cut.start), self.show(cut.end..bytes.end))
    }
}
