//! Immutable snapshots of text, and everything that reads them.
//!
//! A `Text` is UTF-8 with a sparse `Index`, made by a `Builder`. Only LF ends a line, and a final LF
//! starts no new one. In this module lines count from 0, "chars" are code points, and any other
//! offset is in bytes. A `Pattern` is a Python regex, and `scan` runs one over a text in parallel.
//! Nothing here is async or knows a policy.

mod builder;
mod clip;
pub mod counts;
pub mod diff;
mod index;
pub mod lines;
mod pages;
pub mod parallel;
pub mod pattern;
pub mod quote;
pub mod scan;
pub mod search;
mod sections;
pub mod sparse;
mod spool;
pub mod unicode;
pub mod words;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

pub use builder::Builder;
pub use clip::{ends, head_and_tail, prefix, suffix};
use index::{Block, Index};
use memmap2::Mmap;
pub use pages::{Heading, Page, PageKind, markdown_heading};
pub use sections::{Layout, PlaceError, Section};
pub use spool::Spool;

/// The unit of parallel work: enough to hide the hand-over, and small enough to stay in cache.
const PIECE_BYTES: usize = 4 * index::BLOCK_BYTES;
/// Counting LFs is quicker than finding each, so the way to a line is counted in steps of this size.
const COUNTING_STEP_BYTES: usize = 2048;
/// Text with more chars than this in 1,000 bytes is mostly ASCII.
const MOSTLY_ASCII_PER_MILLE: usize = 995;

pub struct Text {
    storage: Storage,
    index: Index,
    layout: Layout,
    content_hash: OnceLock<u128>,
}

enum Storage {
    Memory(Box<dyn AsRef<str> + Send + Sync>),
    /// An unlinked file. The handle is read-only, so it can be given to a worker.
    Mapped(Mmap, File),
}

impl Text {
    /// Indexes a string where it lies.
    pub fn new(content: impl AsRef<str> + Send + Sync + 'static) -> Self {
        let mut index = Index::default();
        index.extend(content.as_ref());
        Self::in_memory(content, index)
    }

    fn in_memory(content: impl AsRef<str> + Send + Sync + 'static, index: Index) -> Self {
        Self::from_storage(Storage::Memory(Box::new(content)), index)
    }

    fn from_storage(storage: Storage, index: Index) -> Self {
        Self { storage, index, layout: Layout::default(), content_hash: OnceLock::new() }
    }

    /// # Safety
    /// `file` must hold the UTF-8 that `index` describes, and must never change.
    unsafe fn map(file: File, index: Index) -> io::Result<Self> {
        // SAFETY: the caller promises that the file does not change.
        let mapping = unsafe { Mmap::map(&file)? };
        Ok(Self::from_storage(Storage::Mapped(mapping, file), index))
    }

    pub fn is_mapped(&self) -> bool {
        matches!(self.storage, Storage::Mapped(..))
    }

    /// The file and the index from which another process can make the same text, if it is mapped.
    pub fn shared(&self) -> Option<(&File, Vec<u8>)> {
        match &self.storage {
            Storage::Memory(_) => None,
            Storage::Mapped(_, file) => Some((file, self.index.to_bytes())),
        }
    }

    /// # Safety
    /// The arguments must come from `shared`.
    pub unsafe fn from_shared(file: File, index: &[u8]) -> io::Result<Self> {
        // SAFETY: `shared` gives only the files of finished snapshots.
        unsafe { Self::map(file, Index::from_bytes(index)) }
    }

    pub fn as_str(&self) -> &str {
        match &self.storage {
            Storage::Memory(content) => (**content).as_ref(),
            // SAFETY: see `map`.
            Storage::Mapped(bytes, _) => unsafe { std::str::from_utf8_unchecked(bytes) },
        }
    }

    /// XXH3-128, worked out on first use.
    pub fn content_hash(&self) -> u128 {
        *self.content_hash.get_or_init(|| xxhash_rust::xxh3::xxh3_128(self.as_str().as_bytes()))
    }

