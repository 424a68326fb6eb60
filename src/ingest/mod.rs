//! From the bytes of a file or a stream to a `Text`.

mod archive;
mod compressed;
mod decode;
pub mod documents;
pub mod escapes;
pub mod folder;
mod kind;
mod loader;
mod markup;
mod report;
mod whole;

use std::io::{self, Read};
use std::sync::mpsc::sync_channel;
use std::thread;

pub use archive::unique_name;
use decode::Decoder;
use encoding_rs::Encoding;
pub use kind::Document;
pub use loader::{Extractor, Ingester, Source};
pub use report::Report;
pub use whole::WholeFile;

use crate::config::values::Format;
use crate::task::Task;
use crate::text::{Spool, Text};
use crate::wording::{grouped, size};

/// A file up to this size is decoded on one thread, into memory.
const SMALL_BYTES: u64 = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error("File too large to read: it is over the limit of {}, which --max-file-size raises.", size(*.0))]
    TooLarge(u64),
    #[error("This is {0}, which Aleph cannot read. Convert it first, or pass format=\"text\" to load it as it is.")]
    NotText(&'static str),
    /// A file that a load would unpack or extract, where only plain text is read.
    #[error("This is {0}, not plain text. Load it without a format.")]
    Packed(&'static str),
    #[error("Its name marks it as holding credentials.")]
    Credentials,
    #[error("The file was cut short while it was being read. Try again once it is no longer being rewritten.")]
    CutShort,
    /// The file's own fault, in sentences.
    #[error("{0}")]
    Unreadable(String),
    #[error("The archive has no text file. {0}")]
    NoText(String),
    #[error(
        "The archive has over {} members, which is the limit. Unpack it, and load the folder.",
        grouped(archive::MAX_MEMBERS)
    )]
    TooManyMembers,
    #[error(
        "Archives are nested over {} layers deep, which is the limit. Unpack the outer ones first.",
        loader::MAX_LAYERS
    )]
    TooDeep,
    #[error("Unknown encoding '{0}'. Use a name such as utf-8, windows-1252, utf-16le or shift_jis.")]
    UnknownEncoding(String),
    #[error("The load was cancelled.")]
    Cancelled,
    #[error("The load failed: {0}.")]
    Io(io::Error),
}

/// A reader passes one of ours on inside an `io::Error`.
impl From<io::Error> for IngestError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl IngestError {
    /// An error from unpacking is the file's fault, unless it came from the system or an outer layer.
    fn damaged(format: &str, error: io::Error) -> Self {
        match Self::from(error) {
            Self::Io(error) if error.raw_os_error().is_none() => {
                Self::Unreadable(format!("The {format} file is truncated or damaged ({error}). Get a fresh copy."))
            }
            other => other,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// A byte order mark wins over it, and without either the text is UTF-8.
    pub encoding: Option<&'a str>,
    pub format: Format,
    pub max_bytes: u64,
    /// The size of the source, where it is known before reading.
    pub expected_bytes: Option<u64>,
}

/// What becomes of terminal escape sequences.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Escapes {
    Drop,
    Keep,
}

/// The rules by which files become text. Saved work names the version that it was done on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReaderVersion {
    /// Keeps escape sequences, extracts all HTML, skips all hidden files and takes credentials.
    First = 1,
    Current = 2,
}

pub struct Ingested {
    pub text: Text,
    /// The first line in which bytes had to be replaced, and the encoding they were not valid in.
    pub replaced: Option<(usize, &'static str)>,
    pub format: Format,
    pub report: Report,
}

/// Decodes `source` into a text whose lines end in LF.
pub fn read(source: impl Read, options: &Options<'_>, spool: &Spool, task: &Task) -> Result<Ingested, IngestError> {
    read_large(source, options, options.escapes(), spool, task)
}

/// `read` for what a program printed: binary data is accepted, and escape sequences are dropped.
pub fn read_output(source: impl Read, max_bytes: u64, spool: &Spool, task: &Task) -> Result<Ingested, IngestError> {
    let options = Options { encoding: None, format: Format::Text, max_bytes, expected_bytes: None };
    read_large(source, &options, Escapes::Drop, spool, task)
}

fn read_large(
    source: impl Read,
    options: &Options<'_>,
    escapes: Escapes,
    spool: &Spool,
    task: &Task,
) -> Result<Ingested, IngestError> {
    options.check_size()?;
    let mut decoder = Decoder::new(source, options, escapes, None)?;

    // This thread reads and decodes while another indexes and writes.
    let builder = thread::scope(|scope| {
        let (chunks, decoded) = sync_channel::<String>(4);
        let write = || {
            let mut builder = spool.builder();
            decoded.into_iter().try_for_each(|chunk| builder.push(&chunk)).map(|()| builder)
        };
        let writer = thread::Builder::new().spawn_scoped(scope, write)?;
        for chunk in decoder.by_ref() {
            if task.is_cancelled() {
                return Err(IngestError::Cancelled);
            }
            if chunks.send(chunk?).is_err() {
                break;
            }
        }
        drop(chunks);
        Ok(writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })?;

    let mut text = builder.finish()?;
    if ends_lines_in_cr(&text) {
        text = spool.join(text.as_str().split('\r').flat_map(|line| ["\n", line]).skip(1))?;
    }
    Ok(Ingested::new(text, &decoder))
}

/// `read`, on this thread alone and into memory, for one of many small files.
fn read_small(
    source: impl Read,
    length: usize,
    options: &Options<'_>,
    escapes: Escapes,
) -> Result<Ingested, IngestError> {
    let mut decoder = Decoder::new(source, options, escapes, Some(length))?;
    let first = decoder.next().transpose()?.unwrap_or_default();
    let mut text = Text::new(decoder.by_ref().try_fold(first, |content, chunk| chunk.map(|chunk| content + &chunk))?);
    if ends_lines_in_cr(&text) {
        text = Text::new(text.as_str().replace('\r', "\n"));
    }
    Ok(Ingested::new(text, &decoder))
}

fn ends_lines_in_cr(text: &Text) -> bool {
    text.line_count() == 1 && !text.as_str().ends_with('\n') && text.as_str().contains('\r')
}

impl Options<'_> {
    fn check_size(&self) -> Result<(), IngestError> {
        let is_over = self.expected_bytes.is_some_and(|bytes| bytes > self.max_bytes);
        if is_over { Err(IngestError::TooLarge(self.max_bytes)) } else { Ok(()) }
    }

    fn escapes(&self) -> Escapes {
        if matches!(self.format, Format::Text | Format::Binary) { Escapes::Keep } else { Escapes::Drop }
    }

    fn encoding(&self) -> Result<&'static Encoding, IngestError> {
        let Some(label) = self.encoding else { return Ok(encoding_rs::UTF_8) };
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| IngestError::UnknownEncoding(label.to_owned()))
    }
}

