//! One pass over a table's records. A [`Tally`] counts them, and keeps a [`ColumnTally`] of what each column could be.
//!
//! Pieces of the text are tallied in parallel, and then added up. All places are in bytes.

use std::ops::Range;

use super::notices::Defect;
use super::readings::{self, ANY, Readings, TEXT, is_placeholder};
use super::table::{Field, Table, is_blank, repeats_header};
use crate::text::parallel;

#[derive(Clone, Copy, Default)]
pub struct ColumnTally {
    /// The readings that some field has ruled out.
    excluded: Readings,
    pub has_value: bool,
    pub has_placeholder: bool,
    /// The first row that made it text.
    pub misfit: Option<usize>,
}

impl ColumnTally {
    pub fn readings(&self) -> Readings {
        if self.has_value { readings::without_lone_qualifiers(!self.excluded) } else { TEXT }
    }

    fn add(&mut self, field: &Field<'_>, row_start: usize) {
        if self.excluded == ANY || !field.is_filled() {
            return;
        }
        let value = field.bytes.trim_ascii();
        let fitting = readings::of(value, !self.excluded);
        if fitting == TEXT {
            if is_placeholder(value) {
                self.has_placeholder = true;
                return;
            }
            self.misfit = Some(row_start);
        }
        self.excluded = !fitting;
        self.has_value = true;
    }

    fn absorb(&mut self, other: Self) {
        self.excluded |= other.excluded;
        self.has_value |= other.has_value;
        self.has_placeholder |= other.has_placeholder;
        self.misfit = self.misfit.or(other.misfit);
    }
}

#[derive(Clone, Copy)]
pub struct DefectiveRow {
    pub start: usize,
    pub defect: Defect,
}

#[derive(Default)]
pub struct Tally {
    pub columns: Vec<ColumnTally>,
    pub rows: usize,
    /// Runs of whole records, in order.
    pub runs: Vec<Range<usize>>,
    /// A strict reader would refuse some record, or read it otherwise.
    pub is_untidy: bool,
    pub short_rows: Vec<usize>,
    pub repeated_headers: usize,
    pub blank_rows: usize,
    pub first_defective: Option<DefectiveRow>,
    pub last_row: usize,
    pub longest_row: usize,
}

impl Tally {
    fn new(width: usize) -> Self {
        Self { columns: vec![ColumnTally::default(); width], ..Self::default() }
    }

    /// Of the records that start in `pieces`. These are runs of whole lines that follow on from the `header`.
    pub fn of_pieces(table: &Table<'_>, pieces: &[Range<usize>], header: &Range<usize>, width: usize) -> Self {
        let tally_run = |run: &Range<usize>| Self::of_run(table, run, &table.bytes[header.clone()], width);
        parallel::ordered(pieces, tally_run, |parts| {
            let mut total = Self::new(width);
            for (piece, part) in pieces.iter().zip(parts) {
                let read_to = total.runs.last().unwrap_or(header).end;
                // A piece that starts inside a quoted line break has been misread.
                let part = if piece.start == read_to { part } else { tally_run(&(read_to..piece.end)) };
                total.absorb(part);
            }
            total
        })
    }

    /// Of the records that start in `run`; the last may end beyond it.
    fn of_run(table: &Table<'_>, run: &Range<usize>, header: &[u8], width: usize) -> Self {
        let mut tally = Self::new(width);
        let mut fields = Vec::new();
        let mut start = run.start;
        while start < run.end {
            let end = table.read_record(start, &mut fields);
            if is_blank(&fields) {
                tally.is_untidy = true;
                tally.blank_rows += usize::from(fields.len() == width);
            } else if repeats_header(header, &table.bytes[start..end]) {
                tally.is_untidy = true;
                tally.repeated_headers += 1;
            } else {
                tally.add_row(&fields, start..end);
            }
            start = end;
        }
        tally.runs.push(run.start..start);
        tally
    }

    fn add_row(&mut self, fields: &[Field<'_>], bytes: Range<usize>) {
        let width = self.columns.len();
        self.rows += 1;
        self.last_row = bytes.start;
        self.longest_row = self.longest_row.max(bytes.len());
        self.is_untidy |= fields.len() != width || fields.iter().any(|field| field.is_untidy);
        if fields.len() < width {
            self.short_rows.push(bytes.start);
        }
        if let Some(defect) = defect_of(fields, width) {
            self.first_defective.get_or_insert(DefectiveRow { start: bytes.start, defect });
        }
        for (column, field) in self.columns.iter_mut().zip(fields) {
            column.add(field, bytes.start);
        }
    }

    /// Counts the row that was taken for the header as data.
    pub fn add_first_row(&mut self, table: &Table<'_>, row: Range<usize>) {
        let mut first = Self::of_run(table, &row, &[], self.columns.len());
        first.runs.clear();
        self.absorb(first);
        self.runs.insert(0, row);
    }

    fn absorb(&mut self, other: Self) {
        for (ours, theirs) in self.columns.iter_mut().zip(other.columns) {
            ours.absorb(theirs);
        }
        self.rows += other.rows;
        self.runs.extend(other.runs);
        self.is_untidy |= other.is_untidy;
        self.short_rows.extend(other.short_rows);
        self.repeated_headers += other.repeated_headers;
        self.blank_rows += other.blank_rows;
        self.first_defective = self.first_defective.or(other.first_defective);
        self.last_row = self.last_row.max(other.last_row);
        self.longest_row = self.longest_row.max(other.longest_row);
    }

    /// For each column.
    pub fn readings(&self) -> impl Iterator<Item = Readings> {
        self.columns.iter().map(ColumnTally::readings)
    }
}

fn defect_of(fields: &[Field<'_>], width: usize) -> Option<Defect> {
    if fields.iter().any(|field| field.is_runaway) {
        Some(Defect::UnclosedQuote)
    } else if fields.iter().skip(width).any(Field::is_filled) {
        Some(Defect::TooManyFields { found: fields.len(), expected: width })
    } else {
        None
    }
}
