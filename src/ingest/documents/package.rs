//! The XML parts of an Office or EPUB file, and the links between them.
//!
//! A `Package` is the zip. A `Link` leads from one part to another. `Xml` finds things in a parsed part.

use std::fs::File;
use std::io::{BufReader, Read};

use roxmltree::{Document, Node, ParsingOptions};
use zip::ZipArchive;

use super::{Damage, DocumentError, DocumentNotice, Draft, damaged};

/// The kinds of links to charts and embedded files.
const OBJECTS: [&str; 4] = ["chart", "oleObject", "package", "aFChunk"];

pub struct Package(ZipArchive<BufReader<File>>);

pub struct Link {
    pub id: String,
    /// The last word of its type, such as `footnotes`.
    pub kind: String,
    pub part: String,
}

impl Package {
    pub fn new(file: File) -> Result<Self, DocumentError> {
        ZipArchive::new(BufReader::new(file)).map(Self).map_err(damaged)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.index_for_name(name).is_some()
    }

    /// Names what it holds that has words or figures, but no reader.
    pub fn note_unread_parts(&self, draft: &mut Draft) {
        let has = |piece: &str| self.0.file_names().flatten().any(|name| name.contains(piece));
        let mut kinds = Vec::new();
        if has("/charts/chart") {
            kinds.push("charts");
        }
        if has("xl/comments") || has("ppt/comments") {
            kinds.push("comments");
        }
        if !kinds.is_empty() {
            draft.note(DocumentNotice::UnreadParts(kinds));
        }
    }

    pub fn part(&mut self, name: &str) -> Result<String, DocumentError> {
        let mut bytes = Vec::new();
        let mut part = self.0.by_name(name).map_err(|error| Damage::Part { name: name.to_owned(), error })?;
        part.read_to_end(&mut bytes).map_err(damaged)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(text.into_owned())
    }

    /// What a part refers to inside the package. Those of the package itself are under "".
    pub fn links(&mut self, part: &str) -> Result<Vec<Link>, DocumentError> {
        let file_name = part.rsplit('/').next().unwrap_or_default();
        let listing = beside(part, &format!("_rels/{file_name}.rels"));
        if !self.has(&listing) {
            return Ok(Vec::new());
        }
        let xml = self.part(&listing)?;
        Ok(parse(&xml)?.descendants().filter_map(|node| Link::internal(node, part)).collect())
    }

    pub fn main_part(&mut self) -> Result<String, DocumentError> {
        let main = self.links("")?.into_iter().find(|link| link.kind == "officeDocument");
        Ok(main.ok_or(Damage::NoMainPart)?.part)
    }
}

impl Link {
    /// `None` if the node is no link, or leads out of the package.
    fn internal(node: Node<'_, '_>, from_part: &str) -> Option<Self> {
        if node.attribute("TargetMode") == Some("External") {
            return None;
        }
        Some(Self {
            id: node.attribute("Id")?.to_owned(),
            kind: node.attribute("Type")?.rsplit('/').next()?.to_owned(),
            part: beside(from_part, node.attribute("Target")?),
        })
    }
}

pub fn note_unread_objects(links: &[Link], draft: &mut Draft) {
    let count = links.iter().filter(|link| OBJECTS.contains(&link.kind.as_str())).count();
    if count > 0 {
        draft.note(DocumentNotice::UnreadObjects(count));
    }
}

/// The part that a URL in `part` names.
pub fn beside(part: &str, target: &str) -> String {
    let target = percent_encoding::percent_decode_str(target).decode_utf8_lossy();
    let mut path: Vec<&str> = if target.starts_with('/') { Vec::new() } else { part.split('/').collect() };
    path.pop();
    for step in target.split('/') {
        match step {
            "" | "." => {}
            ".." => {
                path.pop();
            }
            name => path.push(name),
        }
    }
    path.join("/")
}

pub fn parse(xml: &str) -> Result<Document<'_>, DocumentError> {
    Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() }).map_err(damaged)
}

/// Elements and attributes go by their local names, since Office has two sets of namespaces.
pub trait Xml<'a, 'x>: Sized {
    fn name(&self) -> &'x str;
    fn get(&self, attribute: &str) -> Option<&'a str>;
    /// The descendant at the end of these steps.
    fn at(&self, path: &[&str]) -> Option<Self>;
    /// Whether it is an extension list, or a rendering other than the one that is read.
    fn is_extra(&self) -> bool;
    /// The descendants that are in no such element.
    fn content(&self) -> impl Iterator<Item = Self>;

    /// The `val` attribute of the descendant at the end of these steps.
    fn value(&self, path: &[&str]) -> Option<&'a str> {
        self.at(path)?.get("val")
    }

    fn number(&self, path: &[&str]) -> Option<usize> {
        self.value(path)?.parse().ok()
    }
}

impl<'a, 'x> Xml<'a, 'x> for Node<'a, 'x> {
    fn name(&self) -> &'x str {
        self.tag_name().name()
    }

    fn get(&self, attribute: &str) -> Option<&'a str> {
        // An extension may add an attribute of the same name.
        let named = self.attributes().filter(|each| each.name() == attribute);
        let is_foreign = |namespace: Option<&str>| namespace.is_some() && namespace != self.tag_name().namespace();
        named.min_by_key(|each| is_foreign(each.namespace())).map(|each| each.value())
    }

    fn at(&self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(*self, |node, step| node.children().find(|child| child.name() == *step))
    }

    fn is_extra(&self) -> bool {
        match self.name() {
            "extLst" => true,
            "Choice" | "Fallback" => self.parent().and_then(rendering) != Some(*self),
            _ => false,
        }
    }

    fn content(&self) -> impl Iterator<Item = Self> {
        let mut pending = vec![*self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children().rev().filter(|child| !child.is_extra()));
            Some(node)
        })
    }
}

/// The branch of an `AlternateContent` that is read: the first that has text, or else the first.
pub fn rendering<'a, 'x>(alternatives: Node<'a, 'x>) -> Option<Node<'a, 'x>> {
    let has_text = |branch: &Node<'_, '_>| branch.descendants().any(|node| node.name() == "t");
    alternatives.children().find(has_text).or_else(|| alternatives.first_element_child())
}
