//! Putting what was loaded into a context, and what becomes of the work that was there.

use super::notices::ContextNotice;
use super::{Context, Contexts, MAX_ID_CHARS, Snapshot};
use crate::ingest::ReaderVersion;
use crate::session::saving::Rereading;
use crate::session::{Error, Loaded};
use crate::text::prefix;

/// Of the context that takes a cell's text when the file is loaded again.
const CHANGED_SUFFIX: &str = "~changed";

impl Contexts {
    /// The same data again keeps the context's work. Other data starts afresh, since old variables
    /// and citations would silently describe text that is gone.
    pub(in crate::session) fn install(&self, id: &str, loaded: Loaded) -> Result<Loaded, Error> {
        let Loaded { snapshot, mut notices } = loaded;
        if let Some(saved) = self.saved_work().filter(|_| !self.has(id)) {
            notices.extend(saved.adopt(id, &snapshot, self));
        }
        let Ok(existing) = self.get(id) else {
            self.insert(id, snapshot.clone())?;
            return Ok(Loaded { snapshot, notices });
        };
        let earlier = existing.snapshot();
        if earlier.is_reloaded_by(&snapshot) {
            notices.extend(self.reload(&existing, &earlier, &snapshot)?);
        } else {
            self.insert(id, snapshot.clone())?;
            notices.push(ContextNotice::Replaced(id).to_string());
        }
        // Freeing a large snapshot takes as long as a search of it.
        if earlier.text.is_mapped() {
            let _ = std::thread::Builder::new().spawn(move || drop((earlier, existing)));
        }
        Ok(Loaded { snapshot, notices })
    }

    fn reload(&self, context: &Context, earlier: &Snapshot, now: &Snapshot) -> Result<Vec<String>, Error> {
        now.analyses.inherit(&earlier.as_loaded().analyses);
        context.update(|current| *current = now.clone());
        if let Some(source) = earlier.source.as_ref().filter(|source| source.version != ReaderVersion::Current) {
            let rereading = Rereading { before: earlier.as_loaded(), now, is_same_data: source.change().is_none() };
            rereading.move_evidence(&mut context.evidence.lock())?;
        }
        let mut notices = Vec::new();
        if earlier.loaded.is_some() {
            notices.push(ContextNotice::CellTextMoved(self.keep_cell_text(&context.id, earlier)?).to_string());
        }
        let variables = context.sandbox.variables();
        if !variables.is_empty() {
            notices.push(ContextNotice::VariablesKept(&variables).to_string());
        }
        Ok(notices)
    }

    /// Gives the id of the context that has it now.
    fn keep_cell_text(&self, id: &str, changed: &Snapshot) -> Result<String, Error> {
        let kept_as = [prefix(id, MAX_ID_CHARS - CHANGED_SUFFIX.len()), CHANGED_SUFFIX].concat();
        match self.put_made(&kept_as, changed.text.clone(), changed.base) {
            Ok(()) => Ok(kept_as),
            Err(_) => self.keep_output(changed.text.clone()),
        }
    }
}
