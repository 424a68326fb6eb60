//! What a survey has to tell: a [`Note`] on how the table was read, a [`Caveat`] on one column, or the [`Fault`] that
//! keeps it from being read.

use derive_more::Display;

use crate::wording::{clipped, counted};

const NAME_CHARS: usize = 60;

#[derive(Clone, Display)]
pub enum Note {
    #[display("The first row looks like data, so the columns are named column1 and so on.")]
    NoHeader,
    #[display(
        "Column '{}' stays text: the mark before its last three digits is ambiguous, as a decimal or a thousands \
         separator. Convert it with replace().",
        clipped(column, NAME_CHARS)
    )]
    AmbiguousNumbers { column: String },
    #[display(
        "Column '{}' stays text: its dates are ambiguous, with the day or the month first. Convert it with \
         strptime(…, '%d/%m/%Y') or '%m/%d/%Y'.",
        clipped(column, NAME_CHARS)
    )]
    AmbiguousDates { column: String },
    #[display("In column '{column}', N/A and the like are NULL.")]
    Placeholders { column: String },
    #[display("Column '{column}' is read with a decimal comma, and points between thousands.")]
    DecimalComma { column: String },
    #[display("The table starts on line {line}; what is above it is not in it.")]
    TextAbove { line: usize },
    #[display("{} with too few fields, first on line {first_line}, are filled up with NULL.", counted(*count, "row"))]
    ShortRows { count: usize, first_line: usize },
    #[display("Left out: {}.", counted(*count, "empty row"))]
    BlankRows { count: usize },
    #[display("Left out: {} of the header.", counted(*count, "repeat"))]
    RepeatedHeaders { count: usize },
    #[display("The last row, on line {line}, looks like a total. It is in the table.")]
    TotalRow { line: usize },
}

/// Why a column that looks like amounts or dates is text.
#[derive(Clone, Display)]
#[display(
    "Column '{column}' stays text, and compares and sorts as text: line {line} has {value:?}. Convert it with \
     TRY_CAST, replace() or strptime()."
)]
pub struct Caveat {
    pub column: String,
    pub line: usize,
    pub value: String,
}

/// A row that cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {line} {defect}")]
pub struct Fault {
    pub line: usize,
    pub defect: Defect,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Defect {
    #[error("opens a quote that is not closed properly")]
    UnclosedQuote,
    #[error("has {found} fields, but the header has {expected}")]
    TooManyFields { found: usize, expected: usize },
    #[error("holds CR as a line end, while other lines end in LF")]
    MixedLineEnds,
}
