//! Finding the words that are values too, by how messages differ.
//!
//! It is cautious: "succeeded" and "failed" in one place are two events, but many words there are a value.
//! A message is a list of [`Parts`]. Each of its words stands in a [`Place`], and its [`Alternatives`] are the words
//! that other messages have there.

use std::hash::BuildHasher;
use std::iter::StepBy;
use std::ops::Range;

use foldhash::fast::{FixedState, RandomState};
use indexmap::IndexMap;

use super::header::level_of;
use super::skeleton::{MASK, is_word_byte};

pub const MASKED: &str = "\u{1}";
const UNITS: [&str; 15] = ["B", "kB", "KB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "ns", "us", "ms", "s", "sec", "min"];
/// What follows one of these is a name.
const CUES: [&str; 6] = ["user", "username", "account", "host", "hostname", "named"];
/// A word that starts so is never taken for a value: the one failure among many states is what people look for.
const FAILURES: [&str; 12] = [
    "fail",
    "denied",
    "refused",
    "reject",
    "abort",
    "crash",
    "killed",
    "timeout",
    "corrupt",
    "lost",
    "unhealthy",
    "unreachable",
];
const MAX_ROUNDS: usize = 4;
/// A word is masked only in a message that has so many words left, itself included.
const MIN_CONSTANT_WORDS: usize = 2;
/// A word's neighbours: two words before it and one after, with their separators.
const PARTS_BEFORE: usize = 4;
const PARTS_AFTER: usize = 2;
/// Different words between equal neighbours, for one that looks like a value to be one.
const SEVERAL: usize = 3;
/// Different words in one place of otherwise equal messages, for it to be a value.
const MANY: usize = 4;
/// The same, where only the neighbouring words are equal.
const VERY_MANY: usize = 8;

/// Words, and the marks and spaces between them, in turn. It starts and ends with the latter.
pub type Parts<'a> = Vec<&'a str>;

pub fn parts(message: &str) -> Parts<'_> {
    let mut parts = Vec::new();
    if message.bytes().next().is_some_and(is_word_byte) {
        parts.push("");
    }
    let mut at = 0;
    for run in message.as_bytes().chunk_by(|&a, &b| is_word_byte(a) == is_word_byte(b)) {
        let part = &message[at..at + run.len()];
        let is_a_unit = matches!(parts[..], [.., MASKED, " "]) && UNITS.contains(&part);
        parts.push(if is_a_unit { MASKED } else { part });
        at += run.len();
    }
    if parts.len().is_multiple_of(2) {
        parts.push("");
    }
    joined(parts)
}

pub fn word_indexes(parts: &[&str]) -> StepBy<Range<usize>> {
    (1..parts.len()).step_by(2)
}

pub fn word_before<'a>(parts: &[&'a str], index: usize) -> Option<&'a str> {
    index.checked_sub(2).map(|earlier| parts[earlier])
}

pub fn is_last_word(parts: &[&str], index: usize) -> bool {
    index + 2 >= parts.len()
}

/// Makes one value of several in a row, so that lists of any length are alike.
pub fn joined(parts: Parts<'_>) -> Parts<'_> {
    let mut kept: Parts<'_> = Vec::with_capacity(parts.len());
    for part in parts {
        match kept[..] {
            [.., MASKED, between] if part == MASKED && between.bytes().all(|byte| b" ,:".contains(&byte)) => {
                kept.pop();
            }
            _ => kept.push(part),
        }
    }
    kept
}

/// Where a word stands, as two keys to its alternatives.
struct Place {
    index: usize,
    /// A hash of the whole message without the word.
    message: u64,
    /// A hash of the parts around it.
    neighbours: u64,
}

/// The different words that were seen under each key, up to `VERY_MANY`.
struct Alternatives<'a>(IndexMap<u64, Vec<&'a str>, RandomState>);

