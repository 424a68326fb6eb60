//! A zip: an archive, or a document that is packed as one.

use std::fs::File;
use std::io::{BufReader, Read};

use zip::result::ZipError;
use zip::unstable::read::ZipIterable;
use zip::{ZipArchive, ZipReadOptions};

use super::table::KINDS;
use super::{FileKind, Mark, Reader};
use crate::ingest::archive::Members;
use crate::ingest::ingester::{Ingester, Source, Stream};
use crate::ingest::{Document, FileFault, IngestError, Ingested};

const MAX_MEDIA_TYPE_BYTES: u64 = 100;
/// Every Office file has this member.
const OFFICE_INDEX: &str = "[Content_Types].xml";

type Archive<'a> = ZipArchive<BufReader<&'a File>>;

pub fn read(ingester: &Ingester<'_>, stream: Stream<'_>, depth: usize) -> Result<Ingested, IngestError> {
    let file = ingester.private_copy(stream)?;
    let mut archive = ZipArchive::new(BufReader::new(&file)).map_err(damaged)?;
    if let Some(bytes) = archive.decompressed_size() {
        ingester.options.check_bytes(u64::try_from(bytes).unwrap_or(u64::MAX))?;
    }
    if ingester.extracts()
        && let Some(kind) = document_in(&mut archive)
    {
        if let Reader::Unsupported { description, advice } = kind.reader {
            return Err(FileFault::Unsupported { description, advice }.into());
        }
        return ingester.extract(Document(kind), Source::File(file));
    }
    read_members(ingester, archive, depth)
}

fn read_members(ingester: &Ingester<'_>, archive: Archive<'_>, depth: usize) -> Result<Ingested, IngestError> {
    // A `ZipArchive` has only the last of the members that share a name.
    let mut reader = archive.into_inner();
    let mut directory = ZipIterable::try_new(&mut reader, Default::default()).map_err(damaged)?;
    ingester.count_members(directory.len())?;
    let entries: Vec<_> = directory.files().and_then(Iterator::collect).map_err(damaged)?;
    let mut members = Members::new(ingester, depth);
    for entry in entries {
        let name = entry.name().unwrap_or_default().replace('\\', "/");
        ingester.options.check_bytes(entry.size())?;
        match entry.with_reader(&mut reader, ZipReadOptions::new()) {
            Ok(entry) if entry.is_dir() => {}
            Ok(entry) if entry.is_symlink() => members.report.special += 1,
            Ok(entry) => {
                let size = entry.size();
                members.add(&name, &mut ingester.counted(entry, "zip"), size)?;
            }
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                members.report.note_unreadable(&name, "encrypted; unpack it with its password first");
            }
            Err(error) => members.report.note_unreadable(&name, error),
        }
    }
    members.finish()
}

fn document_in(archive: &mut Archive<'_>) -> Option<&'static FileKind> {
    let media_type = media_type(archive);
    let has_member = |start: &str| archive.file_names().flatten().any(|name| name.starts_with(start));
    let fits = |mark: &Mark| match mark {
        Mark::MediaType(wanted) => media_type == *wanted,
        Mark::MediaTypePrefix(prefix) => media_type.starts_with(prefix),
        Mark::OfficePart(part) => has_member(OFFICE_INDEX) && has_member(part),
        _ => false,
    };
    KINDS.iter().find(|kind| kind.marks.iter().any(fits))
}

/// Empty if the zip names none that can be read.
fn media_type(archive: &mut Archive<'_>) -> String {
    let mut media_type = String::new();
    if let Ok(member) = archive.by_name("mimetype") {
        let _ = member.take(MAX_MEDIA_TYPE_BYTES).read_to_string(&mut media_type);
    }
    media_type.trim().to_owned()
}

fn damaged(error: ZipError) -> IngestError {
    IngestError::damaged("zip or Office", error.into())
}
