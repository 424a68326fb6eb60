//! What became of the files of a folder or an archive that did not give clean text.

use std::io;

use super::{IngestError, Ingested};
use crate::config::values::Format;
use crate::text::Text;
use crate::wording::{clipped, counted, grouped, listed};
use crate::workspace::walk::Listing;

/// How many skipped files of one kind are named.
const NAMED: usize = 8;
const NOTES: usize = 5;

#[derive(Clone, Default)]
pub struct Report {
    pub binary: usize,
    pub hidden: usize,
    pub hidden_names: Vec<String>,
    pub credentials: Vec<String>,
    /// Compressed files and documents that were not opened.
    pub packed: Vec<String>,
    /// By `.gitignore`.
    pub ignored: usize,
    pub special: usize,
    pub unreadable: Vec<String>,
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
        let why = match read {
            Ok(Ingested { text, format, replaced, report }) => {
                self.absorb(label, replaced, report);
                return Ok(Some((text, format)));
            }
            Err(IngestError::NotText(_)) => {
                self.binary += 1;
                return Ok(None);
            }
            Err(IngestError::Packed(_)) => {
                self.packed.push(label.to_owned());
                return Ok(None);
            }
            Err(IngestError::Credentials) => {
                self.credentials.push(label.to_owned());
                return Ok(None);
            }
            Err(IngestError::Io(error))
                if error.raw_os_error().is_some() && error.kind() != io::ErrorKind::StorageFull =>
            {
                error.kind().to_string()
            }
            Err(IngestError::Unreadable(why)) => why,
            Err(error @ (IngestError::NoText(_) | IngestError::CutShort)) => error.to_string(),
            Err(error) => return Err(error),
        };
        self.unreadable.push(format!(
            "{label} ({})",
            clipped(why.split(". ").next().unwrap_or_default().trim_end_matches('.'), 120)
        ));
        Ok(None)
    }

    pub(super) fn absorb(&mut self, label: &str, replaced: Option<(usize, &str)>, inner: Self) {
        let under = |names: Vec<String>| names.into_iter().map(|name| format!("{label}/{name}"));
        self.replaced
            .extend(replaced.map(|(line, _)| format!("{label}:{}", line + 1)).into_iter().chain(under(inner.replaced)));
        self.unreadable.extend(under(inner.unreadable));
        self.notes.extend(inner.notes.iter().map(|note| format!("{label}: {note}")));
        self.hidden_names.extend(under(inner.hidden_names));
        self.credentials.extend(under(inner.credentials));
        self.packed.extend(under(inner.packed));
        self.has_dropped_escapes |= inner.has_dropped_escapes;
        self.html_pages += inner.html_pages;
        self.binary += inner.binary;
        self.hidden += inner.hidden;
        self.special += inner.special;
    }

    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.skip_notices();
        if !self.unreadable.is_empty() {
            notices.push(format!("Could not read: {}.", listed(&self.unreadable)));
        }
        if !self.replaced.is_empty() {
            let files = counted(self.replaced.len(), "file");
            let first = listed(&self.replaced[..self.replaced.len().min(3)]);
            notices.push(format!(
                "Bytes that are not valid text were replaced in {files}, first at {first}. Load such a file alone, with its encoding."
            ));
        }
        if self.has_dropped_escapes {
            notices
                .push("Terminal colour and escape codes were dropped; a load with format=\"text\" keeps them.".into());
        }
        if self.html_pages > 0 {
            let pages = counted(self.html_pages, "HTML page");
            notices.push(format!("Extracted the visible text of {pages}; format=\"text\" loads the source."));
        }
        notices.extend(self.notes.iter().take(NOTES).cloned());
        if self.notes.len() > NOTES {
            let more = grouped(self.notes.len() - NOTES);
            notices.push(format!("{more} more such notes; load a file alone to see its own."));
        }
        notices
    }

    fn skip_notices(&self) -> Vec<String> {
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
        let counts: Vec<String> = present.map(|(count, kind)| format!("{} {kind}", grouped(*count))).collect();
        let mut notices = Vec::new();
        if !counts.is_empty() {
            notices.push(format!("Skipped: {}.", counts.join(", ")));
        }
        if !self.credentials.is_empty() {
            let names = first_names(&self.credentials);
            notices.push(format!("Skipped as credentials: {names}. The user can grant them with --allow-read PATH."));
        }
        if !self.packed.is_empty() {
            let names = first_names(&self.packed);
            notices
                .push(format!("Skipped as compressed files or documents: {names}. load_file reads each by its path."));
        }
        notices
    }
}

fn first_names(names: &[String]) -> String {
    match names.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {} more", names[..NAMED].join(", "), grouped(more)),
    }
}
