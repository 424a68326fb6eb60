//! From a file of any kind to a `Text`: unpacked layer by layer, then extracted or decoded.
//!
//! An `Ingester` serves one load, and holds it to its limits. It hands documents to an `Extractor`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::metered::{Counted, Progress};
use super::plain::{read_large, read_small};
use super::readers::compressed::{Codec, Decompressor};
use super::readers::{self, FileKind, HEAD_BYTES, Reader};
use super::{Document, Escapes, FileFault, IngestError, Ingested, Options, ReaderVersion, Report, SMALL_BYTES, markup};
use crate::config::values::Format;
use crate::task::Task;
use crate::text::{Builder, Spool, Text};
use crate::workspace::marks_credentials;

/// Archives and compression, one inside another.
pub const MAX_LAYERS: usize = 8;
/// Over all the archives of one load.
pub const MAX_MEMBERS: usize = 100_000;

/// Runs a document's parser somewhere that it can do no harm.
pub trait Extractor: Sync {
    /// The text with its pages and headings, and what the reader should know about it.
    fn extract(&self, kind: Document, source: Source) -> Result<(Text, Vec<String>), IngestError>;
}

/// A document's content.
pub enum Source {
    File(File),
    Text(Arc<Text>),
}

pub type Stream<'a> = &'a mut dyn Read;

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
    member_count: AtomicUsize,
}

/// Where a stream lies in a load.
#[derive(Clone, Copy)]
struct Layer<'a> {
    /// At depth 0, its path on disk.
    name: &'a str,
    /// How many archives and compressions hold it.
    depth: usize,
    /// It is one of many files, in a folder or an archive.
    is_member: bool,
}

impl<'a> Ingester<'a> {
    pub fn new(options: Options<'a>, spool: &'a Spool, task: &'a Task, extractor: Option<&'a dyn Extractor>) -> Self {
        Self {
            options,
            spool,
            task,
            version: ReaderVersion::Current,
            takes_credentials: false,
            extractor,
            unpacked_bytes: AtomicU64::new(0),
            member_count: AtomicUsize::new(0),
        }
    }

    /// A file that the user named. Its first bytes say what it is, whatever its name.
    pub fn file(&self, name: &str, stream: Stream<'_>) -> Result<Ingested, IngestError> {
        self.options.check_size()?;
        self.options.encoding()?;
        let mut stream =
            Progress { stream, bytes_read: 0, expected_bytes: self.options.expected_bytes, task: self.task };
        self.read_layer(Layer { name, depth: 0, is_member: false }, &mut stream)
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
        let layer = Layer { name, depth, is_member: true };
        if self.opens(name) && !self.is_html_in_work_tree(layer) {
            self.read_layer(layer, stream)
        } else {
            self.read_plain(layer, stream, Some(length))
        }
    }

    /// Whether a member of this name is read as more than text.
    pub(super) fn opens(&self, name: &str) -> bool {
        self.extractor.is_some() && readers::is_named_as_container(name)
    }

    fn read_layer(&self, layer: Layer<'_>, stream: Stream<'_>) -> Result<Ingested, IngestError> {
        let mut head = Vec::new();
        stream.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        let length = (head.len() < HEAD_BYTES).then_some(head.len() as u64);
        let stream = &mut head.chain(stream);
        let Some(kind) = FileKind::of(layer.name, &head) else { return self.read_plain(layer, stream, length) };
        match kind.reader {
            Reader::Compressed { .. } | Reader::Archive(_) if layer.depth == MAX_LAYERS => Err(IngestError::TooDeep),
            Reader::Compressed { codec, .. } => self.decompress(layer, stream, codec, kind.name),
            Reader::Archive(read) => read(self, stream, layer.depth + 1),
            _ if !self.extracts() => self.read_plain(layer, stream, length),
            Reader::TextDocument(_) | Reader::WebPage(_) => self.read_text_document(layer, stream, kind),
            Reader::BinaryDocument(_) | Reader::InPython { .. } => {
                self.extract(Document(kind), Source::File(self.private_copy(stream)?))
            }
            Reader::Unsupported { description, advice } if !layer.is_member => {
                Err(FileFault::Unsupported { description, advice }.into())
            }
            Reader::Unsupported { .. } | Reader::Plain => self.read_plain(layer, stream, length),
        }
    }

