//! A document's headings, and a folder's layout and languages.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Lines, WHOLE_BYTES};
use crate::config::values::Format;
use crate::text::{Heading, Section, Text, markdown_heading};
use crate::wording::{clipped, counted, grouped, size};

const LANGUAGES: &str = "py:Python pyi:Python rs:Rust js:JavaScript jsx:JavaScript mjs:JavaScript ts:TypeScript tsx:TypeScript \
    go:Go java:Java kt:Kotlin c:C h:C cc:C++ cpp:C++ hpp:C++ cs:C# rb:Ruby php:PHP swift:Swift scala:Scala sh:Shell \
    sql:SQL md:Markdown rst:reStructuredText yml:YAML yaml:YAML toml:TOML json:JSON html:HTML css:CSS txt:text";

/// As many levels as fit.
pub fn document(text: &Text, headings: &[Heading], base: usize, out: &mut Lines) {
    let entry = |heading: &Heading| {
        let place =
            text.page_at(heading.line).map_or_else(|| format!("line {}", heading.line + base), ToString::to_string);
        format!("{} ({})", clipped(&heading.title, 70), place.replace("page ", "p. "))
    };
    let down_to = |level: usize| headings.iter().filter(move |heading| heading.level <= level);
    let fits = |&level: &usize| down_to(level).map(|heading| entry(heading).len() + 2).sum::<usize>() + 40 < out.room;
    let top = (1..=9).find(|&level| down_to(level).count() > 1).unwrap_or(9);
    let entries: Vec<String> = down_to((top..=6).rev().find(fits).unwrap_or(top)).map(entry).collect();
    out.add_list("Headings: ", entries.into_iter(), "; ", usize::MAX);
    if headings.is_empty() {
        let opening = text.lines_within(2000).split_whitespace().collect::<Vec<_>>().join(" ");
        out.add(&format!("It has no outline. It opens: {}", clipped(&opening, 200)));
    }
}

/// Markdown's headings. In code, lines that start with `#` are comments, and have no blank line on each side.
pub fn plain(text: &Text, base: usize, out: &mut Lines) {
    let content = text.lines_within(WHOLE_BYTES / 8);
    let (mut headings, mut marked, mut is_fenced) = (Vec::new(), 0, false);
    let (mut lines, mut follows_blank) = (content.split('\n').enumerate().peekable(), true);
    while let Some((line, words)) = lines.next() {
        is_fenced ^= words.starts_with("```");
        if let Some((level, title)) = markdown_heading(words).filter(|_| !is_fenced) {
            marked +=
                usize::from(follows_blank && (level > 1 || lines.peek().is_some_and(|(_, next)| next.is_empty())));
            headings.push(Heading { line, level, title: title.to_owned() });
        }
        follows_blank = words.is_empty();
    }
    if marked * 2 > headings.len() {
        if content.len() < text.len() {
            out.add(&format!("From a sample, the first {}:", size(content.len() as u64)));
        }
        document(text, &headings, base, out);
    } else if text.len() / text.line_count().max(1) > 2000 {
        out.add("Its lines are very long, so peek at it by characters.");
    }
}

pub fn folder(text: &Arc<Text>, base: usize, out: &mut Lines) {
    let files = text.sections();
    if let [only] = files {
        out.add(&format!("One file: {}", clipped(&only.path, 200)));
        let own = super::of(&Arc::new(text.part(only)), only.format, base, out.room);
        return own.lines().for_each(|line| _ = out.add(line));
    }
    let first = files[0].path.as_str();
    let shared = first
        .rmatch_indices('/')
        .map(|(at, _)| &first[..=at])
        .find(|folder| files.iter().all(|file| file.path.starts_with(folder)));
    let shared = shared.unwrap_or_default();
    let entry = |file: &Section| file.path[shared.len()..].split_inclusive('/').next().unwrap_or_default().to_owned();
    let layout = by_size(files, entry).into_iter().map(|(name, (count, lines))| match name.ends_with('/') {
        true => format!("{name} ({}, {})", counted(count, "file"), counted(lines, "line")),
        false => format!("{name} ({})", counted(lines, "line")),
    });
    out.add_list(
        &if shared.is_empty() { "Holds: ".into() } else { format!("{} holds: ", clipped(shared, 100)) },
        layout,
        ", ",
        700,
    );
    let languages = by_size(files, |file| language(&file.path))
        .into_iter()
        .map(|(name, (count, lines))| format!("{name} {}/{}", grouped(count), grouped(lines)));
    out.add_list("Files/lines by kind: ", languages, ", ", 300);
    let tables: Vec<String> = files
        .iter()
        .filter(|file| matches!(file.format, Format::Csv | Format::Jsonl))
        .map(|file| file.path.clone())
        .collect();
    out.add_list("Tables for sql(): ", tables.into_iter(), ", ", 300);
}

/// The files and lines in each group, the most lines first.
fn by_size(files: &[Section], group: impl Fn(&Section) -> String) -> IndexMap<String, (usize, usize)> {
    let mut groups: IndexMap<String, (usize, usize)> = IndexMap::new();
    for file in files {
        let (count, lines) = groups.entry(group(file)).or_default();
        (*count, *lines) = (*count + 1, *lines + file.lines.len());
    }
    groups.sort_by(|_, a, _, b| b.1.cmp(&a.1));
    groups
}

pub fn language(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_telling =
        |suffix: &&str| suffix.contains(char::is_alphabetic) && !["gz", "bz2", "xz", "zst"].contains(suffix);
    let suffix = name.split('.').skip(1).filter(is_telling).last().unwrap_or("other").to_lowercase();
    LANGUAGES.split(' ').find_map(|known| known.strip_prefix(&suffix)?.strip_prefix(':')).map_or(suffix, str::to_owned)
}
