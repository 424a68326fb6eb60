//! Counting words, sentences and paragraphs.

use memchr::memmem::Finder;

use super::lines::{each_line, is_blank};
use super::unicode::is_space;
use super::{PIECE_BYTES, Text};

/// At most half of so many bytes start a word, so their count fits in a byte.
const VECTOR_BLOCK_BYTES: usize = 256;

/// Runs of characters that are not white space.
pub fn words(text: &Text) -> usize {
    text.map_runs_of_words(PIECE_BYTES, words_in, |counts| counts.sum())
}

fn words_in(piece: &str) -> usize {
    if !piece.is_ascii() && may_have_wide_space(piece.as_bytes()) {
        return piece.split(is_space).filter(|word| !word.is_empty()).count();
    }
    let bytes = piece.as_bytes();
    let Some((&first, later)) = bytes.split_first() else { return 0 };
    let blocks = bytes.chunks(VECTOR_BLOCK_BYTES).zip(later.chunks(VECTOR_BLOCK_BYTES));
    let later_words: usize = blocks.map(|(previous, block)| word_starts(previous, block)).sum();
    later_words + usize::from(!is_ascii_space(first))
}

/// `previous` holds the byte before each of `block`'s. Without branches and in single bytes, this compiles to vector
/// instructions.
#[inline]
fn word_starts(previous: &[u8], block: &[u8]) -> usize {
    let pairs = previous.iter().zip(block);
    let starts = pairs.map(|(&before, &byte)| u8::from(is_ascii_space(before) & !is_ascii_space(byte)));
    usize::from(starts.fold(0, u8::wrapping_add))
}

/// Tab to CR, and the four separators up to the space. Each is a run of five.
#[inline(always)]
fn is_ascii_space(byte: u8) -> bool {
    const RUN_LENGTH: u8 = 5;
    (byte.wrapping_sub(b'\t') < RUN_LENGTH) | (byte.wrapping_sub(0x1c) < RUN_LENGTH)
}

/// Whether it may have white space beyond ASCII. It too has no branches.
fn may_have_wide_space(bytes: &[u8]) -> bool {
    let from = |skipped: usize| bytes.get(skipped..).unwrap_or_default();
    let triples = bytes.iter().zip(from(1)).zip(from(2));
    let is_inside = triples.fold(false, |found, ((&a, &b), &c)| found | may_start_wide_space(a, b, c));
    // No triple starts at a last character of two bytes.
    is_inside || matches!(bytes, [.., 0xc2, _])
}

/// For three bytes of UTF-8.
#[inline(always)]
fn may_start_wide_space(a: u8, b: u8, c: u8) -> bool {
    // U+0085 and U+00A0.
    let is_latin = (a == 0xc2) & ((b == 0x85) | (b == 0xa0));
    // U+2000 to U+207F, but for the dashes and quotes of U+200B to U+2027.
    let is_typographic = (a == 0xe2) & ((b == 0x81) | ((b == 0x80) & (c.wrapping_sub(0x8b) > 0x1c)));
    let is_ogham = (a == 0xe1) & (b == 0x9a) & (c == 0x80);
    let is_ideographic = (a == 0xe3) & (b == 0x80) & (c == 0x80);
    is_latin | is_typographic | is_ogham | is_ideographic
}

/// Characters other than space, tab and LF.
pub fn visible_chars(text: &Text) -> usize {
    let count = |piece: &str| bytecount::count(piece.as_bytes(), b' ') + bytecount::count(piece.as_bytes(), b'\t');
    let spaces_and_tabs: usize = text.map_pieces(count, |counts| counts.sum());
    text.char_count() - text.index.end().newlines - spaces_and_tabs
}

/// Stretches between `.`, `!` and `?` that are not blank.
pub fn sentences(text: &Text) -> usize {
    let content = text.as_str();
    let mut count = 0;
    let mut start = 0;
    for end in memchr::memchr3_iter(b'.', b'!', b'?', content.as_bytes()).chain([content.len()]) {
        count += usize::from(!is_blank(&content[start..end]));
        start = end + 1;
    }
    count
}

/// Runs of lines that are not blank.
pub fn paragraphs(text: &Text) -> usize {
    text.map_pieces(Paragraphs::of, |pieces| {
        let mut total = 0;
        let mut is_in_paragraph = false;
        for piece in pieces {
            let continues_one = is_in_paragraph && piece.starts_with_text;
            total += piece.count - usize::from(continues_one);
            is_in_paragraph = piece.ends_with_text;
        }
        total
    })
}

/// Those of one piece.
struct Paragraphs {
    count: usize,
    starts_with_text: bool,
    ends_with_text: bool,
}

impl Paragraphs {
    fn of(piece: &str) -> Self {
        let mut have_text = each_line(piece).map(|line| !is_blank(line)).peekable();
        let starts_with_text = have_text.peek() == Some(&true);
        let mut count = 0;
        let mut follows_text = false;
        for has_text in have_text {
            count += usize::from(has_text && !follows_text);
            follows_text = has_text;
        }
        Self { count, starts_with_text, ends_with_text: follows_text }
    }
}

/// What Python's `str.count` gives for a `part` that is not empty, but at most `limit`.
pub fn occurrences(text: &Text, part: &str, limit: Option<usize>) -> usize {
    let most = limit.unwrap_or(usize::MAX);
    if part == "\n" {
        return text.index.end().newlines.min(most);
    }
    let finder = Finder::new(part);
    let count = |within: &str| finder.find_iter(within.as_bytes()).take(most).count();
    let can_count_by_piece = most == usize::MAX && !part.contains('\n');
    if can_count_by_piece { text.map_pieces(count, |counts| counts.sum()) } else { count(text.as_str()) }
}
