//! HTML as a reader sees it. A block is one line however long, so that search finds its phrases.

use std::mem::take;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use scraper::{ElementRef, Html, Node};

use crate::ingest::documents::numbering::spelled;
use crate::ingest::documents::{DocumentError, Draft, NO_BREAK_SPACE, SOFT_HYPHEN, is_a_power};

const UNSEEN: &[&str] = &["script", "style", "template", "noscript", "iframe", "noframes", "noembed", "datalist", "rp"];
#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd", "details", "dialog", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header",
    "hgroup", "hr", "legend", "li", "main", "menu", "nav", "ol", "option", "p", "pre", "section", "summary", "table",
    "text", "textarea", "title", "tr", "ul",
];
/// The most rows or columns that one cell covers.
const MAX_SPAN: usize = 1000;

/// Web applications export a table as HTML, and call it a spreadsheet.
pub fn is_exported_table(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head).to_lowercase();
    head.contains("<html") || head.contains("<table")
}

pub fn read_html(source: &str, draft: &mut Draft) -> Result<(), DocumentError> {
    let mut writer = Writer::new(draft);
    writer.element(Html::parse_document(source).root_element());
    writer.end_line();
    Ok(())
}

pub fn read_xhtml(source: &str, draft: &mut Draft) -> Result<(), DocumentError> {
    // To an HTML parser, `<title/>` opens an element that swallows the rest.
    static SELF_CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<(title|script|style|textarea|iframe|noscript|pre)((?:\s[^<>]*)?)/>").expect("a constant")
    });
    read_html(&SELF_CLOSING.replace_all(source, "<$1$2></$1>"), draft)
}

struct Writer<'a> {
    draft: &'a mut Draft,
    line: String,
    /// A list item's number or bullet, until its text comes.
    marker: String,
    has_pending_space: bool,
    in_pre: bool,
    /// A table's cell stays on one line, so blocks are parted by spaces.
    in_cell: bool,
}

impl<'a> Writer<'a> {
    fn new(draft: &'a mut Draft) -> Self {
        Self {
            draft,
            line: String::new(),
            marker: String::new(),
            has_pending_space: false,
            in_pre: false,
            in_cell: false,
        }
    }

    fn write(&mut self, text: &str) {
        let keeps_whitespace = self.in_pre && !self.in_cell;
        for character in text.chars() {
            match character {
                '\n' if keeps_whitespace => self.draft.line(&take(&mut self.line)),
                _ if character.is_ascii_whitespace() && !keeps_whitespace => self.has_pending_space = true,
                // Nobody types these two into a search.
                SOFT_HYPHEN => {}
                NO_BREAK_SPACE => self.push(' '),
                _ => self.push(character),
            }
        }
    }

    fn push(&mut self, character: char) {
        if take(&mut self.has_pending_space) && !self.line.is_empty() {
            self.line.push(' ');
        }
        self.line.push_str(&take(&mut self.marker));
        self.line.push(character);
    }

    fn end_line(&mut self) {
        self.has_pending_space = self.in_cell;
        if self.in_cell {
            return;
        }
        let line = self.line.trim_end();
        if !line.is_empty() {
            self.draft.line(line);
        }
        self.line.clear();
    }

    fn element(&mut self, element: ElementRef<'_>) {
        let name = element.value().name();
        let is_block = BLOCKS.contains(&name);
        if is_block {
            self.end_line();
        }
        let was_in_pre = self.in_pre;
        self.in_pre |= name == "pre";
        self.content(element);
        if let Some(level) = heading_level(name)
            && !self.in_cell
        {
            self.draft.heading(level, self.line.trim_end_matches('¶'));
        }
        if is_block {
            self.end_line();
        }
        self.in_pre = was_in_pre;
    }

    fn content(&mut self, element: ElementRef<'_>) {
        match element.value().name() {
            name if UNSEEN.contains(&name) => {}
            "img" => {
                if let Some(description) = element.attr("alt") {
                    self.write(&format!(" {description} "));
                }
            }
            "table" if !self.in_cell && !is_for_layout(element) => self.table(element),
            "td" | "th" => {
                self.end_line();
                self.children(element);
            }
            "sup" if !self.has_pending_space && is_a_power(&self.line, element.text().next().unwrap_or_default()) => {
                self.write("^");
                self.children(element);
            }
            "mfrac" => self.operation(element, ")/("),
            "msup" => self.operation(element, ")^("),
            "msub" => self.operation(element, ")_("),
            "s" | "del" | "strike" => {
                self.write("~~");
                self.children(element);
                self.write("~~");
            }
            _ => self.children(element),
        }
    }

