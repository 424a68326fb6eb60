//! The running text of Word and PowerPoint files.
//!
//! A paragraph is a line, and so is a table's row, with a tab between its cells.

use std::collections::HashMap;

use roxmltree::Node;

use super::numbering::Numbering;
use super::package::{Package, Xml, parse};
use super::{DocumentError, Draft, NO_BREAK_SPACE, SOFT_HYPHEN, is_a_power};

/// Deleted text, ruby readings, and properties such as tab stops.
const SKIPPED: [&str; 5] = ["del", "moveFrom", "pPr", "rPr", "rt"];
/// A damaged file may claim any number.
const MAX_SPANNED_COLUMNS: usize = 100;

/// What carries over from one paragraph to the next.
#[derive(Default)]
pub struct Flow {
    pub numbering: Numbering,
    /// The marks of notes, by kind and id, counted in the order in which they are met.
    note_marks: HashMap<(String, String), String>,
    note_counts: HashMap<String, usize>,
}

impl Flow {
    pub fn write_part(&mut self, package: &mut Package, name: &str, draft: &mut Draft) -> Result<(), DocumentError> {
        let xml = package.part(name)?;
        self.write_block(parse(&xml)?.root_element(), draft);
        Ok(())
    }

    pub fn write_block(&mut self, node: Node<'_, '_>, draft: &mut Draft) {
        if is_skipped(node) {
            return;
        }
        match node.name() {
            // The lines that part the notes from the page.
            "footnote" | "endnote" if node.get("type").is_some_and(|kind| kind != "normal") => {}
            kind @ ("footnote" | "endnote" | "comment") => {
                let text = self.one_line(node);
                draft.line(&format!("{}: {text}", self.note_mark(kind, node)));
            }
            "p" => self.write_paragraph(node, draft),
            "tr" if node.at(&["trPr", "del"]).is_some() => {}
            "tr" => self.write_row(node, draft),
            _ => self.write_children(node, draft),
        }
    }

    fn write_children(&mut self, node: Node<'_, '_>, draft: &mut Draft) {
        for child in node.children() {
            self.write_block(child, draft);
        }
    }

