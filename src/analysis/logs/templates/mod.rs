//! Grouping the lines of a log by the statement that printed them, with no format given.
//!
//! One pass masks each line's obvious values and counts the `skeleton`s. The rest works on those
//! alone: it learns the `header`, and `merge`s messages that differ only in further values. Each group
//! becomes a [`Template`], whose [`Occurrences`] say where its lines are.

mod header;
mod merge;
mod skeleton;

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::fast::RandomState;
use header::{Header, level_of};
use indexmap::{IndexMap, IndexSet};
use merge::{MASKED, Parts, word_indexes};
use skeleton::MASK;

use super::Level;
use crate::text::scan::lines_in;
use crate::text::{Text, parallel};

/// Short runs share a table of skeletons, up to about this much text.
const BYTES_PER_TABLE: usize = 128 << 10;
/// If the header has no level, it is looked for in the first ten words of the message.
const LEVEL_SEARCH_PARTS: usize = 2 * 10 + 1;
/// A kind of line began late if the log ran for this many of its usual gaps without it.
const QUIET_GAPS: usize = 10;

#[derive(Clone)]
pub struct Template {
    /// With `<*>` for each value.
    pub text: String,
    /// Where the header ends in `text`.
    pub message_start: usize,
    pub level: Option<Level>,
    pub occurrences: Occurrences,
}

impl Template {
    pub fn count(&self) -> usize {
        self.occurrences.count
    }

    pub fn is_failure(&self) -> bool {
        self.level.is_some_and(Level::is_failure)
    }
}

#[derive(Clone, Default)]
pub struct Occurrences {
    pub count: usize,
    /// The bytes at which the first and the last of the lines start.
    pub first: usize,
    pub last: usize,
    /// In order, if they were asked for.
    pub lines: Vec<usize>,
}

impl Occurrences {
    /// Whether it began well after the log did, judging by its own pace.
    pub fn began_late(&self) -> bool {
        let quiet_bytes = QUIET_GAPS * (self.last - self.first) / self.count;
        self.first > quiet_bytes
    }

    fn absorb(&mut self, other: Self) {
        self.first = if self.count == 0 { other.first } else { self.first.min(other.first) };
        self.last = self.last.max(other.last);
        self.count += other.count;
        self.lines.extend(other.lines);
    }
}

/// The templates of these runs of whole lines, the commonest first. Every line is in exactly one.
pub fn of(text: &Text, runs: &[Range<usize>], with_lines: bool) -> Vec<Template> {
    let (skeletons, occurrences): (Vec<String>, Vec<Occurrences>) = count_skeletons(text, runs, with_lines)
        .into_iter()
        .map(|(skeleton, seen)| (String::from_utf8(skeleton).unwrap_or_default(), seen))
        .unzip();
    let line_counts = occurrences.iter().map(|seen| seen.count);
    let header = Header::learn(skeletons.iter().map(String::as_str).zip(line_counts));
    let halves: Vec<(&str, &str)> = skeletons.iter().map(|skeleton| header.split(skeleton)).collect();

    let distinct: IndexSet<&str, RandomState> = halves.iter().map(|(_, message)| *message).collect();
    let mut generalised: Vec<Parts<'_>> = distinct.iter().map(|message| merge::parts(message)).collect();
    merge::generalise(&mut generalised);

    let mut groups: IndexMap<_, Group<'_>, RandomState> = IndexMap::default();
    for ((head, message), seen) in halves.into_iter().zip(occurrences) {
        let head = merge::parts(head);
        let message = &generalised[distinct.get_index_of(message).unwrap_or_default()];
        let level = level_in(&head).or_else(|| level_in(&message[..message.len().min(LEVEL_SEARCH_PARTS)]));
        let new_group = || Group { head: head.clone(), message, level, occurrences: Occurrences::default() };
        let group = groups.entry((level, merge::identity(message))).or_insert_with(new_group);
        group.keep_words_shared_with(&head);
        group.occurrences.absorb(seen);
    }
    let mut templates: Vec<Template> = groups.into_values().map(Group::into_template).collect();
    templates.sort_by_key(|template| Reverse(template.count()));
    tracing::debug!(skeletons = skeletons.len(), templates = templates.len(), "grouped the lines of a log");
    templates
}

