//! Reading and writing one file.

use std::io::Write;
use std::path::Path;

use super::{ActionError, permit_write};
use crate::config::Settings;
use crate::config::values::Format;
use crate::ingest::{self, IngestError, Ingested, WholeFile};
use crate::task::Task;
use crate::text::Spool;
use crate::workspace::{self, PathError, Writing};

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
        IngestError::TooLarge(limit) => ActionError::TooLargeToRead { limit: limit as usize },
        IngestError::NotText(kind) | IngestError::Packed(kind) => ActionError::NotText(kind),
        other => other.into(),
    })
}

pub fn write(settings: &Settings, path: &Path, content: &str, append: bool) -> Result<(), ActionError> {
    if content.len() as u64 > settings.max_write_bytes {
        return Err(ActionError::TooLargeToWrite { bytes: content.len(), limit: settings.max_write_bytes as usize });
    }
    let file = workspace::check(settings, path)?;
    let _permit = permit_write(settings, &file)?;
    if append {
        file.append(content.as_bytes())?;
    } else {
        file.write_with(Writing::Replacing, |file| file.write_all(content.as_bytes()))?;
    }
    Ok(())
}
