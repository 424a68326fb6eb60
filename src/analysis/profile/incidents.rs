//! The failures that a log repeats, and what came just before them. A sample would miss both.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use crate::analysis::logs::templates::{self, LEVELS, Template};
use crate::text::scan::matching_lines;
use crate::text::{Text, parallel};

/// The levels before this one are failures.
const WARNING: usize = 8;
pub const INFO: usize = 11;
const LISTED: usize = 2;
/// A failure that comes this often or less is a rare line.
const FEW: usize = 2;
/// More failures than this would take longer to group than the log takes to load.
const MOST_LINES: usize = 30_000;
/// How far a cause may lie before the first failure.
const PRELUDE_BYTES: usize = 256 << 10;

pub fn is_failure(template: &Template) -> bool {
    template.level.is_some_and(|level| level < WARNING)
}

#[derive(Default)]
pub struct Incidents {
    /// With exact counts, the commonest first.
    repeated: Vec<Template>,
    /// The templates of the sample together with every failure and the preludes.
    pub closer_look: Option<Vec<Template>>,
    /// Every line that has this was looked at.
    sought: Option<Regex>,
}

impl Incidents {
    /// `found` are the templates of the `sample`, or else of the whole text.
    pub fn of(text: &Text, found: &[Template], sample: Option<&[Range<usize>]>) -> Self {
        let repeated = |found: &[Template]| -> Vec<Template> {
            found.iter().filter(|each| is_failure(each) && each.occurrences.count > FEW).take(LISTED).cloned().collect()
        };
        let Some(sample) = sample else { return Self { repeated: repeated(found), ..Self::default() } };
        let Some((lines, sought)) = grave_words(text, found).and_then(|words| Some((lines_with(text, &words)?, words)))
        else {
            return Self::default();
        };
        let mut known = templates::of(text, &lines, false);
        known.retain(|each| sought.is_match(&each.text));
        let repeated = repeated(&known);
        let mut runs: Vec<_> = onsets(&repeated).map(|onset| prelude(text, onset)).collect();
        let others = match runs.is_empty() {
            true => found.to_vec(),
            false => {
                runs.extend_from_slice(sample);
                templates::of(text, &merged(runs), false)
            }
        };
        known.extend(others.into_iter().filter(|each| !sought.is_match(&each.text)));
        Self { repeated, closer_look: Some(known), sought: Some(sought) }
    }

    pub fn repeated(&self) -> impl Iterator<Item = &Template> {
        self.repeated.iter()
    }

    /// For a template of the closer look.
    pub fn has_all_lines_of(&self, template: &Template) -> bool {
        self.sought.as_ref().is_some_and(|sought| sought.is_match(&template.text))
    }

    /// Whether a repeated failure begins soon after the first line of this kind.
    pub fn follow(&self, template: &Template) -> bool {
        let mut gaps = onsets(&self.repeated).filter_map(|onset| onset.checked_sub(template.occurrences.first));
        gaps.any(|gap| gap <= PRELUDE_BYTES)
    }
}

/// Where those failures begin that were not there all along.
fn onsets(failures: &[Template]) -> impl Iterator<Item = usize> {
    let seen = failures.iter().map(|each| &each.occurrences);
    seen.filter(|seen| seen.first > 10 * (seen.last - seen.first) / seen.count).map(|seen| seen.first)
}

fn prelude(text: &Text, onset: usize) -> Range<usize> {
    let start = text.as_str().floor_char_boundary(onset.saturating_sub(PRELUDE_BYTES));
    text.line_start(text.line_at(start))..onset - 1
}

/// The levels of failure, and of warning if those are few, as this log would spell them.
fn grave_words(text: &Text, found: &[Template]) -> Option<Regex> {
    let is_upper_case = found.iter().find_map(|each| Some(each.text.contains(LEVELS[each.level?])))?;
    let lines_before = |end: usize| -> usize {
        found.iter().filter(|each| each.level.unwrap_or(LEVELS.len()) < end).map(|each| each.occurrences.count).sum()
    };
    let are_few = lines_before(INFO) * (text.line_count() / lines_before(usize::MAX)) < MOST_LINES / 2;
    let words = LEVELS[..if are_few { INFO } else { WARNING }].join("|");
    RegexBuilder::new(&words).unicode(false).case_insensitive(!is_upper_case).build().ok()
}

fn lines_with(text: &Text, words: &Regex) -> Option<Vec<Range<usize>>> {
    let find = |piece: &Range<usize>| Vec::from_iter(matching_lines(words, text.as_str(), piece.clone()));
    let lines = parallel::ordered(&text.pieces(), find, |found| Vec::from_iter(found.flatten().take(MOST_LINES + 1)));
    (lines.len() <= MOST_LINES).then_some(lines)
}

/// In order, with no line in two of them.
fn merged(mut runs: Vec<Range<usize>>) -> Vec<Range<usize>> {
    runs.sort_unstable_by_key(|run| run.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for run in runs {
        match merged.last_mut().filter(|last| run.start <= last.end) {
            Some(last) => last.end = last.end.max(run.end),
            None => merged.push(run),
        }
    }
    merged
}
