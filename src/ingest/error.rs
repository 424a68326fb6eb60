//! Why bytes did not become text.

use std::io;

use super::Report;
use super::ingester::{MAX_LAYERS, MAX_MEMBERS};
use crate::wording::{first_line, grouped, size};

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
    #[error("{cause}. {advice}", cause = .0, advice = .0.advice())]
    Faulty(FileFault),
    /// A job worker's own words: the cause, and then on a line of its own what to do about it.
    #[error("{}", .0.replace('\n', " "))]
    Unreadable(String),
    #[error(
        "The archive has over {} members, which is the limit. Unpack it, and load the folder.",
        grouped(MAX_MEMBERS)
    )]
    TooManyMembers,
    #[error("Archives are nested over {MAX_LAYERS} layers deep, which is the limit. Unpack the outer ones first.")]
    TooDeep,
    #[error("Unknown encoding '{0}'. Use a name such as utf-8, windows-1252, utf-16le or shift_jis.")]
    UnknownEncoding(String),
    #[error("The load was cancelled.")]
    Cancelled,
    #[error("The load failed: {0}.")]
    Io(io::Error),
}

/// What is wrong with one file. A list of many files gives only this, without the `advice`.
#[derive(Debug, thiserror::Error)]
pub enum FileFault {
    #[error("The file was cut short while it was being read")]
    CutShort,
    #[error("The {format} file is truncated or damaged ({error})")]
    Damaged { format: &'static str, error: io::Error },
    #[error("This is {description}")]
    Unsupported { description: &'static str, advice: &'static str },
    #[error("The archive has no text file")]
    NoText(Box<Report>),
}

impl FileFault {
    fn advice(&self) -> String {
        match self {
            Self::CutShort => "Try again once it is no longer being rewritten.".into(),
            Self::Damaged { .. } => "Get a fresh copy.".into(),
            Self::Unsupported { advice, .. } => (*advice).into(),
            Self::NoText(report) => report.notices().join(" "),
        }
    }
}

impl From<FileFault> for IngestError {
    fn from(fault: FileFault) -> Self {
        Self::Faulty(fault)
    }
}

/// A reader passes one of ours on inside an `io::Error`.
impl From<io::Error> for IngestError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl IngestError {
    /// An error from unpacking is the file's fault, unless it came from the system or an outer layer.
    pub(super) fn damaged(format: &'static str, error: io::Error) -> Self {
        match Self::from(error) {
            Self::Io(error) if error.raw_os_error().is_none() => FileFault::Damaged { format, error }.into(),
            other => other,
        }
    }

    /// The cause without the advice, if the error concerns one file alone.
    pub(super) fn fault_of_file(&self) -> Option<String> {
        match self {
            Self::Faulty(fault) => Some(fault.to_string()),
            Self::Unreadable(words) => Some(first_line(words).trim_end_matches('.').to_owned()),
            Self::Io(error) if error.raw_os_error().is_some() && error.kind() != io::ErrorKind::StorageFull => {
                Some(error.kind().to_string())
            }
            _ => None,
        }
    }
}
