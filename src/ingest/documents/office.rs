//! DOCX and PPTX. A paragraph is a line, and so is a table's row, with a tab between its cells.

use std::collections::HashMap;

use roxmltree::Node;

use super::numbering::Numbering;
use super::package::{Link, Package, Xml, parse, rendering};
use super::{Draft, damaged, is_a_power};
use crate::text::PageKind;

/// Deleted text, ruby readings, and properties such as tab stops.
const SKIPPED: [&str; 5] = ["del", "moveFrom", "pPr", "rPr", "rt"];

const MATH: [(&str, &str); 7] =
    [("num", "("), ("den", "/("), ("sup", "^("), ("sub", "_("), ("d", "("), ("rad", "√("), ("deg", "root(")];

#[derive(Default)]
struct Flow {
    numbering: Numbering,
    /// The marks of notes, by kind and id, counted in the order in which they are met.
    notes: HashMap<(String, String), String>,
    note_counts: HashMap<String, usize>,
}

pub fn word(package: &mut Package, draft: &mut Draft) -> Result<(), String> {
    let (main, mut flow) = (package.main_part()?, Flow::default());
    let mut links = package.links(&main)?;
    links.sort_by(|a, b| a.part.cmp(&b.part));
    let of_kind =
        |kinds: &'static [&str]| kinds.iter().flat_map(|kind| links.iter().filter(move |link| link.kind == *kind));
    for link in of_kind(&["styles", "numbering"]) {
        flow.numbering.learn(parse(&package.part(&link.part)?)?.root_element());
    }
    // The first, odd and even pages of every section each have their own, often the same.
    let mut margins = Vec::new();
    let mut margin = |link: &Link, package: &mut Package, flow: &mut Flow, draft: &mut Draft| {
        let mut own = Draft::default();
        flow.part(package, &link.part, &mut own)?;
        if !own.text.trim().is_empty() && !margins.contains(&own.text) {
            draft.line(own.text.trim_matches('\n'));
            margins.push(own.text);
        }
        Ok::<_, String>(())
    };
    of_kind(&["header"]).try_for_each(|link| margin(link, package, &mut flow, draft))?;
    flow.part(package, &main, draft)?;
    of_kind(&["diagramData", "footnotes", "endnotes", "comments"])
        .try_for_each(|link| flow.part(package, &link.part, draft))?;
    of_kind(&["footer"]).try_for_each(|link| margin(link, package, &mut flow, draft))?;
    note_unread(&links, draft);
    Ok(())
}

pub fn slides(package: &mut Package, draft: &mut Draft) -> Result<(), String> {
    let (main, mut flow) = (package.main_part()?, Flow::default());
    let (links, listing) = (package.links(&main)?, package.part(&main)?);
    let mut all_links = Vec::new();
    for slide in parse(&listing)?.root().content().filter(|node| node.name() == "sldId") {
        let id = relationship(slide);
        let slide =
            links.iter().find(|link| Some(link.id.as_str()) == id).ok_or_else(|| damaged("a slide is missing"))?;
        let xml = package.part(&slide.part)?;
        let tree = parse(&xml)?;
        let shapes = tree.root_element().at(&["cSld", "spTree"]).into_iter().flat_map(shapes_in);
        let (titles, mut others): (Vec<_>, Vec<_>) =
            shapes.partition(|&shape| matches!(placeholder(shape), Some("title" | "ctrTitle")));
        for title in titles {
            let text = flow.flat(title);
            draft.heading(1, &text);
            draft.line(&text);
        }
        others.sort_by_key(|&shape| position(shape));
        others.into_iter().for_each(|shape| flow.blocks(shape, draft));
        let own_links = package.links(&slide.part)?;
        own_links
            .iter()
            .filter(|link| link.kind == "diagramData")
            .try_for_each(|link| flow.part(package, &link.part, draft))?;
        for notes in own_links.iter().filter(|link| link.kind == "notesSlide") {
            let xml = package.part(&notes.part)?;
            for body in parse(&xml)?.root().content().filter(|&shape| placeholder(shape) == Some("body")) {
                Some(flow.flat(body))
                    .filter(|text| !text.is_empty())
                    .into_iter()
                    .for_each(|text| draft.line(&format!("Notes: {text}")));
            }
        }
        draft.end_page(PageKind::Slide, None);
        all_links.extend(own_links);
    }
    note_unread(&all_links, draft);
    Ok(())
}

