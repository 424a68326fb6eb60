//! One context: its current text, where that came from, its evidence and its sandbox.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::evidence::Evidence;
use super::source::Source;
use crate::config::values::Format;
use crate::sandbox::Sandbox;
use crate::text::Text;

pub struct Context {
    pub id: String,
    snapshot: Mutex<Snapshot>,
    pub evidence: Mutex<Evidence>,
    calls: AtomicUsize,
    /// Notices from a load that had no reply to carry them.
    untold: Mutex<Vec<String>>,
    pub sandbox: Sandbox,
    /// A cell made it with `put_context`, and so a cell may replace it.
    pub(super) is_from_put: bool,
}

/// The context as one call sees it from start to end, whatever is loaded meanwhile.
#[derive(Clone)]
pub struct Snapshot {
    pub text: Arc<Text>,
    /// The number of the first line.
    pub base: usize,
    pub format: Format,
    pub origin: Origin,
    /// The file that was loaded, even if a cell has changed the text since.
    pub source: Option<Arc<Source>>,
    /// What the context held before a cell first changed it.
    pub(super) loaded: Option<Arc<Snapshot>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Loaded,
    /// Code made it, so a quote from it is no proof of what the data says.
    Cell,
    /// The whole of a reply that was too long.
    Output,
}

impl Snapshot {
    pub fn plain(text: Arc<Text>, base: usize, origin: Origin) -> Self {
        Self { text, base, format: Format::Text, origin, source: None, loaded: None }
    }

    /// Whether `other` is this data loaded again, so that work on the one applies to the other.
    pub(super) fn is_reloaded_by(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Some(old), Some(new)) => {
                old.path == new.path || old.stamp().is_some_and(|stamp| Some(stamp) == new.stamp())
            }
            _ => self.text.as_str() == other.text.as_str(),
        }
    }
}

impl Context {
    pub(super) fn new(id: &str, snapshot: Snapshot, sandbox: Sandbox) -> Self {
        let (evidence, calls, untold) = Default::default();
        let is_from_put = snapshot.origin == Origin::Cell;
        Self { id: id.to_owned(), snapshot: Mutex::new(snapshot), evidence, calls, untold, sandbox, is_from_put }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.snapshot.lock().clone()
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Snapshot) -> T) -> T {
        change(&mut self.snapshot.lock())
    }

    /// The snapshot, for a call that counts as a step of the work.
    pub(super) fn visit(&self) -> Snapshot {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.snapshot()
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    pub fn tell_next(&self, notices: Vec<String>) {
        self.untold.lock().extend(notices);
    }

    pub fn take_untold(&self) -> Vec<String> {
        std::mem::take(&mut self.untold.lock())
    }

    /// Why words that were loaded may be missing.
    pub fn change_notice(&self) -> Option<String> {
        let notice = format!("A cell has changed the text of '{}'; ctx_reset() brings back the loaded one.", self.id);
        self.snapshot().loaded.map(|_| notice)
    }

    /// What every reply about this context must say while its file differs from it.
    pub fn stale_notice(&self) -> Option<String> {
        let source = self.snapshot().source?;
        let (path, change) = (&source.shown, source.change()?);
        Some(format!("Stale: '{path}' {change} since it was loaded. Loading it again keeps the variables."))
    }
}
