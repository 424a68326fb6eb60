//! Reading data into a snapshot. Nothing here changes a context.
//!
//! The [`Loader`] takes an [`Input`] and [`LoadOptions`], and gives what was [`Loaded`]. A snapshot from a path has a
//! [`Source`]: its files, each with the [`Stamp`] that it had when it was read. From those, a reply can say that a
//! context is stale, and a second load can say what is new and read only that.

mod binding;
mod difference;
mod extraction;
mod folders;
mod manifest;
mod parts;
mod reuse;
mod source;
mod stored_text;

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub(super) use difference::FileChange;
use extraction::InWorker;
pub use manifest::Manifest;
use reuse::{FileIdentity, Reusable};
pub use source::{Change, Source};
use source::{Kind, Stamp};

use super::{Error, Origin, Resources, Snapshot};
use crate::analysis::Analyses;
use crate::config::Settings;
use crate::config::values::{Format, WorkspaceMode};
use crate::ingest::{self, IngestError, Ingester, ReaderVersion, WholeFile};
use crate::remote::Blob;
use crate::task::Task;
use crate::text::Text;
use crate::workspace::{self, Checked, PathError};

pub enum Input<'a> {
    /// Kept exactly.
    Text(&'a str),
    /// What a tool has produced.
    Made(Arc<Text>),
    /// A file, a folder or a glob that the model named. It goes through the path guard.
    Path(&'a Path),
    /// One from the user's own command line or program. It may lie anywhere, hold credentials, or be a pipe.
    UsersPath(&'a Path),
    Stdin,
    /// Files that arrived as bytes, such as those in a remote tool's result.
    Blobs(&'a [Blob]),
    Manifest(Manifest),
    /// Each becomes a file of that name, or a folder of files, in one context.
    Parts(Vec<(String, Input<'a>)>),
}

impl<'a> Input<'a> {
    /// The paths on a command line, where `-` is standard input.
    pub fn of_arguments(paths: &'a [PathBuf]) -> Self {
        match paths {
            [path] if path.as_os_str() == "-" => Self::Stdin,
            [path] => Self::UsersPath(path),
            _ => Self::Parts(paths.iter().map(|path| (path.display().to_string(), Self::UsersPath(path))).collect()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct LoadOptions<'a> {
    pub format: Format,
    /// The number of the first line.
    pub base: usize,
    pub encoding: Option<&'a str>,
    pub version: ReaderVersion,
}

impl Default for LoadOptions<'_> {
    fn default() -> Self {
        Self { format: Format::Auto, base: 1, encoding: None, version: ReaderVersion::Current }
    }
}

pub struct Loaded {
    pub snapshot: Snapshot,
    pub notices: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("File not found: '{path}' has no text file.{}", as_sentences(.notices))]
    NoTextFile { path: String, notices: Vec<String> },
    #[error("Path not found: '{0}'.")]
    NoManifestRoot(PathBuf),
    #[error("the id '{0}' is taken. Give each file its own, as in --load ID=PATH.")]
    IdTaken(String),
}

fn as_sentences(notices: &[String]) -> String {
    notices.iter().flat_map(|notice| [" ", notice]).collect()
}

#[derive(Clone)]
pub struct Loader {
    resources: Resources,
}

/// One call of `Loader::read`.
struct Load<'a> {
    resources: &'a Resources,
    settings: Arc<Settings>,
    options: &'a LoadOptions<'a>,
    /// What the context held before, which may be the same files.
    earlier: Option<&'a Snapshot>,
    started: SystemTime,
    task: &'a Task,
}

impl Loader {
    pub(super) fn new(resources: Resources) -> Self {
        Self { resources }
    }

    /// If `earlier` came from the same path, its unchanged files are not read again, and a notice says what is new.
    pub fn read(
        &self,
        input: Input<'_>,
        options: &LoadOptions<'_>,
        earlier: Option<&Snapshot>,
        task: &Task,
    ) -> Result<Loaded, Error> {
        let _span = tracing::debug_span!("load").entered();
        let load = Load {
            resources: &self.resources,
            settings: self.resources.settings(),
            options,
            earlier,
            started: SystemTime::now(),
            task,
        };
        let mut loaded = load.read(input)?;
        if let Some(source) = loaded.snapshot.source.clone().filter(|source| source.is_read)
            && let Some((earlier, _)) = load.earlier_load_of(&source.path)
        {
            let difference = difference::between(earlier, &loaded.snapshot);
            loaded.notices.insert(0, difference.to_string());
        }
        Ok(loaded)
    }
}

impl Load<'_> {
    fn read(&self, input: Input<'_>) -> Result<Loaded, Error> {
        match input {
            Input::Text(content) => self.text(content),
            Input::Made(text) => Ok(Loaded { snapshot: self.snapshot(text, Format::Text, None), notices: Vec::new() }),
            Input::Path(path) => self.path(&self.settings, path),
            Input::UsersPath(path) => self.users_path(path),
            Input::Stdin => self.stream(std::io::stdin(), "", &self.ingester(&self.extractor(None))),
            Input::Blobs(blobs) => self.blobs(blobs),
            Input::Manifest(manifest) => self.manifest(manifest),
            Input::Parts(parts) => self.parts(parts),
        }
    }

    fn text(&self, content: &str) -> Result<Loaded, Error> {
        self.check_size(content.len())?;
        let text = Arc::new(self.resources.spool().join([content])?);
        let format = self.format_or(|| ingest::format_of_content(content));
        Ok(Loaded { snapshot: self.snapshot(text, format, None), notices: Vec::new() })
    }

    fn path(&self, settings: &Settings, path: &Path) -> Result<Loaded, Error> {
        let checked = workspace::check(settings, path)?;
        if checked.names_many_files() {
            self.folder(workspace::tree(settings, path, None)?, checked.named)
        } else {
            self.file(checked.open()?, &checked)
        }
    }

    fn users_path(&self, path: &Path) -> Result<Loaded, Error> {
        let path = std::path::absolute(path).map_err(|error| PathError::opening(path, error))?;
        let anywhere = Settings { workspace_mode: WorkspaceMode::Any, ..Settings::clone(&self.settings) };
        let checked = workspace::check(&anywhere, &path)?;
        if checked.names_many_files() {
            return self.path(&anywhere, &path);
        }
        self.file(File::open(&path).map_err(|error| PathError::opening(&path, error))?, &checked)
    }

    fn file(&self, file: File, checked: &Checked) -> Result<Loaded, Error> {
        let path = &checked.named;
        let metadata = file.metadata().map_err(|error| PathError::opening(path, error))?;
        if !metadata.is_file() {
            return self.stream(file, "", &self.ingester(&self.extractor(None)));
        }
        if let Some(unchanged) = self.unchanged_file(path, &metadata) {
            return Ok(unchanged);
        }
        let extractor = self.extractor(Some(path));
        let mut ingester = self.ingester(&extractor);
        ingester.options.expected_bytes = Some(metadata.len());
        ingester.takes_credentials = checked.is_granted() || self.options.version == ReaderVersion::First;
        let read = self.stream(WholeFile::new(file, &metadata), &path.to_string_lossy(), &ingester)?;
        let reusable = match FileIdentity::settled(&metadata, self.started) {
            Some(identity) => Reusable::Whole { identity, notices: read.notices.clone() },
            None => Reusable::Nothing,
        };
        let source = self.source(path.clone(), Kind::File(Stamp::of(&metadata)), reusable);
        Ok(Loaded { snapshot: self.snapshot(read.snapshot.text, read.snapshot.format, Some(source)), ..read })
    }

    fn unchanged_file(&self, path: &Path, now: &Metadata) -> Option<Loaded> {
        let (snapshot, source) = self.earlier_load_of(path)?;
        let Reusable::Whole { identity, notices } = &source.reusable else { return None };
        let is_unchanged = identity.describes(now) && snapshot.base == self.options.base;
        is_unchanged.then(|| Loaded { snapshot: snapshot.clone(), notices: notices.clone() })
    }

    /// The earlier snapshot, if it was read from `path` as this load would read it.
    fn earlier_load_of(&self, path: &Path) -> Option<(&Snapshot, &Source)> {
        let snapshot = self.earlier?;
        let source = snapshot.source.as_deref().filter(|source| source.was_read_as(path, self.options))?;
        Some((snapshot, source))
    }

    fn stream(&self, mut stream: impl Read, name: &str, ingester: &Ingester<'_>) -> Result<Loaded, Error> {
        let ingested = ingester.file(name, &mut stream)?;
        let notices = ingested.notices(self.options.base);
        let format = self.format_or(|| ingested.format);
        Ok(Loaded { snapshot: self.snapshot(Arc::new(ingested.text), format, None), notices })
    }

    /// What it extracts is kept in the store only if it has a `source`.
    fn extractor<'a>(&'a self, source: Option<&'a Path>) -> InWorker<'a> {
        InWorker { resources: self.resources, source, task: self.task }
    }

    fn ingester<'a>(&'a self, extractor: &'a InWorker<'a>) -> Ingester<'a> {
        let LoadOptions { encoding, format, version, .. } = *self.options;
        let options =
            ingest::Options { encoding, format, max_bytes: self.settings.max_file_size, expected_bytes: None };
        let mut ingester = Ingester::new(options, self.resources.spool(), self.task, Some(extractor));
        ingester.version = version;
        ingester
    }

    fn source(&self, path: PathBuf, kind: Kind, reusable: Reusable) -> Source {
        let LoadOptions { encoding, format, version, .. } = *self.options;
        let shown = shown_path(&self.settings, &path);
        Source { path, shown, kind, encoding: encoding.map(str::to_owned), format, version, is_read: true, reusable }
    }

    fn snapshot(&self, text: Arc<Text>, format: Format, source: Option<Source>) -> Snapshot {
        let mut snapshot = Snapshot::plain(text, self.options.base, Origin::Loaded);
        snapshot.format = format;
        if let Some(source) = source.as_ref().filter(|source| source.is_read) {
            snapshot.analyses = Arc::new(Analyses::of_source(self.resources.store.clone(), source.path.clone()));
        }
        snapshot.source = source.map(Arc::new);
        snapshot
    }

    fn format_or(&self, guess: impl FnOnce() -> Format) -> Format {
        if self.options.format == Format::Auto { guess() } else { self.options.format }
    }

    fn check_size(&self, bytes: usize) -> Result<(), IngestError> {
        let limit = self.settings.max_file_size;
        if bytes as u64 > limit { Err(IngestError::TooLarge(limit)) } else { Ok(()) }
    }
}

/// A path as the user knows it: relative to the root, if it is under it.
pub fn shown_path(settings: &Settings, path: &Path) -> String {
    let root = &settings.root.path;
    let inside = path.strip_prefix(root).ok().or_else(|| path.strip_prefix(root.canonicalize().ok()?).ok());
    match inside.unwrap_or(path) {
        path if path.as_os_str().is_empty() => ".".into(),
        path => path.display().to_string(),
    }
}