/// The id of the link that an element refers to, as against its own `id`.
fn relationship<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    let is_link = |namespace: &str| namespace.ends_with("/relationships");
    node.attributes().find(|each| each.name() == "id" && each.namespace().is_some_and(is_link)).map(|id| id.value())
}

/// A shape that needs a newer PowerPoint, such as one with an equation, stands in an `AlternateContent`.
fn shapes_in<'a, 'x>(parent: Node<'a, 'x>) -> Vec<Node<'a, 'x>> {
    let unwrapped = |child: Node<'a, 'x>| match child.name() {
        "AlternateContent" => rendering(child).map(shapes_in).unwrap_or_default(),
        _ => vec![child],
    };
    parent.children().flat_map(unwrapped).collect()
}

fn is_on(switch: Node<'_, '_>) -> bool {
    !matches!(switch.get("val"), Some("0" | "false" | "off"))
}

/// A character of the font Symbol. One of any other font has no meaning that a text could hold.
fn symbol(node: Node<'_, '_>) -> char {
    const LETTERS: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ";
    const SIGNS: &str = "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈";
    let code = node.get("char").and_then(|code| u32::from_str_radix(code, 16).ok()).unwrap_or(0) as u8;
    let known = match code {
        _ if node.get("font") != Some("Symbol") => None,
        b'-' => Some('−'),
        b'%' | b'('..=b'?' => Some(char::from(code)),
        b'A'..=b'z' => LETTERS.chars().nth(usize::from(code - b'A')),
        0xa1.. => SIGNS.chars().nth(usize::from(code - 0xa1)),
        _ => None,
    };
    known.unwrap_or('□')
}

/// From the top left. A shape that inherits its place from the layout has none, and so comes first.
fn position(shape: Node<'_, '_>) -> Option<(i64, i64)> {
    let offset = shape.content().find(|node| node.name() == "off")?;
    Some((offset.get("y")?.parse().ok()?, offset.get("x")?.parse().ok()?))
}

fn placeholder<'a>(shape: Node<'a, '_>) -> Option<&'a str> {
    shape.at(&["nvSpPr", "nvPr", "ph"])?.get("type")
}

fn note_unread(links: &[Link], draft: &mut Draft) {
    let unread =
        links.iter().filter(|link| ["chart", "oleObject", "package", "aFChunk"].contains(&link.kind.as_str())).count();
    draft
        .findings
        .notes
        .extend((unread > 0).then(|| format!("Charts and embedded files are not read; there are {unread}.")));
}

impl Flow {
    fn part(&mut self, package: &mut Package, name: &str, draft: &mut Draft) -> Result<(), String> {
        self.blocks(parse(&package.part(name)?)?.root_element(), draft);
        Ok(())
    }

    fn mark(&mut self, kind: &str, node: Node<'_, '_>) -> String {
        let mark =
            self.notes.entry((kind.to_owned(), node.get("id").unwrap_or_default().to_owned())).or_insert_with(|| {
                let count = self.note_counts.entry(kind.to_owned()).or_default();
                *count += 1;
                format!("[^{}{count}]", if kind == "footnote" { "" } else { kind })
            });
        mark.clone()
    }

    fn blocks(&mut self, node: Node<'_, '_>, draft: &mut Draft) {
        match node.name() {
            name if SKIPPED.contains(&name) || node.is_extra() => {}
            "footnote" | "endnote" if node.get("type").is_some_and(|kind| kind != "normal") => {}
            kind @ ("footnote" | "endnote" | "comment") => {
                let text = self.flat(node);
                draft.line(&format!("{}: {text}", self.mark(kind, node)));
            }
            "p" => self.paragraph(node, draft),
            "tr" if node.at(&["trPr", "del"]).is_none() => {
                let count = |node: Node<'_, '_>, path: &[&str]| {
                    node.value(path).and_then(|count| count.parse::<usize>().ok()).unwrap_or(0).min(100)
                };
                let mut row = "\t".repeat(count(node, &["trPr", "gridBefore"]));
                let is_own = |cell: &Node<'_, '_>| {
                    cell.name() == "tc" && cell.ancestors().find(|row| row.name() == "tr") == Some(node)
                };
                for cell in node.content().filter(is_own) {
                    row += &(self.flat(cell) + &"\t".repeat(count(cell, &["tcPr", "gridSpan"]).max(1)));
                }
                draft.line(row.strip_suffix('\t').unwrap_or(&row));
            }
            "tr" => {}
            _ => node.children().for_each(|child| self.blocks(child, draft)),
        }
    }

