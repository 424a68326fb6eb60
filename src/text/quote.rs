//! Finding a quotation. Any run of white space stands for any other; all else must be the same.

use std::ops::Range;

use memchr::memmem::Finder;

use super::unicode::is_space;
use super::{PIECE_BYTES, Text, parallel};

/// A quote with more words is searched for in smaller steps.
const WORDS_PER_FULL_STEP: usize = 64;
/// How far a span may grow on each side to take in a whole word.
const MAX_WORD_BYTES: usize = 40;

pub struct Quote<'a> {
    words: Vec<&'a str>,
    /// The longest word, which is searched for; the others are checked around it.
    anchor: usize,
}

impl<'a> Quote<'a> {
    /// `None` if the snippet is blank.
    pub fn new(snippet: &'a str) -> Option<Self> {
        let words: Vec<&str> = snippet.split(is_space).filter(|word| !word.is_empty()).collect();
        let anchor = (0..words.len()).max_by_key(|&index| words[index].len())?;
        Some(Self { words, anchor })
    }

    /// The first `limit` occurrences that lie wholly within `bytes`, or `None` once `is_cancelled`.
    pub fn find(
        &self,
        text: &Text,
        bytes: Range<usize>,
        limit: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Option<Vec<Range<usize>>> {
        let content = &text.as_str()[bytes.clone()];
        let finder = Finder::new(self.words[self.anchor]);
        // Each candidate costs the length of the quote, and a cancel is seen only between steps.
        let step = (PIECE_BYTES / self.words.len().div_ceil(WORDS_PER_FULL_STEP)).max(1);
        let starts: Vec<usize> = (0..content.len()).step_by(step).collect();
        let find_in_step = |&start: &usize| -> Vec<Range<usize>> {
            let end = (start + step + finder.needle().len() - 1).min(content.len());
            overlapping_matches(finder.as_ref(), &content.as_bytes()[..end], start)
                .filter_map(|at| self.around(content, self.anchor, at))
                .map(|span| span.start + bytes.start..span.end + bytes.start)
                .filter(|span| text.is_within_one_file(span))
                .take(limit)
                .collect()
        };
        parallel::ordered(&starts, find_in_step, |batches| {
            let mut found = Vec::new();
            for batch in batches {
                found.extend(batch);
                if found.len() >= limit {
                    found.truncate(limit);
                    break;
                }
                if is_cancelled() {
                    return None;
                }
            }
            Some(found)
        })
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().copied()
    }

    /// The occurrences that start in `starts` and lie wholly within `bytes`. It is for a short range.
    pub fn starting_in(
        &self,
        text: &Text,
        starts: Range<usize>,
        bytes: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let content = &text.as_str()[..bytes.end];
        let first_word = self.words[0].as_bytes();
        let searched = &content.as_bytes()[..bytes.end.min(starts.end + first_word.len() - 1)];
        let candidates = overlapping_matches(Finder::new(first_word), searched, starts.start.max(bytes.start));
        candidates.filter_map(|at| self.around(content, 0, at)).filter(|span| text.is_within_one_file(span))
    }

    /// The occurrence in which the word numbered `anchor` stands at `anchor_at`.
    fn around(&self, content: &str, anchor: usize, anchor_at: usize) -> Option<Range<usize>> {
        let mut before = &content[..anchor_at];
        let mut after = &content[anchor_at + self.words[anchor].len()..];
        for word in self.words[..anchor].iter().rev() {
            before = before.strip_suffix(is_space)?.trim_end_matches(is_space).strip_suffix(word)?;
        }
        for word in &self.words[anchor + 1..] {
            after = after.strip_prefix(is_space)?.trim_start_matches(is_space).strip_prefix(word)?;
        }
        Some(before.len()..content.len() - after.len())
    }
}

/// Every place from `start` on where the needle begins, also inside an earlier match.
fn overlapping_matches(finder: Finder<'_>, haystack: &[u8], start: usize) -> impl Iterator<Item = usize> {
    let mut from = start;
    std::iter::from_fn(move || {
        let at = from + finder.find(haystack.get(from..)?)?;
        from = at + 1;
        Some(at)
    })
}

/// `span`, grown to the edges of any word or number that it cuts: `50` must not pass for `500`.
pub fn whole_words(content: &str, span: Range<usize>) -> Range<usize> {
    let is_inside = |&at: &usize| is_in_word_or_number(content.as_bytes(), at);
    let first = (0..=span.start).rev().take(MAX_WORD_BYTES).take_while(is_inside).last();
    let last = (span.end - 1..).take(MAX_WORD_BYTES).take_while(is_inside).last();
    first.unwrap_or(span.start)..last.map_or(span.end, |last| last + 1)
}

fn is_in_word_or_number(bytes: &[u8], at: usize) -> bool {
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    match bytes.get(at) {
        Some(b'.' | b',') => at > 0 && is_digit(at - 1) && is_digit(at + 1),
        Some(byte) => byte.is_ascii_alphanumeric(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::tests::any_text;

    fn squeezed(text: &str) -> String {
        text.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }

    proptest! {
        #[test]
        fn a_quote_is_found_exactly_when_it_is_there(content in any_text(), snippet in "[ab][ab \n]{0,6}") {
            let text = Text::new(content.clone());
            let found = Quote::new(&snippet).unwrap().find(&text, 0..text.len(), 1, &|| false).unwrap();
            prop_assert_eq!(!found.is_empty(), squeezed(&content).contains(&squeezed(&snippet)));
            for span in found {
                prop_assert_eq!(squeezed(&content[span]), squeezed(&snippet));
            }
        }
    }
}
