//! Running a pattern over a text: the one loop under every search tool and helper.
//!
//! Pieces are searched in parallel. The lines that the regex crate cannot decide go, in order and
//! on the calling thread, to a `RegexFallback`, which is Python's `re`. A caller says what it
//! [`Want`]s, and reads the findings as [`Batch`]es, in the order of the text.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::Finder;
use regex::{Captures, Regex};

use super::pattern::{Engine, MIN_LITERAL_BYTES, Pattern, Segment, line_around};
use super::{Text, parallel};

/// A shared regex takes a lock for each search, so after this many a thread makes its own copy.
const MANY_LINES: usize = 256;
/// How much of a huge line is tried first.
const HEAD_BYTES: usize = if cfg!(test) { 4 } else { 256 << 10 };
/// In a scan of the text as one string.
const MATCHES_PER_BATCH: usize = 4096;
/// The groups to ask for, for each match as a whole.
const WHOLE_MATCH: &[usize] = &[0];

pub type Span = Range<usize>;

#[derive(Clone, Copy)]
pub enum Want<'a> {
    /// Each line that holds a match, without its LF.
    Lines,
    /// At least the first match; later ones may be left out.
    First,
    /// These groups of every match, one after another. A group that took no part is empty.
    Groups(&'a [usize]),
}

pub trait RegexFallback {
    type Error;

    /// Asked between pieces; an error stops the scan.
    fn may_continue(&mut self) -> Result<(), Self::Error>;

    /// What `re` finds in one line, as offsets into it: `groups` of every match, or with `None`
    /// the whole of the first match.
    fn find(&mut self, line: &str, groups: Option<&[usize]>) -> Result<Vec<Span>, Self::Error>;
}

/// What was found in one stretch of the text.
pub struct Batch {
    pub piece: Span,
    pub spans: Vec<Span>,
}

pub type Batches<'a, E> = &'a mut dyn Iterator<Item = Result<Batch, E>>;

/// The findings in a piece, and which of them are lines that await the fallback.
#[derive(Default)]
struct Draft {
    spans: Vec<Span>,
    undecided: Vec<usize>,
}

/// Matches each line on its own, as `re` would if given the lines one by one.
pub fn by_line<R: RegexFallback, T>(
    text: &Text,
    pattern: &Pattern,
    want: Want<'_>,
    fallback: &mut R,
    consume: impl FnOnce(Batches<'_, R::Error>) -> T,
) -> T {
    let draft = |piece: &Span| (piece.clone(), Draft::of(text, pattern, piece.clone(), want));
    parallel::ordered(&text.pieces(), draft, |drafts| {
        consume(&mut drafts.map(|(piece, draft)| {
            fallback.may_continue()?;
            Ok(Batch { piece, spans: draft.settle(text, want, fallback)? })
        }))
    })
}

/// Matches the text as one string, or gives `None` if only `re` can do that exactly.
pub fn whole<R: RegexFallback, T>(
    text: &Text,
    pattern: &Pattern,
    want: Want<'_>,
    fallback: &mut R,
    consume: impl FnOnce(Batches<'_, R::Error>) -> T,
) -> Option<T> {
    if pattern.keeps_to_lines() {
        return Some(by_line(text, pattern, want, fallback, consume));
    }
    let groups = want.groups();
    let regex = pattern.across_lines(text, groups)?;
    let mut spans = if pattern.lead().len() < MIN_LITERAL_BYTES {
        group_spans(regex, text.as_str(), groups)
    } else {
        Box::new(group_spans_from_lead(regex, pattern.lead(), text.as_str(), groups))
    };
    let batch_size = if matches!(want, Want::First) { 1 } else { MATCHES_PER_BATCH * groups.len() };
    let mut batches = std::iter::from_fn(|| {
        let spans: Vec<Span> = spans.by_ref().take(batch_size).collect();
        if spans.is_empty() {
            return None;
        }
        Some(fallback.may_continue().map(|()| Batch { piece: 0..text.len(), spans }))
    });
    Some(consume(&mut batches))
}

/// The first match in one line of the text.
pub fn first_in_line<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    line: Span,
    fallback: &mut R,
) -> Result<Option<Span>, R::Error> {
    let spans = Draft::of(text, pattern, line, Want::First).settle(text, Want::First, fallback)?;
    Ok(spans.into_iter().next())
}

/// Every match in some lines of the text.
pub fn all_in_lines<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    lines: Vec<Span>,
    fallback: &mut R,
) -> Result<Vec<Span>, R::Error> {
    let want = Want::Groups(WHOLE_MATCH);
    let mut spans = Vec::new();
    for line in lines {
        spans.extend(Draft::of(text, pattern, line, want).settle(text, want, fallback)?);
    }
    Ok(spans)
}

