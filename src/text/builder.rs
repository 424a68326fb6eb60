//! Making a `Text` from a stream, without ever holding a large one in memory.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::index::Index;
use super::{Layout, Section, Storage, Text};
use crate::config::values::Format;

/// A smaller text stays on the heap, where it holds no descriptor.
const LARGE_BYTES: usize = if cfg!(test) { 64 } else { 2 << 20 };

/// The folders that may hold large texts. The first that can be written is used.
#[derive(Clone)]
pub struct Spool(pub Arc<[PathBuf]>);

pub struct Builder {
    spool: Spool,
    index: Index,
    sink: Sink,
    layout: Layout,
}

enum Sink {
    Memory(String),
    File(Unlinked),
    /// The index no longer describes what was stored.
    Failed(io::ErrorKind, String),
}

pub struct Unlinked {
    writer: BufWriter<File>,
    reader: File,
    folder: PathBuf,
    length: u64,
    reserved: u64,
}

impl Unlinked {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.length += bytes.len() as u64;
        if self.length > self.reserved.max(LARGE_BYTES as u64) {
            self.reserve(self.length + self.length.min(16 << 20));
        }
        self.writer.write_all(bytes).map_err(|error| storing(&self.folder, &error))
    }

    /// Writing into reserved space takes ext4 little over half as long. If there is none, the write says so.
    fn reserve(&mut self, end: u64) {
        let _ = crate::workspace::reserve_space(self.writer.get_ref(), self.reserved, end - self.reserved);
        self.reserved = end;
    }

    fn finish(mut self) -> io::Result<File> {
        let finished = self.writer.flush().and_then(|()| self.writer.get_ref().set_len(self.length));
        finished.map_err(|error| storing(&self.folder, &error))?;
        Ok(self.reader)
    }
}

impl Spool {
    /// The folders that can be used. They hold only files without names.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter_map(|folder| make_folder(folder).and_then(|()| folder.canonicalize()).ok())
    }

    pub fn builder(&self) -> Builder {
        Builder {
            spool: self.clone(),
            index: Index::default(),
            sink: Sink::Memory(String::new()),
            layout: Layout::default(),
        }
    }

    pub fn join<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> io::Result<Text> {
        let mut builder = self.builder();
        for part in parts {
            builder.push(part)?;
        }
        builder.finish()
    }

    /// One text after the other, each from a new line. If one is empty, nothing is copied.
    pub fn concatenate(&self, first: &Arc<Text>, second: &Arc<Text>) -> io::Result<Arc<Text>> {
        if first.is_empty() || second.is_empty() {
            return Ok(if first.is_empty() { second } else { first }.clone());
        }
        let line_end = if first.as_str().ends_with('\n') { "" } else { "\n" };
        Ok(Arc::new(self.join([first.as_str(), line_end, second.as_str()])?))
    }

    /// The text of a stream that must be UTF-8, with nothing changed.
    pub fn read_exactly(&self, stream: &mut dyn Read) -> io::Result<Text> {
        let (mut builder, mut held) = (self.builder(), Vec::new());
        while stream.take(LARGE_BYTES as u64).read_to_end(&mut held)? > 0 {
            let whole = match str::from_utf8(&held) {
                Err(error) if error.error_len().is_none() => str::from_utf8(&held[..error.valid_up_to()]),
                checked => checked,
            };
            let whole = whole.map_err(io::Error::other)?;
            builder.push(whole)?;
            held.drain(..whole.len());
        }
        if held.is_empty() { builder.finish() } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// A copy of the stream in a file that has no name and is open only for reading.
    pub fn copy(&self, stream: &mut dyn Read) -> io::Result<File> {
        self.write_file(|file| {
            let mut buffer = vec![0; 256 << 10];
            while let read @ 1.. = stream.read(&mut buffer)? {
                file.write(&buffer[..read])?;
            }
            Ok(())
        })
    }

    /// The same for what `fill` writes.
    pub fn write_file(&self, fill: impl FnOnce(&mut Unlinked) -> io::Result<()>) -> io::Result<File> {
        let mut file = self.file()?;
        fill(&mut file)?;
        file.finish()
    }

    fn file(&self) -> io::Result<Unlinked> {
        let mut outcome = Err(io::ErrorKind::NotFound.into());
        for folder in self.0.iter() {
            outcome = outcome.or_else(|_| unlinked_file(folder).map_err(|error| storing(folder, &error)));
        }
        outcome
    }
}

