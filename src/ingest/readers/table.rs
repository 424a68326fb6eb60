//! Every kind of file that Aleph knows. To add one, write its reader beside this file and give it a row.

use super::compressed::Codec;
use super::{FileKind, Mark, Reader, compressed, epub, html, notebook, sheets, slides, tar, word, zip};
use crate::config::values::Format;

/// Where two rows fit a file, the earlier one wins.
pub static KINDS: &[FileKind] = &[
    // Compression and archives.
    FileKind {
        id: "gzip",
        name: "gzip",
        suffixes: &["gz", "tgz"],
        marks: &[Mark::Magic(b"\x1f\x8b")],
        format: Format::Auto,
        reader: Reader::Compressed { codec: Codec::Gzip, tar_suffixes: &["tgz"] },
    },
    FileKind {
        id: "bzip2",
        name: "bzip2",
        suffixes: &["bz2", "tbz", "tbz2"],
        marks: &[Mark::Head(compressed::starts_bzip2)],
        format: Format::Auto,
        reader: Reader::Compressed { codec: Codec::Bzip2, tar_suffixes: &["tbz", "tbz2"] },
    },
    FileKind {
        id: "xz",
        name: "xz",
        suffixes: &["xz", "txz"],
        marks: &[Mark::Magic(b"\xfd7zXZ\0")],
        format: Format::Auto,
        reader: Reader::Compressed { codec: Codec::Xz, tar_suffixes: &["txz"] },
    },
    FileKind {
        id: "zstd",
        name: "zstd",
        suffixes: &["zst", "zstd", "tzst"],
        marks: &[Mark::Magic(b"\x28\xb5\x2f\xfd"), Mark::Head(compressed::starts_skippable_zstd_frame)],
        format: Format::Auto,
        reader: Reader::Compressed { codec: Codec::Zstd, tar_suffixes: &["tzst"] },
    },
    // A `.jar` is a zip too, but it is not data, so a folder's load leaves it closed.
    FileKind {
        id: "zip",
        name: "zip",
        suffixes: &["zip"],
        marks: &[Mark::Magic(b"PK\x03\x04"), Mark::Magic(b"PK\x05\x06")],
        format: Format::Mixed,
        reader: Reader::Archive(zip::read),
    },
    FileKind {
        id: "tar",
        name: "tar",
        suffixes: &["tar"],
        marks: &[Mark::Head(tar::has_posix_header), Mark::SuffixAndHead("tar", tar::may_have_header)],
        format: Format::Mixed,
        reader: Reader::Archive(tar::read),
    },
    // Documents that are known by their first bytes.
    // Old Word and PowerPoint files start in the same way. The reader names them.
    FileKind {
        id: "xls",
        name: "spreadsheet",
        suffixes: &["xls", "doc", "ppt"],
        marks: &[Mark::Magic(b"\xd0\xcf\x11\xe0")],
        format: Format::Csv,
        reader: Reader::BinaryDocument(sheets::read_xls),
    },
    FileKind {
        id: "parquet",
        name: "Parquet",
        suffixes: &["parquet"],
        marks: &[
            Mark::Magic(b"PAR1\x15"),
            Mark::Magic(b"PARE\x15"),
            Mark::SuffixAndHead("parquet", |head| head.starts_with(b"PAR")),
        ],
        format: Format::Csv,
        reader: Reader::InPython { description: "a binary document" },
    },
    FileKind {
        id: "pdf",
        name: "PDF",
        suffixes: &["pdf"],
        marks: &[
            Mark::Magic(b"%PDF-"),
            Mark::SuffixAndHead("pdf", |head| memchr::memmem::find(head, b"%PDF-").is_some()),
        ],
        format: Format::Text,
        reader: Reader::InPython { description: "a PDF" },
    },
    // Documents that are zips.
    FileKind {
        id: "ods",
        name: "spreadsheet",
        suffixes: &["ods"],
        marks: &[Mark::MediaType("application/vnd.oasis.opendocument.spreadsheet")],
        format: Format::Csv,
        reader: Reader::BinaryDocument(sheets::read_ods),
    },
    FileKind {
        id: "opendocument",
        name: "OpenDocument",
        suffixes: &["odt", "odp"],
        marks: &[Mark::MediaTypePrefix("application/vnd.oasis.opendocument.")],
        format: Format::Binary,
        reader: Reader::Unsupported {
            description: "an OpenDocument file other than a spreadsheet",
            advice: "Save it as DOCX, PPTX or PDF first.",
        },
    },
    FileKind {
        id: "epub",
        name: "EPUB",
        suffixes: &["epub"],
        marks: &[Mark::MediaType("application/epub+zip")],
        format: Format::Text,
        reader: Reader::BinaryDocument(epub::read),
    },
    FileKind {
        id: "docx",
        name: "Word",
        suffixes: &["docx", "docm", "dotx"],
        marks: &[Mark::OfficePart("word/document")],
        format: Format::Text,
        reader: Reader::BinaryDocument(word::read),
    },
    FileKind {
        id: "pptx",
        name: "PowerPoint",
        suffixes: &["pptx", "pptm", "ppsx"],
        marks: &[Mark::OfficePart("ppt/presentation")],
        format: Format::Text,
        reader: Reader::BinaryDocument(slides::read),
    },
    FileKind {
        id: "xlsx",
        name: "spreadsheet",
        suffixes: &["xlsx", "xlsm"],
        marks: &[Mark::OfficePart("xl/workbook.xml")],
        format: Format::Csv,
        reader: Reader::BinaryDocument(sheets::read_xlsx),
    },
    FileKind {
        id: "xlsb",
        name: "spreadsheet",
        suffixes: &["xlsb"],
        marks: &[Mark::OfficePart("xl/workbook.bin")],
        format: Format::Csv,
        reader: Reader::BinaryDocument(sheets::read_xlsb),
    },
    // Documents that are text.
    FileKind {
        id: "html",
        name: "HTML",
        suffixes: &["html", "htm"],
        marks: &[Mark::Suffix, Mark::SuffixAndHead("xls", html::is_exported_table)],
        format: Format::Text,
        reader: Reader::WebPage(html::read_html),
    },
    FileKind {
        id: "xhtml",
        name: "HTML",
        suffixes: &["xhtml"],
        marks: &[Mark::Suffix],
        format: Format::Text,
        reader: Reader::WebPage(html::read_xhtml),
    },
    FileKind {
        id: "notebook",
        name: "notebook",
        suffixes: &["ipynb"],
        marks: &[Mark::Suffix],
        format: Format::Text,
        reader: Reader::TextDocument(notebook::read),
    },
    // Plain text whose name gives its format.
    FileKind { id: "json", name: "JSON", suffixes: &["json"], marks: &[], format: Format::Json, reader: Reader::Plain },
    FileKind {
        id: "jsonl",
        name: "JSON Lines",
        suffixes: &["jsonl", "ndjson"],
        marks: &[],
        format: Format::Jsonl,
        reader: Reader::Plain,
    },
    FileKind {
        id: "csv",
        name: "CSV",
        suffixes: &["csv", "tsv"],
        marks: &[],
        format: Format::Csv,
        reader: Reader::Plain,
    },
    // Binary files that are known only so that the error can say what to do.
    FileKind {
        id: "image",
        name: "image",
        suffixes: &[],
        marks: &[
            Mark::Magic(b"\x89PNG"),
            Mark::Magic(b"\xff\xd8\xff"),
            Mark::Magic(b"GIF87a"),
            Mark::Magic(b"GIF89a"),
            Mark::Magic(b"II*\0"),
            Mark::Magic(b"MM\0*"),
        ],
        format: Format::Binary,
        reader: Reader::Unsupported {
            description: "an image, which has no text layer",
            advice: "Run OCR on it first.",
        },
    },
    FileKind {
        id: "other_archive",
        name: "archive",
        suffixes: &[],
        marks: &[Mark::Magic(b"7z\xbc\xaf"), Mark::Magic(b"Rar!\x1a"), Mark::Magic(b"\x04\x22\x4d\x18")],
        format: Format::Binary,
        reader: Reader::Unsupported {
            description: "a binary archive (7z, RAR or LZ4) that Aleph cannot unpack",
            advice: "Unpack it first.",
        },
    },
    FileKind {
        id: "sqlite",
        name: "SQLite",
        suffixes: &[],
        marks: &[Mark::Magic(b"SQLite format 3\0")],
        format: Format::Binary,
        reader: Reader::Unsupported {
            description: "a binary SQLite database",
            advice: "Export its tables as CSV first.",
        },
    },
];
