//! Making a [`Text`] from a stream, without ever holding a large one in memory.
//!
//! A [`Builder`] indexes what it is given, and moves it from the heap to a file of the [`Spool`] once it is large.

use std::io::{self, Read};
use std::sync::Arc;

use super::index::{Index, Mark};
use super::spool::{LARGE_BYTES, Spool, UnlinkedFile};
use super::{Layout, Section, Text};
use crate::config::values::Format;

pub struct Builder {
    spool: Spool,
    index: Index,
    sink: Sink,
    layout: Layout,
}

enum Sink {
    Memory(String),
    File(UnlinkedFile),
    /// A write failed, so the index no longer describes what was stored. Every later call repeats the error.
    Failed(Arc<io::Error>),
}

fn repeat_error(error: &Arc<io::Error>) -> io::Error {
    io::Error::new(error.kind(), error.clone())
}

impl Spool {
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
        if first.is_empty() {
            return Ok(second.clone());
        }
        if second.is_empty() {
            return Ok(first.clone());
        }
        let line_end = if first.has_unterminated_line() { "\n" } else { "" };
        Ok(Arc::new(self.join([first.as_str(), line_end, second.as_str()])?))
    }

    /// The text of a stream that must be UTF-8, with nothing changed.
    pub fn read_exactly(&self, stream: &mut dyn Read) -> io::Result<Text> {
        let mut builder = self.builder();
        let mut pending = Vec::new();
        while stream.take(LARGE_BYTES as u64).read_to_end(&mut pending)? > 0 {
            let complete = complete_chars(&pending).map_err(io::Error::other)?;
            builder.push(complete)?;
            pending.drain(..complete.len());
        }
        if !pending.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        builder.finish()
    }
}

/// The bytes as a string, without a last character that is cut short.
fn complete_chars(bytes: &[u8]) -> Result<&str, std::str::Utf8Error> {
    match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() => str::from_utf8(&bytes[..error.valid_up_to()]),
        checked => checked,
    }
}

impl Builder {
    pub fn len(&self) -> usize {
        self.index.end().bytes
    }

    pub fn files(&self) -> usize {
        self.layout.files.len()
    }

    pub fn push(&mut self, text: &str) -> io::Result<()> {
        match self.write(text) {
            Ok(()) => self.index.extend(text),
            Err(error) if matches!(self.sink, Sink::Failed(_)) => return Err(error),
            Err(error) => {
                let error = Arc::new(error);
                self.sink = Sink::Failed(error.clone());
                return Err(repeat_error(&error));
            }
        }
        Ok(())
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        match &mut self.sink {
            Sink::Memory(held) if held.len() + text.len() <= LARGE_BYTES => held.push_str(text),
            Sink::Memory(held) => {
                let mut file = self.spool.create_file()?;
                file.write(held.as_bytes())?;
                file.write(text.as_bytes())?;
                self.sink = Sink::File(file);
            }
            Sink::File(file) => file.write(text.as_bytes())?,
            Sink::Failed(error) => return Err(repeat_error(error)),
        }
        Ok(())
    }

    /// Adds a text as one file of a folder. If it holds files itself, they go under `path`.
    pub fn push_file(&mut self, path: &str, text: &Text, format: Format) -> io::Result<()> {
        let start = self.index.end();
        self.push(text.as_str())?;
        if text.has_unterminated_line() {
            self.push("\n")?;
        }
        if text.sections().is_empty() {
            let whole = Section { path: String::new(), format, bytes: 0..text.len(), lines: 0..text.line_count() };
            self.add_section(path, &whole, start);
        }
        for inner in text.sections() {
            self.add_section(path, inner, start);
        }
        self.layout.copy_places(text, 0..text.line_count(), start.newlines);
        Ok(())
    }

    /// Records a section of a text that was pushed at `start`.
    fn add_section(&mut self, parent: &str, inner: &Section, start: Mark) {
        let separator = if parent.is_empty() || inner.path.is_empty() { "" } else { "/" };
        self.layout.files.push(Section {
            path: [parent, separator, &inner.path].concat(),
            format: inner.format,
            bytes: inner.bytes.start + start.bytes..inner.bytes.end + start.bytes,
            lines: inner.lines.start + start.newlines..inner.lines.end + start.newlines,
        });
    }

    pub fn finish(self) -> io::Result<Text> {
        let text = match self.sink {
            Sink::Memory(held) => Text::in_memory(held, self.index),
            Sink::File(file) => {
                let reader = file.finish()?;
                // SAFETY: only strings were written, the file has no name, and its writer has ended.
                unsafe { Text::map(reader, self.index) }?
            }
            Sink::Failed(error) => return Err(repeat_error(&error)),
        };
        Ok(text.with_layout(self.layout))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::path::PathBuf;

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
