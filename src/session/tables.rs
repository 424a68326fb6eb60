//! `sql()`: which tables a query names, and running it on them in a job worker.

use std::fs::File;
use std::io;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use super::{Context, Contexts, Error, Resources, Snapshot};
use crate::analysis::tables::{Records, Survey};
use crate::config::values::Format;
use crate::sandbox::protocol::Attachment;
use crate::sandbox::protocol::job::{Reading, Table, Work};
use crate::sandbox::{Cause, Clock, JobError, WorkOrder};
use crate::text::{Section, Spool, Text};
use crate::wording::listed;

const MEND: &str = "No row is dropped: mend the text in a cell, with ctx = ….";

/// A table that a query could name.
struct TableCandidate {
    /// Each is a name, perhaps after the context's id. The first is the one to show.
    names: Vec<(Vec<String>, Claim)>,
    /// `None` for the cell's own.
    context: Option<Arc<Context>>,
    snapshot: Snapshot,
    unit: Section,
}

/// Of the tables that have a name, the one with the first claim gets it. A short name of a file comes after a whole path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Own { is_short: bool },
    ById { is_short: bool },
    Elsewhere,
}

/// A table as DuckDB reads it.
struct Prepared {
    file: File,
    /// How to read the file; `_worker/sql.py` is the other side.
    reading: Reading,
    notes: Vec<String>,
    /// Notes for a query that names this column.
    caveats: Vec<(String, String)>,
}

/// The tables of one snapshot that queries have named, by their bytes.
#[derive(Default)]
pub struct PreparedTables(parking_lot::Mutex<IndexMap<std::ops::Range<usize>, Arc<Prepared>>>);

impl PreparedTables {
    fn get_or_prepare(
        &self,
        bytes: std::ops::Range<usize>,
        prepare: impl FnOnce() -> Result<Prepared, String>,
    ) -> Result<Arc<Prepared>, String> {
        let mut prepared = self.0.lock();
        if let Some(known) = prepared.get(&bytes) {
            return Ok(known.clone());
        }
        let table = Arc::new(prepare()?);
        prepared.insert(bytes, table.clone());
        Ok(table)
    }
}

pub struct Tables {
    resources: Resources,
    contexts: Arc<Contexts>,
}

impl Tables {
    pub(in crate::session) fn new(resources: Resources, contexts: Arc<Contexts>) -> Self {
        Self { resources, contexts }
    }