/// Visits the start of the first `limit` matches in one line. The regex crate's are never all in memory.
pub fn each_in_line<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    line: Span,
    limit: usize,
    fallback: &mut R,
    mut visit: impl FnMut(usize),
) -> Result<(), R::Error> {
    const MATCHES_BETWEEN_CHECKS: usize = 1 << 16;
    for Segment { bytes, engine } in pattern.segments(text, line) {
        let content = &text.as_str()[bytes.clone()];
        match engine {
            Engine::Exact(regex) if pattern.has_exact_spans(WHOLE_MATCH) => {
                for (count, found) in (1usize..).zip(regex.find_iter(content).take(limit)) {
                    if count.is_multiple_of(MATCHES_BETWEEN_CHECKS) {
                        fallback.may_continue()?;
                    }
                    visit(bytes.start + found.start());
                }
            }
            _ => {
                for found in fallback.find(content, Some(WHOLE_MATCH))?.iter().take(limit) {
                    visit(bytes.start + found.start);
                }
            }
        }
    }
    Ok(())
}

/// If `run` is one huge line, a match near its start. That spares reading the rest.
pub fn early_match(text: &Text, pattern: &Pattern, run: &Span) -> Option<Span> {
    if run.len() < 2 * HEAD_BYTES || text.line_at(run.start) != text.line_at(run.end - 1) {
        return None;
    }
    let head = run.start..text.as_str().floor_char_boundary(run.start + HEAD_BYTES);
    let Draft { spans, undecided } = Draft::of(text, pattern, head.clone(), Want::First);
    // At the cut, `$` and `\b` may match wrongly.
    spans.into_iter().next().filter(|found| undecided.is_empty() && found.end < head.end)
}

/// The lines of a run, without their LFs.
pub fn lines_in(content: &str, run: Span) -> impl Iterator<Item = Span> {
    let newlines = memchr::memchr_iter(b'\n', &content.as_bytes()[run.clone()]);
    let ends = newlines.map(move |at| run.start + at).chain([run.end]);
    let mut start = run.start;
    ends.map(move |end| {
        let line = start..end;
        start = end + 1;
        line
    })
}

/// Each span with its line and its column in chars. The spans follow `line_start`, in order.
pub fn places(text: &Text, line_start: usize, spans: Vec<Span>) -> impl Iterator<Item = (Span, usize, usize)> {
    let bytes = text.as_str().as_bytes();
    let mut counted_to = line_start;
    let mut line = text.line_at(line_start);
    let mut column = 0;
    spans.into_iter().map(move |span| {
        let mut skipped = &bytes[counted_to..span.start];
        if let Some(last_newline) = memchr::memrchr(b'\n', skipped) {
            line += bytecount::count(skipped, b'\n');
            column = 0;
            skipped = &skipped[last_newline + 1..];
        }
        column += bytecount::num_chars(skipped);
        counted_to = span.start;
        (span, line, column)
    })
}

/// One field of each line that has it, in a batch whose spans are the delimiters. A negative
/// `index` counts from the last field.
pub fn column(content: &str, batch: &Batch, index: isize) -> impl Iterator<Item = Span> {
    let mut later = &batch.spans[..];
    lines_in(content, batch.piece.clone()).filter_map(move |line| {
        let gap_count = later.iter().take_while(|gap| gap.start <= line.end).count();
        let gaps = &later[..gap_count];
        later = &later[gap_count..];
        let field = if index < 0 { (gaps.len() + 1).checked_add_signed(index)? } else { index as usize };
        let start = if field == 0 { line.start } else { gaps.get(field - 1)?.end };
        Some(start..gaps.get(field).map_or(line.end, |gap| gap.start))
    })
}

impl<'a> Want<'a> {
    fn groups(self) -> &'a [usize] {
        if let Self::Groups(groups) = self { groups } else { WHOLE_MATCH }
    }
}

