//! Spreadsheets. Each sheet is CSV from its cell A1 on, with stored values and ISO dates.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::iter::repeat_n;

use calamine::{
    Data, Error, ExcelDateTime, Ods, OdsError, Reader, SheetType, Xls, XlsError, Xlsb, XlsbError, Xlsx, XlsxError,
};
use jiff::SignedDuration;

use crate::ingest::documents::package::Package;
use crate::ingest::documents::{DocumentError, DocumentNotice, Draft, damaged};
use crate::text::PageKind;

/// Rows are padded to the last column below this one. One stray cell must not put thousands of commas on every row.
const MAX_PADDED_COLUMNS: u32 = 500;
const DIRECTORY_ENTRY_BYTES: usize = 128;
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;

struct Cell {
    row: u32,
    column: u32,
    text: String,
}

#[derive(Default)]
struct Sheet {
    /// Those that have a value.
    cells: Vec<Cell>,
    uncomputed_formulas: usize,
}

impl Sheet {
    fn add(&mut self, cell: Cell) {
        if !cell.text.is_empty() {
            self.cells.push(cell);
        }
    }
}

pub fn read_xlsx(file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    Package::new(file.try_clone().map_err(damaged)?)?.note_unread_parts(draft);
    read_book::<Xlsx<_>>(file, draft, stream_sheet)
}

pub fn read_xlsb(file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    read_book::<Xlsb<_>>(file, draft, load_sheet)
}

pub fn read_ods(file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    read_book::<Ods<_>>(file, draft, load_sheet)
}

pub fn read_xls(mut file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    refuse_other_compound_files(&mut file)?;
    read_book::<Xls<_>>(file, draft, load_sheet)
}

/// XLS is one of several formats in Microsoft's compound file, which holds named streams.
fn refuse_other_compound_files(file: &mut File) -> Result<(), DocumentError> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(damaged)?;
    // A stream's name opens its entry in the directory, in UTF-16.
    let has = |stream: &str| {
        let name: Vec<u8> = stream.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect();
        bytes.chunks(DIRECTORY_ENTRY_BYTES).any(|entry| entry.starts_with(&name))
    };
    if has("EncryptedPackage") || has("EncryptionInfo") {
        Err(DocumentError::EncryptedOffice)
    } else if (has("WordDocument") || has("PowerPoint Document")) && !has("Workbook") {
        Err(DocumentError::OldOffice)
    } else {
        Ok(())
    }
}

fn read_book<Book: Reader<BufReader<File>, Error: Display + Into<Error>>>(
    mut file: File,
    draft: &mut Draft,
    read_sheet: fn(&mut Book, &str) -> Result<Sheet, Book::Error>,
) -> Result<(), DocumentError> {
    file.rewind().map_err(damaged)?;
    let mut book = Book::new(BufReader::new(file)).map_err(explain)?;
    let mut listed_sheets = book.sheets_metadata().to_vec();
    listed_sheets.retain(|listed| listed.typ == SheetType::WorkSheet);
    let mut uncomputed_formulas = 0;
    for listed in listed_sheets {
        let sheet = read_sheet(&mut book, &listed.name).map_err(explain)?;
        uncomputed_formulas += sheet.uncomputed_formulas;
        write_csv(sheet.cells, &mut draft.text);
        draft.end_page(PageKind::Sheet, Some(&listed.name));
    }
    if uncomputed_formulas > 0 {
        draft.note(DocumentNotice::UncomputedFormulas(uncomputed_formulas));
    }
    Ok(())
}

fn explain(error: impl Display + Into<Error>) -> DocumentError {
    let otherwise = damaged(&error);
    match error.into() {
        Error::Ods(OdsError::Password)
        | Error::Xls(XlsError::Password)
        | Error::Xlsb(XlsbError::Password)
        | Error::Xlsx(XlsxError::Password) => DocumentError::EncryptedOffice,
        Error::Ods(OdsError::CellLimitExceeded { .. })
        | Error::Xls(XlsError::CellLimitExceeded { .. })
        | Error::Xlsb(XlsbError::CellLimitExceeded { .. })
        | Error::Xlsx(XlsxError::CellLimitExceeded { .. }) => DocumentError::SparseSheet,
        _ => otherwise,
    }
}

