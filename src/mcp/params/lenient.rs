//! Giving arguments their declared types before serde reads them, with errors that name the way out.

use serde_json::{Map, Value};

use super::{Kind, Param, Params};
use crate::config::values::{self, ValueError};
use crate::json::quote_long_integers;
use crate::mcp::notices::ToolNotice;
use crate::wording::clipped;

const QUOTED_CHARS: usize = 60;

#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    #[error("Unknown tool '{}'. The tools are: {}.", clipped(.name, QUOTED_CHARS), .known.join(", "))]
    UnknownTool { name: String, known: Vec<&'static str> },
    #[error("Unknown argument '{}'. The parameters are: {}.", clipped(.name, QUOTED_CHARS), .known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error("{name} is required. The parameters are: {}.", .known.join(", "))]
    Missing { name: String, known: Vec<String> },
    #[error("Invalid value '{}' for {name}: {expected}.", clipped(.value, QUOTED_CHARS))]
    Invalid { name: String, value: String, expected: Expected },
    #[error("The arguments cannot be read: {0}.")]
    Unreadable(#[from] serde_json::Error),
}

#[derive(Debug, derive_more::Display)]
pub enum Expected {
    #[display("expected a JSON object")]
    Object,
    #[display("expected a number")]
    Number,
    #[display("expected a whole number")]
    Integer,
    #[display("expected a whole number, {_0} or more")]
    IntegerFrom(i64),
    #[display("expected a whole number from {_0} to {_1}")]
    IntegerBetween(i64, i64),
    /// What the flag of the same meaning expects.
    #[display("{_0}")]
    Setting(ValueError),
}

impl Params {
    /// The arguments with their declared types, and without nulls.
    pub fn check(&self, mut given: Map<String, Value>) -> Result<Map<String, Value>, ArgumentError> {
        given.retain(|_, value| !value.is_null());
        if let Some(name) = given.keys().find(|&name| self.0.iter().all(|param| param.name != *name)) {
            return Err(ArgumentError::Unknown { name: name.clone(), known: self.names() });
        }
        for param in &self.0 {
            match given.get_mut(&param.name) {
                Some(value) => *value = param.read(value.take())?,
                None if param.is_required => {
                    return Err(ArgumentError::Missing { name: param.name.clone(), known: self.names() });
                }
                None => {}
            }
        }
        Ok(given)
    }

    /// A notice for each of the arguments that never has an effect.
    pub fn unused_notices(&self, given: &Map<String, Value>) -> Vec<String> {
        let notice = |param: &Param| {
            let instead = param.instead.as_deref()?;
            Some(ToolNotice::NoEffect { name: &param.name, instead }.to_string())
        };
        self.0.iter().filter(|param| given.contains_key(&param.name)).filter_map(notice).collect()
    }

    fn names(&self) -> Vec<String> {
        self.0.iter().map(|param| param.name.clone()).collect()
    }
}

impl Param {
    fn read(&self, value: Value) -> Result<Value, ArgumentError> {
        let text = match (&self.kind, value) {
            (Kind::Strings, value) => return Ok(list(value).into_iter().map(plain_text).collect()),
            (Kind::Values, value) => return Ok(list(value).into()),
            (Kind::Object, object @ Value::Object(_)) => return Ok(object),
            (_, value) => plain_text(value),
        };
        let read = match &self.kind {
            Kind::Text | Kind::OpenChoice { .. } | Kind::Strings | Kind::Values => return Ok(text.into()),
            Kind::Object => parse_json(&text).filter(Value::is_object).ok_or(Expected::Object),
            Kind::Number => number(&text).map(Value::from).ok_or(Expected::Number),
            Kind::Seconds => seconds(&text),
            Kind::Flag => values::boolean(&text).map(Value::from).map_err(Expected::Setting),
            Kind::Integer { min, max } => integer(&text, *min, *max),
            Kind::Choice { names, aliases } => choice(&text, names, aliases),
        };
        read.map_err(|expected| ArgumentError::Invalid { name: self.name.clone(), value: text, expected })
    }
}

/// A string as it is, and anything else as JSON.
pub fn plain_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn parse_json(text: &str) -> Option<Value> {
    serde_json::from_slice(&quote_long_integers(text.as_bytes())).ok()
}

/// A list, a list written as JSON text, or one item.
fn list(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value {
        return items;
    }
    let text = plain_text(value);
    // A quote such as `[404]` is one item, not a list of numbers.
    let is_list = |items: &[Value]| items.is_empty() || items.iter().any(|item| item.is_string() || item.is_object());
    match parse_json(&text) {
        Some(Value::Array(items)) if is_list(&items) => items,
        _ => vec![text.into()],
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse::<f64>().ok().filter(|number| number.is_finite())
}

fn seconds(text: &str) -> Result<Value, Expected> {
    let seconds = number(text).ok_or(Expected::Number)?;
    values::duration(seconds).map_err(Expected::Setting)?;
    Ok(seconds.into())
}

fn integer(text: &str, min: Option<i64>, max: Option<i64>) -> Result<Value, Expected> {
    let range = min.unwrap_or(i64::MIN)..=max.unwrap_or(i64::MAX);
    let whole = number(text).filter(|number| number.fract() == 0.0).map(|number| number as i64);
    match (whole, min, max) {
        (Some(whole), ..) if range.contains(&whole) => Ok(whole.into()),
        (_, Some(min), Some(max)) => Err(Expected::IntegerBetween(min, max)),
        (_, Some(min), None) => Err(Expected::IntegerFrom(min)),
        (_, None, _) => Err(Expected::Integer),
    }
}

fn choice(text: &str, names: &[String], aliases: &[String]) -> Result<Value, Expected> {
    let chosen = names.iter().chain(aliases).find(|name| name.eq_ignore_ascii_case(text.trim()));
    chosen.map(|name| name.as_str().into()).ok_or_else(|| Expected::Setting(ValueError::Choice(names.to_vec())))
}
