//! What a file is, and who reads it.
//!
//! `table.rs` has a `FileKind` for each kind of file. Its `Mark`s say how such a file is recognised, and its
//! `Reader` how it becomes text. Each reader has a file of its own here.

pub mod compressed;
mod epub;
mod html;
mod notebook;
mod sheets;
mod slides;
mod table;
mod tar;
mod word;
mod zip;

use std::fs::File;

use compressed::Codec;
use table::KINDS;

use super::documents::{DocumentError, Draft};
use super::ingester::{Ingester, Stream};
use super::{IngestError, Ingested};
use crate::config::values::Format;

/// Enough for the mark of a tar header.
pub const HEAD_BYTES: usize = 512;

pub struct FileKind {
    /// Its name in messages to a worker and in the store's keys.
    pub id: &'static str,
    /// Its name in messages to the user.
    pub name: &'static str,
    /// Of the files in a folder or an archive, only those with a known suffix are opened as more than text.
    suffixes: &'static [&'static str],
    /// Any one is enough.
    marks: &'static [Mark],
    /// The format of the text that comes out. `Auto` if what is inside decides.
    pub format: Format,
    pub reader: Reader,
}

/// A sign that a file is of some kind.
enum Mark {
    /// The file starts with these bytes.
    Magic(&'static [u8]),
    /// Its first `HEAD_BYTES` pass this test.
    Head(fn(&[u8]) -> bool),
    /// It has one of the kind's suffixes.
    Suffix,
    /// It has this suffix, and passes a test that would be too weak alone.
    SuffixAndHead(&'static str, fn(&[u8]) -> bool),
    /// It is a zip whose `mimetype` member says this.
    MediaType(&'static str),
    MediaTypePrefix(&'static str),
    /// It is an Office zip with a member whose name starts like this.
    OfficePart(&'static str),
}

type TextParser = fn(&str, &mut Draft) -> Result<(), DocumentError>;

/// The readers of documents run only in a confined worker.
#[derive(Clone, Copy)]
pub enum Reader {
    Plain,
    /// With one of the `tar_suffixes`, such as `tgz`, the file holds a tar.
    Compressed {
        codec: Codec,
        tar_suffixes: &'static [&'static str],
    },
    /// Its last argument is the members' depth.
    Archive(fn(&Ingester<'_>, Stream<'_>, usize) -> Result<Ingested, IngestError>),
    BinaryDocument(fn(File, &mut Draft) -> Result<(), DocumentError>),
    /// It is decoded before it is parsed.
    TextDocument(TextParser),
    /// A text document that is left as it is when it is source code.
    WebPage(TextParser),
    /// The worker's Python has the parser.
    InPython {
        description: &'static str,
    },
    Unsupported {
        description: &'static str,
        advice: &'static str,
    },
}

impl FileKind {
    /// By the file's first bytes, or else by its name. `None` for text, and for a binary file that is not known.
    pub fn of(name: &str, head: &[u8]) -> Option<&'static Self> {
        Self::of_content(head).or_else(|| Self::of_name(name, head)).or_else(|| Self::of_unsupported_content(head))
    }

    /// Among the kinds that have a reader.
    pub fn of_content(head: &[u8]) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.is_supported() && kind.fits_head(head))
    }

    fn of_unsupported_content(head: &[u8]) -> Option<&'static Self> {
        KINDS.iter().find(|kind| !kind.is_supported() && kind.fits_head(head))
    }

    fn of_name(name: &str, head: &[u8]) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.fits_name(name, head))
    }

    fn with_suffix_of(name: &str) -> Option<&'static Self> {
        let suffix = suffix(name);
        KINDS.iter().find(|kind| is_among(suffix, kind.suffixes))
    }

    pub fn with_id(id: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.id == id)
    }

    fn is_supported(&self) -> bool {
        !matches!(self.reader, Reader::Unsupported { .. })
    }

    fn fits_head(&self, head: &[u8]) -> bool {
        self.marks.iter().any(|mark| match mark {
            Mark::Magic(magic) => head.starts_with(magic),
            Mark::Head(test) => test(head),
            _ => false,
        })
    }

    fn fits_name(&self, name: &str, head: &[u8]) -> bool {
        self.marks.iter().any(|mark| match mark {
            Mark::Suffix => is_among(suffix(name), self.suffixes),
            Mark::SuffixAndHead(wanted, test) => suffix(name).eq_ignore_ascii_case(wanted) && test(head),
            _ => false,
        })
    }

    /// Such as "a PDF", for an error where only plain text is read.
    pub fn description(&self) -> &'static str {
        match self.reader {
            Reader::Plain | Reader::TextDocument(_) | Reader::WebPage(_) => "text",
            Reader::Compressed { .. } | Reader::Archive(_) => "a compressed file or an archive",
            Reader::BinaryDocument(_) => "a binary document",
            Reader::InPython { description } | Reader::Unsupported { description, .. } => description,
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn suffix(name: &str) -> &str {
    file_name(name).rsplit_once('.').map_or("", |(_, suffix)| suffix)
}

fn is_among(suffix: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|known| known.eq_ignore_ascii_case(suffix))
}

fn reader_for_name(name: &str) -> Reader {
    FileKind::with_suffix_of(name).map_or(Reader::Plain, |kind| kind.reader)
}

pub fn is_named_as_html(name: &str) -> bool {
    matches!(reader_for_name(name), Reader::WebPage(_))
}

/// Whether a file among many is worth opening as more than text.
pub fn is_named_as_container(name: &str) -> bool {
    // A rotated log may be `app.log.gz-20240101` or `app.log.gz.1`.
    !matches!(reader_for_name(name), Reader::Plain) || file_name(name).contains(".gz")
}

/// The name of what a compressed file holds.
pub fn unpacked_name(name: &str) -> String {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    match reader_for_name(name) {
        Reader::Compressed { tar_suffixes, .. } if is_among(suffix(name), tar_suffixes) => format!("{stem}.tar"),
        Reader::Compressed { .. } => stem.to_owned(),
        _ => name.to_owned(),
    }
}

/// The format that a plain file's name suggests.
pub fn format_of_name(name: &str) -> Format {
    match FileKind::with_suffix_of(name) {
        Some(FileKind { reader: Reader::Plain, format, .. }) => *format,
        _ => Format::Text,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_kinds_share_an_id_or_a_suffix() {
        let mut ids = HashSet::new();
        let mut suffixes = HashSet::new();
        for kind in KINDS {
            assert!(ids.insert(kind.id), "{}", kind.id);
            for suffix in kind.suffixes {
                assert!(suffixes.insert(suffix), "{suffix}");
            }
        }
    }
}
