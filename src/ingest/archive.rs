//! A zip or a tar as a folder. Its names are only labels: nothing is ever written under them.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::atomic::Ordering;

use zip::result::ZipError;
use zip::unstable::read::ZipIterable;
use zip::{ZipArchive, ZipReadOptions};

use super::kind::Document;
use super::loader::{Ingester, Source, Stream};
use super::{IngestError, Ingested, Report};
use crate::config::values::Format;
use crate::text::Builder;

/// Over all the archives of one load.
pub const MAX_MEMBERS: usize = 100_000;
/// The tar crate holds a member's long name and attributes in memory, whatever their size.
const MAX_TAR_HEADER_BYTES: usize = 64 << 20;

struct Rationed<'a, R> {
    stream: R,
    room: &'a Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let room = self.room.get().checked_sub(read);
        self.room.set(room.ok_or_else(|| io::Error::other("a member's header is over 64 MiB"))?);
        Ok(read)
    }
}

struct Members<'a> {
    loader: &'a Ingester<'a>,
    depth: usize,
    builder: Builder,
    report: Report,
    names: HashSet<String>,
}

impl Ingester<'_> {
    fn members(&self, depth: usize) -> Members<'_> {
        Members { loader: self, depth, builder: self.spool.builder(), report: Report::default(), names: HashSet::new() }
    }

    fn count_members(&self, more: usize) -> Result<(), IngestError> {
        if self.members.fetch_add(more, Ordering::Relaxed) + more > MAX_MEMBERS {
            Err(IngestError::TooManyMembers)
        } else {
            Ok(())
        }
    }

    pub(super) fn tar(&self, stream: Stream<'_>, depth: usize) -> Result<Ingested, IngestError> {
        let damaged = |error| IngestError::damaged("tar", error);
        let mut stream = EndMarked { stream: BufReader::with_capacity(64 << 10, stream), zeros: 0 };
        let mut members = self.members(depth);
        let room = Cell::new(MAX_TAR_HEADER_BYTES);
        let mut archive = tar::Archive::new(Rationed { stream: &mut stream, room: &room });
        // Archives that were joined with `cat` go on after their end marks.
        archive.set_ignore_zeros(true);
        for entry in archive.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            self.count_members(1)?;
            room.set(usize::MAX);
            let (kind, size) = (entry.header().entry_type(), entry.size());
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if size > self.options.max_bytes {
                return Err(IngestError::TooLarge(self.options.max_bytes));
            } else if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
                members.add(&name, &mut entry, size)?;
            } else {
                members.report.special += usize::from(!kind.is_dir() && !kind.is_pax_global_extensions());
            }
            // What is stored of a sparse file is small, however large the file.
            if !kind.is_gnu_sparse() {
                io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
            }
            room.set(MAX_TAR_HEADER_BYTES);
        }
        if stream.zeros < 512 {
            return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
        }
        members.finish()
    }

    pub(super) fn zip(&self, file: File, depth: usize) -> Result<Ingested, IngestError> {
        let damaged = |error: ZipError| IngestError::damaged("zip or Office", error.into());
        let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(damaged)?;
        if archive.decompressed_size().is_some_and(|bytes| bytes > self.options.max_bytes.into()) {
            return Err(IngestError::TooLarge(self.options.max_bytes));
        }
        if self.extracts()
            && let Some(document) = document_in(&mut archive)?
        {
            return self.extract(document, Source::File(file));
        }
        // A `ZipArchive` has only the last of the members that share a name.
        let mut reader = archive.into_inner();
        let mut directory = ZipIterable::try_new(&mut reader, Default::default()).map_err(damaged)?;
        self.count_members(directory.len())?;
        let entries: Vec<_> = directory.files().and_then(Iterator::collect).map_err(damaged)?;
        let mut members = self.members(depth);
        for entry in entries {
            let name = entry.name().unwrap_or_default().replace('\\', "/");
            if entry.size() > self.options.max_bytes {
                return Err(IngestError::TooLarge(self.options.max_bytes));
            }
            match entry.with_reader(&mut reader, ZipReadOptions::new()) {
                Ok(entry) if entry.is_dir() => {}
                Ok(entry) if entry.is_symlink() => members.report.special += 1,
                Ok(entry) => {
                    let size = entry.size();
                    members.add(&name, &mut self.counted(entry, "zip"), size)?;
                }
                Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                    members.report.unreadable.push(format!("{name} (encrypted; unpack it with its password first)"));
                }
                Err(error) => members.report.unreadable.push(format!("{name} ({error})")),
            }
        }
        members.finish()
    }
}

/// Office and EPUB files are zips with parts of known names.
fn document_in(archive: &mut ZipArchive<BufReader<&File>>) -> Result<Option<Document>, IngestError> {
    let mut media_type = String::new();
    let _ = archive.by_name("mimetype").map(|part| part.take(100).read_to_string(&mut media_type));
    let has = |start: &str| archive.file_names().flatten().any(|name| name.starts_with(start));
    let parts = [
        ("word/document", Document::Docx),
        ("ppt/presentation", Document::Pptx),
        ("xl/workbook.xml", Document::Xlsx),
        ("xl/workbook.bin", Document::Xlsb),
    ];
    match media_type.trim().strip_prefix("application/vnd.oasis.opendocument.") {
        Some("spreadsheet") => Ok(Some(Document::Ods)),
        Some(_) => Err(IngestError::Unreadable(
            "This is an OpenDocument file other than a spreadsheet. Save it as DOCX, PPTX or PDF first.".into(),
        )),
        None if media_type.trim() == "application/epub+zip" => Ok(Some(Document::Epub)),
        None => Ok(parts
            .into_iter()
            .find(|(part, _)| has("[Content_Types].xml") && has(part))
            .map(|(_, document)| document)),
    }
}

impl Members<'_> {
    fn add(&mut self, name: &str, stream: Stream<'_>, size: u64) -> Result<(), IngestError> {
        let parts: Vec<&str> = name.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
        let name = parts.join("/").replace(char::is_control, "\u{fffd}");
        if parts.iter().any(|part| part.starts_with('.') || *part == "__MACOSX") {
            self.report.hidden += 1;
            self.report.hidden_names.push(name);
            return Ok(());
        }
        let ingested = self.loader.member(&name, stream, size, self.depth);
        let label = unique_name(&mut self.names, &name, self.builder.files() + 1);
        if let Some((text, format)) = self.report.admit(&label, ingested)? {
            self.loader.push(&mut self.builder, &label, &text, format)?;
        }
        if self.loader.task.is_cancelled() { Err(IngestError::Cancelled) } else { Ok(()) }
    }

    fn finish(self) -> Result<Ingested, IngestError> {
        if self.builder.files() == 0 {
            return Err(IngestError::NoText(self.report.notices().join(" ")));
        }
        Ok(Ingested { format: Format::Mixed, report: self.report, ..Ingested::of(self.builder.finish()?) })
    }
}

/// An archive can hold two versions of a file. The later one gets a number: its `position`, if that is free.
pub fn unique_name(taken: &mut HashSet<String>, name: &str, position: usize) -> String {
    let mut unique = name.to_owned();
    let mut number = position;
    while !taken.insert(unique.clone()) {
        unique = format!("{name} ({number})");
        number += 1;
    }
    unique
}

/// A tar that is cut between two members lacks only the zeros at its end.
struct EndMarked<R> {
    stream: R,
    zeros: usize,
}

impl<R: Read> Read for EndMarked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let zeros = buffer[..read].iter().rev().take_while(|&&byte| byte == 0).count();
        self.zeros = if zeros == read { self.zeros + zeros } else { zeros };
        Ok(read)
    }
}
