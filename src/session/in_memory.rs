//! Loading files that arrived as bytes, such as those in a remote tool's result.

use std::collections::HashSet;
use std::sync::Arc;

use super::context::{Origin, Snapshot};
use super::extraction::InWorker;
use super::{Error, LoadOptions, Loaded, Session};
use crate::config::values::Format;
use crate::ingest::{IngestError, Loader, unique_name};
use crate::remote::Blob;
use crate::task::Task;

impl Session {
    /// One blob as `load_file` would load it, or several as the files of one context. If any
    /// cannot be read, the context stays as it was.
    pub fn load_blobs(&self, blobs: &[Blob], options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let extractor = InWorker { session: self, task };
        let loader = self.loader(options, None, &extractor);
        let (snapshot, notices) =
            read(&loader, blobs, options.base).map_err(|error| self.load_error(options, error))?;
        self.install(options.id, snapshot, notices)
    }
}

fn read(loader: &Loader<'_>, blobs: &[Blob], base: usize) -> Result<(Snapshot, Vec<String>), IngestError> {
    let snapshot = |text, format| Snapshot { format, ..Snapshot::plain(Arc::new(text), base, Origin::Loaded) };
    if let [only] = blobs {
        let ingested = loader.file(&only.name, &mut only.bytes.as_slice())?;
        let notices = ingested.notices(base);
        return Ok((snapshot(ingested.text, ingested.format), notices));
    }
    let mut builder = loader.store.builder();
    let mut names = HashSet::new();
    let mut notices = Vec::new();
    for (index, blob) in blobs.iter().enumerate() {
        let ingested = loader.file(&blob.name, &mut blob.bytes.as_slice())?;
        let name = unique_name(&mut names, &blob.name, index + 1);
        notices.extend(ingested.notices(base).iter().map(|notice| format!("{name}: {notice}")));
        loader.push(&mut builder, &name, &ingested.text, ingested.format)?;
    }
    Ok((snapshot(builder.finish()?, Format::Mixed), notices))
}
