//! Terminal escape sequences: colours, cursor moves, titles and links. None spans a line end.

pub const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
/// Anything longer is taken for text, so that a stray ESC hides little.
const MAX_SEQUENCE_BYTES: usize = 4096;

enum Sequence {
    /// With its length.
    Whole(usize),
    /// The text ends before the sequence does.
    Unfinished,
    Invalid,
}

/// Gives `text` without its sequences, and then any sequence that is unfinished at its end.
pub fn strip(text: &str) -> (String, &str) {
    let mut kept = String::with_capacity(text.len());
    let mut start = 0;
    for at in memchr::memchr_iter(ESC, text.as_bytes()) {
        if at < start {
            continue;
        }
        let window = &text.as_bytes()[at..text.len().min(at + MAX_SEQUENCE_BYTES)];
        match sequence(window) {
            Sequence::Whole(length) => {
                kept.push_str(&text[start..at]);
                start = at + length;
            }
            Sequence::Unfinished if window.len() < MAX_SEQUENCE_BYTES => {
                kept.push_str(&text[start..at]);
                return (kept, &text[at..]);
            }
            Sequence::Unfinished | Sequence::Invalid => {}
        }
    }
    kept.push_str(&text[start..]);
    (kept, "")
}

/// `bytes` starts with ESC. The forms are those of ECMA-48.
fn sequence(bytes: &[u8]) -> Sequence {
    match bytes.get(1) {
        None => Sequence::Unfinished,
        Some(b'[') => control_sequence(bytes),
        Some(b']' | b'P' | b'X' | b'^' | b'_') => control_string(bytes),
        // A character set or a line's size, such as the `ESC ( B` of `tput sgr0`.
        Some(b'(' | b')' | b'*' | b'+' | b'#' | b'%') => ending_at(bytes, 2, b'0'),
        // The cursor saved or moved, the keypad's mode, a reset.
        Some(b'7' | b'8' | b'=' | b'>' | b'D' | b'E' | b'H' | b'M' | b'c') => Sequence::Whole(2),
        Some(_) => Sequence::Invalid,
    }
}

/// Parameters and a final byte, as in `ESC [ 1;31 m`.
fn control_sequence(bytes: &[u8]) -> Sequence {
    let mut end = 2;
    while let Some(b'0'..=b'?') = bytes.get(end) {
        end += 1;
    }
    if let Some(b' '..=b'/') = bytes.get(end) {
        end += 1;
    }
    ending_at(bytes, end, b'@')
}

fn ending_at(bytes: &[u8], end: usize, lowest_final_byte: u8) -> Sequence {
    match bytes.get(end) {
        None => Sequence::Unfinished,
        Some(byte) if (lowest_final_byte..=b'~').contains(byte) => Sequence::Whole(end + 1),
        Some(_) => Sequence::Invalid,
    }
}

/// Any text up to a bell or `ESC \`, such as a window's title or a link's target.
fn control_string(bytes: &[u8]) -> Sequence {
    let end = (2..bytes.len()).find(|&at| matches!(bytes[at], BELL | ESC | b'\r' | b'\n')).unwrap_or(bytes.len());
    match bytes[end..] {
        [] | [ESC] => Sequence::Unfinished,
        [BELL, ..] => Sequence::Whole(end + 1),
        [ESC, b'\\', ..] => Sequence::Whole(end + 2),
        _ => Sequence::Invalid,
    }
}
