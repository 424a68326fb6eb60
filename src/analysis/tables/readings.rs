//! What a field could be: its [`Readings`]. A column is what all of its fields could be.

use super::dates::{self, Date};
use super::numbers;

/// A set of readings, as bits. Of several that fit, the lowest is preferred.
pub type Readings = u16;

/// The empty set. Whatever has no other reading is text.
pub const TEXT: Readings = 0;
pub const ANY: Readings = Readings::MAX;

pub const INTEGER: Readings = 1;
/// `1234.5`
pub const NUMBER: Readings = 1 << 1;
/// `1,234.5`
pub const POINT_NUMBER: Readings = 1 << 2;
/// `1.234,5`
pub const COMMA_NUMBER: Readings = 1 << 3;
pub const BOOLEAN: Readings = 1 << 4;
pub const ISO_DATE: Readings = 1 << 5;
pub const ISO_TIME: Readings = 1 << 6;
pub const ZONED_TIME: Readings = 1 << 7;
pub const YEAR_FIRST: Readings = 1 << 8;
pub const DAY_FIRST: Readings = 1 << 9;
pub const MONTH_FIRST: Readings = 1 << 10;
/// `28 Mar 2024`
pub const NAMED_MONTH: Readings = 1 << 11;
/// With the last four: no field has a time of day.
pub const DATE_ONLY: Readings = 1 << 12;
/// With `POINT_NUMBER` and `COMMA_NUMBER`: no field has a fraction in that reading.
pub const POINT_WHOLE: Readings = 1 << 13;
pub const COMMA_WHOLE: Readings = 1 << 14;

pub const NUMBERS: Readings = INTEGER | NUMBER | POINT_NUMBER | COMMA_NUMBER;
/// Those that the SQL engine does not take as they are written.
pub const REWRITTEN: Readings = POINT_NUMBER | COMMA_NUMBER | YEAR_FIRST | DAY_FIRST | MONTH_FIRST | NAMED_MONTH;
/// These only say more about another reading.
const QUALIFIERS: Readings = DATE_ONLY | POINT_WHOLE | COMMA_WHOLE;

const PLACEHOLDERS: [&str; 13] =
    ["NA", "N/A", "#N/A", "NULL", "NaN", "None", "-", "\\N", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];

/// In a column that is otherwise numbers or dates, such a field means that there is no value.
pub fn is_placeholder(field: &[u8]) -> bool {
    PLACEHOLDERS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(field))
}

/// Those of `wanted` that fit.
pub fn of(field: &[u8], wanted: Readings) -> Readings {
    let as_number = if wanted & NUMBERS == 0 { TEXT } else { numbers::readings(field) };
    let fitting = if as_number != TEXT {
        as_number
    } else if field.eq_ignore_ascii_case(b"true") || field.eq_ignore_ascii_case(b"false") {
        BOOLEAN
    } else if let Some(date) = Date::read(field) {
        date.readings()
    } else if wanted & NAMED_MONTH != 0 && dates::with_named_month(field).is_some() {
        NAMED_MONTH | DATE_ONLY
    } else {
        TEXT
    };
    without_lone_qualifiers(wanted & fitting)
}

pub fn without_lone_qualifiers(readings: Readings) -> Readings {
    if readings & !QUALIFIERS == 0 { TEXT } else { readings }
}

/// The lowest bit.
pub fn preferred(readings: Readings) -> Readings {
    readings & readings.wrapping_neg()
}

/// Whether a person would take it for an amount or a date, as in `$9.00`, `(20)`, `5%` or `3/28/24`.
pub fn looks_ordered(field: &str) -> bool {
    field.contains(char::is_numeric) && (numbers::looks_like_amount(field) || dates::looks_like_date(field))
}
