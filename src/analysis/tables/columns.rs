//! Giving each [`Column`] a name and one reading. Where several fit, the table's [`Conventions`] decide.

use std::borrow::Cow;
use std::collections::HashSet;

use super::dates::{self, Date};
use super::notices::{Caveat, Note};
use super::numbers;
use super::readings::{
    self, BOOLEAN, COMMA_NUMBER, COMMA_WHOLE, DATE_ONLY, DAY_FIRST, INTEGER, MONTH_FIRST, NAMED_MONTH, NUMBER,
    POINT_NUMBER, POINT_WHOLE, REWRITTEN, Readings, TEXT, YEAR_FIRST, ZONED_TIME, is_placeholder,
};
use super::table::Field;
use super::tally::Tally;

pub struct Column {
    pub name: String,
    /// What a query that uses it has to know.
    pub caveat: Option<Caveat>,
    /// Among the fields of a record.
    pub(super) index: usize,
    /// A single one.
    reading: Readings,
    /// Numbers without a fraction, or dates without a time.
    is_whole: bool,
    has_placeholder: bool,
}

impl Column {
    pub fn sql_type(&self) -> &'static str {
        match self.reading {
            TEXT => "VARCHAR",
            INTEGER => "BIGINT",
            POINT_NUMBER | COMMA_NUMBER if self.is_whole => "BIGINT",
            NUMBER | POINT_NUMBER | COMMA_NUMBER => "DOUBLE",
            BOOLEAN => "BOOLEAN",
            ZONED_TIME => "TIMESTAMPTZ",
            _ if self.is_whole => "DATE",
            _ => "TIMESTAMP",
        }
    }

    /// Whether the SQL engine can take its fields as they are written.
    pub(super) fn is_clean(&self) -> bool {
        self.reading == TEXT || (self.reading & REWRITTEN == 0 && !self.has_placeholder)
    }

    /// The field as the SQL engine takes it.
    pub(super) fn clean<'a>(&self, field: &'a Field<'_>) -> Cow<'a, str> {
        let text = field.text();
        if self.reading == TEXT {
            return if text.is_empty() { text } else { format!("\"{}\"", text.replace('"', "\"\"")).into() };
        }
        let value = text.trim();
        let cleaned = match self.reading {
            _ if is_placeholder(value.as_bytes()) => None,
            POINT_NUMBER | COMMA_NUMBER => Some(numbers::plain(value, self.reading)),
            YEAR_FIRST | DAY_FIRST | MONTH_FIRST => Date::read(value.as_bytes()).map(|date| date.iso(self.reading)),
            NAMED_MONTH => dates::with_named_month(value.as_bytes()).map(|day| day.to_string()),
            _ => Some(value.to_owned()),
        };
        cleaned.unwrap_or_default().into()
    }
}

/// The columns that have a name or a value. What had to be assumed about them is added to `notes`.
pub(super) fn of(names: &[Field<'_>], tally: &Tally, delimiter: u8, notes: &mut Vec<Note>) -> Vec<Column> {
    let conventions = Conventions::of(tally, delimiter);
    let mut columns = Vec::new();
    let mut taken_names = HashSet::new();
    for (index, (name, seen)) in names.iter().zip(&tally.columns).enumerate() {
        let name = name.text().split_whitespace().collect::<Vec<_>>().join(" ");
        if name.is_empty() && !seen.has_value && !seen.has_placeholder {
            continue;
        }
        let name = unique_name(name, index + 1, &mut taken_names);
        let fitting = seen.readings();
        let reading = conventions.choose(fitting).unwrap_or_else(|ambiguity| {
            notes.push(ambiguity.note(name.clone()));
            TEXT
        });
        if reading != TEXT && seen.has_placeholder {
            notes.push(Note::Placeholders { column: name.clone() });
        }
        let comma_may_surprise = fitting & NUMBER != 0 || delimiter == b',';
        if reading == COMMA_NUMBER && comma_may_surprise {
            notes.push(Note::DecimalComma { column: name.clone() });
        }
        let is_whole = fitting & whole_qualifier(reading) != 0;
        columns.push(Column { name, caveat: None, index, reading, is_whole, has_placeholder: seen.has_placeholder });
    }
    columns
}

/// SQL does not tell `id` from `ID`.
fn unique_name(written: String, number: usize, taken: &mut HashSet<String>) -> String {
    let mut name = if written.is_empty() { format!("column{number}") } else { written };
    while !taken.insert(name.to_ascii_lowercase()) {
        name = format!("{name}_{number}");
    }
    name
}

fn whole_qualifier(reading: Readings) -> Readings {
    match reading {
        POINT_NUMBER => POINT_WHOLE,
        COMMA_NUMBER => COMMA_WHOLE,
        _ => DATE_ONLY,
    }
}

enum Ambiguity {
    DecimalMark,
    DateOrder,
}

impl Ambiguity {
    fn note(self, column: String) -> Note {
        match self {
            Self::DecimalMark => Note::AmbiguousNumbers { column },
            Self::DateOrder => Note::AmbiguousDates { column },
        }
    }
}

/// What one column shows beyond doubt settles it for the others, unless another shows the opposite.
struct Conventions {
    /// `POINT_NUMBER` or `COMMA_NUMBER`.
    notation: Option<Readings>,
    /// `DAY_FIRST` or `MONTH_FIRST`.
    date_order: Option<Readings>,
    delimiter: u8,
}

impl Conventions {
    fn of(tally: &Tally, delimiter: u8) -> Self {
        Self {
            notation: undisputed(tally, POINT_NUMBER, COMMA_NUMBER),
            date_order: undisputed(tally, DAY_FIRST, MONTH_FIRST),
            delimiter,
        }
    }

    fn choose(&self, fitting: Readings) -> Result<Readings, Ambiguity> {
        let has_all = |wanted: Readings| fitting & wanted == wanted;
        if has_all(INTEGER) {
            Ok(INTEGER)
        } else if has_all(NUMBER) && (!has_all(COMMA_NUMBER) || self.prefers_decimal_point()) {
            Ok(NUMBER)
        } else if has_all(POINT_NUMBER | POINT_WHOLE | COMMA_WHOLE) {
            // Both notations give the same numbers.
            Ok(POINT_NUMBER)
        } else if has_all(POINT_NUMBER | COMMA_NUMBER) {
            self.certain_notation().ok_or(Ambiguity::DecimalMark)
        } else if has_all(DAY_FIRST | MONTH_FIRST) {
            self.date_order.ok_or(Ambiguity::DateOrder)
        } else {
            Ok(readings::preferred(fitting))
        }
    }

    /// Semicolons go with decimal commas.
    fn prefers_decimal_point(&self) -> bool {
        self.notation.map_or(self.delimiter != b';', |notation| notation == POINT_NUMBER)
    }

    fn certain_notation(&self) -> Option<Readings> {
        match self.notation {
            // Between commas, "1,2" may as well be a list.
            Some(COMMA_NUMBER) if self.delimiter == b',' => None,
            notation => notation,
        }
    }
}

/// The one of two rival readings that some column needs, if no column needs the other.
fn undisputed(tally: &Tally, one: Readings, other: Readings) -> Option<Readings> {
    let is_needed = |reading: Readings| tally.readings().any(|fitting| fitting & (one | other) == reading);
    match (is_needed(one), is_needed(other)) {
        (true, false) => Some(one),
        (false, true) => Some(other),
        _ => None,
    }
}