    /// The rows, encoded for a cell, and what the reply must say about the tables.
    pub(super) fn sql(
        &self,
        query: &str,
        own: (&str, &Snapshot),
        clock: &Clock,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<(Text, Vec<String>), Error> {
        let others = self.contexts.all().into_iter().filter(|context| context.id != own.0);
        let mut offers = offers_of(&["ctx", own.0], own.1, None);
        offers.extend(others.flat_map(|context| offers_of(&[&context.id], &context.snapshot(), Some(&context))));
        let (mut tables, mut files, mut notes, mut faults) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (offer, names) in offers.iter().zip(assign_names(&offers, query, &mut faults)) {
            let Some(label) = names.first().map(|name| name.join(".")) else { continue };
            // The word may be a column's name instead, so a fault counts only if the query fails.
            match offer.prepared(self.resources.spool()) {
                Ok(prepared) => {
                    let sheet = offer
                        .snapshot
                        .text
                        .page_at(offer.unit.lines.start)
                        .filter(|_| offer.snapshot.text.pages().len() > 1);
                    notes.extend(
                        sheet
                            .filter(|_| names[0] == &["ctx"])
                            .map(|sheet| format!("ctx is the first {sheet}; the others go by their names.")),
                    );
                    let caveats = prepared.caveats.iter().filter(|(column, _)| mentions(&query.to_lowercase(), column));
                    notes.extend(
                        prepared
                            .notes
                            .iter()
                            .chain(caveats.map(|(_, note)| note))
                            .map(|note| format!("{label}: {note}")),
                    );
                    if let Some(other) = &offer.context {
                        notes.extend(other.pending_notices.take().into_iter().chain(other.stale_notice()));
                    }
                    tables
                        .push(Table { names: names.into_iter().cloned().collect(), reading: prepared.reading.clone() });
                    files.push(prepared);
                }
                Err(why) => faults.push(format!("The table {label} cannot be read: {why}")),
            }
        }
        let inputs = files.iter().map(|table| Ok(Attachment::Descriptor(table.file.try_clone()?.into())));
        let work = Work::Sql { query: query.to_owned(), tables };
        let order = WorkOrder { work, inputs: inputs.collect::<io::Result<_>>()?, clock, is_cancelled };
        match self.resources.jobs.run(&order) {
            Ok(output) => return Ok((output.value, notes)),
            Err(JobError::Stopped(Cause::Cancelled | Cause::TimedOut(_))) => return Err(Error::Cancelled),
            Err(JobError::Start(error)) => return Err(error.into()),
            Err(JobError::UnknownTable(_)) if !faults.is_empty() => {}
            Err(error) => faults.push(error.to_string()),
        }
        let why = faults.join("\n");
        let known: Vec<String> = offers.iter().map(TableCandidate::shown).collect();
        let known = if known.is_empty() { "none".into() } else { listed(&known) };
        Err(Error::Refused([why, format!("Tables: {known}.")].into_iter().chain(notes).collect::<Vec<_>>().join("\n")))
    }
}

/// For each offer, the names in the query that mean it. A name that two share must not silently pick one.
fn assign_names<'a>(offers: &'a [TableCandidate], query: &str, faults: &mut Vec<String>) -> Vec<Vec<&'a Vec<String>>> {
    let (lowered, mut claims) = (query.to_lowercase(), IndexMap::<String, Vec<_>>::new());
    for (index, offer) in offers.iter().enumerate() {
        for (name, claim) in offer.names.iter().filter(|(name, _)| name.iter().all(|part| mentions(&lowered, part))) {
            claims.entry(name.join("\0").to_lowercase()).or_default().push((*claim, index, name));
        }
    }
    let mut assigned = vec![Vec::new(); offers.len()];
    for mut rivals in claims.into_values() {
        rivals.sort();
        let (best, index, name) = rivals[0];
        rivals.retain(|rival| rival.0 == best);
        rivals.dedup_by_key(|rival| rival.1);
        if rivals.len() == 1 {
            assigned[index].push(name);
        } else {
            let tables: Vec<String> = rivals.iter().map(|rival| offers[rival.1].shown()).collect();
            faults.push(format!("The name {} fits several tables: {}.", name.join("."), listed(&tables)));
        }
    }
    assigned
}

/// Whether the name stands in the query as a word of its own.
pub(super) fn mentions(lowered_query: &str, name: &str) -> bool {
    let (name, is_in_word) = (name.to_lowercase(), |c: char| c.is_alphanumeric() || c == '_');
    let stands_alone = |at: usize| {
        !lowered_query[..at].ends_with(is_in_word) && !lowered_query[at + name.len()..].starts_with(is_in_word)
    };
    !name.is_empty() && lowered_query.match_indices(&name).any(|(at, _)| stands_alone(at))
}

