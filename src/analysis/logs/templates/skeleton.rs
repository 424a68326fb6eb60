//! A line with its obvious values masked. Most lines of a log share a few thousand skeletons.

/// Stands for a value. It is a control character, which is otherwise read as a space.
pub const MASK: u8 = 1;
/// The rest of a longer line says little about its kind.
const LONGEST: usize = 2000;

const LETTER: u8 = 1;
const VALUE: u8 = 2;
const JOINER: u8 = 4;
const SPACE: u8 = 8;

/// Anything else is a mark that parts words and stays in the skeleton.
static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 256 {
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
    byte == MASK || CLASSES[byte as usize] & (LETTER | VALUE | JOINER) != 0
}

/// Appends the skeleton of one line.
pub fn write(line: &str, out: &mut Vec<u8>) {
    let line = &line.as_bytes()[..line.floor_char_boundary(LONGEST)];
    // In the logs of Kubernetes, the level and the date are one word: E0102.
    let mut at = usize::from(matches!(
        line,
        [b'I' | b'W' | b'E' | b'F', b'0' | b'1', b'0'..=b'9', b'0'..=b'3', b'0'..=b'9', b' ', ..]
    ));
    out.extend_from_slice(&line[..at]);
    while at < line.len() {
        let (start, mut seen) = (at, 0);
        while let Some(class) =
            line.get(at).map(|&byte| CLASSES[byte as usize]).filter(|class| class & (LETTER | VALUE | JOINER) != 0)
        {
            (seen, at) = (seen | class, at + 1);
        }
        // The query is part of its URL.
        if seen == VALUE | LETTER | JOINER && line.get(at) == Some(&b'=') && line[start..at].contains(&b'?') {
            at += line[at..].iter().take_while(|byte| !b" \"'".contains(byte)).count();
        }
        let word = &line[start..at];
        if !word.is_empty() && (is_value(word, seen) || is_hex_group(line, start, at) || is_host(word, &line[at..])) {
            write_mask(word, out);
        } else {
            out.extend_from_slice(word);
        }
        match line.get(at) {
            // A colour code ends in its first letter.
            Some(0x1b) => at += line[at..].iter().take(24).position(u8::is_ascii_alphabetic).unwrap_or(0),
            Some(&byte) if CLASSES[byte as usize] != SPACE => out.push(byte),
            Some(_) if out.last().is_some_and(|&last| last != b' ') => out.push(b' '),
            _ => {}
        }
        at += 1;
    }
    out.pop_if(|last| *last == b' ');
}

fn is_value(word: &[u8], seen: u8) -> bool {
    const DATE_WORDS: &[u8] = b"JanFebMarAprMayJunJulAugSepOctNovDecMonTueWedThuFriSatSun";
    match word.len() {
        _ if seen & VALUE != 0 => seen != VALUE | LETTER || !is_pair_of_words(word),
        3 => DATE_WORDS.chunks(3).any(|known| known == word),
        8.. => word.iter().all(u8::is_ascii_hexdigit),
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
    let follows = start >= 2 && line[start - 1] == b':' && line[start - 2].is_ascii_hexdigit();
    let leads = line.get(end) == Some(&b':') && line.get(end + 1).is_some_and(u8::is_ascii_hexdigit);
    end - start <= 4 && (follows || leads) && line[start..end].iter().all(u8::is_ascii_hexdigit)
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
