//! What a field could be. A column is what all of its fields could be.

use jiff::fmt::strtime;

/// A set of readings.
pub type Readings = u16;

pub const INTEGER: Readings = 1;
/// `1234.5`
pub const NUMBER: Readings = 1 << 1;
/// `1,234.5`
pub const POINT_NUMBER: Readings = 1 << 2;
/// `1.234,5`
pub const COMMA_NUMBER: Readings = 1 << 3;
pub const BOOLEAN: Readings = 1 << 4;
pub const ISO_DATE: Readings = 1 << 5;
pub const ISO_TIME: Readings = 1 << 6;
pub const ZONED_TIME: Readings = 1 << 7;
pub const YEAR_FIRST: Readings = 1 << 8;
pub const DAY_FIRST: Readings = 1 << 9;
pub const MONTH_FIRST: Readings = 1 << 10;
/// `28 Mar 2024`
pub const NAMED_MONTH: Readings = 1 << 11;
/// With the last four: no field has a time of day.
pub const DATE_ONLY: Readings = 1 << 12;
/// With `POINT_NUMBER` and `COMMA_NUMBER`: no field has a fraction in that reading.
pub const POINT_WHOLE: Readings = 1 << 13;
pub const COMMA_WHOLE: Readings = 1 << 14;
pub const QUALIFIERS: Readings = DATE_ONLY | POINT_WHOLE | COMMA_WHOLE;
pub const ANY: Readings = Readings::MAX;

/// In a column that is otherwise numbers or dates, these mean that there is no value.
pub fn is_placeholder(field: &[u8]) -> bool {
    ["NA", "N/A", "#N/A", "NULL", "NaN", "None", "-", "\\N", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]
        .iter()
        .any(|word| word.as_bytes().eq_ignore_ascii_case(field))
}

/// Those of `wanted` that fit. A number with leading zeros or over 18 digits is an id, and stays text, as does an IP address.
pub fn readings(field: &[u8], wanted: Readings) -> Readings {
    const NUMBERS: Readings = INTEGER | NUMBER | POINT_NUMBER | COMMA_NUMBER;
    let numbers = if wanted & NUMBERS == 0 { 0 } else { number(field) };
    let is_boolean = || field.eq_ignore_ascii_case(b"true") || field.eq_ignore_ascii_case(b"false");
    let fitting = if numbers != 0 {
        numbers
    } else if is_boolean() {
        BOOLEAN
    } else if let Some(date) = Date::read(field) {
        date.readings()
    } else if wanted & NAMED_MONTH != 0 && with_named_month(field).is_some() {
        NAMED_MONTH | DATE_ONLY
    } else {
        0
    };
    without_lone_qualifiers(wanted & fitting)
}

pub fn without_lone_qualifiers(readings: Readings) -> Readings {
    if readings & !QUALIFIERS == 0 { 0 } else { readings }
}

/// Whether a person would take it for an amount or a date, as in `$9.00`, `(20)`, `5%` or `3/28/24`.
pub fn looks_ordered(field: &str) -> bool {
    let is_mark = |c: char| "$€£¥₹%()+-−.,' \u{a0}".contains(c);
    let amount = field.trim_matches(is_mark);
    let has_month = || {
        let is_month = |word: &str| ["%b", "%B"].iter().any(|form| strtime::parse(form, word).is_ok());
        let mut words = field.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2);
        words.next().is_some_and(is_month) && words.next().is_none()
    };
    field.contains(char::is_numeric)
        && (amount.chars().all(|c| c.is_numeric() || ".,' \u{a0}".contains(c)) && amount.matches('.').count() < 2
            || Date::read(field.as_bytes()).is_some_and(|date| date.separator != b'.' || date.parts[2].1 > 1)
            || has_month())
}

pub fn with_named_month(field: &[u8]) -> Option<jiff::civil::Date> {
    let forms = ["%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"];
    let has_long_year = field.len() >= 10 && digits(&field[field.len() - 4..]) == 4;
    has_long_year.then(|| forms.into_iter().find_map(|form| jiff::civil::Date::strptime(form, field).ok()))?
}

