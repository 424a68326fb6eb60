//! Cutting a text into chunks that split no line, in a table no record, and that mix no files or sheets.

use std::ops::Range;
use std::sync::Arc;

use super::tables::Table;
use crate::config::values::Format;
use crate::text::Text;

pub struct Chunk {
    pub bytes: Range<usize>,
    /// A table's row of column names, to be read first; empty if there is none to repeat.
    pub header: Range<usize>,
}

/// Chunks of at most `max_chars`, header included. A line or record that is too long for any chunk
/// gets one to itself.
pub fn plan(text: &Arc<Text>, max_chars: usize, is_table: bool) -> Vec<Chunk> {
    let of_part = |(bytes, lines, is_table): (Range<usize>, Range<usize>, bool)| {
        let shift = move |part: Range<usize>| part.start + bytes.start..part.end + bytes.start;
        let chunks = plan_file(&text.excerpt(bytes.clone(), lines), max_chars, is_table).into_iter();
        chunks.map(move |chunk| Chunk { bytes: shift(chunk.bytes), header: shift(chunk.header) })
    };
    match &text.units(if is_table { Format::Csv } else { Format::Text })[..] {
        [only] if only.bytes.len() == text.len() => plan_file(text, max_chars, only.format == Format::Csv),
        units => units
            .iter()
            .map(|unit| (unit.bytes.clone(), unit.lines.clone(), unit.format == Format::Csv))
            .flat_map(of_part)
            .collect(),
    }
}

fn plan_file(text: &Text, max_chars: usize, is_table: bool) -> Vec<Chunk> {
    let bytes = text.as_str().as_bytes();
    let table = is_table.then(|| Table::new(bytes));
    let header = table.as_ref().map_or(0..0, Table::header);
    let header_chars = bytecount::num_chars(&bytes[header.clone()]);
    let mut chunks = Vec::new();
    let (mut start, mut start_char) = (0, 0usize);
    while start < bytes.len() {
        let room = if start == 0 { max_chars } else { max_chars.saturating_sub(header_chars) };
        let limit = text.char_start(start_char.saturating_add(room));
        let end = if let Some(table) = &table {
            let ends = table.records(start.max(header.end)).map(|record| record.end).enumerate();
            ends.take_while(|&(index, end)| index == 0 || end <= limit).last().map_or(bytes.len(), |(_, end)| end)
        } else if limit == bytes.len() {
            limit
        } else {
            let last_lf = memchr::memrchr(b'\n', &bytes[start..limit]).map(|at| start + at);
            last_lf.or_else(|| text.next_newline(limit)).map_or(bytes.len(), |lf| lf + 1)
        };
        start_char += bytecount::num_chars(&bytes[start..end]);
        chunks.push(Chunk { bytes: start..end, header: if start == 0 { 0..0 } else { header.clone() } });
        start = end;
    }
    chunks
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
