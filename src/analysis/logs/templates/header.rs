//! Learning where a log's header ends and its message starts.
//!
//! An anchor is a field that is the same kind of thing in nearly every line: a value, a level, or a
//! tag. The header runs to the last anchor, over short gaps such as a host's name.

use super::skeleton::MASK;

const MOST_FIELDS: usize = 14;
const LONGEST_GAP: usize = 3;

pub const LEVELS: [&str; 14] = [
    "EMERG", "ALERT", "PANIC", "FATAL", "CRITICAL", "CRIT", "SEVERE", "ERROR", "WARNING", "WARN", "NOTICE", "INFO",
    "DEBUG", "TRACE",
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Value,
    Level,
    /// Such as `sshd[42]:`, `[main]` or a lone dash.
    Tag,
    Other,
}

pub struct Header(Vec<Option<Kind>>);

/// The index in `LEVELS`, which runs from the gravest down.
pub fn level_of(word: &str) -> Option<usize> {
    let spelled =
        ["INFO", "WARNING", "ERROR", "FATAL"].into_iter().find(|level| word.as_bytes() == [level.as_bytes()[0], MASK]);
    let word = spelled.unwrap_or(word);
    LEVELS.iter().position(|level| level.eq_ignore_ascii_case(word))
}

fn kind(field: &str) -> Kind {
    let word = field.trim_matches(|c: char| !c.is_alphanumeric() && c != MASK as char);
    if level_of(word.rsplit(['=', ':']).next().unwrap_or(word)).is_some()
        || ["V", "D", "I", "W", "E", "F"].contains(&field)
    {
        Kind::Level
    } else if field.starts_with('[') {
        Kind::Tag
    } else if word.contains(MASK as char) && !word.contains(char::is_alphabetic) {
        Kind::Value
    } else if field.ends_with([':', ']']) || word.is_empty() {
        Kind::Tag
    } else {
        Kind::Other
    }
}

/// The fields of a skeleton, each with where it ends. Square brackets hold one together.
fn fields(skeleton: &str) -> impl Iterator<Item = (Kind, usize)> {
    let (mut start, mut depth) = (0, 0usize);
    let ends = skeleton.bytes().enumerate().chain([(skeleton.len(), b'\n')]).filter_map(move |(at, byte)| {
        depth = if byte == b'[' { depth + 1 } else { depth.saturating_sub(usize::from(byte == b']')) };
        let is_end = byte == b'\n' || (depth == 0 && matches!(byte, b' ' | b'|'));
        is_end.then(|| (&skeleton[std::mem::replace(&mut start, at + 1)..at], at))
    });
    ends.filter(|(field, _)| !field.is_empty()).map(|(field, end)| (kind(field), end)).take(MOST_FIELDS)
}

impl Header {
    /// Each skeleton counts by the logarithm of its lines, so that neither one busy message nor a
    /// stack trace decides.
    pub fn learn<'a>(skeletons: impl Iterator<Item = (&'a str, usize)>) -> Self {
        let (mut votes, mut total) = ([[0.0; 4]; MOST_FIELDS], 0.0);
        for (skeleton, lines) in skeletons.filter(|(skeleton, _)| skeleton.contains(MASK as char)) {
            let weight = (lines as f64).ln() + 1.0;
            total += weight;
            fields(skeleton).enumerate().for_each(|(index, (kind, _))| votes[index][kind as usize] += weight);
        }
        let mut anchors = Vec::new();
        let (mut gap, mut has_level) = (0, false);
        for votes in votes {
            let anchor =
                [Kind::Value, Kind::Level, Kind::Tag].into_iter().find(|&kind| votes[kind as usize] > total * 0.85);
            gap = if anchor.is_some() { 0 } else { gap + 1 };
            // Words after the level are the message, unless a tag closes them at once.
            if gap > LONGEST_GAP
                || (has_level && (gap > 1 || anchor == Some(Kind::Value) && anchors.last() == Some(&None)))
            {
                break;
            }
            has_level |= anchor == Some(Kind::Level);
            anchors.push(anchor);
        }
        Self(anchors)
    }

    /// The header and the message. A line that lacks the anchors is all message.
    pub fn split<'a>(&self, skeleton: &'a str) -> (&'a str, &'a str) {
        let (mut end, mut misses, mut fields) = (0, 0, fields(skeleton).peekable());
        for &anchor in &self.0 {
            let Some(field) = fields.next() else { break };
            // A line may have one field more, or one of another kind.
            let is_it = |(kind, _): &(Kind, usize)| Some(*kind) == anchor;
            match Some(field).filter(is_it).or_else(|| fields.next_if(|next| misses == 0 && is_it(next))) {
                Some((_, field_end)) if skeleton[field_end..].contains(char::is_alphabetic) => end = field_end,
                None if anchor.is_some() && misses > 0 => break,
                None => misses += usize::from(anchor.is_some()),
                Some(_) => {}
            }
        }
        skeleton.split_at(end)
    }
}
