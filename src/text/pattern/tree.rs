//! A parsed pattern: what can be said about it, and its spelling for the regex crate.
//!
//! A pattern is a tree of [`Node`]s. It is spelled anew for each [`Target`], the kind of text that it will search.

use std::fmt::Write;

use regex_syntax::hir::ClassUnicode;

use crate::text::unicode::{holds, intersection, span};

/// The regex crate's syntax for a class that holds nothing.
const EMPTY_CLASS: &str = "[a&&b]";

pub enum Node {
    /// One character out of a set. Case is already folded in.
    Class(ClassUnicode),
    Anchor(Anchor),
    Capture(Box<Node>),
    /// A lookaround. The regex crate has none, so it is left out, or matched as text where that changes no line's
    /// verdict.
    Look {
        body: Box<Node>,
        side: Option<Side>,
        is_matched: bool,
    },
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat {
        body: Box<Node>,
        min: usize,
        max: Option<usize>,
        lazy: bool,
    },
}

/// Of a positive lookaround.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Behind,
    Ahead,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    LineStart,
    LineEnd,
    TextStart,
    TextEnd,
    /// `$` without `re.MULTILINE`: the end, or just before a final LF.
    LastLineEnd,
    Word,
    AsciiWord,
}

/// The text that a spelling has to be right for.
#[derive(Clone, Copy)]
pub struct Target {
    /// Every line is a text of its own.
    pub by_line: bool,
    pub alphabet: Alphabet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alphabet {
    /// Smaller classes, and the fast `\b`.
    Ascii,
    /// Any text, with `\b` left out: it matches wherever the pattern does, and maybe elsewhere.
    AnyWithoutBoundaries,
    /// Text without disputed characters, with the slow `\b`.
    Undisputed,
}

impl Node {
    fn children(&self) -> &[Node] {
        match self {
            Self::Class(_) | Self::Anchor(_) => &[],
            Self::Capture(body) | Self::Look { body, .. } | Self::Repeat { body, .. } => std::slice::from_ref(body),
            Self::Sequence(nodes) | Self::Choice(nodes) => nodes,
        }
    }

    fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// A line has a match of `(?<=a)b(?=c)` only if it has one of `abc`.
    pub fn match_outer_look(&mut self, edge: Side) {
        match self {
            Self::Look { side, is_matched, .. } => *is_matched |= *side == Some(edge),
            Self::Capture(body) => body.match_outer_look(edge),
            Self::Choice(nodes) => {
                for node in nodes {
                    node.match_outer_look(edge);
                }
            }
            Self::Sequence(nodes) => {
                let outer = if edge == Side::Behind { nodes.first_mut() } else { nodes.last_mut() };
                if let Some(node) = outer {
                    node.match_outer_look(edge);
                }
            }
            _ => {}
        }
    }

    /// Adds the runs of text that every match has. The last of `runs` is the one that this node may continue.
    pub fn literals(&self, runs: &mut Vec<String>) {
        match self {
            Self::Class(class) if matches!(class.ranges(), [only] if only.len() == 1) => {
                if let Some(run) = runs.last_mut() {
                    run.push(class.ranges()[0].start());
                }
            }
            Self::Anchor(_) | Self::Look { .. } => {}
            Self::Capture(_) | Self::Sequence(_) => {
                for child in self.children() {
                    child.literals(runs);
                }
            }
            Self::Choice(nodes) if nodes.len() == 1 => nodes[0].literals(runs),
            _ => runs.push(String::new()),
        }
    }

    pub fn has_anchor(&self, wanted: Anchor) -> bool {
        self.any(&|node| matches!(node, Self::Anchor(anchor) if *anchor == wanted))
    }

    pub fn can_be_empty(&self) -> bool {
        match self {
            Self::Class(_) => false,
            Self::Look { .. } | Self::Repeat { min: 0, .. } => true,
            Self::Choice(nodes) => nodes.iter().any(Self::can_be_empty),
            _ => self.children().iter().all(Self::can_be_empty),
        }
    }

