//! Showing a page of hits: as lines in the style of `grep -n`, as JSON, or as evidence.

use std::fmt::Write;
use std::ops::Range;

use serde_json::{Value, json};

use crate::session::Snapshot;
use crate::session::evidence::{Item, Kind};
use crate::text::search::{self, Hit, Hits, MatchCount, SHORT_LINE};
use crate::wording::{clipped, counted, grouped};

/// What the heading can take.
const HEADING_CHARS: usize = 100;
/// What the number of matches can add to it.
const MATCH_COUNT_CHARS: usize = 50;
const NEIGHBOUR_CHARS: usize = SHORT_LINE / 2;
/// A match this near the end of a window gets a window of its own, to show what follows it.
const WINDOW_MARGIN: usize = SHORT_LINE / 4;
const QUOTED_PATTERN_CHARS: usize = 80;
pub const RECORDED_PATTERN_CHARS: usize = 200;
/// A pattern with one of these was probably meant to match across lines.
const MULTILINE_SIGNS: [&str; 5] = ["\n", "\\n", "[^", "(?s", "\\s\\S"];

pub struct Results<'a> {
    snapshot: &'a Snapshot,
    total: usize,
    matches: Option<MatchCount>,
    pattern: &'a str,
    offset: usize,
    room: usize,
    has_columns: bool,
}

/// The part of a line that is shown.
struct Window<'a> {
    text: &'a str,
    /// Its place in the text, if it is not the whole line.
    cut: Option<Range<usize>>,
    line: Range<usize>,
}

impl Window<'_> {
    /// The text, with `…` where the line goes on.
    fn marked(&self) -> String {
        let shown = self.cut.as_ref().unwrap_or(&self.line);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        [dots(shown.start > self.line.start), self.text, dots(shown.end < self.line.end)].concat()
    }
}

impl<'a> Results<'a> {
    pub fn new(snapshot: &'a Snapshot, page: &Hits, pattern: &'a str, offset: usize, room: usize) -> Self {
        Self { snapshot, total: page.total, matches: page.matches, pattern, offset, room, has_columns: false }
    }

    pub fn with_columns(self) -> Self {
        Self { has_columns: true, ..self }
    }

    /// The matching lines, and then the later matches of the long ones.
    pub fn hit_count(&self) -> usize {
        self.total + self.matches.map_or(0, |matches| matches.later)
    }

    /// As many hits as fit, and how many that is. A page of lines has each line once.
    pub fn json(&self, hits: &[Hit], around: usize) -> (Value, usize) {
        let (lines, later_matches) = self.split(hits);
        let hits = if lines.is_empty() { later_matches } else { lines };
        let around = if lines.is_empty() { 0 } else { around };
        let objects = hits.iter().map(|hit| self.hit_json(hit, around));
        let matches = self.as_many_as_fit(objects, |object| object.to_string().chars().count() + 1);
        let shown = matches.len();
        let mut object = json!({"total": self.total, "matches": matches});
        if let Some(count) = self.matches {
            let key = if count.is_partial { "total_matches_at_least" } else { "total_matches" };
            object[key] = count.total.into();
        }
        if let Some(next) = self.next_offset(shown) {
            object["next_offset"] = next.into();
        }
        (object, shown)
    }

    /// As many hits as fit, and how many that is.
    pub fn lines(&self, hits: &[Hit], around: usize) -> (String, usize) {
        let (lines, later_matches) = self.split(hits);
        let groups = self.line_groups(lines, around).chain(self.later_windows(lines.last(), later_matches));
        let groups = self.as_many_as_fit(groups, |group| group.chars().count());
        (self.heading(groups.len()) + &groups.concat(), groups.len())
    }

    pub fn evidence(&self, hits: &[Hit]) -> Vec<Item> {
        let item_of = |hit: &Hit| {
            let window = self.window(hit.line, hit.lead, SHORT_LINE);
            let mut item = Item::at(Kind::Search, self.snapshot, window.cut.unwrap_or(window.line));
            item.pattern = Some(clipped(self.pattern, RECORDED_PATTERN_CHARS));
            item.note = Some(counted(self.total, "matching line"));
            item
        };
        hits.iter().map(item_of).collect()
    }

    /// The first is taken whatever its size.
    fn as_many_as_fit<T>(&self, items: impl Iterator<Item = T>, chars_of: impl Fn(&T) -> usize) -> Vec<T> {
        let mut used = HEADING_CHARS + if self.matches.is_some() { MATCH_COUNT_CHARS } else { 0 };
        let mut taken = Vec::new();
        for item in items {
            used += chars_of(&item);
            if used > self.room && !taken.is_empty() {
                break;
            }
            taken.push(item);
        }
        taken
    }

    fn hit_json(&self, hit: &Hit, around: usize) -> Value {
        let text = &self.snapshot.text;
        let window = self.window(hit.line, hit.lead, SHORT_LINE);
        let mut object = text.place(hit.line).to_json(self.snapshot.base);
        if self.has_columns {
            object["column"] = hit.column(&text.as_str()[window.line.clone()]).into();
        }
        object["text"] = window.text.into();
        if let Some(cut) = window.cut {
            object["truncated"] = true.into();
            object["start"] = self.offset_in_file(hit.line, cut.start).into();
        }
        if around > 0 {
            let neighbour = |line| self.window(line, 0, NEIGHBOUR_CHARS).marked();
            let nearby = text.lines_around(hit.line, around);
            object["before"] = (nearby.start..hit.line).map(neighbour).collect();
            object["after"] = (hit.line + 1..nearby.end).map(neighbour).collect();
        }
        object
    }

