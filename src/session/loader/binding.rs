//! A context's `Source` as JSON, and finding the source again from that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::reuse::Reusable;
use super::source::{Change, Folder, Kind, Source, Stamp, tree_for};
use super::{Loader, shown_path};
use crate::config::Settings;
use crate::config::values::Format;
use crate::ingest::ReaderVersion;
use crate::session::Error;
use crate::task::Task;
use crate::workspace::{self, PathError};

#[derive(derive_more::Display)]
#[display("Its file is outside the workspace, so changes to that go unnoticed.")]
struct OutsideWorkspace;

impl Source {
    pub fn binding(&self, root: &Path) -> Value {
        let mut binding = match &self.kind {
            Kind::Manifest(manifest) => json!(manifest),
            _ => json!({
                "path": self.path.to_string_lossy(),
                "display_path": self.shown,
                "encoding": self.encoding,
                "format": self.format,
            }),
        };
        match &self.kind {
            Kind::File(stamp) => {
                binding["size_bytes"] = stamp.bytes.into();
                binding["mtime_ns"] = stamp.modified.into();
            }
            Kind::Folder(folder) => binding["digest"] = folder.digest().into(),
            Kind::Manifest(_) | Kind::Stale { .. } => {}
        }
        binding["kind"] = self.kind_name().into();
        binding["workspace_root"] = root.to_string_lossy().into();
        binding["reader_version"] = (self.version as u8).into();
        binding
    }

    pub(in crate::session) fn version_in(binding: &Value) -> ReaderVersion {
        if binding["reader_version"] == ReaderVersion::Current as u8 {
            ReaderVersion::Current
        } else {
            ReaderVersion::First
        }
    }

    /// The encoding and the format that the load was given.
    pub(in crate::session) fn reading_in(binding: &Value) -> (Option<String>, Format) {
        let encoding = binding["encoding"].as_str().map(str::to_owned);
        (encoding, serde_json::from_value(binding["format"].clone()).unwrap_or_default())
    }

    /// Whether its files have the sizes and times that `binding` has.
    pub(in crate::session) fn has_stamps_of(&self, binding: &Value) -> bool {
        match &self.kind {
            Kind::File(stamp) => binding["size_bytes"] == stamp.bytes && binding["mtime_ns"] == stamp.modified,
            Kind::Folder(folder) => binding["digest"] == folder.digest(),
            Kind::Manifest(_) | Kind::Stale { .. } => false,
        }
    }

    /// One that a saved context cannot be read from any more.
    pub(in crate::session) fn lost(path: &Path, shown: String, binding: &Value, why: &Error) -> Self {
        let change = match why {
            Error::Path(PathError::NotFound(_)) => Change::Vanished,
            other => Change::Unreadable(other.to_string()),
        };
        let kind = Kind::Stale { is_folder: binding["kind"] == "folder", change };
        Self { is_read: true, ..Self::from_binding(path, shown, binding, kind) }
    }

    pub(in crate::session) fn is_lost(&self) -> bool {
        self.is_read && matches!(self.kind, Kind::Stale { .. })
    }

    fn from_binding(path: &Path, shown: String, binding: &Value, kind: Kind) -> Self {
        let (encoding, format) = Self::reading_in(binding);
        let version = Self::version_in(binding);
        Self {
            path: path.to_owned(),
            shown,
            kind,
            encoding,
            format,
            version,
            is_read: false,
            reusable: Reusable::Nothing,
        }
    }
}

impl Loader {
    /// The source of a text that was saved whole, or else a notice of why it has none.
    /// It looks at no path that the guard would refuse.
    pub(in crate::session) fn rebind(&self, binding: &Value, task: &Task) -> (Option<Arc<Source>>, Option<String>) {
        let settings = self.resources.settings();
        if binding["kind"] == "manifest"
            && let Ok(manifest) = serde_json::from_value(binding.clone())
        {
            return (Some(Arc::new(Source::of_manifest(manifest, &settings.root.path))), None);
        }
        let Some(path) = binding["path"].as_str().map(PathBuf::from).filter(|path| path.is_absolute()) else {
            return (None, None);
        };
        if workspace::check(&settings, &path).is_err() {
            return (None, Some(OutsideWorkspace.to_string()));
        }
        let is_folder = binding["kind"] == "folder";
        let as_saved = if is_folder { unchanged_folder(&settings, &path, binding, task) } else { saved_file(binding) };
        let kind = as_saved.unwrap_or(Kind::Stale { is_folder, change: Change::Changed });
        (Some(Arc::new(Source::from_binding(&path, shown_path(&settings, &path), binding, kind))), None)
    }
}

fn saved_file(binding: &Value) -> Option<Kind> {
    let stamp = Stamp {
        bytes: binding["size_bytes"].as_u64()?,
        modified: binding["mtime_ns"].as_i64()?,
        inode: None,
        created: None,
    };
    Some(Kind::File(stamp))
}

fn unchanged_folder(settings: &Settings, path: &Path, binding: &Value, task: &Task) -> Option<Kind> {
    let tree = tree_for(Source::version_in(binding), workspace::tree(settings, path, None).ok()?);
    let folder = Folder::as_it_is(tree, task)?;
    (binding["digest"] == folder.digest()).then(|| Kind::Folder(Box::new(folder)))
}
