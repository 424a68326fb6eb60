//! The terms of a text: folded and stemmed words, the parts of identifiers, and pairs of characters
//! in scripts that have no spaces. A term is a hash, so the index needs no dictionary.

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub type Term = u64;

/// What the index keeps of a term. Two terms may share it, so a passage is checked against the whole term.
pub type ShortTerm = u32;

/// They are left out of a query that has other words.
const STOP_WORDS: &str = "a about an and any are as at be been by can could did do does for from had has have how i if in \
    into is it its may me must my of on or should so that the their there these they this to was we were what when where which who \
    why will with would you";

pub struct Tokenizer {
    stemmer: Stemmer,
    /// By the hash of a word as it is written.
    known: HashMap<u64, Term>,
}

fn hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

fn has_no_spaces(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

fn is_in_word(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() || c == '_' } else { c.is_alphanumeric() || is_combining_mark(c) }
}

impl Tokenizer {
    pub fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), known: HashMap::default() }
    }

    /// Gives each term with the offset of its word.
    pub fn read(&mut self, text: &str, mut emit: impl FnMut(Term, usize)) {
        for word in text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()) {
            let offset = word.as_ptr() as usize - text.as_ptr() as usize;
            if word.is_ascii() {
                self.read_word(word, &mut |term| emit(term, offset));
                continue;
            }
            let mut rest = word;
            while let Some(first) = rest.chars().next() {
                let offset = offset + word.len() - rest.len();
                let length = if has_no_spaces(first) {
                    first.len_utf8()
                } else {
                    rest.find(has_no_spaces).unwrap_or(rest.len())
                };
                if has_no_spaces(first) {
                    emit(hash(&rest[..length]), offset);
                    let next = rest[length..].chars().next().filter(|&next| has_no_spaces(next));
                    next.into_iter().for_each(|next| emit(hash(&rest[..length + next.len_utf8()]), offset));
                } else {
                    self.read_word(&rest[..length], &mut |term| emit(term, offset));
                }
                rest = &rest[length..];
            }
        }
    }

    /// The whole, and for `parseHTTPHeader` or `max_retries` also each part.
    fn read_word(&mut self, word: &str, emit: &mut impl FnMut(Term)) {
        let bytes = word.as_bytes();
        if !bytes[1..].iter().any(|&byte| byte == b'_' || byte.is_ascii_uppercase()) {
            return emit(self.term(word));
        }
        let starts_a_part = |at: usize| {
            let is_before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) && bytes[at + 1..] != *b"s";
            bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || is_before_lower)
        };
        let mut start = 0;
        for end in (1..bytes.len()).filter(|&at| bytes[at] == b'_' || starts_a_part(at)).chain([bytes.len()]) {
            let part = word[std::mem::replace(&mut start, end)..end].trim_start_matches('_');
            if !part.is_empty() && part.len() < word.len() {
                emit(self.term(part));
            }
        }
        emit(self.term(word));
    }

    fn term(&mut self, word: &str) -> Term {
        let (written, stemmer) = (hash(word), &self.stemmer);
        let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
        // Ids are most of a log's vocabulary, and are not worth remembering.
        if has_digit && word.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase()) {
            return written;
        }
        *self.known.entry(written).or_insert_with(|| {
            let folded: String = word
                .nfkd()
                .filter(|c| !matches!(c, '\u{300}'..='\u{36f}' | '_'))
                .flat_map(char::to_lowercase)
                .collect();
            // These have no accent to take off.
            let folded = [('ß', "ss"), ('ł', "l"), ('ø', "o"), ('đ', "d")]
                .iter()
                .fold(folded, |word, (letter, plain)| word.replace(*letter, plain));
            if has_digit { hash(&folded) } else { hash(&stemmer.stem(&folded)) }
        })
    }

    /// In order, and with repeats.
    pub fn read_query(&mut self, query: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        self.read(query, |term, offset| terms.push((term, offset)));
        let is_stop_word = |offset: usize| {
            let word = query[offset..].split(|c| !is_in_word(c)).next().unwrap_or_default();
            STOP_WORDS.split(' ').any(|stop| stop.eq_ignore_ascii_case(word))
        };
        let has_others = terms.iter().any(|&(_, offset)| !is_stop_word(offset));
        terms.into_iter().filter(|&(_, offset)| !(has_others && is_stop_word(offset))).map(|(term, _)| term).collect()
    }
}
