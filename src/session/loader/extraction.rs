//! Reading a document in a job worker, where a parser can hang or crash without harm.

use std::path::Path;

use super::stored_text;
use crate::ingest::documents::Findings;
use crate::ingest::{Document, Extractor, IngestError, Source};
use crate::sandbox::protocol::{Action, Attachment, Rules};
use crate::sandbox::{Cause, Job, NoHost};
use crate::session::Resources;
use crate::task::Task;
use crate::text::Text;
use crate::wording::{clipped, size};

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
        let (settings, name) = (self.resources.settings(), kind.name());
        self.task.report(format!("reading a {name} file"));
        let job = Job {
            action: Action::Extract { document: kind },
            attachment: match source {
                Source::File(file) => Attachment::Descriptor(file.into()),
                Source::Text(text) => Attachment::Text(text),
            },
            rules: Rules { unrestricted: true, ..Rules::default() },
            timeout: Some(settings.extract_timeout),
            is_cancelled: &|| self.task.is_cancelled(),
        };
        let outcome = self.resources.jobs.run(&job, &mut NoHost).map_err(std::io::Error::other)?;
        let damaged = |why: &str| {
            format!("The {name} file is damaged: its reader failed ({}). Get a fresh copy.", clipped(why, 200))
        };
        let why = match outcome.failure.map(|failure| (failure.cause, failure.detail)) {
            None => {
                let findings = serde_json::from_str::<Findings>(outcome.stdout.as_str()).ok();
                match outcome.value.zip(findings).filter(|(text, findings)| findings.layout.fits(text)) {
                    Some((text, Findings { layout, notes })) => return Ok((text.with_layout(layout), notes)),
                    None => damaged("its result is garbled"),
                }
            }
            Some((Cause::Cancelled, _)) => return Err(IngestError::Cancelled),
            Some((Cause::Flooded(_), _)) => return Err(IngestError::TooLarge(settings.max_file_size)),
            Some((Cause::Storage(error), _)) => return Err(std::io::Error::other(error).into()),
            Some((Cause::Refused, detail)) => detail,
            Some((Cause::TimedOut(limit), _)) => {
                format!(
                    "Reading the {name} file took over {} s. Raise --extract-timeout, or split the file.",
                    limit.as_secs_f64()
                )
            }
            Some((Cause::OutOfMemory(limit), _)) => {
                format!(
                    "Reading the {name} file took over {} of memory. Raise --max-memory, or split the file.",
                    size(limit)
                )
            }
            Some((Cause::Crashed(how), _)) => damaged(&how),
            Some((_, detail)) => damaged(detail.lines().last().unwrap_or_default()),
        };
        Err(IngestError::Unreadable(why))
    }
}
