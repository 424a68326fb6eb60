//! Saved work whose files an earlier release read into another text than this one does.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::context_folder::hash_of;
use super::record::Record;
use crate::ingest::{ReaderVersion, escapes};
use crate::session::evidence::{Evidence, Item};
use crate::session::loader::Source;
use crate::session::{Error, Input, LoadOptions, Loaded, Loader, Origin, Resources, Snapshot};
use crate::task::Task;
use crate::text::Text;
use crate::text::quote::Quote;

/// Today's files, as the release that saved the work would read them. It is compared, and never shown.
pub struct EarlierReading {
    pub snapshot: Snapshot,
    /// The files are as they were when the work was saved.
    pub is_same_data: bool,
}

impl EarlierReading {
    /// `None` if this release saved the record. `path` has just been read, so the guard has allowed it.
    pub fn of(
        path: &Path,
        record: &Record<'_>,
        saved_hash: &str,
        resources: &Resources,
        task: &Task,
    ) -> Result<Option<Self>, Error> {
        let binding = &record.workspace_binding;
        let version = Source::version_in(binding);
        if version == ReaderVersion::Current {
            return Ok(None);
        }
        let (encoding, format) = Source::reading_in(binding);
        let options = LoadOptions { format, base: record.base(), encoding: encoding.as_deref(), version };
        match Loader::new(resources.clone()).read(Input::UsersPath(path), &options, None, task) {
            Ok(Loaded { snapshot, .. }) => {
                // The readers of documents and archives have no earlier version here, so only stamps vouch for those.
                let is_same_data = hash_of(&snapshot.text) == saved_hash
                    || snapshot.source.as_ref().is_some_and(|source| source.has_stamps_of(binding));
                Ok(Some(Self { snapshot, is_same_data }))
            }
            Err(_) if task.is_cancelled() => Err(Error::Cancelled),
            // That release had read them, so they have changed.
            Err(_) => Ok(None),
        }
    }
}

/// Two readings of the same files.
pub struct Rereading<'a> {
    pub before: &'a Snapshot,
    pub now: &'a Snapshot,
    pub is_same_data: bool,
}

impl Rereading<'_> {
    /// Gives each item its place in the new text. One that is not found there stays as it was saved.
    pub fn move_evidence(&self, evidence: &mut Evidence) -> Result<(), Error> {
        let mut moved = Evidence::default();
        moved.changes = evidence.changes;
        for old in evidence.items() {
            let item = self.find(old).map_or_else(|| old.clone(), |bytes| self.placed_at(old, bytes));
            if item.kind.is_citation() {
                moved.cite(item)?;
            } else {
                moved.note(item);
            }
        }
        *evidence = moved;
        Ok(())
    }

    fn placed_at(&self, old: &Item, bytes: Range<usize>) -> Item {
        Item {
            pattern: old.pattern.clone(),
            note: old.note.clone(),
            is_repeated: old.is_repeated,
            at: old.at,
            ..Item::at(old.kind, self.now, bytes)
        }
    }

    fn find(&self, item: &Item) -> Option<Range<usize>> {
        if item.origin != Origin::Loaded || span_of(item, self.now).is_some() {
            return None;
        }
        let before = &self.before.text;
        let now = &self.now.text;
        let Some(span) = span_of(item, self.before) else {
            // In a file that has changed, the same words elsewhere may mean something else.
            return if self.is_same_data && item.kind.is_citation() { self.find_snippet(item) } else { None };
        };
        let old_file = file_of(item, before)?;
        let new_file = file_of(item, now)?;
        if let Some(bytes) = without_escapes(before, &old_file, &span, now, &new_file) {
            return Some(bytes);
        }
        // Searches and peeks are many, and are only history.
        if !item.kind.is_citation() {
            return None;
        }
        let words = markup_pattern(&before.as_str()[span.clone()])?;
        let earlier = Regex::new(&words).ok()?.find_iter(&before.as_str()[old_file.start..span.start]).count();
        let found = find_in_markup(&words, &now.as_str()[new_file.clone()], earlier)?;
        Some(new_file.start + found.start..new_file.start + found.end)
    }

    /// In its own file, or else in any: a member of an archive may have a new label.
    fn find_snippet(&self, item: &Item) -> Option<Range<usize>> {
        let text = &self.now.text;
        let (words, _) = escapes::strip(item.snippet.trim_end_matches('…'));
        let quote = Quote::new(&words)?;
        let mut scopes = file_of(item, text).into_iter().chain(std::iter::once(0..text.len()));
        scopes.find_map(|scope| quote.find(text, scope, 1, &|| false)?.pop())
    }
}

