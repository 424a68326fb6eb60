//! Searching a context, with results in the style of `grep -n`.

use std::fmt::Write;
use std::ops::Range;

use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, context_id, output};
use crate::session::evidence::{Item, Kind};
use crate::session::{Context, Error, Search, Snapshot};
use crate::text::search::{self, Hit, MatchCount, SHORT_LINE};
use crate::wording::{clipped, counted, grouped};

pub fn search_context() -> Tool {
    Tool {
        name: "search_context",
        summary: "Find the lines that match a Python regex. Gives the exact total and a page of numbered lines.",
        detail: "Each line is matched on its own. N: marks a match and N- a neighbouring line. A long line is shown \
                 as a window around its first match. max_results=0 only counts.",
        effect: Effect::Reads,
        params: vec![
            Param::text("pattern").required(),
            context_id(),
            Param::flag("ignore_case"),
            Param::flag("literal").about("The pattern is plain text"),
            Param::count("context_lines").about("Default 2, or 0 in JSON"),
            Param::count("max_results").or(10),
            Param::count("offset").about("Matching lines to skip"),
            Param::text("path").about("In a folder, a glob for the files"),
            output(),
            Param::flag("record_evidence").or(true),
            Param::choice("evidence_mode", &["summary", "all"]).minor(),
        ],
        answer,
    }
}

fn answer(call: &Call<'_>) -> Result<Reply, Error> {
    let (context, args) = (call.context()?, &call.args);
    let (offset, room) = (args.count("offset"), call.room());
    // No line takes fewer than three characters of the reply.
    let limit = args.count("max_results").min(room / 3 + 1);
    let search = Search {
        pattern: args.text("pattern"),
        is_literal: args.flag("literal"),
        ignore_case: args.flag("ignore_case"),
        ranks: offset..offset + limit,
        path: args.maybe_text("path").filter(|glob| !glob.is_empty()),
    };
    let (snapshot, page) = call.session.searcher.search(&context, &search, call.task)?;
    let results = Results {
        snapshot: &snapshot,
        total: page.total,
        matches: page.matches,
        offset,
        pattern: search.pattern,
        room,
        has_columns: false,
    };
    let around = args.integer("context_lines").map(|lines| (lines as usize).min(room));
    let (reply, shown) = match call.wants_json() {
        true => {
            let (object, shown) = results.json(&page.hits, around.unwrap_or(0));
            (Reply::json(object), shown)
        }
        false => results.lines(&page.hits, around.unwrap_or(2)),
    };
    if args.flag("record_evidence") {
        let recorded = if args.text("evidence_mode") == "all" { shown } else { shown.min(1) };
        results.record(&context, &page.hits[..recorded]);
    }
    let has_posix_class = !search.is_literal && search.pattern.contains("[:") && search.pattern.contains(":]");
    let posix = has_posix_class.then(|| "Python has no classes like [:digit:]; write \\d, \\s or \\w.".to_owned());
    let change = context.change_notice().filter(|_| page.total == 0);
    Ok(reply.with_notices(posix.into_iter().chain(change).collect()))
}

pub struct Results<'a> {
    pub snapshot: &'a Snapshot,
    pub total: usize,
    pub matches: Option<MatchCount>,
    pub offset: usize,
    pub pattern: &'a str,
    pub room: usize,
    pub has_columns: bool,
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

