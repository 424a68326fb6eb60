//! Learning where a log's [`Header`] ends and its message starts.
//!
//! An anchor is a [`Field`] that is the same [`Kind`] of thing in nearly every line: a value, a level, or a
//! tag. The header runs to the last anchor, over short gaps such as a host's name.

use super::skeleton::MASK;
use crate::analysis::logs::Level;

const MAX_FIELDS: usize = 14;
/// How many fields in a row may be no anchor.
const MAX_GAP: usize = 3;
const MAX_GAP_AFTER_LEVEL: usize = 1;
/// The share of the votes that makes a field an anchor.
const ANCHOR_SHARE: f64 = 0.85;
/// As Android writes them.
const LEVEL_LETTERS: [&str; 6] = ["V", "D", "I", "W", "E", "F"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Level,
    /// Such as `sshd[42]:`, `[main]` or a lone dash.
    Tag,
    Other,
}

/// For one place in the header, the weight of the lines that have each `Kind` there.
type Votes = [f64; 4];

struct Field {
    kind: Kind,
    /// In its skeleton.
    end: usize,
}

pub struct Header {
    /// For each field; `None` in a gap.
    anchors: Vec<Option<Kind>>,
}

/// The level that a word of a skeleton names. Kubernetes writes a letter and the date as one word.
pub fn level_of(word: &str) -> Option<Level> {
    Level::named(match word.as_bytes() {
        [b'I', MASK] => "INFO",
        [b'W', MASK] => "WARNING",
        [b'E', MASK] => "ERROR",
        [b'F', MASK] => "FATAL",
        _ => word,
    })
}

impl Kind {
    fn of(field: &str) -> Self {
        let word = field.trim_matches(|c: char| !c.is_alphanumeric() && c != MASK as char);
        let without_key = word.rsplit(['=', ':']).next().unwrap_or(word);
        if level_of(without_key).is_some() || LEVEL_LETTERS.contains(&field) {
            Self::Level
        } else if field.starts_with('[') {
            Self::Tag
        } else if word.contains(MASK as char) && !word.contains(char::is_alphabetic) {
            Self::Value
        } else if field.ends_with([':', ']']) || word.is_empty() {
            Self::Tag
        } else {
            Self::Other
        }
    }
}

/// The first fields of a skeleton. Square brackets hold one together.
fn fields(skeleton: &str) -> impl Iterator<Item = Field> {
    let mut start = 0;
    let fields = std::iter::from_fn(move || {
        while start < skeleton.len() {
            let written = &skeleton[start..start + field_length(&skeleton[start..])];
            let end = start + written.len();
            start = end + 1;
            if !written.is_empty() {
                return Some(Field { kind: Kind::of(written), end });
            }
        }
        None
    });
    fields.take(MAX_FIELDS)
}

fn field_length(rest: &str) -> usize {
    let mut depth = 0usize;
    for (at, byte) in rest.bytes().enumerate() {
        match byte {
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            b' ' | b'|' if depth == 0 => return at,
            _ => {}
        }
    }
    rest.len()
}

impl Header {
    /// From skeletons and their numbers of lines. Each counts by the logarithm of its lines, so that neither one busy
    /// message nor a stack trace decides.
    pub fn learn<'a>(skeletons: impl Iterator<Item = (&'a str, usize)>) -> Self {
        let mut votes = [Votes::default(); MAX_FIELDS];
        let mut total = 0.0;
        for (skeleton, lines) in skeletons.filter(|(skeleton, _)| skeleton.contains(MASK as char)) {
            let weight = (lines as f64).ln() + 1.0;
            total += weight;
            for (place, field) in fields(skeleton).enumerate() {
                votes[place][field.kind as usize] += weight;
            }
        }
        Self::from_votes(&votes, total)
    }

    fn from_votes(votes: &[Votes], total: f64) -> Self {
        let mut anchors = Vec::new();
        let mut gap = 0;
        let mut has_level = false;
        for votes in votes {
            let is_usual = |&kind: &Kind| votes[kind as usize] > total * ANCHOR_SHARE;
            let anchor = [Kind::Value, Kind::Level, Kind::Tag].into_iter().find(is_usual);
            let is_value_after_gap = anchor == Some(Kind::Value) && gap > 0;
            gap = if anchor.is_some() { 0 } else { gap + 1 };
            // Words after the level are the message, unless a tag closes them at once.
            let is_in_message = has_level && (gap > MAX_GAP_AFTER_LEVEL || is_value_after_gap);
            if gap > MAX_GAP || is_in_message {
                break;
            }
            has_level |= anchor == Some(Kind::Level);
            anchors.push(anchor);
        }
        Self { anchors }
    }

    /// The header and the message. A line that lacks the anchors is all message.
    pub fn split<'a>(&self, skeleton: &'a str) -> (&'a str, &'a str) {
        let mut fields = fields(skeleton).peekable();
        let mut end = 0;
        let mut has_missed = false;
        for &anchor in &self.anchors {
            let Some(field) = fields.next() else { break };
            let Some(anchor) = anchor else { continue };
            // A line may have one field more, or one of another kind.
            let found = if field.kind == anchor {
                Some(field)
            } else if has_missed {
                break;
            } else {
                fields.next_if(|next| next.kind == anchor)
            };
            match found {
                Some(field) if skeleton[field.end..].contains(char::is_alphabetic) => end = field.end,
                // The message keeps some words.
                Some(_) => {}
                None => has_missed = true,
            }
        }
        skeleton.split_at(end)
    }
}
