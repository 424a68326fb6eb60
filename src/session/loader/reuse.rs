//! Sparing a second load the files that have not changed since the first.

use std::collections::HashMap;
use std::fs::Metadata;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::source::Stamp;
use crate::ingest::Ingested;
use crate::ingest::folder::Remarks;
use crate::text::Text;

/// The coarsest clock of a file system. A file that was read sooner after a write may be written again unnoticed.
const TIMESTAMP_PRECISION: Duration = Duration::from_secs(2);

/// While a file has the same identity, it has the same bytes.
#[derive(PartialEq, Eq)]
pub struct FileIdentity {
    stamp: Stamp,
    device: u64,
    /// Unlike the time of modification, no program can set this one back.
    status_changed: (i64, i64),
}

impl FileIdentity {
    /// `None` if the file was too fresh at `read_at` for its times to vouch for it.
    pub fn settled(metadata: &Metadata, read_at: SystemTime) -> Option<Self> {
        let changed =
            UNIX_EPOCH + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let is_settled = read_at.duration_since(changed).is_ok_and(|age| age > TIMESTAMP_PRECISION);
        // The files of /proc change without a trace, and have no blocks.
        (is_settled && metadata.blocks() > 0).then(|| Self::of(metadata))
    }

    pub fn describes(&self, metadata: &Metadata) -> bool {
        *self == Self::of(metadata)
    }

    fn of(metadata: &Metadata) -> Self {
        Self {
            stamp: Stamp::of(metadata),
            device: metadata.dev(),
            status_changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// What a second load can take from the first.
pub enum Reusable {
    Nothing,
    /// A context that is one file, with the notices of its load.
    Whole {
        identity: FileIdentity,
        notices: Vec<String>,
    },
    Files(HashMap<PathBuf, ReusableFile>),
}

pub struct ReusableFile {
    pub identity: FileIdentity,
    /// The numbers of the context's files that it became. An archive becomes several.
    pub files: Range<usize>,
    pub remarks: Box<Remarks>,
}

impl Reusable {
    /// What the file at `path` gave before. `label` is its name in `text`.
    pub fn file(
        &self,
        text: &Arc<Text>,
        path: &Path,
        label: impl FnOnce() -> String,
        now: &Metadata,
    ) -> Option<Ingested> {
        let Self::Files(files) = self else { return None };
        let file = files.get(path).filter(|file| file.identity.describes(now))?;
        Some(file.remarks.with_text(text.added_as(&label(), file.files.clone())))
    }
}
