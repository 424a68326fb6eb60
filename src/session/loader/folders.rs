//! A folder or a glob as one context.

use std::collections::HashMap;
use std::fs::Metadata;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::reuse::{FileIdentity, Reusable, ReusableFile};
use super::source::{Folder, Kind, Stamp, tree_for};
use super::{Load, LoadError, Loaded, shown_path};
use crate::config::values::Format;
use crate::ingest::Report;
use crate::ingest::folder::{FileRead, Reader};
use crate::session::Error;
use crate::text::Text;
use crate::workspace::walk::Tree;
use crate::workspace::watch::Watch;

impl Load<'_> {
    pub(super) fn folder(&self, tree: Tree, path: PathBuf) -> Result<Loaded, Error> {
        let tree = tree_for(self.options.version, tree);
        let listing = tree.list(self.task).ok_or(Error::Cancelled)?;
        let watch = Watch::new(&listing.folders);
        let extractor = self.extractor(Some(&path));
        let mut ingester = self.ingester(&extractor);
        ingester.takes_credentials = tree.takes_credentials;

        let earlier = self.earlier_load_of(&path).map(|(snapshot, source)| (&snapshot.text, &source.reusable));
        let reuse = |file: &Path, now: &Metadata| {
            let (text, reusable) = earlier?;
            reusable.file(text, file, || tree.label(file), now)
        };
        let mut builder = self.resources.spool().builder();
        let mut added = Vec::new();
        let add = |file: &PathBuf, (text, format): (Text, Format)| {
            let first = builder.files();
            ingester.push(&mut builder, &tree.label(file), &text, format)?;
            added.push((file.clone(), first..builder.files()));
            Ok(())
        };
        let reader = Reader { tree: &tree, ingester: &ingester };
        let (report, reads) = reader.each_reusing(&listing, &reuse, |text, format| (text, format), add)?;

        let text = builder.finish()?;
        let notices = Report { ignored: listing.count_ignored(), ..report }.notices();
        if text.sections().is_empty() {
            return Err(LoadError::NoTextFile { path: shown_path(&self.settings, &path), notices }.into());
        }
        let stamps: Vec<_> = reads.iter().map(|read| read.metadata.as_ref().map(Stamp::of)).collect();
        let reusable = self.reusable_files(&listing.files, reads, added);
        let folder = Folder::new(tree, listing.files.into_iter().zip(stamps).collect(), watch);
        let source = self.source(path, Kind::Folder(Box::new(folder)), reusable);
        Ok(Loaded { snapshot: self.snapshot(Arc::new(text), Format::Mixed, Some(source)), notices })
    }

    /// `added` has, in the order of `paths`, each file that gave text and the numbers that it got in the context.
    fn reusable_files(&self, paths: &[PathBuf], reads: Vec<FileRead>, added: Vec<(PathBuf, Range<usize>)>) -> Reusable {
        let mut added = added.into_iter().peekable();
        let mut reusable = HashMap::new();
        for (path, read) in paths.iter().zip(reads) {
            if let Some((path, files)) = added.next_if(|(added, _)| added.as_os_str() == path.as_os_str())
                && let Some(remarks) = read.remarks
                && let Some(identity) =
                    read.metadata.and_then(|metadata| FileIdentity::settled(&metadata, self.started))
            {
                reusable.insert(path, ReusableFile { identity, files, remarks });
            }
        }
        Reusable::Files(reusable)
    }
}
