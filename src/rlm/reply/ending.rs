//! Reading `FINAL(...)` in prose, and telling an answer from a mention of the marker.

use std::ops::Range;

const PLACEHOLDERS: [&str; 6] = ["answer", "your answer", "the answer", "the answer, in full", "...", "…"];
const CONCLUDING_MARKS: [char; 7] = [':', '.', '!', ',', '=', '→', '—'];
const CONCLUDING_WORDS: [&str; 4] = [" is", " are", "so", "thus"];
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];
const ESCAPES: [(&str, char); 5] = [("\\n", '\n'), ("\\t", '\t'), ("\\\"", '"'), ("\\'", '\''), ("\\\\", '\\')];
const UNICODE_ESCAPE_DIGITS: usize = 4;

#[derive(Debug, PartialEq)]
pub enum Ending {
    /// `FINAL("text")`
    Quoted(String),
    /// `FINAL(text)`
    Bare(String),
    /// `FINAL_VAR(name)`
    Variable(String),
}

impl Ending {
    /// The ending that a marker opens, and where it ends. `None` if the marker is only a mention.
    pub(super) fn at(text: &str, marker: Range<usize>) -> Option<(Self, usize)> {
        let is_variable = text[marker.clone()].contains("_VAR");
        let inside = &text[marker.end..];
        let (argument, close) = match string_literal(inside) {
            Some((string, close)) => (Self::Quoted(string), close),
            None => {
                let close = if is_variable { balancing_bracket(inside) } else { closing_bracket(inside) }?;
                (Self::Bare(inside[..close].trim().to_owned()), close)
            }
        };
        let ending = match argument {
            Self::Quoted(name) | Self::Bare(name) if is_variable => Self::Variable(name.trim_matches('`').into()),
            Self::Bare(words) if PLACEHOLDERS.contains(&words.as_str()) => return None,
            words => words,
        };
        let end = marker.end + close + 1;
        let line_before = text[..marker.start].rsplit('\n').next().unwrap_or_default();
        let starts_a_line = line_before.chars().all(is_decoration);
        let ends_a_conclusion = ends_the_line(&text[end..]) && leads_to_a_conclusion(line_before);
        (starts_a_line || ends_a_conclusion).then_some((ending, end))
    }

    pub fn into_text(self) -> String {
        let (Self::Quoted(text) | Self::Bare(text) | Self::Variable(text)) = self;
        text
    }
}

fn is_decoration(c: char) -> bool {
    c.is_whitespace() || "*_`>#.!-".contains(c)
}

fn ends_the_line(after: &str) -> bool {
    after.chars().take_while(|&c| c != '\n').all(is_decoration)
}

/// As in "So the answer is".
fn leads_to_a_conclusion(line: &str) -> bool {
    let lead = line.trim_end_matches([' ', '*', '`', '_']).to_lowercase();
    lead.ends_with(CONCLUDING_MARKS) || CONCLUDING_WORDS.iter().any(|word| lead.ends_with(word))
}

struct ClosingBracket {
    at: usize,
    /// How many are open after it, with the marker's own. Unmatched ones take it below zero.
    depth: i64,
}

fn closing_brackets(inside: &str) -> impl Iterator<Item = ClosingBracket> {
    let mut depth = 1;
    inside.match_indices(['(', ')']).filter_map(move |(at, bracket)| {
        if bracket == "(" {
            depth += 1;
            return None;
        }
        depth -= 1;
        Some(ClosingBracket { at, depth })
    })
}

fn balancing_bracket(inside: &str) -> Option<usize> {
    closing_brackets(inside).find(|bracket| bracket.depth == 0).map(|bracket| bracket.at)
}

/// An answer may hold brackets of its own, matched or not, and prose may follow it. The best guess is the first
/// unmatched bracket that ends a line, unless it is a smiley's and another follows.
fn closing_bracket(inside: &str) -> Option<usize> {
    let mut lowest_depth = 1;
    let mut unmatched_at_line_end = None;
    let mut last_at_line_end = None;
    for ClosingBracket { at, depth } in closing_brackets(inside) {
        let is_unmatched = depth < lowest_depth;
        lowest_depth = lowest_depth.min(depth);
        if !ends_the_line(&inside[at + 1..]) {
            continue;
        }
        let is_smiley = inside[..at].ends_with(':');
        if is_unmatched && !is_smiley {
            return Some(at);
        }
        if is_unmatched {
            unmatched_at_line_end = Some(at);
        }
        last_at_line_end = Some(at);
    }
    unmatched_at_line_end.or_else(|| balancing_bracket(inside)).or(last_at_line_end)
}

/// A string literal that is the whole argument, and the offset of the closing bracket.
fn string_literal(inside: &str) -> Option<(String, usize)> {
    let literal = inside.trim_start().trim_start_matches("answer=");
    let quotes = QUOTES.into_iter().find(|quotes| literal.starts_with(quotes))?;
    let mut string = String::new();
    let mut rest = &literal[quotes.len()..];
    while !rest.starts_with(quotes) {
        let (char, after) = next_char(rest)?;
        string.push(char);
        rest = after;
    }
    let rest = rest[quotes.len()..].trim_start();
    rest.starts_with(')').then(|| (string, inside.len() - rest.len()))
}

/// The first character of a literal's text, which may be an escape, and what follows it.
fn next_char(text: &str) -> Option<(char, &str)> {
    let simple_escape = || ESCAPES.iter().find_map(|&(escape, char)| Some((char, text.strip_prefix(escape)?)));
    let plain = || {
        let mut chars = text.chars();
        Some((chars.next()?, chars.as_str()))
    };
    unicode_escape(text).or_else(simple_escape).or_else(plain)
}

fn unicode_escape(text: &str) -> Option<(char, &str)> {
    let (digits, rest) = text.strip_prefix("\\u")?.split_at_checked(UNICODE_ESCAPE_DIGITS)?;
    let code = u32::from_str_radix(digits, 16).ok()?;
    Some((char::from_u32(code)?, rest))
}
