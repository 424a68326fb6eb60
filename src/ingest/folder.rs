//! Reading the files of a tree in parallel. One that cannot be read is noted, and fails nothing.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{IngestError, Ingested, Ingester, Report, SMALL_BYTES, WholeFile};
use crate::config::values::Format;
use crate::text::{Text, parallel};
use crate::wording::grouped;
use crate::workspace::walk::{Listing, Tree};

const FILES_PER_BATCH: usize = 16;
const MOST_WAITING_BYTES: u64 = 96 << 20;

pub struct Reader<'a> {
    pub tree: &'a Tree,
    pub loader: &'a Ingester<'a>,
}

type Read<T> = (Option<Metadata>, Result<(T, Option<(usize, &'static str)>, Report), IngestError>);

impl Reader<'_> {
    /// Calls `digest` on each file's text, on any thread, and then `take` with its path, in order.
    /// With the report comes, for each file in turn, how it stood when it was opened.
    pub fn each<T: Send>(
        &self,
        listing: &Listing,
        digest: impl Fn(Text, Format) -> T + Sync,
        mut take: impl FnMut(&PathBuf, T) -> Result<(), IngestError>,
    ) -> Result<(Report, Vec<Option<Metadata>>), IngestError> {
        let (files, task) = (&listing.files, self.loader.task);
        self.loader.options.encoding()?;
        let batches: Vec<&[PathBuf]> = files.chunks(FILES_PER_BATCH).collect();
        // A larger file is streamed when its turn comes, instead of waiting in memory.
        let waiting = AtomicU64::new(0);
        let bytes = |read: &Option<Read<T>>| read.as_ref().and_then(|read| read.0.as_ref()).map_or(0, Metadata::len);
        let read_small = |file: &PathBuf| {
            let room = MOST_WAITING_BYTES.saturating_sub(waiting.load(Ordering::Relaxed));
            let read = self.read(file, SMALL_BYTES.min(room), &digest);
            waiting.fetch_add(bytes(&read), Ordering::Relaxed);
            read
        };
        let read_small = |batch: &&[PathBuf]| batch.iter().map(read_small).collect::<Vec<_>>();
        parallel::ordered(&batches, read_small, |results| {
            let mut report = Report::of_walk(listing);
            let mut stood = Vec::new();
            for (file, small) in files.iter().zip(results.flatten()) {
                waiting.fetch_sub(bytes(&small), Ordering::Relaxed);
                let Some((metadata, read)) = small.or_else(|| self.read(file, u64::MAX, &digest)) else { continue };
                let is_stopped_by_guard = metadata.is_none()
                    || matches!(&read, Err(IngestError::Io(error)) if error.kind() == std::io::ErrorKind::PermissionDenied && error.raw_os_error().is_none());
                stood.push(metadata);
                match read {
                    Ok((digested, replaced, inner)) => {
                        report.absorb(&self.tree.label(file), replaced, inner);
                        take(file, digested)?;
                    }
                    // Even its name may be from outside.
                    Err(_) if is_stopped_by_guard => report.unreadable.push("a path that moved".into()),
                    Err(error) => drop(report.admit(&self.tree.label(file), Err(error))?),
                }
                if stood.len() % FILES_PER_BATCH == 1 {
                    let status = format!("read {} of {} files", grouped(stood.len()), grouped(files.len()));
                    task.advance(status, stood.len() as u64, files.len() as u64);
                }
                if task.is_cancelled() {
                    return Err(IngestError::Cancelled);
                }
            }
            Ok((report, stood))
        })
    }

    /// `None` if the file is larger than `limit`.
    fn read<T>(&self, path: &Path, limit: u64, digest: &impl Fn(Text, Format) -> T) -> Option<Read<T>> {
        let (metadata, file) = match self.tree.open(path).and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, _)) if metadata.len() > limit => return None,
            Ok(opened) => opened,
            Err(error) => return Some((std::fs::symlink_metadata(path).ok(), Err(error.into()))),
        };
        let mut file = WholeFile::new(file, &metadata);
        let ingested = self.loader.member(&path.to_string_lossy(), &mut file, metadata.len(), 0);
        let digested =
            ingested.map(|Ingested { text, format, replaced, report }| (digest(text, format), replaced, report));
        Some((Some(metadata), digested))
    }
}