    pub fn len(&self) -> usize {
        self.index.end().bytes
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn char_count(&self) -> usize {
        self.index.end().chars
    }

    pub fn line_count(&self) -> usize {
        self.index.end().newlines + usize::from(self.has_unterminated_line())
    }

    /// Whether the last line lacks its LF.
    fn has_unterminated_line(&self) -> bool {
        !self.is_empty() && !self.as_str().ends_with('\n')
    }

    /// The line that holds this byte.
    pub fn line_at(&self, byte: usize) -> usize {
        let mark = self.index.block_where(|mark| mark.bytes <= byte).start;
        mark.newlines + bytecount::count(&self.as_str().as_bytes()[mark.bytes..byte], b'\n')
    }

    /// Where a line starts; past the last line, the end of the text.
    pub fn line_start(&self, line: usize) -> usize {
        if line == 0 {
            return 0;
        }
        let bytes = self.as_str().as_bytes();
        let mark = self.index.block_where(|mark| mark.newlines < line).start;
        let mut start = mark.bytes;
        let mut missing_newlines = line - mark.newlines;
        for step in bytes[mark.bytes..].chunks(COUNTING_STEP_BYTES) {
            let newlines = bytecount::count(step, b'\n');
            if newlines >= missing_newlines {
                break;
            }
            start += step.len();
            missing_newlines -= newlines;
        }
        let newline_before = memchr::memchr_iter(b'\n', &bytes[start..]).nth(missing_newlines - 1);
        newline_before.map_or(self.len(), |at| start + at + 1)
    }

    /// The first LF at or after this byte, without reading the blocks that have none.
    pub fn next_newline(&self, from: usize) -> Option<usize> {
        self.index.next_newline(self.as_str().as_bytes(), from)
    }

    /// The bytes of these lines, without the LF that ends the last.
    pub fn line_span(&self, lines: Range<usize>) -> Range<usize> {
        let start = self.line_start(lines.start);
        let end = self.line_start(lines.end).max(start);
        start..end - usize::from(self.as_str()[start..end].ends_with('\n'))
    }

    /// The start of the text, in at most so many bytes, and in whole lines if there are any.
    pub fn lines_within(&self, bytes: usize) -> &str {
        let start = &self.as_str()[..self.as_str().floor_char_boundary(bytes)];
        match start.rfind('\n') {
            Some(last_newline) if start.len() < self.len() => &start[..=last_newline],
            _ => start,
        }
    }

    pub fn char_at(&self, byte: usize) -> usize {
        let mark = self.index.block_where(|mark| mark.bytes <= byte).start;
        mark.chars + bytecount::num_chars(&self.as_str().as_bytes()[mark.bytes..byte])
    }

    /// Where a char starts; past the last one, the end of the text.
    pub fn char_start(&self, char: usize) -> usize {
        if char >= self.char_count() {
            return self.len();
        }
        let block = self.index.block_where(|mark| mark.chars <= char);
        let start = block.start.bytes;
        let skipped = char - block.start.chars;
        if block.is_ascii() { start + skipped } else { start + prefix(&self.as_str()[start..], skipped).len() }
    }

    pub fn char_span(&self, chars: Range<usize>) -> Range<usize> {
        self.char_start(chars.start)..self.char_start(chars.end.max(chars.start))
    }

    pub fn chars(&self, chars: Range<usize>) -> &str {
        &self.as_str()[self.char_span(chars)]
    }

    /// True only if the range is ASCII; it may say false when a near neighbour is not.
    fn is_ascii_around(&self, bytes: &Range<usize>) -> bool {
        self.blocks_around(bytes).is_ascii()
    }

    fn is_mostly_ascii_around(&self, bytes: &Range<usize>) -> bool {
        let Block { start, end } = self.blocks_around(bytes);
        (end.chars - start.chars) * 1000 > (end.bytes - start.bytes) * MOSTLY_ASCII_PER_MILLE
    }

    fn blocks_around(&self, bytes: &Range<usize>) -> Block {
        let first = self.index.block_where(|mark| mark.bytes <= bytes.start);
        let last = self.index.block_where(|mark| mark.bytes < bytes.end.max(bytes.start + 1));
        Block { start: first.start, end: last.end }
    }

    /// Runs of whole lines that cover the text in order, each without its final LF.
    pub fn pieces(&self) -> Vec<Range<usize>> {
        let bytes = self.as_str().as_bytes();
        let mut pieces = Vec::new();
        let mut start = 0;
        while start < bytes.len() {
            let from = (start + PIECE_BYTES).min(bytes.len() - 1);
            let end = self.index.next_newline(bytes, from).unwrap_or(bytes.len());
            pieces.push(start..end);
            start = end + 1;
        }
        pieces
    }

    /// As `map_pieces`, for runs of about so many bytes that end at a space or an LF, and so also cut a huge line.
    fn map_runs_of_words<'a, T: Send, R>(
        &'a self,
        bytes: usize,
        produce: impl Fn(&'a str) -> T + Sync,
        consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
    ) -> R {
        let mut runs = Vec::new();
        let mut rest = self.as_str();
        while let Some(gap) = rest.as_bytes().get(bytes..).and_then(|later| memchr::memchr2(b' ', b'\n', later)) {
            runs.push(&rest[..bytes + gap]);
            rest = &rest[bytes + gap..];
        }
        runs.push(rest);
        parallel::ordered(&runs, |run| produce(run), consume)
    }

    /// Maps each piece in parallel, and lets `consume` take the results in order.
    fn map_pieces<'a, T: Send, R>(
        &'a self,
        produce: impl Fn(&'a str) -> T + Sync,
        consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
    ) -> R {
        parallel::ordered(&self.pieces(), |piece| produce(&self.as_str()[piece.clone()]), consume)
    }
}

/// What `sequence[start:end]` selects in Python.
pub fn python_slice(start: i64, end: Option<i64>, length: usize) -> Range<usize> {
    let place = |index: i64| match usize::try_from(index) {
        Ok(index) => index.min(length),
        Err(_) => length.saturating_sub(index.unsigned_abs() as usize),
    };
    place(start)..end.map_or(length, place).max(place(start))
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Blocks are tiny in tests, so these texts cross many block and piece edges.
    pub fn any_text() -> impl Strategy<Value = String> {
        "([ab ]{0,30}|\n{1,3}|[é中😀\r\u{2028}]|.){0,40}"
    }

    proptest! {
        #[test]
        fn places_agree_with_a_plain_walk(content in any_text()) {
            let text = Text::new(content.clone());
            for (char, (byte, _)) in content.char_indices().enumerate() {
                prop_assert_eq!(text.char_start(char), byte);
                prop_assert_eq!(text.char_at(byte), char);
                prop_assert_eq!(text.line_at(byte), content[..byte].matches('\n').count());
            }
            let lines: Vec<&str> = content.split_terminator('\n').collect();
            prop_assert_eq!(text.line_count(), lines.len());
            for (number, line) in lines.iter().enumerate() {
                prop_assert_eq!(&content[text.line_span(number..number + 1)], *line);
            }
        }

        #[test]
        fn pieces_hold_every_line_once(content in any_text()) {
            let text = Text::new(content.clone());
            let lines = text.pieces().into_iter().flat_map(|piece| content[piece].split('\n'));
            prop_assert!(lines.eq(content.split_terminator('\n')));
            for piece in text.pieces() {
                prop_assert!(!text.is_ascii_around(&piece) || content[piece].is_ascii());
            }
        }
    }
}
