//! PPTX: for each slide its title, its other shapes from the top left, its diagrams and its notes.

use std::fs::File;

use roxmltree::Node;

use crate::ingest::documents::flow::Flow;
use crate::ingest::documents::package::{Link, Package, Xml, note_unread_objects, parse, rendering};
use crate::ingest::documents::{Damage, DocumentError, Draft};
use crate::text::PageKind;

pub fn read(file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    let mut package = Package::new(file)?;
    package.note_unread_parts(draft);
    let main = package.main_part()?;
    let links = package.links(&main)?;
    let presentation = package.part(&main)?;

    let mut deck = Deck { package, flow: Flow::default(), links_of_slides: Vec::new() };
    for entry in parse(&presentation)?.root().content().filter(|node| node.name() == "sldId") {
        let id = link_id(entry).ok_or(Damage::MissingSlide)?;
        let slide = links.iter().find(|link| link.id == id).ok_or(Damage::MissingSlide)?;
        deck.write_slide(&slide.part, draft)?;
    }
    note_unread_objects(&deck.links_of_slides, draft);
    Ok(())
}

struct Deck {
    package: Package,
    flow: Flow,
    links_of_slides: Vec<Link>,
}

impl Deck {
    fn write_slide(&mut self, part: &str, draft: &mut Draft) -> Result<(), DocumentError> {
        let xml = self.package.part(part)?;
        if let Some(tree) = parse(&xml)?.root_element().at(&["cSld", "spTree"]) {
            self.write_shapes(shapes_in(tree), draft);
        }
        let links = self.package.links(part)?;
        for diagram in links.iter().filter(|link| link.kind == "diagramData") {
            self.flow.write_part(&mut self.package, &diagram.part, draft)?;
        }
        for notes in links.iter().filter(|link| link.kind == "notesSlide") {
            self.write_notes(&notes.part, draft)?;
        }
        draft.end_page(PageKind::Slide, None);
        self.links_of_slides.extend(links);
        Ok(())
    }

    fn write_shapes(&mut self, shapes: Vec<Node<'_, '_>>, draft: &mut Draft) {
        let (titles, mut others): (Vec<_>, Vec<_>) = shapes.into_iter().partition(|&shape| is_title(shape));
        for title in titles {
            let text = self.flow.one_line(title);
            draft.heading(1, &text);
            draft.line(&text);
        }
        others.sort_by_key(|&shape| position(shape));
        for shape in others {
            self.flow.write_block(shape, draft);
        }
    }

    fn write_notes(&mut self, part: &str, draft: &mut Draft) -> Result<(), DocumentError> {
        let xml = self.package.part(part)?;
        for body in parse(&xml)?.root().content().filter(|&shape| placeholder(shape) == Some("body")) {
            let text = self.flow.one_line(body);
            if !text.is_empty() {
                draft.line(&format!("Notes: {text}"));
            }
        }
        Ok(())
    }
}

/// The id of the link that an element refers to, as against its own `id`.
fn link_id<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    let is_link = |namespace: &str| namespace.ends_with("/relationships");
    let id = node.attributes().find(|each| each.name() == "id" && each.namespace().is_some_and(is_link))?;
    Some(id.value())
}

/// A shape that needs a newer PowerPoint, such as one with an equation, stands in an `AlternateContent`.
fn shapes_in<'a, 'x>(parent: Node<'a, 'x>) -> Vec<Node<'a, 'x>> {
    let mut shapes = Vec::new();
    for child in parent.children() {
        if child.name() != "AlternateContent" {
            shapes.push(child);
        } else if let Some(branch) = rendering(child) {
            shapes.extend(shapes_in(branch));
        }
    }
    shapes
}

/// Top, then left. A shape that inherits its place from the layout has none, and so comes first.
fn position(shape: Node<'_, '_>) -> Option<(i64, i64)> {
    let offset = shape.content().find(|node| node.name() == "off")?;
    let top = offset.get("y")?.parse().ok()?;
    let left = offset.get("x")?.parse().ok()?;
    Some((top, left))
}

fn is_title(shape: Node<'_, '_>) -> bool {
    matches!(placeholder(shape), Some("title" | "ctrTitle"))
}

fn placeholder<'a>(shape: Node<'a, '_>) -> Option<&'a str> {
    shape.at(&["nvSpPr", "nvPr", "ph"])?.get("type")
}