/// The context's ids name its only table, or its first sheet.
fn offers_of(ids: &[&str], snapshot: &Snapshot, context: Option<&Arc<Context>>) -> Vec<TableCandidate> {
    let text = &snapshot.text;
    let mut units = text.units(snapshot.format);
    units.retain(|unit| unit.path.is_empty() || matches!(unit.format, Format::Csv | Format::Json | Format::Jsonl));
    let has_a_main_table = units.len() == 1 || text.sections().is_empty();
    let offer = |(index, unit): (usize, Section)| {
        let file = unit.path.rsplit('/').next().unwrap_or_default();
        let stem = file.split('.').next().unwrap_or_default();
        let own: Vec<String> = match text.page_at(unit.lines.start).and_then(|page| page.name.clone()) {
            Some(sheet) if file.is_empty() => vec![sheet],
            Some(sheet) => {
                let of_file = [unit.path.as_str(), file, stem]
                    .map(str::to_owned)
                    .into_iter()
                    .filter(|_| text.place(unit.lines.start).line == 0);
                [format!("{}/{sheet}", unit.path), sheet].into_iter().chain(of_file).collect()
            }
            None => [unit.path.as_str(), file, stem]
                .into_iter()
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        };
        let claim = |is_short| if context.is_none() { Claim::Own { is_short } } else { Claim::ById { is_short } };
        let main = ids.iter().filter(|_| has_a_main_table && index == 0).map(|id| (vec![id.to_string()], claim(false)));
        let own = || own.iter().cloned().enumerate().map(|(at, name)| (name, at > 0));
        let qualified = ids.iter().flat_map(|id| own().map(|(name, short)| (vec![id.to_string(), name], claim(short))));
        let plain = own().map(|(name, short)| (vec![name], context.map_or(claim(short), |_| Claim::Elsewhere)));
        let names = match context {
            None => plain.chain(main).chain(qualified).collect(),
            Some(_) => qualified.chain(main).chain(plain).collect(),
        };
        TableCandidate { names, context: context.cloned(), snapshot: snapshot.clone(), unit }
    };
    units.into_iter().enumerate().map(offer).collect()
}

impl TableCandidate {
    fn shown(&self) -> String {
        self.names.first().map_or(String::new(), |(name, _)| format!("\"{}\"", name.join("\".\"")))
    }

    fn prepared(&self, spool: &Spool) -> Result<Arc<Prepared>, String> {
        let (whole, unit) = (&self.snapshot.text, &self.unit);
        self.snapshot.tables.get_or_prepare(unit.bytes.clone(), || {
            let text = if unit.bytes.len() == whole.len() { whole.clone() } else { Arc::new(whole.part(unit)) };
            let stored = |error: io::Error| format!("Aleph {error}.");
            let as_it_is = || {
                text.shared().map_or_else(|| spool.copy(&mut text.as_str().as_bytes()), |(file, _)| file.try_clone())
            };
            let first_line = whole.place(unit.lines.start).line + self.snapshot.base;
            if unit.format != Format::Csv && text.as_str().trim_start().starts_with(['{', '[']) {
                let records = Records::of(&text).map_err(|line| not_json(&text, line, first_line))?;
                let reading = Reading::Json { format: json!(records.format), columns: json!(records.columns) };
                return Ok(Prepared {
                    file: as_it_is().map_err(stored)?,
                    reading,
                    notes: Vec::new(),
                    caveats: Vec::new(),
                });
            }
            let survey = Survey::of(&text, usize::MAX, first_line);
            match &survey.fault {
                Some(fault) => return Err(format!("{fault}. {MEND}")),
                None if survey.columns.is_empty() => return Err("it is empty.".into()),
                None => {}
            }
            let file = if survey.is_clean {
                as_it_is()
            } else {
                spool.write_file(|file| survey.write_clean(&text, |rows| file.write(rows.as_bytes())))
            };
            let columns: Vec<_> = survey.columns.iter().map(|column| (&column.name, column.sql_type())).collect();
            let delimiter = if survey.is_clean { char::from(survey.delimiter) } else { ',' };
            let reading = Reading::Csv {
                columns: json!(columns),
                delimiter,
                has_header: survey.is_clean,
                longest_row: survey.longest_row,
            };
            let caveats = survey.columns.into_iter().filter_map(|column| Some((column.name, column.caveat?))).collect();
            Ok(Prepared { file: file.map_err(stored)?, reading, notes: survey.notes, caveats })
        })
    }
}

fn not_json(text: &Text, line: usize, first_line: usize) -> String {
    let content = &text.as_str()[text.line_span(line..line + 1)];
    let causes = [("\u{feff}", "a byte order mark"), ("NaN", "NaN"), ("Infinity", "Infinity")];
    let cause = causes.iter().find(|(sign, _)| content.contains(sign));
    let cause = cause.map_or(String::new(), |(_, name)| format!(", which does not allow {name}"));
    format!("line {} is not valid JSON{cause}. {MEND}", first_line + line)
}
