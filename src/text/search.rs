//! One page of the lines that match, with the exact total.
//!
//! A long line is shown as a window around one match, so each of its later matches is a hit too.
//! Those hits come after all the lines, so that one long line cannot crowd out the others.
//!
//! [`page`] answers a [`Query`] with [`Hits`]. [`Bounded`] tells whether a search is safe to run in this process.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pattern::{Flags, Pattern};
use super::scan::{self, RegexFallback, Span, Want};
use super::{Text, prefix, suffix};

/// A line of up to this many bytes is shown whole, so the place of its match is not needed.
pub const SHORT_LINE: usize = 500;
/// Up to this many matching lines are kept, so that counting their matches needs no second scan.
const FEW_LINES: usize = 1024;
/// Counting more matches in long lines than this could make a search time out.
const MAX_LATER_MATCHES: usize = 10_000_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Hits {
    pub total: usize,
    pub hits: Vec<Hit>,
    /// Only if they were counted, and outnumber the lines.
    pub matches: Option<MatchCount>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MatchCount {
    /// In all the matching lines.
    pub total: usize,
    /// Those that follow the first in a long line.
    pub later: usize,
    /// Counting stopped here, and there may be more.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Hit {
    pub line: usize,
    /// The bytes before the match, if the line is long or columns were asked for.
    pub lead: usize,
}

impl Hit {
    /// Where in its `line` the match starts, in chars and from 1.
    pub fn column(&self, line: &str) -> usize {
        line[..line.floor_char_boundary(self.lead)].chars().count() + 1
    }
}

/// The bytes around `lead` that are shown of a line of over `width` chars.
pub fn window(line: &str, lead: usize, width: usize) -> Option<Range<usize>> {
    if prefix(line, width).len() == line.len() {
        return None;
    }
    let lead = line.floor_char_boundary(lead);
    let start = lead - suffix(&line[..lead], width / 4).len();
    Some(start..start + prefix(&line[start..], width * 3 / 4).len())
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Which of the hits to return.
    pub ranks: Range<usize>,
    /// Only lines that start in these bytes count. The ranges are in order.
    pub within: Option<Vec<Range<usize>>>,
    pub wants_columns: bool,
    pub later_matches: LaterMatches,
}

/// What to do about the matches that follow the first in a line.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LaterMatches {
    #[default]
    Ignore,
    Count,
    /// Count them, and give those of long lines as hits.
    List,
}

/// Counts every matching line, and returns the hits that the query asks for.
pub fn page<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    query: &Query,
    fallback: &mut R,
) -> Result<Hits, R::Error> {
    let mut search = Searcher { text, pattern, query, fallback };
    let lines = search.lines()?;
    let hits = lines.on_page.iter().map(|line| search.first_hit(line)).collect::<Result<_, _>>()?;
    let mut page = Hits { total: lines.total, hits, matches: None };
    if search.should_count_matches(&lines)? {
        search.add_later_matches(lines, &mut page)?;
    }
    Ok(page)
}

struct Searcher<'a, R> {
    text: &'a Text,
    pattern: &'a Pattern,
    query: &'a Query,
    fallback: &'a mut R,
}

#[derive(Default)]
struct MatchingLines {
    total: usize,
    on_page: Vec<Span>,
    first_long: Option<Span>,
    /// All of them, if there are no more than `FEW_LINES`.
    few: Vec<Span>,
}

fn is_long(text: &Text, line: &Span) -> bool {
    line.len() > SHORT_LINE && prefix(&text.as_str()[line.clone()], SHORT_LINE).len() < line.len()
}

/// For ranges in order.
fn any_contains(ranges: &[Range<usize>], byte: usize) -> bool {
    let candidate = ranges.partition_point(|range| range.end <= byte);
    ranges.get(candidate).is_some_and(|range| range.start <= byte)
}

