//! Reading the files of a tree in parallel. One that cannot be read is noted, and fails nothing.

use std::fs::Metadata;
use std::io;
use std::path::PathBuf;

use super::{IngestError, Ingested, Options};
use crate::task::Task;
use crate::text::{Store, Text, parallel};
use crate::wording::{counted, grouped, listed};
use crate::workspace::walk::{Listing, Tree};

/// A larger file is streamed when its turn comes, instead of waiting in memory.
const SMALL_BYTES: u64 = 2 << 20;
const FILES_PER_BATCH: usize = 16;

pub struct Reader<'a> {
    pub tree: &'a Tree,
    pub options: &'a Options<'a>,
    pub store: &'a Store,
    pub task: &'a Task,
}

/// What became of the files that did not give clean text.
#[derive(Default)]
pub struct Report {
    pub binary: usize,
    pub unreadable: Vec<String>,
    pub replaced: Vec<String>,
    /// For each file in turn, how it stood when it was opened.
    pub metadata: Vec<Option<Metadata>>,
}

type Read<T> = (Option<Metadata>, Result<(T, Option<usize>), IngestError>);

impl Reader<'_> {
    /// Calls `digest` on each file's text, on any thread, and then `take` with its label, in order.
    pub fn each<T: Send>(
        &self,
        files: &[PathBuf],
        digest: impl Fn(Text) -> T + Sync,
        mut take: impl FnMut(&PathBuf, T) -> Result<(), IngestError>,
    ) -> Result<Report, IngestError> {
        self.options.encoding()?;
        let batches: Vec<&[PathBuf]> = files.chunks(FILES_PER_BATCH).collect();
        let read_small =
            |batch: &&[PathBuf]| batch.iter().map(|file| self.read(file, SMALL_BYTES, &digest)).collect::<Vec<_>>();
        parallel::ordered(&batches, read_small, |results| {
            let mut report = Report::default();
            for (file, small) in files.iter().zip(results.flatten()) {
                let Some((metadata, read)) = small.or_else(|| self.read(file, u64::MAX, &digest)) else { continue };
                report.metadata.push(metadata);
                match read {
                    Ok((digested, replaced)) => {
                        report.replaced.extend(replaced.map(|line| format!("{}:{}", self.tree.label(file), line + 1)));
                        take(file, digested)?;
                    }
                    Err(IngestError::NotText(_)) => report.binary += 1,
                    Err(IngestError::Io(error)) if error.kind() != io::ErrorKind::StorageFull => {
                        // Without a system error, the guard stopped it, and even its name is from outside.
                        let name = error.raw_os_error().map_or("a path that moved".into(), |_| self.tree.label(file));
                        report.unreadable.push(format!("{name} ({})", error.kind()));
                    }
                    Err(error) => return Err(error),
                }
                if self.task.is_cancelled() {
                    return Err(IngestError::Cancelled);
                }
            }
            Ok(report)
        })
    }

    /// `None` if the file is larger than `limit`.
    fn read<T>(&self, path: &std::path::Path, limit: u64, digest: &impl Fn(Text) -> T) -> Option<Read<T>> {
        let (metadata, file) = match self.tree.open(path).and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, _)) if metadata.len() > limit => return None,
            Ok(opened) => opened,
            Err(error) => return Some((std::fs::symlink_metadata(path).ok(), Err(error.into()))),
        };
        let ingested = match metadata.len() <= SMALL_BYTES {
            true => super::read_small(file, metadata.len() as usize, self.options),
            false => super::read(file, self.options, self.store, self.task),
        };
        let digested = ingested.map(|Ingested { text, replaced }| (digest(text), replaced.map(|(line, _)| line)));
        Some((Some(metadata), digested))
    }
}

impl Report {
    /// What was left out or changed, in words. `ignored` is what `.gitignore` left out.
    pub fn notices(&self, listing: &Listing, ignored: usize) -> Vec<String> {
        let kinds = [
            (self.binary, "binary"),
            (listing.hidden, "hidden"),
            (ignored, "ignored by .gitignore"),
            (listing.special, "symlinks or special files"),
        ];
        let skipped: Vec<String> = kinds
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, kind)| format!("{} {kind}", grouped(*count)))
            .collect();
        let unreadable = [&self.unreadable[..], &listing.problems].concat();
        let replaced = || {
            let (files, first) =
                (counted(self.replaced.len(), "file"), listed(&self.replaced[..self.replaced.len().min(3)]));
            format!(
                "Bytes that are not valid text were replaced in {files}, first at {first}. Load such a file alone, with its encoding."
            )
        };
        [
            (!skipped.is_empty()).then(|| format!("Skipped: {}.", skipped.join(", "))),
            (!unreadable.is_empty()).then(|| format!("Could not read: {}.", listed(&unreadable))),
            (!self.replaced.is_empty()).then(replaced),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
