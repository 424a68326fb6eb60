//! Passages, and which of them hold each term. Segments are built apart and never merged.

use std::ops::Range;

use super::terms::{Reader, ShortTerm, Term};
use crate::text::{Text, parallel};

const SEGMENT_BYTES: usize = 1 << 20;

/// How a text is cut, in chars.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cut {
    pub size: usize,
    pub overlap: usize,
}

pub struct Index {
    pub passages: Vec<Range<usize>>,
    /// In terms, for each passage.
    pub lengths: Vec<u32>,
    segments: Vec<Segment>,
}

struct Segment {
    first_passage: usize,
    /// Sorted, each with where its postings end.
    terms: Vec<(ShortTerm, u32)>,
    /// A passage, counted from the first, and how often it has the term.
    postings: Vec<(u16, u16)>,
}

impl Index {
    /// `None` if it is told to stop.
    pub fn build(text: &Text, cut: Cut, should_stop: &dyn Fn() -> bool) -> Option<Self> {
        let passages = passages(text, cut);
        let per_segment = (SEGMENT_BYTES / cut.size).clamp(1, u16::MAX.into());
        let groups: Vec<_> = passages.chunks(per_segment).enumerate().collect();
        let build = |(index, group): &(usize, &[Range<usize>])| Segment::build(text, index * per_segment, group);
        let built = parallel::ordered(&groups, build, |built| {
            built.map(|part| (!should_stop()).then_some(part)).collect::<Option<Vec<_>>>()
        })?;
        let (segments, lengths): (Vec<_>, Vec<_>) = built.into_iter().unzip();
        Some(Self { passages, lengths: lengths.concat(), segments })
    }

    /// Each passage that has the term, and how often.
    pub fn postings(&self, term: Term) -> impl Iterator<Item = (usize, f32)> {
        self.segments.iter().flat_map(move |segment| {
            let postings =
                segment.terms.binary_search_by_key(&(term as ShortTerm), |&(term, _)| term).map_or(0..0, |at| {
                    at.checked_sub(1).map_or(0, |before| segment.terms[before].1 as usize)..segment.terms[at].1 as usize
                });
            segment.postings[postings]
                .iter()
                .map(|&(passage, count)| (segment.first_passage + usize::from(passage), count.into()))
        })
    }
}

impl Segment {
    fn build(text: &Text, first_passage: usize, passages: &[Range<usize>]) -> (Self, Vec<u32>) {
        let (mut reader, mut found, mut lengths) = (Reader::new(), Vec::<(ShortTerm, u16)>::new(), Vec::new());
        for (index, passage) in passages.iter().enumerate() {
            let before = found.len();
            reader.read(&text.as_str()[passage.clone()], |term, _| found.push((term as ShortTerm, index as u16)));
            lengths.push((found.len() - before) as u32);
        }
        let mut segment = Self { first_passage, terms: Vec::new(), postings: Vec::new() };
        radsort::sort_by_key(&mut found, |&(term, _)| term);
        for of_term in found.chunk_by(|a, b| a.0 == b.0) {
            let counts =
                of_term.chunk_by(|a, b| a == b).map(|same| (same[0].1, same.len().try_into().unwrap_or(u16::MAX)));
            segment.postings.extend(counts);
            segment.terms.push((of_term[0].0, segment.postings.len() as u32));
        }
        segment.terms.shrink_to_fit();
        segment.postings.shrink_to_fit();
        (segment, lengths)
    }
}

/// No passage spans two files or pages. Each ends at a paragraph, a line or a word, if it can.
fn passages(text: &Text, cut: Cut) -> Vec<Range<usize>> {
    let in_bytes = |chars: usize| (chars as f64 * text.len() as f64 / text.char_count().max(1) as f64) as usize;
    let (content, size, overlap) = (text.as_str(), in_bytes(cut.size).max(4), in_bytes(cut.overlap));
    let files = text.sections().iter().map(|file| file.bytes.start);
    let mut ends: Vec<usize> =
        files.chain(text.pages().iter().map(|page| text.line_start(page.lines.start))).chain([text.len()]).collect();
    ends.sort_unstable();
    let (mut passages, mut start) = (Vec::new(), 0);
    for end in ends {
        // A short remainder would rank too well for its few words.
        while end - start > size.saturating_add(size / 2) {
            let window = content.ceil_char_boundary(start + size / 2)..content.ceil_char_boundary(start + size);
            let last = |mark: &str| {
                memchr::memmem::rfind(content[window.clone()].as_bytes(), mark.as_bytes())
                    .map(|at| window.start + at + mark.len())
            };
            let (paragraph, line) = (last("\n\n"), last("\n"));
            let stop = paragraph.or(line).or_else(|| last(" ")).unwrap_or(window.end);
            passages.push(start..stop);
            let shared = content.ceil_char_boundary(stop - overlap.min((stop - start) / 2));
            let resume =
                content[shared..stop].find(if line.is_some() { '\n' } else { ' ' }).filter(|_| paragraph.is_none());
            start = resume.map_or(stop, |at| shared + at + 1);
        }
        passages.extend((start < end).then_some(start..end));
        start = end;
    }
    passages
}
