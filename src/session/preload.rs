//! The files that `--load` names.

use std::path::{Path, PathBuf};

use super::loader::LoadError;
use super::{DEFAULT_ID, Error, Input, LoadOptions, Session};
use crate::config::{RootSource, Settings};
use crate::task::Task;
use crate::workspace::marks_credentials;

impl Session {
    /// The first file without an id becomes the default context; later ones go by their file names.
    pub fn preload(&self, arguments: &[String], task: &Task) -> Result<(), Error> {
        for argument in arguments {
            let failed = |cause| Error::Preload { argument: argument.clone(), cause: Box::new(cause) };
            preload_one(self, argument, task).map_err(failed)?;
        }
        Ok(())
    }
}

fn preload_one(session: &Session, argument: &str, task: &Task) -> Result<(), Error> {
    let settings = session.settings();
    let named = argument.split_once('=').filter(|(id, _)| !id.contains('/') && !locate(&settings, argument).exists());
    let path = locate(&settings, named.map_or(argument, |(_, path)| path));
    let id = match named {
        Some((id, _)) => id.to_owned(),
        None if !session.contexts.has(DEFAULT_ID) => DEFAULT_ID.to_owned(),
        None => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
    };
    if session.contexts.has(&id) {
        return Err(LoadError::IdTaken(id).into());
    }
    if let Some(file) = credentials_at(&path) {
        // So that the file can be read again, as after `--allow-read`.
        session.resources.live_settings.allow_reading(file);
    }
    let loaded = session.load(&id, Input::UsersPath(&path), &LoadOptions::default(), task)?;
    session.contexts.get(&id)?.pending_notices.extend(loaded.notices);
    Ok(())
}

fn credentials_at(path: &Path) -> Option<PathBuf> {
    let file = path.canonicalize().ok().filter(|file| file.is_file())?;
    (marks_credentials(path) || marks_credentials(&file)).then_some(file)
}

/// A client starts the server in a folder of its own, so a root that the user named comes first.
fn locate(settings: &Settings, given: &str) -> PathBuf {
    let path = settings.folders.expand(Path::new(given));
    let in_root = settings.root.path.join(&path);
    if settings.root.source != RootSource::Detected && in_root.exists() { in_root } else { path }
}
