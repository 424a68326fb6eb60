//! Finding matches for a caller that could run `re` itself, and so wants them only where that is slower.
//!
//! Costs here are in bytes: how much text `re` could search in the same time. A search gives up, with `None`, once it
//! has cost more than the text that it has passed.

use memchr::memmem::Finder;

use super::pattern::Pattern;
use super::scan::{self, Batches, RegexFallback, Span, Want};
use super::{PIECE_BYTES, Text};

/// With matches closer than this, `re` is quicker at groups and `Match` objects.
pub const GAP_FOR_OBJECTS: usize = 300;
/// The same for whole matches as strings.
pub const GAP_FOR_STRINGS: usize = 50;
/// The cost of asking the fallback about a line, and what each of its bytes adds.
const FALLBACK_CALL_COST: usize = 1000;
const FALLBACK_BYTE_COST: usize = 2;
/// The cost of each byte of a possible match.
const CANDIDATE_BYTE_COST: usize = 4;
/// What any search may cost. A larger text adds one part in `ALLOWANCE_DIVISOR` of its size.
const BASE_ALLOWANCE: usize = 64 << 10;
const ALLOWANCE_DIVISOR: usize = 50;
/// With lines longer than this on average, the start of the text is tried first.
const HUGE_LINE_BYTES: usize = 16 * PIECE_BYTES;
const TRIAL_BYTES: usize = 2 * PIECE_BYTES;
const CANDIDATES_BETWEEN_CHECKS: usize = 1024;
/// Over a longer stretch, the index is quicker than counting chars.
const MAX_COUNTED_BYTES: usize = 32 << 10;

/// How many matches a caller wants, and how far apart they must be on average.
#[derive(Clone, Copy)]
pub struct Limits {
    pub max_spans: Option<usize>,
    pub min_gap: usize,
}

enum Stop<E> {
    TooCostly,
    Failed(E),
}

/// Gives up once the fallback has been asked too much for the text that has passed.
struct BudgetedFallback<'a, R> {
    fallback: &'a mut R,
    credit: usize,
}

impl<R: RegexFallback> RegexFallback for BudgetedFallback<'_, R> {
    type Error = Stop<R::Error>;

    fn may_continue(&mut self) -> Result<(), Self::Error> {
        self.credit += PIECE_BYTES;
        self.fallback.may_continue().map_err(Stop::Failed)
    }

    fn find(&mut self, line: &str, groups: Option<&[usize]>) -> Result<Vec<Span>, Self::Error> {
        let cost = FALLBACK_CALL_COST + FALLBACK_BYTE_COST * line.len();
        self.credit = self.credit.checked_sub(cost).ok_or(Stop::TooCostly)?;
        self.fallback.find(line, groups).map_err(Stop::Failed)
    }
}

fn allowance(text: &Text) -> usize {
    BASE_ALLOWANCE + text.len() / ALLOWANCE_DIVISOR
}

/// The spans of the first matches in the text as one string, unless they are too close together.
pub fn spans<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    want: Want<'_>,
    limits: Limits,
    fallback: &mut R,
) -> Result<Option<Vec<Span>>, R::Error> {
    // A piece is searched to its end before anything is counted, and a huge line is one piece.
    let has_huge_lines = text.len() / text.line_count().max(1) > HUGE_LINE_BYTES;
    if has_huge_lines && limits.max_spans != Some(1) {
        let trial_end = text.as_str().floor_char_boundary(TRIAL_BYTES);
        let trial = Text::new(text.as_str()[..trial_end].to_owned());
        if spans(&trial, pattern, want, limits, fallback)?.is_none() {
            return Ok(None);
        }
    }
    let mut budgeted = BudgetedFallback { fallback, credit: BASE_ALLOWANCE };
    match scan::whole(text, pattern, want, &mut budgeted, |batches| collect_while_sparse(text, batches, limits)) {
        Some(Ok(spans)) => Ok(Some(spans)),
        Some(Err(Stop::Failed(error))) => Err(error),
        Some(Err(Stop::TooCostly)) | None => Ok(None),
    }
}

fn collect_while_sparse<E>(text: &Text, batches: Batches<'_, Stop<E>>, limits: Limits) -> Result<Vec<Span>, Stop<E>> {
    let max_spans = limits.max_spans.unwrap_or(usize::MAX);
    let mut spans = Vec::new();
    let mut passed = 0;
    for batch in batches {
        let batch = batch?;
        passed = batch.spans.iter().map(|span| span.end).fold(passed, usize::max);
        spans.extend(batch.spans);
        if spans.len() >= max_spans {
            spans.truncate(max_spans);
            break;
        }
        if spans.len() * limits.min_gap > passed + allowance(text) {
            return Err(Stop::TooCostly);
        }
    }
    Ok(spans)
}

/// Every place where a match may start, for a pattern that `scan::whole` cannot run. `None` if they are too many.
pub fn possible_starts<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    fallback: &mut R,
) -> Result<Option<Vec<Span>>, R::Error> {
    let Some(regex) = pattern.widened_across_lines() else { return Ok(None) };
    let content = text.as_str();
    let lead = Finder::new(pattern.lead());
    let mut spans = Vec::new();
    let mut at = 0;
    let mut cost = 0;
    while let Some(skipped) = lead.find(&content.as_bytes()[at..])
        && let Some(found) = regex.find_at(content, at + skipped)
    {
        cost += GAP_FOR_OBJECTS + CANDIDATE_BYTE_COST * found.len();
        if cost > found.start() + allowance(text) {
            return Ok(None);
        }
        if spans.len().is_multiple_of(CANDIDATES_BETWEEN_CHECKS) {
            fallback.may_continue()?;
        }
        spans.push(found.range());
        at = content.ceil_char_boundary(found.start() + 1);
    }
    Ok(Some(spans))
}

/// The char at which each span starts, for spans in order.
pub fn char_starts(text: &Text, spans: &[Span]) -> Vec<usize> {
    let mut starts = Vec::with_capacity(spans.len());
    let mut byte = 0;
    let mut char = 0;
    for span in spans {
        let skipped = &text.as_str().as_bytes()[byte..span.start];
        if skipped.len() < MAX_COUNTED_BYTES {
            char += bytecount::num_chars(skipped);
        } else {
            char = text.char_at(span.start);
        }
        byte = span.start;
        starts.push(char);
    }
    starts
}
