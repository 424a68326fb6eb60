//! The headings of a document, or of a plain text that turns out to be Markdown.

use super::Lines;
use crate::analysis::sample::WHOLE_BYTES;
use crate::text::{Heading, Text, markdown_heading};
use crate::wording::{clipped, size};

/// Word has nine levels of heading. Those below `DEEPEST_USUAL_LEVEL` are shown only if there are no others.
const DEEPEST_LEVEL: usize = 9;
const DEEPEST_USUAL_LEVEL: usize = 6;
const TITLE_CHARS: usize = 70;
const SEPARATOR: &str = "; ";
/// What the list takes besides its entries.
const LIST_OVERHEAD: usize = 40;
/// How much is read, and how much is shown, of a document without headings.
const OPENING_BYTES: usize = 2000;
const OPENING_CHARS: usize = 200;
/// How much of a plain text is searched for headings.
const MARKDOWN_BYTES: usize = WHOLE_BYTES / 8;
const VERY_LONG_LINE_BYTES: usize = 2000;

/// As many levels as fit.
pub fn document(text: &Text, headings: &[Heading], base: usize, out: &mut Lines) {
    if headings.is_empty() {
        let words: Vec<&str> = text.lines_within(OPENING_BYTES).split_whitespace().collect();
        out.add(&format!("It has no outline. It opens: {}", clipped(&words.join(" "), OPENING_CHARS)));
        return;
    }
    let down_to = |level: usize| headings.iter().filter(move |heading| heading.level <= level);
    let entries = |level: usize| down_to(level).map(|heading| entry(text, heading, base));
    let fits = |&level: &usize| {
        let length: usize = entries(level).map(|entry| entry.len() + SEPARATOR.len()).sum();
        length + LIST_OVERHEAD < out.room()
    };
    // A lone title is no outline.
    let top = (1..=DEEPEST_LEVEL).find(|&level| down_to(level).count() > 1).unwrap_or(DEEPEST_LEVEL);
    let deepest = (top..=DEEPEST_USUAL_LEVEL).rev().find(fits).unwrap_or(top);
    let shown: Vec<String> = entries(deepest).collect();
    out.add_list("Headings: ", shown.into_iter(), SEPARATOR, usize::MAX);
}

fn entry(text: &Text, heading: &Heading, base: usize) -> String {
    let place = match text.page_at(heading.line) {
        Some(page) => page.to_string().replace("page ", "p. "),
        None => format!("line {}", heading.line + base),
    };
    format!("{} ({place})", clipped(&heading.title, TITLE_CHARS))
}

pub fn plain(text: &Text, base: usize, out: &mut Lines) {
    let content = text.lines_within(MARKDOWN_BYTES);
    if let Some(headings) = markdown_headings(content) {
        if content.len() < text.len() {
            out.add(&format!("From a sample, the first {}:", size(content.len() as u64)));
        }
        document(text, &headings, base, out);
    } else if text.len() / text.line_count().max(1) > VERY_LONG_LINE_BYTES {
        out.add("Its lines are very long, so peek at it by characters.");
    }
}

/// `None` unless blank lines set most of them apart. In code, lines that start with `#` are comments.
fn markdown_headings(content: &str) -> Option<Vec<Heading>> {
    let mut headings = Vec::new();
    let mut set_apart = 0;
    let mut is_fenced = false;
    let mut follows_blank = true;
    let mut lines = content.split('\n').enumerate().peekable();
    while let Some((number, line)) = lines.next() {
        if line.starts_with("```") {
            is_fenced = !is_fenced;
        }
        if !is_fenced && let Some((level, title)) = markdown_heading(line) {
            let precedes_blank = lines.peek().is_some_and(|(_, next)| next.is_empty());
            if follows_blank && (level > 1 || precedes_blank) {
                set_apart += 1;
            }
            headings.push(Heading { line: number, level, title: title.to_owned() });
        }
        follows_blank = line.is_empty();
    }
    (set_apart > headings.len() / 2).then_some(headings)
}
