//! What stands out in a log. A [`Summary`] has its levels, its repeated failures, and its commonest and rarest lines.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::incidents::Incidents;
use super::templates::{self, Template};
use super::{Clock, Level};
use crate::analysis::sample::Sample;
use crate::text::Text;

/// The sample that shows whether a text is a log.
const GLIMPSE_RUNS: usize = 16;
const GLIMPSE_RUN_BYTES: usize = 4 << 10;
/// About so many of its lines are tried for stamps.
const CLOCK_LINES: usize = 100;
const MIN_LINES: usize = 2;
/// Without stamps, a log needs so many lines, and more than `LINES_PER_TEMPLATE` of each kind on average.
const MIN_UNSTAMPED_LINES: usize = 50;
const LINES_PER_TEMPLATE: usize = 4;
/// A kind of line is rare if it is at most one in so many.
const RARE_ONE_IN: usize = 200;
/// A shorter word says nothing about how unusual a line is.
const MIN_WORD_BYTES: usize = 3;

/// Lines from all over a text, and the form of their stamps.
struct Glimpse<'a> {
    sample: Sample<'a>,
    /// Blank ones are left out.
    line_count: usize,
    clock: Option<Clock>,
}

impl<'a> Glimpse<'a> {
    fn of(text: &'a Text) -> Self {
        let sample = Sample::spread(text, GLIMPSE_RUNS, GLIMPSE_RUN_BYTES);
        let lines: Vec<&str> = sample.lines().filter(|line| !line.trim().is_empty()).collect();
        let tried: Vec<&str> = lines.iter().copied().step_by(lines.len() / CLOCK_LINES + 1).collect();
        Self { sample, line_count: lines.len(), clock: Clock::of(&tried) }
    }

    fn is_repetitive(&self, text: &Text) -> bool {
        self.line_count >= MIN_UNSTAMPED_LINES
            && templates::of(text, &self.sample.runs, false).len() * LINES_PER_TEMPLATE < self.line_count
    }
}

/// A text whose lines carry times, or repeat. Knowing that costs far less than its summary.
pub struct Log<'a> {
    pub text: &'a Text,
    pub clock: Option<Clock>,
}

impl<'a> Log<'a> {
    pub fn recognize(text: &'a Text) -> Option<Self> {
        let glimpse = Glimpse::of(text);
        let is_log = glimpse.line_count >= MIN_LINES && (glimpse.clock.is_some() || glimpse.is_repetitive(text));
        is_log.then_some(Self { text, clock: glimpse.clock })
    }
}

pub struct Summary<'a> {
    pub sample: Sample<'a>,
    /// Those of the sample, blank ones included.
    pub line_count: usize,
    /// Those of the sample, the commonest first, without that of blank lines.
    pub templates: Vec<Template>,
    incidents: Incidents,
}

impl<'a> Summary<'a> {
    pub fn of(text: &'a Text) -> Self {
        let sample = Sample::of(text);
        let mut templates = templates::of(text, &sample.runs, false);
        let line_count = templates.iter().map(Template::count).sum();
        templates.retain(|template| !template.text.is_empty());
        let incidents = Incidents::of(text, &sample, &templates);
        Self { sample, line_count, templates, incidents }
    }

    /// In the sample.
    pub fn lines_at(&self, level: Level) -> usize {
        self.templates.iter().filter(|template| template.level == Some(level)).map(Template::count).sum()
    }

    /// The commonest first.
    pub fn common(&self) -> impl Iterator<Item = &Template> {
        self.templates.iter().filter(|template| !self.is_rare(template))
    }

    pub fn repeated_failures(&self) -> &[Template] {
        &self.incidents.repeated
    }

    /// The rarest first. Among equals, failures lead, then what came just before a failure, then the gravest, and then
    /// the most unusual.
    pub fn rare(&self) -> Vec<&Template> {
        let known = self.incidents.closer_look.as_ref().map_or(&self.templates, |look| &look.templates);
        let is_repeated = |template: &Template| self.repeated_failures().iter().any(|each| each.text == template.text);
        let seems_rare = |template: &Template| {
            if self.has_exact_count(template) { self.is_rare(template) } else { template.count() == 1 }
        };
        let mut rare: Vec<&Template> = known
            .iter()
            .filter(|template| !template.text.is_empty() && !is_repeated(template) && seems_rare(template))
            .collect();
        let uses = word_uses(known);
        rare.sort_by_cached_key(|template| {
            let precedes_failure = self.incidents.begin_soon_after(template);
            let level = template.level.unwrap_or(Level::INFO).min(Level::INFO);
            // A variant of a common line has few.
            let unique_word_count = words(template).filter(|word| uses[word] == 1).count();
            (
                template.count(),
                Reverse(template.is_failure()),
                Reverse(precedes_failure),
                level,
                Reverse(unique_word_count),
            )
        });
        rare
    }

    /// For a template from `rare`.
    pub fn has_exact_count(&self, template: &Template) -> bool {
        let closer_look = self.incidents.closer_look.as_ref();
        !self.sample.is_partial || closer_look.is_some_and(|look| look.has_all_lines_of(template))
    }

    fn is_rare(&self, template: &Template) -> bool {
        let is_small_share = template.count() * RARE_ONE_IN <= self.line_count.max(RARE_ONE_IN);
        is_small_share && template.count() < self.templates[0].count()
    }
}

fn words(template: &Template) -> impl Iterator<Item = &str> {
    template.text.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() >= MIN_WORD_BYTES)
}

fn word_uses(templates: &[Template]) -> HashMap<&str, usize> {
    let mut uses = HashMap::new();
    for word in templates.iter().flat_map(words) {
        *uses.entry(word).or_default() += 1;
    }
    uses
}
