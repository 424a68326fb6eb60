//! Numbers as people write them. A [`Notation`] is a choice of marks for decimals and for thousands.

use std::net::Ipv4Addr;

use super::readings::{COMMA_NUMBER, COMMA_WHOLE, NUMBER, NUMBERS, POINT_NUMBER, POINT_WHOLE, Readings, TEXT};

/// More digits may not fit a 64-bit integer.
const MAX_DIGITS: usize = 18;
const GROUP_DIGITS: usize = 3;
/// A shorter IP address cannot pass for a number with points between its thousands.
const MIN_ADDRESS_BYTES: usize = "1.234.234.234".len();
/// These may stand between thousands in either notation.
const NEUTRAL_SEPARATORS: [&str; 4] = [" ", "'", "\u{a0}", "\u{202f}"];

struct Notation {
    decimal_mark: u8,
    thousands_mark: u8,
    reading: Readings,
    /// The qualifier for a number without a fraction.
    whole: Readings,
}

const POINT: Notation =
    Notation { decimal_mark: b'.', thousands_mark: b',', reading: POINT_NUMBER, whole: POINT_WHOLE };
const COMMA: Notation =
    Notation { decimal_mark: b',', thousands_mark: b'.', reading: COMMA_NUMBER, whole: COMMA_WHOLE };

pub fn leading_digits(field: &[u8]) -> usize {
    field.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// A number with leading zeros or too many digits is an id, and stays text, as does an IP address.
pub fn readings(field: &[u8]) -> Readings {
    let unsigned = field.strip_prefix(b"-").unwrap_or(field);
    let (lead, rest) = unsigned.split_at(leading_digits(unsigned));
    let is_id = lead.len() > MAX_DIGITS || matches!(lead, [b'0', _, ..]);
    if is_id || unsigned.is_empty() {
        return TEXT;
    }
    if rest.is_empty() {
        return NUMBERS | POINT_WHOLE | COMMA_WHOLE;
    }
    if is_ip_address(unsigned) {
        return TEXT;
    }
    Numeral { unsigned, lead, rest }.readings()
}

fn is_ip_address(field: &[u8]) -> bool {
    field.len() >= MIN_ADDRESS_BYTES && str::from_utf8(field).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok())
}

/// A field that is more than digits.
struct Numeral<'a> {
    unsigned: &'a [u8],
    /// Its first digits, and what follows them.
    lead: &'a [u8],
    rest: &'a [u8],
}

impl Numeral<'_> {
    fn readings(&self) -> Readings {
        if is_fraction(self.rest, POINT.decimal_mark) {
            // `1.234` may be either.
            let may_be_thousands = self.rest.len() == 1 + GROUP_DIGITS && self.is_grouped(b".", &COMMA);
            let with_comma = if may_be_thousands { COMMA_NUMBER | COMMA_WHOLE } else { TEXT };
            return NUMBER | POINT_NUMBER | with_comma;
        }
        let with_point = if self.has_exponent(&POINT) { NUMBER | POINT_NUMBER } else { self.readings_in(&POINT) };
        let mut with_comma = self.readings_in(&COMMA);
        if with_comma == TEXT && !self.unsigned.contains(&b'.') && self.has_exponent(&COMMA) {
            with_comma = COMMA_NUMBER;
        }
        with_point | with_comma
    }

    fn readings_in(&self, notation: &Notation) -> Readings {
        let fits = is_fraction(self.rest, notation.decimal_mark)
            || self.is_grouped(&[notation.thousands_mark], notation)
            || NEUTRAL_SEPARATORS.iter().any(|separator| self.is_grouped(separator.as_bytes(), notation));
        if !fits {
            return TEXT;
        }
        let digits = self.unsigned.iter().filter(|byte| byte.is_ascii_digit()).count();
        let is_whole = digits <= MAX_DIGITS && !self.unsigned.contains(&notation.decimal_mark);
        if is_whole { notation.reading | notation.whole } else { notation.reading }
    }

    /// Whether it is groups of three digits, and perhaps a fraction.
    fn is_grouped(&self, separator: &[u8], notation: &Notation) -> bool {
        let mut rest = self.rest;
        while let Some(group) = rest.strip_prefix(separator)
            && leading_digits(group) == GROUP_DIGITS
        {
            rest = &group[GROUP_DIGITS..];
        }
        let has_first_group = (1..=GROUP_DIGITS).contains(&self.lead.len()) && self.lead[0] != b'0';
        has_first_group && (rest.is_empty() || is_fraction(rest, notation.decimal_mark))
    }

    fn has_exponent(&self, notation: &Notation) -> bool {
        let mark = notation.decimal_mark;
        // `12e3` is more often an id.
        if !self.unsigned.contains(&mark) && !matches!(self.rest, [_, b'+' | b'-', ..]) {
            return false;
        }
        let with_point = |&byte: &u8| if byte == mark { '.' } else { char::from(byte) };
        self.unsigned.iter().map(with_point).collect::<String>().parse::<f64>().is_ok_and(f64::is_finite)
    }
}

/// Whether it is the mark and then only digits.
fn is_fraction(rest: &[u8], decimal_mark: u8) -> bool {
    let Some((&mark, digits)) = rest.split_first() else { return false };
    mark == decimal_mark && !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

/// A number in one of the readings, as `1234.5`.
pub fn plain(field: &str, reading: Readings) -> String {
    let decimal_mark = if reading == COMMA_NUMBER { ',' } else { '.' };
    let mut plain = String::new();
    for char in field.chars() {
        if char == decimal_mark {
            plain.push('.');
        } else if char.is_ascii_alphanumeric() || matches!(char, '+' | '-') {
            plain.push(char);
        }
    }
    plain
}

/// Such as `$9.00`, `(20)` or `5%`, but not a version such as `1.2.3`.
pub fn looks_like_amount(field: &str) -> bool {
    const SEPARATORS: &str = ".,' \u{a0}";
    const SIGNS: &str = "$€£¥₹%()+-−";
    let amount = field.trim_matches(|c| SIGNS.contains(c) || SEPARATORS.contains(c));
    amount.chars().all(|c| c.is_numeric() || SEPARATORS.contains(c)) && amount.matches('.').count() <= 1
}
