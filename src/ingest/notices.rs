//! What a reply says about a load besides its result.

use crate::wording::{counted, grouped, listed, size};

/// How many skipped files of one kind are named.
const MAX_SKIPPED_NAMES: usize = 8;
const MAX_REPLACED_NAMES: usize = 3;

#[derive(derive_more::Display)]
pub enum IngestNotice<'a> {
    /// Each item is a count with its kind, such as "2 binary".
    #[display("Skipped: {}.", _0.join(", "))]
    Skipped(Vec<String>),
    #[display("Skipped as credentials: {}. The user can grant them with --allow-read PATH.", first_names(_0))]
    SkippedCredentials(&'a [String]),
    #[display("Skipped as compressed files or documents: {}. load_file reads each by its path.", first_names(_0))]
    SkippedPacked(&'a [String]),
    #[display("Could not read: {}.", listed(_0))]
    Unreadable(&'a [String]),
    #[display(
        "Bytes that are not valid {encoding} were replaced by \u{fffd}, first on line {line}. If the file is in \
         another encoding, give that as encoding, such as windows-1252."
    )]
    BytesReplaced { encoding: &'a str, line: usize },
    #[display(
        "Bytes that are not valid text were replaced in {}, first at {}. Load such a file alone, with its encoding.",
        counted(_0.len(), "file"),
        listed(&_0[.._0.len().min(MAX_REPLACED_NAMES)])
    )]
    BytesReplacedInFiles(&'a [String]),
    #[display(
        "Most lines end in CR, which ends no line in a file that also has LF. To split there, run \
         ctx = ctx.replace('\\r', '\\n') in a cell."
    )]
    LinesEndInCr,
    #[display("Terminal colour and escape codes were dropped; a load with format=\"text\" keeps them.")]
    EscapesDropped,
    #[display("Extracted the visible text of {}; format=\"text\" loads the source.", counted(*_0, "HTML page"))]
    HtmlExtracted(usize),
    #[display("{_0}")]
    ReadersNote(&'a str),
    #[display("{} more such notes; load a file alone to see its own.", grouped(*_0))]
    MoreNotes(usize),
    #[display(
        "The {codec} file is truncated: this is only its first {}, and the last line may be cut. \
         Get a whole copy for the rest.",
        size(*unpacked_bytes)
    )]
    StreamTruncated { codec: &'a str, unpacked_bytes: u64 },
    #[display("Not read: {} of other data after the end of the {codec} stream.", counted(*bytes, "byte"))]
    DataAfterStream { codec: &'a str, bytes: usize },
}

pub fn first_names(names: &[String]) -> String {
    match names.len().saturating_sub(MAX_SKIPPED_NAMES) {
        0 => names.join(", "),
        more => format!("{} and {} more", names[..MAX_SKIPPED_NAMES].join(", "), grouped(more)),
    }
}
