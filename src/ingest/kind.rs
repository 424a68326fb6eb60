//! What a file is, by its first bytes or its name.

use serde::{Deserialize, Serialize};

use crate::config::values::Format;

/// Enough for the mark of a tar header.
pub const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Compressed(Codec),
    Tar,
    Zip,
    Document(Document),
    /// Text, or else a binary file that has no reader.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Document {
    Pdf,
    Docx,
    Pptx,
    Xlsx,
    Xlsb,
    /// Or another of Microsoft's compound files, which the reader names.
    Xls,
    Ods,
    Epub,
    Html,
    Xhtml,
    Notebook,
    Parquet,
}

impl Kind {
    pub fn of(name: &str, head: &[u8]) -> Self {
        let suffix = suffix(name);
        match head {
            [0x1f, 0x8b, ..] => Self::Compressed(Codec::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => {
                Self::Compressed(Codec::Bzip2)
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Compressed(Codec::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Compressed(Codec::Zstd),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Document(Document::Xls),
            [b'P', b'A', b'R', b'1' | b'E', 0x15, ..] => Self::Document(Document::Parquet),
            _ if head.get(257..262) == Some(b"ustar") && head.contains(&0) => Self::Tar,
            _ if head.starts_with(b"%PDF-") => Self::Document(Document::Pdf),
            _ => match suffix.as_str() {
                "tar" if head.contains(&0) => Self::Tar,
                "pdf" if memchr::memmem::find(head, b"%PDF-").is_some() => Self::Document(Document::Pdf),
                "parquet" if head.starts_with(b"PAR") => Self::Document(Document::Parquet),
                "html" | "htm" => Self::Document(Document::Html),
                // As web applications export a table.
                "xls"
                    if ["<html", "<table"]
                        .iter()
                        .any(|tag| String::from_utf8_lossy(head).to_lowercase().contains(tag)) =>
                {
                    Self::Document(Document::Html)
                }
                "xhtml" => Self::Document(Document::Xhtml),
                "ipynb" => Self::Document(Document::Notebook),
                _ => Self::Other,
            },
        }
    }
}

impl Codec {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }
}

impl Document {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pdf => "PDF",
            Self::Docx => "Word",
            Self::Pptx => "PowerPoint",
            Self::Xlsx | Self::Xlsb | Self::Xls | Self::Ods => "spreadsheet",
            Self::Epub => "EPUB",
            Self::Html | Self::Xhtml => "HTML",
            Self::Notebook => "notebook",
            Self::Parquet => "Parquet",
        }
    }

    /// Whether it is text itself, and so is decoded before it is read.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Html | Self::Xhtml | Self::Notebook)
    }

    pub fn format(self) -> Format {
        if matches!(self.name(), "spreadsheet" | "Parquet") { Format::Csv } else { Format::Text }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn suffix(name: &str) -> String {
    file_name(name).rsplit_once('.').map_or(String::new(), |(_, end)| end.to_ascii_lowercase())
}

pub fn is_named_as_html(name: &str) -> bool {
    matches!(suffix(name).as_str(), "html" | "htm" | "xhtml")
}

/// Whether a file among many is worth opening as more than text. A `.jar` is a zip too, but is not data.
pub fn is_named_as_container(name: &str) -> bool {
    const SUFFIXES: &str = "gz tgz bz2 tbz tbz2 xz txz zst zstd tzst tar zip pdf docx docm dotx pptx pptm ppsx xlsx xlsm \
        xlsb xls ods epub html htm xhtml ipynb parquet doc ppt odt odp";
    let suffix = suffix(name);
    // A rotated log may be `app.log.gz-20240101` or `app.log.gz.1`.
    SUFFIXES.split(' ').any(|known| known == suffix) || file_name(name).contains(".gz")
}

/// The name of what a compressed file holds.
pub fn unpacked_name(name: &str) -> String {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    match suffix(name).as_str() {
        "gz" | "bz2" | "xz" | "zst" | "zstd" => stem.to_owned(),
        "tgz" | "tbz" | "tbz2" | "txz" | "tzst" => format!("{stem}.tar"),
        _ => name.to_owned(),
    }
}

/// The format that a file's name suggests.
pub fn format_of_name(name: &str) -> Format {
    match suffix(name).as_str() {
        "json" => Format::Json,
        "jsonl" | "ndjson" => Format::Jsonl,
        "csv" | "tsv" => Format::Csv,
        _ => Format::Text,
    }
}

/// What a binary file is, and what to do about it, where its first bytes say.
pub fn explain_binary(head: &[u8]) -> Option<&'static str> {
    let starts = |marks: &[&[u8]]| marks.iter().any(|mark| head.starts_with(mark));
    if starts(&[b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"]) {
        Some("an image, which has no text layer. Run OCR on it first")
    } else if starts(&[b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18"]) {
        Some("a binary archive (7z, RAR or LZ4) that Aleph cannot unpack. Unpack it first")
    } else if starts(&[b"SQLite format 3\0"]) {
        Some("a binary SQLite database. Export its tables as CSV first")
    } else {
        None
    }
}
