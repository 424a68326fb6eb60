//! What is learned from a context's files: [`rank`], [`quotes`], [`tables`], [`logs`] and [`profile`].
//!
//! A costly result is an [`Analysis`]. It derives bytes from each [`Part`] of a text, and merges the parts for the
//! context. [`Analyses`] runs it on first use, keeps each part's bytes in the store, and keeps the merged result with
//! the context. So a file that changed, or a log that grew, costs only the parts that differ.
//!
//! To add one, implement [`Analysis`] in a folder of its own, and name it in `store::Derivation`.

pub mod chunks;
pub mod logs;
mod parts;
pub mod profile;
pub mod quotes;
pub mod rank;
mod sample;
pub mod tables;

use std::any::Any;
use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
pub use parts::Part;

use crate::store::{Derivation, Entry, Key, Store};
use crate::text::{Text, parallel};

/// How often a caller that waits for another's build looks whether it should stop.
const STOP_POLL: Duration = Duration::from_millis(20);
/// A loop of quick calls checks the entries' files only this often.
const CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub trait Analysis: Sync {
    const DERIVATION: Derivation;
    type Merged: Send + Sync + 'static;

    /// Everything besides the part that decides what `derive` gives.
    fn options(&self) -> String;

    fn derive(&self, part: &Part<'_>) -> Vec<u8>;

    /// The parts are in order, and cover the text.
    fn merge(&self, parts: Vec<DerivedPart>) -> Self::Merged;
}

#[derive(Clone)]
pub struct DerivedPart {
    /// Where the part lies in the text.
    pub bytes: Range<usize>,
    pub entry: Arc<Entry>,
}

/// The latest result of each analysis of one text.
pub struct Analyses {
    store: Arc<Store>,
    /// The path that the text was loaded from. Without one, nothing is kept on disk.
    source: Option<PathBuf>,
    latest: Mutex<HashMap<Derivation, Slot>>,
    /// A few quotes are not worth a filter.
    bytes_searched_for_quotes: AtomicUsize,
}

/// Locked while the analysis runs, so that callers who ask together wait for one result.
type Slot = Arc<Mutex<Option<Latest>>>;

#[derive(Clone)]
struct Latest {
    text: Weak<Text>,
    options: String,
    parts: Vec<DerivedPart>,
    merged: Arc<dyn Any + Send + Sync>,
    checked_at: Instant,
}

impl Latest {
    fn merged_for<T: Send + Sync + 'static>(&mut self, text: &Arc<Text>, options: &str) -> Option<Arc<T>> {
        if self.text.as_ptr() != Arc::as_ptr(text) || self.options != options {
            return None;
        }
        if self.checked_at.elapsed() > CHECK_INTERVAL {
            if !self.parts.iter().all(|part| part.entry.is_intact()) {
                return None;
            }
            self.checked_at = Instant::now();
        }
        self.merged.clone().downcast().ok()
    }
}

/// For a text that came from no file.
impl Default for Analyses {
    fn default() -> Self {
        Self {
            store: Arc::new(Store::new(None, 0)),
            source: None,
            latest: Mutex::default(),
            bytes_searched_for_quotes: AtomicUsize::new(0),
        }
    }
}

impl Analyses {
    pub fn of_source(store: Arc<Store>, source: PathBuf) -> Self {
        Self { store, source: Some(source), latest: Mutex::default(), bytes_searched_for_quotes: AtomicUsize::new(0) }
    }

    /// Holds on to the entries of an earlier text of the same source, until this one's analyses have taken their share.
    pub fn inherit(&self, earlier: &Self) {
        let slots = earlier.latest.lock().clone();
        for (derivation, slot) in slots {
            let finished = slot.try_lock().and_then(|latest| latest.clone());
            self.latest.lock().entry(derivation).or_insert_with(|| Arc::new(Mutex::new(finished)));
        }
    }

    /// The result for `text`, or `None` if it is told to stop first.
    pub fn run<A: Analysis>(
        &self,
        analysis: &A,
        text: &Arc<Text>,
        should_stop: &dyn Fn() -> bool,
    ) -> Option<Arc<A::Merged>> {
        let slot = self.latest.lock().entry(A::DERIVATION).or_default().clone();
        let mut latest = loop {
            match slot.try_lock_for(STOP_POLL) {
                Some(latest) => break latest,
                None if should_stop() => return None,
                None => {}
            }
        };
        let options = analysis.options();
        if let Some(merged) = latest.as_mut().and_then(|latest| latest.merged_for(text, &options)) {
            return Some(merged);
        }
        let parts = self.derive_parts(analysis, text, should_stop)?;
        let merged = Arc::new(analysis.merge(parts.clone()));
        let text = Arc::downgrade(text);
        *latest = Some(Latest { text, options, parts, merged: merged.clone(), checked_at: Instant::now() });
        Some(merged)
    }

    fn derive_parts<A: Analysis>(
        &self,
        analysis: &A,
        text: &Text,
        should_stop: &dyn Fn() -> bool,
    ) -> Option<Vec<DerivedPart>> {
        let _span = tracing::debug_span!("analysis", kind = ?A::DERIVATION).entered();
        let derive = |part: &Part<'_>| {
            let options = format!("{} {:?}", analysis.options(), part.breaks);
            let key = Key::new(A::DERIVATION, &options, part.content_hash());
            let build = || Ok::<_, Infallible>(analysis.derive(part));
            let Ok(entry) = self.store.entry(key, self.source.as_deref(), build);
            DerivedPart { bytes: part.bytes(), entry }
        };
        parallel::ordered(&parts::of(text), derive, |derived| {
            derived.map(|part| (!should_stop()).then_some(part)).collect()
        })
    }
}
