//! The records of a CSV-like text.

mod json;
mod survey;
mod values;

use std::borrow::Cow;
use std::ops::Range;

pub use json::Records;
pub use survey::Survey;

/// How many records are looked at for the delimiter and the header.
const SAMPLE: usize = 20;

pub struct Table<'a> {
    bytes: &'a [u8],
    delimiter: u8,
}

/// Without its quotes, or the spaces around it.
struct Field<'a> {
    bytes: &'a [u8],
    is_quoted: bool,
    /// A strict reader would refuse it, or read it otherwise.
    is_untidy: bool,
    /// It opens a quote that takes in the lines after it.
    is_runaway: bool,
}

impl Field<'_> {
    fn text(&self) -> Cow<'_, str> {
        let text = String::from_utf8_lossy(self.bytes);
        if self.is_quoted && text.contains('"') { text.replace("\"\"", "\"").into() } else { text }
    }
}

impl<'a> Table<'a> {
    /// The delimiter is the candidate that the largest share of the first records have equally often. With decimal
    /// commas, the header settles it.
    pub fn new(bytes: &'a [u8]) -> Self {
        let start = &bytes[..bytes.len().min(1 << 20)];
        let regularity = |&delimiter: &u8| {
            let (table, mut fields, mut at) = (Table { bytes: start, delimiter }, Vec::new(), 0);
            let mut widths = Vec::new();
            while at < start.len() && widths.len() < SAMPLE {
                at = table.fields(at, &mut fields);
                widths.extend(fields.iter().any(|field| !field.bytes.is_empty()).then_some(fields.len()));
            }
            let agreeing = |&width: &usize| (widths.iter().filter(|&&other| other == width).count(), width);
            let (records, width) = widths.iter().filter(|&&width| width > 1).map(agreeing).max().unwrap_or_default();
            (records * 1000 / widths.len().max(1), delimiter != b',' && records > 0, width)
        };
        // One column of numbers with decimal commas, under its name.
        let mut lines = start.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let is_number = |line: &[u8]| values::readings(line.trim_ascii(), values::COMMA_NUMBER) != 0;
        if lines.next().is_some_and(|name| !name.contains(&b','))
            && lines.clone().next().is_some()
            && lines.take(SAMPLE).all(is_number)
        {
            return Self { bytes, delimiter: b';' };
        }
        Self { bytes, delimiter: b"|;\t,".iter().copied().max_by_key(regularity).unwrap_or(b',') }
    }

    /// The records from `start` on, each with its LF.
    pub fn records(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        let record = |start: usize| (start < self.bytes.len()).then(|| start..self.record_end(start));
        std::iter::successors(record(start), move |last| record(last.end))
    }

    /// The row of column names. Titles and notes above it fill few of the columns.
    pub fn header(&self) -> Range<usize> {
        let mut fields = Vec::new();
        let measure = |record: Range<usize>| {
            self.fields(record.start, &mut fields);
            let width = fields.iter().rposition(|field| !field.bytes.is_empty())? + 1;
            Some((record, width, fields.iter().filter(|field| !field.bytes.is_empty()).count()))
        };
        let sample: Vec<_> = self.records(0).take(1000).filter_map(measure).take(SAMPLE).collect();
        let mut widths: Vec<usize> = sample.iter().map(|(_, width, _)| *width).collect();
        widths.sort_unstable();
        // In a table of one column, a stray delimiter makes a row look wide.
        let usual = widths.get(widths.len() * 2 / 3).copied().unwrap_or(1);
        let is_header = |index: usize| {
            let (record, width, filled) = &sample[index];
            let is_outdone_by = |other: usize, above: usize| {
                sample.get(other).is_some_and(|(other, _, more)| self.names_better(other, *more, above))
            };
            let full = (index + 1..sample.len()).find(|&later| sample[later].1 >= usual).unwrap_or(index + 1);
            let is_unbroken =
                sample[index..sample.len().min(full + 1)].windows(2).all(|pair| pair[0].0.end == pair[1].0.start);
            let is_comment = self.bytes[record.clone()].starts_with(b"# ") && is_outdone_by(index + 1, 0);
            !is_comment
                && (*width >= usual
                    || (*filled > 1 && (*filled > 2 || usual < 4) && is_unbroken && !is_outdone_by(full, *filled)))
        };
        // A title may be as wide as the table. Then a gap follows it, and words above figures.
        let has_digit = |index: usize| self.bytes[sample[index].0.clone()].iter().any(u8::is_ascii_digit);
        let follows = |index: usize| sample.get(index).is_some_and(|row| sample[index - 1].0.end == row.0.start);
        let after_gap = (1..sample.len().min(6)).find(|&index| !follows(index)).filter(|&index| {
            self.fields(sample[index].0.start, &mut fields);
            let is_words = !has_digit(index) && !fields.iter().any(|field| values::is_placeholder(field.bytes));
            (index == 1 || has_digit(0))
                && sample[index].2 == usual
                && usual > 1
                && is_words
                && follows(index + 1)
                && has_digit(index + 1)
        });
        after_gap
            .or_else(|| (0..sample.len()).find(|&index| is_header(index)))
            .map_or(0..0, |index| sample[index].0.clone())
    }

