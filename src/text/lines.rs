//! Selecting, ordering and rewriting the lines of a text.

use std::cmp::Ordering;
use std::fmt::Write;
use std::ops::Range;

use super::scan::lines_in;
use super::sections::Place;
use super::unicode::{is_space, is_word};
use super::{Text, parallel, python_slice};

pub(super) fn each_line(piece: &str) -> impl Iterator<Item = &str> {
    lines_in(piece, 0..piece.len()).map(|line| &piece[line])
}

/// The lines of a piece, each after its number in the text.
fn numbered_lines<'a>(text: &'a Text, piece: &Range<usize>) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
    (text.line_at(piece.start)..).zip(each_line(&text.as_str()[piece.clone()]))
}

/// What `select` makes of each line, in order.
fn collect<'a, T: Send>(text: &'a Text, select: impl Fn(&'a str) -> Option<T> + Sync) -> Vec<T> {
    text.map_pieces(
        |piece| each_line(piece).filter_map(&select).collect::<Vec<_>>(),
        |batches| batches.flatten().collect(),
    )
}

/// The rewritten lines, joined by LFs. `rewrite` also gets each line's number.
fn rewrite(text: &Text, rewrite: impl Fn(usize, &str, &mut String) + Sync) -> String {
    let rewrite_piece = |piece: &Range<usize>| {
        let mut out = String::with_capacity(piece.len() + 1);
        for (number, line) in numbered_lines(text, piece) {
            rewrite(number, line, &mut out);
            out.push('\n');
        }
        out
    };
    let mut joined = String::with_capacity(text.len() + 1);
    parallel::ordered(&text.pieces(), rewrite_piece, |parts| joined.extend(parts));
    joined.pop();
    joined
}

pub fn stripped(text: &Text) -> Vec<&str> {
    collect(text, |line| Some(line.trim_matches(is_space)))
}

/// One field of each line that has it, as `re.split` at runs of white space gives them.
pub fn fields(text: &Text, index: usize) -> Vec<&str> {
    collect(text, |line| {
        let mut rest = line;
        for _ in 0..index {
            let gap = rest.find(is_space)?;
            rest = rest[gap..].trim_start_matches(is_space);
        }
        rest.split(is_space).next()
    })
}

pub fn non_blank(text: &Text) -> Vec<&str> {
    collect(text, |line| (!is_blank(line)).then_some(line))
}

pub fn blank_numbers(text: &Text) -> Vec<usize> {
    let in_piece = |piece: &Range<usize>| {
        let blank_lines = numbered_lines(text, piece).filter(|(_, line)| is_blank(line));
        blank_lines.map(|(number, _)| number).collect::<Vec<_>>()
    };
    parallel::ordered(&text.pieces(), in_piece, |batches| batches.flatten().collect())
}

pub fn is_blank(line: &str) -> bool {
    // Lines are indented far more often than they end in a space.
    line.chars().rev().all(is_space)
}

pub fn without_repeats(text: &Text) -> Vec<&str> {
    let mut lines = collect(text, Some);
    lines.dedup();
    lines
}

/// Sorted as Python sorts: by code point, with equal keys in their first order even in reverse.
pub fn sorted(text: &Text, reverse: bool, numeric: bool) -> Vec<&str> {
    let directed = |order: Ordering| if reverse { order.reverse() } else { order };
    if !numeric {
        let mut lines = collect(text, Some);
        lines.sort_unstable_by(|a, b| directed(a.cmp(b)));
        return lines;
    }
    let mut keyed = collect(text, |line| Some((first_number(line), line)));
    keyed.sort_by(|(a, _), (b, _)| directed(a.total_cmp(b)));
    keyed.into_iter().map(|(_, line)| line).collect()
}

/// The first `-?[0-9]+(\.[0-9]*)?` of the line, or 0.
fn first_number(line: &str) -> f64 {
    let digits_from = |at: usize| at + line[at..].bytes().take_while(u8::is_ascii_digit).count();
    let Some(start) = line.bytes().position(|byte| byte.is_ascii_digit()) else { return 0.0 };
    let whole = digits_from(start);
    let end = if line[whole..].starts_with('.') { digits_from(whole + 1) } else { whole };
    let number: f64 = line[start..end].parse().unwrap_or(0.0);
    // Subtracting, unlike negating, leaves -0 equal to 0.
    if line[..start].ends_with('-') { 0.0 - number } else { number }
}

pub fn numbered(text: &Text, first: i64) -> String {
    let number = |line: usize| first.saturating_add_unsigned(line as u64);
    let width = number(text.line_count()).to_string().len();
    rewrite(text, |line, content, out| {
        let _ = match text.place(line) {
            Place { path: Some(path), line, .. } => write!(out, "{path}:{}: {content}", number(line)),
            Place { path: None, line, .. } => write!(out, "{:>width$}: {content}", number(line)),
        };
    })
}

pub fn indented(text: &Text, prefix: &str) -> String {
    rewrite(text, |_, line, out| out.extend([prefix, line]))
}

pub fn with_single_spaces(text: &Text) -> String {
    rewrite(text, |_, line, out| {
        for (index, word) in line.split(is_space).filter(|word| !word.is_empty()).enumerate() {
            if index > 0 {
                out.push(' ');
            }
            out.push_str(word);
        }
    })
}

pub fn without_punctuation(text: &Text) -> String {
    let is_punctuation = |char: char| !is_word(char) && !is_space(char);
    let mut kept = rewrite(text, |_, line, out| out.extend(line.split(is_punctuation)));
    if text.as_str().ends_with('\n') {
        kept.push('\n');
    }
    kept
}

/// These bytes as `grep -n` would print them, for a text whose first line is `base`.
pub fn shown(text: &Text, bytes: Range<usize>, base: usize) -> String {
    let mut out = String::new();
    for (index, line) in (text.line_at(bytes.start)..).zip(text.as_str()[bytes].split_terminator('\n')) {
        let place = text.place(index);
        if let Some(page) = place.page
            && (out.is_empty() || page.lines.start == index)
        {
            let _ = writeln!(out, "[{page}]");
        }
        let _ = writeln!(out, "{}:{line}", place.label(base));
    }
    out.pop();
    out
}

/// The lines from number `first` to number `last`, both included, in a text whose first line is
/// `base`. A negative number counts from the last line.
pub fn numbered_range(text: &Text, base: usize, first: i64, last: Option<i64>) -> Range<usize> {
    let base = base as i64;
    let start = if first < 0 { first } else { (first - base).max(0) };
    let end = match last {
        None | Some(-1) => None,
        Some(from_end @ ..0) => Some(from_end + 1),
        Some(number) => Some((number - base).saturating_add(1)),
    };
    python_slice(start, end, text.line_count())
}
