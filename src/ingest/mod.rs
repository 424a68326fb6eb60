//! From the bytes of a file or a stream to a `Text`.
//!
//! `read` decodes plain text. An `Ingester` reads a file of any kind: it finds the kind in the table of `readers`,
//! unpacks it, and hands each `Document` to a worker. Both give an `Ingested`, whose `Report` says what was left out.

mod archive;
mod decode;
pub mod documents;
mod error;
pub mod escapes;
pub mod folder;
mod ingester;
mod markup;
mod metered;
mod notices;
mod plain;
mod readers;
mod report;
mod whole;

pub use archive::unique_name;
pub use documents::Document;
use encoding_rs::Encoding;
pub use error::{FileFault, IngestError};
pub use ingester::{Extractor, Ingester, Source};
use notices::IngestNotice;
pub use plain::{read, read_output};
pub use report::Report;
use serde::de::IgnoredAny;
pub use whole::WholeFile;

use crate::config::values::Format;
use crate::text::{Text, prefix};

/// A file up to this size is decoded on one thread, into memory.
const SMALL_BYTES: u64 = 2 << 20;
/// A text's line ends are judged by this much of its start.
const LINE_END_SAMPLE_CHARS: usize = 8000;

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

impl Options<'_> {
    fn check_size(&self) -> Result<(), IngestError> {
        self.check_bytes(self.expected_bytes.unwrap_or(0))
    }

    fn check_bytes(&self, bytes: u64) -> Result<(), IngestError> {
        if bytes > self.max_bytes { Err(IngestError::TooLarge(self.max_bytes)) } else { Ok(()) }
    }

    /// Whether the bytes are wanted as they are, binary data and escape sequences included.
    fn is_verbatim(&self) -> bool {
        matches!(self.format, Format::Text | Format::Binary)
    }

    fn escapes(&self) -> Escapes {
        if self.is_verbatim() { Escapes::Keep } else { Escapes::Drop }
    }

    fn encoding(&self) -> Result<&'static Encoding, IngestError> {
        let Some(label) = self.encoding else { return Ok(encoding_rs::UTF_8) };
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| IngestError::UnknownEncoding(label.to_owned()))
    }
}

impl Ingested {
    /// What was replaced or left out, in a text whose first line is `base`.
    pub fn notices(&self, base: usize) -> Vec<String> {
        let mut notices = Vec::new();
        if let Some((line, encoding)) = self.replaced {
            notices.push(IngestNotice::BytesReplaced { encoding, line: line + base }.to_string());
        }
        if self.has_more_cr_than_lf() {
            notices.push(IngestNotice::LinesEndInCr.to_string());
        }
        notices.extend(self.report.notices());
        notices
    }

    fn has_more_cr_than_lf(&self) -> bool {
        let start = prefix(self.text.as_str(), LINE_END_SAMPLE_CHARS);
        start.matches('\r').count() > start.matches('\n').count()
    }
}

/// JSON for a valid object or array, else text.
pub fn format_of_content(content: &str) -> Format {
    let is_json = content.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(content).is_ok();
    if is_json { Format::Json } else { Format::Text }
}
