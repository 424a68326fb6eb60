//! JSON files, which may have comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value};

use super::{ENTRY_NAME, Entry, changed_keys, removed_keys};
use crate::setup::error::FileError;

/// Node writes half of a surrogate pair for a cut emoji, which the parser refuses. So it never sees this escape.
const SURROGATE_ESCAPE: &str = r"\ud";
const HIDDEN_ESCAPE: &str = "\u{10ffff}ud";
const ESCAPED_BACKSLASH: &str = r"\\";
const WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// An empty file counts as an empty object.
pub(super) fn value(text: &str) -> Result<Value, FileError> {
    Ok(parse(text)?.to_serde_value().unwrap_or(Map::new().into()))
}

pub(super) fn edit(text: &str, servers_key: &str, old: &Entry, new: Option<&Entry>) -> Result<String, FileError> {
    let root = parse(text)?;
    let servers = root.object_value_or_set().object_value_or_set(servers_key);
    if let Some(new) = new {
        edit_object(&servers.object_value_or_set(ENTRY_NAME), old, new);
    } else if let Some(own) = servers.get(ENTRY_NAME) {
        own.remove();
    }
    Ok(root.to_string().replace(HIDDEN_ESCAPE, SURROGATE_ESCAPE))
}

fn parse(text: &str) -> Result<CstRootNode, FileError> {
    let parts: Vec<String> =
        text.split(ESCAPED_BACKSLASH).map(|part| part.replace(SURROGATE_ESCAPE, HIDDEN_ESCAPE)).collect();
    Ok(CstRootNode::parse(&parts.join(ESCAPED_BACKSLASH), &WITH_COMMENTS)?)
}

fn edit_object(object: &CstObject, old: &Entry, new: &Entry) {
    for property in removed_keys(old, new).filter_map(|name| object.get(name)) {
        property.remove();
    }
    for (name, value) in changed_keys(old, new) {
        let Some(property) = object.get(name) else {
            object.append(name, json_input(value));
            continue;
        };
        match (old.get(name), value) {
            (Some(Value::Object(old)), Value::Object(new)) => edit_object(&property.object_value_or_set(), old, new),
            _ => property.set_value(json_input(value)),
        }
    }
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), json_input(value))).collect())
        }
    }
}
