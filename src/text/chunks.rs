//! Cutting a text into chunks that split no line, and in a table no record.

use std::ops::Range;

use super::Text;

/// Where the chunks lie. Each but the first is read with the header in front.
pub struct Plan {
    /// The bytes of a table's first record; 0 for other text.
    pub header: usize,
    pub chunks: Vec<Range<usize>>,
}

/// Chunks of at most `max_chars`, header included. A line or record that is too long for any chunk
/// gets one to itself.
pub fn plan(text: &Text, max_chars: usize, is_table: bool) -> Plan {
    let bytes = text.as_str().as_bytes();
    let header = if is_table { record_end(bytes, 0) } else { 0 };
    let header_chars = text.char_at(header);
    let mut chunks: Vec<Range<usize>> = Vec::new();
    let (mut start, mut start_char) = (0, 0usize);
    while start < bytes.len() {
        let room = if start == 0 { max_chars } else { max_chars.saturating_sub(header_chars) };
        let limit = text.char_start(start_char.saturating_add(room));
        let end = if is_table {
            let mut ends = std::iter::successors(Some(record_end(bytes, start.max(header))), |&end| {
                Some(record_end(bytes, end)).filter(|&next| next > end && next <= limit)
            });
            ends.by_ref().last().unwrap_or(bytes.len())
        } else if limit == bytes.len() {
            limit
        } else {
            let last_lf = memchr::memrchr(b'\n', &bytes[start..limit]).map(|at| start + at);
            last_lf.or_else(|| text.index.next_newline(bytes, limit)).map_or(bytes.len(), |lf| lf + 1)
        };
        start_char += bytecount::num_chars(&bytes[start..end]);
        chunks.push(start..end);
        start = end;
    }
    Plan { header, chunks }
}

/// Just past the LF that ends the record at `start`. As in Python's `csv`, a quote opens a field
/// only as its first character.
fn record_end(bytes: &[u8], start: usize) -> usize {
    let mut in_quotes = false;
    let mut closed_at = None;
    for at in memchr::memchr2_iter(b'"', b'\n', &bytes[start..]).map(|at| start + at) {
        match (bytes[at], in_quotes) {
            (b'\n', false) => return at + 1,
            (b'\n', true) => {}
            (_, true) => (in_quotes, closed_at) = (false, Some(at)),
            (_, false) => in_quotes = at == start || closed_at == Some(at - 1) || b",;\t|".contains(&bytes[at - 1]),
        }
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::tests::any_text;

    proptest! {
        #[test]
        fn chunks_cover_the_text_in_whole_lines(content in any_text(), max_chars in 1..60usize) {
            let plan = plan(&Text::new(content.clone()), max_chars, false);
            let chunks: Vec<&str> = plan.chunks.into_iter().map(|chunk| &content[chunk]).collect();
            prop_assert_eq!(chunks.concat(), content.as_str());
            for (index, chunk) in chunks.iter().enumerate() {
                prop_assert!(chunk.ends_with('\n') || index + 1 == chunks.len());
                prop_assert!(chunk.chars().count() <= max_chars || chunk.split_inclusive('\n').count() == 1);
            }
        }
    }

    #[test]
    fn a_record_keeps_its_quoted_line_breaks() {
        let table = "id,note\n1,\"a \"\"b\"\"\nc\"\n2,5\" pipe\n3,x";
        let plan = plan(&Text::new(table), 1, true);
        let chunks: Vec<&str> = plan.chunks.into_iter().map(|chunk| &table[chunk]).collect();
        assert_eq!(chunks, ["id,note\n1,\"a \"\"b\"\"\nc\"\n", "2,5\" pipe\n", "3,x"]);
        assert_eq!(plan.header, "id,note\n".len());
    }
}
