//! The vocabulary of a text. A word is a run of what Python's `\w` matches.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::Text;
use super::unicode::is_word;

/// Counts, in order of first appearance.
pub type Tally<K> = IndexMap<K, usize, RandomState>;

fn each_word(piece: &str, lowercase: bool) -> impl Iterator<Item = Cow<'_, str>> {
    piece.split(|char| !is_word(char)).filter(|word| !word.is_empty()).map(move |word| {
        let may_change = || word.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii());
        if lowercase && may_change() { Cow::Owned(word.to_lowercase()) } else { Cow::Borrowed(word) }
    })
}

fn add_up<K: Hash + Eq>(counts: impl Iterator<Item = (K, usize)>) -> Tally<K> {
    let mut tally = Tally::default();
    for (key, count) in counts {
        *tally.entry(key).or_default() += count;
    }
    tally
}

pub fn tally(text: &Text, lowercase: bool) -> Tally<Cow<'_, str>> {
    let tally_piece = |piece| add_up(each_word(piece, lowercase).map(|word| (word, 1)));
    text.map_pieces(tally_piece, |tallies| add_up(tallies.flatten()))
}

/// The `limit` largest counts. Of equal ones, the first to appear comes first.
pub fn commonest<K>(tally: Tally<K>, limit: Option<usize>) -> Vec<(K, usize)> {
    let mut counts: Vec<(K, usize)> = tally.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.truncate(limit.unwrap_or(usize::MAX));
    counts
}

/// The commonest runs of `length` lowercased words.
pub fn ngrams(text: &Text, length: usize, limit: Option<usize>) -> Vec<(Vec<String>, usize)> {
    type Vocabulary<'a> = IndexSet<Cow<'a, str>, RandomState>;
    let number_words = |piece| {
        let mut local = Vocabulary::default();
        let numbers: Vec<usize> = each_word(piece, true).map(|word| local.insert_full(word).0).collect();
        (local, numbers)
    };
    let mut vocabulary = Vocabulary::default();
    let mut sequence: Vec<u32> = Vec::new();
    text.map_pieces(number_words, |pieces| {
        for (local, numbers) in pieces {
            let global: Vec<u32> = local.into_iter().map(|word| vocabulary.insert_full(word).0 as u32).collect();
            sequence.extend(numbers.into_iter().map(|number| global[number]));
        }
    });
    let spell = |run: &[u32]| run.iter().map(|&number| vocabulary[number as usize].to_string()).collect();
    let runs = add_up(sequence.windows(length).map(|run| (run, 1)));
    commonest(runs, limit).into_iter().map(|(run, count)| (spell(run), count)).collect()
}
