//! The records of a CSV-like text.

use std::ops::Range;

/// How many records are looked at for the delimiter and the header.
const SAMPLE: usize = 20;

pub struct Table<'a> {
    bytes: &'a [u8],
    delimiter: u8,
}

impl<'a> Table<'a> {
    /// The delimiter is the candidate that the most of the first lines have, and then the commonest.
    pub fn new(bytes: &'a [u8]) -> Self {
        let lines = || bytes[..bytes.len().min(1 << 20)].split(|&byte| byte == b'\n').take(SAMPLE);
        let spread = |delimiter: &u8| {
            let counts = || lines().map(|line| bytecount::count(line, *delimiter));
            (counts().filter(|&count| count > 0).count(), counts().sum::<usize>())
        };
        Self { bytes, delimiter: b"|;\t,".iter().copied().max_by_key(spread).unwrap_or(b',') }
    }

    /// The records from `start` on, each with its LF.
    pub fn records(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        let record = |start: usize| (start < self.bytes.len()).then(|| start..self.record_end(start));
        std::iter::successors(record(start), move |last| record(last.end))
    }

    /// The row of column names. Titles and notes above it fill no column but the first.
    pub fn header(&self) -> Range<usize> {
        let sample: Vec<Range<usize>> = self.records(0).take(SAMPLE).collect();
        let is_wide = |record: &Range<usize>| {
            let (_, later_fields) = self.bytes[record.clone()].split_at(self.field_end(record.start) - record.start);
            later_fields.iter().any(|&byte| byte != self.delimiter && !b"\" \r\n".contains(&byte))
        };
        // In a table of one column, a stray delimiter makes a row look wide.
        let has_columns = sample.iter().filter(|record| is_wide(record)).count() * 2 > sample.len().min(SAMPLE - 6);
        sample.iter().find(|record| !has_columns || is_wide(record)).cloned().unwrap_or_default()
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

    /// As in Python's `csv`, a quote opens a field only as its first character.
    fn record_end(&self, start: usize) -> usize {
        let mut at = start;
        while let Some(found) = memchr::memchr2(b'"', b'\n', &self.bytes[at..]).map(|found| at + found) {
            at = match self.bytes[found] {
                b'\n' => return found + 1,
                _ if found == start || self.bytes[found - 1] == self.delimiter => self.closing_quote(found) + 1,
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
            ("", "name\n", "Li\nSmith, A\nKim\n"),
        ] {
            let text = [above, header, rows].concat();
            assert_eq!(&text[Table::new(text.as_bytes()).header()], header);
        }
    }
}
