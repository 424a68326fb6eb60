//! Reading one saved context: its folder, and its file again.

use std::path::Path;
use std::sync::Arc;

use super::context_folder::{About, Variables, hash_of, hash_of_bytes};
use super::errors::{Damage, SaveError};
use super::notices::SaveNotice;
use super::record::{Record, Restored};
use super::rereading::{EarlierReading, Rereading};
use super::work_folder::{Entry, WorkFolder};
use crate::session::loader::{FileChange, Source, shown_path};
use crate::session::{Error, Input, LoadOptions, Loaded, Loader, Origin, Resources, Snapshot};
use crate::task::Task;
use crate::text::Text;

/// A running server may replace the files while they are read.
const MAX_READS: usize = 5;

pub struct Restorer<'a> {
    pub resources: &'a Resources,
    pub work_folder: &'a WorkFolder,
    pub task: &'a Task,
}

/// What a context's folder holds.
struct Contents {
    record_json: Vec<u8>,
    variables: Variables,
    /// The loaded text, if it has no file.
    loaded: Option<Text>,
    /// The text that a cell put in its place.
    changed: Option<Text>,
}

impl Restorer<'_> {
    /// The context, and where it is now. `loaded` is its data, if that has just been read.
    pub fn restore(&self, id: &str, offered: &Entry, loaded: Option<&Snapshot>) -> Result<(Restored, Entry), Error> {
        let (mut entry, contents) = self.read_folder(offered, loaded.is_none());
        let place = entry.folder.path.clone();
        let damaged = |damage| Error::from(SaveError::of_folder(place.clone(), damage));
        let Contents { record_json, variables, loaded: stored, changed } = contents.map_err(damaged)?;
        let record: Record<'_> = serde_json::from_slice(&record_json).map_err(|error| damaged(error.into()))?;
        entry.about.is_behind |= WorkFolder::may_lack_last_calls(&entry.folder);
        let about = &mut entry.about;

        let Loaded { mut snapshot, mut notices } = match (loaded, stored, &about.path) {
            (Some(loaded), ..) => Loaded { snapshot: loaded.clone(), notices: Vec::new() },
            (None, _, Some(path)) => self.read_again(path, &record)?,
            (None, stored, None) => self.rebuilt(stored.unwrap_or_else(|| Text::new("")), &record).map_err(damaged)?,
        };
        let is_same_text = about.path.is_none() || hash_of(&snapshot.text) == about.hash;
        let mut earlier_reading = None;
        if let Some(source) = snapshot.source.as_ref().filter(|source| !is_same_text && !source.is_lost()) {
            earlier_reading = EarlierReading::of(&source.path, &record, &about.hash, self.resources, self.task)?;
            notices.push(note_difference(about, &snapshot, &source.shown, earlier_reading.as_ref()).to_string());
        }
        if let Some(changed) = changed {
            snapshot = snapshot.rebound(&Arc::new(changed));
            if loaded.is_none() {
                notices.push(SaveNotice::TextFromCell.to_string());
            }
        }
        if about.is_behind {
            notices.push(SaveNotice::Behind.to_string());
        }

        let mut restored = record.restore(id, snapshot, variables).map_err(damaged)?;
        restored.is_text_as_saved = is_same_text || about.changed.is_some();
        if let Some(EarlierReading { snapshot, is_same_data }) = earlier_reading {
            let rereading = Rereading { before: &snapshot, now: restored.snapshot.as_loaded(), is_same_data };
            rereading.move_evidence(&mut restored.evidence)?;
        }
        restored.notices.extend(notices);
        tracing::debug!(version = about.version, "restored a context");
        Ok((restored, entry))
    }

    fn read_folder(&self, offered: &Entry, needs_text: bool) -> (Entry, Result<Contents, Damage>) {
        let mut entry = self.work_folder.follow(offered);
        let mut contents = self.contents(&entry, needs_text);
        for _ in 1..MAX_READS {
            let now = self.work_folder.follow(&entry);
            if now.folder.path == entry.folder.path && now.about.files == entry.about.files {
                break;
            }
            entry = now;
            contents = self.contents(&entry, needs_text);
        }
        (entry, contents)
    }

    fn contents(&self, Entry { folder, about }: &Entry, needs_text: bool) -> Result<Contents, Damage> {
        let spool = self.resources.spool();
        let record_json = folder.record_json(about)?;
        let variables = folder.variables(about, &record_json, spool)?;
        let loaded = match about.path {
            Some(_) => None,
            None if needs_text => Some(folder.text(&about.hash, spool)?),
            None => {
                folder.remove_text_if_damaged(&about.hash)?;
                None
            }
        };
        let changed = about.changed.as_ref().map(|hash| folder.text(hash, spool)).transpose()?;
        Ok(Contents { record_json, variables, loaded, changed })
    }

    fn loader(&self) -> Loader {
        Loader::new(self.resources.clone())
    }

    /// From a text that the folder held.
    fn rebuilt(&self, text: Text, record: &Record<'_>) -> Result<Loaded, Damage> {
        let mut snapshot = record.snapshot(text)?;
        snapshot.source = self.loader().rebind(&record.workspace_binding, self.task).0;
        Ok(Loaded { snapshot, notices: Vec::new() })
    }

    /// A file that cannot be had gives an empty text, so that the variables can still be used.
    fn read_again(&self, path: &Path, record: &Record<'_>) -> Result<Loaded, Error> {
        let binding = &record.workspace_binding;
        let (encoding, format) = Source::reading_in(binding);
        let options =
            LoadOptions { format, base: record.base(), encoding: encoding.as_deref(), ..LoadOptions::default() };
        match self.loader().read(Input::Path(path), &options, None, self.task) {
            Ok(loaded) => Ok(loaded),
            Err(_) if self.task.is_cancelled() => Err(Error::Cancelled),
            Err(error) => {
                let source = Source::lost(path, shown_path(&self.resources.settings(), path), binding, &error);
                let mut snapshot = Snapshot::plain(Arc::new(Text::new("")), record.base(), Origin::Loaded);
                snapshot.source = Some(Arc::new(source));
                Ok(Loaded { snapshot, notices: Vec::new() })
            }
        }
    }
}

/// Why the file's text is not the saved one. If only the reading differs, the work goes with the new text from now on.
fn note_difference<'a>(
    about: &mut About,
    now: &Snapshot,
    path: &'a str,
    earlier_reading: Option<&EarlierReading>,
) -> SaveNotice<'a> {
    if earlier_reading.is_some_and(|earlier| earlier.is_same_data) {
        about.hash = hash_of(&now.text);
        about.hashed_chars = Some(now.text.char_count());
        return SaveNotice::ReadDifferently(path);
    }
    match growth(about, now) {
        Some(growth) => SaveNotice::FileGrew { path, growth },
        None => SaveNotice::FileChanged(path),
    }
}

/// `None` unless the text is one file, and starts with the saved text.
fn growth(about: &About, now: &Snapshot) -> Option<FileChange> {
    let text = &now.text;
    let saved_chars = about.hashed_chars.unwrap_or(about.chars);
    if !text.sections().is_empty() || saved_chars >= text.char_count() {
        return None;
    }
    let saved_bytes = text.char_start(saved_chars);
    let saved = &text.as_str()[..saved_bytes];
    if hash_of_bytes(saved.as_bytes()) != about.hash {
        return None;
    }
    let first_new_line = text.line_at(saved_bytes);
    let has_open_line = !saved.is_empty() && !saved.ends_with('\n');
    let lines = text.line_count() - first_new_line - usize::from(has_open_line);
    Some(FileChange::Grew { lines, from_line: now.base + first_new_line })
}