    /// Each matching line with its neighbours.
    fn line_groups(&self, hits: &[Hit], around: usize) -> impl Iterator<Item = String> {
        let text = &self.snapshot.text;
        let mut printed_to = 0;
        hits.iter().enumerate().map(move |(index, hit)| {
            let nearby = text.lines_around(hit.line, around);
            let next_hit = hits.get(index + 1).map_or(text.line_count(), |next| next.line);
            let lines = nearby.start.max(printed_to)..nearby.end.min(next_hit);
            let follows_on = lines.start == printed_to && text.place(lines.start).line > 0;
            printed_to = lines.end;

            let mut group = String::new();
            if index > 0 && around > 0 && !follows_on {
                group.push_str("\n--");
            }
            for line in lines {
                if line == hit.line {
                    self.write_hit(hit, &mut group);
                } else {
                    self.write_neighbour(line, &mut group);
                }
            }
            group
        })
    }

    /// A window for each match, or nothing where the last window shows it.
    fn later_windows(&self, last: Option<&Hit>, hits: &[Hit]) -> impl Iterator<Item = String> {
        let mut last = last.copied();
        hits.iter().map(move |hit| {
            let mut window = String::new();
            if !last.is_some_and(|last| self.shows(&last, hit)) {
                self.write_hit(hit, &mut window);
                last = Some(*hit);
            }
            window
        })
    }

    fn write_hit(&self, hit: &Hit, out: &mut String) {
        let window = self.window(hit.line, hit.lead, SHORT_LINE);
        let place = self.snapshot.text.place(hit.line);
        let _ = write!(out, "\n{}:{}", place.label(self.snapshot.base), window.marked());
        if let Some(cut) = window.cut {
            let chars = |byte| self.offset_in_file(hit.line, byte);
            let length = grouped(chars(window.line.end) - chars(window.line.start));
            let _ = write!(out, " [chars {}-{}; the line has {length}]", chars(cut.start), chars(cut.end));
        }
        if let Some(page) = place.page {
            let _ = write!(out, " [{page}]");
        }
    }

    /// Only a hit repeats its path.
    fn write_neighbour(&self, line: usize, out: &mut String) {
        let number = self.snapshot.text.place(line).line + self.snapshot.base;
        let _ = write!(out, "\n{number}-{}", self.window(line, 0, NEIGHBOUR_CHARS).marked());
    }

    fn heading(&self, shown: usize) -> String {
        if self.hit_count() == 0 {
            return self.no_matches();
        }
        let mut found = format!("Found {}", counted(self.total, "matching line"));
        if let Some(matches) = self.matches {
            let bound = if matches.is_partial { "at least " } else { "" };
            let _ = write!(found, " with {bound}{} matches", grouped(matches.total));
        }
        let mut range = format!("showing {}-{}", self.offset + 1, self.offset + shown);
        if self.matches.is_some_and(|matches| matches.later > 0 && !matches.is_partial) {
            let _ = write!(range, " of {}", grouped(self.hit_count()));
        }
        match (shown, self.next_offset(shown)) {
            (0, None) => format!("{found}; offset={} is past the last.", self.offset),
            (0, Some(_)) => format!("{found}."),
            (_, Some(next)) => format!("{found}; {range}. Next: offset={next}"),
            (_, None) if shown == self.hit_count() => format!("{found}:"),
            (_, None) => format!("{found}; {range}:"),
        }
    }

    fn no_matches(&self) -> String {
        let mut text = format!("No matches found for `{}`.", clipped(self.pattern, QUOTED_PATTERN_CHARS));
        if MULTILINE_SIGNS.iter().any(|sign| self.pattern.contains(sign)) {
            text += " Lines are matched one by one; find_all() in exec_python spans them.";
        }
        text
    }

    fn window(&self, line: usize, lead: usize, width: usize) -> Window<'_> {
        let line = self.snapshot.text.line_span(line..line + 1);
        let whole = &self.snapshot.text.as_str()[line.clone()];
        match search::window(whole, lead, width) {
            Some(cut) => Window { cut: Some(line.start + cut.start..line.start + cut.end), text: &whole[cut], line },
            None => Window { text: whole, cut: None, line },
        }
    }

    /// Whether the window of an earlier hit shows this one too.
    fn shows(&self, earlier: &Hit, hit: &Hit) -> bool {
        let Window { cut: Some(cut), line, .. } = self.window(earlier.line, earlier.lead, SHORT_LINE) else {
            return false;
        };
        earlier.line == hit.line && (cut.end == line.end || line.start + hit.lead + WINDOW_MARGIN <= cut.end)
    }

    /// In chars, as `peek_context` takes it.
    fn offset_in_file(&self, line: usize, byte: usize) -> usize {
        let text = &self.snapshot.text;
        let first_line_of_file = line - text.place(line).line;
        text.char_at(byte) - text.char_at(text.line_start(first_line_of_file))
    }

    fn next_offset(&self, shown: usize) -> Option<usize> {
        let next = self.offset + shown;
        (next < self.hit_count()).then_some(next)
    }

    /// The hits that are matching lines, and those that are later matches in long ones.
    fn split<'h>(&self, hits: &'h [Hit]) -> (&'h [Hit], &'h [Hit]) {
        hits.split_at(self.total.saturating_sub(self.offset).min(hits.len()))
    }
}
