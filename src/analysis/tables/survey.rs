//! Reading a whole table for its columns and their types, and writing it again without its quirks.

use std::borrow::Cow;
use std::ops::Range;

use super::values::{self, *};
use super::{Field, SAMPLE, Table};
use crate::text::{Text, parallel};
use crate::wording::{clipped, counted};

pub struct Column {
    pub name: String,
    /// One of the `Readings`, or 0 for text.
    reading: Readings,
    /// Numbers without a fraction, or dates without a time.
    is_whole: bool,
    /// What a query that uses it has to know.
    pub caveat: Option<String>,
    index: usize,
}

pub struct Survey {
    pub columns: Vec<Column>,
    pub rows: usize,
    pub delimiter: u8,
    /// What a reader of the results has to know.
    pub notes: Vec<String>,
    /// The first row that cannot be read, and why.
    pub fault: Option<String>,
    /// Whether a strict CSV reader can take the text as it is.
    pub is_clean: bool,
    /// Whether every row has a field for each column.
    pub is_regular: bool,
    /// In bytes.
    pub longest_row: usize,
    header: Range<usize>,
    /// Runs of whole records.
    runs: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    /// The readings that some field has ruled out.
    excluded: Readings,
    has_value: bool,
    has_placeholder: bool,
    /// The first row that made it text.
    misfit: Option<usize>,
}

/// What a run of records holds. Places are in bytes.
#[derive(Default)]
struct Tally {
    columns: Vec<Seen>,
    rows: usize,
    end: usize,
    is_untidy: bool,
    short_rows: Vec<usize>,
    repeated_headers: usize,
    blank_rows: usize,
    fault: Option<(usize, String)>,
    last_row: usize,
    longest_row: usize,
}

impl Column {
    pub fn sql_type(&self) -> &'static str {
        match self.reading {
            0 => "VARCHAR",
            INTEGER => "BIGINT",
            POINT_NUMBER | COMMA_NUMBER if self.is_whole => "BIGINT",
            NUMBER | POINT_NUMBER | COMMA_NUMBER => "DOUBLE",
            BOOLEAN => "BOOLEAN",
            ZONED_TIME => "TIMESTAMPTZ",
            _ if self.is_whole => "DATE",
            _ => "TIMESTAMP",
        }
    }

    fn clean<'a>(&self, field: &'a Field<'_>) -> Cow<'a, str> {
        let text = field.text();
        match self.reading {
            0 if text.is_empty() => text,
            0 => format!("\"{}\"", text.replace('"', "\"\"")).into(),
            _ if is_placeholder(text.trim().as_bytes()) => "".into(),
            POINT_NUMBER | COMMA_NUMBER => plain_number(&text, self.reading).into(),
            YEAR_FIRST | DAY_FIRST | MONTH_FIRST => {
                Date::read(text.trim().as_bytes()).map_or(String::new(), |date| date.iso(self.reading)).into()
            }
            NAMED_MONTH => with_named_month(text.trim().as_bytes()).map_or(String::new(), |day| day.to_string()).into(),
            _ => text.trim().to_owned().into(),
        }
    }
}

impl Tally {
    /// Reads the records that start in `run`; the last may end beyond it.
    fn of(table: &Table<'_>, run: Range<usize>, header: &[u8], width: usize) -> Self {
        let mut tally = Self { columns: vec![Seen::default(); width], end: run.start, ..Self::default() };
        let mut fields = Vec::new();
        while tally.end < run.end {
            let start = tally.end;
            tally.end = table.fields(start, &mut fields);
            let is_blank = is_blank(&fields);
            let is_header = !is_blank && repeats(header, &table.bytes[start..tally.end]);
            tally.is_untidy |=
                is_blank || is_header || fields.len() != width || fields.iter().any(|field| field.is_untidy);
            tally.repeated_headers += usize::from(is_header);
            tally.blank_rows += usize::from(is_blank && fields.len() == width);
            if is_blank || is_header {
                continue;
            }
            (tally.rows, tally.last_row) = (tally.rows + 1, start);
            tally.longest_row = tally.longest_row.max(tally.end - start);
            tally.short_rows.extend((fields.len() < width).then_some(start));
            if fields.iter().any(|field| field.is_runaway) {
                tally.fault.get_or_insert((start, "opens a quote that is not closed properly".into()));
            } else if fields.iter().skip(width).any(|field| !field.bytes.is_empty()) {
                tally.fault.get_or_insert((start, format!("has {} fields, but the header has {width}", fields.len())));
            }
            for (seen, field) in tally
                .columns
                .iter_mut()
                .zip(&fields)
                .filter(|(seen, field)| seen.excluded != ANY && !field.bytes.is_empty())
            {
                match values::readings(field.bytes.trim_ascii(), !seen.excluded) {
                    0 if is_placeholder(field.bytes.trim_ascii()) => seen.has_placeholder = true,
                    0 => *seen = Seen { excluded: ANY, has_value: true, misfit: Some(start), ..*seen },
                    fitting => (seen.excluded, seen.has_value) = (!fitting, true),
                }
            }
        }
        tally
    }