    fn children(&mut self, element: ElementRef<'_>) {
        let mut list = List::of(element);
        for child in element.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => self.write(text),
                (_, Some(item)) if item.value().name() == "li" => {
                    self.end_line();
                    self.marker = list.next_marker(item);
                    self.element(item);
                    self.marker.clear();
                }
                (_, Some(child)) => self.element(child),
                _ => {}
            }
        }
    }

    /// MathML with two operands, each put in brackets.
    fn operation(&mut self, element: ElementRef<'_>, between: &str) {
        for (operand, opening) in element.child_elements().zip(["(", between]) {
            self.write(opening);
            self.element(operand);
        }
        self.write(")");
    }

    /// A row on each line, with a tab between cells.
    fn table(&mut self, table: ElementRef<'_>) {
        for caption in children_named(table, &["caption"]) {
            self.element(caption);
        }
        let mut covered_rows = Vec::new();
        for group in children_named(table, &["thead", "tbody", "tfoot"]) {
            for row in children_named(group, &["tr"]) {
                let cells = self.cells_of(row, &mut covered_rows);
                self.draft.line(&cells.join("\t"));
            }
        }
    }

    /// A cell that spans leaves empty ones. `covered_rows` has, for each column, the rows that a cell still covers.
    fn cells_of(&mut self, row: ElementRef<'_>, covered_rows: &mut Vec<usize>) -> Vec<String> {
        let mut cells = Vec::new();
        for cell in children_named(row, &["td", "th"]) {
            while covered_rows.get(cells.len()).is_some_and(|&rows| rows > 0) {
                cells.push(String::new());
            }
            let columns = cells.len()..cells.len() + span(cell, "colspan");
            cells.push(self.text_of_cell(cell));
            cells.resize(columns.end, String::new());
            covered_rows.resize(covered_rows.len().max(columns.end), 0);
            covered_rows[columns].fill(span(cell, "rowspan"));
        }
        if let Some(last_covered) = covered_rows.iter().rposition(|&rows| rows > 0) {
            cells.resize(cells.len().max(last_covered + 1), String::new());
        }
        for rows in covered_rows {
            *rows = rows.saturating_sub(1);
        }
        cells
    }

    fn text_of_cell(&mut self, cell: ElementRef<'_>) -> String {
        let mut writer = Writer { in_cell: true, ..Writer::new(self.draft) };
        writer.children(cell);
        writer.line.trim().to_owned()
    }
}

/// The numbers or bullets of the items in one element.
struct List {
    is_ordered: bool,
    /// In Word's names.
    number_format: &'static str,
    next_number: i64,
    step: i64,
}

impl List {
    fn of(element: ElementRef<'_>) -> Self {
        let is_reversed = element.attr("reversed").is_some();
        let usual_start = if is_reversed { children_named(element, &["li"]).count() as i64 } else { 1 };
        let number_format = match element.attr("type") {
            Some("a") => "lowerLetter",
            Some("A") => "upperLetter",
            Some("i") => "lowerRoman",
            Some("I") => "upperRoman",
            _ => "decimal",
        };
        Self {
            is_ordered: element.value().name() == "ol",
            number_format,
            next_number: number(element, "start").unwrap_or(usual_start),
            step: if is_reversed { -1 } else { 1 },
        }
    }

    fn next_marker(&mut self, item: ElementRef<'_>) -> String {
        if !self.is_ordered {
            return "- ".into();
        }
        let number = number(item, "value").unwrap_or(self.next_number);
        self.next_number = number.saturating_add(self.step);
        match usize::try_from(number) {
            Ok(number) => spelled(number, self.number_format) + ". ",
            Err(_) => format!("{number}. "),
        }
    }
}

fn children_named<'a>(parent: ElementRef<'a>, names: &'static [&str]) -> impl Iterator<Item = ElementRef<'a>> {
    parent.child_elements().filter(|child| names.contains(&child.value().name()))
}

fn number<T: FromStr>(element: ElementRef<'_>, attribute: &str) -> Option<T> {
    element.attr(attribute)?.trim().parse().ok()
}

fn span(cell: ElementRef<'_>, attribute: &str) -> usize {
    number::<usize>(cell, attribute).unwrap_or(1).clamp(1, MAX_SPAN)
}

fn heading_level(name: &str) -> Option<usize> {
    match name.as_bytes() {
        [b'h', level @ b'1'..=b'6'] => Some(usize::from(level - b'0')),
        _ => None,
    }
}

/// Old pages and emails put whole documents into a table's cell.
fn is_for_layout(table: ElementRef<'_>) -> bool {
    table.descendent_elements().skip(1).any(|inner| matches!(inner.value().name(), "table" | "h1" | "h2" | "pre"))
}
