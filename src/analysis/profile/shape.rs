//! The [`Shape`] that JSON values share. It is learned as they are parsed, so no value is held in memory.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::wording::{clipped, grouped};

/// An object with more keys is taken for a map, whose keys are data.
const MAX_KEYS: usize = 100;
/// Strings are listed if they are this few, and each comes `MIN_USES_PER_CHOICE` times on average.
const MAX_CHOICES: usize = 6;
const MIN_USES_PER_CHOICE: usize = 5;
const CHOICE_CHARS: usize = 24;
const KEY_CHARS: usize = 40;

/// All the values that were seen in one place.
#[derive(Default)]
pub struct Shape {
    count: usize,
    scalars: IndexSet<&'static str>,
    /// The strings, while they are few and short.
    choices: IndexSet<String>,
    strings: usize,
    objects: usize,
    keys: IndexMap<String, Shape>,
    /// The values of the keys past `MAX_KEYS`.
    other_keys: Option<Box<Shape>>,
    items: Option<Box<Shape>>,
}

impl Shape {
    /// What comes before an error is added too.
    pub fn add(&mut self, json: &str) -> serde_json::Result<()> {
        let mut source = serde_json::Deserializer::from_str(json);
        self.deserialize(&mut source)?;
        source.end()
    }

    /// In the manner of a TypeScript type.
    pub fn draw(&self, depth: usize) -> String {
        let mut kinds: Vec<String> = self.scalars.iter().map(|&kind| kind.to_owned()).collect();
        if self.strings > 0 {
            kinds.push(self.draw_strings());
        }
        if self.objects > 0 {
            kinds.push(self.draw_objects(depth));
        }
        if let Some(items) = &self.items {
            kinds.push(self.draw_arrays(items, depth));
        }
        kinds.join("|")
    }

    fn draw_strings(&self) -> String {
        let are_choices = self.choices.len() <= MAX_CHOICES && self.strings >= MIN_USES_PER_CHOICE * self.choices.len();
        if !are_choices {
            return "str".into();
        }
        let quoted: Vec<String> = self.choices.iter().map(|choice| format!("{choice:?}")).collect();
        quoted.join("|")
    }

    fn draw_objects(&self, depth: usize) -> String {
        if depth == 0 {
            return "{…}".into();
        }
        if let Some(values) = &self.other_keys {
            let example = clipped(self.keys.keys().next().map_or("", String::as_str), KEY_CHARS);
            return format!("{{over {MAX_KEYS} keys, such as {example:?}: {}}}", values.draw(depth - 1));
        }
        let mut entries = Vec::new();
        for (key, value) in &self.keys {
            let optional = if value.count < self.objects { "?" } else { "" };
            entries.push(format!("{}{optional}: {}", clipped(key, KEY_CHARS), value.draw(depth - 1)));
        }
        format!("{{{}}}", entries.join(", "))
    }

    /// The length is shown only where there is a single array.
    fn draw_arrays(&self, items: &Self, depth: usize) -> String {
        if items.count == 0 {
            "[]".into()
        } else if depth == 0 {
            "[…]".into()
        } else if self.count == 1 {
            format!("[{} × {}]", grouped(items.count), items.draw(depth - 1))
        } else {
            format!("[{}]", items.draw(depth - 1))
        }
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
        source.deserialize_any(&mut *self)?;
        self.count += 1;
        Ok(())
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
        if self.choices.len() <= MAX_CHOICES && !self.choices.contains(text) {
            self.choices.insert(clipped(text, CHOICE_CHARS));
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
            let is_listed = self.keys.len() < MAX_KEYS || self.keys.contains_key(&key);
            let shape: &mut Shape =
                if is_listed { self.keys.entry(key).or_default() } else { self.other_keys.get_or_insert_default() };
            entries.next_value_seed(shape)?;
        }
        Ok(())
    }
}
