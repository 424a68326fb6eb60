//! A log: its time range, its levels, its failures, and its commonest and rarest lines.

use std::fmt::Write;

use super::{Lines, from_even_sample};
use crate::analysis::logs::templates::Template;
use crate::analysis::logs::{Histogram, Level, Log, Summary, TimeRange};
use crate::text::pattern::line_around;
use crate::text::{Text, prefix};
use crate::wording::{clipped, counted, grouped};

const COMMONEST_SHOWN: usize = 3;
const RAREST_SHOWN: usize = 6;
const LEVELS_CHARS: usize = 200;
const TEMPLATE_CHARS: usize = 100;
const EXAMPLE_CHARS: usize = 170;
/// How much of an example is searched for the start of its message.
const EXAMPLE_SEARCH_CHARS: usize = 2000;
/// What stands for a dropped header.
const ELLIPSIS: &str = "… ";
const BAR_WIDTH: usize = 40;

pub fn describe(log: &Log<'_>, base: usize, out: &mut Lines) {
    let summary = Summary::of(log.text);
    let report = Report { log, summary: &summary, base };
    out.add(&report.heading());
    out.add_list("Levels: ", report.levels().into_iter(), ", ", LEVELS_CHARS);
    out.add_section("Commonest:", summary.common().take(COMMONEST_SHOWN).map(|each| report.common_row(each)));
    out.add_section("Failures:", summary.repeated_failures().iter().map(|each| report.failure_row(each)));
    out.add_section("Rarest:", summary.rare().into_iter().take(RAREST_SHOWN).map(|each| report.rare_row(each)));
}

struct Report<'a> {
    log: &'a Log<'a>,
    summary: &'a Summary<'a>,
    base: usize,
}

impl Report<'_> {
    fn heading(&self) -> String {
        let range = match self.log.clock.and_then(|clock| TimeRange::of(self.log.text, clock)) {
            None => String::new(),
            Some(TimeRange::InOrder { first, last }) => format!(", {first} to {last}"),
            Some(TimeRange::OutOfOrder { earliest, latest, is_estimate }) => {
                let about = if is_estimate { "about " } else { "" };
                format!(", {about}{earliest} to {latest}, not in order")
            }
        };
        if self.summary.sample.is_partial {
            let sample = from_even_sample(&self.summary.sample);
            format!(
                "Log{range}. Counts with x are exact. The rest is {sample}, which misses most rare lines; \
                 log_templates()[-5:] finds them."
            )
        } else {
            let kinds = counted(self.summary.templates.len(), "kind");
            format!("Log{range}. {kinds} of line; log_templates() in a cell gives all.")
        }
    }

    fn levels(&self) -> Vec<String> {
        let mut levels = Vec::new();
        for level in Level::all() {
            let lines = self.summary.lines_at(level);
            if lines > 0 {
                levels.push(format!("{} {}", level.name(), self.amount(lines)));
            }
        }
        levels
    }

    /// A count of lines, or for a sample their share.
    fn amount(&self, lines: usize) -> String {
        if !self.summary.sample.is_partial {
            return grouped(lines);
        }
        let total = self.summary.line_count;
        let per_mille = lines * 1000 / total;
        if per_mille == 0 { "<0.1%".into() } else { format!("{:.1}%", lines as f64 * 100.0 / total as f64) }
    }

    fn common_row(&self, template: &Template) -> String {
        let unit = if self.summary.sample.is_partial { "" } else { "x" };
        format!("{}{unit} {}", self.amount(template.count()), brief(template))
    }

    fn failure_row(&self, template: &Template) -> String {
        let first = self.number_and_time(template.occurrences.first);
        let last = self.number_and_time(template.occurrences.last);
        format!("{}x from line {first} to {last}: {}", grouped(template.count()), brief(template))
    }

    fn rare_row(&self, template: &Template) -> String {
        let row = format!("line {}: {}", self.number(template.occurrences.first), self.example(template));
        if self.summary.has_exact_count(template) { format!("{}x {row}", grouped(template.count())) } else { row }
    }

    fn number(&self, line_start: usize) -> usize {
        self.log.text.line_at(line_start) + self.base
    }

    fn number_and_time(&self, line_start: usize) -> String {
        let number = self.number(line_start);
        match self.stamp(self.line(line_start)) {
            Some(stamp) => format!("{number} ({stamp})"),
            None => number.to_string(),
        }
    }

    fn line(&self, start: usize) -> &str {
        let content = self.log.text.as_str();
        &content[line_around(content, &(start..content.len()), start)]
    }

    fn stamp<'l>(&self, line: &'l str) -> Option<&'l str> {
        self.log.clock?.find(line)
    }

    /// The first line of this kind. A long one keeps its time, its level and its message.
    fn example(&self, template: &Template) -> String {
        let line = prefix(self.line(template.occurrences.first), EXAMPLE_SEARCH_CHARS);
        let message = &template.text[template.message_start..];
        let first_word = message.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let message_start = first_word.and_then(|word| line.find(word)).unwrap_or(0);
        shortened(line, message_start, &[self.stamp(line), template.level.map(Level::name)], EXAMPLE_CHARS)
    }
}

fn brief(template: &Template) -> String {
    shortened(&template.text, template.message_start, &[template.level.map(Level::name)], TEMPLATE_CHARS)
}

/// A long line gives up its header first, but for the parts that are `kept`.
fn shortened(line: &str, message_start: usize, kept: &[Option<&str>], max_chars: usize) -> String {
    let kept: String = kept.iter().flatten().flat_map(|&part| [part, " "]).collect();
    let saves_room = message_start > kept.len() + ELLIPSIS.chars().count();
    if line.chars().count() > max_chars && saves_room {
        clipped(&format!("{kept}{ELLIPSIS}{}", line[message_start..].trim_start()), max_chars)
    } else {
        clipped(line, max_chars)
    }
}

/// A bar for each stretch of equal time, beside the earliest stamp in it. `None` if there are no such stamps.
pub fn histogram(text: &Text) -> Option<String> {
    let Histogram { bars, scale } = Histogram::of(text)?;
    let most_lines = bars.iter().map(|bar| bar.lines).max()?;
    let label_width = bars.iter().filter_map(|bar| bar.earliest).map(|stamp| stamp.written.len()).max()?;
    let mut drawing = "Lines over time:".to_owned();
    for bar in bars {
        let label = bar.earliest.map_or("", |stamp| stamp.written);
        let blocks = "█".repeat((bar.lines * BAR_WIDTH).div_ceil(most_lines));
        let count = match scale {
            Some(scale) => format!("~{}", grouped((bar.lines as f64 * scale) as usize)),
            None => grouped(bar.lines),
        };
        let _ = write!(drawing, "\n{label:label_width$} {blocks:BAR_WIDTH$} {count}");
    }
    Some(drawing)
}
