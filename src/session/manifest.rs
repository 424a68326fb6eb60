//! A list of the workspace's files, without their contents, as a context.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::source::{Kind, Source};
use super::{Error, LoadOptions, Loaded, Origin, Session, Snapshot};
use crate::ingest::profile::language;
use crate::ingest::{ReaderVersion, Report};
use crate::task::Task;
use crate::wording::grouped;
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

impl Source {
    pub(super) fn of_manifest(manifest: Manifest, root: &Path) -> Self {
        // No file has this path, so only another manifest counts as the same data.
        let (path, shown) = (root.join("\0manifest"), format!("{} files", manifest.file_count));
        Self {
            path,
            shown,
            kind: Kind::Manifest(manifest),
            encoding: None,
            format: Default::default(),
            version: ReaderVersion::Current,
            is_read: false,
        }
    }
}

impl Session {
    pub fn load_manifest(&self, asked: Manifest, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let settings = self.settings();
        let (mut files, mut roots) = (IndexMap::new(), Vec::new());
        let mut notices = Vec::new();
        for root in &asked.roots {
            let mut tree = workspace::tree(&settings, root, Some(NOT_SOURCE)).map_err(|error| match error {
                PathError::NotFound(path) => Error::Refused(format!("Path not found: '{}'.", path.display())),
                other => other.into(),
            })?;
            tree.wants_hidden |= asked.include_hidden;
            tree.takes_hidden_in_work_trees = false;
            let listing = tree.list(task).ok_or(Error::Cancelled)?;
            notices.extend(Report::of_walk(&listing).notices());
            files.extend(listing.files.into_iter().map(|file| (tree.path_of(&file), file)));
            roots.push(
                workspace::check(&settings, root)?
                    .named
                    .components()
                    .collect::<PathBuf>()
                    .to_string_lossy()
                    .into_owned()
                    .into(),
            );
        }
        let mut languages = IndexMap::<String, usize>::new();
        files.keys().for_each(|path| *languages.entry(language(path).to_lowercase()).or_default() += 1);
        languages.sort_by(|_, a, _, b| b.cmp(a));
        let (total, shown) = (files.len(), files.len().min(asked.max_files));
        let mut text = format!(
            "Workspace root: {}\nFiles: {}, of which {} are listed\n\nLanguages:\n",
            settings.root.path.display(),
            grouped(total),
            grouped(shown)
        );
        languages.iter().for_each(|(language, count)| _ = writeln!(text, "- {language}: {count}"));
        text += "\nFile listing:\n";
        for (path, file) in files.iter().take(shown) {
            let bytes = std::fs::symlink_metadata(file).map_or(0, |found| found.len());
            let _ =
                writeln!(text, "- {} | {} | {bytes} bytes", path.replace('\n', "\\n"), language(path).to_lowercase());
        }
        if shown < total {
            notices.push(format!("Only {} of {} files are listed; raise max_files.", grouped(shown), grouped(total)));
        }
        let manifest = Manifest { roots, file_count: shown, truncated: shown < total, ..asked };
        let source = Some(Arc::new(Source::of_manifest(manifest, &settings.root.path)));
        let snapshot = Snapshot::plain(Arc::new(self.store().join([text.as_str()])?), options.base, Origin::Loaded);
        self.install(options.id, Snapshot { source, ..snapshot }, notices)
    }
}
