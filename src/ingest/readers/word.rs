//! DOCX: the headers, the body, the notes and comments, and then the footers.

use std::fs::File;

use crate::ingest::documents::flow::Flow;
use crate::ingest::documents::package::{Link, Package, note_unread_objects, parse};
use crate::ingest::documents::{DocumentError, Draft};

pub fn read(file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    let mut package = Package::new(file)?;
    package.note_unread_parts(draft);
    let main = package.main_part()?;
    let mut links = package.links(&main)?;
    links.sort_by(|a, b| a.part.cmp(&b.part));

    let mut word = WordFile { package, flow: Flow::default(), written_margins: Vec::new() };
    for part in parts_of_kinds(&links, &["styles", "numbering"]) {
        let xml = word.package.part(part)?;
        word.flow.numbering.learn(parse(&xml)?.root_element());
    }
    for part in parts_of_kinds(&links, &["header"]) {
        word.write_margin(part, draft)?;
    }
    word.write_part(&main, draft)?;
    for part in parts_of_kinds(&links, &["diagramData", "footnotes", "endnotes", "comments"]) {
        word.write_part(part, draft)?;
    }
    for part in parts_of_kinds(&links, &["footer"]) {
        word.write_margin(part, draft)?;
    }
    note_unread_objects(&links, draft);
    Ok(())
}

/// In the order of `kinds`.
fn parts_of_kinds<'a>(links: &'a [Link], kinds: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let links_of = move |kind: &'a &str| links.iter().filter(move |link| link.kind == *kind);
    kinds.iter().flat_map(links_of).map(|link| link.part.as_str())
}

struct WordFile {
    package: Package,
    flow: Flow,
    written_margins: Vec<String>,
}

impl WordFile {
    fn write_part(&mut self, part: &str, draft: &mut Draft) -> Result<(), DocumentError> {
        self.flow.write_part(&mut self.package, part, draft)
    }

    /// A header or a footer. The first, odd and even pages of every section each have their own, often the same.
    fn write_margin(&mut self, part: &str, draft: &mut Draft) -> Result<(), DocumentError> {
        let mut margin = Draft::default();
        self.write_part(part, &mut margin)?;
        if !margin.is_blank() && !self.written_margins.contains(&margin.text) {
            draft.line(margin.text.trim_matches('\n'));
            self.written_margins.push(margin.text);
        }
        Ok(())
    }
}
