//! What is new in data that was loaded again.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::source::Stamp;
use crate::session::Snapshot;
use crate::text::{Section, Text, parallel};
use crate::wording::{counted, grouped, listed};

/// Texts are compared in parallel, in pieces of this size.
const COMPARED_BYTES: usize = 1 << 20;

/// The notice of a second load.
pub enum Difference {
    None,
    File(FileChange),
    Folder(FolderChanges),
}

pub enum FileChange {
    /// The earlier text is the start of this one. `from_line` is the first that is new or longer.
    Grew {
        lines: usize,
        from_line: usize,
    },
    /// The earlier file is still in the folder, under another name.
    Rotated {
        to: String,
    },
    /// Another file has its name.
    Replaced,
    Truncated {
        earlier_lines: usize,
    },
    Edited {
        earlier_lines: usize,
    },
}

#[derive(Default)]
pub struct FolderChanges {
    grown: Vec<String>,
    rotated: Vec<String>,
    truncated: Vec<String>,
    edited: Vec<String>,
    new: Vec<String>,
    gone: Vec<String>,
}

/// One file's text at one load.
#[derive(Clone, Copy)]
struct Version<'a> {
    content: &'a str,
    lines: usize,
}

impl<'a> Version<'a> {
    fn of_whole(text: &'a Text) -> Self {
        Self { content: text.as_str(), lines: text.line_count() }
    }

    fn of_file(text: &'a Text, file: &Section) -> Self {
        Self { content: &text.as_str()[file.bytes.clone()], lines: file.lines.len() }
    }
}

/// Both were read from one path, in one way.
pub fn between(earlier: &Snapshot, now: &Snapshot) -> Difference {
    if Arc::ptr_eq(&earlier.text, &now.text) {
        return Difference::None;
    }
    if !now.text.sections().is_empty() && !earlier.text.sections().is_empty() {
        let changes = FolderChanges::between(&earlier.text, &now.text, now.base);
        return if changes.is_empty() { Difference::None } else { Difference::Folder(changes) };
    }
    match FileChange::between(Version::of_whole(&earlier.text), Version::of_whole(&now.text), now.base) {
        None => Difference::None,
        Some(grew @ FileChange::Grew { .. }) => Difference::File(grew),
        Some(other) => Difference::File(replacement(earlier, now).unwrap_or(other)),
    }
}

/// What became of the earlier file, if the path now names another.
fn replacement(earlier: &Snapshot, now: &Snapshot) -> Option<FileChange> {
    let stamp = earlier.source.as_ref()?.stamp().filter(|stamp| stamp.inode.is_some())?;
    let source = now.source.as_ref()?;
    if source.stamp()?.is_of_same_file_as(stamp) {
        return None;
    }
    if let Some(to) = name_of(stamp, &source.path) {
        return Some(FileChange::Rotated { to });
    }
    // Editors save by writing a new file and renaming it.
    let is_an_edit = shares_an_end(earlier.text.as_str(), now.text.as_str());
    (!is_an_edit).then_some(FileChange::Replaced)
}

/// The name that the file with this stamp has beside `path`. Only one like `app.log.1` for `app.log` counts.
fn name_of(stamp: &Stamp, path: &Path) -> Option<String> {
    let stem = path.file_stem()?.to_string_lossy();
    let mut neighbours = std::fs::read_dir(path.parent()?).ok()?.flatten();
    neighbours.find_map(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        (name.starts_with(&*stem) && Stamp::of(&entry.metadata().ok()?).is_of_same_file_as(stamp)).then_some(name)
    })
}

/// A log that began anew has nothing of its old ends. An edit seldom changes both.
fn shares_an_end(earlier: &str, now: &str) -> bool {
    earlier.lines().next() == now.lines().next() || earlier.lines().next_back() == now.lines().next_back()
}

/// Without what a writer had only half written: a CRLF, a character or an escape sequence.
fn without_unfinished_end(text: &str) -> &str {
    let last_line_start = text.rfind('\n').map_or(0, |at| at + 1);
    let end = text[last_line_start..].rfind('\x1b').map_or(text.len(), |at| last_line_start + at);
    text[..end].trim_end_matches(['\r', char::REPLACEMENT_CHARACTER])
}

fn starts_with(text: &str, start: &str) -> bool {
    if text.len() < start.len() || start.len() <= COMPARED_BYTES {
        return text.starts_with(start);
    }
    let pieces = text.as_bytes().chunks(COMPARED_BYTES).zip(start.as_bytes().chunks(COMPARED_BYTES));
    let pieces: Vec<_> = pieces.collect();
    parallel::ordered(
        &pieces,
        |(piece, start)| piece.starts_with(start),
        |mut are_equal| Iterator::all(&mut are_equal, |is_equal| is_equal),
    )
}

