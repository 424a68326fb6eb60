//! A folder: its layout, its languages and its tables.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Lines;
use crate::config::values::Format;
use crate::text::{Section, Text};
use crate::wording::{clipped, counted, grouped};

const PATH_CHARS: usize = 200;
const FOLDER_CHARS: usize = 100;
const LAYOUT_CHARS: usize = 700;
const LIST_CHARS: usize = 300;
const COMPRESSION_SUFFIXES: [&str; 4] = ["gz", "bz2", "xz", "zst"];

pub fn describe(text: &Arc<Text>, base: usize, out: &mut Lines) {
    match text.sections() {
        [only] => describe_only_file(text, only, base, out),
        files => {
            add_layout(files, out);
            add_languages(files, out);
            add_tables(files, out);
        }
    }
}

fn describe_only_file(text: &Arc<Text>, file: &Section, base: usize, out: &mut Lines) {
    out.add(&format!("One file: {}", clipped(&file.path, PATH_CHARS)));
    let profile = super::of(&Arc::new(text.part(file)), file.format, base, out.room());
    for line in profile.text.lines() {
        out.add(line);
    }
}

fn add_layout(files: &[Section], out: &mut Lines) {
    let root = common_folder(files);
    let top_entry = |file: &Section| file.path[root.len()..].split_inclusive('/').next().unwrap_or_default().to_owned();
    let entries = group_by(files, top_entry).into_iter().map(|(name, totals)| {
        let lines = counted(totals.lines, "line");
        if name.ends_with('/') {
            format!("{name} ({}, {lines})", counted(totals.files, "file"))
        } else {
            format!("{name} ({lines})")
        }
    });
    let label = if root.is_empty() { "Holds: ".into() } else { format!("{} holds: ", clipped(root, FOLDER_CHARS)) };
    out.add_list(&label, entries, ", ", LAYOUT_CHARS);
}

/// The deepest folder that holds them all, with its slash.
fn common_folder(files: &[Section]) -> &str {
    let first = files[0].path.as_str();
    let mut folders = first.rmatch_indices('/').map(|(slash, _)| &first[..=slash]);
    folders.find(|folder| files.iter().all(|file| file.path.starts_with(folder))).unwrap_or_default()
}

fn add_languages(files: &[Section], out: &mut Lines) {
    let languages = group_by(files, |file| language(&file.path)).into_iter();
    let entries = languages.map(|(name, totals)| format!("{name} {}/{}", grouped(totals.files), grouped(totals.lines)));
    out.add_list("Files/lines by kind: ", entries, ", ", LIST_CHARS);
}

fn add_tables(files: &[Section], out: &mut Lines) {
    let tables = files.iter().filter(|file| matches!(file.format, Format::Csv | Format::Jsonl));
    let paths: Vec<String> = tables.map(|file| file.path.clone()).collect();
    out.add_list("Tables for sql(): ", paths.into_iter(), ", ", LIST_CHARS);
}

#[derive(Default)]
struct Totals {
    files: usize,
    lines: usize,
}

/// The group with the most lines comes first.
fn group_by(files: &[Section], name: impl Fn(&Section) -> String) -> IndexMap<String, Totals> {
    let mut groups: IndexMap<String, Totals> = IndexMap::new();
    for file in files {
        let totals = groups.entry(name(file)).or_default();
        totals.files += 1;
        totals.lines += file.lines.len();
    }
    groups.sort_by_key(|_, totals| Reverse(totals.lines));
    groups
}

/// The language of a file, or else its suffix. That of `app.log.2.gz` is `log`.
pub fn language(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    let names_a_kind = |suffix: &&str| suffix.contains(char::is_alphabetic) && !COMPRESSION_SUFFIXES.contains(suffix);
    let suffixes = name.split('.').skip(1);
    let suffix = suffixes.filter(names_a_kind).last().unwrap_or("other").to_lowercase();
    let known = match suffix.as_str() {
        "py" | "pyi" => "Python",
        "rs" => "Rust",
        "js" | "jsx" | "mjs" => "JavaScript",
        "ts" | "tsx" => "TypeScript",
        "go" => "Go",
        "java" => "Java",
        "kt" => "Kotlin",
        "c" | "h" => "C",
        "cc" | "cpp" | "hpp" => "C++",
        "cs" => "C#",
        "rb" => "Ruby",
        "php" => "PHP",
        "swift" => "Swift",
        "scala" => "Scala",
        "sh" => "Shell",
        "sql" => "SQL",
        "md" => "Markdown",
        "rst" => "reStructuredText",
        "yml" | "yaml" => "YAML",
        "toml" => "TOML",
        "json" => "JSON",
        "html" => "HTML",
        "css" => "CSS",
        "txt" => "text",
        _ => return suffix,
    };
    known.to_owned()
}
