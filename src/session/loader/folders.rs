//! A folder or a glob as one context.

use std::path::PathBuf;
use std::sync::Arc;

use super::source::{Folder, Kind, Stamp, tree_for};
use super::{Load, LoadError, Loaded, shown_path};
use crate::config::values::Format;
use crate::ingest::Report;
use crate::ingest::folder::Reader;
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
        let mut builder = self.resources.spool().builder();
        let add = |file: &PathBuf, (text, format): (Text, Format)| {
            ingester.push(&mut builder, &tree.label(file), &text, format)
        };
        let (report, stood) =
            Reader { tree: &tree, loader: &ingester }.each(&listing, |text, format| (text, format), add)?;
        let text = builder.finish()?;
        let notices = Report { ignored: listing.count_ignored(), ..report }.notices();
        if text.sections().is_empty() {
            return Err(LoadError::NoTextFile { path: shown_path(&self.settings, &path), notices }.into());
        }
        let stamps = stood.iter().map(|metadata| metadata.as_ref().map(Stamp::of));
        let folder = Folder::new(tree, listing.files.into_iter().zip(stamps).collect(), watch);
        let source = self.source(path, Kind::Folder(Box::new(folder)));
        Ok(Loaded { snapshot: self.snapshot(Arc::new(text), Format::Mixed, Some(source)), notices })
    }
}