/// Cell by cell, since two cells that lie far apart would make a `Range` of billions.
fn stream_sheet(book: &mut Xlsx<BufReader<File>>, name: &str) -> Result<Sheet, XlsxError> {
    let mut reader = book.worksheet_cells_reader(name)?;
    let mut sheet = Sheet::default();
    while let Some(cell) = reader.next_cell_with_formula()? {
        let (row, column) = cell.pos;
        let text = match (Data::from(cell.value), cell.formula) {
            (Data::Empty, Some(formula)) => {
                sheet.uncomputed_formulas += 1;
                format!("={formula}")
            }
            (value, _) => shown(value),
        };
        sheet.add(Cell { row, column, text });
    }
    Ok(sheet)
}

fn load_sheet<Book: Reader<BufReader<File>>>(book: &mut Book, name: &str) -> Result<Sheet, Book::Error> {
    let range = book.worksheet_range(name)?;
    let (top, left) = range.start().unwrap_or_default();
    let mut sheet = Sheet::default();
    for (row, column, value) in range.used_cells() {
        sheet.add(Cell { row: top + row as u32, column: left + column as u32, text: shown(value.clone()) });
    }
    Ok(sheet)
}

fn write_csv(mut cells: Vec<Cell>, csv: &mut String) {
    cells.sort_by_key(|cell| (cell.row, cell.column));
    cells.dedup_by_key(|cell| (cell.row, cell.column));
    let columns = cells.iter().map(|cell| cell.column);
    let last_column = columns.filter(|&column| column < MAX_PADDED_COLUMNS).max().unwrap_or(0);
    let mut next_row = 0;
    for cells_of_row in cells.chunk_by(|a, b| a.row == b.row) {
        let row = cells_of_row[0].row;
        pad(csv, '\n', row - next_row);
        write_row(cells_of_row, last_column, csv);
        next_row = row.saturating_add(1);
    }
}

fn write_row(cells: &[Cell], last_column: u32, csv: &mut String) {
    let mut column = 0;
    for cell in cells {
        pad(csv, ',', cell.column - column);
        column = cell.column;
        write_field(&cell.text, csv);
    }
    pad(csv, ',', last_column.saturating_sub(column));
    csv.push('\n');
}

fn write_field(text: &str, csv: &mut String) {
    // Every mark that a reader could take for the delimiter is quoted.
    if text.contains([',', '"', '\n', '\r', ';', '\t', '|']) {
        let escaped = text.replace('"', "\"\"").replace("\r\n", "\n");
        csv.extend(["\"", &escaped, "\""]);
    } else {
        csv.push_str(text);
    }
}

fn pad(csv: &mut String, separator: char, count: u32) {
    csv.extend(repeat_n(separator, count as usize));
}

fn shown(value: Data) -> String {
    match value {
        Data::String(text) => text,
        Data::Bool(true) => "TRUE".into(),
        Data::Bool(false) => "FALSE".into(),
        // Fifteen digits are all that a spreadsheet shows: 0.3, not 0.30000000000000004.
        Data::Float(number) if number.fract() != 0.0 => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        Data::DateTime(moment) => iso(&moment),
        Data::DateTimeIso(text) => text.strip_suffix("T00:00:00").unwrap_or(&text).to_owned(),
        Data::DurationIso(text) => match text.parse::<SignedDuration>() {
            Ok(duration) => clock(duration.as_millis() as i64),
            Err(_) => text,
        },
        other => other.to_string(),
    }
}

fn iso(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    let has_no_date = moment.is_duration() || days < 1.0;
    if has_no_date {
        return clock((days * MILLISECONDS_PER_DAY).round() as i64);
    }
    let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let seconds = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    match seconds * 1000 + i64::from(millisecond) {
        0 => date,
        time => format!("{date}T{}", clock(time)),
    }
}

/// Such as `26:05:00` or `-00:00:01.500`.
fn clock(milliseconds: i64) -> String {
    let sign = if milliseconds < 0 { "-" } else { "" };
    let seconds = milliseconds.unsigned_abs() / 1000;
    let whole = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match milliseconds.unsigned_abs() % 1000 {
        0 => whole,
        fraction => format!("{whole}.{fraction:03}"),
    }
}