type Skeletons = IndexMap<Vec<u8>, Occurrences, RandomState>;

fn count_skeletons(text: &Text, runs: &[Range<usize>], with_lines: bool) -> Skeletons {
    let table_count = runs.iter().map(Range::len).sum::<usize>() / BYTES_PER_TABLE + 1;
    let shares: Vec<&[Range<usize>]> = runs.chunks(runs.len() / table_count + 1).collect();
    let count_share = |share: &&[Range<usize>]| count_in_one_table(text, share, with_lines);
    parallel::ordered(&shares, count_share, |tables| {
        let mut all = Skeletons::default();
        for (skeleton, seen) in tables.flatten() {
            all.entry(skeleton).or_default().absorb(seen);
        }
        all
    })
}

fn count_in_one_table(text: &Text, runs: &[Range<usize>], with_lines: bool) -> Skeletons {
    let mut table = Skeletons::default();
    let mut skeleton = Vec::new();
    for run in runs {
        let first_number = with_lines.then(|| text.line_at(run.start));
        for (index, line) in lines_in(text.as_str(), run.clone()).enumerate() {
            skeleton.clear();
            skeleton::write(&text.as_str()[line.clone()], &mut skeleton);
            // Only a new skeleton is copied.
            let seen = match table.get_mut(&skeleton) {
                Some(seen) => seen,
                None => {
                    table.entry(skeleton.clone()).or_insert(Occurrences { first: line.start, ..Default::default() })
                }
            };
            seen.count += 1;
            seen.last = line.start;
            if let Some(first_number) = first_number {
                seen.lines.push(first_number + index);
            }
        }
    }
    table
}

/// The skeletons that have one level and one message.
struct Group<'a> {
    /// What their headers share.
    head: Parts<'a>,
    message: &'a [&'a str],
    level: Option<Level>,
    occurrences: Occurrences,
}

impl Group<'_> {
    /// Masks the words of the header that `other` lacks. Headers of one length are compared place by place.
    fn keep_words_shared_with(&mut self, other: &[&str]) {
        for index in word_indexes(&self.head) {
            let word = self.head[index];
            let is_shared = if self.head.len() == other.len() {
                word == other[index]
            } else {
                other.contains(&word) || (self.level.is_some() && level_of(word) == self.level)
            };
            if !is_shared {
                self.head[index] = MASKED;
            }
        }
    }

    fn into_template(mut self) -> Template {
        self.occurrences.lines.sort_unstable();
        let spell = |parts: &[&str]| parts.concat().replace(MASK as char, "<*>");
        let head = spell(&merge::joined(self.head));
        Template {
            message_start: head.len(),
            text: head + &spell(self.message),
            level: self.level,
            occurrences: self.occurrences,
        }
    }
}

/// A level in lower case counts only where it is marked as one: "error" is also a word.
fn level_in(parts: &[&str]) -> Option<Level> {
    word_indexes(parts).find_map(|index| {
        let level = level_of(parts[index])?;
        is_marked_as_level(parts, index).then_some(level)
    })
}

fn is_marked_as_level(parts: &[&str], index: usize) -> bool {
    let is_upper_case = !parts[index].contains(char::is_lowercase);
    let is_enclosed = parts[index - 1].ends_with(['[', '<', '=', '"']);
    let follows_value = merge::word_before(parts, index).is_some_and(|word| word.contains(MASK as char));
    let ends_header = merge::is_last_word(parts, index) || parts[index + 1].starts_with(':');
    is_upper_case || is_enclosed || (follows_value && ends_header)
}
