//! What the server and a worker say to each other. `python/aleph/_worker` is the other side.
//!
//! The server sends a `Request`, perhaps with an `Attachment`. The worker answers an `Act` with any
//! number of `Data` and `Call` events and then one `Done`. Events are JSON and UTF-8, never pickles.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::confine::{Policy, Protection};
use crate::process::{Channel, Frame};
use crate::text::Text;
use crate::text::search::Query;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Request<'a> {
    /// Confine yourself, then say `Ready`.
    Start {
        policy: &'a Policy,
        site_packages: &'a [PathBuf],
    },
    /// The attached text is the context from now on. There is no reply.
    Bind {
        name: &'a str,
        is_table: bool,
    },
    /// The context variable is not that text but this `form` of it.
    Shape {
        form: &'a str,
    },
    Act {
        action: &'a Action,
        rules: &'a Rules,
    },
    /// Fork a copy that says `Ready` on the attached socket and then waits there.
    Fork,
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
    Export {
        /// A variable that would take more counts as not plain.
        max_bytes: Option<usize>,
    },
    /// Give the variables as a pickle in base64; `updated` names those that it lacks.
    Park,
    /// Take back what `Park` gave.
    Unpark {
        with_context: bool,
    },
    /// Fail unless the attached text is what `Export` could have given.
    Verify,
    /// Give the result as JSON. `code` makes the recipe if there is none; `_worker/recipes.py` has the rest.
    Recipe {
        request: Value,
    },
    /// Take back what `Export` gave. The context variable is stale if the text was loaded again.
    Import {
        with_context: bool,
    },
    /// Say, as JSON, whether the pattern matches anywhere in the attached text.
    Matches {
        pattern: String,
        flags: u32,
    },
    /// Give the text of the attached file or text as the value, and its `Findings` as JSON on stdout.
    Extract {
        document: crate::ingest::Document,
    },
    /// Give the names and the rows of the result, encoded. Each table has `names` and a `reading`.
    Sql {
        query: String,
        tables: Vec<Value>,
    },
    /// Give a `search::Hits` of the attached text, as JSON.
    Search {
        pattern: String,
        flags: u32,
        query: Query,
    },
}

impl Action {
    pub fn may_change_variables(&self) -> bool {
        !matches!(self, Self::Get { .. } | Self::Prepare | Self::Export { .. })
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
    /// From a new worker, with the protection that it probed; from a copy, without.
    Ready {
        pid: i32,
        protection: Option<Protection>,
    },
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    Value,
    Error,
    Argument,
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
        asking: SubQueryOptions,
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
    /// From the worker that runs a query: the file of one of its tables.
    GetTable {
        index: usize,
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

#[derive(Default)]
pub enum Attachment {
    #[default]
    None,
    Bytes(Vec<u8>),
    Text(Arc<Text>),
    Descriptor(OwnedFd),
}

/// The first byte of a request's header says what is attached.
mod tag {
    pub const NONE: u8 = b'-';
    pub const BYTES: u8 = b'b';
    pub const TEXT: u8 = b't';
    pub const MAPPED_TEXT: u8 = b'm';
    pub const DESCRIPTOR: u8 = b's';
}

pub fn send_request(channel: &Channel, request: &Request<'_>, attachment: &Attachment) -> io::Result<()> {
    let send = |tag: u8, body: &[u8], descriptor| {
        let mut header = vec![tag];
        let layout = if let Attachment::Text(text) = attachment { Some(text.layout()) } else { None };
        serde_json::to_writer(&mut header, &(request, layout))?;
        channel.send(&header, body, descriptor)
    };
    match attachment {
        Attachment::None => send(tag::NONE, &[], None),
        Attachment::Bytes(bytes) => send(tag::BYTES, bytes, None),
        Attachment::Descriptor(open) => send(tag::DESCRIPTOR, &[], Some(open.as_fd())),
        Attachment::Text(text) => match text.shared() {
            Some((file, index)) => send(tag::MAPPED_TEXT, &index, Some(file.as_fd())),
            None => send(tag::TEXT, text.as_str().as_bytes(), None),
        },
    }
}

pub fn receive_request(channel: &mut Channel) -> io::Result<(Value, Attachment)> {
    let Frame { header, body } = channel.receive()?;
    let (&tag, request) = header.split_first().ok_or(io::ErrorKind::InvalidData)?;
    let (request, layout): (_, Option<_>) = serde_json::from_slice(request)?;
    let text = |text: Text| Attachment::Text(Arc::new(text.with_layout(layout.unwrap_or_default())));
    let attachment = match tag {
        tag::BYTES => Attachment::Bytes(body),
        tag::DESCRIPTOR => Attachment::Descriptor(channel.take_descriptor()?),
        tag::TEXT => text(Text::new(String::from_utf8(body).map_err(io::Error::other)?)),
        // SAFETY: the server sent what `Text::shared` gave it.
        tag::MAPPED_TEXT => text(unsafe { Text::from_shared(channel.take_descriptor()?.into(), &body) }?),
        _ => Attachment::None,
    };
    Ok((request, attachment))
}

pub fn send_event(channel: &Channel, event: &Event) -> io::Result<()> {
    channel.send(&serde_json::to_vec(event)?, &[], None)
}

pub fn send_data(channel: &Channel, stream: Stream, mut text: &str) -> io::Result<()> {
    let header = serde_json::to_vec(&Event::Data { stream })?;
    while !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(256 << 10));
        channel.send(&header, part.as_bytes(), None)?;
        text = rest;
    }
    Ok(())
}

pub fn read_event(frame: Frame) -> io::Result<(Event, String)> {
    let garbled = || io::Error::new(io::ErrorKind::InvalidData, "its message is garbled");
    let event = serde_json::from_slice(&frame.header).map_err(|_| garbled())?;
    Ok((event, String::from_utf8(frame.body).map_err(|_| garbled())?))
}
