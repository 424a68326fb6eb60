//! Reading a model's turn: its cells, and its final answer.
//!
//! [`read`] finds the fenced blocks of a text and the [`Ending`] in the prose between them, and gives a [`Reply`].

mod ending;

use std::ops::Range;
use std::sync::LazyLock;

pub use ending::Ending;
use regex::{Captures, Regex};

static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bFINAL(_VAR)? ?\(").expect("a constant"));
static OPENING_FENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(^[ \t]*)?(`{3,}|~{3,})[ \t]*([\w+-]*)[^`\n]*\n").expect("a constant"));

const PYTHON: [&str; 6] = ["python", "python3", "py", "repl", "ipython", "pycon"];
const TRIPLE_QUOTES: [&str; 2] = ["\"\"\"", "'''"];
/// Each try at a marker may read the rest of the reply.
const MOST_MARKERS: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub cells: Vec<String>,
    /// Where the last cell ends. Any output that follows it is the model's invention.
    pub cells_end: usize,
    /// Its one cell may be a quote instead.
    pub is_untagged: bool,
    pub ending: Option<Ending>,
}

impl Reply {
    /// The last ending counts, but a variable is exact, and so wins over words.
    fn end_with(&mut self, ending: Ending) {
        if matches!(ending, Ending::Variable(_)) || !matches!(self.ending, Some(Ending::Variable(_))) {
            self.ending = Some(ending);
        }
    }

    fn add_cell(&mut self, block: Block) {
        self.cells.push(block.code);
        self.cells_end = block.end;
    }
}

pub fn read(text: &str) -> Reply {
    let mut reply = Reply::default();
    let mut first_untagged = None;
    let mut markers_tried = 0;
    let mut at = 0;
    let mut next_fence = OPENING_FENCE.captures(text);
    loop {
        if next_fence.as_ref().is_some_and(|fence| fence.get_match().start() < at) {
            next_fence = OPENING_FENCE.captures_at(text, at);
        }
        let prose_end = next_fence.as_ref().map_or(text.len(), |fence| fence.get_match().start());
        if markers_tried < MOST_MARKERS
            && let Some(marker) = MARKER.find_at(&text[..prose_end], at)
        {
            markers_tried += 1;
            at = marker.end();
            if let Some((ending, end)) = Ending::at(text, marker.range()) {
                reply.end_with(ending);
                at = end;
            }
            continue;
        }
        let Some(fence) = &next_fence else { break };
        let block = Block::after(fence, text);
        at = block.end;
        if block.code.is_empty() {
            continue;
        }
        if PYTHON.contains(&block.language.as_str()) {
            reply.add_cell(block);
        } else if let Some(marker) = block.opening_marker() {
            if reply.ending.is_none() {
                reply.ending = Ending::at(&block.code, marker).map(|(ending, _)| ending);
            }
        } else if block.language.is_empty() {
            first_untagged.get_or_insert(block);
        }
    }
    // Beside a tagged block, an untagged one is usually its imagined output.
    if reply.cells.is_empty()
        && let Some(block) = first_untagged
    {
        reply.add_cell(block);
        reply.is_untagged = true;
    }
    reply
}

struct Block {
    language: String,
    /// Without the fence's indent, and without trailing white space.
    code: String,
    /// Where its closing fence ends in the reply.
    end: usize,
}

impl Block {
    fn after(opening: &Captures<'_>, text: &str) -> Self {
        let indent = opening.get(1).map_or("", |indent| indent.as_str());
        let start = opening.get_match().end();
        let (body, length) = fenced_body(&text[start..], &opening[2]);
        let lines = body.split_inclusive('\n').map(|line| line.strip_prefix(indent).unwrap_or(line));
        let code = lines.collect::<String>().trim_end().to_owned();
        Self { language: opening[3].to_lowercase(), code, end: start + length }
    }

    /// The `FINAL(` that the block begins with, if it does.
    fn opening_marker(&self) -> Option<Range<usize>> {
        let marker = MARKER.find(&self.code)?;
        self.code[..marker.start()].trim().is_empty().then(|| marker.range())
    }
}

/// The body of a fenced block, and its length with the closing fence.
fn fenced_body<'a>(rest: &'a str, fence: &str) -> (&'a str, usize) {
    let mut line_start = 0;
    let mut open_string = None;
    let mut first_close = None;
    for line in rest.split_inclusive('\n') {
        let before_fence = line.trim_end().strip_suffix(fence).map(|code| code.trim_end_matches(&fence[..1]));
        open_string = open_string_after(before_fence.unwrap_or(line), open_string);
        if let Some(code) = before_fence {
            let close = (&rest[..line_start + code.len()], line_start + line.len());
            // A fence inside a triple-quoted string is part of the code, unless that string never ends.
            if open_string.is_none() {
                return close;
            }
            first_close.get_or_insert(close);
        }
        line_start += line.len();
    }
    first_close.unwrap_or((rest, rest.len()))
}

/// The triple quotes that are open after `code`, given those that were open before it.
fn open_string_after(mut code: &str, mut open: Option<&'static str>) -> Option<&'static str> {
    loop {
        let candidates = TRIPLE_QUOTES.into_iter().filter(|&quotes| open.is_none_or(|open| open == quotes));
        let Some((at, quotes)) = candidates.filter_map(|quotes| Some((code.find(quotes)?, quotes))).min() else {
            return open;
        };
        open = if open.is_some() { None } else { Some(quotes) };
        code = &code[at + quotes.len()..];
    }
}

/// Whether the answer was written into the code, as opposed to computed or at least borne out by the output.
pub fn is_a_guess(answer: &str, code: &str, output: &str) -> bool {
    let answer = spaced_words(answer);
    spaced_words(code).contains(&answer) && !spaced_words(output).contains(&answer)
}

/// The words alone, each between spaces, so that `contains` finds only whole words.
fn spaced_words(text: &str) -> String {
    let text = text.replace("\\n", " ");
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!(" {} ", words.join(" "))
}

/// Whether words in a prose `FINAL(…)` are code over these variables, which nothing would evaluate.
pub fn is_code(words: &str, is_variable: impl Fn(&str) -> bool) -> bool {
    // As in `{name}`, `len(name)`, `name[0]` and `"text" + name`.
    static USE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\{(\w+)|\b\w+\((\w+)|^(\w+)[.\[]\S|["'] *\+ *(\w+)"#).expect("a constant"));
    USE.captures_iter(words).map(|found| found.extract()).any(|(_, [name])| is_variable(name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_reply_can_be_read(text in "(FINAL\\(|FINAL_VAR\\(|```|~~~|python|\"\"\"|[()\"'\\\\\n é]|\r\n|x){0,40}") {
            let reply = read(&text);
            prop_assert!(text.is_char_boundary(reply.cells_end));
            prop_assert!(reply.ending.is_none() || text.contains("FINAL"));
        }

        #[test]
        fn an_answer_that_ends_the_reply_arrives_whole(answer in r#"x(```\n|[ \n"]|word|\(a\(b\)\)|:\)){0,20}x"#) {
            prop_assert_eq!(read(&format!("So:\nFINAL({answer})")).ending, Some(Ending::Bare(answer)));
        }
    }
}
