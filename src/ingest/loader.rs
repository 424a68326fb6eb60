//! From a file of any kind to a `Text`: unpacked layer by layer, then extracted or decoded.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::compressed::Decompressor;
use super::kind::{self, Document, Kind};
use super::{Escapes, IngestError, Ingested, Options, ReaderVersion, markup};
use crate::config::values::Format;
use crate::task::Task;
use crate::text::{Builder, Spool, Text};
use crate::workspace::marks_credentials;

/// Archives and compression, one inside another.
pub const MAX_LAYERS: usize = 8;

/// Runs a document's parser somewhere that it can do no harm.
pub trait Extractor: Sync {
    /// The text with its pages and headings, and what the reader should know about it.
    fn extract(&self, kind: Document, source: Source) -> Result<(Text, Vec<String>), IngestError>;
}

pub enum Source {
    File(File),
    Text(Arc<Text>),
}

pub struct Ingester<'a> {
    pub options: Options<'a>,
    pub spool: &'a Spool,
    pub task: &'a Task,
    pub version: ReaderVersion,
    /// The user has granted the archives of this load, with any credentials in them.
    pub takes_credentials: bool,
    /// Without one, only plain text is read, as it is.
    extractor: Option<&'a dyn Extractor>,
    /// Over every layer and member of this load.
    unpacked_bytes: AtomicU64,
    pub(super) members: AtomicUsize,
}

pub type Stream<'a> = &'a mut dyn Read;

impl<'a> Ingester<'a> {
    pub fn new(options: Options<'a>, spool: &'a Spool, task: &'a Task, extractor: Option<&'a dyn Extractor>) -> Self {
        Self {
            options,
            spool,
            task,
            version: ReaderVersion::Current,
            takes_credentials: false,
            extractor,
            unpacked_bytes: 0.into(),
            members: 0.into(),
        }
    }

    /// A file that the user named. Its first bytes say what it is, whatever its name.
    pub fn file(&self, name: &str, stream: Stream<'_>) -> Result<Ingested, IngestError> {
        self.options.check_size()?;
        self.options.encoding()?;
        self.layer(name, &mut Progress { stream, done: 0, loader: self }, 0, false)
    }

    pub(super) fn opens(&self, name: &str) -> bool {
        self.extractor.is_some() && kind::is_named_as_container(name)
    }

    /// One file of a folder or an archive, of about `length` bytes. At depth 0, `name` is its path on disk.
    pub(super) fn member(
        &self,
        name: &str,
        stream: Stream<'_>,
        length: u64,
        depth: usize,
    ) -> Result<Ingested, IngestError> {
        // The walk has judged the files on disk.
        if depth > 0 && !self.takes_credentials && marks_credentials(Path::new(name)) {
            return Err(IngestError::Credentials);
        }
        if self.opens(name) && !self.is_html_in_work_tree(name, depth) {
            self.layer(name, stream, depth, true)
        } else {
            self.text(name, stream, Some(length), true)
        }
    }

    fn text(
        &self,
        name: &str,
        stream: Stream<'_>,
        length: Option<u64>,
        is_member: bool,
    ) -> Result<Ingested, IngestError> {
        // Among many files, a binary one is skipped whatever the format.
        let options = Options { format: if is_member { Format::Auto } else { self.options.format }, ..self.options };
        let escapes = match self.version {
            ReaderVersion::First => Escapes::Keep,
            ReaderVersion::Current => self.options.escapes(),
        };
        let ingested = match length.filter(|&length| length <= super::SMALL_BYTES) {
            Some(length) => super::read_small(stream, length as usize, &options, escapes)?,
            None => super::read_large(stream, &options, escapes, self.spool, self.task)?,
        };
        Ok(Ingested { format: kind::format_of_name(name), ..ingested })
    }

    fn layer(&self, name: &str, stream: Stream<'_>, depth: usize, is_member: bool) -> Result<Ingested, IngestError> {
        let mut head = Vec::new();
        stream.take(kind::HEAD_BYTES as u64).read_to_end(&mut head)?;
        let (kind, stream) = (Kind::of(name, &head), &mut head.chain(stream));
        match kind {
            Kind::Compressed(_) | Kind::Tar | Kind::Zip if depth == MAX_LAYERS => Err(IngestError::TooDeep),
            Kind::Compressed(codec) => {
                let mut decompressor = Decompressor::new(codec, stream)?;
                let mut unpacked = self.counted(&mut decompressor, codec.name());
                let mut ingested = self.layer(&kind::unpacked_name(name), &mut unpacked, depth + 1, is_member)?;
                ingested.report.notes.extend(decompressor.notice());
                Ok(ingested)
            }
            Kind::Tar => self.tar(stream, depth + 1),
            Kind::Zip => self.zip(self.spool(stream)?, depth + 1),
            Kind::Document(document) if self.extracts() && document.is_text() => {
                let source = self.text(name, stream, None, is_member)?;
                if self.is_html_source(name, depth, &source.text) {
                    return Ok(source);
                }
                let mut extracted = self.extract(document, Source::Text(Arc::new(source.text)))?;
                extracted.replaced = source.replaced;
                extracted.report.has_dropped_escapes = source.report.has_dropped_escapes;
                extracted.report.html_pages = usize::from(matches!(document, Document::Html | Document::Xhtml));
                Ok(extracted)
            }
            Kind::Document(document) if self.extracts() => self.extract(document, Source::File(self.spool(stream)?)),
            _ => {
                let length = Some(head.len() as u64).filter(|_| head.len() < kind::HEAD_BYTES);
                let known = kind::explain_binary(&head).filter(|_| self.extracts() && !is_member);
                known.map_or_else(
                    || self.text(name, stream, length, is_member),
                    |what| Err(IngestError::Unreadable(format!("This is {what}."))),
                )
            }
        }
    }

