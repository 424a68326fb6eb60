//! A [`Survey`] reads a whole table for its columns and their types, and can write it again without its quirks.

use std::ops::Range;

use super::SAMPLE_RECORDS;
use super::columns::{self, Column};
use super::notices::{Caveat, Defect, Fault, Note};
use super::readings::{self, TEXT, is_placeholder, looks_ordered};
use super::table::{Field, Table, is_blank, repeats_header};
use super::tally::{DefectiveRow, Tally};
use crate::text::{Text, parallel};
use crate::wording::clipped;

/// Such numbers may be the names of columns.
const YEARS: Range<u32> = 1900..2100;
const TOTAL_LABELS: [&str; 12] =
    ["total", "totals", "sum", "grand", "summe", "gesamt", "totale", "totaal", "suma", "итого", "合计", "合計"];
const MISFIT_CHARS: usize = 40;

pub struct Survey {
    pub columns: Vec<Column>,
    pub rows: usize,
    pub delimiter: u8,
    /// What a reader of the results has to know.
    pub notes: Vec<Note>,
    /// The first row that cannot be read.
    pub fault: Option<Fault>,
    /// Whether a strict CSV reader can take the text as it is.
    pub is_clean: bool,
    /// Whether every row has a field for each column.
    pub is_regular: bool,
    /// In bytes.
    pub longest_row: usize,
    /// Empty if the first row is data.
    header: Range<usize>,
    /// Runs of whole records.
    runs: Vec<Range<usize>>,
}

impl Survey {
    /// Of the records that start in the first `limit` bytes. Lines are numbered from `first_line`.
    pub fn of(text: &Text, limit: usize, first_line: usize) -> Self {
        let mut tallied = TalliedTable::read(text, limit, first_line);
        let mut notes = Vec::new();
        if tallied.header_is_data() {
            tallied.take_header_as_data();
            notes.push(Note::NoHeader);
        }
        let mut columns = columns::of(&tallied.names, &tallied.tally, tallied.table.delimiter, &mut notes);
        tallied.add_caveats(&mut columns);
        tallied.add_row_notes(&mut notes);
        let fault = tallied.fault();
        let is_clean = tallied.is_clean(&columns);

        let TalliedTable { table, header, tally, .. } = tallied;
        tracing::debug!(rows = tally.rows, columns = columns.len(), is_clean, "surveyed a table");
        Self {
            columns,
            rows: tally.rows,
            delimiter: table.delimiter,
            notes,
            is_clean,
            is_regular: fault.is_none() && tally.short_rows.is_empty(),
            fault,
            longest_row: tally.longest_row,
            header,
            runs: tally.runs,
        }
    }

    /// Where the last record that was read ends.
    pub fn end(&self) -> usize {
        self.runs.last().unwrap_or(&self.header).end
    }

    fn table<'a>(&self, text: &'a Text) -> Table<'a> {
        Table { bytes: text.as_str().as_bytes(), delimiter: self.delimiter }
    }

    pub fn first_row<'a>(&self, text: &'a Text) -> Option<&'a str> {
        let table = self.table(text);
        let mut rows = table.records(self.header.end).map(|record| &text.as_str()[record]);
        rows.find(|row| row.contains(char::is_alphanumeric))
    }

    /// Gives `write` the rows, with commas, plain numbers, ISO dates and no header.
    pub fn write_clean<E>(&self, text: &Text, mut write: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        let table = self.table(text);
        let clean = |run: &Range<usize>| self.clean_rows(&table, run);
        parallel::ordered(&self.runs, clean, |parts| {
            for part in parts {
                write(&part)?;
            }
            Ok(())
        })
    }

    fn clean_rows(&self, table: &Table<'_>, run: &Range<usize>) -> String {
        let header = &table.bytes[self.header.clone()];
        let mut out = String::new();
        let mut fields = Vec::new();
        let mut start = run.start;
        while start < run.end {
            let end = table.read_record(start, &mut fields);
            if !is_blank(&fields) && !repeats_header(header, &table.bytes[start..end]) {
                self.push_clean_row(&fields, &mut out);
            }
            start = end;
        }
        out
    }

    fn push_clean_row(&self, fields: &[Field<'_>], out: &mut String) {
        for column in &self.columns {
            if let Some(field) = fields.get(column.index) {
                out.push_str(&column.clean(field));
            }
            out.push(',');
        }
        out.pop();
        out.push('\n');
    }
}

/// A table whose records have been read: what a survey is drawn from.
struct TalliedTable<'a> {
    text: &'a Text,
    first_line: usize,
    table: Table<'a>,
    header: Range<usize>,
    names: Vec<Field<'a>>,
    tally: Tally,
}