    fn absorb(&mut self, later: Self) {
        for (ours, theirs) in self.columns.iter_mut().zip(later.columns) {
            ours.excluded |= theirs.excluded;
            ours.has_value |= theirs.has_value;
            ours.has_placeholder |= theirs.has_placeholder;
            ours.misfit = ours.misfit.or(theirs.misfit);
        }
        (self.rows, self.end, self.last_row) = (self.rows + later.rows, later.end, self.last_row.max(later.last_row));
        self.longest_row = self.longest_row.max(later.longest_row);
        self.is_untidy |= later.is_untidy;
        self.short_rows.extend(later.short_rows);
        self.repeated_headers += later.repeated_headers;
        self.blank_rows += later.blank_rows;
        self.fault = self.fault.take().or(later.fault);
    }

    fn readings(&self) -> impl Iterator<Item = Readings> {
        self.columns.iter().map(|seen| if seen.has_value { without_lone_qualifiers(!seen.excluded) } else { 0 })
    }
}

impl Survey {
    /// Of the records that start in the first `limit` bytes. Lines are numbered from `first_line`.
    pub fn of(text: &Text, limit: usize, first_line: usize) -> Self {
        let table = Table::new(text.as_str().as_bytes());
        let (mut header, mut names) = (table.header(), Vec::new());
        table.fields(header.start, &mut names);
        let tally_of = |run: Range<usize>| Tally::of(&table, run, &table.bytes[header.clone()], names.len());
        let pieces = text.pieces().into_iter().map(|piece| piece.start.max(header.end)..text.len().min(piece.end + 1));
        let pieces: Vec<_> = pieces.filter(|piece| piece.start < piece.end.min(limit)).collect();
        let (mut tally, mut runs) = (tally_of(header.end..header.end), Vec::new());
        parallel::ordered(
            &pieces,
            |piece| tally_of(piece.clone()),
            |guesses| {
                for (piece, guess) in pieces.iter().zip(guesses) {
                    // A piece that starts inside a quoted line break has been misread.
                    let (start, part) =
                        (tally.end, if piece.start == tally.end { guess } else { tally_of(tally.end..piece.end) });
                    tally.absorb(part);
                    runs.push(start..tally.end);
                }
            },
        );
        let mut notes = Vec::new();
        if is_data(&names, &tally) {
            let (first, end) = (Tally::of(&table, header.clone(), &[], names.len()), tally.end);
            tally.absorb(Tally { end, ..first });
            runs.insert(0, header.clone());
            header.end = header.start;
            names.iter_mut().for_each(|name| name.bytes = &[]);
            notes.push("The first row looks like data, so the columns are named column1 and so on.".into());
        }
        let mut columns = columns(&names, &tally, table.delimiter, &mut notes);
        let line = |byte: usize| first_line + text.line_at(byte);
        add_caveats(&mut columns, &table, header.end, &tally, line);
        if names.iter().any(|name| !name.is_quoted && name.bytes.contains(&b'\r')) {
            tally.fault = Some((header.start, "holds CR as a line end, while other lines end in LF".into()));
        }
        notes.extend(row_notes(&table, &tally, header.start, line));
        let is_as_written = |column: &Column| {
            column.reading == 0
                || (column.reading & (POINT_NUMBER | COMMA_NUMBER | YEAR_FIRST | DAY_FIRST | MONTH_FIRST | NAMED_MONTH)
                    == 0
                    && !tally.columns[column.index].has_placeholder)
        };
        Self {
            is_clean: !tally.is_untidy
                && header.start == 0
                && header.end > 0
                && columns.len() == names.len()
                && columns.iter().all(is_as_written),
            is_regular: tally.fault.is_none() && tally.short_rows.is_empty(),
            longest_row: tally.longest_row,
            fault: tally.fault.map(|(start, why)| format!("line {} {why}", line(start))),
            columns,
            rows: tally.rows,
            delimiter: table.delimiter,
            notes,
            header,
            runs,
        }
    }