fn digits(field: &[u8]) -> usize {
    field.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn number(field: &[u8]) -> Readings {
    let field = if let [b'-', rest @ ..] = field { rest } else { field };
    let (whole, rest) = field.split_at(digits(field));
    let is_fraction = |rest: &[u8], mark: u8| rest.len() > 1 && rest[0] == mark && digits(&rest[1..]) + 1 == rest.len();
    if whole.len() > 18 || (whole.len() > 1 && whole[0] == b'0') || field.is_empty() {
        return 0;
    }
    if rest.is_empty() {
        return INTEGER | NUMBER | POINT_NUMBER | COMMA_NUMBER | POINT_WHOLE | COMMA_WHOLE;
    }
    if str::from_utf8(field).is_ok_and(|text| text.len() > 12 && text.parse::<std::net::Ipv4Addr>().is_ok()) {
        return 0;
    }
    let grouped = |separator: &[u8], mark: u8| {
        let mut rest = rest;
        while let Some(group) = rest.strip_prefix(separator).filter(|group| digits(group) == 3) {
            rest = &group[3..];
        }
        (1..=3).contains(&whole.len()) && whole[0] != b'0' && (rest.is_empty() || is_fraction(rest, mark))
    };
    if is_fraction(rest, b'.') {
        return NUMBER
            | POINT_NUMBER
            | if rest.len() == 4 && grouped(b".", b',') { COMMA_NUMBER | COMMA_WHOLE } else { 0 };
    }
    let has_exponent = |mark: u8| {
        let written: String = field.iter().map(|&byte| if byte == mark { '.' } else { char::from(byte) }).collect();
        // `12e3` is more often an id.
        (field.contains(&mark) || rest.get(1).is_some_and(|sign| b"+-".contains(sign)))
            && written.parse::<f64>().is_ok_and(f64::is_finite)
    };
    let fits = |mark: u8, separator: &[u8]| {
        is_fraction(rest, mark)
            || [separator, b" ", b"'", "\u{a0}".as_bytes(), "\u{202f}".as_bytes()]
                .iter()
                .any(|each| grouped(each, mark))
    };
    let is_short = field.iter().filter(|byte| byte.is_ascii_digit()).count() <= 18;
    let if_whole = |mark: u8, whole: Readings| if is_short && !field.contains(&mark) { whole } else { 0 };
    let point = match () {
        () if has_exponent(b'.') => NUMBER | POINT_NUMBER,
        () if fits(b'.', b",") => POINT_NUMBER | if_whole(b'.', POINT_WHOLE),
        () => 0,
    };
    match () {
        () if fits(b',', b".") => point | COMMA_NUMBER | if_whole(b',', COMMA_WHOLE),
        () if !field.contains(&b'.') && has_exponent(b',') => point | COMMA_NUMBER,
        () => point,
    }
}

/// A number in one of the readings, as `1234.5`.
pub fn plain_number(field: &str, reading: Readings) -> String {
    let mark = if reading == COMMA_NUMBER { ',' } else { '.' };
    field
        .chars()
        .filter_map(
            |c| if c == mark { Some('.') } else { (c.is_ascii_alphanumeric() || "+-".contains(c)).then_some(c) },
        )
        .collect()
}

/// Three numbers in some order, and perhaps a time of day.
pub struct Date<'a> {
    parts: [(u32, usize); 3],
    separator: u8,
    time: &'a [u8],
}

impl<'a> Date<'a> {
    pub fn read(field: &'a [u8]) -> Option<Self> {
        let (mut parts, mut rest) = ([(0, 0); 3], field);
        let separator = *field.get(digits(field)).filter(|separator| b"-/.".contains(separator))?;
        for (index, part) in parts.iter_mut().enumerate() {
            rest = if index == 0 { rest } else { rest.strip_prefix(&[separator])? };
            let (number, later) = rest.split_at(Some(digits(rest)).filter(|length| (1..=4).contains(length))?);
            (*part, rest) =
                ((number.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')), number.len()), later);
        }
        match rest {
            [] => Some(Self { parts, separator, time: rest }),
            [b' ' | b'T', time @ ..] if !time.is_empty() => Some(Self { parts, separator, time }),
            _ => None,
        }
    }

    fn day(&self, order: Readings) -> Option<jiff::civil::Date> {
        let [first, second, third] = self.parts;
        let (year, month, day) = match order {
            DAY_FIRST => (third, second, first),
            MONTH_FIRST if self.separator != b'.' => (third, first, second),
            MONTH_FIRST => return None,
            _ => (first, second, third),
        };
        (year.1 == 4 && month.1 <= 2 && day.1 <= 2)
            .then(|| jiff::civil::Date::new(year.0 as i16, month.0 as i8, day.0 as i8).ok())?
    }

    fn readings(&self) -> Readings {
        let orders = [YEAR_FIRST, DAY_FIRST, MONTH_FIRST]
            .into_iter()
            .filter(|&order| self.day(order).is_some())
            .sum::<Readings>();
        let is_iso = orders == YEAR_FIRST && self.separator == b'-';
        match (after_clock(self.time), is_iso) {
            _ if orders == 0 => 0,
            _ if self.time.is_empty() => orders | DATE_ONLY | if is_iso { ISO_DATE | ISO_TIME } else { 0 },
            (Some([]), _) => orders | if is_iso { ISO_TIME } else { 0 },
            _ if self.twelve_hour_time().is_some() => orders,
            (
                Some(
                    [b'Z']
                    | [b'+' | b'-', b'0' | b'1', b'0'..=b'9']
                    | [b'+' | b'-', b'0' | b'1', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']
                    | [b'+' | b'-', b'0' | b'1', b'0'..=b'9', b'0'..=b'5', b'0'..=b'9'],
                ),
                true,
            ) if self.time.len() > 8 => ZONED_TIME,
            _ => 0,
        }
    }

    pub fn iso(&self, order: Readings) -> String {
        let day = self.day(order).map(|day| day.to_string()).unwrap_or_default();
        let time = self.twelve_hour_time().map_or(String::from_utf8_lossy(self.time), |time| time.to_string().into());
        format!("{day} {time}").trim_end().to_owned()
    }

    fn twelve_hour_time(&self) -> Option<jiff::civil::Time> {
        let read = |form| jiff::civil::Time::strptime(form, self.time).ok();
        matches!(self.time, [.., b'M' | b'm']).then(|| read("%I:%M:%S %p").or_else(|| read("%I:%M %p")))?
    }
}

/// What follows `H:MM`, `H:MM:SS` or `H:MM:SS.fff`.
fn after_clock(time: &[u8]) -> Option<&[u8]> {
    let ([b'0' | b'1', b'0'..=b'9', rest @ ..] | [b'2', b'0'..=b'3', rest @ ..] | [b'0'..=b'9', rest @ ..]) = time
    else {
        return None;
    };
    let [b':', b'0'..=b'5', b'0'..=b'9', rest @ ..] = rest else { return None };
    match rest {
        [b':', b'0'..=b'5', b'0'..=b'9', b'.', fraction @ ..] if digits(fraction) > 0 => {
            Some(&fraction[digits(fraction)..])
        }
        [b':', b'0'..=b'5', b'0'..=b'9', rest @ ..] => Some(rest),
        _ => Some(rest),
    }
}
