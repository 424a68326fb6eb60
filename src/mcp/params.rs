//! A tool's parameters, declared once. The declaration gives the flat schema that every client
//! accepts, and reads the arguments as leniently as models write them.

use std::fmt::Display;

use clap::ValueEnum;
use serde_json::{Map, Value, json};

use crate::config::values;
use crate::session::Error;
use crate::wording::clipped;

pub struct Param {
    name: &'static str,
    kind: Kind,
    about: &'static str,
    default: Option<Value>,
    is_required: bool,
    /// Always accepted, but listed only with `--tool-docs full` or `--tools all`.
    is_minor: bool,
    /// For one that has no effect: what to do instead.
    instead: Option<&'static str>,
}

enum Kind {
    Text,
    Integer {
        min: i64,
        max: i64,
    },
    Number,
    Flag,
    Choice(&'static [&'static str]),
    /// A choice that `Args::setting` checks, so that its aliases work too.
    Setting(Vec<String>),
    List,
    Object,
}

impl Param {
    fn new(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, about: "", default: None, is_required: false, is_minor: false, instead: None }
    }

    pub fn text(name: &'static str) -> Self {
        Self::new(name, Kind::Text)
    }

    pub fn integer(name: &'static str) -> Self {
        Self::between(name, i64::MIN, i64::MAX)
    }

    pub fn count(name: &'static str) -> Self {
        Self::between(name, 0, i64::MAX)
    }

    pub fn between(name: &'static str, min: i64, max: i64) -> Self {
        Self::new(name, Kind::Integer { min, max })
    }

    pub fn number(name: &'static str) -> Self {
        Self::new(name, Kind::Number)
    }

    pub fn flag(name: &'static str) -> Self {
        Self::new(name, Kind::Flag)
    }

    pub fn one_of(name: &'static str, choices: &'static [&'static str]) -> Self {
        Self::new(name, Kind::Choice(choices))
    }

    /// The first choice is the default.
    pub fn choice(name: &'static str, choices: &'static [&'static str]) -> Self {
        Self::one_of(name, choices).or(choices[0])
    }

    pub fn setting<T: ValueEnum + Display>(name: &'static str) -> Self {
        Self::new(name, Kind::Setting(T::value_variants().iter().map(T::to_string).collect()))
    }

    pub fn list(name: &'static str) -> Self {
        Self::new(name, Kind::List)
    }

    pub fn object(name: &'static str) -> Self {
        Self::new(name, Kind::Object)
    }

    pub fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub fn or(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn minor(self) -> Self {
        Self { is_minor: true, ..self }
    }

    /// It is accepted and has no effect. A reply says so, and what to do `instead`.
    pub fn unused(self, instead: &'static str) -> Self {
        Self { instead: Some(instead), ..self.about("Not used").minor() }
    }

    fn schema(&self) -> Value {
        let mut schema = match &self.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Integer { .. } => json!({"type": "integer"}),
            Kind::Number => json!({"type": "number"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Choice(choices) => json!({"type": "string", "enum": choices}),
            Kind::Setting(choices) => json!({"type": "string", "enum": choices}),
            Kind::List => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Object => json!({"type": "object"}),
        };
        if let Some(default) = &self.default {
            schema["default"] = default.clone();
        }
        if !self.about.is_empty() {
            schema["description"] = self.about.into();
        }
        schema
    }

    fn read(&self, value: Value) -> Result<Value, String> {
        let text = match value {
            Value::Array(_) if matches!(self.kind, Kind::List) => return Ok(value),
            Value::String(text) => text,
            other => other.to_string(),
        };
        let number = || text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        let read = match self.kind {
            Kind::Text | Kind::Setting(_) => return Ok(text.into()),
            Kind::List => {
                return Ok(match serde_json::from_slice(&crate::json::quote_long_integers(text.as_bytes())) {
                    // A quote such as `[404]` is one item, not a list of numbers.
                    Ok(Value::Array(items))
                        if items.is_empty() || items.iter().any(|item| item.is_string() || item.is_object()) =>
                    {
                        items.into()
                    }
                    _ => vec![text.as_str()].into(),
                });
            }
            Kind::Object => serde_json::from_slice(&crate::json::quote_long_integers(text.as_bytes()))
                .ok()
                .filter(Value::is_object)
                .ok_or("expected a JSON object".into()),
            Kind::Number => number().map(Value::from).ok_or("expected a number".into()),
            Kind::Flag => values::boolean(&text).map(Value::from).map_err(|why| why.to_string()),
            Kind::Integer { min, max } => {
                let whole = number().filter(|number| number.fract() == 0.0).map(|number| number as i64);
                whole.filter(|whole| (min..=max).contains(whole)).map(Value::from).ok_or(match (min, max) {
                    (i64::MIN, _) => "expected a whole number".into(),
                    (_, i64::MAX) => format!("expected a whole number, {min} or more"),
                    _ => format!("expected a whole number from {min} to {max}"),
                })
            }
            Kind::Choice(choices) => {
                let chosen = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim()));
                chosen.map(|&choice| choice.into()).ok_or(format!("expected one of {}", choices.join(", ")))
            }
        };
        read.map_err(|why| invalid(self.name, &text, &why))
    }
}

fn invalid(name: &str, value: &str, why: &str) -> String {
    format!("Invalid value '{}' for {name}: {why}.", clipped(value, 60))
}

pub fn schema(params: &[Param], with_minor: bool, with_confirm: bool) -> Map<String, Value> {
    let listed =
        params.iter().filter(|param| with_minor || (!param.is_minor && (with_confirm || param.name != "confirm")));
    let properties: Map<_, _> = listed.map(|param| (param.name.to_owned(), param.schema())).collect();
    let required: Vec<&str> = params.iter().filter(|param| param.is_required).map(|param| param.name).collect();
    let mut schema = Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

/// Arguments that have their declared types, with the defaults filled in.
pub struct Args(Map<String, Value>);

impl Args {
    pub fn read(params: &[Param], mut given: Map<String, Value>) -> Result<Self, String> {
        given.retain(|_, value| !value.is_null());
        let names = || params.iter().map(|param| param.name).collect::<Vec<_>>().join(", ");
        if let Some(unknown) = given.keys().find(|&name| params.iter().all(|param| param.name != name)) {
            return Err(format!("Unknown argument '{}'. The parameters are: {}.", clipped(unknown, 60), names()));
        }
        let mut args = Map::new();
        for param in params {
            let value = given.remove(param.name).map(|value| param.read(value)).transpose()?;
            match value.or_else(|| param.default.clone()) {
                Some(value) => drop(args.insert(param.name.to_owned(), value)),
                None if param.is_required => {
                    return Err(format!("{} is required. The parameters are: {}.", param.name, names()));
                }
                None => {}
            }
        }
        Ok(Self(args))
    }

    pub fn unused_notices(&self, params: &[Param]) -> Vec<String> {
        let given = params.iter().filter(|param| self.has(param.name));
        given.filter_map(|param| Some(format!("{} has no effect here. {}", param.name, param.instead?))).collect()
    }

    pub fn maybe_text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn text(&self, name: &str) -> &str {
        self.maybe_text(name).unwrap_or_default()
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.0.get(name)?.as_i64()
    }

    pub fn count(&self, name: &str) -> usize {
        self.integer(name).map_or(0, |count| count as usize)
    }

    pub fn maybe_flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.maybe_flag(name).unwrap_or_default()
    }

    pub fn list(&self, name: &str) -> &[Value] {
        self.0.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn object(&self, name: &str) -> Map<String, Value> {
        self.0.get(name).and_then(Value::as_object).cloned().unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.as_f64()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn strings(&self, name: &str) -> Vec<String> {
        self.list(name).iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect()
    }

    /// An argument that is parsed like the flag of the same meaning.
    pub fn setting<T>(&self, name: &str, parse: values::Parser<T>) -> Result<Option<T>, Error> {
        let text = self.0.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        text.map(|text| parse(&text).map_err(|why| Error::Refused(invalid(name, &text, &why.to_string())))).transpose()
    }
}
