//! What became of the files of a folder or an archive that did not give clean text.

use std::fmt::Display;

use super::notices::{IngestNotice, first_names};
use super::{IngestError, Ingested};
use crate::config::values::Format;
use crate::text::Text;
use crate::wording::{clipped, grouped};
use crate::workspace::walk::Listing;

const MAX_NOTES: usize = 5;
const MAX_CAUSE_CHARS: usize = 120;

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub binary: usize,
    pub hidden: usize,
    pub hidden_names: Vec<String>,
    pub credentials: Vec<String>,
    /// Compressed files and documents that were not opened.
    pub packed: Vec<String>,
    /// By `.gitignore`.
    pub ignored: usize,
    /// Symlinks, pipes, sockets and devices.
    pub special: usize,
    /// Each with its cause.
    pub unreadable: Vec<String>,
    /// For each file with bytes that are not valid text, `path:line` of the first.
    pub replaced: Vec<String>,
    pub has_dropped_escapes: bool,
    /// How many were read as their visible text.
    pub html_pages: usize,
    /// What a document's reader has to say.
    pub notes: Vec<String>,
}

impl Report {
    /// What was left out before any file was read.
    pub fn of_walk(listing: &Listing) -> Self {
        Self {
            hidden: listing.hidden.len(),
            hidden_names: listing.hidden.clone(),
            credentials: listing.credentials.clone(),
            special: listing.special,
            unreadable: listing.problems.clone(),
            ..Self::default()
        }
    }

    /// One file's text, if it has one. A file that cannot be read is noted, and fails nothing; a
    /// limit, a full disk or a cancel fails the whole.
    pub fn admit(
        &mut self,
        label: &str,
        read: Result<Ingested, IngestError>,
    ) -> Result<Option<(Text, Format)>, IngestError> {
        match read {
            Ok(Ingested { text, format, replaced, report }) => {
                self.absorb(label, replaced, report);
                return Ok(Some((text, format)));
            }
            Err(IngestError::NotText(_)) => self.binary += 1,
            Err(IngestError::Packed(_)) => self.packed.push(label.to_owned()),
            Err(IngestError::Credentials) => self.credentials.push(label.to_owned()),
            Err(error) => {
                let cause = error.fault_of_file().ok_or(error)?;
                self.note_unreadable(label, clipped(&cause, MAX_CAUSE_CHARS));
            }
        }
        Ok(None)
    }

    pub(super) fn note_unreadable(&mut self, label: &str, cause: impl Display) {
        self.unreadable.push(format!("{label} ({cause})"));
    }

    /// Takes in the report of the file `label`, which may be an archive.
    pub(super) fn absorb(&mut self, label: &str, replaced: Option<(usize, &str)>, inner: Self) {
        if let Some((line, _)) = replaced {
            self.replaced.push(format!("{label}:{}", line + 1));
        }
        let under_label = |names: Vec<String>| names.into_iter().map(|name| format!("{label}/{name}"));
        self.replaced.extend(under_label(inner.replaced));
        self.unreadable.extend(under_label(inner.unreadable));
        self.hidden_names.extend(under_label(inner.hidden_names));
        self.credentials.extend(under_label(inner.credentials));
        self.packed.extend(under_label(inner.packed));
        self.notes.extend(inner.notes.iter().map(|note| format!("{label}: {note}")));
        self.has_dropped_escapes |= inner.has_dropped_escapes;
        self.html_pages += inner.html_pages;
        self.binary += inner.binary;
        self.hidden += inner.hidden;
        self.special += inner.special;
    }

    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.about_skipped_files();
        notices.extend(self.about_read_files());
        notices.iter().map(ToString::to_string).collect()
    }

    fn about_skipped_files(&self) -> Vec<IngestNotice<'_>> {
        let mut notices = Vec::new();
        let counts = self.skipped_counts();
        if !counts.is_empty() {
            notices.push(IngestNotice::Skipped(counts));
        }
        if !self.credentials.is_empty() {
            notices.push(IngestNotice::SkippedCredentials(&self.credentials));
        }
        if !self.packed.is_empty() {
            notices.push(IngestNotice::SkippedPacked(&self.packed));
        }
        if !self.unreadable.is_empty() {
            notices.push(IngestNotice::Unreadable(&self.unreadable));
        }
        notices
    }

    fn about_read_files(&self) -> Vec<IngestNotice<'_>> {
        let mut notices = Vec::new();
        if !self.replaced.is_empty() {
            notices.push(IngestNotice::BytesReplacedInFiles(&self.replaced));
        }
        if self.has_dropped_escapes {
            notices.push(IngestNotice::EscapesDropped);
        }
        if self.html_pages > 0 {
            notices.push(IngestNotice::HtmlExtracted(self.html_pages));
        }
        for note in self.notes.iter().take(MAX_NOTES) {
            notices.push(IngestNotice::ReadersNote(note));
        }
        if self.notes.len() > MAX_NOTES {
            notices.push(IngestNotice::MoreNotes(self.notes.len() - MAX_NOTES));
        }
        notices
    }

    /// Such as "2 binary".
    fn skipped_counts(&self) -> Vec<String> {
        let hidden = match &self.hidden_names[..] {
            [] => "hidden".to_owned(),
            names => format!("hidden ({})", first_names(names)),
        };
        let kinds = [
            (self.binary, "binary"),
            (self.hidden, hidden.as_str()),
            (self.ignored, "ignored by .gitignore"),
            (self.special, "symlinks or special files"),
        ];
        let present = kinds.iter().filter(|(count, _)| *count > 0);
        present.map(|(count, kind)| format!("{} {kind}", grouped(*count))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_cause_is_given_whole_and_without_its_advice() {
        let mut report = Report::default();
        let damaged = IngestError::damaged("tar", io::Error::other("no end in Dr. Who.txt"));
        report.admit("a.tar", Err(damaged)).unwrap();
        report.admit("b.pdf", Err(IngestError::Unreadable("No p. 4.\nGet a fresh copy.".into()))).unwrap();
        assert_eq!(
            report.unreadable,
            ["a.tar (The tar file is truncated or damaged (no end in Dr. Who.txt))", "b.pdf (No p. 4)"]
        );
    }
}
