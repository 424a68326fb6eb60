//! Python regexes, run by the regex crate wherever that gives Python's answer.
//!
//! A `Pattern` never guesses. It cuts text into `Segment`s, each with an `Engine` that is either
//! exact there or only narrows down the lines that `re` must judge.

mod parse;
mod tree;

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};
use tree::{Alphabet, Anchor, Node, Target};

use super::{Text, unicode};

/// A larger automaton takes longer to build than `re` is likely to search.
const MAX_WEIGHT: usize = 200_000;
/// A literal that comes more often than this does not narrow a search down.
const RARE_BYTES: usize = 1000;

/// The bits of Python's `re.RegexFlag`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flags(pub u32);

impl Flags {
    pub const IGNORECASE: Self = Self(2);
    pub const MULTILINE: Self = Self(8);
    const DOTALL: Self = Self(16);
    const VERBOSE: Self = Self(64);
    const ASCII: Self = Self(256);

    fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn from_letters(letters: &str, allowed: &str) -> Option<Self> {
        letters.chars().try_fold(Self::default(), |flags, letter| {
            let flag = match letter {
                'i' => Self::IGNORECASE,
                'm' => Self::MULTILINE,
                's' => Self::DOTALL,
                'x' => Self::VERBOSE,
                _ => Self::ASCII,
            };
            allowed.contains(letter).then_some(flags.with(flag))
        })
    }
}

pub struct Pattern {
    /// `None` if the source is not understood, and so every line is for `re`.
    tree: Option<Node>,
    is_exact: bool,
    has_boundary: bool,
    skips_ascii: bool,
    /// What every match has, in order. The first, which may be empty, is what it starts with.
    literals: Vec<String>,
    /// Compiled on first use, by line and for the whole text, for each `Alphabet`.
    regexes: [[OnceLock<Option<Regex>>; 3]; 2],
}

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
    /// Recent patterns are kept, since cells call helpers in loops.
    pub fn cached(source: &str, flags: Flags) -> Arc<Self> {
        type Recent = HashMap<(String, Flags), Arc<Pattern>>;
        static RECENT: LazyLock<Mutex<Recent>> = LazyLock::new(Mutex::default);
        let key = (source.to_owned(), flags);
        // Never waits: in a forked process, the thread that holds the lock no longer exists.
        if let Some(pattern) = RECENT.try_lock().and_then(|recent| recent.get(&key).cloned()) {
            return pattern;
        }
        let pattern = Arc::new(Self::new(source, flags));
        if let Some(mut recent) = RECENT.try_lock() {
            if recent.len() >= 64 {
                recent.clear();
            }
            recent.insert(key, pattern.clone());
        }
        pattern
    }

    fn new(source: &str, flags: Flags) -> Self {
        let parsed = parse::parse(source, flags).filter(|parsed| parsed.tree.weight() <= MAX_WEIGHT);
        let mut literals = vec![String::new()];
        parsed.iter().for_each(|parsed| parsed.tree.literals(&mut literals));
        Self {
            literals,
            is_exact: parsed.as_ref().is_some_and(|parsed| parsed.is_exact),
            has_boundary: parsed.as_ref().is_some_and(|parsed| parsed.tree.has_anchor(Anchor::Word)),
            skips_ascii: parsed.as_ref().is_some_and(|parsed| parsed.tree.needs_more_than_ascii()),
            tree: parsed.map(|parsed| parsed.tree),
            regexes: Default::default(),
        }
    }

    /// The pattern that matches just this text.
    pub fn escape(literal: &str) -> String {
        let escaped = |char: char| char.is_ascii_punctuation().then_some('\\').into_iter().chain([char]);
        literal.chars().flat_map(escaped).collect()
    }

    fn exact_tree(&self) -> Option<&Node> {
        self.tree.as_ref().filter(|_| self.is_exact)
    }

    /// The most steps for one byte of text, or `None` if `re` is needed, which has no such bound.
    pub fn cost_per_byte(&self) -> Option<usize> {
        self.exact_tree().map(Node::weight)
    }

    /// Whether an exact engine also gives Python's spans for these groups.
    pub fn has_exact_spans(&self, groups: &[usize]) -> bool {
        self.exact_tree().is_some_and(|tree| {
            !tree.can_be_empty() && !tree.repeats_empty() && (groups == [0] || !tree.repeats_capture())
        })
    }

    pub fn can_match_empty_text(&self) -> bool {
        self.tree.as_ref().is_some_and(Node::can_be_empty)
    }

    /// Whether the matches in a whole text are just the matches in each of its lines.
    pub fn keeps_to_lines(&self) -> bool {
        self.tree.as_ref().is_some_and(|tree| !tree.can_be_empty() && tree.keeps_to_lines())
    }

    /// A regex that gives Python's matches on `text` as a whole, if there is one.
    pub fn across_lines(&self, text: &Text, groups: &[usize]) -> Option<&Regex> {
        let is_ascii = text.len() == text.char_count();
        if !self.has_exact_spans(groups)
            || self.exact_tree()?.has_anchor(Anchor::LastLineEnd)
            || (self.has_boundary && !is_ascii)
        {
            return None;
        }
        let alphabet = if is_ascii { Alphabet::Ascii } else { Alphabet::AnyWithoutBoundaries };
        self.regex(Target { by_line: false, alphabet })
    }

    /// A regex that has a match wherever one starts in a whole text, and perhaps elsewhere.
    pub fn widened_across_lines(&self) -> Option<&Regex> {
        self.tree.as_ref().filter(|tree| !tree.can_be_empty())?;
        self.regex(Target { by_line: false, alphabet: Alphabet::AnyWithoutBoundaries })
    }

    /// What every match starts with. The regex crate does not skip ahead to it before `(?s).*?`.
    pub fn lead(&self) -> &str {
        &self.literals[0]
    }

    /// The parts of a run of whole lines that may hold a match, in order.
    pub fn segments(&self, text: &Text, lines: Range<usize>) -> Vec<Segment<'_>> {
        // The regex crate looks for a literal first, but not behind `^.*` or on either side of a line that needs `\b`.
        let longest = self.literals.iter().max_by_key(|literal| literal.len()).filter(|literal| literal.len() >= 3);
        let Some(finder) =
            longest.filter(|&literal| self.has_boundary || literal != self.lead()).map(memchr::memmem::Finder::new)
        else {
            return self.segments_by_alphabet(text, lines);
        };
        let (content, mut segments, mut start, mut hits) = (text.as_str(), Vec::new(), lines.start, 0);
        while let Some(at) = content.as_bytes().get(start..lines.end).and_then(|rest| finder.find(rest)) {
            let mut part = line_around(content, &(start..lines.end), start + at);
            hits += 1;
            if hits * RARE_BYTES > part.start - lines.start + 8 * RARE_BYTES {
                part.end = lines.end;
            }
            start = part.end + 1;
            segments.extend(self.segments_by_alphabet(text, part));
        }
        segments
    }

    fn segments_by_alphabet(&self, text: &Text, lines: Range<usize>) -> Vec<Segment<'_>> {
        let plain = |bytes: Range<usize>| (!self.skips_ascii).then(|| self.segment(bytes, Alphabet::Ascii));
        if text.is_ascii_around(&lines) {
            return Vec::from_iter(plain(lines));
        }
        let needs_boundary = self.has_boundary && self.is_exact;
        if !needs_boundary && (!self.skips_ascii || !text.is_mostly_ascii_around(&lines)) {
            return vec![self.segment(lines, Alphabet::AnyWithoutBoundaries)];
        }
        // The Unicode `\b` is many times slower, so only lines that need it and may match get it.
        let content = text.as_str();
        let filter = self.regex(Target { by_line: true, alphabet: Alphabet::AnyWithoutBoundaries });
        let mut segments = Vec::new();
        let mut start = lines.start;
        while start <= lines.end {
            let ascii = encoding_rs::Encoding::ascii_valid_up_to(&content.as_bytes()[start..lines.end]);
            if start + ascii == lines.end {
                segments.extend(plain(start..lines.end));
                break;
            }
            let line = line_around(content, &(start..lines.end), start + ascii);
            if line.start > start {
                segments.extend(plain(start..line.start - 1));
            }
            if !needs_boundary {
                start = line.end + 1;
                segments.push(self.segment(line, Alphabet::AnyWithoutBoundaries));
                continue;
            }
            let candidate = filter.map_or(Some(0), |filter| filter.shortest_match(&content[line.start..lines.end]));
            let Some(line) = candidate.map(|end| line_around(content, &(line.start..lines.end), line.start + end))
            else {
                break;
            };
            start = line.end + 1;
            segments.push(match &content[line.clone()] {
                words if words.is_ascii() => self.segment(line, Alphabet::Ascii),
                words if unicode::has_disputed(words) => Segment { bytes: line, engine: Engine::None },
                _ => self.segment(line, Alphabet::Undisputed),
            });
        }
        segments
    }

    fn segment(&self, bytes: Range<usize>, alphabet: Alphabet) -> Segment<'_> {
        let engine = match self.regex(Target { by_line: true, alphabet }) {
            Some(regex) if self.is_exact => Engine::Exact(regex),
            Some(regex) => Engine::Filter(regex),
            None => Engine::None,
        };
        Segment { bytes, engine }
    }

    fn regex(&self, target: Target) -> Option<&Regex> {
        let compile = || {
            let mut spelling = String::new();
            self.tree.as_ref()?.spell(target, &mut spelling);
            RegexBuilder::new(&spelling).size_limit(32 << 20).dfa_size_limit(16 << 20).build().ok()
        };
        self.regexes[usize::from(target.by_line)][target.alphabet as usize].get_or_init(compile).as_ref()
    }
}

