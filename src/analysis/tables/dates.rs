//! Dates as people write them. A [`Date`] is three numbers whose order is not yet known.

use jiff::civil;
use jiff::fmt::strtime;

use super::numbers::leading_digits;
use super::readings::{DATE_ONLY, DAY_FIRST, ISO_DATE, ISO_TIME, MONTH_FIRST, Readings, TEXT, YEAR_FIRST, ZONED_TIME};

const YEAR_DIGITS: usize = 4;
/// Of a day or a month.
const MAX_DAY_DIGITS: usize = 2;
const NAMED_MONTH_FORMS: [&str; 5] = ["%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y"];
const MIN_NAMED_MONTH_BYTES: usize = "1 May 2024".len();
const MIN_MONTH_BYTES: usize = "May".len();
const MIN_ZONED_TIME_BYTES: usize = "14:05:09Z".len();

/// Three numbers in some order, and perhaps a time of day.
pub struct Date<'a> {
    parts: [Part; 3],
    separator: u8,
    time: &'a [u8],
}

#[derive(Clone, Copy)]
struct Part {
    value: i16,
    digits: usize,
}

impl Part {
    /// The number that `field` starts with, and what follows it.
    fn read(field: &[u8]) -> Option<(Self, &[u8])> {
        let digits = leading_digits(field);
        if !(1..=YEAR_DIGITS).contains(&digits) {
            return None;
        }
        let value = field[..digits].iter().fold(0, |value, digit| value * 10 + i16::from(digit - b'0'));
        Some((Self { value, digits }, &field[digits..]))
    }
}

impl<'a> Date<'a> {
    pub fn read(field: &'a [u8]) -> Option<Self> {
        let (first, rest) = Part::read(field)?;
        let [separator @ (b'-' | b'/' | b'.'), ref rest @ ..] = *rest else { return None };
        let (second, rest) = Part::read(rest)?;
        let (third, rest) = Part::read(rest.strip_prefix(&[separator])?)?;
        let time = match rest {
            [] => rest,
            [b' ' | b'T', time @ ..] if !time.is_empty() => time,
            _ => return None,
        };
        Some(Self { parts: [first, second, third], separator, time })
    }

    fn day(&self, order: Readings) -> Option<civil::Date> {
        let [first, second, third] = self.parts;
        let [year, month, day] = match order {
            DAY_FIRST => [third, second, first],
            // Those who put the month first do not write points.
            MONTH_FIRST if self.separator == b'.' => return None,
            MONTH_FIRST => [third, first, second],
            _ => [first, second, third],
        };
        if year.digits != YEAR_DIGITS || month.digits > MAX_DAY_DIGITS || day.digits > MAX_DAY_DIGITS {
            return None;
        }
        civil::Date::new(year.value, month.value as i8, day.value as i8).ok()
    }

    pub fn readings(&self) -> Readings {
        let is_valid = |&order: &Readings| self.day(order).is_some();
        let orders: Readings = [YEAR_FIRST, DAY_FIRST, MONTH_FIRST].into_iter().filter(is_valid).sum();
        if orders == TEXT {
            return TEXT;
        }
        let is_iso = orders == YEAR_FIRST && self.separator == b'-';
        let if_iso = |readings: Readings| if is_iso { readings } else { TEXT };
        if self.time.is_empty() {
            return orders | DATE_ONLY | if_iso(ISO_DATE | ISO_TIME);
        }
        match after_clock(self.time) {
            Some([]) => orders | if_iso(ISO_TIME),
            _ if self.twelve_hour_time().is_some() => orders,
            Some(rest) if is_zone(rest) && self.time.len() >= MIN_ZONED_TIME_BYTES => if_iso(ZONED_TIME),
            _ => TEXT,
        }
    }

    pub fn iso(&self, order: Readings) -> String {
        let day = self.day(order).map(|day| day.to_string()).unwrap_or_default();
        let time = self.twelve_hour_time().map_or(String::from_utf8_lossy(self.time), |time| time.to_string().into());
        format!("{day} {time}").trim_end().to_owned()
    }

    fn twelve_hour_time(&self) -> Option<civil::Time> {
        if !matches!(self.time, [.., b'M' | b'm']) {
            return None;
        }
        ["%I:%M:%S %p", "%I:%M %p"].into_iter().find_map(|form| civil::Time::strptime(form, self.time).ok())
    }

    /// Such as `1.2.3`.
    fn looks_like_version(&self) -> bool {
        let [.., last] = self.parts;
        self.separator == b'.' && last.digits == 1
    }
}

/// What follows `H:MM`, `H:MM:SS` or `H:MM:SS.fff`.
fn after_clock(time: &[u8]) -> Option<&[u8]> {
    let after_hours = match time {
        [b'0' | b'1', b'0'..=b'9', rest @ ..] | [b'2', b'0'..=b'3', rest @ ..] | [b'0'..=b'9', rest @ ..] => rest,
        _ => return None,
    };
    let after_minutes = after_sixtieths(after_hours)?;
    let Some(after_seconds) = after_sixtieths(after_minutes) else { return Some(after_minutes) };
    match after_seconds {
        [b'.', fraction @ ..] if leading_digits(fraction) > 0 => Some(&fraction[leading_digits(fraction)..]),
        _ => Some(after_seconds),
    }
}

/// What follows `:00` to `:59`.
fn after_sixtieths(time: &[u8]) -> Option<&[u8]> {
    if let [b':', b'0'..=b'5', b'0'..=b'9', rest @ ..] = time { Some(rest) } else { None }
}

/// `Z`, `+01`, `+01:30` or `+0130`.
fn is_zone(written: &[u8]) -> bool {
    match written {
        [b'Z'] => true,
        [b'+' | b'-', b'0' | b'1', b'0'..=b'9', minutes @ ..] => {
            matches!(minutes, [] | [b':', b'0'..=b'5', b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9'])
        }
        _ => false,
    }
}

pub fn with_named_month(field: &[u8]) -> Option<civil::Date> {
    if field.len() < MIN_NAMED_MONTH_BYTES || leading_digits(&field[field.len() - YEAR_DIGITS..]) != YEAR_DIGITS {
        return None;
    }
    NAMED_MONTH_FORMS.into_iter().find_map(|form| civil::Date::strptime(form, field).ok())
}

/// Such as `3/28/24` or `March 2024`, which have no reading.
pub fn looks_like_date(field: &str) -> bool {
    if Date::read(field.as_bytes()).is_some_and(|date| !date.looks_like_version()) {
        return true;
    }
    let is_month = |word: &str| ["%b", "%B"].iter().any(|form| strtime::parse(form, word).is_ok());
    let mut words = field.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() >= MIN_MONTH_BYTES);
    words.next().is_some_and(is_month) && words.next().is_none()
}
