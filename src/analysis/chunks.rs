//! Cutting a text into chunks that split no line, in a table no record, and that mix no files or sheets.

use std::ops::Range;
use std::sync::Arc;

use super::tables::Table;
use crate::config::values::Format;
use crate::text::{Section, Text};

pub struct Chunk {
    pub bytes: Range<usize>,
    /// A table's row of column names, to be read first; empty if there is none to repeat.
    pub header: Range<usize>,
}

/// Chunks of at most `max_chars`, header included. A line or record that is too long for any chunk
/// gets one to itself.
pub fn plan(text: &Arc<Text>, max_chars: usize, is_table: bool) -> Vec<Chunk> {
    let units = text.units(if is_table { Format::Csv } else { Format::Text });
    match &units[..] {
        [only] if only.bytes.len() == text.len() => plan_file(text, max_chars, only.format == Format::Csv),
        units => units.iter().flat_map(|unit| plan_unit(text, unit, max_chars)).collect(),
    }
}

/// The chunks of one file or sheet, as places in the whole text.
fn plan_unit(text: &Arc<Text>, unit: &Section, max_chars: usize) -> Vec<Chunk> {
    let excerpt = text.excerpt(unit.bytes.clone(), unit.lines.clone());
    let chunks = plan_file(&excerpt, max_chars, unit.format == Format::Csv);
    let shift = |part: Range<usize>| part.start + unit.bytes.start..part.end + unit.bytes.start;
    chunks.into_iter().map(|chunk| Chunk { bytes: shift(chunk.bytes), header: shift(chunk.header) }).collect()
}

fn plan_file(text: &Text, max_chars: usize, is_table: bool) -> Vec<Chunk> {
    let bytes = text.as_str().as_bytes();
    let table = is_table.then(|| Table::new(bytes));
    let header = table.as_ref().map_or(0..0, Table::header);
    let mut chunks = Vec::new();
    let mut start = 0;
    let mut start_char = 0usize;
    while start < bytes.len() {
        // The first chunk holds the header itself.
        let repeated_header = if start == 0 { 0..0 } else { header.clone() };
        let room = max_chars.saturating_sub(bytecount::num_chars(&bytes[repeated_header.clone()]));
        let limit = text.char_start(start_char.saturating_add(room));
        let end = match &table {
            Some(table) => end_of_records(table, start.max(header.end), limit).unwrap_or(bytes.len()),
            None => end_of_lines(text, start, limit),
        };
        chunks.push(Chunk { bytes: start..end, header: repeated_header });
        start_char += bytecount::num_chars(&bytes[start..end]);
        start = end;
    }
    chunks
}

/// The end of the last record that fits before `limit`, or else of the first. `None` if there are no records.
fn end_of_records(table: &Table<'_>, start: usize, limit: usize) -> Option<usize> {
    let mut ends = table.records(start).map(|record| record.end);
    let first = ends.next()?;
    Some(ends.take_while(|&end| end <= limit).last().unwrap_or(first))
}

/// The end of the last line that fits before `limit`, or else of the first.
fn end_of_lines(text: &Text, start: usize, limit: usize) -> usize {
    if limit == text.len() {
        return limit;
    }
    let last_newline = memchr::memrchr(b'\n', &text.as_str().as_bytes()[start..limit]).map(|at| start + at);
    last_newline.or_else(|| text.next_newline(limit)).map_or(text.len(), |newline| newline + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::tests::any_text;

    proptest! {
        #[test]
        fn chunks_cover_the_text_in_whole_lines(content in any_text(), max_chars in 1..60usize) {
            let plan = plan_file(&Text::new(content.clone()), max_chars, false);
            let chunks: Vec<&str> = plan.into_iter().map(|chunk| &content[chunk.bytes]).collect();
            prop_assert_eq!(chunks.concat(), content.as_str());
            for (index, chunk) in chunks.iter().enumerate() {
                prop_assert!(chunk.ends_with('\n') || index + 1 == chunks.len());
                prop_assert!(chunk.chars().count() <= max_chars || chunk.split_inclusive('\n').count() == 1);
            }
        }
    }
}
