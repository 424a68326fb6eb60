//! Finding the words that are values too, by how messages differ.
//!
//! It is cautious: "succeeded" and "failed" in one place are two events, but many words there are a value.

use std::hash::BuildHasher;

use foldhash::fast::{FixedState, RandomState};
use indexmap::IndexMap;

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
const ROUNDS: usize = 4;
/// Different words in one place of otherwise equal messages, for it to be a value.
const MANY: usize = 4;
/// The same, where only the neighbouring words are equal.
const VERY_MANY: usize = 8;

/// Words, and the marks and spaces between them, in turn. It starts and ends with the latter.
pub type Parts<'a> = Vec<&'a str>;

pub fn parts(message: &str) -> Parts<'_> {
    let (mut parts, mut at) = (Vec::new(), 0);
    for run in message.as_bytes().chunk_by(|&a, &b| is_word_byte(a) == is_word_byte(b)) {
        parts.extend((at == 0 && is_word_byte(run[0])).then_some(""));
        let part = &message[at..at + run.len()];
        let is_a_unit = matches!(parts[..], [.., MASKED, " "]) && UNITS.contains(&part);
        parts.push(if is_a_unit { MASKED } else { part });
        at += run.len();
    }
    parts.extend((parts.len() % 2 == 0).then_some(""));
    joined(parts)
}

/// Makes one value of several in a row, so that lists of any length are alike.
pub fn joined(parts: Parts<'_>) -> Parts<'_> {
    let mut kept: Parts<'_> = Vec::with_capacity(parts.len());
    for part in parts {
        match kept[..] {
            [.., MASKED, between] if part == MASKED && between.bytes().all(|byte| b" ,:".contains(&byte)) => {
                _ = kept.pop()
            }
            _ => kept.push(part),
        }
    }
    kept
}

/// The different words that were seen in one place.
#[derive(Default)]
struct Slot<'a> {
    words: Vec<&'a str>,
}

impl<'a> Slot<'a> {
    fn add(&mut self, word: &'a str) {
        if self.words.len() < VERY_MANY && !self.words.contains(&word) {
            self.words.push(word);
        }
    }
}

/// Masks the words that turn out to be values. Messages that were alike are then equal.
pub fn generalise(messages: &mut [Parts<'_>]) {
    for _ in 0..ROUNDS {
        let mut slots: IndexMap<u64, Slot<'_>, RandomState> = IndexMap::default();
        for parts in messages.iter() {
            for (index, keys) in places(parts) {
                keys.into_iter().for_each(|key| slots.entry(key).or_default().add(parts[index]));
            }
        }
        let mut has_changed = false;
        for parts in messages.iter_mut() {
            let mut constants =
                parts.iter().skip(1).step_by(2).filter(|word| word.contains(char::is_alphabetic)).count();
            for (index, [whole, near]) in places(parts) {
                if parts[index] != MASKED
                    && is_value(parts, index, constants, &slots[&whole].words, &slots[&near].words)
                {
                    (parts[index], constants, has_changed) = (MASKED, constants.saturating_sub(1), true);
                }
            }
            *parts = joined(std::mem::take(parts));
        }
        if !has_changed {
            break;
        }
    }
}

/// For each word: its index, a hash of the whole message without it, and one of its neighbours.
fn places(parts: &[&str]) -> Vec<(usize, [u64; 2])> {
    let state = FixedState::default();
    let terms: Vec<u64> = parts.iter().enumerate().map(|part| state.hash_one(part)).collect();
    let sum = terms.iter().fold(0u64, |sum, &term| sum.wrapping_add(term));
    let place = |index: usize| {
        let near = (&parts[index.saturating_sub(4)..index], &parts[index + 1..parts.len().min(index + 3)]);
        (index, [sum.wrapping_sub(terms[index]), state.hash_one(near)])
    };
    (1..parts.len()).step_by(2).map(place).collect()
}

fn is_value(parts: &[&str], index: usize, constants: usize, in_same_message: &[&str], in_same_place: &[&str]) -> bool {
    let (word, before, after) = (parts[index], parts[index - 1].trim_end(), parts[index + 1]);
    let is_key = after.starts_with('=') || after.starts_with("\":");
    let is_failure =
        FAILURES.iter().any(|start| word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)));
    if is_key || is_failure || constants < 2 || super::level_of(word).is_some() {
        return false;
    }
    let is_assigned = before.trim_end_matches([' ', '"', '\'', '[', '(']).ends_with('=');
    let is_quoted = before.ends_with(['"', '\'']) && after.starts_with(['"', '\'']);
    let is_a_name = word.trim_matches(['.', '-', '_']).contains(['.', '@']);
    let has_a_value =
        in_same_message.contains(&MASKED) || in_same_message.iter().any(|word| word.contains(MASK as char));
    let has_word_before = index >= 3 && parts[index - 2] != MASKED;
    match in_same_message.len() {
        2.. if has_word_before
            && before.is_empty()
            && CUES.iter().any(|cue| cue.eq_ignore_ascii_case(parts[index - 2])) =>
        {
            true
        }
        _ if is_assigned || is_quoted || is_a_name => {
            in_same_message.len() > 1 || (index >= 3 && in_same_place.len() > 2)
        }
        2.. if has_a_value && constants > 2 => true,
        // Such words name states.
        ..VERY_MANY if word.ends_with("ed") || word.ends_with("ing") => false,
        MANY.. if constants > 2 && (has_word_before || in_same_message.len() == VERY_MANY) => true,
        VERY_MANY => true,
        _ => has_word_before && in_same_place.len() == VERY_MANY && index + 2 < parts.len(),
    }
}

/// What must be equal for two messages to be one. A value in brackets may be empty or left out.
pub fn identity(parts: &[&str]) -> String {
    parts.concat().replace(" (\u{1})", "").replace(" ()", "").replace("<\u{1}", MASKED)
}
