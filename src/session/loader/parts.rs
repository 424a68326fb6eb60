//! Several inputs as the files of one context. If any cannot be read, none is loaded.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Input, Load, Loaded};
use crate::config::values::Format;
use crate::ingest::unique_name;
use crate::remote::Blob;
use crate::session::{Error, Snapshot};

impl Load<'_> {
    pub(super) fn parts(&self, parts: Vec<(String, Input<'_>)>) -> Result<Loaded, Error> {
        self.join(parts.into_iter().map(|(name, input)| Ok((name, self.read(input)?))))
    }

    /// One blob is loaded as its file would be.
    pub(super) fn blobs(&self, blobs: &[Blob]) -> Result<Loaded, Error> {
        let extractor = self.extractor(None);
        let ingester = self.ingester(&extractor);
        let read = |blob: &Blob| self.stream(blob.bytes.as_slice(), &blob.name, &ingester);
        if let [only] = blobs {
            return read(only);
        }
        let mut names = HashSet::new();
        self.join((1..).zip(blobs).map(|(number, blob)| Ok((unique_name(&mut names, &blob.name, number), read(blob)?))))
    }

    fn join(&self, parts: impl Iterator<Item = Result<(String, Loaded), Error>>) -> Result<Loaded, Error> {
        let mut builder = self.resources.spool().builder();
        let mut notices = Vec::new();
        for part in parts {
            let (name, loaded) = part?;
            notices.extend(loaded.notices.iter().map(|notice| format!("{name}: {notice}")));
            let Snapshot { text, format, source, .. } = loaded.snapshot;
            self.check_size(builder.len() + text.len())?;
            // The files of a folder have their whole paths already.
            let is_folder = source.is_some_and(|source| source.stamp().is_none());
            builder.push_file(if is_folder { "" } else { &name }, &text, format)?;
        }
        Ok(Loaded { snapshot: self.snapshot(Arc::new(builder.finish()?), Format::Mixed, None), notices })
    }
}