    fn read_plain(&self, layer: Layer<'_>, stream: Stream<'_>, length: Option<u64>) -> Result<Ingested, IngestError> {
        // Among many files, a binary one is skipped whatever the format.
        let format = if layer.is_member { Format::Auto } else { self.options.format };
        let options = Options { format, ..self.options };
        let escapes = match self.version {
            ReaderVersion::First => Escapes::Keep,
            ReaderVersion::Current => self.options.escapes(),
        };
        let ingested = match length {
            Some(length) if length <= SMALL_BYTES => read_small(stream, length as usize, &options, escapes)?,
            _ => read_large(stream, &options, escapes, self.spool, self.task)?,
        };
        Ok(Ingested { format: readers::format_of_name(layer.name), ..ingested })
    }

    fn decompress(
        &self,
        layer: Layer<'_>,
        stream: Stream<'_>,
        codec: Codec,
        codec_name: &'static str,
    ) -> Result<Ingested, IngestError> {
        let name = readers::unpacked_name(layer.name);
        let inner = Layer { name: &name, depth: layer.depth + 1, is_member: layer.is_member };
        let mut decompressor = Decompressor::new(codec, stream)?;
        let mut ingested = self.read_layer(inner, &mut self.counted(&mut decompressor, codec_name))?;
        if let Some(notice) = decompressor.notice(codec_name) {
            ingested.report.notes.push(notice.to_string());
        }
        Ok(ingested)
    }

    fn read_text_document(
        &self,
        layer: Layer<'_>,
        stream: Stream<'_>,
        kind: &'static FileKind,
    ) -> Result<Ingested, IngestError> {
        let source = self.read_plain(layer, stream, None)?;
        if self.is_html_source(layer, &source.text) {
            return Ok(source);
        }
        let mut extracted = self.extract(Document(kind), Source::Text(Arc::new(source.text)))?;
        extracted.replaced = source.replaced;
        extracted.report.has_dropped_escapes = source.report.has_dropped_escapes;
        if let Reader::WebPage(_) = kind.reader {
            extracted.report.html_pages = 1;
        }
        Ok(extracted)
    }

    fn may_be_html_source(&self, name: &str) -> bool {
        self.version == ReaderVersion::Current && readers::is_named_as_html(name)
    }

    fn is_html_in_work_tree(&self, layer: Layer<'_>) -> bool {
        layer.depth == 0 && self.may_be_html_source(layer.name) && markup::is_in_work_tree(Path::new(layer.name))
    }

    fn is_html_source(&self, layer: Layer<'_>, text: &Text) -> bool {
        self.is_html_in_work_tree(layer) || (self.may_be_html_source(layer.name) && !markup::is_page(text.as_str()))
    }

    /// Whether documents give their text, and not their source.
    pub(super) fn extracts(&self) -> bool {
        !matches!(self.options.format, Format::Text | Format::Binary | Format::Code)
    }

    pub(super) fn extract(&self, document: Document, source: Source) -> Result<Ingested, IngestError> {
        let extractor = self.extractor.ok_or(IngestError::NotText("a document"))?;
        tracing::debug!(kind = document.0.id, "extracting a document");
        let (text, notes) = extractor.extract(document, source)?;
        self.options.check_bytes(text.len() as u64)?;
        Ok(Ingested { text, replaced: None, format: document.0.format, report: Report { notes, ..Report::default() } })
    }

    /// Adds one file to a folder's text, within the limit.
    pub fn push(&self, builder: &mut Builder, path: &str, text: &Text, format: Format) -> Result<(), IngestError> {
        self.options.check_bytes((builder.len() + text.len()) as u64)?;
        Ok(builder.push_file(path, text, format)?)
    }

    /// A copy that can be sought in, and that cannot change under its parser.
    pub(super) fn private_copy(&self, stream: Stream<'_>) -> Result<File, IngestError> {
        let file = self.spool.copy(&mut stream.take(self.options.max_bytes.saturating_add(1)))?;
        self.options.check_bytes(file.metadata()?.len())?;
        Ok(file)
    }

    pub(super) fn counted<R: Read>(&self, unpacked: R, format: &'static str) -> Counted<'_, R> {
        Counted { unpacked, format, total_bytes: &self.unpacked_bytes, options: &self.options, task: self.task }
    }

    pub(super) fn count_members(&self, more: usize) -> Result<(), IngestError> {
        let total = self.member_count.fetch_add(more, Ordering::Relaxed) + more;
        if total > MAX_MEMBERS { Err(IngestError::TooManyMembers) } else { Ok(()) }
    }
}
