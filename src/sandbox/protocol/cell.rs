//! What the server and a cell worker say to each other. `_worker/loop.py` is the other side.
//!
//! The server sends a [`Request`]. The worker answers an `Act` with any number of `Data` and `Call` events and then
//! one `Done`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Stream;
use crate::sandbox::dump::Label;

/// How a worker makes the context variable from the text.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShapeForm {
    Json,
    Jsonl,
    /// By calling the attached pickle.
    Pickle,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request<'a> {
    /// The attached text is the context from now on. There is no reply.
    Bind {
        name: &'a str,
        is_table: bool,
    },
    /// The context variable is not that text but this `form` of it.
    Shape {
        form: ShapeForm,
    },
    Act {
        action: &'a Action,
        rules: &'a Rules,
    },
    /// Fork a copy that says `Ready` on the attached socket and then waits there.
    Fork,
    /// Write a dump of the variables to the attached socket, without those that are `skipped`.
    Dump {
        in_fork: bool,
        only_small: bool,
        skipped: &'a [String],
    },
    /// The result of a `Call`.
    Answer {
        value: &'a Value,
        error: Option<&'a str>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Run {
        code: String,
    },
    Get {
        name: String,
    },
    /// The value is attached, pickled.
    Set {
        name: String,
    },
    /// Make sure that the context variable can be had.
    Prepare,
    /// The attached pickle is the context, in place of a text.
    Load,
    /// Call a helper with the attached, pickled arguments.
    Invoke {
        name: String,
    },
    /// Give the plain-data variables as the value; `updated` names the others.
    Export,
    /// Read one part of a dump from the attached socket, and give its `Losses` as JSON.
    Restore {
        part: Label,
    },
    /// Give the result as JSON. `code` makes the recipe if there is none; `_worker/recipes.py` has the rest.
    Recipe {
        request: Value,
    },
}

impl Action {
    pub fn may_change_variables(&self) -> bool {
        !matches!(self, Self::Get { .. } | Self::Prepare | Self::Export)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub line_number_base: usize,
    pub unrestricted: bool,
    /// `None` for the default list.
    pub allowed_imports: Option<Vec<String>>,
    /// Give values as encoded data for a Python caller, instead of as text for a model.
    pub values_as_data: bool,
    /// With `values_as_data`: a cell's value that prints longer than this comes back as cut text.
    pub max_value_chars: Option<usize>,
    /// Whether cells have the helpers that ask models.
    pub has_sub_queries: bool,
    /// Whether cells have `FINAL`.
    pub can_finish: bool,
    /// Functions of the host that cells may call.
    pub functions: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// The frame's body continues a stream.
    Data {
        stream: Stream,
    },
    /// Its argument is what was sent on `Stream::Argument` since the last call.
    Call {
        call: Call,
    },
    /// The argument is the context from now on. There is no reply.
    Rebound,
    Done(Done),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Call {
    /// The snippet is the argument.
    Cite {
        line_range: Option<(i64, i64)>,
        path: Option<String>,
        note: Option<String>,
    },
    /// The context as it was loaded, before any cell changed it.
    GetLoaded,
    GetContext {
        id: String,
    },
    PutContext {
        id: String,
    },
    /// The argument holds each prompt and its slice, one after another, with these lengths in chars.
    SubQuery {
        lengths: Vec<(usize, Option<usize>)>,
        left_out: usize,
        options: SubQueryOptions,
    },
    /// The argument holds the question and then each text. With each length comes whether it is JSON.
    SubAleph {
        question_length: usize,
        texts: Vec<(usize, bool)>,
    },
    /// The argument is the query.
    Sql,
    /// The argument is the words to look for.
    Rank {
        chunk_size: usize,
        overlap: usize,
        max_results: usize,
    },
    /// The argument is the run's answer.
    Final,
    Budget,
    GetConfig,
    SetBackend {
        name: String,
    },
    Function {
        name: String,
    },
}

/// The options of a sub-query. Those that are `None` follow the settings.
#[derive(Default, Serialize, Deserialize)]
pub struct SubQueryOptions {
    pub model: Option<String>,
    /// A JSON Schema, as text.
    pub schema: Option<String>,
    pub backend: Option<String>,
    pub validate_regex: Option<String>,
    pub max_retries: Option<usize>,
    pub retry_prompt: Option<String>,
    pub cache: bool,
    pub most_at_once: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    pub ending: Ending,
    /// All that the job changed, as `Export` would give it, if that is known and small.
    pub changes: Option<String>,
    pub has_value: bool,
    pub value_was_cut: bool,
    pub updated: Vec<String>,
    pub variables: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    /// It did not start, and the error stream says why.
    Refused,
    Raised,
    OutOfMemory,
}
