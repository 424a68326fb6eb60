//! Cutting a part into the passages that ranked search scores.

use std::ops::{Range, RangeInclusive};

use crate::analysis::Part;

const ALLOWED_CHARS: RangeInclusive<usize> = 20..=1_000_000;
const LONGEST_CHAR_BYTES: usize = 4;

#[derive(Clone, Copy)]
pub struct PassageSize {
    pub(super) chars: usize,
    /// The chars that a passage may share with the next.
    pub(super) overlap: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum PassageSizeError {
    #[error("chunk_size must be > 0; it is from 20 to 1,000,000")]
    Size,
    #[error("overlap must be < chunk_size")]
    Overlap,
}

impl PassageSize {
    pub fn new(chars: usize, overlap: usize) -> Result<Self, PassageSizeError> {
        if !ALLOWED_CHARS.contains(&chars) {
            return Err(PassageSizeError::Size);
        }
        if overlap >= chars {
            return Err(PassageSizeError::Overlap);
        }
        Ok(Self { chars, overlap })
    }

    /// No passage spans two files or pages. Each ends at a paragraph, a line or a word, if it can.
    pub(super) fn cut(self, part: &Part<'_>) -> Vec<Range<usize>> {
        let content = part.content;
        let bytes_per_char = content.len() as f64 / bytecount::num_chars(content.as_bytes()).max(1) as f64;
        let size = LONGEST_CHAR_BYTES.max((self.chars as f64 * bytes_per_char) as usize);
        let overlap = (self.overlap as f64 * bytes_per_char) as usize;

        let mut passages = Vec::new();
        let mut start = 0;
        for end in part.breaks.iter().copied().chain([content.len()]) {
            // A short remainder would rank too well for its few words.
            while end - start > size + size / 2 {
                let (passage_end, next_start) = next_cut(content, start, size, overlap);
                passages.push(start..passage_end);
                start = next_start;
            }
            if start < end {
                passages.push(start..end);
            }
            start = end;
        }
        passages
    }
}

/// Where the passage from `start` ends, and where the next one starts.
fn next_cut(content: &str, start: usize, size: usize, overlap: usize) -> (usize, usize) {
    let window = content.ceil_char_boundary(start + size / 2)..content.ceil_char_boundary(start + size);
    let after_last = |mark: &str| {
        let at = memchr::memmem::rfind(content[window.clone()].as_bytes(), mark.as_bytes())?;
        Some(window.start + at + mark.len())
    };
    // Nothing runs on over a paragraph's end, so that needs no overlap.
    if let Some(end) = after_last("\n\n") {
        return (end, end);
    }
    let line_end = after_last("\n");
    let separator = if line_end.is_some() { '\n' } else { ' ' };
    let end = line_end.or_else(|| after_last(" ")).unwrap_or(window.end);
    let shared = content.ceil_char_boundary(end - overlap.min((end - start) / 2));
    (end, content[shared..end].find(separator).map_or(end, |at| shared + at + 1))
}