impl<R: RegexFallback> Searcher<'_, R> {
    /// Visits the matching lines that the query counts.
    fn each_batch(&mut self, mut visit: impl FnMut(Vec<Span>)) -> Result<(), R::Error> {
        let within = &self.query.within;
        scan::by_line(self.text, self.pattern, Want::Lines, self.fallback, |batches| {
            for batch in batches {
                let mut lines = batch?.spans;
                if let Some(within) = within {
                    lines.retain(|line| any_contains(within, line.start));
                }
                visit(lines);
            }
            Ok(())
        })
    }

    fn lines(&mut self) -> Result<MatchingLines, R::Error> {
        let Self { text, query, .. } = *self;
        let mut found = MatchingLines::default();
        self.each_batch(|lines| {
            let in_batch = |rank: usize| rank.saturating_sub(found.total).min(lines.len());
            found.on_page.extend_from_slice(&lines[in_batch(query.ranks.start)..in_batch(query.ranks.end)]);
            found.total += lines.len();
            if query.later_matches == LaterMatches::Ignore {
                return;
            }
            if found.first_long.is_none() {
                found.first_long = lines.iter().find(|line| is_long(text, line)).cloned();
            }
            if found.total <= FEW_LINES {
                found.few.extend(lines);
            }
        })?;
        Ok(found)
    }

    fn first_hit(&mut self, line: &Span) -> Result<Hit, R::Error> {
        let Self { text, pattern, query, .. } = *self;
        let mut found = if query.wants_columns { None } else { scan::early_match(text, pattern, line) };
        if found.is_none() && (query.wants_columns || line.len() > SHORT_LINE) {
            found = scan::first_in_line(text, pattern, line.clone(), self.fallback)?;
        }
        Ok(Hit { line: text.line_at(line.start), lead: found.map_or(0, |found| found.start - line.start) })
    }

    /// Counting reads the matching lines again, so it is done only where the number of lines would mislead.
    fn should_count_matches(&mut self, lines: &MatchingLines) -> Result<bool, R::Error> {
        let Self { text, pattern, query, .. } = *self;
        // A pattern such as `x*` matches between any two characters.
        if query.later_matches == LaterMatches::Ignore || pattern.can_match_empty_text() {
            return Ok(false);
        }
        let Some(first_long) = &lines.first_long else {
            return Ok(lines.total == 1 && text.line_count() == 1);
        };
        let is_last_page = query.later_matches == LaterMatches::List && query.ranks.end >= lines.total;
        if is_last_page || lines.total <= FEW_LINES {
            return Ok(true);
        }
        for line in lines.on_page.iter().filter(|line| is_long(text, line)).chain([first_long]) {
            if self.matches_twice(line)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn matches_twice(&mut self, line: &Span) -> Result<bool, R::Error> {
        let mut matches = 0;
        scan::each_in_line(self.text, self.pattern, line.clone(), 2, self.fallback, |_| matches += 1)?;
        Ok(matches > 1)
    }

    fn all_lines(&mut self, lines: MatchingLines) -> Result<Vec<Span>, R::Error> {
        if lines.total <= FEW_LINES {
            return Ok(lines.few);
        }
        let mut all = Vec::new();
        self.each_batch(|lines| all.extend(lines))?;
        Ok(all)
    }

    fn add_later_matches(&mut self, lines: MatchingLines, page: &mut Hits) -> Result<(), R::Error> {
        let Self { text, pattern, query, .. } = *self;
        let all = self.all_lines(lines)?;
        let is_listing = query.later_matches == LaterMatches::List;
        let most_later = MAX_LATER_MATCHES.saturating_add(if is_listing { query.ranks.end } else { 0 });
        let mut count = MatchCount::default();
        for (index, line) in all.into_iter().enumerate() {
            if index.is_multiple_of(FEW_LINES) {
                self.fallback.may_continue()?;
            }
            let is_cut = is_long(text, &line);
            let limit = if is_cut { (most_later - count.later).saturating_add(1) } else { usize::MAX };
            let total_before = count.total;
            scan::each_in_line(text, pattern, line.clone(), limit, self.fallback, |start| {
                let is_later_match = is_cut && count.total > total_before;
                if is_later_match {
                    if is_listing && query.ranks.contains(&(page.total + count.later)) {
                        page.hits.push(Hit { line: text.line_at(line.start), lead: start - line.start });
                    }
                    count.later += 1;
                }
                count.total += 1;
            })?;
            if count.later >= most_later {
                // Each line that is left holds a match.
                count.total += page.total - (index + 1);
                count.is_partial = true;
                break;
            }
        }
        if count.total > page.total {
            page.matches = Some(count);
        }
        Ok(())
    }
}

/// A pattern whose work for each byte has a bound. The regex crate cannot be interrupted within a
/// piece, so a large pattern or a huge line has to run in a process that can be killed.
pub struct Bounded {
    pattern: Arc<Pattern>,
    cost: usize,
}

impl Bounded {
    /// About half a second in the crate's slowest engine.
    const MAX_STEPS: usize = 60_000_000;
    const MAX_COST: usize = 2_000;
    /// A longer pattern is not even parsed here.
    const MAX_SOURCE_BYTES: usize = 2 * Self::MAX_COST;

    pub fn new(source: &str, flags: Flags) -> Option<Self> {
        if source.len() > Self::MAX_SOURCE_BYTES {
            return None;
        }
        let pattern = Pattern::cached(source, flags);
        let cost = pattern.cost_per_byte()?;
        (cost <= Self::MAX_COST).then_some(Self { pattern, cost })
    }

    /// The pattern, if a search of this text can be stopped promptly.
    pub fn on(&self, text: &Text) -> Option<&Pattern> {
        let is_short = |bytes: usize| self.cost * bytes <= Self::MAX_STEPS;
        let can_be_stopped = is_short(text.len()) || text.pieces().iter().map(Range::len).all(is_short);
        can_be_stopped.then_some(&self.pattern)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::tests::any_text;

    /// Stands in for `re` with a plain test on the line.
    struct Plain(fn(&str) -> bool);

    impl RegexFallback for Plain {
        type Error = ();

        fn may_continue(&mut self) -> Result<(), ()> {
            Ok(())
        }

        fn find(&mut self, line: &str, _: Option<&[usize]>) -> Result<Vec<Range<usize>>, ()> {
            Ok(self.0(line).then_some(0..0).into_iter().collect())
        }
    }

    proptest! {
        #[test]
        fn a_page_is_a_slice_of_the_plain_answer(content in any_text(), offset in 0..4usize, limit in 0..9usize) {
            type Case = (&'static str, fn(&str) -> bool);
            let cases: [Case; 6] = [
                ("ab", |line| line.contains("ab")),
                ("^$", str::is_empty),
                ("", |_| true),
                (r"[^a]b\Z", |line| line.ends_with('b') && line.len() > 1 && !line.ends_with("ab")),
                ("a(?=b)", |line| line.contains("ab")),
                (r"\ba\b", |line| line.split(|c| !crate::text::unicode::is_word(c)).any(|word| word == "a")),
            ];
            let text = Text::new(content.clone());
            for (source, matches) in cases {
                let pattern = Pattern::cached(source, Flags::default());
                let query = Query { ranks: offset..offset + limit, ..Query::default() };
                let found = page(&text, &pattern, &query, &mut Plain(matches)).unwrap();
                let lines = content.split_terminator('\n').enumerate();
                let expected: Vec<usize> = lines.filter(|(_, line)| matches(line)).map(|(at, _)| at).collect();
                prop_assert_eq!(found.total, expected.len(), "{}", source);
                let shown = expected.into_iter().skip(offset).take(limit);
                prop_assert!(found.hits.iter().map(|hit| hit.line).eq(shown), "{}", source);
            }
        }
    }
}
