//! Files that a tool has shown without loading them. Citing one loads it.

use std::path::Path;
use std::sync::Arc;

use super::evidence::{Claim, Kind, Verdict};
use super::{Context, Error, LoadOptions, Loaded, Session};
use crate::config::values::Format;
use crate::task::Task;

const REMEMBERED: usize = 200;

pub(super) struct GlancedFile {
    path: String,
    loaded: Loaded,
}

impl Session {
    pub fn note_glance(&self, path: &str) {
        let mut paths = self.glances.lock();
        paths.retain(|known| known != path);
        paths.push_front(path.to_owned());
        paths.truncate(REMEMBERED);
    }

    /// The latest such file that holds the quote. It is not a context yet, since the answer may still be refused.
    pub(super) fn find_in_glanced(&self, claim: &Claim, task: &Task) -> Option<(GlancedFile, Verdict)> {
        let paths = self.glances.lock().clone();
        paths.into_iter().find_map(|path| {
            // As it was shown: nothing extracted, and no escape codes.
            let options = LoadOptions { format: Format::Code, ..LoadOptions::new(&path) };
            let loaded = self.child().load_file(Path::new(&path), &options, task).ok()?;
            let verdict = claim.check(Kind::Manual, &loaded.snapshot, &|| task.is_cancelled()).ok()?;
            let is_taken = self.context(&path).is_ok_and(|other| !other.snapshot().is_reloaded_by(&loaded.snapshot));
            if is_taken || matches!(verdict, Verdict::Absent) {
                return None;
            }
            Some((GlancedFile { path, loaded }, verdict))
        })
    }

    /// Makes the file a context that is named after it.
    pub(super) fn install_glanced(&self, GlancedFile { path, loaded }: GlancedFile) -> Result<Arc<Context>, Error> {
        self.install(&path, loaded.snapshot, loaded.notices)?;
        self.context(&path)
    }
}
