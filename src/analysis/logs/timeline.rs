//! The time that a log covers: its [`TimeRange`], and a [`Histogram`] of how its lines are spread over it.

use super::clock::{Clock, LEAP_YEAR, Stamp};
use crate::analysis::sample::Sample;
use crate::text::Text;

/// The sample that shows whether the stamps are in order.
const ORDER_RUNS: usize = 32;
const ORDER_RUN_BYTES: usize = 1 << 10;
/// A line may be this many seconds older than the one before it, as when threads share a log.
const ORDER_TOLERANCE: i64 = 60;
/// How many lines at each end are searched for a stamp.
const END_LINES: usize = 1000;

/// The sample that shows the form of a histogram's stamps.
const CLOCK_RUNS: usize = 16;
const CLOCK_RUN_BYTES: usize = 2 << 10;
const BARS: usize = 12;

/// Its stamps are as they are written.
pub enum TimeRange<'a> {
    InOrder { first: &'a str, last: &'a str },
    OutOfOrder { earliest: &'a str, latest: &'a str, is_estimate: bool },
}

impl<'a> TimeRange<'a> {
    pub fn of(text: &'a Text, clock: Clock) -> Option<Self> {
        if is_in_order(text, clock) {
            let mut lines = text.as_str().lines();
            let first = lines.by_ref().take(END_LINES).find_map(|line| clock.find(line))?;
            let last = lines.rev().take(END_LINES).find_map(|line| clock.find(line)).unwrap_or(first);
            return Some(Self::InOrder { first, last });
        }
        let sample = Sample::of(text);
        let mut stamps = sample.lines().filter_map(|line| clock.read(line));
        let mut earliest = stamps.next()?;
        let mut latest = earliest;
        for stamp in stamps {
            earliest = earliest.min(stamp);
            latest = latest.max(stamp);
        }
        Some(Self::OutOfOrder { earliest: earliest.written, latest: latest.written, is_estimate: sample.is_partial })
    }
}

fn is_in_order(text: &Text, clock: Clock) -> bool {
    let sample = Sample::spread(text, ORDER_RUNS, ORDER_RUN_BYTES);
    let stamps = || sample.lines().filter_map(|line| clock.read(line));
    if stamps().is_sorted_by(|stamp, next| stamp.seconds <= next.seconds + ORDER_TOLERANCE) {
        return true;
    }
    // Stamps without a year fall back at New Year.
    let mut stamped_lines = sample.lines().filter(|line| clock.find(line).is_some());
    stamped_lines.all(|line| clock.read(line).is_some_and(|stamp| stamp.is_yearless()))
}

/// A bar for each stretch of equal time.
pub struct Histogram<'a> {
    pub bars: [Bar<'a>; BARS],
    /// If the bars count a sample: how many times larger the text is.
    pub scale: Option<f64>,
}

#[derive(Clone, Copy, Default)]
pub struct Bar<'a> {
    pub lines: usize,
    pub earliest: Option<Stamp<'a>>,
}

impl<'a> Histogram<'a> {
    /// `None` unless the text has stamps of different times.
    pub fn of(text: &'a Text) -> Option<Self> {
        let some_lines: Vec<&str> = Sample::spread(text, CLOCK_RUNS, CLOCK_RUN_BYTES).lines().collect();
        let clock = Clock::of(&some_lines)?;
        let sample = Sample::of(text);
        let mut stamps: Vec<Stamp<'_>> = sample.lines().filter_map(|line| clock.read(line)).collect();
        carry_over_new_years(&mut stamps);

        let start = stamps.iter().min()?.seconds;
        let duration = stamps.iter().max()?.seconds - start;
        if duration == 0 {
            return None;
        }
        let mut bars = [Bar::default(); BARS];
        for stamp in stamps {
            let index = (stamp.seconds - start) * BARS as i64 / (duration + 1);
            let bar = &mut bars[index as usize];
            bar.lines += 1;
            bar.earliest = Some(bar.earliest.map_or(stamp, |earliest| earliest.min(stamp)));
        }
        let bytes_with_newlines = sample.bytes() + sample.runs.len();
        let scale = sample.is_partial.then(|| text.len() as f64 / bytes_with_newlines as f64);
        Some(Self { bars, scale })
    }
}

/// A stamp without a year that falls back by over half a year is in the next one.
fn carry_over_new_years(stamps: &mut [Stamp<'_>]) {
    let mut years = 0;
    let mut previous = 0;
    for stamp in stamps.iter_mut().filter(|stamp| stamp.is_yearless()) {
        if previous - stamp.seconds > LEAP_YEAR / 2 {
            years += 1;
        }
        previous = stamp.seconds;
        stamp.seconds += years * LEAP_YEAR;
    }
}
