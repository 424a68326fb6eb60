//! A table, or the sheets of a workbook: rows, columns and types, as `sql()` will see them.

use std::sync::Arc;

use super::{HEAD_SAMPLE_BYTES, Lines, from_head_sample};
use crate::analysis::sample::WHOLE_BYTES;
use crate::analysis::tables::{Survey, Table};
use crate::config::values::Format;
use crate::text::{Section, Text};
use crate::wording::{clipped, counted, grouped};

/// How much of a text of no known format shows whether it is a table.
const GLIMPSE_BYTES: usize = 32 << 10;
const MIN_COLUMNS: usize = 2;
const MIN_ROWS: usize = 3;

const MAX_SHEETS: usize = 8;
const NOTES_PER_TABLE: usize = 4;
const NOTES_PER_SHEET: usize = 1;
const SHEET_NAMES_CHARS: usize = 400;
const COLUMN_NAME_CHARS: usize = 40;
const FIRST_ROW_CHARS: usize = 200;

/// Whether a text of no known format has the same few fields on each line.
pub fn is_one(text: &Text) -> bool {
    let glimpse = Text::new(text.lines_within(GLIMPSE_BYTES).to_owned());
    let survey = Survey::of(&glimpse, usize::MAX, 1);
    survey.columns.len() >= MIN_COLUMNS && survey.rows >= MIN_ROWS && survey.is_regular
}

/// Whether it is a table whose header has no digits.
pub fn has_header(text: &Text) -> bool {
    let glimpse = text.lines_within(GLIMPSE_BYTES);
    let header = &glimpse[Table::new(glimpse.as_bytes()).header()];
    !header.contains(|c: char| c.is_ascii_digit()) && is_one(text)
}

pub fn describe(text: &Arc<Text>, base: usize, out: &mut Lines) {
    match &text.units(Format::Csv)[..] {
        [] => {}
        [only] => describe_only_table(text, only, base, out),
        sheets => describe_sheets(text, sheets, base, out),
    }
}

fn describe_only_table(text: &Text, unit: &Section, base: usize, out: &mut Lines) {
    let table = SurveyedTable::of(text, title(text, unit), unit.lines.start + base);
    table.add_columns(out.room(), out);
    table.add_notes(NOTES_PER_TABLE, out);
    if let Some(row) = table.survey.first_row(text) {
        out.add(&format!("First row: {}", clipped(row.trim_end(), FIRST_ROW_CHARS)));
    }
    out.add("In a cell, sql(\"SELECT … FROM ctx\") queries it.");
}

fn describe_sheets(text: &Arc<Text>, sheets: &[Section], base: usize, out: &mut Lines) {
    let names = text.pages().iter().map(|page| page.name.clone().unwrap_or_default());
    out.add_list("Sheets, each a table in sql(): ", names, ", ", SHEET_NAMES_CHARS);
    let shown = &sheets[..sheets.len().min(MAX_SHEETS)];
    for (index, sheet) in shown.iter().enumerate() {
        let table = SurveyedTable::of(&text.part(sheet), title(text, sheet), sheet.lines.start + base);
        let sheets_left = shown.len() - index;
        table.add_columns(out.room() / sheets_left, out);
        table.add_notes(NOTES_PER_SHEET, out);
    }
}

fn title(text: &Text, unit: &Section) -> String {
    text.page_at(unit.lines.start).map_or("Table".into(), |page| format!("Table in {page}"))
}

struct SurveyedTable {
    /// Its title and its number of rows.
    heading: String,
    survey: Survey,
}

impl SurveyedTable {
    fn of(table: &Text, title: String, first_line: usize) -> Self {
        if table.len() <= WHOLE_BYTES {
            let survey = Survey::of(table, usize::MAX, first_line);
            return Self { heading: format!("{title}: {}", counted(survey.rows, "row")), survey };
        }
        let survey = Survey::of(table, HEAD_SAMPLE_BYTES, first_line);
        let lines_read = table.line_at(survey.end()).max(1);
        let estimate = survey.rows * table.line_count() / lines_read;
        Self { heading: format!("{title}: about {} rows ({})", grouped(estimate), from_head_sample()), survey }
    }

    /// A quarter of the table's `room` is left for the notes.
    fn add_columns(&self, room: usize, out: &mut Lines) {
        let columns = self.survey.columns.iter();
        let entries =
            columns.map(|column| format!("{} {}", clipped(&column.name, COLUMN_NAME_CHARS), column.sql_type()));
        out.add_list(&format!("{}. Columns: ", self.heading), entries, ", ", room * 3 / 4);
    }

    fn add_notes(&self, most: usize, out: &mut Lines) {
        let fault = self.survey.fault.iter().map(|fault| format!("But {fault}."));
        let notes = self.survey.notes.iter().map(ToString::to_string);
        for line in fault.chain(notes).take(most) {
            out.add(&line);
        }
    }
}
