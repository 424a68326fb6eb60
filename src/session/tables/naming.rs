//! Which tables a query names.
//!
//! Every table of every context is a [`TableCandidate`] with several [`Name`]s. [`assign`] gives each name that
//! stands among the [`QueryWords`] to the candidate with the best claim on it.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::config::values::Format;
use crate::session::{Context, Snapshot};
use crate::text::{Section, Text};
use crate::wording::listed;

/// A table's name, perhaps after the id of its context.
#[derive(PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{}", _0.join("."))]
pub struct Name(pub Vec<String>);

/// Of the tables that have a name, the one with the first claim gets it. A file's short name comes after a whole path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// The table is in the cell's context.
    Own {
        is_short: bool,
    },
    /// The name has the id of the table's context.
    ById {
        is_short: bool,
    },
    Elsewhere,
}

pub struct TableCandidate {
    /// The first is the one to show.
    names: Vec<(Name, Claim)>,
    /// `None` for a table of the cell's own context.
    pub other_context: Option<Arc<Context>>,
    pub snapshot: Arc<Snapshot>,
    pub unit: Section,
}

impl TableCandidate {
    /// Its name as a query would quote it.
    pub fn shown(&self) -> String {
        self.names.first().map_or(String::new(), |(name, _)| format!("\"{}\"", name.0.join("\".\"")))
    }
}

/// The tables of one context, which goes by `ids`. Those also name its only table, or its first sheet.
pub fn candidates(ids: &[&str], snapshot: Snapshot, other_context: Option<&Arc<Context>>) -> Vec<TableCandidate> {
    let snapshot = Arc::new(snapshot);
    let text = &snapshot.text;
    let mut units = text.units(snapshot.format);
    units.retain(|unit| unit.path.is_empty() || matches!(unit.format, Format::Csv | Format::Json | Format::Jsonl));
    let has_main_table = units.len() == 1 || text.sections().is_empty();
    let mut candidates = Vec::new();
    for (index, unit) in units.into_iter().enumerate() {
        let place = Place { ids, is_own: other_context.is_none(), is_main: has_main_table && index == 0 };
        candidates.push(TableCandidate {
            names: place.names(&local_names(text, &unit)),
            other_context: other_context.cloned(),
            snapshot: snapshot.clone(),
            unit,
        });
    }
    candidates
}

/// What a table is called within its context. The first name is the full one, and the others are short.
fn local_names(text: &Text, unit: &Section) -> Vec<String> {
    let file = unit.path.rsplit('/').next().unwrap_or_default();
    let stem = file.split('.').next().unwrap_or_default();
    let file_names = [unit.path.as_str(), file, stem].into_iter().filter(|name| !name.is_empty()).map(str::to_owned);
    let Some(sheet) = text.page_at(unit.lines.start).and_then(|page| page.name.clone()) else {
        return file_names.collect();
    };
    if file.is_empty() {
        return vec![sheet];
    }
    let mut names = vec![format!("{}/{sheet}", unit.path), sheet];
    let is_first_sheet = text.place(unit.lines.start).line == 0;
    if is_first_sheet {
        names.extend(file_names);
    }
    names
}

/// Where a table is, seen from the cell that asks.
struct Place<'a> {
    ids: &'a [&'a str],
    is_own: bool,
    /// The ids alone name it.
    is_main: bool,
}

impl Place<'_> {
    fn names(&self, local_names: &[String]) -> Vec<(Name, Claim)> {
        let mut by_id = Vec::new();
        let mut qualified = Vec::new();
        for &id in self.ids {
            if self.is_main {
                by_id.push((Name(vec![id.to_owned()]), self.claim(false)));
            }
            for (index, name) in local_names.iter().enumerate() {
                qualified.push((Name(vec![id.to_owned(), name.clone()]), self.claim(index > 0)));
            }
        }
        let mut plain = Vec::new();
        for (index, name) in local_names.iter().enumerate() {
            let claim = if self.is_own { self.claim(index > 0) } else { Claim::Elsewhere };
            plain.push((Name(vec![name.clone()]), claim));
        }
        let groups = if self.is_own { [plain, by_id, qualified] } else { [qualified, by_id, plain] };
        groups.into_iter().flatten().collect()
    }

    fn claim(&self, is_short: bool) -> Claim {
        if self.is_own { Claim::Own { is_short } } else { Claim::ById { is_short } }
    }
}

/// A query in lower case. It is not parsed, so a name counts wherever it stands.
pub struct QueryWords(String);

impl QueryWords {
    pub fn of(query: &str) -> Self {
        Self(query.to_lowercase())
    }

    /// Whether the name stands as a word of its own.
    pub fn mention(&self, name: &str) -> bool {
        let query = &self.0;
        let name = name.to_lowercase();
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
        let stands_alone =
            |at: usize| !query[..at].ends_with(is_in_word) && !query[at + name.len()..].starts_with(is_in_word);
        !name.is_empty() && query.match_indices(&name).any(|(at, _)| stands_alone(at))
    }
}

pub struct Assignment<'a> {
    /// For each candidate, the names in the query that mean it.
    pub names: Vec<Vec<&'a Name>>,
    pub ambiguities: Vec<Ambiguity>,
}

/// A name that several tables share must not silently pick one.
#[derive(Debug, thiserror::Error)]
#[error("The name {name} fits several tables: {}.", listed(.tables))]
pub struct Ambiguity {
    name: String,
    tables: Vec<String>,
}

/// A candidate that has a certain name. The best claim sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claimant<'a> {
    claim: Claim,
    candidate: usize,
    name: &'a Name,
}

pub fn assign<'a>(candidates: &'a [TableCandidate], words: &QueryWords) -> Assignment<'a> {
    let mut assignment = Assignment { names: vec![Vec::new(); candidates.len()], ambiguities: Vec::new() };
    for mut rivals in claimants_by_name(candidates, words).into_values() {
        rivals.sort();
        let best = rivals[0];
        rivals.retain(|rival| rival.claim == best.claim);
        rivals.dedup_by_key(|rival| rival.candidate);
        if rivals.len() == 1 {
            assignment.names[best.candidate].push(best.name);
        } else {
            let tables = rivals.iter().map(|rival| candidates[rival.candidate].shown()).collect();
            assignment.ambiguities.push(Ambiguity { name: best.name.to_string(), tables });
        }
    }
    assignment
}

/// For each name that the query mentions, in lower case, those who have it.
fn claimants_by_name<'a>(
    candidates: &'a [TableCandidate],
    words: &QueryWords,
) -> IndexMap<Vec<String>, Vec<Claimant<'a>>> {
    let mut claimants: IndexMap<_, Vec<_>> = IndexMap::new();
    for (index, candidate) in candidates.iter().enumerate() {
        for (name, claim) in &candidate.names {
            if name.0.iter().all(|part| words.mention(part)) {
                let lowered = name.0.iter().map(|part| part.to_lowercase()).collect();
                claimants.entry(lowered).or_default().push(Claimant { claim: *claim, candidate: index, name });
            }
        }
    }
    claimants
}