impl<'a> TalliedTable<'a> {
    fn read(text: &'a Text, limit: usize, first_line: usize) -> Self {
        let table = Table::new(text.as_str().as_bytes());
        let header = table.header();
        let names = table.fields_at(header.start);
        let below_header_with_newline =
            |piece: Range<usize>| piece.start.max(header.end)..text.len().min(piece.end + 1);
        let mut pieces: Vec<_> = text.pieces().into_iter().map(below_header_with_newline).collect();
        pieces.retain(|piece| !piece.is_empty() && piece.start < limit);
        let tally = Tally::of_pieces(&table, &pieces, &header, names.len());
        Self { text, first_line, table, header, names, tally }
    }

    fn line_at(&self, byte: usize) -> usize {
        self.first_line + self.text.line_at(byte)
    }

    /// Whether it fits the types of the columns. Years may be names all the same.
    fn header_is_data(&self) -> bool {
        let typed_columns = || self.names.iter().zip(self.tally.readings()).filter(|(_, fitting)| *fitting != TEXT);
        // The name of an index column is often left out, so then an empty field is no missing value.
        let has_first_name = self.names[0].is_filled();
        let is_missing = |field: &Field<'_>| is_placeholder(field.bytes) || (!field.is_filled() && has_first_name);
        let is_year = |field: &Field<'_>| field.text().parse().is_ok_and(|year: u32| YEARS.contains(&year));
        typed_columns().all(|(field, fitting)| is_missing(field) || readings::of(field.bytes, fitting) != TEXT)
            && typed_columns().any(|(field, _)| !is_year(field))
    }

    fn take_header_as_data(&mut self) {
        self.tally.add_first_row(&self.table, self.header.clone());
        self.header.end = self.header.start;
        for name in &mut self.names {
            name.bytes = &[];
        }
    }

    /// Text sorts 9 after 100, so a column that mostly looks like amounts or dates says why it is text.
    fn add_caveats(&self, columns: &mut [Column]) {
        let records = self.table.records(self.header.end).take(SAMPLE_RECORDS);
        let first_rows: Vec<_> = records.map(|record| self.table.fields_at(record.start)).collect();
        for column in columns {
            if let Some(misfit) = self.tally.columns[column.index].misfit
                && mostly_looks_ordered(&first_rows, column.index)
            {
                column.caveat = self.caveat(column, misfit);
            }
        }
    }

    fn caveat(&self, column: &Column, misfit: usize) -> Option<Caveat> {
        let value = clipped(&self.table.fields_at(misfit).get(column.index)?.text(), MISFIT_CHARS);
        let is_id = value.bytes().all(|byte| byte.is_ascii_digit());
        if is_id {
            return None;
        }
        Some(Caveat { column: column.name.clone(), line: self.line_at(misfit), value })
    }

    fn add_row_notes(&self, notes: &mut Vec<Note>) {
        let tally = &self.tally;
        if !self.table.bytes[..self.header.start].trim_ascii().is_empty() {
            notes.push(Note::TextAbove { line: self.line_at(self.header.start) });
        }
        if let Some(&first) = tally.short_rows.iter().min() {
            notes.push(Note::ShortRows { count: tally.short_rows.len(), first_line: self.line_at(first) });
        }
        if tally.blank_rows > 0 {
            notes.push(Note::BlankRows { count: tally.blank_rows });
        }
        if tally.repeated_headers > 0 {
            notes.push(Note::RepeatedHeaders { count: tally.repeated_headers });
        }
        if tally.rows > 1 && looks_like_total(&self.table.fields_at(tally.last_row)) {
            notes.push(Note::TotalRow { line: self.line_at(tally.last_row) });
        }
    }

    fn fault(&self) -> Option<Fault> {
        if self.names.iter().any(|name| !name.is_quoted && name.bytes.contains(&b'\r')) {
            return Some(Fault { line: self.line_at(self.header.start), defect: Defect::MixedLineEnds });
        }
        let DefectiveRow { start, defect } = self.tally.first_defective?;
        Some(Fault { line: self.line_at(start), defect })
    }

    fn is_clean(&self, columns: &[Column]) -> bool {
        let starts_with_header = self.header.start == 0 && !self.header.is_empty();
        let keeps_all_columns = columns.len() == self.names.len();
        !self.tally.is_untidy && starts_with_header && keeps_all_columns && columns.iter().all(Column::is_clean)
    }
}

/// Whether at least half of a column's values in these rows look like amounts or dates.
fn mostly_looks_ordered(rows: &[Vec<Field<'_>>], column: usize) -> bool {
    let values = || rows.iter().filter_map(|row| row.get(column)).filter(|field| field.is_filled());
    let ordered = values().filter(|field| looks_ordered(&field.text())).count();
    ordered > 0 && ordered >= values().count().div_ceil(2)
}

fn looks_like_total(row: &[Field<'_>]) -> bool {
    let Some(label) = row.iter().find(|field| field.is_filled()) else { return false };
    let label = label.text().to_lowercase();
    TOTAL_LABELS.contains(&label.split([' ', ':']).next().unwrap_or_default())
}
