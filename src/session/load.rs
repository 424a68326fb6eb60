//! Putting text into a context. A load that fails leaves the context as it was.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Origin, Snapshot};
use super::extraction::InWorker;
use super::saving::Rereading;
use super::source::{Kind, Source, Stamp, tree_for};
use super::{Error, Session, check_id};
use crate::config::Settings;
use crate::config::values::{Format, WorkspaceMode};
use crate::ingest::{self, IngestError, Loader, ReaderVersion, WholeFile};
use crate::task::Task;
use crate::text::Text;
use crate::wording::listed;
use crate::workspace::{self, Checked, PathError};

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

    /// Stores text that a tool has produced.
    pub fn load_made(&self, text: Arc<Text>, options: &LoadOptions<'_>) -> Result<Loaded, Error> {
        self.install(options.id, Snapshot::plain(text, options.base, Origin::Loaded), Vec::new())
    }

    /// Loads a file, a folder or a glob that the model named, through the path guard.
    pub fn load_file(&self, path: &Path, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let loaded = self.read_path(&self.settings(), path, options, ReaderVersion::Current, task)?;
        self.install(options.id, loaded.snapshot, loaded.notices)
    }

    /// Loads a path from the user's own command line. It may lie anywhere, hold credentials, or be a pipe.
    pub fn load_users_file(&self, path: &Path, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let path = std::path::absolute(path).map_err(|error| PathError::opening(path, error))?;
        let anywhere = self.settings_for_any_path();
        let checked = workspace::check(&anywhere, &path)?;
        let loaded = if checked.names_many_files() {
            self.read_path(&anywhere, &path, options, ReaderVersion::Current, task)?
        } else {
            let file = File::open(&path).map_err(|error| PathError::opening(&path, error))?;
            self.read_opened(file, &checked, options, ReaderVersion::Current, task)?
        };
        self.install(options.id, loaded.snapshot, loaded.notices)
    }

    pub(super) fn settings_for_any_path(&self) -> Settings {
        Settings { workspace_mode: WorkspaceMode::Any, ..Settings::clone(&self.settings()) }
    }

    /// Reads a file, a folder or a glob through the path guard, into no context.
    pub(super) fn read_path(
        &self,
        settings: &Settings,
        path: &Path,
        options: &LoadOptions<'_>,
        version: ReaderVersion,
        task: &Task,
    ) -> Result<Loaded, Error> {
        let checked = workspace::check(settings, path)?;
        if checked.names_many_files() {
            let tree = tree_for(version, workspace::tree(settings, path, None)?);
            self.read_tree(tree, checked.named, options, version, task)
        } else {
            self.read_opened(checked.open()?, &checked, options, version, task)
        }
    }

    /// One path as `load_users_file` loads it, or several as the files of one context.
    pub fn load_users_files(&self, paths: &[PathBuf], options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        match paths {
            [path] if path.as_os_str() == "-" => self.load_stdin(options, task),
            [path] => self.load_users_file(path, options, task),
            _ => {
                let load =
                    |path: &PathBuf| Ok((path.display().to_string(), self.load_users_file(path, options, task)?));
                self.load_parts(paths.iter().map(load), options)
            }
        }
    }

    /// Makes one context of named parts, each of which is loaded under its id for a moment.
    pub fn load_parts(
        &self,
        parts: impl Iterator<Item = Result<(String, Loaded), Error>>,
        options: &LoadOptions<'_>,
    ) -> Result<Loaded, Error> {
        let (mut builder, mut notices) = (self.store().builder(), Vec::new());
        let _ = self.unload(options.id);
        for part in parts {
            let (name, loaded) = part?;
            self.unload(options.id)?;
            notices.extend(loaded.notices.iter().map(|notice| format!("{name}: {notice}")));
            let Snapshot { text, format, source, .. } = loaded.snapshot;
            // The files of a folder have their whole paths already.
            let is_folder = source.is_some_and(|source| source.stamp().is_none());
            builder.push_file(if is_folder { "" } else { &name }, &text, format)?;
            if builder.len() as u64 > self.settings().max_file_size {
                return Err(self.load_error(options, IngestError::TooLarge(self.settings().max_file_size)));
            }
        }
        let snapshot = Snapshot::plain(Arc::new(builder.finish()?), options.base, Origin::Loaded);
        self.install(options.id, Snapshot { format: Format::Mixed, ..snapshot }, notices)
    }

    fn read_opened(
        &self,
        file: File,
        checked: &Checked,
        options: &LoadOptions<'_>,
        version: ReaderVersion,
        task: &Task,
    ) -> Result<Loaded, Error> {
        let path = &checked.named;
        let metadata = file.metadata().map_err(|error| PathError::opening(path, error))?;
        let kind = Kind::File(Stamp::of(&metadata));
        let source = metadata.is_file().then(|| Source::read_with(options, path.clone(), self.shown(path), kind));
        let extractor = InWorker { session: self, task };
        let mut loader = self.loader(options, metadata.is_file().then_some(metadata.len()), &extractor);
        loader.version = version;
        loader.takes_credentials = checked.is_granted() || version == ReaderVersion::First;
        self.read_stream(WholeFile::new(file, &metadata), source, options, &loader)
    }

    /// A path as the user knows it: relative to the root, if it is under it.
    pub(super) fn shown(&self, path: &Path) -> String {
        let root = &self.settings().root.path;
        let inside = path.strip_prefix(root).ok().or_else(|| path.strip_prefix(root.canonicalize().ok()?).ok());
        Some(inside.unwrap_or(path).display().to_string()).filter(|shown| !shown.is_empty()).unwrap_or(".".into())
    }

    pub fn load_stdin(&self, options: &LoadOptions<'_>, task: &Task) -> Result<Loaded, Error> {
        let extractor = InWorker { session: self, task };
        let loaded = self.read_stream(std::io::stdin(), None, options, &self.loader(options, None, &extractor))?;
        self.install(options.id, loaded.snapshot, loaded.notices)
    }

    fn read_stream(
        &self,
        mut stream: impl Read,
        source: Option<Source>,
        options: &LoadOptions<'_>,
        loader: &Loader<'_>,
    ) -> Result<Loaded, Error> {
        check_id(options.id)?;
        let name = source.as_ref().map(|file| file.path.to_string_lossy()).unwrap_or_default();
        let ingested = loader.file(&name, &mut stream).map_err(|error| self.load_error(options, error))?;
        let notices = ingested.notices(options.base);
        let snapshot = Snapshot {
            format: options.format_or(|| ingested.format),
            source: source.map(Arc::new),
            ..Snapshot::plain(Arc::new(ingested.text), options.base, Origin::Loaded)
        };
        Ok(Loaded { snapshot, notices })
    }

    pub(super) fn loader<'a>(
        &'a self,
        options: &LoadOptions<'a>,
        expected_bytes: Option<u64>,
        extractor: &'a InWorker<'a>,
    ) -> Loader<'a> {
        let (encoding, format, max_bytes) = (options.encoding, options.format, self.settings().max_file_size);
        let reading = ingest::Options { encoding, format, max_bytes, expected_bytes };
        Loader::new(reading, self.store(), extractor.task, Some(extractor))
    }

    pub(super) fn load_error(&self, options: &LoadOptions<'_>, error: IngestError) -> Error {
        Error::Load { error, kept: self.context(options.id).is_ok() }
    }

    /// The same data again keeps the context's work. Other data starts afresh, since old variables
    /// and citations would silently describe text that is gone.
    pub(super) fn install(&self, id: &str, snapshot: Snapshot, mut notices: Vec<String>) -> Result<Loaded, Error> {
        notices.extend(self.adopt_offer(id, &snapshot));
        let Ok(existing) = self.context(id) else {
            self.insert(id, snapshot.clone())?;
            return Ok(Loaded { snapshot, notices });
        };
        let (old, variables) = (existing.snapshot(), existing.sandbox.variables());
        if old.is_reloaded_by(&snapshot) {
            existing.update(|current| *current = snapshot.clone());
            if let Some(source) = old.source.as_ref().filter(|source| source.version != ReaderVersion::Current) {
                let rereading =
                    Rereading { before: old.as_loaded(), now: &snapshot, is_same_data: source.change().is_none() };
                rereading.move_evidence(&mut existing.evidence.lock())?;
            }
            if old.loaded.is_some() {
                let kept = format!("{}~changed", crate::text::prefix(id, 190));
                let stored = self.put_made(&kept, old.text.clone(), old.base).map(|()| kept);
                let kept = stored.or_else(|_| self.keep_output(old.text.clone()))?;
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
