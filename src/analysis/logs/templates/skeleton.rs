//! A line with its obvious values masked. Most lines of a log share a few thousand skeletons.

/// Stands for a value. It is a control character, which is otherwise read as a space.
pub const MASK: u8 = 1;
/// The rest of a longer line says little about its kind.
const MAX_LINE_BYTES: usize = 2000;
const ESCAPE: u8 = 0x1b;
const MAX_COLOUR_CODE_BYTES: usize = 24;
/// A word of so many hex digits is an id, even if all are letters.
const MIN_HEX_ID_BYTES: usize = 8;
const MAX_HEX_GROUP_BYTES: usize = 4;
/// The months and the days, each of `DATE_WORD_BYTES`.
const DATE_WORDS: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun";
const DATE_WORD_BYTES: usize = 3;

/// The classes of bytes, as bits.
const LETTER: u8 = 1;
/// A digit or a slash, which makes its word a value.
const VALUE: u8 = 2;
const JOINER: u8 = 4;
const SPACE: u8 = 8;
const IN_WORD: u8 = LETTER | VALUE | JOINER;

/// Anything else is a mark that parts words and stays in the skeleton.
static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' | b'/' | b'\\' => VALUE,
            b'a'..=b'z' | b'A'..=b'Z' | 0x80.. => LETTER,
            b'.' | b'-' | b'_' | b'+' | b'@' | b'$' | b'~' | b'%' | b'#' | b'*' | b'&' | b'?' => JOINER,
            0..=b' ' => SPACE,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

pub fn is_word_byte(byte: u8) -> bool {
    byte == MASK || CLASSES[byte as usize] & IN_WORD != 0
}

/// Appends the skeleton of one line.
pub fn write(line: &str, out: &mut Vec<u8>) {
    let line = &line.as_bytes()[..line.floor_char_boundary(MAX_LINE_BYTES)];
    let mut at = 0;
    if starts_with_level_and_date(line) {
        out.push(line[0]);
        at = 1;
    }
    while at < line.len() {
        let start = at;
        let mut classes = 0;
        while at < line.len() && CLASSES[line[at] as usize] & IN_WORD != 0 {
            classes |= CLASSES[line[at] as usize];
            at += 1;
        }
        let is_in_url_query = classes == IN_WORD && line.get(at) == Some(&b'=') && line[start..at].contains(&b'?');
        if is_in_url_query {
            at += line[at..].iter().take_while(|byte| !b" \"'".contains(byte)).count();
        }
        let word = &line[start..at];
        if !word.is_empty() && (is_value(word, classes) || is_hex_group(line, start, at) || is_host(word, &line[at..]))
        {
            write_mask(word, out);
        } else {
            out.extend_from_slice(word);
        }
        at += write_separator(&line[at..], out);
    }
    out.pop_if(|last| *last == b' ');
}

/// In the logs of Kubernetes they are one word, such as E0102.
fn starts_with_level_and_date(line: &[u8]) -> bool {
    matches!(line, [b'I' | b'W' | b'E' | b'F', b'0' | b'1', b'0'..=b'9', b'0'..=b'3', b'0'..=b'9', b' ', ..])
}

/// Writes what follows a word, and gives its length. Spaces in a row become one, and a colour code is dropped.
#[inline]
fn write_separator(rest: &[u8], out: &mut Vec<u8>) -> usize {
    match rest.first() {
        Some(&ESCAPE) => {
            // A colour code ends in its first letter.
            let last = rest.iter().take(MAX_COLOUR_CODE_BYTES).position(u8::is_ascii_alphabetic);
            return last.unwrap_or(0) + 1;
        }
        Some(&byte) if CLASSES[byte as usize] != SPACE => out.push(byte),
        Some(_) if out.last().is_some_and(|&last| last != b' ') => out.push(b' '),
        _ => {}
    }
    1
}

/// `classes` are those of the word's bytes.
fn is_value(word: &[u8], classes: u8) -> bool {
    if classes & VALUE != 0 {
        return classes != VALUE | LETTER || !is_pair_of_words(word);
    }
    match word.len() {
        DATE_WORD_BYTES => DATE_WORDS.chunks(DATE_WORD_BYTES).any(|known| known == word),
        MIN_HEX_ID_BYTES.. => word.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    }
}

/// Such as I/O or and/or.
fn is_pair_of_words(word: &[u8]) -> bool {
    let mut others = word.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_alphabetic());
    matches!(others.next(), Some((at, b'/')) if at > 0 && at + 1 < word.len()) && others.next().is_none()
}

/// A name with dots, before a port or a line number.
fn is_host(word: &[u8], rest: &[u8]) -> bool {
    matches!(rest, [b':', b'0'..=b'9', ..]) && word.contains(&b'.')
}

/// A part of a MAC or an IPv6 address that happens to have no digit.
fn is_hex_group(line: &[u8], start: usize, end: usize) -> bool {
    let follows = matches!(line[..start], [.., digit, b':'] if digit.is_ascii_hexdigit());
    let leads = matches!(line[end..], [b':', digit, ..] if digit.is_ascii_hexdigit());
    end - start <= MAX_HEX_GROUP_BYTES && (follows || leads) && line[start..end].iter().all(u8::is_ascii_hexdigit)
}

/// Text without spaces would otherwise lose a whole sentence to one digit.
fn write_mask(word: &[u8], out: &mut Vec<u8>) {
    if word.is_ascii() || word.contains(&b'/') {
        // A time or an address is one value.
        if out.ends_with(&[MASK, b':']) || out.ends_with(&[MASK, b',']) {
            out.pop();
        } else {
            out.push(MASK);
        }
        return;
    }
    for run in word.chunk_by(|a, b| a.is_ascii() == b.is_ascii()) {
        out.extend_from_slice(if run.iter().any(u8::is_ascii_digit) { &[MASK] } else { run });
    }
}
