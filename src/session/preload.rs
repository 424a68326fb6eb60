//! The files that `--load` names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{DEFAULT_ID, Error, LoadOptions, Session};
use crate::config::RootSource;
use crate::task::Task;
use crate::workspace::marks_credentials;

impl Session {
    /// The first file without an id becomes the default context; later ones go by their file names.
    pub fn preload(&self, loads: &[String], task: &Task) -> Result<(), Error> {
        for load in loads {
            let named = load.split_once('=').filter(|(id, _)| !id.contains('/') && !self.locate(load).exists());
            let path = self.locate(named.map_or(load, |(_, path)| path));
            let id = match named {
                Some((id, _)) => id.to_owned(),
                None if self.context(DEFAULT_ID).is_err() => DEFAULT_ID.to_owned(),
                None => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            };
            let fail = |why: String| Error::Refused(format!("--load {load}: {why}"));
            if self.context(&id).is_ok() {
                return Err(fail(format!("the id '{id}' is taken. Give each file its own, as in --load ID=PATH.")));
            }
            self.grant_if_credentials(&path);
            let loaded = self.load_users_file(&path, &LoadOptions::new(&id), task);
            let notices = loaded.map_err(|error| fail(error.to_string()))?.notices;
            self.context(&id)?.tell_next(notices);
        }
        Ok(())
    }

    /// So that the file can be read again, as after `--allow-read`.
    fn grant_if_credentials(&self, path: &Path) {
        let Ok(file) = path.canonicalize() else { return };
        if file.is_file() && (marks_credentials(path) || marks_credentials(&file)) {
            Arc::make_mut(&mut self.settings.lock()).commands.allow_read.push(file);
        }
    }

    /// A client starts the server in a folder of its own, so a root that the user named comes first.
    fn locate(&self, given: &str) -> PathBuf {
        let settings = self.settings();
        let path = settings.folders.expand(Path::new(given));
        let in_root = settings.root.path.join(&path);
        if settings.root.source != RootSource::Detected && in_root.exists() { in_root } else { path }
    }
}
