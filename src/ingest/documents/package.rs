//! The XML parts of an Office or EPUB file, and the links between them.

use std::fs::File;
use std::io::{BufReader, Read};

use roxmltree::{Document, Node, ParsingOptions};
use zip::ZipArchive;

use super::damaged;

pub struct Package(ZipArchive<BufReader<File>>);

pub struct Link {
    pub id: String,
    /// The last word of its type, such as `footnotes`.
    pub kind: String,
    pub part: String,
}

impl Package {
    pub fn new(file: File) -> Result<Self, String> {
        ZipArchive::new(BufReader::new(file)).map(Self).map_err(damaged)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.index_for_name(name).is_some()
    }

    /// What it holds that has words or figures, but no reader.
    pub fn unread(&self) -> Option<String> {
        let has = |sign: &str| self.0.file_names().any(|name| name.is_ok_and(|name| name.contains(sign)));
        let kinds = [("charts", has("/charts/chart")), ("comments", has("xl/comments") || has("ppt/comments"))];
        let kinds: Vec<&str> = kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect();
        (!kinds.is_empty())
            .then(|| format!("Its {} are not read. format=\"text\" loads their XML.", kinds.join(" and ")))
    }

    pub fn part(&mut self, name: &str) -> Result<String, String> {
        let mut bytes = Vec::new();
        let mut part = self.0.by_name(name).map_err(|error| damaged(format!("{name}: {error}")))?;
        part.read_to_end(&mut bytes).map_err(damaged)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// What a part refers to inside the package. Those of the package itself are under "".
    pub fn links(&mut self, part: &str) -> Result<Vec<Link>, String> {
        let listing = beside(part, &format!("_rels/{}.rels", part.rsplit('/').next().unwrap_or_default()));
        if !self.has(&listing) {
            return Ok(Vec::new());
        }
        let link = |node: Node<'_, '_>| {
            let kind = node.attribute("Type")?.rsplit('/').next()?.to_owned();
            let link =
                Link { id: node.attribute("Id")?.to_owned(), kind, part: beside(part, node.attribute("Target")?) };
            (node.attribute("TargetMode") != Some("External")).then_some(link)
        };
        Ok(parse(&self.part(&listing)?)?.descendants().filter_map(link).collect())
    }

    pub fn main_part(&mut self) -> Result<String, String> {
        let main = self.links("")?.into_iter().find(|link| link.kind == "officeDocument");
        main.map(|link| link.part).ok_or_else(|| damaged("it has no main part"))
    }
}

/// The part that a URL in `part` names.
pub fn beside(part: &str, target: &str) -> String {
    let target = percent_encoding::percent_decode_str(target).decode_utf8_lossy();
    let mut path: Vec<&str> = if target.starts_with('/') { Vec::new() } else { part.split('/').collect() };
    path.pop();
    for step in target.split('/').filter(|step| !["", "."].contains(step)) {
        if step == ".." { _ = path.pop() } else { path.push(step) }
    }
    path.join("/")
}

pub fn parse(xml: &str) -> Result<Document<'_>, String> {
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

    fn value(&self, path: &[&str]) -> Option<&'a str> {
        self.at(path)?.get("val")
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
