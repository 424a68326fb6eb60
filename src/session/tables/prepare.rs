//! Making a table readable for DuckDB: finding its columns, and giving it a file.
//!
//! [`PreparedTables`] remembers, for one snapshot, each table that a query has named. A table is surveyed once,
//! however many ask, and under a lock of its own. A file costs a descriptor, so only the large tables that were used
//! last keep theirs. The others are written out again for each query.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::analysis::tables::{Fault, Records, Survey};
use crate::config::values::Format;
use crate::sandbox::protocol::job::Reading;
use crate::session::Snapshot;
use crate::text::{Section, Spool, Text};

/// Writing a smaller table again takes far less time than any query.
const LARGE_TABLE_BYTES: usize = 256 << 10;
/// For each snapshot.
const MAX_KEPT_FILES: usize = 16;

const MEND: &str = "No row is dropped: mend the text in a cell, with ctx = ….";
/// What other programs write into JSON and its standard does not allow, each with its name in a message.
const NOT_JSON: [(&str, &str); 3] = [("\u{feff}", "a byte order mark"), ("NaN", "NaN"), ("Infinity", "Infinity")];

#[derive(Clone, Debug, thiserror::Error)]
pub enum TableFault {
    #[error("it is empty.")]
    Empty,
    /// As the survey words it.
    #[error("{0}. {MEND}")]
    Malformed(Fault),
    #[error("line {line} is not valid JSON. {MEND}")]
    InvalidJson { line: usize },
    #[error("line {line} is not valid JSON, which does not allow {what}. {MEND}")]
    NotAllowedInJson { line: usize, what: &'static str },
    #[error("Aleph {0}.")]
    Storage(Arc<io::Error>),
}

type Preparation = OnceLock<Result<Arc<Prepared>, TableFault>>;

#[derive(Default)]
pub struct PreparedTables {
    /// By the table's bytes in the text.
    tables: Mutex<HashMap<Range<usize>, Arc<Preparation>>>,
    /// The tables that keep their file, the latest used last.
    with_file: Mutex<VecDeque<Arc<Prepared>>>,
}

pub struct Prepared {
    pub reading: Reading,
    /// `None` for JSON.
    survey: Option<Survey>,
    kept_file: Mutex<Option<File>>,
}

/// The table in `unit`, and a file that holds it.
pub fn open(snapshot: &Snapshot, unit: &Section, spool: &Spool) -> Result<(Arc<Prepared>, File), TableFault> {
    let source = TableSource { snapshot, unit, text: OnceLock::new() };
    let preparation = snapshot.tables.tables.lock().entry(unit.bytes.clone()).or_default().clone();
    let prepared = preparation.get_or_init(|| Prepared::of(&source).map(Arc::new)).clone()?;
    let file = snapshot.tables.file(&prepared, &source, spool).map_err(|error| TableFault::Storage(error.into()))?;
    Ok((prepared, file))
}

/// Where a table is. Its text is cut out only if it is needed.
struct TableSource<'a> {
    snapshot: &'a Snapshot,
    unit: &'a Section,
    text: OnceLock<Text>,
}

impl TableSource<'_> {
    fn text(&self) -> &Text {
        let whole = &self.snapshot.text;
        if self.unit.bytes.len() == whole.len() { whole } else { self.text.get_or_init(|| whole.part(self.unit)) }
    }

    /// The number that the table's first line has in its file.
    fn first_line(&self) -> usize {
        self.snapshot.text.place(self.unit.lines.start).line + self.snapshot.base
    }

    fn is_json(&self) -> bool {
        self.unit.format != Format::Csv && self.text().as_str().trim_start().starts_with(['{', '['])
    }
}

impl PreparedTables {
    fn file(&self, table: &Arc<Prepared>, source: &TableSource<'_>, spool: &Spool) -> io::Result<File> {
        if source.unit.bytes.len() < LARGE_TABLE_BYTES {
            return table.write_file(source.text(), spool);
        }
        let file = table.kept_or_new_file(source, spool)?;
        if let Some(evicted) = self.note_use(table) {
            *evicted.kept_file.lock() = None;
        }
        Ok(file)
    }

    /// Gives the table that must now let go of its file, if there is one.
    fn note_use(&self, table: &Arc<Prepared>) -> Option<Arc<Prepared>> {
        let mut with_file = self.with_file.lock();
        with_file.retain(|other| !Arc::ptr_eq(other, table));
        with_file.push_back(table.clone());
        if with_file.len() > MAX_KEPT_FILES { with_file.pop_front() } else { None }
    }
}

impl Prepared {
    fn of(source: &TableSource<'_>) -> Result<Self, TableFault> {
        tracing::debug!(bytes = source.unit.bytes.len(), "surveying a table");
        if source.is_json() { Self::of_json(source) } else { Self::of_csv(source) }
    }

    fn of_json(source: &TableSource<'_>) -> Result<Self, TableFault> {
        let records = Records::of(source.text()).map_err(|index| json_fault(source, index))?;
        let reading = Reading::Json { format: records.format, columns: records.columns };
        Ok(Self { reading, survey: None, kept_file: Mutex::default() })
    }

    fn of_csv(source: &TableSource<'_>) -> Result<Self, TableFault> {
        let survey = Survey::of(source.text(), usize::MAX, source.first_line());
        if let Some(fault) = &survey.fault {
            return Err(TableFault::Malformed(fault.clone()));
        }
        if survey.columns.is_empty() {
            return Err(TableFault::Empty);
        }
        // A table that is not clean is written anew, with commas and without its header.
        let reading = Reading::Csv {
            columns: survey.columns.iter().map(|column| (column.name.clone(), column.sql_type().to_owned())).collect(),
            delimiter: if survey.is_clean { char::from(survey.delimiter) } else { ',' },
            has_header: survey.is_clean,
            longest_row: survey.longest_row,
        };
        Ok(Self { reading, survey: Some(survey), kept_file: Mutex::default() })
    }

    /// What is worth knowing about how the table was read, and about the columns that a query uses.
    pub fn notes(&self, is_used: impl Fn(&str) -> bool) -> Vec<String> {
        let Some(survey) = &self.survey else { return Vec::new() };
        let used_columns = survey.columns.iter().filter(|column| is_used(&column.name));
        let caveats = used_columns.filter_map(|column| column.caveat.as_ref()).map(ToString::to_string);
        survey.notes.iter().map(ToString::to_string).chain(caveats).collect()
    }

    fn kept_or_new_file(&self, source: &TableSource<'_>, spool: &Spool) -> io::Result<File> {
        let mut kept = self.kept_file.lock();
        match &*kept {
            Some(file) => file.try_clone(),
            None => kept.insert(self.write_file(source.text(), spool)?).try_clone(),
        }
    }

    fn write_file(&self, text: &Text, spool: &Spool) -> io::Result<File> {
        if let Some(survey) = &self.survey
            && !survey.is_clean
        {
            return spool.write_file(|file| survey.write_clean(text, |rows| file.write(rows.as_bytes())));
        }
        match text.shared() {
            Some((file, _)) => file.try_clone(),
            None => spool.copy(&mut text.as_str().as_bytes()),
        }
    }
}

/// What is wrong with the line that has this index in the table.
fn json_fault(source: &TableSource<'_>, index: usize) -> TableFault {
    let text = source.text();
    let content = &text.as_str()[text.line_span(index..index + 1)];
    let line = source.first_line() + index;
    match NOT_JSON.into_iter().find(|(sign, _)| content.contains(sign)) {
        Some((_, what)) => TableFault::NotAllowedInJson { line, what },
        None => TableFault::InvalidJson { line },
    }
}
