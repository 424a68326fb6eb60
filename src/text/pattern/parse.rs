//! Python's regex syntax. The regex crate's own parser reads `a*+`, `\<`, `[a&&b]` and `{,3}`
//! differently, without an error, so it never sees a user's pattern.
//!
//! Whatever is wrong, rare or in doubt gives `None`, and `re` then has the last word.

use regex_syntax::hir::ClassUnicode;

use super::Flags;
use super::tree::{Anchor, Node, Side};
use crate::text::unicode::{self, span};

const MAX_DEPTH: usize = 30;
/// The flags that may open a pattern, and those that a group may set or clear.
const GLOBAL_FLAGS: &str = "aimsx";
const GROUP_FLAGS: &str = "imsx";

/// How these ignore case depends on Python's release: the letters past the 16-bit range, and a few others.
const FIRST_WIDE_CHAR: char = '\u{10000}';
const LAST_CASED_CHAR: char = '\u{1e943}';
const UNSETTLED_LETTERS: [char; 6] = ['\u{390}', '\u{1fd3}', '\u{3b0}', '\u{1fe3}', '\u{fb05}', '\u{fb06}'];

pub struct Parsed {
    pub tree: Node,
    /// If false, parts that need backtracking were widened: the tree matches more than the pattern.
    pub is_exact: bool,
}

pub fn parse(source: &str, flags: Flags) -> Option<Parsed> {
    let mut parser = Parser { rest: source, flags, depth: 0, names: Vec::new(), is_exact: true };
    parser.global_flags();
    let mut tree = parser.choice()?;
    if !parser.rest.is_empty() {
        return None;
    }
    tree.match_outer_look(Side::Behind);
    tree.match_outer_look(Side::Ahead);
    Some(Parsed { tree, is_exact: parser.is_exact })
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    depth: usize,
    names: Vec<&'a str>,
    is_exact: bool,
}

/// What stands between square brackets, or after a backslash.
enum Member {
    Char(char),
    Category(ClassUnicode),
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<char> {
        let char = self.rest.chars().next()?;
        self.rest = &self.rest[char.len_utf8()..];
        Some(char)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn until(&mut self, end: char) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    /// Such as `(?i)`, at the start.
    fn global_flags(&mut self) {
        while let Some(opened) = self.rest.strip_prefix("(?")
            && let Some((letters, rest)) = opened.split_once(')')
            && let Some(flags) = Flags::from_letters(letters, GLOBAL_FLAGS)
        {
            self.flags = self.flags.with(flags);
            self.rest = rest;
        }
    }

    fn choice(&mut self) -> Option<Node> {
        let mut branches = vec![self.sequence()?];
        while self.eat("|") {
            branches.push(self.sequence()?);
        }
        Some(Node::Choice(branches))
    }

    fn sequence(&mut self) -> Option<Node> {
        let mut nodes = Vec::new();
        loop {
            if self.flags.has(Flags::VERBOSE) {
                self.skip_layout()?;
            }
            if self.rest.is_empty() || self.rest.starts_with(['|', ')']) {
                return Some(Node::Sequence(nodes));
            }
            let node = match self.quantifier() {
                Some((min, max)) => self.repeat(nodes.pop()?, min, max)?,
                None => self.atom()?,
            };
            nodes.push(node);
        }
    }

    fn skip_layout(&mut self) -> Option<()> {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r', '\x0b', '\x0c']);
            if !self.eat("#") {
                return Some(());
            }
            let comment = self.until('\n').unwrap_or_else(|| std::mem::take(&mut self.rest));
            // To Python, a backslash can carry a comment over its line end.
            if comment.ends_with('\\') {
                return None;
            }
        }
    }

