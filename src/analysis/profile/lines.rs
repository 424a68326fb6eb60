//! [`Lines`] are what a profile is written to. They are added while there is room for them.

use crate::wording::{clipped, grouped};

/// What a list leaves free for "and 1,234 more".
const REMAINDER_CHARS: usize = 24;

pub struct Lines {
    text: String,
    room: usize,
}

impl Lines {
    pub fn new(room: usize) -> Self {
        Self { text: String::new(), room }
    }

    /// The chars that are left.
    pub fn room(&self) -> usize {
        self.room
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// False if it does not fit.
    pub fn add(&mut self, line: &str) -> bool {
        let chars_with_newline = line.chars().count() + 1;
        if chars_with_newline > self.room {
            return false;
        }
        self.room -= chars_with_newline;
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text += &line.replace(char::is_control, " ");
        true
    }

    /// Indented rows, under a heading if there are any.
    pub fn add_section(&mut self, heading: &str, rows: impl Iterator<Item = String>) {
        for (index, row) in rows.enumerate() {
            if index == 0 {
                self.add(heading);
            }
            self.add(&format!("  {row}"));
        }
    }

    /// As many items as fit in `max_chars`, and how many more there are.
    pub fn add_list(
        &mut self,
        label: &str,
        items: impl ExactSizeIterator<Item = String>,
        separator: &str,
        max_chars: usize,
    ) {
        let total = items.len();
        if total == 0 {
            return;
        }
        let room = max_chars.min(self.room).saturating_sub(REMAINDER_CHARS);
        let mut line = label.to_owned();
        for (index, item) in items.enumerate() {
            if index > 0 {
                line += separator;
            }
            if line.chars().count() + item.chars().count() > room {
                line += &format!("and {} more", grouped(total - index));
                break;
            }
            line += &item;
        }
        let room_before_newline = self.room.saturating_sub(1).max(1);
        self.add(&clipped(&line, room_before_newline));
    }
}
