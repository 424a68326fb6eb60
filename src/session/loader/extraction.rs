//! Reading a document in a job worker, where a parser can hang or crash without harm.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::stored_text;
use crate::ingest::documents::Findings;
use crate::ingest::{Document, Extractor, IngestError, Source};
use crate::sandbox::protocol::Attachment;
use crate::sandbox::protocol::job::Work;
use crate::sandbox::{Cause, Clock, JobError, WorkOrder};
use crate::session::Resources;
use crate::task::Task;
use crate::text::Text;
use crate::wording::{clipped, size};

/// How much of a reader's own error a message quotes.
const MAX_QUOTED_CHARS: usize = 200;

/// Why a document gave no text. `name` is its kind, such as "PDF". The advice is on a line of its own.
#[derive(Debug, thiserror::Error)]
enum ReaderFailure {
    /// In the words of the reader, which saw what is wrong with the file.
    #[error("{0}")]
    Explained(String),
    #[error(
        "Reading the {name} file took over {} s.\nRaise --extract-timeout, or split the file.",
        .limit.as_secs_f64()
    )]
    TimedOut { name: &'static str, limit: Duration },
    #[error("Reading the {name} file took over {} of memory.\nRaise --max-memory, or split the file.", size(*.limit))]
    OutOfMemory { name: &'static str, limit: u64 },
    #[error("The {name} file is damaged: its reader failed ({}).\nGet a fresh copy.", clipped(.how, MAX_QUOTED_CHARS))]
    Damaged { name: &'static str, how: String },
}

pub(super) struct InWorker<'a> {
    pub resources: &'a Resources,
    /// The path that is being loaded, if there is one.
    pub source: Option<&'a Path>,
    pub task: &'a Task,
}

impl Extractor for InWorker<'_> {
    fn extract(&self, kind: Document, content: Source) -> Result<(Text, Vec<String>), IngestError> {
        let parse = |content| self.parse(kind, content);
        match self.source.filter(|_| self.resources.store.is_keeping()) {
            Some(path) => stored_text::get_or_extract(self.resources, path, kind, content, parse),
            None => parse(content),
        }
    }
}

impl InWorker<'_> {
    fn parse(&self, kind: Document, source: Source) -> Result<(Text, Vec<String>), IngestError> {
        self.task.report(format!("reading a {} file", kind.name()));
        let input = match source {
            Source::File(file) => Attachment::Descriptor(file.into()),
            Source::Text(text) => Attachment::Text(text),
        };
        let order = WorkOrder {
            work: Work::Extract { document: kind },
            inputs: vec![input],
            clock: &Clock::start(Some(self.resources.settings().extract_timeout)),
            is_cancelled: &|| self.task.is_cancelled(),
        };
        let output = self.resources.jobs.run(&order).map_err(|error| self.explain(kind, error))?;
        match serde_json::from_str::<Findings>(output.stdout.as_str()) {
            Ok(Findings { layout, notes }) if layout.fits(&output.value) => {
                Ok((output.value.with_layout(layout), notes))
            }
            _ => Err(self.explain(kind, JobError::garbled())),
        }
    }

    fn explain(&self, kind: Document, error: JobError) -> IngestError {
        let name = kind.name();
        let failure = match error {
            JobError::Start(error) => return io::Error::other(error).into(),
            JobError::Stopped(Cause::Cancelled) => return IngestError::Cancelled,
            JobError::Stopped(Cause::Flooded(_)) => {
                return IngestError::TooLarge(self.resources.settings().max_file_size);
            }
            JobError::Stopped(Cause::Storage(error)) => return io::Error::other(error).into(),
            JobError::Refused(reason) => ReaderFailure::Explained(reason),
            JobError::Stopped(Cause::TimedOut(limit)) => ReaderFailure::TimedOut { name, limit },
            JobError::Stopped(Cause::OutOfMemory(limit)) => ReaderFailure::OutOfMemory { name, limit },
            JobError::Stopped(Cause::Crashed(crash)) => ReaderFailure::Damaged { name, how: crash.to_string() },
            other => {
                let how = other.to_string().lines().last().unwrap_or_default().to_owned();
                ReaderFailure::Damaged { name, how }
            }
        };
        IngestError::Unreadable(failure.to_string())
    }
}