    /// All that is under a node, on one line and without tabs.
    pub fn one_line(&mut self, node: Node<'_, '_>) -> String {
        let mut own = Draft::default();
        self.write_children(node, &mut own);
        let parts = own.text.split(['\n', '\t']).map(str::trim);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn write_row(&mut self, row: Node<'_, '_>, draft: &mut Draft) {
        let mut line = "\t".repeat(column_count(row, &["trPr", "gridBefore"]));
        for cell in row.content().filter(|&node| is_cell_of(row, node)) {
            line += &self.one_line(cell);
            line += &"\t".repeat(column_count(cell, &["tcPr", "gridSpan"]).max(1));
        }
        draft.line(line.strip_suffix('\t').unwrap_or(&line));
    }

    /// A text box follows the paragraph that it is anchored in.
    fn write_paragraph(&mut self, paragraph: Node<'_, '_>, draft: &mut Draft) {
        let mut text = String::new();
        let mut text_boxes = Vec::new();
        self.add_children(paragraph, &mut text, &mut text_boxes);
        let was_deleted = text.is_empty() && paragraph.at(&["pPr", "rPr", "del"]).is_some();
        if was_deleted {
            return;
        }
        let outline = self.numbering.outline(paragraph);
        if !text.trim().is_empty() {
            if let Some(label) = outline.label {
                text = format!("{label} {text}");
            }
            if let Some(level) = outline.heading_level {
                draft.heading(level, &text);
            }
            draft.line(&text);
        }
        for text_box in text_boxes {
            self.write_block(text_box, draft);
        }
    }

    fn add_children<'a, 'x>(&mut self, node: Node<'a, 'x>, text: &mut String, text_boxes: &mut Vec<Node<'a, 'x>>) {
        for child in node.children().filter(|&child| !is_skipped(child)) {
            self.add_inline(child, text, text_boxes);
        }
    }

    fn add_inline<'a, 'x>(&mut self, node: Node<'a, 'x>, text: &mut String, text_boxes: &mut Vec<Node<'a, 'x>>) {
        match node.name() {
            "t" => text.push_str(&searchable(node.text().unwrap_or_default())),
            "r" => {
                let mut run = String::new();
                self.add_children(node, &mut run, text_boxes);
                add_run(node, &run, text);
            }
            "sym" => text.push(symbol(node)),
            "checkBox" => text.push(if is_ticked(node) { '☒' } else { '☐' }),
            "ddList" => text.push_str(chosen_entry(node).unwrap_or_default()),
            "tab" | "ptab" => text.push('\t'),
            "br" | "cr" => text.push('\n'),
            "noBreakHyphen" => text.push('-'),
            "txbxContent" => text_boxes.push(node),
            "footnoteReference" => text.push_str(&self.note_mark("footnote", node)),
            "endnoteReference" => text.push_str(&self.note_mark("endnote", node)),
            "commentReference" => text.push_str(&self.note_mark("comment", node)),
            name if let Some(opening) = math_opening(name)
                && node.has_children() =>
            {
                text.push_str(opening);
                self.add_children(node, text, text_boxes);
                text.push(')');
            }
            _ => self.add_children(node, text, text_boxes),
        }
    }

    /// Such as `[^1]` or `[^comment2]`.
    fn note_mark(&mut self, kind: &str, node: Node<'_, '_>) -> String {
        let id = node.get("id").unwrap_or_default();
        let mark = self.note_marks.entry((kind.to_owned(), id.to_owned())).or_insert_with(|| {
            let count = self.note_counts.entry(kind.to_owned()).or_default();
            *count += 1;
            let prefix = if kind == "footnote" { "" } else { kind };
            format!("[^{prefix}{count}]")
        });
        mark.clone()
    }
}

fn is_skipped(node: Node<'_, '_>) -> bool {
    SKIPPED.contains(&node.name()) || node.is_extra()
}

/// As against a cell of a table inside the row.
fn is_cell_of(row: Node<'_, '_>, node: Node<'_, '_>) -> bool {
    node.name() == "tc" && node.ancestors().find(|ancestor| ancestor.name() == "tr") == Some(row)
}

fn column_count(node: Node<'_, '_>, path: &[&str]) -> usize {
    node.number(path).unwrap_or(0).min(MAX_SPANNED_COLUMNS)
}

/// Nobody types a soft hyphen or a no-break space into a search.
fn searchable(text: &str) -> String {
    text.replace(['\r', SOFT_HYPHEN], "").replace(NO_BREAK_SPACE, " ")
}

/// A run is a stretch of text in one style. Only the styles that change its meaning are shown.
fn add_run(run: Node<'_, '_>, content: &str, text: &mut String) {
    if is_raised(run) && is_a_power(text, content) {
        text.push('^');
    }
    if is_struck(run) && !content.trim().is_empty() {
        text.extend(["~~", content, "~~"]);
    } else {
        text.push_str(content);
    }
}

fn is_raised(run: Node<'_, '_>) -> bool {
    let in_word = run.value(&["rPr", "vertAlign"]) == Some("superscript");
    let shift_in_slides = run.at(&["rPr"]).and_then(|style| style.get("baseline"));
    in_word || shift_in_slides.is_some_and(|shift| shift.starts_with(|digit| matches!(digit, '1'..='9')))
}

fn is_struck(run: Node<'_, '_>) -> bool {
    let in_word = run.at(&["rPr", "strike"]).is_some_and(is_on);
    in_word || run.at(&["rPr"]).and_then(|style| style.get("strike")) == Some("sngStrike")
}

fn is_on(switch: Node<'_, '_>) -> bool {
    !matches!(switch.get("val"), Some("0" | "false" | "off"))
}

fn is_ticked(check_box: Node<'_, '_>) -> bool {
    check_box.at(&["checked"]).or(check_box.at(&["default"])).is_some_and(is_on)
}

fn chosen_entry<'a>(list: Node<'a, '_>) -> Option<&'a str> {
    let chosen = list.number(&["result"]).unwrap_or(0);
    list.children().filter(|entry| entry.name() == "listEntry").nth(chosen)?.get("val")
}

/// Without these, an equation's parts would run together into another number.
fn math_opening(element: &str) -> Option<&'static str> {
    match element {
        "num" | "d" => Some("("),
        "den" => Some("/("),
        "sup" => Some("^("),
        "sub" => Some("_("),
        "rad" => Some("√("),
        "deg" => Some("root("),
        _ => None,
    }
}

/// A character of the font Symbol. One of any other font has no meaning that a text could hold.
fn symbol(node: Node<'_, '_>) -> char {
    const LETTERS: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ";
    const SIGNS: &str = "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈";
    const FIRST_SIGN: u8 = 0xa1;
    let code = node.get("char").and_then(|code| u32::from_str_radix(code, 16).ok()).unwrap_or(0) as u8;
    let known = match code {
        _ if node.get("font") != Some("Symbol") => None,
        b'-' => Some('−'),
        b'%' | b'('..=b'?' => Some(char::from(code)),
        b'A'..=b'z' => LETTERS.chars().nth(usize::from(code - b'A')),
        FIRST_SIGN.. => SIGNS.chars().nth(usize::from(code - FIRST_SIGN)),
        _ => None,
    };
    known.unwrap_or('□')
}
