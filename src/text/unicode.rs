//! Python's idea of word characters, digits, spaces and case, for the host's version of Unicode.

use std::sync::{LazyLock, OnceLock};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

static HOST_VERSION: OnceLock<&str> = OnceLock::new();

/// Makes characters that are newer than this CPython 3 as unknown here as they are to it.
pub fn follow_python(minor: u8) {
    HOST_VERSION.get_or_init(|| match minor {
        ..=11 => "14.0",
        12 => "15.0",
        13 => "15.1",
        _ => "16.0",
    });
}

static KNOWN: LazyLock<ClassUnicode> =
    LazyLock::new(|| class(&format!(r"\p{{Age={}}}", HOST_VERSION.get_or_init(|| "16.0"))));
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
    match regex_syntax::parse(syntax).map(regex_syntax::hir::Hir::into_kind) {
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
    if char.is_ascii() { char.is_ascii_alphanumeric() || char == '_' } else { holds(&WORD, char) }
}

pub fn is_space(char: char) -> bool {
    char.is_whitespace() || ('\x1c'..='\x1f').contains(&char)
}

pub fn is_disputed(char: char) -> bool {
    !char.is_ascii() && holds(&DISPUTED, char)
}

/// What `class` matches under `re.IGNORECASE`.
pub fn in_any_case(mut class: ClassUnicode, ascii_only: bool) -> ClassUnicode {
    let ascii = span('\0', '\x7f');
    let restrict = |class| if ascii_only { intersection(class, &ascii) } else { known(class) };
    // ASCII letters fold to old characters alone, so they can skip the large table.
    let is_simple = class.is_ascii() && !ascii_only;
    let mut folded = if is_simple { class.clone() } else { restrict(class.clone()) };
    folded.case_fold_simple();
    class.union(&if is_simple { folded } else { restrict(folded) });
    // Python joins the Turkish dotted and dotless i to the ordinary one.
    let every_i = ['i', 'I', 'İ', 'ı'];
    if !ascii_only && every_i.iter().any(|&i| holds(&class, i)) {
        class.union(&ClassUnicode::new(every_i.map(|i| ClassUnicodeRange::new(i, i))));
    }
    class
}