/// The line of the run `lines` that holds the byte `at`, without its LF.
pub fn line_around(content: &str, lines: &Range<usize>, at: usize) -> Range<usize> {
    let bytes = content.as_bytes();
    let start = memchr::memrchr(b'\n', &bytes[lines.start..at]).map_or(lines.start, |lf| lines.start + lf + 1);
    start..memchr::memchr(b'\n', &bytes[at..lines.end]).map_or(lines.end, |lf| at + lf)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_exact(source: &str) -> bool {
        Pattern::new(source, Flags::default()).cost_per_byte().is_some()
    }

    #[test]
    fn everyday_patterns_need_no_python() {
        for source in [r"\bERROR\b", r"(?i)time ?out", r"^\d{4}-\d\d$", r"[]a-]{,3}", r"a{b}\<", r"(?P<id>\w+?)|x"] {
            assert!(is_exact(source), "{source}");
        }
    }

    #[test]
    fn backtracking_and_mistakes_are_left_to_python() {
        for source in [r"a(?=b)", r"(a)\1", r"a*+", r"(?>a)", r"(", r"a**", r"\q", r"[z-a]", r"a(?i)", r"^*"] {
            assert!(!is_exact(source), "{source}");
        }
    }

    proptest! {
        #[test]
        fn any_source_parses_to_something_that_compiles(source in r"[ab\\()\[\]{}|?*+^$.,12:<>=!Pix#é -]{0,12}") {
            let pattern = Pattern::new(&source, Flags::default());
            let target = Target { by_line: true, alphabet: Alphabet::Ascii };
            prop_assert_eq!(pattern.regex(target).is_some(), pattern.tree.is_some());
        }
    }
}
