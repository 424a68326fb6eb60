//! What the server and a job worker say to each other. `_worker/jobs.py` is the other side.
//!
//! The server sends the job's inputs and then the [`Work`]. The worker answers with any number of `Data` events and
//! one `Done`. It cannot ask the server for anything, so a job never waits for another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Stream;
use crate::ingest::Document;
use crate::text::search::Query;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request<'a> {
    /// The attachment is the next input of the work that follows. There is no reply.
    Input,
    Work {
        work: &'a Work,
    },
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    /// Say, as JSON, whether the pattern matches anywhere in the input.
    Matches { pattern: String, flags: u32 },
    /// Give the `search::Hits` of the input, as JSON.
    Search { pattern: String, flags: u32, query: Query },
    /// Give the text of the input, which is a file or a text. Its `Findings` go to stdout, as JSON.
    Extract { document: Document },
    /// Give the names and the rows of the result, encoded. The inputs are the files of the tables.
    Sql { query: String, tables: Vec<Table> },
    /// Fail unless the input is variables as a cell worker exports them.
    Verify,
    /// Validate or estimate a recipe that has no context, and give the result as JSON.
    CheckRecipe { request: Value },
}

#[derive(Serialize)]
pub struct Table {
    /// Each is a name, perhaps after a schema. Messages show the first.
    pub names: Vec<Vec<String>>,
    pub reading: Reading,
}

/// How DuckDB is to read a table's file. A column is its name and its SQL type.
#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reading {
    Csv {
        columns: Vec<(String, String)>,
        delimiter: char,
        has_header: bool,
        longest_row: usize,
    },
    /// Without columns, DuckDB finds them itself.
    Json {
        format: &'static str,
        columns: Option<Vec<(String, String)>>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// The frame's body continues a stream.
    Data {
        stream: Stream,
    },
    Done {
        ending: Ending,
    },
}

/// Unless the work finished, the error stream says more.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    /// The input is at fault.
    Refused,
    /// A query names a table that it was not given.
    UnknownTable,
    Raised,
    OutOfMemory,
}