    /// All that is under a node, on one line and without tabs.
    fn flat(&mut self, node: Node<'_, '_>) -> String {
        let mut own = Draft::default();
        node.children().for_each(|child| self.blocks(child, &mut own));
        own.text.split(['\n', '\t']).map(str::trim).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn paragraph(&mut self, node: Node<'_, '_>, draft: &mut Draft) {
        let (mut text, mut boxes) = (String::new(), Vec::new());
        node.children().for_each(|child| self.inline(child, &mut text, &mut boxes));
        if text.is_empty() && node.at(&["pPr", "rPr", "del"]).is_some() {
            return;
        }
        let (heading, label) = self.numbering.of(node);
        if !text.trim().is_empty() {
            let text = label.map_or(text.clone(), |label| format!("{label} {text}"));
            heading.into_iter().for_each(|level| draft.heading(level, &text));
            draft.line(&text);
        }
        boxes.into_iter().for_each(|content| self.blocks(content, draft));
    }

    /// A text box follows the paragraph that it is anchored in.
    fn inline<'a, 'x>(&mut self, node: Node<'a, 'x>, text: &mut String, boxes: &mut Vec<Node<'a, 'x>>) {
        match node.name() {
            name if SKIPPED.contains(&name) || node.is_extra() => {}
            // Nobody types a soft hyphen or a no-break space into a search.
            "t" => *text += &node.text().unwrap_or_default().replace(['\r', '\u{ad}'], "").replace('\u{a0}', " "),
            "r" => {
                let mut run = String::new();
                node.children().for_each(|child| self.inline(child, &mut run, boxes));
                let style = node.at(&["rPr"]);
                let is_raised = node.value(&["rPr", "vertAlign"]) == Some("superscript")
                    || style
                        .and_then(|style| style.get("baseline"))
                        .is_some_and(|shift| shift.starts_with(|c| ('1'..='9').contains(&c)));
                let is_struck = !run.trim().is_empty()
                    && (node.at(&["rPr", "strike"]).is_some_and(is_on)
                        || style.and_then(|style| style.get("strike")) == Some("sngStrike"));
                let strike = if is_struck { "~~" } else { "" };
                text.extend([if is_raised && is_a_power(text, &run) { "^" } else { "" }, strike, &run, strike]);
            }
            "sym" => text.push(symbol(node)),
            "checkBox" => {
                let is_ticked = node.at(&["checked"]).or(node.at(&["default"])).is_some_and(is_on);
                text.push(if is_ticked { '☒' } else { '☐' });
            }
            "ddList" => {
                let chosen = node.value(&["result"]).and_then(|index| index.parse().ok()).unwrap_or(0);
                text.extend(
                    node.children()
                        .filter(|entry| entry.name() == "listEntry")
                        .nth(chosen)
                        .and_then(|entry| entry.get("val")),
                );
            }
            "tab" | "ptab" => text.push('\t'),
            "br" | "cr" => text.push('\n'),
            "noBreakHyphen" => text.push('-'),
            "txbxContent" => boxes.push(node),
            name @ ("footnoteReference" | "endnoteReference" | "commentReference") => {
                *text += &self.mark(name.trim_end_matches("Reference"), node);
            }
            // Without these, an equation's parts would run together into another number.
            name if let Some(&(_, opening)) =
                MATH.iter().find(|(part, _)| *part == name).filter(|_| node.has_children()) =>
            {
                text.push_str(opening);
                node.children().for_each(|child| self.inline(child, text, boxes));
                text.push(')');
            }
            _ => node.children().for_each(|child| self.inline(child, text, boxes)),
        }
    }
}
