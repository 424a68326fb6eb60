//! Python regexes, run by the regex crate wherever that gives Python's answer.
//!
//! A `Pattern` never guesses. It cuts text into `Segment`s, each with an `Engine` that is either
//! exact there or only narrows down the lines that `re` must judge.

mod parse;
mod segments;
mod tree;

use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};
pub use segments::{Engine, MIN_LITERAL_BYTES, Segment, line_around};
use tree::{Alphabet, Anchor, Node, Target};

use super::Text;

/// A larger automaton takes longer to build than `re` is likely to search.
const MAX_WEIGHT: usize = 200_000;
/// The memory that the regex crate may use for one compiled pattern, and for the states that it builds as it runs.
const MAX_COMPILED_BYTES: usize = 32 << 20;
const MAX_DFA_BYTES: usize = 16 << 20;
const MAX_CACHED_PATTERNS: usize = 64;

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

    /// `None` if a letter is not among those `allowed`.
    fn from_letters(letters: &str, allowed: &str) -> Option<Self> {
        let mut flags = Self::default();
        for letter in letters.chars() {
            if !allowed.contains(letter) {
                return None;
            }
            flags = flags.with(match letter {
                'a' => Self::ASCII,
                'i' => Self::IGNORECASE,
                'm' => Self::MULTILINE,
                's' => Self::DOTALL,
                'x' => Self::VERBOSE,
                _ => return None,
            });
        }
        Some(flags)
    }
}

pub struct Pattern {
    /// `None` if the source is not understood, and so every line is for `re`.
    tree: Option<Node>,
    /// Whether the tree matches just what the source does.
    is_exact: bool,
    /// Whether it has a Unicode `\b`.
    has_boundary: bool,
    /// Whether every match has a character beyond ASCII.
    skips_ascii: bool,
    /// What every match has, in order. The first, which may be empty, is what it starts with.
    literals: Vec<String>,
    /// Compiled on first use, by line and for the whole text, for each `Alphabet`.
    regexes: [[OnceLock<Option<Regex>>; 3]; 2],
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
            if recent.len() >= MAX_CACHED_PATTERNS {
                recent.clear();
            }
            recent.insert(key, pattern.clone());
        }
        pattern
    }

    fn new(source: &str, flags: Flags) -> Self {
        let parsed = parse::parse(source, flags).filter(|parsed| parsed.tree.weight() <= MAX_WEIGHT);
        let is_exact = parsed.as_ref().is_some_and(|parsed| parsed.is_exact);
        let tree = parsed.map(|parsed| parsed.tree);
        let mut literals = vec![String::new()];
        if let Some(tree) = &tree {
            tree.literals(&mut literals);
        }
        Self {
            is_exact,
            has_boundary: tree.as_ref().is_some_and(|tree| tree.has_anchor(Anchor::Word)),
            skips_ascii: tree.as_ref().is_some_and(Node::needs_more_than_ascii),
            tree,
            literals,
            regexes: Default::default(),
        }
    }

    /// The pattern that matches just this text.
    pub fn escape(literal: &str) -> String {
        let mut escaped = String::with_capacity(literal.len());
        for char in literal.chars() {
            if char.is_ascii_punctuation() {
                escaped.push('\\');
            }
            escaped.push(char);
        }
        escaped
    }

    fn exact_tree(&self) -> Option<&Node> {
        if self.is_exact { self.tree.as_ref() } else { None }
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
        if self.can_match_empty_text() {
            return None;
        }
        self.regex(Target { by_line: false, alphabet: Alphabet::AnyWithoutBoundaries })
    }

    /// What every match starts with. The regex crate does not skip ahead to it before `(?s).*?`.
    pub fn lead(&self) -> &str {
        &self.literals[0]
    }

    fn regex(&self, target: Target) -> Option<&Regex> {
        let compile = || {
            let mut spelling = String::new();
            self.tree.as_ref()?.spell(target, &mut spelling);
            RegexBuilder::new(&spelling).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_DFA_BYTES).build().ok()
        };
        self.regexes[usize::from(target.by_line)][target.alphabet as usize].get_or_init(compile).as_ref()
    }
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
