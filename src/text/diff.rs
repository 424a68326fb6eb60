//! A unified diff of two texts, by lines.

use std::fmt::Write;
use std::time::Instant;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};

pub struct Diff {
    /// The hunks, up to the line limit.
    pub shown: String,
    pub is_cut: bool,
    pub removed: usize,
    pub added: usize,
}

/// Past the deadline the diff is still right, but longer than it need be.
pub fn unified(old: &str, new: &str, context: usize, max_lines: usize, deadline: Instant) -> Diff {
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let context = context.min(old.len().max(new.len()));

    let mut printer = Printer { shown: String::new(), lines_left: max_lines, is_cut: false };
    let mut removed = 0;
    let mut added = 0;
    for hunk in group_diff_ops(operations, context) {
        printer.print("", &[&format!("{}\n", UnifiedHunkHeader::new(&hunk))]);
        for operation in &hunk {
            let (tag, in_old, in_new) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                printer.print(" ", &old[in_old]);
                continue;
            }
            removed += in_old.len();
            added += in_new.len();
            printer.print("-", &old[in_old]);
            printer.print("+", &new[in_new]);
        }
    }
    Diff { shown: printer.shown, is_cut: printer.is_cut, removed, added }
}

struct Printer {
    shown: String,
    lines_left: usize,
    is_cut: bool,
}

impl Printer {
    fn print(&mut self, mark: &str, lines: &[&str]) {
        self.is_cut |= lines.len() > self.lines_left;
        for line in lines.iter().take(self.lines_left) {
            let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            let _ = write!(self.shown, "{mark}{line}{end}");
            self.lines_left -= 1;
        }
    }
}
