//! Cutting a run of lines into [`Segment`]s, so that each part gets the quickest [`Engine`] that is right for it.

use std::ops::Range;

use encoding_rs::Encoding;
use memchr::memmem::Finder;
use regex::Regex;

use super::Pattern;
use super::tree::{Alphabet, Target};
use crate::text::{Text, unicode};

/// A shorter literal is not worth a search of its own.
pub const MIN_LITERAL_BYTES: usize = 3;
/// A literal that comes more often than once in this many bytes does not narrow a search down.
const RARE_BYTES: usize = 1000;
/// So many hits may come close together before the literal counts as common.
const FREE_HITS: usize = 8;

/// Whole lines, without the last LF, and how to search them.
pub struct Segment<'a> {
    pub bytes: Range<usize>,
    pub engine: Engine<'a>,
}

#[derive(Clone, Copy)]
pub enum Engine<'a> {
    Exact(&'a Regex),
    /// Finds every line that matches, and perhaps others.
    Filter(&'a Regex),
    /// Any line may match.
    None,
}

impl Pattern {
    /// The parts of a run of whole lines that may hold a match, in order.
    pub fn segments(&self, text: &Text, lines: Range<usize>) -> Vec<Segment<'_>> {
        let Some(literal) = self.literal_to_find_first() else {
            return self.segments_by_alphabet(text, lines);
        };
        let finder = Finder::new(literal);
        let content = text.as_str();
        let mut segments = Vec::new();
        let mut start = lines.start;
        let mut hits = 0;
        while let Some(rest) = content.as_bytes().get(start..lines.end)
            && let Some(at) = finder.find(rest)
        {
            let mut part = line_around(content, &(start..lines.end), start + at);
            hits += 1;
            let is_common = hits * RARE_BYTES > part.start - lines.start + FREE_HITS * RARE_BYTES;
            if is_common {
                part.end = lines.end;
            }
            start = part.end + 1;
            segments.extend(self.segments_by_alphabet(text, part));
        }
        segments
    }

    /// The regex crate looks for a literal first, but not behind `^.*` or on either side of a line that needs `\b`.
    fn literal_to_find_first(&self) -> Option<&str> {
        let longest = self.literals.iter().max_by_key(|literal| literal.len())?;
        let is_useful = longest.len() >= MIN_LITERAL_BYTES && (self.has_boundary || longest != self.lead());
        is_useful.then_some(longest)
    }

    fn segments_by_alphabet(&self, text: &Text, lines: Range<usize>) -> Vec<Segment<'_>> {
        if text.is_ascii_around(&lines) {
            return Vec::from_iter(self.ascii_segment(lines));
        }
        let can_skip_most_lines = self.skips_ascii && text.is_mostly_ascii_around(&lines);
        if self.needs_boundary() || can_skip_most_lines {
            return self.segments_of_mixed_lines(text.as_str(), lines);
        }
        vec![self.segment(lines, Alphabet::AnyWithoutBoundaries)]
    }

    fn needs_boundary(&self) -> bool {
        self.has_boundary && self.is_exact
    }

    /// Parts the ASCII lines from the others. The Unicode `\b` is many times slower, so only lines that need it and
    /// may match get it.
    fn segments_of_mixed_lines(&self, content: &str, lines: Range<usize>) -> Vec<Segment<'_>> {
        let mut segments = Vec::new();
        let mut start = lines.start;
        while start <= lines.end {
            let ascii_end = start + Encoding::ascii_valid_up_to(&content.as_bytes()[start..lines.end]);
            if ascii_end == lines.end {
                segments.extend(self.ascii_segment(start..lines.end));
                break;
            }
            let line = line_around(content, &(start..lines.end), ascii_end);
            if line.start > start {
                segments.extend(self.ascii_segment(start..line.start - 1));
            }
            let segment = if self.needs_boundary() {
                let Some(candidate) = self.first_candidate_line(content, line.start..lines.end) else { break };
                self.segment_with_boundaries(content, candidate)
            } else {
                self.segment(line, Alphabet::AnyWithoutBoundaries)
            };
            start = segment.bytes.end + 1;
            segments.push(segment);
        }
        segments
    }

    /// The first line that matches if `\b` is left out.
    fn first_candidate_line(&self, content: &str, lines: Range<usize>) -> Option<Range<usize>> {
        let match_end = match self.regex(Target { by_line: true, alphabet: Alphabet::AnyWithoutBoundaries }) {
            Some(filter) => filter.shortest_match(&content[lines.clone()])?,
            None => 0,
        };
        Some(line_around(content, &lines, lines.start + match_end))
    }

    fn segment_with_boundaries(&self, content: &str, line: Range<usize>) -> Segment<'_> {
        let written = &content[line.clone()];
        if written.is_ascii() {
            self.segment(line, Alphabet::Ascii)
        } else if unicode::has_disputed(written) {
            Segment { bytes: line, engine: Engine::None }
        } else {
            self.segment(line, Alphabet::Undisputed)
        }
    }

    /// `None` if the pattern cannot match in ASCII.
    fn ascii_segment(&self, bytes: Range<usize>) -> Option<Segment<'_>> {
        if self.skips_ascii { None } else { Some(self.segment(bytes, Alphabet::Ascii)) }
    }

    fn segment(&self, bytes: Range<usize>, alphabet: Alphabet) -> Segment<'_> {
        let engine = match self.regex(Target { by_line: true, alphabet }) {
            Some(regex) if self.is_exact => Engine::Exact(regex),
            Some(regex) => Engine::Filter(regex),
            None => Engine::None,
        };
        Segment { bytes, engine }
    }
}

/// The line of the run `lines` that holds the byte `at`, without its LF.
pub fn line_around(content: &str, lines: &Range<usize>, at: usize) -> Range<usize> {
    let bytes = content.as_bytes();
    let start = memchr::memrchr(b'\n', &bytes[lines.start..at]).map_or(lines.start, |lf| lines.start + lf + 1);
    let end = memchr::memchr(b'\n', &bytes[at..lines.end]).map_or(lines.end, |lf| at + lf);
    start..end
}