impl Ingested {
    fn of(text: Text) -> Self {
        Self { text, replaced: None, format: Format::Text, report: Report::default() }
    }

    fn new(text: Text, decoder: &Decoder<impl Read>) -> Self {
        let replaced = decoder.first_replacement().map(|byte| (text.line_at(byte), decoder.encoding().name()));
        let report = Report { has_dropped_escapes: decoder.has_dropped_escapes(), ..Report::default() };
        Self { replaced, report, ..Self::of(text) }
    }

    /// What was replaced or left out, in a text whose first line is `base`.
    pub fn notices(&self, base: usize) -> Vec<String> {
        self.replacement_notice(base).into_iter().chain(self.line_end_notice()).chain(self.report.notices()).collect()
    }

    fn line_end_notice(&self) -> Option<String> {
        let start = crate::text::prefix(self.text.as_str(), 8000);
        let notice = "Most lines end in CR, which ends no line in a file that also has LF. To split there, run \
                      ctx = ctx.replace('\\r', '\\n') in a cell.";
        (start.matches('\r').count() > start.matches('\n').count()).then(|| notice.into())
    }

    fn replacement_notice(&self, base: usize) -> Option<String> {
        let (line, encoding) = self.replaced?;
        Some(format!(
            "Bytes that are not valid {encoding} were replaced by \u{fffd}, first on line {}. If the file is in \
             another encoding, give that as encoding, such as windows-1252.",
            line + base
        ))
    }
}

/// JSON for a valid object or array, else text.
pub fn format_of_content(content: &str) -> Format {
    let is_json =
        content.trim_start().starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(content).is_ok();
    if is_json { Format::Json } else { Format::Text }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn ingest(bytes: &[u8]) -> Ingested {
        let options = Options { encoding: None, format: Format::Auto, max_bytes: 1 << 20, expected_bytes: None };
        let scratch = tempfile::tempdir().unwrap();
        read(bytes, &options, &Spool([scratch.path().to_owned()].into()), &Task::default()).unwrap()
    }

    proptest! {
        #[test]
        fn chunk_edges_change_nothing(content in "[aé😀\r\n]{0,60}", is_utf16: bool) {
            let utf16 = format!("\u{feff}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
            let ingested = ingest(if is_utf16 { &utf16 } else { content.as_bytes() });
            let line_end = if content.contains('\n') { "\r\n" } else { "\r" };
            prop_assert_eq!(ingested.text.as_str(), content.replace(line_end, "\n"));
            prop_assert!(ingested.replaced.is_none());
        }

        #[test]
        fn chunk_edges_split_no_escape_sequence(content in "([aé\r\n\x1b\\[\\]m1\x07]|\x1b\\[1;31m){0,40}\n") {
            let (whole, _) = escapes::strip(&content);
            let ingested = ingest(content.as_bytes());
            prop_assert_eq!(ingested.text.as_str(), whole.replace("\r\n", "\n"));
            prop_assert_eq!(ingested.report.has_dropped_escapes, whole != content);
        }

        #[test]
        fn the_first_bad_line_is_named(before in "[a\u{fffd}]{0,5}(\r\n(\x1b\\[31m)?[a\u{fffd}]{0,5}){0,9}") {
            let ingested = ingest(&[before.as_bytes(), b"\xff\r\n\xff"].concat());
            prop_assert_eq!(ingested.replaced, Some((before.matches('\n').count(), "UTF-8")));
        }
    }
}
