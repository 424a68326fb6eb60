//! The file of a pack. Its texts are streamed both ways, so none is ever held twice.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::record::{Record, local_time};
use crate::config::Settings;
use crate::config::values::Format;
use crate::ingest;
use crate::session::Error;
use crate::task::Task;
use crate::text::{Spool, Text, parallel};
use crate::wording::clipped;

const SCHEMA: &str = "aleph.memory_pack.v1";
const PIECE_BYTES: usize = if cfg!(test) { 3 } else { 256 << 10 };

/// Each record comes with its text and its exported variables.
pub fn write(file: &mut File, sessions: &[(Record<'_>, Arc<Text>, Arc<Text>)], task: &Task) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    write!(
        out,
        "{{\n\"schema\": \"{SCHEMA}\",\n\"created_at\": \"{}\",\n\"skipped\": [],\n\"sessions\": [",
        local_time(jiff::Timestamp::now())
    )?;
    for (index, (record, text, variables)) in sessions.iter().enumerate() {
        let fields = serde_json::to_string_pretty(record)?;
        write!(
            out,
            "{}{},\n  \"variables\": [",
            if index == 0 { "" } else { ", " },
            fields.trim_end_matches('}').trim_end()
        )?;
        for (index, pair) in variables.as_str().lines().filter(|line| !line.is_empty()).enumerate() {
            write!(out, "{}\n    {pair}", if index == 0 { "" } else { "," })?;
        }
        out.write_all(b"\n  ],\n  \"ctx\": ")?;
        write_string(&mut out, text.as_str(), task)?;
        out.write_all(b"\n}")?;
    }
    out.write_all(b"]\n}\n")?;
    out.flush()
}

fn write_string(out: &mut impl Write, text: &str, task: &Task) -> io::Result<()> {
    let escape = |piece: &&str| {
        let mut quoted = Vec::with_capacity(piece.len() + piece.len() / 8);
        serde_json::to_writer(&mut quoted, piece).map(|()| quoted)
    };
    out.write_all(b"\"")?;
    parallel::ordered(&pieces(text, |_| true), escape, |escaped| {
        for quoted in escaped {
            let quoted = if task.is_cancelled() { Err(io::Error::other("the call was cancelled"))? } else { quoted? };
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
        let piece;
        (piece, text) = text.split_at(end.unwrap_or(text.len()));
        pieces.push(piece);
    }
    pieces
}

pub fn text_of(file: File, settings: &Settings, spool: &Spool, task: &Task) -> Result<Text, Error> {
    let (max_bytes, expected_bytes) = (settings.max_file_size, file.metadata().ok().map(|found| found.len()));
    let options = ingest::Options { encoding: None, format: Format::Text, max_bytes, expected_bytes };
    let read = ingest::read(file, &options, spool, task).map_err(|error| Error::Ingest { error, kept: false })?;
    match read.replaced {
        Some((line, encoding)) => Err(Error::Refused(format!(
            "line {} is not valid {encoding}, so it is damaged or no memory pack.",
            line + 1
        ))),
        None => Ok(read.text),
    }
}

pub fn records(json: &Text) -> Result<Vec<Record<'_>>, Error> {
    #[derive(Deserialize)]
    struct Pack<'a> {
        #[serde(default)]
        schema: String,
        #[serde(borrow)]
        sessions: Option<Vec<Record<'a>>>,
    }
    let damaged = |error: serde_json::Error| {
        let what = if error.is_eof() { "it is cut short" } else { "it is damaged or no memory pack" };
        Error::Refused(format!("{what} ({}).", clipped(&error.to_string(), 200)))
    };
    match serde_json::from_str(json.as_str()).map_err(damaged)? {
        Pack { schema, sessions: Some(sessions) } if schema == SCHEMA => Ok(sessions),
        _ => {
            Err(Error::Refused(format!("Invalid memory pack schema: expected \"{SCHEMA}\", with a list of sessions.")))
        }
    }
}

/// The text that a JSON string stands for.
pub fn string(quoted: &RawValue, spool: &Spool) -> Result<Text, Error> {
    // No escape is longer than six bytes, and the second of a pair follows the first at once.
    let is_outside_escapes = |before: &[u8]| !before[before.len().saturating_sub(6)..].contains(&b'\\');
    let unescape = |piece: &&str| serde_json::from_str::<String>(&["\"", piece, "\""].concat());
    let mut builder = spool.builder();
    parallel::ordered(&pieces(&quoted.get()[1..quoted.get().len() - 1], is_outside_escapes), unescape, |unescaped| {
        for piece in unescaped {
            builder.push(&piece.map_err(|_| Error::Refused("its text holds half of a surrogate pair.".into()))?)?;
        }
        Ok::<_, Error>(())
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
            let raw = RawValue::from_string(written.replace('😀', "\\ud83d\\ude00")).unwrap();
            let read = string(&raw, &Spool([scratch.path().to_owned()].into())).unwrap();
            prop_assert_eq!(read.as_str(), text);
        }
    }
}