    /// Where the last record that was read ends.
    pub fn end(&self) -> usize {
        self.runs.last().map_or(self.header.end, |run| run.end)
    }

    pub fn first_row<'a>(&self, text: &'a Text) -> Option<&'a str> {
        let table = Table { bytes: text.as_str().as_bytes(), delimiter: self.delimiter };
        table
            .records(self.header.end)
            .map(|record| &text.as_str()[record])
            .find(|row| row.contains(char::is_alphanumeric))
    }

    /// Gives `write` the rows, with commas, plain numbers, ISO dates and no header.
    pub fn write_clean<E>(&self, text: &Text, mut write: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        let table = Table { bytes: text.as_str().as_bytes(), delimiter: self.delimiter };
        let clean = |run: &Range<usize>| {
            let (mut out, mut fields, mut at) = (String::new(), Vec::new(), run.start);
            while at < run.end {
                let start = at;
                at = table.fields(start, &mut fields);
                if is_blank(&fields) || repeats(&table.bytes[self.header.clone()], &table.bytes[start..at]) {
                    continue;
                }
                for column in &self.columns {
                    out.extend([
                        fields.get(column.index).map(|field| column.clean(field)).unwrap_or_default(),
                        ",".into(),
                    ]);
                }
                out.pop();
                out.push('\n');
            }
            out
        };
        parallel::ordered(&self.runs, clean, |parts| {
            for part in parts {
                write(&part)?;
            }
            Ok(())
        })
    }
}

/// Files that were joined may each have a byte order mark.
fn repeats(header: &[u8], record: &[u8]) -> bool {
    record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record) == header
}

