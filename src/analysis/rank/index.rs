//! The index of ranked search: a text's passages, and which of them hold each term.
//!
//! Each part of the text has a segment of its own, and segments are never merged. A segment is little-endian 32-bit
//! words: the counts of passages and of terms, the sum of the passages' lengths, and then three tables.
//!
//! | Table | Each row |
//! |---|---|
//! | Passages | Its start and end in the part, and its length in terms |
//! | Terms, sorted | The term, and where its postings end |
//! | Postings | The passage in the high 24 bits, and how often it has the term in the low 8 |

use std::ops::Range;

use super::passages::PassageSize;
use super::terms::{ShortTerm, Term, Tokenizer};
use crate::analysis::{Analysis, DerivedPart, Part};
use crate::store::Derivation;

const COUNT_BITS: u32 = 8;
const MAX_COUNT: u32 = (1 << COUNT_BITS) - 1;
const HEADER_WORDS: usize = 3;

type Word = [u8; 4];

pub struct Index {
    segments: Vec<Segment>,
    pub passage_count: usize,
    /// In terms.
    pub mean_length: f32,
}

struct Segment {
    part: DerivedPart,
    first_passage: usize,
}

struct Tables<'a> {
    total_length: usize,
    passages: &'a [[Word; 3]],
    terms: &'a [[Word; 2]],
    postings: &'a [Word],
}

pub struct Passage {
    pub bytes: Range<usize>,
    /// In terms.
    pub length: usize,
}

/// A passage that has a term.
pub struct Posting {
    pub passage: usize,
    pub passage_length: usize,
    pub count: usize,
}

/// The postings of one term, segment by segment.
pub struct Postings<'a>(Vec<SegmentPostings<'a>>);

struct SegmentPostings<'a> {
    first_passage: usize,
    passages: &'a [[Word; 3]],
    postings: &'a [Word],
}

fn number(word: Word) -> usize {
    u32::from_le_bytes(word) as usize
}

impl Analysis for PassageSize {
    const DERIVATION: Derivation = Derivation::Postings;
    type Merged = Index;

    fn options(&self) -> String {
        format!("{} {}", self.chars, self.overlap)
    }

    fn derive(&self, part: &Part<'_>) -> Vec<u8> {
        let mut tokenizer = Tokenizer::new();
        let mut occurrences = Vec::<(ShortTerm, u32)>::new();
        let mut passages = Vec::new();
        for (passage, bytes) in (0..).zip(self.cut(part)) {
            let before = occurrences.len();
            tokenizer.read(&part.content[bytes.clone()], |term, _| occurrences.push((term as ShortTerm, passage)));
            passages.push([bytes.start, bytes.end, occurrences.len() - before].map(|number| number as u32));
        }

        // The sort is stable, so each term's passages stay in order.
        radsort::sort_by_key(&mut occurrences, |&(term, _)| term);
        let mut terms = Vec::new();
        let mut postings = Vec::new();
        for of_term in occurrences.chunk_by(|a, b| a.0 == b.0) {
            for in_passage in of_term.chunk_by(|a, b| a == b) {
                postings.push(in_passage[0].1 << COUNT_BITS | MAX_COUNT.min(in_passage.len() as u32));
            }
            terms.push([of_term[0].0, postings.len() as u32]);
        }

        let header = [passages.len(), terms.len(), occurrences.len()].map(|number| number as u32);
        let words = [&header, passages.as_flattened(), terms.as_flattened(), &postings].concat();
        words.into_iter().map(u32::to_le_bytes).collect::<Vec<Word>>().into_flattened()
    }

    fn merge(&self, parts: Vec<DerivedPart>) -> Index {
        let mut segments = Vec::new();
        let mut passage_count = 0;
        let mut total_length = 0;
        for part in parts {
            let segment = Segment { part, first_passage: passage_count };
            passage_count += segment.tables().passages.len();
            total_length += segment.tables().total_length;
            segments.push(segment);
        }
        Index { segments, passage_count, mean_length: total_length as f32 / passage_count as f32 }
    }
}

impl Segment {
    fn tables(&self) -> Tables<'_> {
        let words: &[Word] = self.part.entry.bytes().as_chunks().0;
        let [passage_count, term_count, total_length] = std::array::from_fn(|at| number(words[at]));
        let (passages, rest) = words[HEADER_WORDS..].split_at(3 * passage_count);
        let (terms, postings) = rest.split_at(2 * term_count);
        Tables { total_length, passages: passages.as_chunks().0, terms: terms.as_chunks().0, postings }
    }

    fn postings(&self, term: ShortTerm) -> Option<SegmentPostings<'_>> {
        let Tables { passages, terms, postings, .. } = self.tables();
        let row = terms.binary_search_by_key(&term, |&[term, _]| u32::from_le_bytes(term)).ok()?;
        let start = row.checked_sub(1).map_or(0, |previous| number(terms[previous][1]));
        let postings = &postings[start..number(terms[row][1])];
        Some(SegmentPostings { first_passage: self.first_passage, passages, postings })
    }
}

impl Index {
    pub fn passage(&self, passage: usize) -> Passage {
        let segment = &self.segments[self.segments.partition_point(|segment| segment.first_passage <= passage) - 1];
        let [start, end, length] = segment.tables().passages[passage - segment.first_passage].map(number);
        let offset = segment.part.bytes.start;
        Passage { bytes: offset + start..offset + end, length }
    }

    pub fn postings(&self, term: Term) -> Postings<'_> {
        Postings(self.segments.iter().filter_map(|segment| segment.postings(term as ShortTerm)).collect())
    }
}

impl Postings<'_> {
    pub fn passage_count(&self) -> usize {
        self.0.iter().map(|segment| segment.postings.len()).sum()
    }

    pub fn for_each(&self, mut visit: impl FnMut(Posting)) {
        for segment in &self.0 {
            for &word in segment.postings {
                let passage = number(word) >> COUNT_BITS;
                let [.., length] = segment.passages[passage];
                visit(Posting {
                    passage: segment.first_passage + passage,
                    passage_length: number(length),
                    count: number(word) & MAX_COUNT as usize,
                });
            }
        }
    }
}
