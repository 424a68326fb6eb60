//! What a field of a tool's struct can say beyond its type: transforms for `#[schemars]`, defaults for `#[serde]`, and
//! a few types with schemas of their own.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use crate::config::values;
use crate::session::DEFAULT_ID;

/// The keys under which a field's schema carries the markers. No client sees them.
pub(super) mod key {
    pub const MINOR: &str = "x-minor";
    pub const INSTEAD: &str = "x-instead";
    pub const ALIASES: &str = "x-aliases";
    pub const SUGGESTED: &str = "x-suggested";
    pub const SECONDS: &str = "x-seconds";
}

/// It is always accepted, but listed only with `--tool-docs full` or `--tools all`.
pub fn minor(field: &mut Schema) {
    field.insert(key::MINOR.into(), true.into());
}

/// It is accepted and has no effect. A reply says so, and what to do `instead`.
pub fn unused(instead: &'static str) -> impl FnMut(&mut Schema) {
    move |field| {
        minor(field);
        field.insert("description".into(), "Not used".into());
        field.insert(key::INSTEAD.into(), instead.into());
    }
}

/// A string that is listed with the values of `T`, and that the tool checks itself.
pub fn suggests<T: ValueEnum>(field: &mut Schema) {
    field.insert(key::SUGGESTED.into(), names_of::<T>().into());
}

pub fn count<const DEFAULT: usize>() -> usize {
    DEFAULT
}

pub fn yes() -> bool {
    true
}

pub fn default_id() -> String {
    DEFAULT_ID.to_owned()
}

/// The schema of a setting's enum. Its aliases work as they do on the command line.
pub struct Setting<T>(PhantomData<T>);

impl<T: ValueEnum> JsonSchema for Setting<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let values = possible_values::<T>();
        let aliases: Vec<&str> = values.iter().flat_map(|value| value.get_name_and_aliases().skip(1)).collect();
        json_schema!({"type": "string", "enum": names_of::<T>(), key::ALIASES: aliases})
    }
}

fn possible_values<T: ValueEnum>() -> Vec<PossibleValue> {
    T::value_variants().iter().filter_map(T::to_possible_value).collect()
}

fn names_of<T: ValueEnum>() -> Vec<String> {
    possible_values::<T>().iter().map(|value| value.get_name().to_owned()).collect()
}

/// A time above 0.
#[derive(Clone, Copy)]
pub struct Seconds(Duration);

impl From<Seconds> for Duration {
    fn from(seconds: Seconds) -> Self {
        seconds.0
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        values::duration(f64::deserialize(source)?).map(Self).map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Seconds {
    fn schema_name() -> Cow<'static, str> {
        "Seconds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", key::SECONDS: true})
    }
}