    /// The least and the most repeats.
    fn quantifier(&mut self) -> Option<(usize, Option<usize>)> {
        for (sign, bounds) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(sign) {
                return Some(bounds);
            }
        }
        self.count_in_braces()
    }

    /// A brace that does not open a count is an ordinary character.
    fn count_in_braces(&mut self) -> Option<(usize, Option<usize>)> {
        let opened = self.rest.strip_prefix('{')?;
        let (inside, rest) = opened.split_at(opened.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let rest = rest.strip_prefix('}')?;
        let (min, max) = inside.split_once(',').unwrap_or((inside, inside));
        if inside.is_empty() || !min.bytes().chain(max.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        self.rest = rest;
        let number = |digits: &str| (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX));
        Some((number(min).unwrap_or(0), number(max)))
    }

    fn repeat(&mut self, body: Node, min: usize, max: Option<usize>) -> Option<Node> {
        if matches!(body, Node::Anchor(_) | Node::Repeat { .. }) || max.is_some_and(|max| max < min) {
            return None;
        }
        let lazy = self.eat("?");
        let is_possessive = !lazy && self.eat("+");
        if is_possessive {
            self.is_exact = false;
        }
        Some(Node::Repeat { body: Box::new(body), min, max, lazy })
    }

    fn atom(&mut self) -> Option<Node> {
        let multiline = self.flags.has(Flags::MULTILINE);
        Some(match self.next()? {
            '(' => self.group()?,
            '[' => Node::Class(self.class()?),
            '^' => Node::Anchor(if multiline { Anchor::LineStart } else { Anchor::TextStart }),
            '$' => Node::Anchor(if multiline { Anchor::LineEnd } else { Anchor::LastLineEnd }),
            '.' if self.flags.has(Flags::DOTALL) => Node::Class(span('\0', char::MAX)),
            '.' => Node::Class(negated(span('\n', '\n'))),
            '\\' => self.escape()?,
            char => Node::Class(self.cased(span(char, char))?),
        })
    }

    fn group(&mut self) -> Option<Node> {
        let outer = self.flags;
        if !self.eat("?") {
            return Some(Node::Capture(Box::new(self.group_body(outer)?)));
        }
        if self.eat("P<") {
            let name = self.until('>')?;
            if !is_group_name(name) || self.names.contains(&name) {
                return None;
            }
            self.names.push(name);
            return Some(Node::Capture(Box::new(self.group_body(outer)?)));
        }
        if self.eat("P=") {
            self.until(')')?;
            return Some(self.backreference());
        }
        let lookarounds = [("=", Some(Side::Ahead)), ("<=", Some(Side::Behind)), ("!", None), ("<!", None)];
        if let Some((_, side)) = lookarounds.into_iter().find(|(opening, _)| self.eat(opening)) {
            let body = Box::new(self.group_body(outer)?);
            return Some(self.widened(vec![Node::Look { body, side, is_matched: false }]));
        }
        if self.eat(">") {
            let atomic = self.group_body(outer)?;
            return Some(self.widened(vec![atomic]));
        }
        self.group_with_flags()
    }

    /// Such as `(?i-s:…)`, or `(?:…)`.
    fn group_with_flags(&mut self) -> Option<Node> {
        let letters = self.until(':')?;
        let (on, off) = letters.split_once('-').unwrap_or((letters, ""));
        if letters.ends_with('-') || on.chars().any(|letter| off.contains(letter)) {
            return None;
        }
        let set = Flags::from_letters(on, GROUP_FLAGS)?;
        let cleared = Flags::from_letters(off, GROUP_FLAGS)?;
        self.group_body(self.flags.with(set).without(cleared))
    }

    fn group_body(&mut self, flags: Flags) -> Option<Node> {
        if self.depth >= MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let outer = std::mem::replace(&mut self.flags, flags);
        let body = self.choice()?;
        self.flags = outer;
        self.depth -= 1;
        self.eat(")").then_some(body)
    }

    /// Nodes that stand in for syntax which the regex crate lacks, and match more than it does.
    fn widened(&mut self, nodes: Vec<Node>) -> Node {
        self.is_exact = false;
        Node::Sequence(nodes)
    }

    fn backreference(&mut self) -> Node {
        let anything = Box::new(Node::Class(span('\0', char::MAX)));
        self.widened(vec![Node::Repeat { body: anything, min: 0, max: None, lazy: true }])
    }

    fn escape(&mut self) -> Option<Node> {
        Some(match self.next()? {
            'A' => Node::Anchor(Anchor::TextStart),
            'Z' => Node::Anchor(Anchor::TextEnd),
            'b' if self.flags.has(Flags::ASCII) => Node::Anchor(Anchor::AsciiWord),
            'b' => Node::Anchor(Anchor::Word),
            // Python's versions disagree on whether it matches an empty line.
            'B' => self.widened(Vec::new()),
            '1'..='9' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => self.backreference(),
            letter => match self.escaped_member(letter)? {
                Member::Char(char) => Node::Class(self.cased(span(char, char))?),
                Member::Category(class) => Node::Class(class),
            },
        })
    }

    fn escaped_member(&mut self, letter: char) -> Option<Member> {
        Some(Member::Char(match letter {
            'd' | 's' | 'w' => return Some(Member::Category(self.category(letter))),
            'D' | 'S' | 'W' => return Some(Member::Category(negated(self.category(letter.to_ascii_lowercase())))),
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'x' => self.hex(2)?,
            'u' => self.hex(4)?,
            'U' => self.hex(8)?,
            _ if letter.is_ascii_alphanumeric() => return None,
            _ => letter,
        }))
    }

    fn hex(&mut self, length: usize) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(length)?;
        if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?)
    }

    fn category(&self, letter: char) -> ClassUnicode {
        match (letter, self.flags.has(Flags::ASCII)) {
            ('d', true) => span('0', '9'),
            ('d', false) => unicode::DIGIT.clone(),
            ('s', true) => unicode::class(r"[ \t-\r]"),
            ('s', false) => unicode::SPACE.clone(),
            (_, true) => unicode::class("[0-9A-Za-z_]"),
            (_, false) => unicode::WORD.clone(),
        }
    }

    fn class(&mut self) -> Option<ClassUnicode> {
        let is_negated = self.eat("^");
        let mut chars = ClassUnicode::empty();
        let mut categories = ClassUnicode::empty();
        // The first member may be a `]`.
        loop {
            let member = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            match (member, is_range) {
                (Member::Category(category), false) => categories.union(&category),
                (Member::Char(char), false) => chars.union(&span(char, char)),
                (Member::Char(first), true) => match self.member()? {
                    Member::Char(last) if first <= last => chars.union(&span(first, last)),
                    _ => return None,
                },
                (Member::Category(_), true) => return None,
            }
            if self.eat("]") {
                categories.union(&self.cased(chars)?);
                return Some(if is_negated { negated(categories) } else { categories });
            }
        }
    }

    fn member(&mut self) -> Option<Member> {
        match self.next()? {
            '\\' => self.next().and_then(|letter| self.escaped_member(letter)),
            char => Some(Member::Char(char)),
        }
    }

    /// The class as the flags make it match.
    fn cased(&self, class: ClassUnicode) -> Option<ClassUnicode> {
        if !self.flags.has(Flags::IGNORECASE) {
            return Some(class);
        }
        if has_unsettled_case(&class) {
            return None;
        }
        Some(unicode::in_any_case(class, self.flags.has(Flags::ASCII)))
    }
}

fn negated(class: ClassUnicode) -> ClassUnicode {
    let mut rest = span('\0', char::MAX);
    rest.difference(&class);
    rest
}

fn is_group_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn has_unsettled_case(class: &ClassUnicode) -> bool {
    let has_wide_letter = class.iter().any(|range| range.end() >= FIRST_WIDE_CHAR && range.start() <= LAST_CASED_CHAR);
    has_wide_letter || UNSETTLED_LETTERS.iter().any(|&letter| unicode::holds(class, letter))
}