    /// Whether every match has a character beyond ASCII.
    pub fn needs_more_than_ascii(&self) -> bool {
        match self {
            Self::Class(class) => class.ranges().first().is_none_or(|range| !range.start().is_ascii()),
            Self::Look { .. } | Self::Repeat { min: 0, .. } => false,
            Self::Choice(nodes) => nodes.iter().all(Self::needs_more_than_ascii),
            _ => self.children().iter().any(Self::needs_more_than_ascii),
        }
    }

    /// Whether it means the same on a whole text as on each line alone.
    pub fn keeps_to_lines(&self) -> bool {
        !self.any(&|node| match node {
            Self::Class(class) => holds(class, '\n'),
            Self::Anchor(anchor) => matches!(anchor, Anchor::TextStart | Anchor::TextEnd | Anchor::LastLineEnd),
            _ => false,
        })
    }

    /// Engines agree on whether such a pattern matches, but not on where the match ends.
    pub fn repeats_empty(&self) -> bool {
        self.any(&|node| matches!(node, Self::Repeat { body, .. } if body.can_be_empty()))
    }

    /// Engines differ on what such a group holds after backtracking.
    pub fn repeats_capture(&self) -> bool {
        let is_capture = |node: &Node| matches!(node, Self::Capture(_));
        self.any(&|node| matches!(node, Self::Repeat { body, max, .. } if *max != Some(1) && body.any(&is_capture)))
    }

    /// The size of the automaton, which bounds the work for each byte of text.
    pub fn weight(&self) -> usize {
        let inner = self.children().iter().map(Self::weight).fold(0, usize::saturating_add).max(1);
        match self {
            Self::Repeat { min, max, .. } => inner.saturating_mul(max.unwrap_or(*min).max(1)),
            _ => inner,
        }
    }

    pub fn spell(&self, target: Target, out: &mut String) {
        let mut group = |opening: &str, separator: &str| {
            out.push_str(opening);
            for (index, child) in self.children().iter().enumerate() {
                if index > 0 {
                    out.push_str(separator);
                }
                child.spell(target, out);
            }
            out.push(')');
        };
        match self {
            Self::Class(class) => spell_class(class, target, out),
            Self::Anchor(anchor) => out.push_str(anchor.spelling(target)),
            Self::Capture(_) => group("(", ""),
            Self::Look { is_matched: true, .. } if target.by_line => group("(?:", ""),
            Self::Look { .. } => out.push_str("(?:)"),
            Self::Sequence(_) => group("(?:", ""),
            Self::Choice(_) => group("(?:", "|"),
            Self::Repeat { min, max, lazy, .. } => {
                group("(?:", "");
                let max = max.map_or(String::new(), |max| max.to_string());
                let _ = write!(out, "{{{min},{max}}}{}", if *lazy { "?" } else { "" });
            }
        }
    }
}

impl Anchor {
    fn spelling(self, target: Target) -> &'static str {
        match (self, target.alphabet) {
            (Self::TextStart, _) if !target.by_line => r"\A",
            (Self::TextEnd, _) if !target.by_line => r"\z",
            (Self::LineStart | Self::TextStart, _) => "(?m:^)",
            (Self::LineEnd | Self::TextEnd | Self::LastLineEnd, _) => "(?m:$)",
            (Self::AsciiWord, _) | (Self::Word, Alphabet::Ascii) => r"(?-u:\b)",
            (Self::Word, Alphabet::Undisputed) => r"\b",
            (Self::Word, Alphabet::AnyWithoutBoundaries) => "",
        }
    }
}

fn spell_class(class: &ClassUnicode, target: Target, out: &mut String) {
    let last = if target.alphabet == Alphabet::Ascii { '\x7f' } else { char::MAX };
    let mut class = intersection(span('\0', last), class);
    if target.by_line {
        class.difference(&span('\n', '\n'));
    }
    if class.ranges().is_empty() {
        out.push_str(EMPTY_CLASS);
        return;
    }
    out.push('[');
    for range in class.iter() {
        let _ = write!(out, r"\x{{{:x}}}-\x{{{:x}}}", u32::from(range.start()), u32::from(range.end()));
    }
    out.push(']');
}
