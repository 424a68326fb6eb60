//! A [`Sample`] is the lines that stand for a text which is too large to read for a first look.

use std::ops::Range;

use crate::text::Text;

/// A text of up to this size is read whole.
pub const WHOLE_BYTES: usize = 32_000_000;
const RUNS: usize = 256;
const RUN_BYTES: usize = 8 << 10;

pub struct Sample<'a> {
    text: &'a Text,
    /// Runs of whole lines, in order, each without its last LF.
    pub runs: Vec<Range<usize>>,
    /// False if it is known to hold every line.
    pub is_partial: bool,
}

impl<'a> Sample<'a> {
    /// All of the text, unless it is large.
    pub fn of(text: &'a Text) -> Self {
        if text.len() > WHOLE_BYTES {
            return Self::spread(text, RUNS, RUN_BYTES);
        }
        Self { text, runs: text.pieces(), is_partial: false }
    }

    /// Up to `count` runs of at most `run_bytes` each, evenly from the start to the end.
    pub fn spread(text: &'a Text, count: usize, run_bytes: usize) -> Self {
        let last_start = text.len().saturating_sub(run_bytes);
        let mut runs: Vec<Range<usize>> = Vec::new();
        for step in 0..count {
            let from = if step + 1 == count { last_start } else { last_start / (count - 1) * step };
            let Some(lines) = whole_lines_in(text, from..text.len().min(from + run_bytes)) else { continue };
            let first_unread = runs.last().map_or(0, |last| last.end + 1);
            let run = lines.start.max(first_unread)..lines.end;
            if !run.is_empty() {
                runs.push(run);
            }
        }
        Self { text, runs, is_partial: true }
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a str> {
        self.runs.iter().flat_map(|run| self.text.as_str()[run.clone()].split('\n'))
    }

    pub fn bytes(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }
}

fn whole_lines_in(text: &Text, window: Range<usize>) -> Option<Range<usize>> {
    let content = text.as_str().as_bytes();
    let bytes = &content[window.clone()];
    let start = if window.start == 0 { 0 } else { window.start + memchr::memchr(b'\n', bytes)? + 1 };
    let ends_with_the_text = window.end == text.len() && !content.ends_with(b"\n");
    let end = if ends_with_the_text { text.len() } else { window.start + memchr::memrchr(b'\n', bytes)? };
    Some(start..end)
}