/// Quotes around the first field alone are how a writer says that a row of NULLs is a row.
fn is_blank(fields: &[Field<'_>]) -> bool {
    let is_marked = fields[0].is_quoted && fields.get(1).is_none_or(|second| !second.is_quoted);
    !is_marked && fields.iter().all(|field| field.bytes.is_empty())
}

/// Whether the first row fits the types of the columns. Years may be names all the same.
fn is_data(first_row: &[Field<'_>], tally: &Tally) -> bool {
    let typed: Vec<_> = first_row.iter().zip(tally.readings()).filter(|(_, readings)| *readings != 0).collect();
    let is_a_year = |field: &Field<'_>| field.text().parse::<u32>().is_ok_and(|year| (1900..2100).contains(&year));
    // The name of an index column is often left out.
    let is_missing =
        |field: &Field<'_>| is_placeholder(field.bytes) || (field.bytes.is_empty() && !first_row[0].bytes.is_empty());
    typed.iter().all(|(field, readings)| is_missing(field) || values::readings(field.bytes, *readings) != 0)
        && typed.iter().any(|(field, _)| !is_a_year(field))
}

fn columns(names: &[Field<'_>], tally: &Tally, delimiter: u8, notes: &mut Vec<String>) -> Vec<Column> {
    // What one column shows beyond doubt settles it for the others, unless another shows the opposite.
    let habit = |one: Readings, other: Readings| {
        let shows = |one, other| tally.readings().any(|readings| readings & one != 0 && readings & other == 0);
        [(one, other), (other, one)]
            .into_iter()
            .find(|&(one, other)| shows(one, other) && !shows(other, one))
            .map(|(one, _)| one)
    };
    let (decimal_mark, date_order) = (habit(POINT_NUMBER, COMMA_NUMBER), habit(DAY_FIRST, MONTH_FIRST));
    // Between commas, "1,2" may as well be a list.
    let is_weak = decimal_mark == Some(COMMA_NUMBER) && delimiter == b',';
    let (mut columns, mut taken) = (Vec::new(), std::collections::HashSet::new());
    for (index, (name, readings)) in names.iter().zip(tally.readings()).enumerate() {
        let (seen, mut name) = (tally.columns[index], name.text().split_whitespace().collect::<Vec<_>>().join(" "));
        if name.is_empty() && !seen.has_value && !seen.has_placeholder {
            continue;
        }
        name = if name.is_empty() { format!("column{}", index + 1) } else { name };
        while !taken.insert(name.to_ascii_lowercase()) {
            name = format!("{name}_{}", index + 1);
        }
        let mut doubt = |what: &str| {
            notes.push(format!("Column '{}' stays text: {what}.", clipped(&name, 60)));
            0
        };
        let has = |both: Readings| readings & both == both;
        let reading = match () {
            () if has(INTEGER) => INTEGER,
            () if has(NUMBER) && (!has(COMMA_NUMBER) || decimal_mark.map_or(delimiter != b';', |mark| mark == POINT_NUMBER)) => NUMBER,
            () if has(POINT_NUMBER | POINT_WHOLE | COMMA_WHOLE) => POINT_NUMBER,
            () if has(POINT_NUMBER | COMMA_NUMBER) => decimal_mark.filter(|_| !is_weak).unwrap_or_else(|| {
                doubt("the mark before its last three digits is ambiguous, as a decimal or a thousands separator. Convert it with replace()")
            }),
            () if has(DAY_FIRST | MONTH_FIRST) => date_order.unwrap_or_else(|| {
                doubt("its dates are ambiguous, with the day or the month first. Convert it with strptime(…, '%d/%m/%Y') or '%m/%d/%Y'")
            }),
            () => readings & readings.wrapping_neg(),
        };
        notes.extend(
            (reading != 0 && seen.has_placeholder).then(|| format!("In column '{name}', N/A and the like are NULL.")),
        );
        let is_inferred = reading == COMMA_NUMBER && (has(NUMBER) || delimiter == b',');
        notes.extend(
            is_inferred.then(|| format!("Column '{name}' is read with a decimal comma, and points between thousands.")),
        );
        let is_whole = has(match reading {
            POINT_NUMBER => POINT_WHOLE,
            COMMA_NUMBER => COMMA_WHOLE,
            _ => DATE_ONLY,
        });
        columns.push(Column { name, reading, is_whole, caveat: None, index });
    }
    columns
}

/// Text sorts 9 after 100, so a column that mostly looks like amounts or dates says why it is text.
fn add_caveats(columns: &mut [Column], table: &Table<'_>, start: usize, tally: &Tally, line: impl Fn(usize) -> usize) {
    let row_at = |start: usize| {
        let mut fields = Vec::new();
        table.fields(start, &mut fields);
        fields
    };
    let rows: Vec<_> = table.records(start).take(SAMPLE).map(|record| row_at(record.start)).collect();
    for column in columns {
        let (index, Some(misfit)) = (column.index, tally.columns[column.index].misfit) else { continue };
        let values = || rows.iter().filter_map(|row| row.get(index)).filter(|field| !field.bytes.is_empty());
        if values().filter(|field| looks_ordered(&field.text())).count() * 2 < values().count().max(1) {
            continue;
        }
        // Digits alone are an id.
        let value = row_at(misfit).get(index).map(|field| clipped(&field.text(), 40));
        column.caveat = value.filter(|value| !value.bytes().all(|byte| byte.is_ascii_digit())).map(|value| {
            format!(
                "Column '{}' stays text, and compares and sorts as text: line {} has {value:?}. Convert it with TRY_CAST, replace() or strptime().",
                column.name,
                line(misfit)
            )
        });
    }
}

fn row_notes(
    table: &Table<'_>,
    tally: &Tally,
    header_start: usize,
    line: impl Fn(usize) -> usize,
) -> impl Iterator<Item = String> {
    let mut last_row = Vec::new();
    table.fields(tally.last_row, &mut last_row);
    let label = last_row
        .iter()
        .find(|field| !field.bytes.is_empty())
        .map(|field| field.text().to_lowercase())
        .unwrap_or_default();
    const TOTALS: [&str; 12] =
        ["total", "totals", "sum", "grand", "summe", "gesamt", "totale", "totaal", "suma", "итого", "合计", "合計"];
    let is_total = tally.rows > 1 && TOTALS.contains(&label.split([' ', ':']).next().unwrap_or_default());
    let short = tally.short_rows.iter().min().map(|&first| {
        format!(
            "{} with too few fields, first on line {}, are filled up with NULL.",
            counted(tally.short_rows.len(), "row"),
            line(first)
        )
    });
    [
        (!table.bytes[..header_start].trim_ascii().is_empty())
            .then(|| format!("The table starts on line {}; what is above it is not in it.", line(header_start))),
        short,
        (tally.blank_rows > 0).then(|| format!("Left out: {}.", counted(tally.blank_rows, "empty row"))),
        (tally.repeated_headers > 0)
            .then(|| format!("Left out: {} of the header.", counted(tally.repeated_headers, "repeat"))),
        is_total.then(|| {
            format!("The last row, on line {}, looks like a total. It is in the table.", line(tally.last_row))
        }),
    ]
    .into_iter()
    .flatten()
}
