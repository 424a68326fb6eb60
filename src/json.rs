//! Edits to JSON text, for valid JSON that `serde_json` would round or reject.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

/// Every integer with fewer digits fits in 64 bits.
const LONG_INTEGER_DIGITS: usize = 19;
/// As in `\ud83d`.
const ESCAPE_BYTES: usize = 6;
const HIGH_SURROGATES: RangeInclusive<u16> = 0xd800..=0xdbff;
const LOW_SURROGATES: RangeInclusive<u16> = 0xdc00..=0xdfff;

/// Makes a string of each integer beyond 64 bits, which would otherwise be read as a float.
pub fn quote_long_integers(json: &[u8]) -> Cow<'_, [u8]> {
    let mut quoted = Vec::new();
    let mut copied = 0;
    for integer in long_integers(json) {
        quoted.extend_from_slice(&json[copied..integer.start]);
        copied = integer.end;
        quoted.push(b'"');
        quoted.extend_from_slice(&json[integer]);
        quoted.push(b'"');
    }
    if quoted.is_empty() {
        return Cow::Borrowed(json);
    }
    quoted.extend_from_slice(&json[copied..]);
    Cow::Owned(quoted)
}

/// The places of the integers beyond 64 bits.
pub fn long_integers(json: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(byte) = json.get(at) {
        match byte {
            b'"' => at = end_of_string(json, at + 1),
            b'-' | b'0'..=b'9' => {
                let length = json[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                if is_long_integer(&json[at..at + length]) {
                    found.push(at..at + length);
                }
                at += length;
            }
            _ => at += 1,
        }
    }
    found
}

fn end_of_string(json: &[u8], mut at: usize) -> usize {
    while let Some(plain) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += plain;
        if json[at] == b'"' {
            return at + 1;
        }
        at += 2;
    }
    json.len()
}

fn is_long_integer(number: &[u8]) -> bool {
    let digits = number.strip_prefix(b"-").unwrap_or(number);
    if digits.len() < LONG_INTEGER_DIGITS || !digits.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let number = String::from_utf8_lossy(number);
    number.parse::<i64>().is_err() && number.parse::<u64>().is_err()
}

/// Puts U+FFFD in place of each half of a surrogate pair that stands alone.
pub fn replace_lone_surrogates(json: &mut [u8]) {
    let mut at = 0;
    while let Some(plain) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += plain;
        let is_high = has_unit_in(json, at, HIGH_SURROGATES);
        if is_high && has_unit_in(json, at + ESCAPE_BYTES, LOW_SURROGATES) {
            at += 2 * ESCAPE_BYTES;
        } else if is_high || has_unit_in(json, at, LOW_SURROGATES) {
            json[at..at + ESCAPE_BYTES].copy_from_slice(br"\ufffd");
        } else {
            // The backslash, and the character that it escapes.
            at += 2;
        }
    }
}

fn has_unit_in(json: &[u8], at: usize, units: RangeInclusive<u16>) -> bool {
    escaped_unit(json, at).is_some_and(|unit| units.contains(&unit))
}

fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
