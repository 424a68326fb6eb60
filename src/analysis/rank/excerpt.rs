//! Choosing the part of a passage that a result shows.

use std::ops::Range;

use super::Occurrence;
use crate::text::prefix;

const EXCERPT_CHARS: usize = 700;
/// The query's words count towards an excerpt if they follow its first within this many bytes.
const NEAR_BYTES: usize = EXCERPT_CHARS / 2;
/// At most this much of a long line is shown before the first word that matches.
const LEAD_BYTES: usize = EXCERPT_CHARS / 3;
/// Low, so that another word of the query counts for more than a repeat.
const REPEAT_SATURATION: f32 = 0.3;
/// Only breaks ties.
const SAME_LINE_BONUS: f32 = 0.001;

/// From the line where the most of the query gathers, since an answer tends to follow its question's words.
pub fn best(
    content: &str,
    passage: &Range<usize>,
    occurrences: &[Occurrence],
    weights: &[f32],
) -> Option<Range<usize>> {
    let scored = (0..occurrences.len()).map(|first| (density(content, &occurrences[first..], weights), first));
    // `max_by` takes the last of equals, and the earliest is wanted.
    let (_, first) = scored.rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
    let first_word = occurrences[first].byte;
    let start = start_before(content, passage, first_word);
    let end = end_after(content, start..passage.end, first_word);
    Some(start..start + content[start..end].trim_end().len())
}

/// How much of the query stands near the first of these occurrences.
fn density(content: &str, occurrences: &[Occurrence], weights: &[f32]) -> f32 {
    let first = occurrences[0].byte;
    let near = &occurrences[..occurrences.partition_point(|later| later.byte < first + NEAR_BYTES)];
    let weigh = |(term, weight): (usize, &f32)| {
        let count = near.iter().filter(|later| later.term == term).count() as f32;
        weight * count / (count + REPEAT_SATURATION)
    };
    let on_its_line = near.iter().filter(|later| !content[first..later.byte].contains('\n')).count();
    weights.iter().enumerate().map(weigh).sum::<f32>() + SAME_LINE_BONUS * on_its_line as f32
}

/// The start of the word's line or, in a long line, of some earlier word.
fn start_before(content: &str, passage: &Range<usize>, word: usize) -> usize {
    let earliest = content.ceil_char_boundary(word.saturating_sub(LEAD_BYTES)).max(passage.start);
    let lead = &content[earliest..word];
    let is_inside_passage = earliest > passage.start;
    let gap = lead.rfind('\n').or_else(|| lead.find(' ').filter(|_| is_inside_passage));
    earliest + gap.map_or(0, |at| at + 1)
}

/// The end of a line if little is lost by that, or else of a word.
fn end_after(content: &str, rest: Range<usize>, word: usize) -> usize {
    let longest = prefix(&content[rest.clone()], EXCERPT_CHARS);
    if longest.len() == rest.len() {
        return rest.end;
    }
    let line_end = longest.rfind('\n').filter(|&at| at > longest.len() * 3 / 4);
    let word_end = longest.rfind(' ').filter(|&at| rest.start + at > word);
    rest.start + line_end.or(word_end).unwrap_or(longest.len())
}
