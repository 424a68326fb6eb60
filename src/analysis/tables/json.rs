//! The SQL types of JSON [`Records`], from every value, by the rules of a table's columns.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::readings::{self, ANY, ISO_DATE, ISO_TIME, Readings, ZONED_TIME};
use crate::text::{Text, parallel};

const MAX_DEPTH: usize = 12;
/// An object with more keys is a map, whose keys are data.
const MAX_KEYS: usize = 1000;

/// A set of kinds of value, as bits.
type Kinds = u8;

const NULL: Kinds = 0;
const BOOLEAN: Kinds = 1;
const INTEGER: Kinds = 1 << 1;
const FRACTION: Kinds = 1 << 2;
const STRING: Kinds = 1 << 3;
const LIST: Kinds = 1 << 4;
const OBJECT: Kinds = 1 << 5;
/// Too deep or too varied for a type of its own.
const OPAQUE: Kinds = 1 << 6;
const NESTED: Kinds = LIST | OBJECT | OPAQUE;

pub struct Records {
    /// As DuckDB names it.
    pub format: &'static str,
    /// Names and types. `None` if the records are not objects with usable keys.
    pub columns: Option<Vec<(String, String)>>,
}

impl Records {
    /// The error is the line that is not valid JSON.
    pub fn of(text: &Text) -> Result<Self, usize> {
        let content = text.as_str();
        let first_line = content.trim_start().split('\n').next().unwrap_or_default();
        let has_more_lines = first_line.trim_end().len() < content.trim().len();
        if has_more_lines && serde_json::from_str::<&RawValue>(first_line).is_ok() {
            Self::of_lines(text)
        } else {
            Self::of_values(content)
        }
    }

    fn of_lines(text: &Text) -> Result<Self, usize> {
        let tally_piece = |piece: &Range<usize>| ValueTally::of_lines(text, piece);
        parallel::ordered(&text.pieces(), tally_piece, |parts| {
            let mut tally = ValueTally::default();
            for part in parts {
                tally.absorb(part?);
            }
            Ok(Self { format: "newline_delimited", columns: tally.fields() })
        })
    }

    /// One array of records, or values that follow each other in any layout.
    fn of_values(content: &str) -> Result<Self, usize> {
        let mut tally = ValueTally::default();
        let mut count = 0;
        for value in serde_json::Deserializer::from_str(content).into_iter::<&RawValue>() {
            tally.add(value.map_err(|error| error.line().saturating_sub(1))?, 0);
            count += 1;
        }
        Ok(match &tally.items {
            Some(items) if tally.kinds == LIST && count == 1 => Self { format: "array", columns: items.fields() },
            _ => Self { format: "unstructured", columns: tally.fields() },
        })
    }
}

/// All the values that were seen in one place.
#[derive(Default)]
struct ValueTally {
    kinds: Kinds,
    /// The readings that some string has ruled out.
    excluded: Readings,
    items: Option<Box<ValueTally>>,
    keys: IndexMap<String, ValueTally>,
}

/// Borrowed from the text, unless it has escapes.
#[derive(serde::Deserialize, PartialEq, Eq, Hash)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl ValueTally {
    fn of_lines(text: &Text, piece: &Range<usize>) -> Result<Self, usize> {
        let mut tally = Self::default();
        for (index, line) in text.as_str()[piece.clone()].split('\n').enumerate() {
            if !line.trim().is_empty() {
                let value = serde_json::from_str(line).map_err(|_| text.line_at(piece.start) + index)?;
                tally.add(value, 0);
            }
        }
        Ok(tally)
    }

    fn add(&mut self, value: &RawValue, depth: usize) {
        let json = value.get();
        self.kinds |= match json.as_bytes()[0] {
            b'n' => NULL,
            b't' | b'f' => BOOLEAN,
            b'"' => self.add_string(json),
            b'[' | b'{' if depth == MAX_DEPTH || self.kinds & OPAQUE != 0 => OPAQUE,
            b'[' => self.add_list(json, depth),
            b'{' => self.add_object(json, depth),
            _ if json.contains(['.', 'e', 'E']) => FRACTION,
            _ if json.parse::<i64>().is_ok() => INTEGER,
            // An id, which a float would round.
            _ => INTEGER | STRING,
        };
    }

    fn add_string(&mut self, json: &str) -> Kinds {
        let possible_times = (ISO_DATE | ISO_TIME | ZONED_TIME) & !self.excluded;
        let unquoted = &json.as_bytes()[1..json.len() - 1];
        self.excluded = if possible_times == 0 { ANY } else { !readings::of(unquoted, possible_times) };
        STRING
    }

    fn add_list(&mut self, json: &str, depth: usize) -> Kinds {
        let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) else { return OPAQUE };
        for item in items {
            self.items.get_or_insert_default().add(item, depth + 1);
        }
        LIST
    }

    fn add_object(&mut self, json: &str, depth: usize) -> Kinds {
        let Ok(fields) = serde_json::from_str::<IndexMap<Key<'_>, &RawValue, RandomState>>(json) else { return OPAQUE };
        for (Key(key), value) in fields.into_iter().take(MAX_KEYS + 1) {
            // Only a new key is copied.
            let tally = match self.keys.get_mut(&*key) {
                Some(tally) => tally,
                None => self.keys.entry(key.into()).or_default(),
            };
            tally.add(value, depth + 1);
        }
        if self.keys.len() > MAX_KEYS { OPAQUE } else { OBJECT }
    }

    fn absorb(&mut self, other: Self) {
        self.kinds |= other.kinds;
        self.excluded |= other.excluded;
        if let Some(items) = other.items {
            self.items.get_or_insert_default().absorb(*items);
        }
        for (key, tally) in other.keys {
            self.keys.entry(key).or_default().absorb(tally);
        }
    }

    /// Names and types, if the values are objects whose keys can name columns.
    fn fields(&self) -> Option<Vec<(String, String)>> {
        if self.kinds != OBJECT || !(1..=MAX_KEYS).contains(&self.keys.len()) {
            return None;
        }
        // SQL does not tell `id` from `ID`.
        let names: HashSet<String> = self.keys.keys().map(|key| key.to_lowercase()).collect();
        if names.len() < self.keys.len() || names.contains("") {
            return None;
        }
        Some(self.keys.iter().map(|(key, tally)| (key.clone(), tally.sql_type())).collect())
    }

    fn sql_type(&self) -> String {
        if self.kinds & NESTED == 0 {
            return self.scalar_type().into();
        }
        if self.kinds == LIST {
            return self.items.as_ref().map_or("VARCHAR".into(), |items| items.sql_type()) + "[]";
        }
        let Some(fields) = self.fields() else { return "JSON".into() };
        let declare = |(name, sql_type): (String, String)| format!("\"{}\" {sql_type}", name.replace('"', "\"\""));
        format!("STRUCT({})", fields.into_iter().map(declare).collect::<Vec<_>>().join(", "))
    }

    fn scalar_type(&self) -> &'static str {
        let all_read_as = |reading: Readings| self.excluded & reading == 0;
        match self.kinds {
            BOOLEAN => "BOOLEAN",
            INTEGER => "BIGINT",
            kinds if kinds & !INTEGER == FRACTION => "DOUBLE",
            STRING if all_read_as(ISO_DATE) => "DATE",
            STRING if all_read_as(ISO_TIME) => "TIMESTAMP",
            STRING if all_read_as(ZONED_TIME) => "TIMESTAMPTZ",
            _ => "VARCHAR",
        }
    }
}
