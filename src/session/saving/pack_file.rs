//! The file of a pack. Its texts are streamed both ways, so none is ever held twice.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use serde::Deserialize;

use super::errors::{Damage, PackFault};
use super::record::{Record, local_time};
use crate::config::Settings;
use crate::config::values::Format;
use crate::ingest;
use crate::session::Error;
use crate::task::Task;
use crate::text::{Spool, Text, parallel};

pub const SCHEMA: &str = "aleph.memory_pack.v1";
const PIECE_BYTES: usize = if cfg!(test) { 3 } else { 256 << 10 };
/// No escape is longer, and the second of a surrogate pair follows the first at once.
const MAX_ESCAPE_BYTES: usize = 6;

pub struct PackedContext {
    pub record: Record<'static>,
    pub text: Arc<Text>,
    /// A pair of name and value on each line.
    pub variables: Arc<Text>,
}

pub fn write(file: &mut File, contexts: &[PackedContext], task: &Task) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    let now = local_time(jiff::Timestamp::now());
    write!(out, "{{\n\"schema\": \"{SCHEMA}\",\n\"created_at\": \"{now}\",\n\"skipped\": [],\n\"sessions\": [")?;
    for (index, context) in contexts.iter().enumerate() {
        if index > 0 {
            out.write_all(b", ")?;
        }
        write_context(&mut out, context, task)?;
    }
    out.write_all(b"]\n}\n")?;
    out.flush()
}

fn write_context(out: &mut impl Write, context: &PackedContext, task: &Task) -> io::Result<()> {
    let fields = serde_json::to_string_pretty(&context.record)?;
    let open_object = fields.trim_end_matches('}').trim_end();
    write!(out, "{open_object},\n  \"variables\": [")?;
    let pairs = context.variables.as_str().lines().filter(|line| !line.is_empty());
    for (index, pair) in pairs.enumerate() {
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}\n    {pair}")?;
    }
    out.write_all(b"\n  ],\n  \"ctx\": ")?;
    write_string(out, context.text.as_str(), task)?;
    out.write_all(b"\n}")
}

fn write_string(out: &mut impl Write, text: &str, task: &Task) -> io::Result<()> {
    let escape = |piece: &&str| {
        let mut quoted = Vec::with_capacity(piece.len() + piece.len() / 8);
        serde_json::to_writer(&mut quoted, piece).map(|()| quoted)
    };
    out.write_all(b"\"")?;
    parallel::ordered(&pieces(text, |_| true), escape, |escaped| {
        for quoted in escaped {
            if task.is_cancelled() {
                return Err(io::Error::other("the call was cancelled"));
            }
            let quoted = quoted?;
            out.write_all(&quoted[1..quoted.len() - 1])?;
        }
        out.write_all(b"\"")
    })
}

/// `may_cut` is given what comes before a possible cut.
fn pieces(mut text: &str, may_cut: impl Fn(&[u8]) -> bool) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let end = (PIECE_BYTES..text.len()).find(|&end| text.is_char_boundary(end) && may_cut(&text.as_bytes()[..end]));
        let (piece, rest) = text.split_at(end.unwrap_or(text.len()));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

pub fn text_of(file: File, settings: &Settings, spool: &Spool, task: &Task) -> Result<Text, Error> {
    let max_bytes = settings.max_file_size;
    let expected_bytes = file.metadata().ok().map(|found| found.len());
    let options = ingest::Options { encoding: None, format: Format::Text, max_bytes, expected_bytes };
    let read = ingest::read(file, &options, spool, task)?;
    match read.replaced {
        Some((line, encoding)) => Err(PackFault::Encoding { line: line + 1, encoding: encoding.to_string() }.into()),
        None => Ok(read.text),
    }
}

pub fn records(json: &Text) -> Result<Vec<Record<'_>>, PackFault> {
    #[derive(Deserialize)]
    struct Pack<'a> {
        #[serde(default)]
        schema: String,
        #[serde(borrow)]
        sessions: Option<Vec<Record<'a>>>,
    }
    match serde_json::from_str(json.as_str()) {
        Ok(Pack { schema, sessions: Some(sessions) }) if schema == SCHEMA => Ok(sessions),
        Ok(_) => Err(PackFault::Schema),
        Err(error) if error.is_eof() => Err(PackFault::CutShort(error)),
        Err(error) => Err(PackFault::Syntax(error)),
    }
}

/// The text that a JSON string stands for.
pub fn string(quoted: &str, spool: &Spool) -> Result<Text, Damage> {
    let is_outside_escapes = |before: &[u8]| !before[before.len().saturating_sub(MAX_ESCAPE_BYTES)..].contains(&b'\\');
    let unescape = |piece: &&str| serde_json::from_str::<String>(&["\"", piece, "\""].concat());
    let escaped = pieces(&quoted[1..quoted.len() - 1], is_outside_escapes);
    let mut builder = spool.builder();
    parallel::ordered(&escaped, unescape, |unescaped| {
        for piece in unescaped {
            builder.push(&piece.map_err(|_| Damage::LoneSurrogate)?)?;
        }
        Ok::<_, Damage>(())
    })?;
    Ok(builder.finish()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_string_survives_both_ways(text in "([a \"\\\\\n\u{1}é😀]|[a-z]{7}){0,40}") {
            let scratch = tempfile::tempdir().unwrap();
            let mut written = Vec::new();
            write_string(&mut written, &text, &Task::default()).unwrap();
            let written = String::from_utf8(written).unwrap();
            prop_assert_eq!(&written, &serde_json::to_string(&text).unwrap());
            let raw = written.replace('😀', "\\ud83d\\ude00");
            let read = string(&raw, &Spool([scratch.path().to_owned()].into())).unwrap();
            prop_assert_eq!(read.as_str(), text);
        }
    }
}
