//! Finding a table's row of column names, which may lie under titles and notes. [`TopRows`] are the candidates.

use std::ops::Range;

use super::SAMPLE_RECORDS;
use super::readings::is_placeholder;
use super::table::{Field, Table};

/// How many records are searched for rows that are not blank.
const MAX_RECORDS: usize = 1000;
/// A title that is as wide as the table has at most so many rows.
const MAX_TITLE_ROWS: usize = 5;
/// A row that is narrower than the table needs so many names to be its header.
const MIN_NAMES: usize = 3;
const MIN_NAMES_IF_NARROW: usize = 2;
const NARROW_TABLE_COLUMNS: usize = 3;

impl Table<'_> {
    /// The row of column names; empty if all rows are blank.
    pub fn header(&self) -> Range<usize> {
        let top = TopRows::of(self);
        let index = top.header_under_wide_title().or_else(|| (0..top.rows.len()).find(|&index| top.is_header(index)));
        index.map_or(0..0, |index| top.rows[index].bytes.clone())
    }
}

struct Row {
    bytes: Range<usize>,
    /// Up to the last field that is filled.
    width: usize,
    filled: usize,
    has_digit: bool,
    has_placeholder: bool,
    looks_like_comment: bool,
}

impl Row {
    /// `None` if it is blank.
    fn read(table: &Table<'_>, bytes: Range<usize>) -> Option<Self> {
        let fields = table.fields_at(bytes.start);
        let written = &table.bytes[bytes.clone()];
        Some(Self {
            width: fields.iter().rposition(Field::is_filled)? + 1,
            filled: fields.iter().filter(|field| field.is_filled()).count(),
            has_digit: written.iter().any(u8::is_ascii_digit),
            has_placeholder: fields.iter().any(|field| is_placeholder(field.bytes)),
            looks_like_comment: written.starts_with(b"# "),
            bytes,
        })
    }
}

/// The first rows that are not blank.
struct TopRows {
    rows: Vec<Row>,
    usual_width: usize,
}

impl TopRows {
    fn of(table: &Table<'_>) -> Self {
        let records = table.records(0).take(MAX_RECORDS);
        let rows: Vec<Row> = records.filter_map(|record| Row::read(table, record)).take(SAMPLE_RECORDS).collect();
        let mut widths: Vec<usize> = rows.iter().map(|row| row.width).collect();
        widths.sort_unstable();
        // Not the widest: in a table of one column, a stray delimiter makes a row look wide.
        let two_thirds_up = widths.len() * 2 / 3;
        Self { rows, usual_width: widths.get(two_thirds_up).copied().unwrap_or(1) }
    }

    /// A title may be as wide as the table. Then a gap follows it, and words above figures.
    fn header_under_wide_title(&self) -> Option<usize> {
        let index = (1..self.rows.len()).take(MAX_TITLE_ROWS).find(|&index| !self.adjoins_previous(index))?;
        let row = &self.rows[index];
        let is_under_title = index == 1 || self.rows[0].has_digit;
        let is_full = self.usual_width > 1 && row.filled == self.usual_width;
        let is_words = !row.has_digit && !row.has_placeholder;
        let is_above_figures = self.adjoins_previous(index + 1) && self.rows[index + 1].has_digit;
        (is_under_title && is_full && is_words && is_above_figures).then_some(index)
    }

    /// Most titles and notes fill few of the columns.
    fn is_header(&self, index: usize) -> bool {
        let row = &self.rows[index];
        if row.looks_like_comment && self.has_more_names_than(index + 1, 0) {
            return false;
        }
        row.width >= self.usual_width || self.is_short_header(index)
    }

    /// A header that leaves the last columns without a name leads straight into the rows.
    fn is_short_header(&self, index: usize) -> bool {
        let names = self.rows[index].filled;
        let min_names = if self.usual_width <= NARROW_TABLE_COLUMNS { MIN_NAMES_IF_NARROW } else { MIN_NAMES };
        let is_full = |&later: &usize| self.rows[later].width >= self.usual_width;
        let first_full = (index + 1..self.rows.len()).find(is_full).unwrap_or(index + 1);
        let mut up_to_first_full = index + 1..self.rows.len().min(first_full + 1);
        names >= min_names
            && up_to_first_full.all(|later| self.adjoins_previous(later))
            && !self.has_more_names_than(first_full, names)
    }

    /// Whether there is such a row, with no blank one before it.
    fn adjoins_previous(&self, index: usize) -> bool {
        self.rows.get(index).is_some_and(|row| self.rows[index - 1].bytes.end == row.bytes.start)
    }

    /// Whether there is such a row, and it fills more columns than `names`, with words alone.
    fn has_more_names_than(&self, index: usize, names: usize) -> bool {
        self.rows.get(index).is_some_and(|row| row.filled > names && !row.has_digit)
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn the_header_is_found_under_titles() {
        for (above, header, rows) in [
            ("", ",value\n", "0,a\n1,b\n"),
            ("\"Sales, March\",,\n,,\n", "id,a,b\n", "1,2,3\n4,5,6\n"),
            ("sep=;\n", "id;price\n", "1;2,5\n2;3,5\n"),
            ("Account;DE1;\nPeriod;Jan;\n;;\n", "Date;Text;Amount\n", "2024-01-01;a;1,50\n2024-01-02;b;2,50\n"),
            ("# exported, today\n", "id,name\n", "1,a\n2,b\n"),
            ("Sales, Q1\n\n", "name,amount\n", "Ann,5\nBo,60\n"),
            ("Account,12345\nPeriod,Q1\n\n", "name,amount\n", "Ann,5\nBo,60\n"),
            ("", "name,amount\n", "\nAnn,N/A\nBo,60\n"),
            ("", "name,amount\n", "Li,1\n\nAnn,absent\nBo,60\n"),
            ("", "price\n", "1,5\n2,5\n3,75\n"),
            ("", "name\n", "Li\nSmith, A\nKim\n"),
        ] {
            let text = [above, header, rows].concat();
            assert_eq!(&text[Table::new(text.as_bytes()).header()], header);
        }
    }
}
