//! Finding many quotations in a large text, without reading all of it for each.
//!
//! Each part is cut into 64 blocks, and has a Bloom filter of the six-byte runs in each block, white space left out.
//! The filter is stored by rows: one word for each hash value, with a bit for each block. So the blocks in which a
//! quote can start are the AND of a few words, and only those are searched.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Analyses, Analysis, DerivedPart, Part};
use crate::store::Derivation;
use crate::text::Text;
use crate::text::quote::Quote;
use crate::text::unicode::is_space;

const GRAM_BYTES: usize = 6;
const BLOCKS: usize = u64::BITS as usize;
/// So much of a quote's start is looked up. A block's filter reaches this far into the next block.
const KEY_BYTES: usize = if cfg!(test) { 8 } else { 128 };
/// With fewer rows for each byte of a block, too many of their bits would be set.
const ROWS_PER_BLOCK_BYTE: usize = 2;
/// A smaller text is searched in less time than a look-up would save.
const SMALLEST_FILTERED_BYTES: usize = if cfg!(test) { 1 } else { 256 << 10 };
/// Building the filter takes about as long as this many searches of the text.
const SEARCHES_PER_BUILD: usize = if cfg!(test) { 0 } else { 32 };
const WORD_BYTES: usize = 8;

struct QuoteFilter;

/// The first `limit` occurrences that lie wholly within `bytes`, as `Quote::find` gives them.
pub fn find(
    analyses: &Analyses,
    text: &Arc<Text>,
    quote: &Quote<'_>,
    bytes: Range<usize>,
    limit: usize,
    should_stop: &dyn Fn() -> bool,
) -> Option<Vec<Range<usize>>> {
    let key: Vec<u8> = quote.words().flat_map(str::bytes).take(KEY_BYTES).collect();
    if key.len() < GRAM_BYTES || bytes.len() < SMALLEST_FILTERED_BYTES {
        return quote.find(text, bytes, limit, should_stop);
    }
    let searched = analyses.bytes_searched_for_quotes.fetch_add(bytes.len(), Ordering::Relaxed);
    if searched < SEARCHES_PER_BUILD * text.len() {
        return quote.find(text, bytes, limit, should_stop);
    }
    let hashes: Vec<usize> = gram_hashes(&key).collect();
    let parts = analyses.run(&QuoteFilter, text, should_stop)?;
    let mut found = Vec::new();
    for part in parts.iter().filter(|part| part.bytes.start < bytes.end && bytes.start < part.bytes.end) {
        for starts in candidates(part, &hashes) {
            found.extend(quote.starting_in(text, starts, bytes.clone()).take(limit - found.len()));
            if found.len() == limit {
                return Some(found);
            }
        }
    }
    Some(found)
}

/// An entry is little-endian words: where the part's unfiltered end starts, and then the rows.
impl Analysis for QuoteFilter {
    const DERIVATION: Derivation = Derivation::QuoteFilter;
    type Merged = Vec<DerivedPart>;

    fn options(&self) -> String {
        String::new()
    }

    fn derive(&self, part: &Part<'_>) -> Vec<u8> {
        let content = part.content;
        let block_bytes = content.len().div_ceil(BLOCKS);
        let mut rows = vec![0u64; (block_bytes * ROWS_PER_BLOCK_BYTE).next_power_of_two()];
        let row_mask = rows.len() - 1;
        let mut visible = Vec::new();
        for block in 0..BLOCKS {
            let start = content.ceil_char_boundary(block * block_bytes);
            let end = content.ceil_char_boundary((block + 1) * block_bytes);
            visible.clear();
            push_visible(&content[start..end], &mut visible);
            for (_, char) in visible_chars(&content[end..]).take(KEY_BYTES) {
                visible.extend(char.encode_utf8(&mut [0; 4]).bytes());
            }
            for hash in gram_hashes(&visible) {
                rows[hash & row_mask] |= 1 << block;
            }
        }
        // A quote that starts here may go on in the next part.
        let unfiltered_start = visible_chars(content).nth_back(KEY_BYTES).map_or(0, |(at, _)| at);
        [unfiltered_start as u64].iter().chain(&rows).flat_map(|word| word.to_le_bytes()).collect()
    }

    fn merge(&self, parts: Vec<DerivedPart>) -> Self::Merged {
        parts
    }
}

/// The ranges of the text in which a quote with these hashes can start, in order and apart.
fn candidates(part: &DerivedPart, hashes: &[usize]) -> impl Iterator<Item = Range<usize>> + use<> {
    let words = part.entry.bytes().as_chunks::<WORD_BYTES>().0;
    let unfiltered_start = u64::from_le_bytes(words[0]) as usize;
    let rows = &words[1..];
    let mut blocks = u64::MAX;
    for hash in hashes {
        blocks &= u64::from_le_bytes(rows[hash & (rows.len() - 1)]);
        if blocks == 0 {
            break;
        }
    }
    let Range { start, end } = part.bytes;
    let block_bytes = (end - start).div_ceil(BLOCKS);
    let edge = move |block: usize| start + (block * block_bytes).min(unfiltered_start);
    let filtered =
        (0..BLOCKS).take_while(move |block| blocks >> block != 0).filter(move |block| blocks >> block & 1 == 1);
    filtered.map(move |block| edge(block)..edge(block + 1)).chain(std::iter::once(start + unfiltered_start..end))
}

fn visible_chars(text: &str) -> impl DoubleEndedIterator<Item = (usize, char)> {
    text.char_indices().filter(|&(_, char)| !is_space(char))
}

fn push_visible(text: &str, visible: &mut Vec<u8>) {
    if text.is_ascii() {
        visible.extend(text.bytes().filter(|&byte| byte > b' ' || !is_space(byte.into())));
    } else {
        visible.extend(text.split(is_space).flat_map(str::bytes));
    }
}

fn gram_hashes(bytes: &[u8]) -> impl Iterator<Item = usize> {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    const GRAM_MASK: u64 = (1 << (8 * GRAM_BYTES)) - 1;
    let grams = bytes.iter().scan(0u64, |gram, &byte| {
        *gram = (*gram << 8 | u64::from(byte)) & GRAM_MASK;
        Some(*gram)
    });
    // The high bits of a product depend on all of the gram.
    grams.skip(GRAM_BYTES - 1).map(|gram| gram.wrapping_mul(GOLDEN_RATIO).swap_bytes() as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::tests::any_text;

    proptest! {
        #[test]
        fn the_filter_changes_no_result(
            content in any_text(),
            skipped in 0..200usize,
            length in 1..40usize,
            from in 0..50usize,
        ) {
            let snippet: String = content.chars().skip(skipped).take(length).collect();
            let Some(quote) = Quote::new(&snippet) else { return Ok(()) };
            let text = Arc::new(Text::new(content.repeat(2)));
            let bytes = text.as_str().ceil_char_boundary(from)..text.len();
            let filtered = find(&Analyses::default(), &text, &quote, bytes.clone(), 3, &|| false);
            prop_assert_eq!(filtered, quote.find(&text, bytes, 3, &|| false));
        }
    }
}
