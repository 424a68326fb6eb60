//! What the readers of documents share. They run only in a confined worker.
//!
//! A `Document` names a reader to the worker. The reader writes a `Draft`, or fails with a `DocumentError`.

mod draft;
pub(super) mod flow;
pub(super) mod numbering;
pub(super) mod package;

use std::fmt::Display;
use std::fs::File;

pub use draft::{Draft, Findings};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::readers::{FileKind, Reader};
use crate::config::values::Format;

pub(super) const SOFT_HYPHEN: char = '\u{ad}';
pub(super) const NO_BREAK_SPACE: char = '\u{a0}';

/// A kind of document. It is serialized as its id, such as `pdf`.
#[derive(Clone, Copy)]
pub struct Document(pub(super) &'static FileKind);

impl Document {
    pub fn name(self) -> &'static str {
        self.0.name
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.id)
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        FileKind::with_id(&id).map(Self).ok_or_else(|| D::Error::custom(format!("no kind of file is called {id}")))
    }
}

/// Each is worded as the cause, and then on a line of its own what to do: see `IngestError::Unreadable`.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("The document is damaged ({0}).\nGet a fresh copy, or save it again.")]
    Damaged(#[from] Damage),
    #[error("This spreadsheet is empty.")]
    EmptySpreadsheet,
    #[error("This {0} file has no text.\nIf it holds pictures of text, run OCR on it first.")]
    NoText(&'static str),
    #[error("This {0} file shows no text.\nPass format=\"text\" to load its source.")]
    NoVisibleText(&'static str),
    #[error("This EPUB is encrypted (DRM).\nGet a copy without it.")]
    EncryptedEpub,
    #[error("This Office file is encrypted.\nSave a copy without the password, and load that.")]
    EncryptedOffice,
    #[error("This is an old binary Word or PowerPoint file.\nSave it as DOCX or PPTX first.")]
    OldOffice,
    #[error("A sheet's cells lie too far apart for this format.\nSave it as XLSX first.")]
    SparseSheet,
    #[error("A {0} file was given to the wrong reader.")]
    WrongReader(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    /// In the words of the library that met it.
    #[error("{0}")]
    Unparsable(String),
    #[error("{name}: {error}")]
    Part { name: String, error: zip::result::ZipError },
    #[error("it has no main part")]
    NoMainPart,
    #[error("it has no list of contents")]
    NoContents,
    #[error("a slide is missing")]
    MissingSlide,
    #[error("it has no cells, or is older than nbformat 4")]
    NoCells,
}

pub(super) fn damaged(error: impl Display) -> DocumentError {
    Damage::Unparsable(error.to_string()).into()
}

/// What a reader says about a document that it could read.
#[derive(derive_more::Display)]
pub(super) enum DocumentNotice<'a> {
    #[display("Its {} are not read. format=\"text\" loads their XML.", _0.join(" and "))]
    UnreadParts(Vec<&'a str>),
    #[display("Charts and embedded files are not read; there are {_0}.")]
    UnreadObjects(usize),
    #[display("Formulas that were saved without a result are shown as =…; there are {_0}.")]
    UncomputedFormulas(usize),
    #[display("The chapter '{_0}' is listed, but is not in the file.")]
    MissingChapter(&'a str),
}

pub fn read_file(Document(kind): Document, file: File) -> Result<Draft, DocumentError> {
    let Reader::BinaryDocument(read) = kind.reader else { return Err(DocumentError::WrongReader(kind.name)) };
    let mut draft = Draft::default();
    read(file, &mut draft)?;
    if !draft.is_blank() {
        Ok(draft)
    } else if kind.format == Format::Csv {
        Err(DocumentError::EmptySpreadsheet)
    } else {
        Err(DocumentError::NoText(kind.name))
    }
}

pub fn read_text(Document(kind): Document, source: &str) -> Result<Draft, DocumentError> {
    let (Reader::TextDocument(read) | Reader::WebPage(read)) = kind.reader else {
        return Err(DocumentError::WrongReader(kind.name));
    };
    let mut draft = Draft::default();
    read(source, &mut draft)?;
    if draft.is_blank() && !source.trim().is_empty() {
        return Err(DocumentError::NoVisibleText(kind.name));
    }
    Ok(draft)
}

/// Whether raised text needs a `^` so as not to be read as part of what it follows: 10^6, but 4th.
pub(super) fn is_a_power(before: &str, raised: &str) -> bool {
    let is_ordinal = ["st", "nd", "rd", "th", "e", "er"].contains(&raised.trim());
    let joins = raised.starts_with(|c: char| c.is_alphanumeric() || "-−+".contains(c));
    before.ends_with(char::is_numeric) && joins && !is_ordinal
}