/// In a shared temporary folder, someone else may have taken the name first.
fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = std::fs::symlink_metadata(folder)?;
    let is_ours = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    if is_ours { Ok(()) } else { Err(io::Error::other("it is a link, or belongs to another user")) }
}

fn unlinked_file(folder: &Path) -> io::Result<Unlinked> {
    make_folder(folder)?;
    let named = tempfile::NamedTempFile::new_in(folder)?;
    let reader = File::open(named.path())?;
    let writer = BufWriter::with_capacity(128 << 10, named.into_file());
    Ok(Unlinked { writer, reader, folder: folder.to_owned(), length: 0, reserved: 0 })
}

fn storing(folder: &Path, error: &io::Error) -> io::Error {
    let folder = folder.display();
    let advice = "Free some space there, or point XDG_CACHE_HOME at another disk";
    io::Error::new(error.kind(), format!("cannot keep the text in '{folder}': {error}. {advice}"))
}

impl Builder {
    pub fn len(&self) -> usize {
        self.index.end().bytes
    }

    pub fn push(&mut self, text: &str) -> io::Result<()> {
        let written = self.write(text);
        match &written {
            Ok(()) => self.index.extend(text),
            Err(error) => self.sink = Sink::Failed(error.kind(), error.to_string()),
        }
        written
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        match &mut self.sink {
            Sink::Memory(held) if held.len() + text.len() <= LARGE_BYTES => held.push_str(text),
            Sink::Memory(held) => {
                let mut file = self.spool.file()?;
                file.write(held.as_bytes())?;
                file.write(text.as_bytes())?;
                self.sink = Sink::File(file);
            }
            Sink::File(file) => file.write(text.as_bytes())?,
            Sink::Failed(kind, why) => return Err(io::Error::new(*kind, why.clone())),
        }
        Ok(())
    }

    pub fn files(&self) -> usize {
        self.layout.files.len()
    }

    /// Adds a text as one file of a folder. If it holds files itself, they go under `path`.
    pub fn push_file(&mut self, path: &str, text: &Text, format: Format) -> io::Result<()> {
        let start = self.index.end();
        self.push(text.as_str())?;
        if !text.is_empty() && !text.as_str().ends_with('\n') {
            self.push("\n")?;
        }
        let whole = [Section { path: String::new(), format, bytes: 0..text.len(), lines: 0..text.line_count() }];
        for Section { path: inner, format, bytes, lines } in
            if text.sections().is_empty() { &whole } else { text.sections() }
        {
            self.layout.files.push(Section {
                path: [path, if path.is_empty() || inner.is_empty() { "" } else { "/" }, inner].concat(),
                format: *format,
                bytes: bytes.start + start.bytes..bytes.end + start.bytes,
                lines: lines.start + start.newlines..lines.end + start.newlines,
            });
        }
        self.layout.copy_places(text, 0..text.line_count(), start.newlines);
        Ok(())
    }

    pub fn finish(self) -> io::Result<Text> {
        match self.sink {
            Sink::Memory(held) => Ok(Text {
                storage: Storage::Memory(Box::new(held)),
                index: self.index,
                layout: self.layout,
                content_hash: Default::default(),
            }),
            Sink::Failed(kind, why) => Err(io::Error::new(kind, why)),
            Sink::File(file) => {
                let reader = file.finish()?;
                // SAFETY: only strings were written, the file has no name, and its writer ends here.
                Ok(unsafe { Text::map(reader, self.index) }?.with_layout(self.layout))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::tests::any_text;

    proptest! {
        #[test]
        fn a_text_is_the_same_however_it_is_built(parts in prop::collection::vec(any_text(), 0..4)) {
            let scratch = tempfile::tempdir().unwrap();
            let spool = Spool([PathBuf::from("/dev/null/unwritable"), scratch.path().to_owned()].into());
            let built = spool.join(parts.iter().map(String::as_str)).unwrap();
            let plain = Text::new(parts.concat());
            prop_assert_eq!(built.as_str(), plain.as_str());
            prop_assert_eq!(built.index.to_bytes(), plain.index.to_bytes());
            prop_assert_eq!(built.shared().is_some(), plain.len() > LARGE_BYTES);
            if let Some((mut file, _)) = built.shared() {
                prop_assert!(file.write(b"x").is_err());
            }
        }
    }
}
