//! The time stamps of a log: their range, and how the lines are spread over it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

use super::{lines_of, sample, spread};
use crate::text::{Text, prefix};
use crate::wording::grouped;

const YEAR: i64 = 366 * 86_400;
/// A stamp that names no year is put in 1972, and so before this.
const YEARLESS: i64 = 4 * YEAR;
const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";
const CLOCK: &str =
    r"(?<h>\d{1,2})[:.](?<i>\d{1,2})[:.](?<s>\d{1,2})(?:[.,]\d+)?(?: (?<p>[AP])M)?(?:Z| ?(?<z>[+-]\d\d:?\d\d)\b)?";

static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let month = "(?<n>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";
    let forms = [
        format!(r"(?<y>\d{{4}})[-/.]?(?<m>\d\d)[-/.]?(?<d>\d\d)(?:[T_-]| +){CLOCK}"),
        r"^(?<y>[0-3]\d)(?<m>[01]\d)(?<d>[0-3]\d) (?<h>[0-2]\d)(?<i>[0-5]\d)(?<s>[0-5]\d)\b".into(),
        format!(r"(?<d>\d\d?)[-/ ]{month}[-/ ](?<y>\d{{4}})[: ]{CLOCK}"),
        format!(r"{month} +(?<d>\d\d?),? (?:(?<y>\d{{4}}) )?{CLOCK}"),
        // Which of its numbers is the day is not known, so such stamps are not put in order.
        format!(r"(?<u>\d\d?[-/.]\d\d?(?:[-/.]\d{{2,4}})? ){CLOCK}"),
        r"\b(?<e>1\d{9})(?:\d{3}|\.\d+)?\b".into(),
        format!(r"\b{}", CLOCK.replace("[:.]", ":")),
    ];
    forms.iter().map(|form| RegexBuilder::new(form).unicode(false).build().expect("a constant")).collect()
});

/// The form of time stamp that a log has.
#[derive(Clone, Copy)]
pub struct Clock {
    form: &'static Regex,
    /// How many stamps come first in a line, such as one in the name of a file.
    skipped: usize,
}

struct Stamp<'a> {
    written: &'a str,
    /// Only for comparing stamps of one log.
    seconds: Option<i64>,
}

impl Clock {
    pub fn of(lines: &[&str]) -> Option<Self> {
        let is_usual =
            |form: &&Regex| lines.iter().filter(|line| form.is_match(prefix(line, 120))).count() * 3 > lines.len();
        let has_digits = lines.iter().any(|line| line.contains(|c: char| c.is_ascii_digit()));
        let form = has_digits.then(|| FORMS.iter().find(is_usual))??;
        let [first, second] = [0, 1].map(|skipped| Self { form, skipped });
        let variety = |clock: Self| lines.iter().filter_map(|line| clock.stamp(line)).collect::<HashSet<_>>().len();
        Some(if variety(second) > 4 * variety(first) { second } else { first })
    }

    pub fn stamp(self, line: &str) -> Option<&str> {
        Some(self.form.find_iter(prefix(line, 120)).nth(self.skipped)?.as_str())
    }

    fn read(self, line: &str) -> Option<Stamp<'_>> {
        let found = self.form.captures_iter(prefix(line, 120)).nth(self.skipped)?;
        Some(Stamp { written: found.get_match().as_str(), seconds: seconds(&found) })
    }

    /// From the first stamp to the last, or the earliest to the latest if they are out of order.
    pub fn range(self, text: &Text) -> Option<String> {
        let stamps = |pieces| lines_of(text, pieces).filter_map(|line| self.read(line));
        let some = spread(text, 32, 1 << 10);
        let is_in_order = stamps(&some).filter_map(|stamp| stamp.seconds).is_sorted_by(|a, b| *a <= b + 60);
        // Stamps without a year fall back at New Year.
        if is_in_order || stamps(&some).all(|stamp| stamp.seconds.is_some_and(|seconds| seconds < YEARLESS)) {
            let mut lines = text.as_str().lines();
            let first = lines.by_ref().take(1000).find_map(|line| self.read(line))?;
            let last = lines.rev().take(1000).find_map(|line| self.read(line));
            return Some(format!("{} to {}", first.written, last.as_ref().unwrap_or(&first).written));
        }
        let (pieces, sampled) = sample(text);
        let ends = stamps(&pieces).filter_map(|stamp| Some((stamp.seconds?, stamp.written)));
        let (first, last) = ends.map(|stamp| (stamp, stamp)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        Some(format!("{}{} to {}, not in order", sampled.map_or("", |_| "about "), first.1, last.1))
    }
}

