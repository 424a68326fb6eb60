//! Where large texts live on disk.
//!
//! A [`Spool`] is a list of folders. It makes [`UnlinkedFile`]s there, which have no name, so that nothing else can
//! change them and nothing is left behind.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::workspace::reserve_space;

/// A smaller text stays on the heap, where it holds no descriptor.
pub const LARGE_BYTES: usize = if cfg!(test) { 64 } else { 2 << 20 };
const MAX_RESERVED_AHEAD: u64 = 16 << 20;
const COPY_BUFFER_BYTES: usize = 256 << 10;
const WRITE_BUFFER_BYTES: usize = 128 << 10;

/// The folders that may hold large texts. The first that can be written is used.
#[derive(Clone)]
pub struct Spool(pub Arc<[PathBuf]>);

/// It travels inside an `io::Error`, as the streams that fill a spool need.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(
        "cannot keep the text in '{}': {cause}. Free some space there, or point XDG_CACHE_HOME at another disk",
        folder.display()
    )]
    CannotStore { folder: PathBuf, cause: io::Error },
    #[error("it is a link, or belongs to another user")]
    ForeignFolder,
}

fn cannot_store(folder: &Path, cause: io::Error) -> io::Error {
    tracing::warn!(kind = ?cause.kind(), "cannot write to a spool folder");
    io::Error::new(cause.kind(), Error::CannotStore { folder: folder.to_owned(), cause })
}

impl Spool {
    /// The folders that can be used. They hold only files without names.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter_map(|folder| make_folder(folder).and_then(|()| folder.canonicalize()).ok())
    }

    /// A copy of the stream in a file that has no name and is open only for reading.
    pub fn copy(&self, stream: &mut dyn Read) -> io::Result<File> {
        self.write_file(|file| {
            let mut buffer = vec![0; COPY_BUFFER_BYTES];
            loop {
                let length = stream.read(&mut buffer)?;
                if length == 0 {
                    return Ok(());
                }
                file.write(&buffer[..length])?;
            }
        })
    }

    /// As `copy`, for what `fill` writes.
    pub fn write_file(&self, fill: impl FnOnce(&mut UnlinkedFile) -> io::Result<()>) -> io::Result<File> {
        let mut file = self.create_file()?;
        fill(&mut file)?;
        file.finish()
    }

    /// If no folder can be written, the error is the last one's.
    pub(super) fn create_file(&self) -> io::Result<UnlinkedFile> {
        let mut last_error = io::ErrorKind::NotFound.into();
        for folder in self.0.iter() {
            match UnlinkedFile::create_in(folder) {
                Ok(file) => return Ok(file),
                Err(error) => last_error = cannot_store(folder, error),
            }
        }
        Err(last_error)
    }
}

fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // In a shared temporary folder, someone else may have taken the name first.
    let found = fs::symlink_metadata(folder)?;
    let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    if is_ours { Ok(()) } else { Err(io::Error::other(Error::ForeignFolder)) }
}

pub struct UnlinkedFile {
    writer: BufWriter<File>,
    /// Opened while the file still had a name.
    reader: File,
    folder: PathBuf,
    length: u64,
    reserved: u64,
}

impl UnlinkedFile {
    fn create_in(folder: &Path) -> io::Result<Self> {
        make_folder(folder)?;
        let named = tempfile::NamedTempFile::new_in(folder)?;
        let reader = File::open(named.path())?;
        let writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, named.into_file());
        Ok(Self { writer, reader, folder: folder.to_owned(), length: 0, reserved: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        if self.length > self.reserved.max(LARGE_BYTES as u64) {
            self.reserve(self.length + self.length.min(MAX_RESERVED_AHEAD));
        }
        self.writer.write_all(bytes).map_err(|error| cannot_store(&self.folder, error))
    }

    /// Writing into reserved space takes ext4 little over half as long. If there is none, the write says so.
    fn reserve(&mut self, end: u64) {
        let _ = reserve_space(self.writer.get_ref(), self.reserved, end - self.reserved);
        self.reserved = end;
    }

    /// Gives back the unused space, and leaves only the read-only handle.
    pub(super) fn finish(mut self) -> io::Result<File> {
        let finished = self.writer.flush().and_then(|()| self.writer.get_ref().set_len(self.length));
        finished.map_err(|error| cannot_store(&self.folder, error))?;
        Ok(self.reader)
    }
}