impl Results<'_> {
    /// What the heading can take.
    const HEADING_CHARS: usize = 100;
    /// What the number of matches can add to it.
    const MATCH_COUNT_CHARS: usize = 50;
    /// A match this near the end of a window gets a window of its own, to show what follows it.
    const WINDOW_MARGIN: usize = SHORT_LINE / 4;

    /// The matching lines, and then the later matches of the long ones.
    pub fn hit_count(&self) -> usize {
        self.total + self.matches.map_or(0, |matches| matches.later)
    }

    fn heading_room(&self) -> usize {
        Self::HEADING_CHARS + self.matches.map_or(0, |_| Self::MATCH_COUNT_CHARS)
    }

    fn window(&self, line: usize, lead: usize, width: usize) -> Window<'_> {
        let content = self.snapshot.text.as_str();
        let line = self.snapshot.text.line_span(line..line + 1);
        let whole = &content[line.clone()];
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
        earlier.line == hit.line && (cut.end == line.end || line.start + hit.lead + Self::WINDOW_MARGIN <= cut.end)
    }

    /// In chars, as `peek_context` takes it.
    fn offset_in_file(&self, line: usize, byte: usize) -> usize {
        let text = &self.snapshot.text;
        text.char_at(byte) - text.char_at(text.line_start(line - text.place(line).line))
    }

    fn next_offset(&self, shown: usize) -> Option<usize> {
        Some(self.offset + shown).filter(|&next| next < self.hit_count())
    }

    /// The hits that are matching lines, and those that are later matches in long ones.
    fn split<'h>(&self, hits: &'h [Hit]) -> (&'h [Hit], &'h [Hit]) {
        hits.split_at(self.total.saturating_sub(self.offset).min(hits.len()))
    }

    /// As many hits as fit, and how many that is. A page of lines has each line once.
    pub fn json(&self, hits: &[Hit], around: usize) -> (Value, usize) {
        let (lines, later_matches) = self.split(hits);
        let hits = if lines.is_empty() { later_matches } else { lines };
        let mut used = self.heading_room();
        let mut matches: Vec<Value> = Vec::new();
        for hit in hits {
            let window = self.window(hit.line, hit.lead, SHORT_LINE);
            let (text, base) = (&self.snapshot.text, self.snapshot.base);
            let mut found = text.place(hit.line).path.map_or(json!({}), |path| json!({"path": path}));
            found["line"] = (text.place(hit.line).line + base).into();
            if let Some(page) = text.page_at(hit.line) {
                found["page"] = page.key();
            }
            if self.has_columns {
                found["column"] = hit.column(&text.as_str()[window.line.clone()]).into();
            }
            found["text"] = window.text.into();
            if let Some(cut) = window.cut {
                found["truncated"] = true.into();
                found["start"] = self.offset_in_file(hit.line, cut.start).into();
            }
            if around > 0 && !lines.is_empty() {
                let texts =
                    |lines: Range<usize>| lines.map(|line| self.window(line, 0, SHORT_LINE / 2).marked()).collect();
                found["before"] = texts(text.lines_around(hit.line, around).start..hit.line);
                found["after"] = texts(hit.line + 1..text.lines_around(hit.line, around).end);
            }
            used += found.to_string().chars().count() + 1;
            if used > self.room && !matches.is_empty() {
                break;
            }
            matches.push(found);
        }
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

    pub fn lines(&self, hits: &[Hit], around: usize) -> (Reply, usize) {
        let (lines, later_matches) = self.split(hits);
        let mut body = String::new();
        let mut used = self.heading_room();
        let mut shown = 0;
        for group in self.line_groups(lines, around).chain(self.later_windows(lines.last(), later_matches)) {
            used += group.chars().count();
            if used > self.room && shown > 0 {
                break;
            }
            shown += 1;
            body += &group;
        }
        (Reply::text(self.heading(shown) + &body), shown)
    }

    /// Each matching line with its neighbours.
    fn line_groups(&self, hits: &[Hit], around: usize) -> impl Iterator<Item = String> {
        let mut printed_to = 0;
        hits.iter().enumerate().map(move |(index, hit)| {
            let nearby = self.snapshot.text.lines_around(hit.line, around);
            let first = nearby.start.max(printed_to);
            let next_hit = hits.get(index + 1).map_or(self.snapshot.text.line_count(), |next| next.line);
            let end = nearby.end.min(next_hit);
            let follows_on = first == printed_to && self.snapshot.text.place(first).line > 0;
            let mut group = String::from(if index > 0 && around > 0 && !follows_on { "\n--" } else { "" });
            (first..end).for_each(|line| self.write_line(line, (line == hit.line).then_some(hit), &mut group));
            printed_to = end;
            group
        })
    }

    /// A window for each match, or nothing where the last window shows it.
    fn later_windows(&self, last: Option<&Hit>, hits: &[Hit]) -> impl Iterator<Item = String> {
        let mut last = last.copied();
        hits.iter().map(move |hit| {
            let mut window = String::new();
            if !last.is_some_and(|last| self.shows(&last, hit)) {
                self.write_line(hit.line, Some(hit), &mut window);
                last = Some(*hit);
            }
            window
        })
    }

    fn write_line(&self, line: usize, hit: Option<&Hit>, out: &mut String) {
        let (mark, lead, width) = hit.map_or(('-', 0, SHORT_LINE / 2), |hit| (':', hit.lead, SHORT_LINE));
        let window = self.window(line, lead, width);
        // Only a hit repeats its path.
        let mut place = self.snapshot.text.place(line);
        place.path = place.path.filter(|_| hit.is_some());
        let _ = write!(out, "\n{}{mark}{}", place.label(self.snapshot.base), window.marked());
        if let (Some(cut), Some(_)) = (window.cut, hit) {
            let chars = |byte| self.offset_in_file(line, byte);
            let length = grouped(chars(window.line.end) - chars(window.line.start));
            let _ = write!(out, " [chars {}-{}; the line has {length}]", chars(cut.start), chars(cut.end));
        }
        if let Some(page) = place.page.filter(|_| hit.is_some()) {
            let _ = write!(out, " [{page}]");
        }
    }

    fn heading(&self, shown: usize) -> String {
        let mut found = format!("Found {}", counted(self.total, "matching line"));
        if let Some(matches) = self.matches {
            let bound = if matches.is_partial { "at least " } else { "" };
            let _ = write!(found, " with {bound}{} matches", grouped(matches.total));
        }
        let mut range = format!("showing {}-{}", self.offset + 1, self.offset + shown);
        if self.matches.is_some_and(|matches| matches.later > 0 && !matches.is_partial) {
            let _ = write!(range, " of {}", grouped(self.hit_count()));
        }
        match (self.hit_count(), shown, self.next_offset(shown)) {
            (0, _, _) if ["\n", "\\n", "[^", "(?s", "\\s\\S"].iter().any(|sign| self.pattern.contains(sign)) => {
                format!(
                    "No matches found for `{}`. Lines are matched one by one; find_all() in exec_python spans them.",
                    clipped(self.pattern, 80)
                )
            }
            (0, _, _) => format!("No matches found for `{}`.", clipped(self.pattern, 80)),
            (_, 0, None) => format!("{found}; offset={} is past the last.", self.offset),
            (_, 0, Some(_)) => format!("{found}."),
            (_, _, Some(next)) => format!("{found}; {range}. Next: offset={next}"),
            (total, shown, None) if total == shown => format!("{found}:"),
            (_, _, None) => format!("{found}; {range}:"),
        }
    }

    fn record(&self, context: &Context, hits: &[Hit]) {
        let mut evidence = context.evidence.lock();
        for hit in hits {
            let window = self.window(hit.line, hit.lead, SHORT_LINE);
            let mut item = Item::at(Kind::Search, self.snapshot, window.cut.unwrap_or(window.line));
            (item.pattern, item.note) = (Some(clipped(self.pattern, 200)), Some(counted(self.total, "matching line")));
            evidence.note(item);
        }
    }
}
