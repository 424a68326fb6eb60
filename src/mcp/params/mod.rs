//! A tool's parameters, taken from the serde struct that declares them.
//!
//! schemars describes the struct. [`Params`] reduces that to one [`Param`] for each field, which gives the flat schema
//! that every client accepts, and which reads arguments as leniently as models write them. A field's doc comment is
//! its description, and [`markers`] has what else a field can say.

mod lenient;
pub mod markers;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub use self::lenient::{ArgumentError, Expected, plain_text};
use self::markers::key;

pub struct Params(Vec<Param>);

struct Param {
    name: String,
    kind: Kind,
    description: Option<String>,
    default: Option<Value>,
    is_required: bool,
    is_minor: bool,
    /// For one that has no effect: what to do instead.
    instead: Option<String>,
}

enum Kind {
    Text,
    Integer {
        min: Option<i64>,
        max: Option<i64>,
    },
    Number,
    Seconds,
    Flag,
    Choice {
        names: Vec<String>,
        aliases: Vec<String>,
    },
    /// The names are listed, but the tool checks the value itself.
    OpenChoice {
        names: Vec<String>,
    },
    Strings,
    /// Listed as strings, but other items stay as they are.
    Values,
    Object,
}

/// Which of the parameters that are usually hidden are listed.
#[derive(Clone, Copy)]
pub struct Listing {
    pub with_minor: bool,
    pub with_confirm: bool,
}

impl Params {
    pub fn of<T: JsonSchema>() -> Self {
        let mut settings = SchemaSettings::default();
        settings.inline_subschemas = true;
        let schema = T::json_schema(&mut settings.into_generator()).to_value();
        let required = strings(&schema["required"]);
        let fields = schema["properties"].as_object().into_iter().flatten();
        Self(fields.map(|(name, field)| Param::new(name, field, required.contains(name))).collect())
    }

    pub fn schema(&self, listing: Listing) -> Map<String, Value> {
        let listed = self.0.iter().filter(|param| param.is_listed(listing));
        let properties: Map<_, _> = listed.map(|param| (param.name.clone(), param.schema())).collect();
        let required: Vec<&str> = self.0.iter().filter(|param| param.is_required).map(|param| &*param.name).collect();
        let mut schema = Map::new();
        schema.insert("type".into(), "object".into());
        schema.insert("properties".into(), properties.into());
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        schema
    }
}

impl Param {
    fn new(name: &str, field: &Value, is_required: bool) -> Self {
        // A flag is off and a list is empty unless it is given, which the tool list need not say.
        let is_obvious = |default: &Value| *default == false || *default == json!([]) || *default == json!({});
        let default = field.get("default").filter(|default| !is_obvious(default));
        Self {
            name: name.to_owned(),
            kind: Kind::of(field),
            description: field["description"].as_str().map(str::to_owned),
            default: default.cloned(),
            is_required,
            is_minor: field[key::MINOR] == true,
            instead: field[key::INSTEAD].as_str().map(str::to_owned),
        }
    }

    fn is_listed(&self, listing: Listing) -> bool {
        let is_hidden = self.is_minor || (self.name == "confirm" && !listing.with_confirm);
        listing.with_minor || !is_hidden
    }

    fn schema(&self) -> Value {
        let mut schema = match &self.kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Integer { .. } => json!({"type": "integer"}),
            Kind::Number | Kind::Seconds => json!({"type": "number"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Choice { names, .. } | Kind::OpenChoice { names } => json!({"type": "string", "enum": names}),
            Kind::Strings | Kind::Values => json!({"type": "array", "items": {"type": "string"}}),
            Kind::Object => json!({"type": "object"}),
        };
        if let Some(default) = &self.default {
            schema["default"] = default.clone();
        }
        if let Some(description) = &self.description {
            schema["description"] = description.as_str().into();
        }
        schema
    }
}

impl Kind {
    fn of(field: &Value) -> Self {
        // An `Option` has a list of types, of which the second is null.
        let name = field["type"].as_str().or(field["type"][0].as_str());
        match name.unwrap_or_default() {
            "integer" => Self::Integer { min: field["minimum"].as_i64(), max: field["maximum"].as_i64() },
            "number" if field[key::SECONDS] == true => Self::Seconds,
            "number" => Self::Number,
            "boolean" => Self::Flag,
            "array" if field["items"]["type"] == "string" => Self::Strings,
            "array" => Self::Values,
            "object" => Self::Object,
            _ if field[key::SUGGESTED].is_array() => Self::OpenChoice { names: strings(&field[key::SUGGESTED]) },
            _ if field["enum"].is_array() => {
                let mut names = strings(&field["enum"]);
                // The default comes first.
                names.sort_by_key(|name| field["default"] != **name);
                Self::Choice { names, aliases: strings(&field[key::ALIASES]) }
            }
            _ => Self::Text,
        }
    }
}

fn strings(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).map(str::to_owned).collect()
}