impl FileChange {
    fn between(earlier: Version<'_>, now: Version<'_>, base: usize) -> Option<Self> {
        let has_it_whole = starts_with(now.content, earlier.content);
        if has_it_whole && now.content.len() == earlier.content.len() {
            return None;
        }
        let finished = without_unfinished_end(earlier.content);
        let was_continued = finished.len() < earlier.content.len() && now.content.len() > finished.len();
        if has_it_whole || (was_continued && starts_with(now.content, finished)) {
            let has_open_line = !earlier.content.is_empty() && !earlier.content.ends_with('\n');
            let from_line = base + earlier.lines - usize::from(has_open_line);
            return Some(Self::Grew { lines: now.lines.saturating_sub(earlier.lines), from_line });
        }
        let began_anew = now.lines < earlier.lines && !shares_an_end(earlier.content, now.content);
        let earlier_lines = earlier.lines;
        if began_anew || starts_with(earlier.content, now.content) {
            Some(Self::Truncated { earlier_lines })
        } else {
            Some(Self::Edited { earlier_lines })
        }
    }
}

impl FolderChanges {
    fn between(earlier: &Text, now: &Text, base: usize) -> Self {
        let mut unmatched: HashMap<&str, &Section> =
            earlier.sections().iter().map(|file| (file.path.as_str(), file)).collect();
        let mut changes = Self::default();
        for file in now.sections() {
            let path = &file.path;
            let Some(old) = unmatched.remove(path.as_str()) else {
                changes.new.push(path.clone());
                continue;
            };
            let old = Version::of_file(earlier, old);
            match FileChange::between(old, Version::of_file(now, file), base) {
                None => {}
                Some(FileChange::Grew { lines, .. }) => {
                    changes.grown.push(format!("{path} (+{})", counted(lines, "line")))
                }
                Some(_) if let Some(to) = rotated_to(now, path, old) => {
                    changes.rotated.push(format!("{path} (to {to})"))
                }
                Some(FileChange::Truncated { .. }) => changes.truncated.push(path.clone()),
                Some(_) => changes.edited.push(path.clone()),
            }
        }
        let gone = earlier.sections().iter().filter(|file| unmatched.contains_key(file.path.as_str()));
        changes.gone = gone.map(|file| file.path.clone()).collect();
        changes
    }

    fn groups(&self) -> impl Iterator<Item = (&'static str, &Vec<String>)> {
        let groups = [
            ("Grew", &self.grown),
            ("Rotated", &self.rotated),
            ("Truncated", &self.truncated),
            ("Changed", &self.edited),
            ("New", &self.new),
            ("Gone", &self.gone),
        ];
        groups.into_iter().filter(|(_, paths)| !paths.is_empty())
    }

    fn is_empty(&self) -> bool {
        self.groups().next().is_none()
    }
}

/// The file named like `path` that now starts with what `path` held.
fn rotated_to<'a>(now: &'a Text, path: &str, earlier: Version<'_>) -> Option<&'a str> {
    let stem = Path::new(path).with_extension("");
    let stem = stem.to_str()?;
    // A folder's files are sorted by path.
    let later = &now.sections()[now.sections().partition_point(|file| file.path.as_str() < stem)..];
    let mut relatives = later.iter().take_while(|file| file.path.starts_with(stem));
    let has_it = |file: &&Section| starts_with(Version::of_file(now, file).content, earlier.content);
    relatives.find(has_it).map(|file| file.path.as_str())
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => write!(out, "Nothing is new since the last load."),
            Self::File(change) => write!(out, "Since the last load: {change}."),
            Self::Folder(changes) => {
                write!(out, "Since the last load:")?;
                changes.groups().try_for_each(|(what, paths)| write!(out, " {what}: {}.", listed(paths)))
            }
        }
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grew { lines: 0, .. } => write!(out, "its last line grew"),
            Self::Grew { lines, from_line } => write!(out, "+{}, from line {from_line}", counted(*lines, "line")),
            Self::Rotated { to } => {
                write!(out, "it was rotated. This is a new file, and the earlier lines are in {to}")
            }
            Self::Replaced => write!(out, "it was replaced or rotated. This is another file of the same name"),
            Self::Truncated { earlier_lines } => {
                write!(out, "it was truncated; it had {}", counted(*earlier_lines, "line"))
            }
            Self::Edited { earlier_lines } => {
                write!(out, "it was rewritten, not only added to; its lines were {}", grouped(*earlier_lines))
            }
        }
    }
}
