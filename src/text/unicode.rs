//! Python's idea of word characters, digits, spaces and case, for the host's version of Unicode.

use std::sync::{LazyLock, OnceLock};

use encoding_rs::Encoding;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

const NEWEST_VERSION: &str = "16.0";
static HOST_VERSION: OnceLock<&str> = OnceLock::new();

/// Makes characters that are newer than this CPython 3 as unknown here as they are to it.
pub fn follow_python(minor: u8) {
    HOST_VERSION.get_or_init(|| match minor {
        ..=11 => "14.0",
        12 => "15.0",
        13 => "15.1",
        _ => NEWEST_VERSION,
    });
}

/// The characters that the host's version of Unicode has.
static KNOWN: LazyLock<ClassUnicode> =
    LazyLock::new(|| class(&format!(r"\p{{Age={}}}", HOST_VERSION.get_or_init(|| NEWEST_VERSION))));
pub static WORD: LazyLock<ClassUnicode> = LazyLock::new(|| known(class(r"[\p{L}\p{N}_]")));
pub static DIGIT: LazyLock<ClassUnicode> = LazyLock::new(|| known(class(r"\p{Nd}")));
pub static SPACE: LazyLock<ClassUnicode> = LazyLock::new(|| class(r"[\s\x1c-\x1f]"));
/// The characters next to which `\b` means one thing to Python and another to the regex crate.
static DISPUTED: LazyLock<ClassUnicode> = LazyLock::new(|| {
    let mut disputed = class(r"\w");
    disputed.symmetric_difference(&WORD);
    disputed
});

/// A class of several characters, from the regex crate's syntax.
pub fn class(syntax: &str) -> ClassUnicode {
    match regex_syntax::parse(syntax).map(Hir::into_kind) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        other => unreachable!("{syntax} is not a class: {other:?}"),
    }
}

pub fn span(first: char, last: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(first, last)])
}

pub fn intersection(mut class: ClassUnicode, other: &ClassUnicode) -> ClassUnicode {
    class.intersect(other);
    class
}

fn known(class: ClassUnicode) -> ClassUnicode {
    intersection(class, &KNOWN)
}

pub fn holds(class: &ClassUnicode, char: char) -> bool {
    let ranges = class.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < char)).is_some_and(|range| range.start() <= char)
}

pub fn is_word(char: char) -> bool {
    static IS_WORD: LazyLock<Lookup> = LazyLock::new(|| Lookup::of(&WORD));
    if char.is_ascii() { char.is_ascii_alphanumeric() || char == '_' } else { IS_WORD.holds(char) }
}

/// A class with a bit for each of the common characters.
struct Lookup {
    bits: Vec<u64>,
    class: &'static ClassUnicode,
}

impl Lookup {
    /// The end of the Basic Multilingual Plane.
    const LAST_COMMON: usize = 0xffff;
    const WORD_BITS: usize = u64::BITS as usize;

    fn of(class: &'static ClassUnicode) -> Self {
        let mut bits = vec![0; Self::LAST_COMMON / Self::WORD_BITS + 1];
        for range in class.iter() {
            for point in range.start() as usize..=Self::LAST_COMMON.min(range.end() as usize) {
                bits[point / Self::WORD_BITS] |= 1 << (point % Self::WORD_BITS);
            }
        }
        Self { bits, class }
    }

    fn holds(&self, char: char) -> bool {
        let point = char as usize;
        match self.bits.get(point / Self::WORD_BITS) {
            Some(word) => (word >> (point % Self::WORD_BITS)) & 1 == 1,
            None => holds(self.class, char),
        }
    }
}

/// Whether lowering the case could change it. Most of the characters of Asia have none.
pub fn may_be_upper(char: char) -> bool {
    if char.is_ascii() {
        char.is_ascii_uppercase()
    } else {
        !matches!(char, '\u{2e00}'..='\u{a63f}' | '\u{ac00}'..='\u{d7ff}')
    }
}

pub fn is_space(char: char) -> bool {
    char.is_whitespace() || ('\x1c'..='\x1f').contains(&char)
}

/// Whether it has a character next to which the regex crate's `\b` is not Python's.
pub fn has_disputed(text: &str) -> bool {
    static IS_DISPUTED: LazyLock<Lookup> = LazyLock::new(|| Lookup::of(&DISPUTED));
    let mut rest = text;
    loop {
        let ascii_end = Encoding::ascii_valid_up_to(rest.as_bytes());
        let mut chars = rest[ascii_end..].chars();
        if chars.as_str().is_empty() {
            return false;
        }
        if chars.by_ref().take_while(|char| !char.is_ascii()).any(|char| IS_DISPUTED.holds(char)) {
            return true;
        }
        rest = chars.as_str();
    }
}

/// What `class` matches under `re.IGNORECASE`.
pub fn in_any_case(mut class: ClassUnicode, ascii_only: bool) -> ClassUnicode {
    let ascii = span('\0', '\x7f');
    // ASCII letters fold to old characters alone, so they can skip the large table.
    let needs_table = !class.is_ascii();
    let restrict = |class| {
        if ascii_only {
            intersection(class, &ascii)
        } else if needs_table {
            known(class)
        } else {
            class
        }
    };
    let mut folded = restrict(class.clone());
    folded.case_fold_simple();
    class.union(&restrict(folded));
    // Python joins the Turkish dotted and dotless i to the ordinary one.
    let every_i = ['i', 'I', 'İ', 'ı'];
    if !ascii_only && every_i.iter().any(|&i| holds(&class, i)) {
        class.union(&ClassUnicode::new(every_i.map(|i| ClassUnicodeRange::new(i, i))));
    }
    class
}
