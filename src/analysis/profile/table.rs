//! A table, or the sheets of a workbook: rows, columns and types, as `sql()` will see them.

use std::sync::Arc;

use super::{Lines, WHOLE_BYTES};
use crate::analysis::tables::{Survey, Table};
use crate::config::values::Format;
use crate::text::Text;
use crate::wording::{clipped, counted, grouped, size};

const SAMPLE_BYTES: usize = 2 << 20;

fn glimpse(text: &Text) -> Survey {
    Survey::of(&Text::new(text.lines_within(32 << 10).to_owned()), usize::MAX, 1)
}

/// Whether a text of no known format has the same few fields on each line.
pub fn is_one(text: &Text) -> bool {
    let survey = glimpse(text);
    survey.columns.len() > 1 && survey.rows > 2 && survey.is_regular
}

/// Rows with times in them are still a table, if a row of names comes first.
pub fn has_header(text: &Text) -> bool {
    let start = text.lines_within(32 << 10);
    !start[Table::new(start.as_bytes()).header()].contains(|c: char| c.is_ascii_digit()) && is_one(text)
}

pub fn describe(text: &Arc<Text>, base: usize, out: &mut Lines) {
    let units = text.units(Format::Csv);
    if units.len() > 1 {
        out.add_list(
            "Sheets, each a table in sql(): ",
            text.pages().iter().map(|page| page.name.clone().unwrap_or_default()),
            ", ",
            400,
        );
    }
    for (index, unit) in units.iter().enumerate().take(8) {
        let part = if units.len() == 1 { text.clone() } else { Arc::new(text.part(unit)) };
        let is_sampled = part.len() > WHOLE_BYTES;
        let survey = Survey::of(&part, if is_sampled { SAMPLE_BYTES } else { usize::MAX }, unit.lines.start + base);
        let name = text.page_at(unit.lines.start).map_or("Table".into(), |page| format!("Table in {page}"));
        let rows = match is_sampled {
            true => format!(
                "about {} rows (from a sample, the first {})",
                grouped(survey.rows * part.line_count() / part.line_at(survey.end()).max(1)),
                size(SAMPLE_BYTES as u64)
            ),
            false => counted(survey.rows, "row"),
        };
        let columns =
            survey.columns.iter().map(|column| format!("{} {}", clipped(&column.name, 40), column.sql_type()));
        let share = out.room / (units.len().min(8) - index);
        out.add_list(&format!("{name}: {rows}. Columns: "), columns, ", ", share * 3 / 4);
        let fault = survey.fault.iter().map(|fault| format!("But {fault}."));
        fault
            .chain(survey.notes.iter().cloned())
            .take(if units.len() == 1 { 4 } else { 1 })
            .for_each(|note| _ = out.add(&note));
        if units.len() == 1 {
            survey
                .first_row(&part)
                .into_iter()
                .for_each(|row| _ = out.add(&format!("First row: {}", clipped(row.trim_end(), 200))));
            out.add("In a cell, sql(\"SELECT … FROM ctx\") queries it.");
        }
    }
}
