//! [`Incidents`] are the failures that a log repeats, and what came just before them.
//!
//! A sample would miss both. So for a large log, a [`CloserLook`] searches all of it for the levels of failure.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use super::Level;
use super::templates::{self, Template};
use crate::analysis::sample::Sample;
use crate::text::scan::matching_lines;
use crate::text::{Text, parallel};

const MAX_REPEATED_FAILURES: usize = 2;
/// A failure that comes less often is a rare line.
const MIN_REPEATS: usize = 3;
/// More failures than this would take longer to group than the log takes to load.
const MAX_SEARCHED_LINES: usize = 30_000;
/// Warnings are searched for too, if they and the failures seem to be fewer than this.
const FEW_WARNINGS: usize = MAX_SEARCHED_LINES / 2;
/// How far a cause may lie before the first failure.
const PRELUDE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Incidents {
    /// With exact counts, the commonest first.
    pub repeated: Vec<Template>,
    pub closer_look: Option<CloserLook>,
}

pub struct CloserLook {
    /// Those of the sample, together with every failure and the preludes.
    pub templates: Vec<Template>,
    /// Every line that has one of these was read.
    failure_levels: Regex,
}

impl CloserLook {
    pub fn has_all_lines_of(&self, template: &Template) -> bool {
        self.failure_levels.is_match(&template.text)
    }
}

impl Incidents {
    /// `sampled` are the templates of the `sample`.
    pub fn of(text: &Text, sample: &Sample<'_>, sampled: &[Template]) -> Self {
        if sample.is_partial {
            Self::search_whole_text(text, sample, sampled).unwrap_or_default()
        } else {
            Self { repeated: repeated_failures(sampled), closer_look: None }
        }
    }

    /// `None` if the log has no levels, or too many failures.
    fn search_whole_text(text: &Text, sample: &Sample<'_>, sampled: &[Template]) -> Option<Self> {
        let failure_levels = failure_levels(text, sampled)?;
        let mut known = templates::of(text, &lines_with(text, &failure_levels)?, false);
        known.retain(|template| failure_levels.is_match(&template.text));
        let repeated = repeated_failures(&known);

        let mut runs: Vec<_> = onsets(&repeated).map(|onset| prelude(text, onset)).collect();
        let others = if runs.is_empty() {
            sampled.to_vec()
        } else {
            runs.extend_from_slice(&sample.runs);
            templates::of(text, &merged(runs), false)
        };
        known.extend(others.into_iter().filter(|template| !failure_levels.is_match(&template.text)));
        Some(Self { repeated, closer_look: Some(CloserLook { templates: known, failure_levels }) })
    }

    /// Whether a repeated failure begins soon after the first line of this kind.
    pub fn begin_soon_after(&self, template: &Template) -> bool {
        let first = template.occurrences.first;
        onsets(&self.repeated).any(|onset| (first..=first + PRELUDE_BYTES).contains(&onset))
    }
}

fn repeated_failures(templates: &[Template]) -> Vec<Template> {
    let repeated = templates.iter().filter(|template| template.is_failure() && template.count() >= MIN_REPEATS);
    repeated.take(MAX_REPEATED_FAILURES).cloned().collect()
}

/// Where those failures begin that were not there all along.
fn onsets(failures: &[Template]) -> impl Iterator<Item = usize> {
    let occurrences = failures.iter().map(|failure| &failure.occurrences);
    occurrences.filter(|seen| seen.began_late()).map(|seen| seen.first)
}

/// The whole lines just before an onset.
fn prelude(text: &Text, onset: usize) -> Range<usize> {
    let start = text.as_str().floor_char_boundary(onset.saturating_sub(PRELUDE_BYTES));
    text.line_start(text.line_at(start))..onset - 1
}

/// The levels of failure, and of warning if those are few, as this log would spell them.
fn failure_levels(text: &Text, sampled: &[Template]) -> Option<Regex> {
    let is_upper_case = sampled.iter().find_map(|template| Some(template.text.contains(template.level?.name())))?;
    let first_left_out =
        if estimated_lines_above_info(text, sampled) < FEW_WARNINGS { Level::INFO } else { Level::WARNING };
    let names: Vec<&str> = Level::all().filter(|&level| level < first_left_out).map(Level::name).collect();
    let any_name = names.join("|");
    RegexBuilder::new(&any_name).unicode(false).case_insensitive(!is_upper_case).build().ok()
}

fn estimated_lines_above_info(text: &Text, sampled: &[Template]) -> usize {
    let is_above_info = |template: &&Template| template.level.is_some_and(|level| level < Level::INFO);
    let above_info: usize = sampled.iter().filter(is_above_info).map(Template::count).sum();
    let sampled_lines: usize = sampled.iter().map(Template::count).sum();
    above_info * (text.line_count() / sampled_lines)
}

/// `None` if they are too many.
fn lines_with(text: &Text, words: &Regex) -> Option<Vec<Range<usize>>> {
    let find = |piece: &Range<usize>| Vec::from_iter(matching_lines(words, text.as_str(), piece.clone()));
    let lines: Vec<_> =
        parallel::ordered(&text.pieces(), find, |batches| batches.flatten().take(MAX_SEARCHED_LINES + 1).collect());
    if lines.len() > MAX_SEARCHED_LINES {
        tracing::debug!("a log has too many failures to count them exactly");
        return None;
    }
    Some(lines)
}

/// In order, with no line in two of them.
fn merged(mut runs: Vec<Range<usize>>) -> Vec<Range<usize>> {
    runs.sort_unstable_by_key(|run| run.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for run in runs {
        match merged.last_mut() {
            Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
            _ => merged.push(run),
        }
    }
    merged
}
