//! Reading and writing one file.

use std::path::Path;

use super::ActionError;
use crate::config::Settings;
use crate::config::values::Format;
use crate::ingest::{self, IngestError, Ingested, WholeFile};
use crate::task::Task;
use crate::text::Spool;
use crate::wording::grouped;
use crate::workspace::{self, PathError};

pub fn read(
    settings: &Settings,
    path: &Path,
    encoding: Option<&str>,
    format: Format,
    spool: &Spool,
    task: &Task,
) -> Result<Ingested, ActionError> {
    let file = workspace::check(settings, path)?.open()?;
    let metadata = file.metadata().map_err(|error| PathError::opening(path, error))?;
    let expected_bytes = Some(metadata.len());
    let options = ingest::Options { encoding, format, max_bytes: settings.max_read_bytes, expected_bytes };
    ingest::read(WholeFile::new(file, &metadata), &options, spool, task).map_err(|error| match error {
        IngestError::TooLarge(limit) => ActionError::Refused(format!(
            "File too large to read: it is over {} bytes (--max-read-bytes). Use load_file, then search or peek.",
            grouped(limit as usize)
        )),
        IngestError::NotText(kind) | IngestError::Packed(kind) => ActionError::Refused(format!(
            "This is {kind}, and read_file shows only text. For a document or an archive, use load_file."
        )),
        other => other.into(),
    })
}

pub fn write(settings: &Settings, path: &Path, content: &str, append: bool) -> Result<(), ActionError> {
    if content.len() as u64 > settings.max_write_bytes {
        let (size, limit) = (grouped(content.len()), grouped(settings.max_write_bytes as usize));
        return Err(ActionError::Refused(format!(
            "Content too large to write: {size} bytes is over {limit} (--max-write-bytes). Nothing was written."
        )));
    }
    let file = workspace::check(settings, path)?;
    let _permit = super::permit_write(settings, &file)?;
    if append {
        file.append(content.as_bytes())?;
    } else {
        file.write_with(workspace::Writing::Replacing, |file| std::io::Write::write_all(file, content.as_bytes()))?;
    }
    Ok(())
}
