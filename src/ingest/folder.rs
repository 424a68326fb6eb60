//! Reading the files of a tree in parallel. One that cannot be read is noted, and fails nothing.
//!
//! A [`Reader`] hands over each file's text in order, and gives a [`FileRead`] for each. With those, a later load can
//! spare the files that are costly to read and have not changed.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{IngestError, Ingested, Ingester, Report, SMALL_BYTES, WholeFile};
use crate::config::values::Format;
use crate::text::{Text, parallel};
use crate::wording::grouped;
use crate::workspace::walk::{Listing, Tree};

const FILES_PER_BATCH: usize = 16;
/// Of the files that have been read ahead of their turn.
const MOST_WAITING_BYTES: u64 = 96 << 20;

pub struct Reader<'a> {
    pub tree: &'a Tree,
    pub ingester: &'a Ingester<'a>,
}

/// Gives what an earlier load made of a file, if the file has not changed since.
pub type Reuse<'a> = &'a (dyn Fn(&Path, &Metadata) -> Option<Ingested> + Sync);

pub struct FileRead {
    /// How the file stood when it was opened.
    pub metadata: Option<Metadata>,
    /// Only for a file that is worth reusing: a document, an archive, or a large file.
    pub remarks: Option<Box<Remarks>>,
}

/// All of an `Ingested` but its text.
#[derive(Clone)]
pub struct Remarks {
    format: Format,
    replaced: Option<(usize, &'static str)>,
    report: Report,
}

impl Remarks {
    pub fn with_text(&self, text: Text) -> Ingested {
        Ingested { text, format: self.format, replaced: self.replaced, report: self.report.clone() }
    }
}

/// A file that has been read, perhaps ahead of its turn.
struct Digested<T> {
    metadata: Option<Metadata>,
    result: Result<(T, Remarks), IngestError>,
}

impl<T> Digested<T> {
    fn bytes(&self) -> u64 {
        self.metadata.as_ref().map_or(0, Metadata::len)
    }

    /// A folder on its path was swapped for a link after the walk. So even its name may be from outside.
    fn was_stopped_by_guard(&self) -> bool {
        let is_from_guard =
            |error: &io::Error| error.kind() == io::ErrorKind::PermissionDenied && error.raw_os_error().is_none();
        self.metadata.is_none() || matches!(&self.result, Err(IngestError::Io(error)) if is_from_guard(error))
    }
}

impl Reader<'_> {
    /// Calls `digest` on each file's text, on any thread, and then `take` with its path, in order.
    pub fn each<T: Send>(
        &self,
        listing: &Listing,
        digest: impl Fn(Text, Format) -> T + Sync,
        take: impl FnMut(&PathBuf, T) -> Result<(), IngestError>,
    ) -> Result<(Report, Vec<FileRead>), IngestError> {
        self.each_reusing(listing, &|_, _| None, digest, take)
    }

    pub fn each_reusing<T: Send>(
        &self,
        listing: &Listing,
        reuse: Reuse<'_>,
        digest: impl Fn(Text, Format) -> T + Sync,
        mut take: impl FnMut(&PathBuf, T) -> Result<(), IngestError>,
    ) -> Result<(Report, Vec<FileRead>), IngestError> {
        self.ingester.options.encoding()?;
        let waiting_bytes = AtomicU64::new(0);
        // A larger file is streamed when its turn comes, instead of waiting in memory.
        let read_ahead = |file: &PathBuf| {
            let room = MOST_WAITING_BYTES.saturating_sub(waiting_bytes.load(Ordering::Relaxed));
            let digested = self.read(file, SMALL_BYTES.min(room), reuse, &digest)?;
            waiting_bytes.fetch_add(digested.bytes(), Ordering::Relaxed);
            Some(digested)
        };
        let batches = self.batches(&listing.files);
        let read_batch = |batch: &&[PathBuf]| batch.iter().map(read_ahead).collect::<Vec<_>>();
        parallel::ordered_on(batches.len(), &batches, read_batch, |batches| {
            let mut report = Report::of_walk(listing);
            let mut reads = Vec::with_capacity(listing.files.len());
            for (file, early) in listing.files.iter().zip(batches.flatten()) {
                waiting_bytes.fetch_sub(early.as_ref().map_or(0, Digested::bytes), Ordering::Relaxed);
                let digested = early.or_else(|| self.read(file, u64::MAX, reuse, &digest));
                let digested = digested.expect("no file is over the largest limit");
                reads.push(self.hand_over(file, digested, &mut report, &mut take)?);
                self.report_progress(reads.len(), listing.files.len())?;
            }
            Ok((report, reads))
        })
    }

    /// A document or an archive takes longer than a batch of plain files, so it ends one.
    fn batches<'a>(&self, files: &'a [PathBuf]) -> Vec<&'a [PathBuf]> {
        let runs = files.split_inclusive(|file| self.ingester.opens(&file.to_string_lossy()));
        runs.flat_map(|run| run.chunks(FILES_PER_BATCH)).collect()
    }

    /// `None` if the file is larger than `limit`.
    fn read<T>(
        &self,
        path: &Path,
        limit: u64,
        reuse: Reuse<'_>,
        digest: &impl Fn(Text, Format) -> T,
    ) -> Option<Digested<T>> {
        let (metadata, file) = match self.tree.open(path).and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, _)) if metadata.len() > limit => return None,
            Ok(opened) => opened,
            Err(error) => {
                return Some(Digested { metadata: std::fs::symlink_metadata(path).ok(), result: Err(error.into()) });
            }
        };
        let ingested = match reuse(path, &metadata) {
            Some(ingested) => Ok(ingested),
            None => {
                self.ingester.member(&path.to_string_lossy(), &mut WholeFile::new(file, &metadata), metadata.len(), 0)
            }
        };
        let digest =
            |Ingested { text, format, replaced, report }| (digest(text, format), Remarks { format, replaced, report });
        Some(Digested { metadata: Some(metadata), result: ingested.map(digest) })
    }

    fn hand_over<T>(
        &self,
        file: &PathBuf,
        digested: Digested<T>,
        report: &mut Report,
        take: &mut impl FnMut(&PathBuf, T) -> Result<(), IngestError>,
    ) -> Result<FileRead, IngestError> {
        let was_stopped_by_guard = digested.was_stopped_by_guard();
        let is_large = digested.bytes() > SMALL_BYTES;
        let mut read = FileRead { metadata: digested.metadata, remarks: None };
        match digested.result {
            Ok((digest, remarks)) => {
                if is_large || self.ingester.opens(&file.to_string_lossy()) {
                    read.remarks = Some(Box::new(remarks.clone()));
                }
                report.absorb(&self.tree.label(file), remarks.replaced, remarks.report);
                take(file, digest)?;
            }
            Err(_) if was_stopped_by_guard => report.unreadable.push("a path that moved".into()),
            Err(error) => {
                report.admit(&self.tree.label(file), Err(error))?;
            }
        }
        Ok(read)
    }

    fn report_progress(&self, done: usize, total: usize) -> Result<(), IngestError> {
        let task = self.ingester.task;
        if done % FILES_PER_BATCH == 1 {
            task.advance(format!("read {} of {} files", grouped(done), grouped(total)), done as u64, total as u64);
        }
        if task.is_cancelled() { Err(IngestError::Cancelled) } else { Ok(()) }
    }
}
