//! JSON and JSON Lines: the shape that their values share.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Lines, WHOLE_BYTES, lines_of, sample};
use crate::config::values::Format;
use crate::text::Text;
use crate::wording::{clipped, counted, grouped, size};

const SAMPLE_BYTES: usize = 2 << 20;
/// An object with more keys is taken for a map, whose keys are data.
const MOST_KEYS: usize = 100;
const MOST_CHOICES: usize = 6;

/// All the values that were seen in one place.
#[derive(Default)]
struct Shape {
    count: usize,
    scalars: IndexSet<&'static str>,
    /// The strings, while they are few and short.
    choices: IndexSet<String>,
    strings: usize,
    objects: usize,
    keys: IndexMap<String, Shape>,
    other_keys: Option<Box<Shape>>,
    items: Option<Box<Shape>>,
}

/// False if the text is not JSON, and was not said to be.
pub fn describe(text: &Text, format: Format, out: &mut Lines) -> bool {
    let (content, is_declared) = (text.as_str(), matches!(format, Format::Json | Format::Jsonl));
    if !is_declared && !content.trim_start().starts_with(['{', '[']) {
        return false;
    }
    let read = |json: &str, shape: &mut Shape| {
        let mut source = serde_json::Deserializer::from_str(json);
        shape.deserialize(&mut source).and_then(|()| source.end())
    };
    let mut shape = Shape::default();
    let first_line = text.lines_within(SAMPLE_BYTES).trim_start().split('\n').next().unwrap_or_default();
    let heading = if read(first_line, &mut Shape::default()).is_ok() && first_line.len() < content.trim().len() {
        let (pieces, sampled) = sample(text);
        let lines = lines_of(text, &pieces).filter(|line| !line.trim().is_empty());
        let (good, bad) =
            lines.fold(
                (0, 0),
                |(good, bad), line| if read(line, &mut shape).is_ok() { (good + 1, bad) } else { (good, bad + 1) },
            );
        let bad = if bad == 0 { String::new() } else { format!(", and {} of invalid JSON", counted(bad, "line")) };
        format!(
            "JSON Lines, {}{bad}{}; sql() can query it. Each: ",
            counted(good, "record"),
            sampled.map_or(String::new(), |sample| format!(" {sample}"))
        )
    } else {
        let is_sampled = text.len() > WHOLE_BYTES;
        match read(
            &content[..if is_sampled { content.floor_char_boundary(SAMPLE_BYTES) } else { text.len() }],
            &mut shape,
        ) {
            Ok(()) => "JSON: ".into(),
            Err(error) if error.is_eof() && is_sampled => {
                format!("JSON, from a sample, the first {}: ", size(SAMPLE_BYTES as u64))
            }
            Err(error) => return is_declared && out.add(&format!("This is not valid JSON: {error}.")),
        }
    };
    let room = out.room.saturating_sub(heading.len() + 1).max(2);
    let drawn = (1..=6).rev().map(|depth| shape.draw(depth)).find(|drawn| drawn.chars().count() <= room);
    out.add(&(heading + &drawn.unwrap_or_else(|| clipped(&shape.draw(2), room))));
    true
}

impl Shape {
    /// In the manner of a TypeScript type. A count is over all the arrays in that place.
    fn draw(&self, depth: usize) -> String {
        let mut kinds: Vec<String> = self.scalars.iter().map(|&kind| kind.to_owned()).collect();
        if self.strings > 0 {
            let are_choices = self.choices.len() <= MOST_CHOICES && self.strings >= 5 * self.choices.len();
            kinds.push(if are_choices {
                self.choices.iter().map(|choice| format!("{choice:?}")).collect::<Vec<_>>().join("|")
            } else {
                "str".into()
            });
        }
        if self.objects > 0 {
            let key = |(name, value): (&String, &Shape)| {
                format!(
                    "{}{}: {}",
                    clipped(name, 40),
                    if value.count < self.objects { "?" } else { "" },
                    value.draw(depth - 1)
                )
            };
            kinds.push(match &self.other_keys {
                _ if depth == 0 => "{…}".into(),
                Some(values) => format!(
                    "{{over {MOST_KEYS} keys, such as {:?}: {}}}",
                    clipped(self.keys.keys().next().map_or("", String::as_str), 40),
                    values.draw(depth - 1)
                ),
                None => format!("{{{}}}", self.keys.iter().map(key).collect::<Vec<_>>().join(", ")),
            });
        }
        kinds.extend(self.items.iter().map(|items| match (items.count, self.count) {
            (0, _) => "[]".into(),
            _ if depth == 0 => "[…]".into(),
            (count, 1) => format!("[{} × {}]", grouped(count), items.draw(depth - 1)),
            _ => format!("[{}]", items.draw(depth - 1)),
        }));
        kinds.join("|")
    }

    fn scalar<E>(&mut self, kind: &'static str) -> Result<(), E> {
        if !self.scalars.iter().any(|known| *known == kind) {
            self.scalars.insert(kind);
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Shape {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(&mut *self).map(|()| self.count += 1)
    }
}

impl<'de> Visitor<'de> for &mut Shape {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar("null")
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        self.scalar("bool")
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        self.scalar("int")
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        self.scalar("int")
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        self.scalar("float")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.strings += 1;
        if self.choices.len() <= MOST_CHOICES && !self.choices.contains(text) {
            self.choices.insert(clipped(text, 24));
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let shape = self.items.get_or_insert_default();
        while items.next_element_seed(&mut **shape)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.objects += 1;
        while let Some(key) = entries.next_key::<String>()? {
            let is_listed = self.keys.len() < MOST_KEYS || self.keys.contains_key(&key);
            entries.next_value_seed(if is_listed {
                self.keys.entry(key).or_default()
            } else {
                &mut **self.other_keys.get_or_insert_default()
            })?;
        }
        Ok(())
    }
}
