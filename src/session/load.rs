//! Putting text into a context. A load that fails leaves the context as it was.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Origin, Snapshot, Source, Stamp};
use super::{Error, Session, check_id};
use crate::config::values::Format;
use crate::ingest::{self, IngestError};
use crate::task::Task;
use crate::wording::listed;
use crate::workspace::{self, PathError};

pub struct LoadOptions<'a> {
    pub id: &'a str,
    pub format: Format,
    pub base: usize,
    pub encoding: Option<&'a str>,
}

impl<'a> LoadOptions<'a> {
    pub fn new(id: &'a str) -> Self {
        Self { id, format: Format::Auto, base: 1, encoding: None }
    }

    fn format_or(&self, guess: impl FnOnce() -> Format) -> Format {
        if self.format == Format::Auto { guess() } else { self.format }
    }
}

pub struct Loaded {
    pub snapshot: Snapshot,
    pub notices: Vec<String>,
}

impl Session {
    /// Stores exactly `content`.
    pub fn load_text(&self, content: &str, options: &LoadOptions<'_>) -> Result<Loaded, Error> {
        let limit = self.settings().max_file_size;
        if content.len() as u64 > limit {
            return Err(self.load_error(options, IngestError::TooLarge(limit)));
        }
        let text = Arc::new(self.store().join([content])?);
        let format = options.format_or(|| ingest::format_of_content(content));
        self.install(options.id, Snapshot { format, ..Snapshot::plain(text, options.base, Origin::Loaded) }, Vec::new())
    }

    /// Loads a path that the model named, so the action gates and the path guard apply.
    pub fn load_file(
        &self,
        path: &Path,
        confirmed: bool,
        options: &LoadOptions<'_>,
        task: &Task,
    ) -> Result<Loaded, Error> {
        let settings = self.settings();
        if !settings.actions_enabled {
            return Err(Error::ActionsDisabled);
        }
        if settings.require_confirmation && !confirmed {
            return Err(Error::Unconfirmed);
        }
        let checked = workspace::check(&settings, path)?;
        self.load_opened(checked.open()?, checked.named, options, task)
    }

    /// Loads a path from the user's own command line. It may be a pipe.
    pub fn load_users_file(&self, path: &Path, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let path = std::path::absolute(path).map_err(|error| PathError::opening(path, error))?;
        if path.is_dir() {
            return Err(PathError::Folder(path).into());
        }
        self.load_opened(File::open(&path).map_err(|error| PathError::opening(&path, error))?, path, options, task)
    }

    fn load_opened(&self, file: File, path: PathBuf, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let metadata = file.metadata().map_err(|error| PathError::opening(&path, error))?;
        let root = &self.settings().root.path;
        let inside = path.strip_prefix(root).ok().or_else(|| path.strip_prefix(root.canonicalize().ok()?).ok());
        let shown = inside.unwrap_or(&path).display().to_string();
        let source = metadata.is_file().then(|| Source { stamp: Stamp::of(&metadata), path, shown });
        self.load_stream(file, source, options, task)
    }

    pub fn load_stdin(&self, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        self.load_stream(std::io::stdin(), None, options, task)
    }

    fn load_stream(
        &self,
        stream: impl Read + Send,
        source: Option<Source>,
        options: &LoadOptions<'_>,
        task: &Task,
    ) -> Result<Loaded, Error> {
        check_id(options.id)?;
        let reading = ingest::Options {
            encoding: options.encoding,
            format: options.format,
            max_bytes: self.settings().max_file_size,
            expected_bytes: source.as_ref().map(|source| source.stamp.bytes),
        };
        let ingested =
            ingest::read(stream, &reading, self.store(), task).map_err(|error| self.load_error(options, error))?;
        let notices = ingested.replaced.map(|(line, encoding)| {
            format!(
                "Bytes that are not valid {encoding} were replaced by \u{fffd}, first on line {}. If the file is in \
                 another encoding, load it again with that encoding, such as windows-1252.",
                line + options.base
            )
        });
        let snapshot = Snapshot {
            format: options
                .format_or(|| source.as_ref().map_or(Format::Text, |file| ingest::format_of_path(&file.path))),
            source: source.map(Arc::new),
            ..Snapshot::plain(Arc::new(ingested.text), options.base, Origin::Loaded)
        };
        self.install(options.id, snapshot, notices.into_iter().collect())
    }

    fn load_error(&self, options: &LoadOptions<'_>, error: IngestError) -> Error {
        Error::Load { error, kept: self.context(options.id).is_ok() }
    }

    /// The same data again keeps the context's work. Other data starts afresh, since old variables
    /// and citations would silently describe text that is gone.
    fn install(&self, id: &str, snapshot: Snapshot, mut notices: Vec<String>) -> Result<Loaded, Error> {
        let Ok(existing) = self.context(id) else {
            self.insert(id, snapshot.clone())?;
            return Ok(Loaded { snapshot, notices });
        };
        let (old, variables) = (existing.snapshot(), existing.sandbox.variables());
        if old.is_reloaded_by(&snapshot) {
            existing.update(|current| *current = snapshot.clone());
            if old.loaded.is_some() {
                let kept = self.keep_output(old.text.clone())?;
                notices.push(format!("The text that a cell had put in ctx is now in context '{kept}'."));
            }
            notices.extend((!variables.is_empty()).then(|| format!("Variables kept: {}.", listed(&variables))));
        } else {
            self.insert(id, snapshot.clone())?;
            notices.push(format!("This replaced the earlier '{id}', with its variables and evidence."));
        }
        // Freeing a large snapshot takes as long as a search of it.
        if old.text.is_mapped() {
            let _ = std::thread::Builder::new().spawn(move || drop((old, existing)));
        }
        Ok(Loaded { snapshot, notices })
    }
}
