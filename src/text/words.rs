//! The vocabulary of a text. A word is a run of what Python's `\w` matches.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::{FixedState, RandomState};
use indexmap::{IndexMap, IndexSet};

use super::unicode::{is_word, may_be_upper};
use super::{PIECE_BYTES, Text, parallel};

/// Large, since the counts of all runs are added up on one thread.
const RUN_BYTES: usize = 8 * PIECE_BYTES;
/// About as many as a run has words.
const NGRAMS_PER_PART: usize = RUN_BYTES / 8;

/// The bits of a character's class.
const WORD: u8 = 1;
const UPPER: u8 = 2;

static ASCII_CLASSES: [u8; 128] = {
    let mut classes = [0; 128];
    let mut byte = 0u8;
    while byte.is_ascii() {
        classes[byte as usize] = class(byte.is_ascii_alphanumeric() || byte == b'_', byte.is_ascii_uppercase());
        byte += 1;
    }
    classes
};

const fn class(is_word: bool, may_be_upper: bool) -> u8 {
    is_word as u8 * WORD + may_be_upper as u8 * UPPER
}

/// Counts, in order of first appearance.
pub type Tally<K> = IndexMap<K, usize, RandomState>;

/// With its hash, so that adding up the runs need not read the text again.
#[derive(PartialEq, Eq)]
pub struct Word<'a> {
    hash: u64,
    pub text: Cow<'a, str>,
}

impl Hash for Word<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// The class of the char at this byte, and its length. `None` at the end.
#[inline]
fn class_at(run: &str, at: usize) -> Option<(u8, usize)> {
    let byte = *run.as_bytes().get(at)?;
    if byte.is_ascii() {
        return Some((ASCII_CLASSES[usize::from(byte)], 1));
    }
    let char = run[at..].chars().next()?;
    Some((class(is_word(char), may_be_upper(char)), char.len_utf8()))
}

fn each_word(run: &str, lowercase: bool) -> impl Iterator<Item = Word<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while let (class, length) = class_at(run, at)?
            && class & WORD == 0
        {
            at += length;
        }
        let start = at;
        let mut classes = 0;
        while let Some((class, length)) = class_at(run, at)
            && class & WORD != 0
        {
            classes |= class;
            at += length;
        }
        let written = &run[start..at];
        let needs_lowering = lowercase && classes & UPPER != 0;
        let text = if needs_lowering { Cow::Owned(written.to_lowercase()) } else { Cow::Borrowed(written) };
        Some(Word { hash: FixedState::default().hash_one(text.as_bytes()), text })
    })
}

fn add_up<K: Hash + Eq>(counts: impl Iterator<Item = (K, usize)>) -> Tally<K> {
    let mut tally = Tally::default();
    for (key, count) in counts {
        *tally.entry(key).or_default() += count;
    }
    tally
}

pub fn tally(text: &Text, lowercase: bool) -> Tally<Word<'_>> {
    let tally_run = |run| add_up(each_word(run, lowercase).map(|word| (word, 1)));
    text.map_runs_of_words(RUN_BYTES, tally_run, |tallies| add_up(tallies.flatten()))
}

/// The `limit` largest counts. Of equal ones, the first to appear comes first.
pub fn commonest<K>(tally: Tally<K>, limit: Option<usize>) -> Vec<(K, usize)> {
    let limit = limit.unwrap_or(usize::MAX);
    // Most counts are small, and need not be sorted.
    let mut cutoff = 0;
    if limit < tally.len() {
        let mut sizes: Vec<usize> = tally.values().copied().collect();
        let (_, first_left_out, _) = sizes.select_nth_unstable_by_key(limit, |&size| Reverse(size));
        cutoff = *first_left_out;
    }
    let mut counts: Vec<(K, usize)> = tally.into_iter().filter(|&(_, count)| count >= cutoff).collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.truncate(limit);
    counts
}

/// The commonest runs of `length` lowercased words.
pub fn ngrams(text: &Text, length: usize, limit: Option<usize>) -> Vec<(Vec<String>, usize)> {
    let words = text.map_runs_of_words(RUN_BYTES, NumberedWords::of, |runs| {
        let mut all = NumberedWords::default();
        for run in runs {
            all.append(run);
        }
        all
    });
    let starts: Vec<usize> = (0..words.sequence.len()).step_by(NGRAMS_PER_PART).collect();
    let tally_part = |&start: &usize| {
        let ngrams = words.sequence[start..].windows(length).take(NGRAMS_PER_PART);
        add_up(ngrams.map(|ngram| (ngram, 1)))
    };
    let tally = parallel::ordered(&starts, tally_part, |tallies| add_up(tallies.flatten()));
    commonest(tally, limit).into_iter().map(|(ngram, count)| (words.spell(ngram), count)).collect()
}

/// Lowercased words in order, each as its number in a vocabulary.
#[derive(Default)]
struct NumberedWords<'a> {
    vocabulary: IndexSet<Word<'a>, RandomState>,
    sequence: Vec<u32>,
}

impl<'a> NumberedWords<'a> {
    fn of(run: &'a str) -> Self {
        let mut words = Self::default();
        words.sequence = each_word(run, true).map(|word| words.number(word)).collect();
        words
    }

    fn number(&mut self, word: Word<'a>) -> u32 {
        let (number, _) = self.vocabulary.insert_full(word);
        number as u32
    }

    fn append(&mut self, later: Self) {
        let renumbered: Vec<u32> = later.vocabulary.into_iter().map(|word| self.number(word)).collect();
        self.sequence.extend(later.sequence.into_iter().map(|number| renumbered[number as usize]));
    }

    fn spell(&self, numbers: &[u32]) -> Vec<String> {
        numbers.iter().map(|&number| self.vocabulary[number as usize].text.to_string()).collect()
    }
}
