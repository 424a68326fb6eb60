//! A tar, read as a stream.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use tar::{Archive, Entry};

use crate::ingest::archive::Members;
use crate::ingest::ingester::{Ingester, Stream};
use crate::ingest::{IngestError, Ingested};

const BUFFER_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = 512;
const POSIX_MAGIC: &[u8] = b"ustar";
const POSIX_MAGIC_OFFSET: usize = 257;
/// The tar crate holds a member's long name and attributes in memory, whatever their size.
const MAX_HEADER_BYTES: usize = 64 << 20;

pub fn has_posix_header(head: &[u8]) -> bool {
    head.get(POSIX_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(POSIX_MAGIC)) && may_have_header(head)
}

/// A header pads its fields with NUL bytes.
pub fn may_have_header(head: &[u8]) -> bool {
    head.contains(&0)
}

pub fn read(ingester: &Ingester<'_>, stream: Stream<'_>, depth: usize) -> Result<Ingested, IngestError> {
    let mut stream = TrailingZeros { stream: BufReader::with_capacity(BUFFER_BYTES, stream), count: 0 };
    let mut members = Members::new(ingester, depth);
    let bytes_left = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(HeaderLimit { stream: &mut stream, bytes_left: &bytes_left });
    // Archives that were joined with `cat` go on after their end marks.
    archive.set_ignore_zeros(true);
    for entry in archive.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        ingester.count_members(1)?;
        ingester.options.check_bytes(entry.size())?;
        bytes_left.set(usize::MAX);
        read_entry(entry, &mut members)?;
        bytes_left.set(MAX_HEADER_BYTES);
    }
    if stream.count < BLOCK_BYTES {
        return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
    }
    members.finish()
}

fn read_entry(mut entry: Entry<'_, impl Read>, members: &mut Members<'_>) -> Result<(), IngestError> {
    let kind = entry.header().entry_type();
    if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let size = entry.size();
        members.add(&name, &mut entry, size)?;
    } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
        members.report.special += 1;
    }
    // What was not read must not count as the next header. Little is stored of a sparse file, however large it is.
    if !kind.is_gnu_sparse() {
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
    }
    Ok(())
}

fn damaged(error: io::Error) -> IngestError {
    IngestError::damaged("tar", error)
}

/// Fails once more than `bytes_left` is read.
struct HeaderLimit<'a, R> {
    stream: R,
    bytes_left: &'a Cell<usize>,
}

impl<R: Read> Read for HeaderLimit<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let Some(bytes_left) = self.bytes_left.get().checked_sub(read) else {
            return Err(io::Error::other("a member's header is over 64 MiB"));
        };
        self.bytes_left.set(bytes_left);
        Ok(read)
    }
}

/// Counts the zeros at the end of a stream. A tar that is cut between two members lacks only those.
struct TrailingZeros<R> {
    stream: R,
    count: usize,
}

impl<R: Read> Read for TrailingZeros<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let zeros = buffer[..read].iter().rev().take_while(|&&byte| byte == 0).count();
        self.count = if zeros == read { self.count + zeros } else { zeros };
        Ok(read)
    }
}