impl Draft {
    fn of(text: &Text, pattern: &Pattern, piece: Span, want: Want<'_>) -> Self {
        if matches!(want, Want::Lines) && early_match(text, pattern, &piece).is_some() {
            return Self { spans: vec![piece], undecided: Vec::new() };
        }
        let content = text.as_str();
        let has_exact_spans = !matches!(want, Want::Lines) && pattern.has_exact_spans(want.groups());
        let mut draft = Self::default();
        for Segment { bytes, engine } in pattern.segments(text, piece) {
            match (engine, want) {
                (Engine::Exact(regex), Want::Lines) => draft.spans.extend(matching_lines(regex, content, bytes)),
                (Engine::Exact(regex), _) if has_exact_spans => {
                    let limit = if matches!(want, Want::First) { 1 } else { usize::MAX };
                    let spans = group_spans(regex, &content[bytes.clone()], want.groups()).take(limit);
                    draft.spans.extend(spans.map(|span| shifted(span, bytes.start)));
                }
                (Engine::Exact(regex) | Engine::Filter(regex), _) => {
                    draft.defer(matching_lines(regex, content, bytes));
                }
                (Engine::None, _) => draft.defer(lines_in(content, bytes)),
            }
        }
        draft
    }

    fn defer(&mut self, lines: impl Iterator<Item = Span>) {
        let first = self.spans.len();
        self.spans.extend(lines);
        self.undecided.extend(first..self.spans.len());
    }

    /// Asks the fallback about the undecided lines.
    fn settle<R: RegexFallback>(self, text: &Text, want: Want<'_>, fallback: &mut R) -> Result<Vec<Span>, R::Error> {
        if self.undecided.is_empty() {
            return Ok(self.spans);
        }
        let mut undecided = self.undecided.into_iter().peekable();
        let mut settled = Vec::new();
        for (index, span) in self.spans.into_iter().enumerate() {
            if undecided.next_if_eq(&index).is_none() {
                settled.push(span);
                continue;
            }
            let groups = if let Want::Groups(groups) = want { Some(groups) } else { None };
            let found = fallback.find(&text.as_str()[span.clone()], groups)?;
            match want {
                Want::Lines if found.is_empty() => {}
                Want::Lines => settled.push(span),
                _ => settled.extend(found.into_iter().map(|found| shifted(found, span.start))),
            }
        }
        Ok(settled)
    }
}

fn shifted(span: Span, by: usize) -> Span {
    span.start + by..span.end + by
}

/// Searches the run as one haystack, which is far quicker than a search for each line.
pub fn matching_lines(regex: &Regex, content: &str, run: Span) -> impl Iterator<Item = Span> {
    let mut regex = Cow::Borrowed(regex);
    let mut start = run.start;
    let mut hits = 0;
    std::iter::from_fn(move || {
        hits += 1;
        if hits == MANY_LINES {
            regex.to_mut();
        }
        let end_of_match = start + regex.shortest_match(content.get(start..run.end)?)?;
        let line = line_around(content, &(start..run.end), end_of_match);
        start = line.end + 1;
        Some(line)
    })
}

/// These groups of every match, one after another.
fn group_spans<'a>(regex: &'a Regex, haystack: &'a str, groups: &'a [usize]) -> Box<dyn Iterator<Item = Span> + 'a> {
    if groups == WHOLE_MATCH {
        return Box::new(regex.find_iter(haystack).map(|found| found.range()));
    }
    Box::new(regex.captures_iter(haystack).flat_map(move |found| spans_of(found, groups)))
}

/// As `group_spans`, skipping ahead to the literal that every match starts with.
fn group_spans_from_lead(regex: &Regex, lead: &str, haystack: &str, groups: &[usize]) -> impl Iterator<Item = Span> {
    let finder = Finder::new(lead);
    let mut end = 0;
    let matches = std::iter::from_fn(move || {
        let next_lead = end + finder.find(&haystack.as_bytes()[end..])?;
        let found = regex.captures_at(haystack, next_lead)?;
        end = found.get_match().end();
        Some(found)
    });
    matches.flat_map(move |found| spans_of(found, groups))
}

fn spans_of(found: Captures<'_>, groups: &[usize]) -> impl Iterator<Item = Span> {
    groups.iter().map(move |&group| found.get(group).map_or(0..0, |part| part.range()))
}
