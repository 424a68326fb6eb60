//! A context's `Source` as JSON, and finding the source again from that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::source::{Folder, Kind, Source, Stamp, tree_for};
use super::{Context, Error, LoadOptions, Loaded, Session};
use crate::config::values::Format;
use crate::ingest::ReaderVersion;
use crate::task::Task;
use crate::workspace::{self, PathError};

impl Source {
    pub fn binding(&self, root: &Path) -> Value {
        let mut binding = match &self.kind {
            Kind::Manifest(manifest) => json!(manifest),
            _ => {
                json!({"path": self.path.to_string_lossy(), "display_path": self.shown, "encoding": self.encoding, "format": self.format})
            }
        };
        match &self.kind {
            Kind::File(stamp) => {
                (binding["size_bytes"], binding["mtime_ns"]) = (stamp.bytes.into(), stamp.modified.into())
            }
            Kind::Folder(folder) => binding["digest"] = folder.digest().into(),
            _ => {}
        }
        (binding["kind"], binding["workspace_root"]) = (self.kind_name().into(), root.to_string_lossy().into());
        binding["reader_version"] = (self.version as u8).into();
        binding
    }

    pub(super) fn version_in(binding: &Value) -> ReaderVersion {
        if binding["reader_version"] == ReaderVersion::Current as u8 {
            ReaderVersion::Current
        } else {
            ReaderVersion::First
        }
    }

    /// Whether its files have the sizes and times that `binding` has.
    pub(super) fn has_stamps_of(&self, binding: &Value) -> bool {
        match &self.kind {
            Kind::File(stamp) => binding["size_bytes"] == stamp.bytes && binding["mtime_ns"] == stamp.modified,
            Kind::Folder(folder) => binding["digest"] == folder.digest(),
            Kind::Manifest(_) | Kind::Stale { .. } => false,
        }
    }

    pub(super) fn reading_in(binding: &Value) -> (Option<String>, Format) {
        (
            binding["encoding"].as_str().map(str::to_owned),
            serde_json::from_value(binding["format"].clone()).unwrap_or_default(),
        )
    }

    fn from_binding(path: &Path, shown: String, binding: &Value, kind: Kind) -> Self {
        let (encoding, format) = Self::reading_in(binding);
        Self {
            path: path.to_owned(),
            shown,
            kind,
            encoding,
            format,
            version: Self::version_in(binding),
            is_read: false,
        }
    }

    /// One that a kept context cannot be read from any more.
    pub(super) fn lost(path: &Path, shown: String, binding: &Value, why: &Error) -> Self {
        let change = match why {
            Error::Path(PathError::NotFound(_)) => "has vanished".into(),
            other => format!("has become unreadable ({other})"),
        };
        let kind = Kind::Stale { is_folder: binding["kind"] == "folder", change };
        Self { is_read: true, ..Self::from_binding(path, shown, binding, kind) }
    }

    pub(super) fn is_lost(&self) -> bool {
        self.is_read && matches!(self.kind, Kind::Stale { .. })
    }
}

impl Session {
    /// Or else why there is none. It looks at no path that the guard would refuse.
    pub(super) fn rebind(&self, binding: &Value, task: &Task) -> (Option<Arc<Source>>, Option<String>) {
        let settings = self.settings();
        if let ("manifest", Ok(manifest)) =
            (binding["kind"].as_str().unwrap_or_default(), serde_json::from_value(binding.clone()))
        {
            return (Some(Arc::new(Source::of_manifest(manifest, &settings.root.path))), None);
        }
        let Some(path) = binding["path"].as_str().map(PathBuf::from).filter(|path| path.is_absolute()) else {
            return (None, None);
        };
        if workspace::check(&settings, &path).is_err() {
            return (None, Some("Its file is outside the workspace, so changes to that go unnoticed.".into()));
        }
        let is_folder = binding["kind"] == "folder";
        let as_it_was = if is_folder {
            let tree = workspace::tree(&settings, &path, None).ok();
            let folder = tree.and_then(|tree| Folder::as_it_is(tree_for(Source::version_in(binding), tree), task));
            folder.filter(|folder| binding["digest"] == folder.digest()).map(|folder| Kind::Folder(Box::new(folder)))
        } else {
            let stamp = binding["size_bytes"].as_u64().zip(binding["mtime_ns"].as_i64());
            stamp.map(|(bytes, modified)| Kind::File(Stamp { bytes, modified, inode: None }))
        };
        let kind = as_it_was.unwrap_or(Kind::Stale { is_folder, change: "has changed".into() });
        (Some(Arc::new(Source::from_binding(&path, self.shown(&path), binding, kind))), None)
    }

    /// Loads the context again from where it came from, through the guard.
    pub fn refresh(&self, context: &Context, task: &Task) -> Result<Loaded, Error> {
        let snapshot = context.snapshot();
        let unbound = || {
            Error::Refused(format!("Context '{}' is not bound to a refreshable file, folder or manifest.", context.id))
        };
        let source = snapshot.source.ok_or_else(unbound)?;
        let options = LoadOptions {
            id: &context.id,
            format: source.format,
            base: snapshot.base,
            encoding: source.encoding.as_deref(),
        };
        let loaded = match &source.kind {
            Kind::Manifest(manifest) => self.load_manifest(manifest.clone(), &options, task),
            _ => self.load_file(&source.path, &options, task),
        };
        loaded.map_err(|error| Error::Refused(format!("Refresh failed: {error}")))
    }
}