    fn may_be_html_source(&self, name: &str) -> bool {
        self.version == ReaderVersion::Current && kind::is_named_as_html(name)
    }

    fn is_html_in_work_tree(&self, name: &str, depth: usize) -> bool {
        depth == 0 && self.may_be_html_source(name) && markup::is_in_work_tree(Path::new(name))
    }

    fn is_html_source(&self, name: &str, depth: usize, text: &Text) -> bool {
        self.is_html_in_work_tree(name, depth) || (self.may_be_html_source(name) && !markup::is_page(text.as_str()))
    }

    pub(super) fn extracts(&self) -> bool {
        !matches!(self.options.format, Format::Text | Format::Binary | Format::Code)
    }

    pub(super) fn extract(&self, kind: Document, source: Source) -> Result<Ingested, IngestError> {
        let (text, notes) = self.extractor.ok_or(IngestError::NotText("a document"))?.extract(kind, source)?;
        if text.len() as u64 > self.options.max_bytes {
            return Err(IngestError::TooLarge(self.options.max_bytes));
        }
        let mut ingested = Ingested { format: kind.format(), ..Ingested::of(text) };
        ingested.report.notes = notes;
        Ok(ingested)
    }

    /// Adds one file to a folder's text, within the limit.
    pub fn push(&self, builder: &mut Builder, path: &str, text: &Text, format: Format) -> Result<(), IngestError> {
        if (builder.len() + text.len()) as u64 > self.options.max_bytes {
            return Err(IngestError::TooLarge(self.options.max_bytes));
        }
        Ok(builder.push_file(path, text, format)?)
    }

    /// A copy that can be sought in, and that cannot change under its parser.
    fn spool(&self, stream: Stream<'_>) -> Result<File, IngestError> {
        let limit = self.options.max_bytes;
        let file = self.spool.copy(&mut stream.take(limit.saturating_add(1)))?;
        if file.metadata()?.len() > limit { Err(IngestError::TooLarge(limit)) } else { Ok(file) }
    }

    /// Counts what comes out of a decompressor against the limit, and names it if it fails.
    pub(super) fn counted<R: Read>(&self, unpacked: R, format: &'static str) -> Counted<'_, R> {
        Counted { unpacked, format, loader: self }
    }
}

/// Asking Python whether a task is cancelled takes its lock, so readers ask once in this many bytes.
fn passes_a_mark(before: u64, read: usize) -> bool {
    (before + read as u64) >> 22 != before >> 22
}

pub(super) struct Counted<'a, R> {
    unpacked: R,
    format: &'static str,
    loader: &'a Ingester<'a>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Ingester { unpacked_bytes, options, task, .. } = self.loader;
        let read =
            self.unpacked.read(buffer).map_err(|error| io::Error::other(IngestError::damaged(self.format, error)))?;
        let before = unpacked_bytes.fetch_add(read as u64, Ordering::Relaxed);
        if before + read as u64 > options.max_bytes {
            return Err(io::Error::other(IngestError::TooLarge(options.max_bytes)));
        }
        if passes_a_mark(before, read) && task.is_cancelled() {
            Err(io::Error::other(IngestError::Cancelled))
        } else {
            Ok(read)
        }
    }
}

struct Progress<'a> {
    stream: Stream<'a>,
    done: u64,
    loader: &'a Ingester<'a>,
}

impl Read for Progress<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (read, task) = (self.stream.read(buffer)?, self.loader.task);
        if passes_a_mark(self.done, read) {
            let status = format!("read {}", crate::wording::size(self.done));
            match self.loader.options.expected_bytes {
                Some(total) => task.advance(status, self.done, total),
                None => task.report(status),
            }
            if task.is_cancelled() {
                return Err(io::Error::other(IngestError::Cancelled));
            }
        }
        self.done += read as u64;
        Ok(read)
    }
}
