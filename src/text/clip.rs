//! Cutting a string by characters.

use crate::wording::grouped;

/// The first `chars` chars.
pub fn prefix(text: &str, chars: usize) -> &str {
    let mut end = 0;
    let mut missing = chars;
    // Counting is quicker than stepping, and `missing` bytes never hold more than `missing` chars.
    while missing > 0 && end < text.len() {
        let next = text.ceil_char_boundary(end.saturating_add(missing));
        missing -= bytecount::num_chars(&text.as_bytes()[end..next]);
        end = next;
    }
    &text[..end]
}

/// The last `chars` chars.
pub fn suffix(text: &str, chars: usize) -> &str {
    let first_kept = text.char_indices().rev().take(chars).last();
    first_kept.map_or("", |(start, _)| &text[start..])
}

/// The two ends of `text` in `room` characters, cut between lines where little is lost by it.
pub fn head_and_tail(text: &str, room: usize) -> (&str, &str) {
    let mut head = prefix(text, room - room / 2);
    if let Some((whole_lines, _)) = head.rsplit_once('\n')
        && is_most_of(whole_lines, head)
    {
        head = whole_lines;
    }
    let mut tail = suffix(text, room / 2);
    if let Some((_, whole_lines)) = tail.split_once('\n')
        && is_most_of(whole_lines, tail)
    {
        tail = whole_lines;
    }
    (head, tail)
}

/// Whether it is over three quarters.
fn is_most_of(part: &str, whole: &str) -> bool {
    part.len() > whole.len() * 3 / 4
}

/// `text`, or its two ends in about `room` characters.
pub fn ends(text: &str, room: usize) -> String {
    if prefix(text, room).len() == text.len() {
        return text.to_owned();
    }
    let (head, tail) = head_and_tail(text, room);
    format!("{head}\n[… TRUNCATED from {} characters …]\n{tail}", grouped(text.chars().count()))
}
