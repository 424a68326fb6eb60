//! JSON and JSON Lines: how many records there are, and the shape that they share.

use super::shape::Shape;
use super::{HEAD_SAMPLE_BYTES, Lines, from_even_sample, from_head_sample};
use crate::analysis::sample::{Sample, WHOLE_BYTES};
use crate::config::values::Format;
use crate::text::Text;
use crate::wording::{clipped, counted};

const MAX_DEPTH: usize = 6;
/// A shape that fits at no depth is drawn to this one, and cut.
const CLIPPED_DEPTH: usize = 2;
/// One character and an ellipsis.
const MIN_SHAPE_CHARS: usize = 2;

/// False if the text is not JSON, and was not said to be.
pub fn describe(text: &Text, format: Format, out: &mut Lines) -> bool {
    let is_declared = matches!(format, Format::Json | Format::Jsonl);
    if !is_declared && !text.as_str().trim_start().starts_with(['{', '[']) {
        return false;
    }
    let mut shape = Shape::default();
    let heading = if is_json_lines(text) { Ok(read_lines(text, &mut shape)) } else { read_value(text, &mut shape) };
    match heading {
        Ok(heading) => {
            let room = out.room().saturating_sub(heading.len() + 1).max(MIN_SHAPE_CHARS);
            out.add(&(heading + &draw_within(&shape, room)));
            true
        }
        Err(error) if is_declared => out.add(&format!("This is not valid JSON: {error}.")),
        Err(_) => false,
    }
}

fn is_json_lines(text: &Text) -> bool {
    let head = text.lines_within(HEAD_SAMPLE_BYTES).trim_start();
    let first_line = head.split('\n').next().unwrap_or_default();
    let is_json = Shape::default().add(first_line).is_ok();
    is_json && first_line.len() < text.as_str().trim().len()
}

/// Adds each line to `shape`, and gives the heading.
fn read_lines(text: &Text, shape: &mut Shape) -> String {
    let sample = Sample::of(text);
    let mut records = 0;
    let mut invalid_lines = 0;
    for line in sample.lines().filter(|line| !line.trim().is_empty()) {
        match shape.add(line) {
            Ok(()) => records += 1,
            Err(_) => invalid_lines += 1,
        }
    }
    let mut heading = format!("JSON Lines, {}", counted(records, "record"));
    if invalid_lines > 0 {
        heading += &format!(", and {} of invalid JSON", counted(invalid_lines, "line"));
    }
    if sample.is_partial {
        heading += &format!(" {}", from_even_sample(&sample));
    }
    heading + "; sql() can query it. Each: "
}

/// Adds the text to `shape` as one value, and gives the heading.
fn read_value(text: &Text, shape: &mut Shape) -> serde_json::Result<String> {
    let content = text.as_str();
    let is_sampled = text.len() > WHOLE_BYTES;
    let end = if is_sampled { content.floor_char_boundary(HEAD_SAMPLE_BYTES) } else { text.len() };
    match shape.add(&content[..end]) {
        Ok(()) => Ok("JSON: ".into()),
        Err(error) if error.is_eof() && is_sampled => Ok(format!("JSON, {}: ", from_head_sample())),
        Err(error) => Err(error),
    }
}

/// As deep as fits.
fn draw_within(shape: &Shape, room: usize) -> String {
    let mut drawings = (1..=MAX_DEPTH).rev().map(|depth| shape.draw(depth));
    let deepest = drawings.find(|drawing| drawing.chars().count() <= room);
    deepest.unwrap_or_else(|| clipped(&shape.draw(CLIPPED_DEPTH), room))
}
