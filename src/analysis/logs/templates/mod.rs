//! Grouping the lines of a log by the statement that printed them, with no format given.
//!
//! One pass masks each line's obvious values and counts the `skeleton`s. The rest works on those
//! alone: it learns the `header`, and `merge`s messages that differ only in further values.

mod header;
mod merge;
mod skeleton;

use std::ops::Range;

use foldhash::fast::RandomState;
use header::Header;
pub use header::{LEVELS, level_of};
use indexmap::IndexMap;
use merge::MASKED;
use skeleton::MASK;

use crate::text::scan::lines_in;
use crate::text::{Text, parallel};

#[derive(Clone)]
pub struct Template {
    /// With `<*>` for each value.
    pub text: String,
    /// Where the header ends in `text`.
    pub message_start: usize,
    /// An index in `LEVELS`.
    pub level: Option<usize>,
    pub occurrences: Occurrences,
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
    fn absorb(&mut self, other: Self) {
        self.first = if self.count == 0 { other.first } else { self.first.min(other.first) };
        (self.count, self.last) = (self.count + other.count, self.last.max(other.last));
        self.lines.extend(other.lines);
    }
}

type Skeletons = IndexMap<Vec<u8>, Occurrences, RandomState>;

fn count_skeletons(text: &Text, pieces: &[Range<usize>], with_lines: bool) -> Skeletons {
    let count = |runs: &&[Range<usize>]| {
        let (mut found, mut skeleton) = (Skeletons::default(), Vec::new());
        for run in *runs {
            let first_number = with_lines.then(|| text.line_at(run.start));
            for (index, line) in lines_in(text.as_str(), run.clone()).enumerate() {
                skeleton.clear();
                skeleton::write(&text.as_str()[line.clone()], &mut skeleton);
                let first = || Occurrences { first: line.start, ..Occurrences::default() };
                let at =
                    found.get_index_of(&skeleton).unwrap_or_else(|| found.insert_full(skeleton.clone(), first()).0);
                let seen = &mut found[at];
                (seen.count, seen.last) = (seen.count + 1, line.start);
                seen.lines.extend(first_number.map(|number| number + index));
            }
        }
        found
    };
    // Short runs share a table.
    let tables = pieces.iter().map(Range::len).sum::<usize>() / (128 << 10) + 1;
    parallel::ordered(&Vec::from_iter(pieces.chunks(pieces.len() / tables + 1)), count, |counts| {
        let mut all = Skeletons::default();
        counts.flatten().for_each(|(skeleton, seen)| all.entry(skeleton).or_default().absorb(seen));
        all
    })
}

/// The templates of these runs of whole lines, the commonest first. Every line is in exactly one.
pub fn of(text: &Text, pieces: &[Range<usize>], with_lines: bool) -> Vec<Template> {
    let (skeletons, occurrences): (Vec<String>, Vec<Occurrences>) = count_skeletons(text, pieces, with_lines)
        .into_iter()
        .map(|(skeleton, seen)| (String::from_utf8(skeleton).unwrap_or_default(), seen))
        .unzip();
    let header = Header::learn(skeletons.iter().map(String::as_str).zip(occurrences.iter().map(|seen| seen.count)));
    let halves: Vec<(&str, &str)> = skeletons.iter().map(|skeleton| header.split(skeleton)).collect();
    let distinct: indexmap::IndexSet<&str, RandomState> = halves.iter().map(|(_, message)| *message).collect();
    let mut messages: Vec<merge::Parts<'_>> = distinct.iter().map(|message| merge::parts(message)).collect();
    merge::generalise(&mut messages);

    let mut groups: IndexMap<_, (merge::Parts<'_>, &merge::Parts<'_>, Occurrences), RandomState> = IndexMap::default();
    for ((head, message), seen) in halves.into_iter().zip(occurrences) {
        let (head, message) = (merge::parts(head), &messages[distinct.get_index_of(message).unwrap_or_default()]);
        let level = level_in(&head).or_else(|| level_in(&message[..message.len().min(21)]));
        let (shared, _, all) = groups
            .entry((level, merge::identity(message)))
            .or_insert_with(|| (head.clone(), message, Occurrences::default()));
        keep_what_is_shared(shared, &head, level);
        all.absorb(seen);
    }
    let mut templates: Vec<Template> = groups
        .into_iter()
        .map(|((level, _), (head, message, mut occurrences))| {
            occurrences.lines.sort_unstable();
            let [head, message] =
                [&merge::joined(head), message].map(|parts| parts.concat().replace(MASK as char, "<*>"));
            Template { message_start: head.len(), text: head + &message, level, occurrences }
        })
        .collect();
    templates.sort_by_key(|template| std::cmp::Reverse(template.occurrences.count));
    templates
}

/// A level in lower case counts only where it is marked as one: "error" is also a word.
fn level_in(parts: &[&str]) -> Option<usize> {
    let level = |(index, word): (usize, &&str)| {
        let is_marked = !word.contains(char::is_lowercase)
            || parts[index - 1].ends_with(['[', '<', '=', '"'])
            || (index >= 3
                && parts[index - 2].contains(MASK as char)
                && (index + 2 == parts.len() || parts[index + 1].starts_with(':')));
        level_of(word).filter(|_| is_marked)
    };
    parts.iter().enumerate().skip(1).step_by(2).find_map(level)
}

/// Leaves in `shared` the words that `head` has too.
fn keep_what_is_shared<'a>(shared: &mut merge::Parts<'a>, head: &[&'a str], level: Option<usize>) {
    if shared.len() == head.len() {
        shared
            .iter_mut()
            .zip(head)
            .skip(1)
            .step_by(2)
            .filter(|(ours, theirs)| **ours != **theirs)
            .for_each(|(ours, _)| *ours = MASKED);
        return;
    }
    let is_kept = |word: &str| head.contains(&word) || level.is_some_and(|level| level_of(word) == Some(level));
    shared.iter_mut().skip(1).step_by(2).filter(|word| !is_kept(word)).for_each(|word| *word = MASKED);
}