    /// Whether a record fills more columns than the one above it, and with words alone.
    fn names_better(&self, record: &Range<usize>, filled: usize, filled_above: usize) -> bool {
        filled > filled_above && !self.bytes[record.clone()].iter().any(u8::is_ascii_digit)
    }

    /// Reads the record at `start` into `fields`, and gives its end.
    fn fields(&self, start: usize, fields: &mut Vec<Field<'a>>) -> usize {
        fields.clear();
        let mut at = start;
        loop {
            let rest = &self.bytes[at..];
            let mut length =
                rest.iter().position(|&byte| byte == self.delimiter || byte == b'\n').unwrap_or(rest.len());
            let bytes = rest[..length].trim_ascii();
            let mut field = Field { bytes, is_quoted: false, is_untidy: bytes.len() < length, is_runaway: false };
            if bytes.first() == Some(&b'"') {
                let opening = at + length - rest[..length].trim_ascii_start().len();
                let (closing, end) = (self.closing_quote(opening), self.field_end(opening));
                field.is_quoted = closing > opening && self.bytes[closing + 1..end].trim_ascii().is_empty();
                field.is_untidy = !field.is_quoted || opening > at || end > closing + 1;
                field.is_runaway = !field.is_quoted && self.bytes[opening..closing].contains(&b'\n');
                if field.is_quoted {
                    (field.bytes, length) = (&self.bytes[opening + 1..closing], end - at);
                }
            }
            fields.push(field);
            at += length + 1;
            if rest.get(length) != Some(&self.delimiter) {
                return at.min(self.bytes.len());
            }
        }
    }

    fn field_end(&self, start: usize) -> usize {
        let after_quotes = if self.bytes.get(start) == Some(&b'"') { self.closing_quote(start) } else { start };
        let rest = &self.bytes[after_quotes..];
        after_quotes + memchr::memchr2(self.delimiter, b'\n', rest).unwrap_or(rest.len())
    }

    fn closing_quote(&self, opening: usize) -> usize {
        let mut at = opening + 1;
        while let Some(quote) = memchr::memchr(b'"', &self.bytes[at..]).map(|found| at + found) {
            if self.bytes.get(quote + 1) != Some(&b'"') {
                return quote;
            }
            at = quote + 2;
        }
        // A quote that never closes is just a character.
        opening
    }

    /// As in `fields`, a quote opens a field only if nothing but spaces comes before it.
    fn record_end(&self, start: usize) -> usize {
        let mut at = start;
        while let Some(found) = memchr::memchr2(b'"', b'\n', &self.bytes[at..]).map(|found| at + found) {
            at = match self.bytes[found] {
                b'\n' => return found + 1,
                _ if self.bytes[start..found]
                    .iter()
                    .rfind(|&&byte| byte != b' ')
                    .is_none_or(|&byte| byte == self.delimiter) =>
                {
                    self.closing_quote(found) + 1
                }
                _ => found + 1,
            };
        }
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn records_keep_their_quoted_line_breaks() {
        for records in [
            ["id,note\n", "1,\"a \"\"b\"\"\nc\"\n", "2,5\" pipe\n", "3,x"],
            ["a,b\n", "x,\"x;\n;\n;\n;\n;\n;x\"\n", "y,z\n", "y,z"],
            ["id\tnote\n", "1\the said,\"hi\n", "2\t\"a\nb\"\n", "3\t\"open\n"],
        ] {
            let text = records.concat();
            assert!(Table::new(text.as_bytes()).records(0).map(|record| &text[record]).eq(records));
        }
    }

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