fn seconds(found: &Captures<'_>) -> Option<i64> {
    let number = |name: &str| found.name(name)?.as_str().replace(':', "").parse::<i64>().ok();
    if found.name("u").is_some() {
        return None;
    }
    let month = number("m").or_else(|| Some(MONTHS.find(found.name("n")?.as_str())? as i64 / 3 + 1));
    let clock = || {
        let day = jiff::civil::Date::new(
            number("y").map_or(1972, |year| if year < 100 { 2000 + year } else { year }) as i16,
            month.unwrap_or(1) as i8,
            number("d").unwrap_or(1) as i8,
        )
        .ok()?;
        let hour = number("h")
            .map(|hour| found.name("p").map_or(hour, |half| hour % 12 + if half.as_str() == "P" { 12 } else { 0 }))?;
        let zone = number("z").map_or(0, |zone| zone / 100 * 3600 + zone % 100 * 60);
        Some(
            day.duration_since(jiff::civil::date(1970, 1, 1)).as_secs()
                + hour * 3600
                + number("i")? * 60
                + number("s")?
                - zone,
        )
    };
    number("e").or_else(clock)
}

/// A bar for each stretch of equal time, under the earliest stamp in it. `None` if there are no such stamps.
pub fn histogram(text: &Text) -> Option<String> {
    const BARS: usize = 12;
    const WIDTH: usize = 40;
    let (pieces, sampled) = sample(text);
    let clock = Clock::of(&lines_of(text, &spread(text, 16, 2 << 10)).collect::<Vec<_>>())?;
    let mut stamps: Vec<_> = lines_of(text, &pieces)
        .filter_map(|line| clock.read(line))
        .filter_map(|stamp| Some((stamp.seconds?, stamp.written)))
        .collect();
    // Stamps without a year fall back at New Year.
    let (mut years, mut previous) = (0, 0);
    for (seconds, _) in stamps.iter_mut().filter(|(seconds, _)| *seconds < YEARLESS) {
        years += i64::from(previous - *seconds > YEAR / 2);
        (previous, *seconds) = (*seconds, *seconds + years * YEAR);
    }
    let (first, last) = (stamps.iter().min()?.0, stamps.iter().max()?.0);
    let scale = text.len() as f64 / pieces.iter().map(|piece| piece.len() + 1).sum::<usize>() as f64;
    let mut bars = [(0usize, None::<(i64, &str)>); BARS];
    for stamp in stamps {
        let (count, earliest) = &mut bars[((stamp.0 - first) * BARS as i64 / (last - first + 1)) as usize];
        (*count, *earliest) = (*count + 1, Some(earliest.map_or(stamp, |earliest| earliest.min(stamp))));
    }
    let most = bars.iter().map(|(count, _)| *count).max()?;
    let label_width = bars.iter().filter_map(|(_, earliest)| Some(earliest.as_ref()?.1.len())).max()?;
    let rows = bars.iter().map(|&(count, earliest)| {
        let (label, bar) = (earliest.map_or("", |(_, written)| written), "█".repeat((count * WIDTH).div_ceil(most)));
        let count =
            if sampled.is_some() { format!("~{}", grouped((count as f64 * scale) as usize)) } else { grouped(count) };
        format!("\n{label:label_width$} {bar:WIDTH$} {count}")
    });
    (last > first).then(|| format!("Lines over time:{}", rows.collect::<String>()))
}
