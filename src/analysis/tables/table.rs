//! Cutting a CSV-like [`Table`] into records and [`Field`]s.
//!
//! It is lenient, and marks what a strict reader would refuse.

use std::borrow::Cow;
use std::ops::Range;

use super::SAMPLE_RECORDS;
use super::readings::{self, COMMA_NUMBER};

/// Of two that fit equally well, the later is taken.
const DELIMITERS: [u8; 4] = *b"|;\t,";
/// The delimiter is chosen from at most this much text.
const SNIFFED_BYTES: usize = 1 << 20;

pub struct Table<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) delimiter: u8,
}

pub(super) struct Field<'a> {
    /// Without its quotes, or the spaces around it.
    pub bytes: &'a [u8],
    pub is_quoted: bool,
    /// A strict reader would refuse it, or read it otherwise.
    pub is_untidy: bool,
    /// It opens a quote that takes in the lines after it.
    pub is_runaway: bool,
}

impl Field<'_> {
    pub fn text(&self) -> Cow<'_, str> {
        let text = String::from_utf8_lossy(self.bytes);
        if self.is_quoted && text.contains('"') { text.replace("\"\"", "\"").into() } else { text }
    }

    pub fn is_filled(&self) -> bool {
        !self.bytes.is_empty()
    }
}

/// How well a delimiter fits. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The share of the records that have the commonest width.
    agreeing_per_mille: usize,
    /// Commas also occur in prose and in numbers.
    is_other_than_comma: bool,
    width: usize,
}

impl<'a> Table<'a> {
    /// The delimiter is the candidate that the largest share of the first records have equally often. With decimal
    /// commas, the header settles it.
    pub fn new(bytes: &'a [u8]) -> Self {
        let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
        if is_one_column_of_decimal_commas(start) {
            return Self { bytes, delimiter: b';' };
        }
        let best = DELIMITERS.into_iter().max_by_key(|&delimiter| Table { bytes: start, delimiter }.fit());
        Self { bytes, delimiter: best.unwrap_or(b',') }
    }

    fn fit(&self) -> Fit {
        let widths = self.first_widths();
        let with_frequency = |&width: &usize| (widths.iter().filter(|&&other| other == width).count(), width);
        let with_delimiter = widths.iter().filter(|&&width| width > 1);
        let (agreeing, width) = with_delimiter.map(with_frequency).max().unwrap_or_default();
        Fit {
            agreeing_per_mille: agreeing * 1000 / widths.len().max(1),
            is_other_than_comma: self.delimiter != b',' && agreeing > 0,
            width,
        }
    }

    /// The number of fields in each of the first records that are not blank.
    fn first_widths(&self) -> Vec<usize> {
        let mut widths = Vec::new();
        let mut fields = Vec::new();
        let mut at = 0;
        while at < self.bytes.len() && widths.len() < SAMPLE_RECORDS {
            at = self.read_record(at, &mut fields);
            if fields.iter().any(Field::is_filled) {
                widths.push(fields.len());
            }
        }
        widths
    }

    /// The records from `start` on, each with its LF.
    pub fn records(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        let record = |start: usize| (start < self.bytes.len()).then(|| start..self.record_end(start));
        std::iter::successors(record(start), move |last| record(last.end))
    }

    pub(super) fn fields_at(&self, start: usize) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        self.read_record(start, &mut fields);
        fields
    }

    /// Reads the record at `start` into `fields`, and gives its end.
    pub(super) fn read_record(&self, start: usize, fields: &mut Vec<Field<'a>>) -> usize {
        fields.clear();
        let mut at = start;
        loop {
            let (field, end) = self.read_field(at);
            fields.push(field);
            at = end + 1;
            if self.bytes.get(end) != Some(&self.delimiter) {
                return at.min(self.bytes.len());
            }
        }
    }

    /// The field at `start`, and the place of the delimiter or LF that ends it.
    #[inline]
    fn read_field(&self, start: usize) -> (Field<'a>, usize) {
        let rest = &self.bytes[start..];
        let length = rest.iter().position(|&byte| byte == self.delimiter || byte == b'\n').unwrap_or(rest.len());
        let unquoted_end = start + length;
        let bytes = rest[..length].trim_ascii();
        if bytes.first() != Some(&b'"') {
            let is_padded = bytes.len() < length;
            return (Field { bytes, is_quoted: false, is_untidy: is_padded, is_runaway: false }, unquoted_end);
        }

        let opening = unquoted_end - rest[..length].trim_ascii_start().len();
        let closing = self.closing_quote(opening);
        let after_quotes = &self.bytes[closing..];
        let end = closing + memchr::memchr2(self.delimiter, b'\n', after_quotes).unwrap_or(after_quotes.len());
        let is_closed_properly = closing > opening && self.bytes[closing + 1..end].trim_ascii().is_empty();
        if !is_closed_properly {
            let is_runaway = self.bytes[opening..closing].contains(&b'\n');
            return (Field { bytes, is_quoted: false, is_untidy: true, is_runaway }, unquoted_end);
        }
        let is_padded = opening > start || end > closing + 1;
        let bytes = &self.bytes[opening + 1..closing];
        (Field { bytes, is_quoted: true, is_untidy: is_padded, is_runaway: false }, end)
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

    fn record_end(&self, start: usize) -> usize {
        let mut at = start;
        while let Some(found) = memchr::memchr2(b'"', b'\n', &self.bytes[at..]).map(|found| at + found) {
            if self.bytes[found] == b'\n' {
                return found + 1;
            }
            // As in `read_field`, a quote opens a field only if nothing but spaces comes before it.
            let byte_before = self.bytes[start..found].iter().rfind(|&&byte| byte != b' ');
            let opens_field = byte_before.is_none_or(|&byte| byte == self.delimiter);
            at = if opens_field { self.closing_quote(found) + 1 } else { found + 1 };
        }
        self.bytes.len()
    }
}

/// Such as `1,5` and `2,25`, under a name.
fn is_one_column_of_decimal_commas(start: &[u8]) -> bool {
    let mut lines = start.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).peekable();
    let has_one_name = lines.next().is_some_and(|name| !name.contains(&b','));
    let is_number = |line: &[u8]| readings::of(line.trim_ascii(), COMMA_NUMBER) != readings::TEXT;
    has_one_name && lines.peek().is_some() && lines.take(SAMPLE_RECORDS).all(is_number)
}

/// Whether a record is the header again. Files that were joined may each have a byte order mark.
pub(super) fn repeats_header(header: &[u8], record: &[u8]) -> bool {
    record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record) == header
}

/// Quotes around the first field alone are how a writer says that a row of NULLs is a row.
pub(super) fn is_blank(fields: &[Field<'_>]) -> bool {
    let is_marked = fields[0].is_quoted && fields.get(1).is_none_or(|second| !second.is_quoted);
    !is_marked && !fields.iter().any(Field::is_filled)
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
}
