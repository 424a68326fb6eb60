//! A list of the workspace's files, without their contents, as a context.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::reuse::Reusable;
use super::source::{Kind, Source};
use super::{Load, LoadError, Loaded};
use crate::analysis::profile::language;
use crate::config::values::Format;
use crate::ingest::{ReaderVersion, Report};
use crate::session::Error;
use crate::wording::grouped;
use crate::workspace::walk::Tree;
use crate::workspace::{self, PathError};

/// Left out even where no `.gitignore` says so.
const NOT_SOURCE: &str = "!{node_modules,__pycache__,venv,.venv,target,dist,build,.hg,.svn}/";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub roots: Vec<PathBuf>,
    pub max_files: usize,
    pub include_hidden: bool,
    pub file_count: usize,
    pub truncated: bool,
}

#[derive(derive_more::Display)]
#[display("Only {} of {} files are listed; raise max_files.", grouped(*listed), grouped(*total))]
struct TruncationNotice {
    listed: usize,
    total: usize,
}

impl Source {
    pub(super) fn of_manifest(manifest: Manifest, root: &Path) -> Self {
        Self {
            // No file has this path, so only another manifest counts as the same data.
            path: root.join("\0manifest"),
            shown: format!("{} files", manifest.file_count),
            kind: Kind::Manifest(manifest),
            encoding: None,
            format: Format::default(),
            version: ReaderVersion::Current,
            is_read: false,
            reusable: Reusable::Nothing,
        }
    }
}

impl Load<'_> {
    pub(super) fn manifest(&self, asked: Manifest) -> Result<Loaded, Error> {
        let mut files = IndexMap::new();
        let mut roots = Vec::new();
        let mut notices = Vec::new();
        for root in &asked.roots {
            let tree = self.source_tree(root, asked.include_hidden)?;
            let listing = tree.list(self.task).ok_or(Error::Cancelled)?;
            notices.extend(Report::of_walk(&listing).notices());
            files.extend(listing.files.into_iter().map(|file| (tree.path_of(&file), file)));
            let absolute: PathBuf = workspace::check(&self.settings, root)?.named.components().collect();
            // It is saved as JSON, which takes only UTF-8.
            roots.push(absolute.to_string_lossy().into_owned().into());
        }
        let listed = files.len().min(asked.max_files);
        let truncated = listed < files.len();
        if truncated {
            notices.push(TruncationNotice { listed, total: files.len() }.to_string());
        }
        let root = &self.settings.root.path;
        let text = self.resources.spool().join([describe(root, &files, listed).as_str()])?;
        let source = Source::of_manifest(Manifest { roots, file_count: listed, truncated, ..asked }, root);
        Ok(Loaded { snapshot: self.snapshot(Arc::new(text), Format::Text, Some(source)), notices })
    }

    fn source_tree(&self, root: &Path, include_hidden: bool) -> Result<Tree, Error> {
        let mut tree = match workspace::tree(&self.settings, root, Some(NOT_SOURCE)) {
            Err(PathError::NotFound(path)) => return Err(LoadError::NoManifestRoot(path).into()),
            tree => tree?,
        };
        tree.wants_hidden |= include_hidden;
        tree.takes_hidden_in_work_trees = false;
        Ok(tree)
    }
}

/// `files` has the absolute path for each path that is shown.
fn describe(root: &Path, files: &IndexMap<String, PathBuf>, listed: usize) -> String {
    let mut languages = IndexMap::<String, usize>::new();
    for path in files.keys() {
        *languages.entry(language(path).to_lowercase()).or_default() += 1;
    }
    languages.sort_by(|_, a, _, b| b.cmp(a));

    let mut text = format!("Workspace root: {}\n", root.display());
    let _ = writeln!(text, "Files: {}, of which {} are listed", grouped(files.len()), grouped(listed));
    text += "\nLanguages:\n";
    for (language, count) in &languages {
        let _ = writeln!(text, "- {language}: {count}");
    }
    text += "\nFile listing:\n";
    for (path, file) in files.iter().take(listed) {
        let bytes = std::fs::symlink_metadata(file).map_or(0, |found| found.len());
        let _ = writeln!(text, "- {} | {} | {bytes} bytes", path.replace('\n', "\\n"), language(path).to_lowercase());
    }
    text
}