fn file_of(item: &Item, text: &Text) -> Option<Range<usize>> {
    match &item.path {
        Some(path) => text.section(path).ok().map(|file| file.bytes.clone()),
        None => Some(0..text.len()),
    }
}

/// The item's bytes in the whole text, if its words are there.
fn span_of(item: &Item, snapshot: &Snapshot) -> Option<Range<usize>> {
    let start = file_of(item, &snapshot.text)?.start;
    let span = start.checked_add(item.bytes.start)?..start.checked_add(item.bytes.end)?;
    snapshot.text.as_str().get(span.clone()).filter(|words| !words.is_empty())?;
    let there = Item::at(item.kind, snapshot, span.clone());
    (there.snippet == item.snippet && there.lines == item.lines).then_some(span)
}

/// Dropping escape sequences moves words only within their line. A span may begin inside one, as `31mFAILED` does.
fn without_escapes(
    before: &Text,
    old_file: &Range<usize>,
    span: &Range<usize>,
    now: &Text,
    new_file: &Range<usize>,
) -> Option<Range<usize>> {
    let old_line = before.line_at(span.start);
    let new_line = now.line_at(new_file.start) + old_line - before.line_at(old_file.start);
    let cleaned_up_to = |end: usize| escapes::strip(&before.as_str()[before.line_start(old_line)..end]).0;
    let lead = cleaned_up_to(span.start);
    let whole = cleaned_up_to(span.end);
    let start = now.line_start(new_line.min(now.line_count()));
    let is_there = lead.len() < whole.len() && now.as_str().get(start..new_file.end)?.starts_with(&whole);
    is_there.then(|| start + lead.len()..start + whole.len())
}

/// A pattern for the HTML that shows as `visible`: tags may stand anywhere, and entities for characters.
fn markup_pattern(visible: &str) -> Option<String> {
    /// Of a longer quote, only the start is looked for.
    const MAX_CHARS: usize = 500;
    const GAP: &str = r"(?:<[^<>]*>|[\s\u{ad}]|&(?:nbsp|shy|#160);)*";
    // The reader of pages adds list markers, and signs for powers and struck-out text.
    static ADDED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^[ \t]*(?:[-•]|[0-9A-Za-z]{1,4}\.) |~~|\^").expect("a constant"));
    let written = ADDED.replace_all(visible, "");
    let chars: Vec<String> = written.chars().filter(|c| !c.is_whitespace()).take(MAX_CHARS).map(char_pattern).collect();
    (!chars.is_empty()).then(|| chars.join(GAP))
}

/// A pattern for the character, or for an entity in its place.
fn char_pattern(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        c.to_string()
    } else {
        format!("(?:&#?[0-9A-Za-z]+;|{})", regex::escape(&c.to_string()))
    }
}

/// The match outside tags and scripts that follows `earlier` others, or else the last.
fn find_in_markup(words: &str, html: &str, earlier: usize) -> Option<Range<usize>> {
    let pattern =
        Regex::new(&format!(r"(?is:<script\b.*?</script>|<style\b.*?</style>|<[a-z/!][^<>]*>)|({words})")).ok()?;
    let matches = pattern.captures_iter(html).filter_map(|found| found.get(1));
    matches.take(earlier + 1).last().map(|found| found.range())
}
