//! The SQL types of JSON records, from every value, by the rules of a table's columns.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::values::{self, ANY, ISO_DATE, ISO_TIME, Readings, ZONED_TIME};
use crate::text::{Text, parallel};

const DEEPEST: usize = 12;
/// An object with more keys is a map, whose keys are data.
const MOST_KEYS: usize = 1000;

const BOOLEAN: u8 = 1;
const INTEGER: u8 = 1 << 1;
const FRACTION: u8 = 1 << 2;
const TEXT: u8 = 1 << 3;
const LIST: u8 = 1 << 4;
const OBJECT: u8 = 1 << 5;
/// Too deep or too varied for a type of its own.
const OPAQUE: u8 = 1 << 6;

/// All the values that were seen in one place.
#[derive(Default)]
struct Seen {
    kinds: u8,
    /// The readings that some string has ruled out.
    excluded: Readings,
    items: Option<Box<Seen>>,
    keys: IndexMap<String, Seen>,
}

pub struct Records {
    /// As DuckDB names it.
    pub format: &'static str,
    /// Names and types. `None` if the records are not objects with usable keys.
    pub columns: Option<Vec<(String, String)>>,
}

#[derive(serde::Deserialize, PartialEq, Eq, Hash)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl Seen {
    fn add(&mut self, value: &RawValue, depth: usize) {
        let json = value.get();
        self.kinds |= match json.as_bytes()[0] {
            b'n' => 0,
            b't' | b'f' => BOOLEAN,
            b'"' => {
                let times = (ISO_DATE | ISO_TIME | ZONED_TIME) & !self.excluded;
                self.excluded =
                    if times == 0 { ANY } else { !values::readings(&json.as_bytes()[1..json.len() - 1], times) };
                TEXT
            }
            b'[' | b'{' if depth == DEEPEST || self.kinds & OPAQUE != 0 => OPAQUE,
            b'[' => serde_json::from_str::<Vec<&RawValue>>(json).map_or(OPAQUE, |items| {
                items.into_iter().for_each(|item| self.items.get_or_insert_default().add(item, depth + 1));
                LIST
            }),
            b'{' => serde_json::from_str::<IndexMap<Key<'_>, &RawValue, foldhash::fast::RandomState>>(json).map_or(
                OPAQUE,
                |fields| {
                    for (Key(key), value) in fields.into_iter().take(MOST_KEYS + 1) {
                        let index = self
                            .keys
                            .get_index_of(&*key)
                            .unwrap_or_else(|| self.keys.insert_full(key.into(), Self::default()).0);
                        self.keys[index].add(value, depth + 1);
                    }
                    if self.keys.len() > MOST_KEYS { OPAQUE } else { OBJECT }
                },
            ),
            _ if json.contains(['.', 'e', 'E']) => FRACTION,
            _ if json.parse::<i64>().is_ok() => INTEGER,
            // An id, which a float would round.
            _ => INTEGER | TEXT,
        };
    }

    fn absorb(&mut self, other: Self) {
        (self.kinds, self.excluded) = (self.kinds | other.kinds, self.excluded | other.excluded);
        other.items.into_iter().for_each(|items| self.items.get_or_insert_default().absorb(*items));
        other.keys.into_iter().for_each(|(key, seen)| self.keys.entry(key).or_default().absorb(seen));
    }

    /// SQL does not tell `id` from `ID`.
    fn fields(&self) -> Option<Vec<(String, String)>> {
        let names: std::collections::HashSet<String> = self.keys.keys().map(|key| key.to_lowercase()).collect();
        let is_usable = self.kinds == OBJECT
            && (1..=MOST_KEYS).contains(&names.len())
            && names.len() == self.keys.len()
            && !names.contains("");
        is_usable.then(|| self.keys.iter().map(|(key, seen)| (key.clone(), seen.sql_type())).collect())
    }

    fn sql_type(&self) -> String {
        let field = |(name, kind): (String, String)| format!("\"{}\" {kind}", name.replace('"', "\"\""));
        let name = match self.kinds {
            BOOLEAN => "BOOLEAN",
            INTEGER => "BIGINT",
            kinds if kinds & !INTEGER == FRACTION => "DOUBLE",
            TEXT if self.excluded & ISO_DATE == 0 => "DATE",
            TEXT if self.excluded & ISO_TIME == 0 => "TIMESTAMP",
            TEXT if self.excluded & ZONED_TIME == 0 => "TIMESTAMPTZ",
            ..LIST => "VARCHAR",
            LIST => return self.items.as_ref().map_or("VARCHAR".into(), |items| items.sql_type()) + "[]",
            _ => match self.fields() {
                Some(fields) => {
                    return format!("STRUCT({})", fields.into_iter().map(field).collect::<Vec<_>>().join(", "));
                }
                None => "JSON",
            },
        };
        name.into()
    }
}

impl Records {
    /// The error is the line that is not valid JSON.
    pub fn of(text: &Text) -> Result<Self, usize> {
        let content = text.as_str();
        let first_line = content.trim_start().split('\n').next().unwrap_or_default();
        let is_lines =
            first_line.trim_end().len() < content.trim().len() && serde_json::from_str::<&RawValue>(first_line).is_ok();
        let mut seen = Seen::default();
        if is_lines {
            let survey = |piece: &std::ops::Range<usize>| {
                let mut seen = Seen::default();
                for (index, line) in
                    content[piece.clone()].split('\n').enumerate().filter(|(_, line)| !line.trim().is_empty())
                {
                    seen.add(serde_json::from_str(line).map_err(|_| text.line_at(piece.start) + index)?, 0);
                }
                Ok::<_, usize>(seen)
            };
            parallel::ordered(&text.pieces(), survey, |parts| {
                for part in parts {
                    seen.absorb(part?);
                }
                Ok::<_, usize>(())
            })?;
            return Ok(Self { format: "newline_delimited", columns: seen.fields() });
        }
        let values =
            serde_json::Deserializer::from_str(content).into_iter::<&RawValue>().collect::<Result<Vec<_>, _>>();
        let values = values.map_err(|error| error.line().saturating_sub(1))?;
        values.iter().for_each(|value| seen.add(value, 0));
        Ok(match (seen.kinds, values.len(), &seen.items) {
            (LIST, 1, Some(items)) => Self { format: "array", columns: items.fields() },
            _ => Self { format: "unstructured", columns: seen.fields() },
        })
    }
}
