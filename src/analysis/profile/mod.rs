//! What a text is, in a few lines, so that the model's first question is already answered.

mod incidents;
mod json;
mod log;
mod outline;
mod table;
pub mod time;

use std::ops::Range;
use std::sync::Arc;

pub use outline::language;

use crate::config::values::Format;
use crate::text::{PageKind, Text};
use crate::wording::{clipped, size};

/// Above this, a profile comes from a sample.
const WHOLE_BYTES: usize = 32_000_000;
const SAMPLE_PIECES: usize = 256;
const SAMPLE_PIECE_BYTES: usize = 8 << 10;

/// Lines that are added while there is room for them.
struct Lines {
    text: String,
    room: usize,
}

impl Lines {
    fn add(&mut self, line: &str) -> bool {
        let line = line.replace(char::is_control, " ");
        let fits = line.chars().count() < self.room;
        if fits {
            self.room -= line.chars().count() + 1;
            self.text.extend([if self.text.is_empty() { "" } else { "\n" }, &line]);
        }
        fits
    }

    /// As many items as fit in `room` chars, and how many more there are.
    fn add_list(&mut self, label: &str, items: impl ExactSizeIterator<Item = String>, separator: &str, room: usize) {
        let (mut line, total, room) = (label.to_owned(), items.len(), room.min(self.room).saturating_sub(24));
        for (index, item) in items.enumerate() {
            line += if index == 0 { "" } else { separator };
            if line.chars().count() + item.chars().count() > room {
                line += &format!("and {} more", crate::wording::grouped(total - index));
                break;
            }
            line += &item;
        }
        if total > 0 {
            self.add(&clipped(&line, self.room.max(2) - 1));
        }
    }
}

/// At most `room` chars, for a text whose first line is `base`. It is empty if there is nothing to say.
pub fn of(text: &Arc<Text>, format: Format, base: usize, room: usize) -> String {
    let mut lines = Lines { text: String::new(), room };
    if !text.sections().is_empty() {
        outline::folder(text, base, &mut lines);
    } else if format == Format::Csv || text.pages().first().is_some_and(|page| page.kind == PageKind::Sheet) {
        table::describe(text, base, &mut lines);
    } else if !text.pages().is_empty() || !text.headings().is_empty() {
        outline::document(text, text.headings(), base, &mut lines);
    } else if !json::describe(text, format, &mut lines) && !log::describe(text, base, &mut lines) {
        match table::is_one(text) {
            true => table::describe(text, base, &mut lines),
            false => outline::plain(text, base, &mut lines),
        }
    }
    lines.text
}

/// Runs of whole lines: all of them, or for a large text an even sample and words that say so.
fn sample(text: &Text) -> (Vec<Range<usize>>, Option<String>) {
    if text.len() <= WHOLE_BYTES {
        return (text.pieces(), None);
    }
    let pieces = spread(text, SAMPLE_PIECES, SAMPLE_PIECE_BYTES);
    let bytes: usize = pieces.iter().map(Range::len).sum();
    (pieces, Some(format!("from an even sample of {}", size(bytes as u64))))
}

/// Up to `count` runs of whole lines, of at most `bytes` each, from the start to the end.
fn spread(text: &Text, count: usize, bytes: usize) -> Vec<Range<usize>> {
    let (content, last_start) = (text.as_str().as_bytes(), text.len().saturating_sub(bytes));
    let mut pieces: Vec<Range<usize>> = Vec::new();
    for step in 0..count {
        let from = if step + 1 == count { last_start } else { last_start / (count - 1) * step };
        let window = &content[from..text.len().min(from + bytes)];
        let start = if from == 0 { Some(0) } else { memchr::memchr(b'\n', window).map(|at| from + at + 1) };
        let is_last = from + window.len() == text.len() && !content.ends_with(b"\n");
        let end = if is_last { Some(text.len()) } else { memchr::memrchr(b'\n', window).map(|at| from + at) };
        let floor = pieces.last().map_or(0, |last| last.end + 1);
        pieces.extend(start.zip(end).map(|(start, end)| start.max(floor)..end).filter(|piece| piece.start < piece.end));
    }
    pieces
}

fn lines_of<'a>(text: &'a Text, pieces: &[Range<usize>]) -> impl Iterator<Item = &'a str> {
    pieces.iter().flat_map(|piece| text.as_str()[piece.clone()].split('\n'))
}