impl<'a> Alternatives<'a> {
    fn of(messages: &[Parts<'a>]) -> Self {
        let mut alternatives = Self(IndexMap::default());
        for parts in messages {
            for place in places(parts) {
                alternatives.add(place.message, parts[place.index]);
                alternatives.add(place.neighbours, parts[place.index]);
            }
        }
        alternatives
    }

    fn add(&mut self, key: u64, word: &'a str) {
        let words = self.0.entry(key).or_default();
        if words.len() < VERY_MANY && !words.contains(&word) {
            words.push(word);
        }
    }

    fn under(&self, key: u64) -> &[&'a str] {
        &self.0[&key]
    }
}

/// Masks the words that turn out to be values. Messages that were alike are then equal.
pub fn generalise(messages: &mut [Parts<'_>]) {
    for _ in 0..MAX_ROUNDS {
        let alternatives = Alternatives::of(messages);
        let mut has_changed = false;
        for parts in messages.iter_mut() {
            has_changed |= mask_values(parts, &alternatives);
        }
        if !has_changed {
            break;
        }
    }
}

/// Whether it masked any.
fn mask_values(parts: &mut Parts<'_>, alternatives: &Alternatives<'_>) -> bool {
    let mut constant_words = word_indexes(parts).filter(|&index| parts[index].contains(char::is_alphabetic)).count();
    let mut has_masked = false;
    for place in places(parts) {
        let candidate = Candidate { parts, place: &place, constant_words };
        if candidate.is_value(alternatives) {
            parts[place.index] = MASKED;
            constant_words = constant_words.saturating_sub(1);
            has_masked = true;
        }
    }
    *parts = joined(std::mem::take(parts));
    has_masked
}

/// One for each word.
fn places(parts: &[&str]) -> Vec<Place> {
    let hasher = FixedState::default();
    // A sum, so that any one part can be taken out again.
    let hashes: Vec<u64> = parts.iter().enumerate().map(|numbered| hasher.hash_one(numbered)).collect();
    let sum = hashes.iter().copied().fold(0, u64::wrapping_add);
    let place = |index: usize| {
        let before = &parts[index.saturating_sub(PARTS_BEFORE)..index];
        let after = &parts[index + 1..parts.len().min(index + 1 + PARTS_AFTER)];
        Place { index, message: sum.wrapping_sub(hashes[index]), neighbours: hasher.hash_one((before, after)) }
    };
    word_indexes(parts).map(place).collect()
}

/// A word that may be a value.
struct Candidate<'a> {
    parts: &'a [&'a str],
    place: &'a Place,
    /// In its message.
    constant_words: usize,
}

impl Candidate<'_> {
    fn is_value(&self, alternatives: &Alternatives<'_>) -> bool {
        if self.must_stay() {
            return false;
        }
        let in_same_message = alternatives.under(self.place.message);
        let variants = in_same_message.len();
        let variants_between_neighbours = alternatives.under(self.place.neighbours).len();
        let word_before = word_before(self.parts, self.place.index);

        if variants > 1 && self.follows_cue() {
            return true;
        }
        if self.is_written_as_value() {
            return variants > 1 || (word_before.is_some() && variants_between_neighbours >= SEVERAL);
        }
        let has_words_to_spare = self.constant_words > MIN_CONSTANT_WORDS;
        let alternates_with_value = variants > 1 && in_same_message.iter().any(|word| word.contains(MASK as char));
        if variants == VERY_MANY || (alternates_with_value && has_words_to_spare) {
            return true;
        }
        let follows_constant = word_before.is_some_and(|word| word != MASKED);
        if self.names_a_state() || !follows_constant {
            return false;
        }
        let varies_in_message = variants >= MANY && has_words_to_spare;
        let varies_between_neighbours =
            variants_between_neighbours == VERY_MANY && !is_last_word(self.parts, self.place.index);
        varies_in_message || varies_between_neighbours
    }

    fn word(&self) -> &str {
        self.parts[self.place.index]
    }

    fn marks_before(&self) -> &str {
        self.parts[self.place.index - 1].trim_end()
    }

    fn marks_after(&self) -> &str {
        self.parts[self.place.index + 1]
    }

    fn must_stay(&self) -> bool {
        let word = self.word();
        let is_key = self.marks_after().starts_with('=') || self.marks_after().starts_with("\":");
        word == MASKED
            || is_key
            || self.constant_words < MIN_CONSTANT_WORDS
            || names_a_failure(word)
            || level_of(word).is_some()
    }

    fn follows_cue(&self) -> bool {
        let is_cue = |word: &str| CUES.iter().any(|cue| cue.eq_ignore_ascii_case(word));
        self.marks_before().is_empty() && word_before(self.parts, self.place.index).is_some_and(is_cue)
    }

    fn is_written_as_value(&self) -> bool {
        let is_assigned = self.marks_before().trim_end_matches([' ', '"', '\'', '[', '(']).ends_with('=');
        let is_quoted = self.marks_before().ends_with(['"', '\'']) && self.marks_after().starts_with(['"', '\'']);
        let is_a_name = self.word().trim_matches(['.', '-', '_']).contains(['.', '@']);
        is_assigned || is_quoted || is_a_name
    }

    fn names_a_state(&self) -> bool {
        self.word().ends_with("ed") || self.word().ends_with("ing")
    }
}

fn names_a_failure(word: &str) -> bool {
    FAILURES.iter().any(|start| word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
}

/// What must be equal for two messages to be one. A value in brackets may be empty or left out.
pub fn identity(parts: &[&str]) -> String {
    parts.concat().replace(" (\u{1})", "").replace(" ()", "").replace("<\u{1}", MASKED)
}
