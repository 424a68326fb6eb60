//! The time stamps of a log. A [`Clock`] knows the form that one log uses, and reads a [`Stamp`] from each line.

use std::collections::HashSet;
use std::sync::LazyLock;

use jiff::civil::{Date, date};
use regex::{Captures, Regex, RegexBuilder};

use crate::text::prefix;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
pub const LEAP_YEAR: i64 = 366 * 24 * HOUR;
/// A stamp that names no year is put in this one, which has a 29 February.
const ASSUMED_YEAR: i64 = 1972;
/// Such stamps therefore lie before this.
const END_OF_YEARLESS: i64 = 4 * LEAP_YEAR;

/// A stamp is looked for only in so much of a line.
const HEADER_CHARS: usize = 120;
/// A form is the log's if more than one in so many lines has it.
const LINES_PER_STAMP: usize = 3;
/// A line's second stamp is its time if that has over so many times as many different values as the first.
const SECOND_STAMP_VARIETY: usize = 4;

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const TIME_OF_DAY: &str = concat!(
    r"(?<hour>\d{1,2})[:.](?<minute>\d{1,2})[:.](?<second>\d{1,2})(?:[.,]\d+)?",
    r"(?: (?<half>[AP])M)?",
    r"(?:Z| ?(?<zone>[+-]\d\d:?\d\d)\b)?",
);

/// In the order in which they are tried.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let month = format!("(?<month_name>{})", MONTHS.join("|"));
    let forms = [
        // 2024-03-28T14:05:09
        format!(r"(?<year>\d{{4}})[-/.]?(?<month>\d\d)[-/.]?(?<day>\d\d)(?:[T_-]| +){TIME_OF_DAY}"),
        // 240328 140509
        concat!(
            r"^(?<year>[0-3]\d)(?<month>[01]\d)(?<day>[0-3]\d) ",
            r"(?<hour>[0-2]\d)(?<minute>[0-5]\d)(?<second>[0-5]\d)\b",
        )
        .to_owned(),
        // 28/Mar/2024:14:05:09
        format!(r"(?<day>\d\d?)[-/ ]{month}[-/ ](?<year>\d{{4}})[: ]{TIME_OF_DAY}"),
        // Mar 28 14:05:09
        format!(r"{month} +(?<day>\d\d?),? (?:(?<year>\d{{4}}) )?{TIME_OF_DAY}"),
        // 03/04 14:05:09. Which of its numbers is the day is not known, so such stamps are not put in order.
        format!(r"(?<ambiguous_date>\d\d?[-/.]\d\d?(?:[-/.]\d{{2,4}})? ){TIME_OF_DAY}"),
        // 1711634709
        r"\b(?<epoch>1\d{9})(?:\d{3}|\.\d+)?\b".to_owned(),
        // 14:05:09
        format!(r"\b{}", TIME_OF_DAY.replace("[:.]", ":")),
    ];
    let compile = |form: &String| RegexBuilder::new(form).unicode(false).build().expect("a constant");
    forms.iter().map(compile).collect()
});

/// The form of time stamp that a log has.
#[derive(Clone, Copy)]
pub struct Clock {
    form: &'static Regex,
    /// How many stamps come first in a line, such as one in the name of a file.
    skipped: usize,
}

/// A stamp whose time is known. An earlier one sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp<'a> {
    /// Only for comparing stamps of one log.
    pub seconds: i64,
    pub written: &'a str,
}

impl Stamp<'_> {
    pub fn is_yearless(&self) -> bool {
        self.seconds < END_OF_YEARLESS
    }
}

impl Clock {
    /// `None` if these lines have no usual form of stamp.
    pub fn of(lines: &[&str]) -> Option<Self> {
        // Prose need not wait for the forms to be compiled.
        if !lines.iter().any(|line| line.contains(|c: char| c.is_ascii_digit())) {
            return None;
        }
        let form = FORMS.iter().find(|form| is_usual(form, lines))?;
        let first = Self { form, skipped: 0 };
        let second = Self { form, skipped: 1 };
        let second_is_the_time = second.distinct_stamps(lines) > SECOND_STAMP_VARIETY * first.distinct_stamps(lines);
        Some(if second_is_the_time { second } else { first })
    }

    fn distinct_stamps(self, lines: &[&str]) -> usize {
        lines.iter().filter_map(|line| self.find(line)).collect::<HashSet<_>>().len()
    }

    /// The line's stamp, as it is written.
    pub fn find(self, line: &str) -> Option<&str> {
        let found = self.form.find_iter(prefix(line, HEADER_CHARS)).nth(self.skipped)?;
        Some(found.as_str())
    }

    /// `None` if the line has no stamp, or one that names no certain time.
    pub fn read(self, line: &str) -> Option<Stamp<'_>> {
        let found = self.form.captures_iter(prefix(line, HEADER_CHARS)).nth(self.skipped)?;
        Some(Stamp { seconds: seconds(&found)?, written: found.get_match().as_str() })
    }
}

fn is_usual(form: &Regex, lines: &[&str]) -> bool {
    let stamped = lines.iter().filter(|line| form.is_match(prefix(line, HEADER_CHARS))).count();
    stamped * LINES_PER_STAMP > lines.len()
}

/// Since 1970.
fn seconds(found: &Captures<'_>) -> Option<i64> {
    if found.name("ambiguous_date").is_some() {
        return None;
    }
    if let Some(epoch) = number(found, "epoch") {
        return Some(epoch);
    }
    let midnight = day(found)?.duration_since(date(1970, 1, 1)).as_secs();
    let time_of_day = hour(found)? * HOUR + number(found, "minute")? * MINUTE + number(found, "second")?;
    Some(midnight + time_of_day - zone_offset(found))
}

fn number(found: &Captures<'_>, group: &str) -> Option<i64> {
    found.name(group)?.as_str().replace(':', "").parse().ok()
}

fn day(found: &Captures<'_>) -> Option<Date> {
    let year = match number(found, "year") {
        None => ASSUMED_YEAR,
        Some(two_digits @ ..100) => 2000 + two_digits,
        Some(year) => year,
    };
    let month = match found.name("month_name") {
        Some(name) => MONTHS.iter().position(|&month| month == name.as_str())? as i64 + 1,
        None => number(found, "month").unwrap_or(1),
    };
    let day = number(found, "day").unwrap_or(1);
    Date::new(year as i16, month as i8, day as i8).ok()
}

fn hour(found: &Captures<'_>) -> Option<i64> {
    let hour = number(found, "hour")?;
    Some(match found.name("half").map(|half| half.as_str()) {
        None => hour,
        Some("P") => hour % 12 + 12,
        Some(_) => hour % 12,
    })
}

fn zone_offset(found: &Captures<'_>) -> i64 {
    let hhmm = number(found, "zone").unwrap_or(0);
    hhmm / 100 * HOUR + hhmm % 100 * MINUTE
}
