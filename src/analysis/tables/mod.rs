//! Tables in text: CSV and its like, and JSON records.
//!
//! A [`Table`] cuts a CSV-like text into records and fields, and finds its header. A [`Survey`] reads all of it for its
//! columns and their SQL types, and words what it had to assume as `Note`s. [`Records`] gives the types of JSON.

mod columns;
mod dates;
mod header;
mod json;
mod notices;
mod numbers;
mod readings;
mod survey;
mod table;
mod tally;

pub use json::Records;
pub use notices::Fault;
pub use survey::Survey;
pub use table::Table;

/// How many records are looked at for the delimiter, the header and the look of a column.
const SAMPLE_RECORDS: usize = 20;
