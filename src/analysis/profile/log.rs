//! A log: its time range, its levels, its failures, and its commonest and rarest lines.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::incidents::{INFO, Incidents, is_failure};
use super::time::Clock;
use super::{Lines, lines_of, sample, spread};
use crate::analysis::logs::templates::{self, LEVELS, Template};
use crate::text::pattern::line_around;
use crate::text::{Text, prefix};
use crate::wording::{clipped, counted, grouped};

const COMMONEST: usize = 3;
const RAREST: usize = 6;

struct Log<'a> {
    text: &'a Text,
    base: usize,
    clock: Option<Clock>,
    /// The number of lines in the sample, if there is one.
    sampled: Option<usize>,
}

/// False if the text is no log: its lines neither carry times nor repeat.
pub fn describe(text: &Text, base: usize, out: &mut Lines) -> bool {
    let glimpse = spread(text, 16, 4 << 10);
    let lines: Vec<&str> = lines_of(text, &glimpse).filter(|line| !line.trim().is_empty()).collect();
    let clock = Clock::of(&lines[..].iter().copied().step_by(lines.len() / 100 + 1).collect::<Vec<_>>());
    let repeats = || lines.len() >= 50 && templates::of(text, &glimpse, false).len() * 4 < lines.len();
    if lines.len() < 2 || (clock.is_none() && !repeats()) || super::table::has_header(text) {
        return false;
    }
    let (pieces, sampled) = sample(text);
    let mut found = templates::of(text, &pieces, false);
    let total: usize = found.iter().map(count).sum();
    found.retain(|template| !template.text.is_empty());
    let log = Log { text, base, clock, sampled: sampled.as_ref().map(|_| total) };
    let range = clock.and_then(|clock| clock.range(text)).map_or(String::new(), |range| format!(", {range}"));
    out.add(&match &sampled {
        None => format!("Log{range}. {} of line; log_templates() in a cell gives all.", counted(found.len(), "kind")),
        Some(sample) => {
            format!("Log{range}. Counts with x are exact. The rest is {sample}, which misses most rare lines; log_templates()[-5:] finds them.")
        }
    });
    let at_level = |level| found.iter().filter(|each| each.level == Some(level)).map(count).sum::<usize>();
    let levels: Vec<String> = (0..LEVELS.len())
        .filter(|&level| at_level(level) > 0)
        .map(|level| format!("{} {}", LEVELS[level], log.amount(at_level(level))))
        .collect();
    out.add_list("Levels: ", levels.into_iter(), ", ", 200);

    let is_rare = |each: &Template| count(each) * 200 <= total.max(200) && count(each) < count(&found[0]);
    let commonest = found.iter().filter(|each| !is_rare(each)).take(COMMONEST);
    let unit = if sampled.is_some() { "" } else { "x" };
    section(out, "Commonest:", commonest.map(|each| format!("{}{unit} {}", log.amount(count(each)), brief(each, 100))));

    let incidents = Incidents::of(text, &found, sampled.map(|_| &pieces[..]));
    section(out, "Failures:", incidents.repeated().map(|each| log.failure(each)));

    let known = incidents.closer_look.as_deref().unwrap_or(&found);
    let is_listed = |each: &Template| incidents.repeated().any(|listed| listed.text == each.text);
    let is_exact = |each: &Template| log.sampled.is_none() || incidents.has_all_lines_of(each);
    let mut rare: Vec<&Template> = known.iter().filter(|each| !each.text.is_empty() && !is_listed(each)).collect();
    rare.retain(|each| if is_exact(each) { is_rare(each) } else { count(each) == 1 });
    let strangeness = strangeness(known);
    rare.sort_by_cached_key(|each| {
        let level = each.level.unwrap_or(INFO).min(INFO);
        (count(each), !is_failure(each), !incidents.follow(each), level, Reverse(strangeness(each)))
    });
    let rows = rare.into_iter().take(RAREST).map(|each| {
        let times = if is_exact(each) { format!("{}x ", grouped(count(each))) } else { String::new() };
        format!("{times}line {}: {}", log.number(each.occurrences.first), log.example(each, 170))
    });
    section(out, "Rarest:", rows);
    true
}

fn count(template: &Template) -> usize {
    template.occurrences.count
}

fn section(out: &mut Lines, heading: &str, rows: impl Iterator<Item = String>) {
    for (index, row) in rows.enumerate() {
        if index == 0 {
            out.add(heading);
        }
        out.add(&format!("  {row}"));
    }
}

impl Log<'_> {
    fn amount(&self, count: usize) -> String {
        match self.sampled {
            Some(total) if count * 1000 < total => "<0.1%".into(),
            Some(total) => format!("{:.1}%", count as f64 * 100.0 / total as f64),
            None => grouped(count),
        }
    }

    fn number(&self, byte: usize) -> usize {
        self.text.line_at(byte) + self.base
    }

    fn line(&self, start: usize) -> &str {
        &self.text.as_str()[line_around(self.text.as_str(), &(start..self.text.len()), start)]
    }

    fn failure(&self, template: &Template) -> String {
        let [first, last] = [template.occurrences.first, template.occurrences.last].map(|start| {
            let stamp = self.clock.and_then(|clock| clock.stamp(self.line(start)));
            format!("{}{}", self.number(start), stamp.map_or(String::new(), |stamp| format!(" ({stamp})")))
        });
        format!("{}x from line {first} to {last}: {}", grouped(count(template)), brief(template, 100))
    }

    /// The first line of this kind. A long one keeps its time, its level and its message.
    fn example(&self, template: &Template, chars: usize) -> String {
        let line = prefix(self.line(template.occurrences.first), 2000);
        let mut words = template.text[template.message_start..].split(|c: char| !c.is_alphabetic());
        let message_start = words.find(|word| !word.is_empty()).and_then(|word| line.find(word));
        let stamp = self.clock.and_then(|clock| clock.stamp(line));
        shortened(line, message_start.unwrap_or(0), [stamp, template.level.map(|level| LEVELS[level])], chars)
    }
}

fn brief(template: &Template, chars: usize) -> String {
    shortened(&template.text, template.message_start, [None, template.level.map(|level| LEVELS[level])], chars)
}

/// A long line gives up its header first, but for the parts that are `kept`.
fn shortened(line: &str, message_start: usize, kept: [Option<&str>; 2], chars: usize) -> String {
    let kept: String = kept.into_iter().flatten().flat_map(|part| [part, " "]).collect();
    match line.chars().count() > chars && message_start > kept.len() + 2 {
        true => clipped(&format!("{kept}… {}", line[message_start..].trim_start()), chars),
        false => clipped(line, chars),
    }
}

/// How many of a template's words no other has. A variant of a common line has few.
fn strangeness(templates: &[Template]) -> impl Fn(&Template) -> usize {
    fn words(template: &Template) -> impl Iterator<Item = &str> {
        template.text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2)
    }
    let mut uses: HashMap<&str, usize> = HashMap::new();
    templates.iter().flat_map(words).for_each(|word| *uses.entry(word).or_default() += 1);
    move |template| words(template).filter(|word| uses[word] == 1).count()
}
