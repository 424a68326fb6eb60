//! Word's styles and automatic numbers. A contract's "clause 4.2" is in no paragraph's own text.
//!
//! `Numbering` learns a document's styles and lists, and then gives each paragraph's `Outline`.

use std::collections::HashMap;
use std::iter::successors;

use roxmltree::Node;

use super::package::Xml;

const LEVELS: usize = 9;
/// Styles may be based on each other in a circle.
const MAX_STYLE_DEPTH: usize = 20;

#[derive(Default)]
pub struct Numbering {
    styles: HashMap<String, Style>,
    lists: HashMap<String, List>,
    /// By definition, the last number of each level.
    counters: HashMap<String, [Option<usize>; LEVELS]>,
}

pub struct Outline {
    pub heading_level: Option<usize>,
    /// The number or bullet before the paragraph.
    pub label: Option<String>,
}

struct Style {
    parent: Option<String>,
    heading_level: Option<usize>,
    list: Option<String>,
    list_level: Option<usize>,
}

struct List {
    /// Lists with one definition share their counters.
    definition: String,
    levels: Levels,
}

type Levels = [Level; LEVELS];

#[derive(Clone, Default)]
struct Level {
    start: usize,
    format: String,
    /// Such as `%1.%2)`.
    template: String,
    /// The list's first use of this level starts it afresh.
    restarts: bool,
}

impl Style {
    /// `owner` is a style's definition, or a paragraph.
    fn of(owner: Node<'_, '_>) -> Self {
        let level_at = |path: &[&str]| owner.number(path).filter(|&level| level < LEVELS);
        let outline_level = level_at(&["pPr", "outlineLvl"]).map(|level| level + 1);
        Self {
            parent: owner.value(&["basedOn"]).or(owner.value(&["pPr", "pStyle"])).map(str::to_owned),
            heading_level: outline_level.or_else(|| heading_level_by_name(owner)),
            list: owner.value(&["pPr", "numPr", "numId"]).map(str::to_owned),
            list_level: level_at(&["pPr", "numPr", "ilvl"]),
        }
    }
}

fn heading_level_by_name(style: Node<'_, '_>) -> Option<usize> {
    match style.value(&["name"])?.to_lowercase().as_str() {
        "title" => Some(1),
        name => name.strip_prefix("heading ")?.parse().ok(),
    }
}

impl Level {
    fn of(node: Node<'_, '_>) -> Self {
        Self {
            start: node.number(&["start"]).unwrap_or(0),
            format: node.value(&["numFmt"]).unwrap_or_default().to_owned(),
            template: node.value(&["lvlText"]).unwrap_or_default().to_owned(),
            restarts: false,
        }
    }
}

/// The children that are about one level of a list, each with that level.
fn by_level<'a, 'x>(parent: Node<'a, 'x>) -> impl Iterator<Item = (usize, Node<'a, 'x>)> {
    let numbered = parent.children().filter_map(|child| Some((child.get("ilvl")?.parse().ok()?, child)));
    numbered.filter(|&(level, _)| level < LEVELS)
}

impl List {
    fn of(node: Node<'_, '_>, definitions: &HashMap<&str, Levels>) -> Self {
        let definition = node.value(&["abstractNumId"]).unwrap_or_default();
        let mut levels = definitions.get(definition).cloned().unwrap_or_default();
        for (index, change) in by_level(node) {
            if let Some(replacement) = change.at(&["lvl"]) {
                levels[index] = Level::of(replacement);
            }
            if let Some(start) = change.number(&["startOverride"]) {
                levels[index].start = start;
                levels[index].restarts = true;
            }
        }
        Self { definition: definition.to_owned(), levels }
    }
}

impl Numbering {
    /// Takes in `styles.xml` or `numbering.xml`.
    pub fn learn(&mut self, root: Node<'_, '_>) {
        let mut definitions: HashMap<&str, Levels> = HashMap::new();
        for node in root.children() {
            let Some(id) = node.get("styleId").or(node.get("abstractNumId")).or(node.get("numId")) else { continue };
            match node.name() {
                "style" => {
                    self.styles.insert(id.to_owned(), Style::of(node));
                }
                "abstractNum" => {
                    let levels = definitions.entry(id).or_default();
                    for (index, level) in by_level(node) {
                        levels[index] = Level::of(level);
                    }
                }
                "num" => {
                    self.lists.insert(id.to_owned(), List::of(node, &definitions));
                }
                _ => {}
            }
        }
    }

    /// Call it once for each paragraph, in order.
    pub fn outline(&mut self, paragraph: Node<'_, '_>) -> Outline {
        let own = Style::of(paragraph);
        let styles = || successors(Some(&own), |style| self.styles.get(style.parent.as_ref()?)).take(MAX_STYLE_DEPTH);
        let heading_level = styles().find_map(|style| style.heading_level);
        let list = styles().find_map(|style| style.list.clone());
        let list_level = styles().find_map(|style| style.list_level).unwrap_or(0);
        Outline { heading_level, label: list.and_then(|list| self.next_label(&list, list_level)) }
    }

    fn next_label(&mut self, list: &str, level: usize) -> Option<String> {
        let List { definition, levels } = self.lists.get_mut(list)?;
        let counters = self.counters.entry(definition.clone()).or_default();
        let restarts = std::mem::take(&mut levels[level].restarts);
        counters[level] = match counters[level] {
            Some(last) if !restarts => Some(last.saturating_add(1)),
            _ => Some(levels[level].start),
        };
        counters[level + 1..].fill(None);

        if levels[level].format == "bullet" {
            return Some("-".into());
        }
        let mut label = levels[level].template.clone();
        for (index, outer) in levels[..=level].iter().enumerate() {
            let number = *counters[index].get_or_insert(outer.start);
            label = label.replace(&format!("%{}", index + 1), &spelled(number, &outer.format));
        }
        if label.trim().is_empty() { None } else { Some(label) }
    }
}

/// `format` is one of Word's, such as `upperRoman`. A number that is too large for it is written in digits.
pub fn spelled(number: usize, format: &str) -> String {
    const LETTERS_END: usize = 1000;
    const ROMAN_END: usize = 400;
    let lowercase = match (format, number) {
        ("none", _) => String::new(),
        ("decimalZero", _) => format!("{number:02}"),
        ("lowerLetter" | "upperLetter", 1..LETTERS_END) => letters(number),
        ("lowerRoman" | "upperRoman", 1..ROMAN_END) => roman(number),
        _ => number.to_string(),
    };
    if format.starts_with("upper") { lowercase.to_uppercase() } else { lowercase }
}

/// a to z, then aa, bb and so on.
fn letters(number: usize) -> String {
    const ALPHABET: usize = 26;
    let letter = char::from(b'a' + ((number - 1) % ALPHABET) as u8);
    letter.to_string().repeat(number.div_ceil(ALPHABET))
}

fn roman(number: usize) -> String {
    const TENS: [&str; 10] = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"];
    const ONES: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    "c".repeat(number / 100) + TENS[number / 10 % 10] + ONES[number % 10]
}
