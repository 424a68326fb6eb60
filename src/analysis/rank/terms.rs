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
const STOP_WORDS: &str = "a about an and any are as at be been by can could did do does for from had has have how i if \
    in into is it its may me must my of on or should so that the their there these they this to was we were what when \
    where which who why will with would you";

/// Letters that have no accent to take off, and what is typed for them.
const PLAIN_SPELLINGS: [(char, &str); 4] = [('ß', "ss"), ('ł', "l"), ('ø', "o"), ('đ', "d")];

pub struct Tokenizer {
    stemmer: Stemmer,
    /// By the hash of a word as it is written.
    known: HashMap<u64, Term>,
}

fn hash(text: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

/// Whether its script puts no spaces between words.
fn has_no_spaces(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{109f}' // Thai, Lao, Tibetan and Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3040}'..='\u{9fff}' // kana and Han
        | '\u{ac00}'..='\u{d7af}' // Hangul
        | '\u{f900}'..='\u{faff}' // Han, for compatibility
        | '\u{20000}'..='\u{323af}' // rare Han
    )
}

fn is_in_word(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphanumeric() || c == '_' } else { c.is_alphanumeric() || is_combining_mark(c) }
}

/// The classes of bytes that may be in a word, as bits. Most words need only one look at each byte.
const LOWERCASE: u8 = 1;
const DIGIT: u8 = 2;
const MAY_START_PART: u8 = 4;
const WIDE: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' => LOWERCASE,
            b'0'..=b'9' => DIGIT,
            b'A'..=b'Z' | b'_' => MAY_START_PART,
            0x80.. => WIDE,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// How many of the first bytes may be in a word, and the classes among them.
fn leading_run(bytes: &[u8]) -> (usize, u8) {
    let mut classes = 0;
    for (length, &byte) in bytes.iter().enumerate() {
        match CLASSES[usize::from(byte)] {
            0 => return (length, classes),
            class => classes |= class,
        }
    }
    (bytes.len(), classes)
}

impl Tokenizer {
    pub fn new() -> Self {
        Self { stemmer: Stemmer::create(Algorithm::English), known: HashMap::default() }
    }

    /// Gives each term with the offset of its word.
    pub fn read(&mut self, text: &str, mut emit: impl FnMut(Term, usize)) {
        let mut start = 0;
        while start < text.len() {
            let (length, classes) = leading_run(&text.as_bytes()[start..]);
            let run = &text[start..start + length];
            if classes & WIDE != 0 {
                self.read_wide_run(run, start, &mut emit);
            } else if classes & MAY_START_PART != 0 {
                self.read_word(run, &mut |term| emit(term, start));
            } else if classes & DIGIT != 0 {
                emit(hash(run), start);
            } else if length > 0 {
                emit(self.term(run), start);
            }
            // The byte that ended the run is ASCII.
            start += length + 1;
        }
    }

    /// Beyond ASCII, only the characters tell where the words are.
    fn read_wide_run(&mut self, run: &str, run_offset: usize, emit: &mut impl FnMut(Term, usize)) {
        for word in run.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()) {
            let offset = run_offset + (word.as_ptr() as usize - run.as_ptr() as usize);
            self.read_mixed_scripts(word, offset, emit);
        }
    }

    /// In a script without spaces, each character is a term, and so is each pair. What lies between is a word.
    fn read_mixed_scripts(&mut self, word: &str, word_offset: usize, emit: &mut impl FnMut(Term, usize)) {
        let mut rest = word;
        while let Some(first) = rest.chars().next() {
            let offset = word_offset + word.len() - rest.len();
            if has_no_spaces(first) {
                let (single, later) = rest.split_at(first.len_utf8());
                emit(hash(single), offset);
                if let Some(next) = later.chars().next()
                    && has_no_spaces(next)
                {
                    emit(hash(&rest[..single.len() + next.len_utf8()]), offset);
                }
                rest = later;
            } else {
                let (spaced, later) = rest.split_at(rest.find(has_no_spaces).unwrap_or(rest.len()));
                self.read_word(spaced, &mut |term| emit(term, offset));
                rest = later;
            }
        }
    }

    /// The whole, and for `parseHTTPHeader` or `max_retries` also each part.
    fn read_word(&mut self, word: &str, emit: &mut impl FnMut(Term)) {
        let bytes = word.as_bytes();
        let may_have_parts = bytes[1..].iter().any(|&byte| byte == b'_' || byte.is_ascii_uppercase());
        if may_have_parts {
            let ends = (1..bytes.len()).filter(|&at| starts_a_part(bytes, at)).chain([bytes.len()]);
            let mut start = 0;
            for end in ends {
                let part = word[start..end].trim_start_matches('_');
                if !part.is_empty() && part.len() < word.len() {
                    emit(self.term(part));
                }
                start = end;
            }
        }
        emit(self.term(word));
    }

    fn term(&mut self, word: &str) -> Term {
        let written = hash(word);
        let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
        // Ids are most of a log's vocabulary, and are not worth remembering.
        if has_digit && word.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase()) {
            return written;
        }
        *self.known.entry(written).or_insert_with(|| {
            let folded = fold(word);
            if has_digit { hash(&folded) } else { hash(&self.stemmer.stem(&folded)) }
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
        let has_other_words = terms.iter().any(|&(_, offset)| !is_stop_word(offset));
        if has_other_words {
            terms.retain(|&(_, offset)| !is_stop_word(offset));
        }
        terms.into_iter().map(|(term, _)| term).collect()
    }
}

/// Whether a part of an identifier starts at this byte, which is not its first.
fn starts_a_part(word: &[u8], at: usize) -> bool {
    if !word[at].is_ascii_uppercase() {
        return word[at] == b'_';
    }
    let after = &word[at + 1..];
    // The `s` of `URLs` is a plural, not the rest of a word.
    let is_before_lowercase = after.first().is_some_and(u8::is_ascii_lowercase) && after != b"s";
    word[at - 1].is_ascii_lowercase() || is_before_lowercase
}

/// In lower case, and without accents or underscores.
fn fold(word: &str) -> String {
    let is_accent = |c: char| matches!(c, '\u{300}'..='\u{36f}');
    let letters = word.nfkd().filter(|&c| !is_accent(c) && c != '_');
    let mut folded: String = letters.flat_map(char::to_lowercase).collect();
    for (letter, plain) in PLAIN_SPELLINGS {
        folded = folded.replace(letter, plain);
    }
    folded
}
