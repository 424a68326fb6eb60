//! Keeping work unasked: between calls, at `finalize` and at exit.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::folder::{self, WorkFolder};
use super::kept::Kept;
use super::offers::Offers;
use crate::config::values::ContextPolicy;
use crate::session::{Contexts, Models, Resources};

/// A save waits for this long a gap between calls, but no longer than `LONGEST_DELAY`.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// How long the last save waits for a cell to stop. One that does not yield is given up after a second.
const LAST_WAIT: Duration = Duration::from_millis(1150);

pub struct Keeping {
    pub(super) folder: WorkFolder,
    pub(super) offers: Mutex<Offers>,
    /// Restored contexts, until the next save.
    pub(super) restored: Mutex<Vec<Kept>>,
    schedule: Mutex<Schedule>,
    changed: Condvar,
    started: Once,
    is_ending: AtomicBool,
    /// Why the last save failed, and whether a reply has said so.
    trouble: Mutex<Option<(String, bool)>>,
}

#[derive(Default)]
struct Schedule {
    /// The first and the last call since the last save began.
    calls: Option<(Instant, Instant)>,
    /// Saves that someone waits for.
    asked: u64,
    done: u64,
}

impl Contexts {
    pub(super) fn keeping(&self) -> Option<&Keeping> {
        self.keeping.get().filter(|_| self.resources.settings().context_policy == ContextPolicy::Trusted)
    }
}

pub struct Autosaver {
    resources: Resources,
    contexts: Arc<Contexts>,
    models: Arc<Models>,
}

impl Autosaver {
    pub(in crate::session) fn new(resources: Resources, contexts: Arc<Contexts>, models: Arc<Models>) -> Self {
        Self { resources, contexts, models }
    }

    /// From now on, keeps this session's work and offers what was kept, if the settings allow it.
    pub fn keep_work(&self) {
        let settings = self.resources.settings();
        let is_allowed =
            settings.actions_enabled && settings.autosave && settings.context_policy == ContextPolicy::Trusted;
        let Some(state) = settings.folders.state.as_ref().filter(|_| is_allowed) else { return };
        let folder = WorkFolder::of(state, &settings.root.path);
        let journal = folder.path.join("answers").join(&folder.owner).with_extension("jsonl");
        self.models.scope().client.keep_answers(Some((journal, folder::LIFETIME)));
        let offers = Mutex::new(Offers::of(&folder));
        let (restored, schedule, changed, is_ending, trouble) = Default::default();
        let started = Once::new();
        let _ = self.contexts.keeping.set(Keeping {
            folder,
            offers,
            restored,
            schedule,
            changed,
            started,
            is_ending,
            trouble,
        });
    }

    pub fn keeps_work(&self) -> bool {
        self.contexts.keeping().is_some()
    }

    /// A call has begun or ended.
    pub fn note_call(self: &Arc<Self>) {
        let Some(keeping) = self.contexts.keeping.get() else { return };
        let (now, mut schedule) = (Instant::now(), keeping.schedule.lock());
        let first = schedule.calls.map(|(first, _)| first);
        schedule.calls = Some((first.unwrap_or(now), now));
        drop(schedule);
        if first.is_none() {
            keeping.changed.notify_all();
        }
        keeping.started.call_once(|| {
            let autosaver = self.clone();
            let _ = std::thread::Builder::new()
                .spawn(move || autosaver.contexts.keeping.get().map(|keeping| keeping.serve(&autosaver)));
        });
    }

    /// Waits for a save, for at most `patience`. After that it goes on in the background.
    pub fn save_now(&self, patience: Duration) {
        let Some(keeping) = self.contexts.keeping.get().filter(|keeping| keeping.started.is_completed()) else {
            return;
        };
        let mut schedule = keeping.schedule.lock();
        schedule.asked += 1;
        let asked = schedule.asked;
        keeping.changed.notify_all();
        keeping.changed.wait_while_for(&mut schedule, |schedule| schedule.done < asked, patience);
    }

    pub fn save_at_exit(&self) {
        self.contexts.keeping.get().into_iter().for_each(|keeping| keeping.is_ending.store(true, Ordering::Relaxed));
        self.save_now(Duration::from_secs(10));
    }

    /// Once for each new reason why work cannot be kept.
    pub fn autosave_notice(&self) -> Option<String> {
        let mut trouble = self.contexts.keeping.get()?.trouble.lock();
        let (why, is_told) = trouble.as_mut()?;
        (!std::mem::replace(is_told, true)).then(|| why.clone())
    }
}

impl Keeping {
    fn serve(&self, autosaver: &Autosaver) {
        let (sweep, mut kept) = (Once::new(), HashMap::<String, Kept>::new());
        loop {
            let is_behind =
                kept.values().any(Kept::is_behind) && self.trouble.lock().is_none() && autosaver.keeps_work();
            let retry = is_behind.then(Instant::now);
            let mut schedule = self.schedule.lock();
            while schedule.asked == schedule.done {
                match schedule.calls.map(|(first, last)| (last + QUIET).min(first + LONGEST_DELAY)).or(retry) {
                    None => self.changed.wait(&mut schedule),
                    Some(due) if due > Instant::now() => _ = self.changed.wait_until(&mut schedule, due),
                    Some(_) => break,
                }
            }
            let asked = schedule.asked;
            schedule.calls = None;
            drop(schedule);
            self.save_all(autosaver, &mut kept);
            self.schedule.lock().done = asked;
            self.changed.notify_all();
            sweep.call_once(|| self.folder.sweep());
        }
    }

    fn save_all(&self, autosaver: &Autosaver, kept: &mut HashMap<String, Kept>) {
        let mut contexts = autosaver.contexts.all();
        let mut gone: Vec<Kept> =
            self.restored.lock().drain(..).filter_map(|new| kept.insert(new.id.clone(), new)).collect();
        let is_loaded = |old: &Kept| {
            old.context.upgrade().is_some_and(|context| !context.sandbox.is_closed() && context.holds_work())
        };
        gone.extend(kept.extract_if(|_, old| !is_loaded(old)).map(|(_, old)| old));
        contexts.retain(|context| autosaver.keeps_work() && context.holds_work() && !context.sandbox.is_closed());
        contexts.sort_by_cached_key(|context| context.snapshot().text.len());
        let last_wait = self.is_ending.load(Ordering::Relaxed).then(|| Instant::now() + LAST_WAIT);
        let mut failure = autosaver.models.scope().client.journal_failure();
        for context in contexts {
            let known = kept
                .remove(&context.id)
                .map_or_else(|| self.folder.new_place(None).map(|place| Kept::new(&context, place, None)), Ok);
            let result = known.and_then(|known| {
                kept.entry(context.id.clone()).or_insert(known).update(&autosaver.resources, &context, last_wait)
            });
            failure = failure.or(result.err().map(|error| error.kind()));
        }
        for old in gone {
            // Earlier work that was only looked at is not the model's to replace.
            let is_displaced = old.is_as_inherited() && autosaver.contexts.get(&old.id).is_ok();
            match old.inherited.filter(|inherited| is_displaced && inherited.about.has_work && !inherited.is_copy) {
                Some(inherited) => autosaver.contexts.offer_again(old.place, inherited.about),
                None => drop(std::fs::remove_dir_all(&old.place)),
            }
        }
        let why = failure.map(|error| {
            let folder = self.folder.path.display();
            format!("Work cannot be kept for the next start in '{folder}': {error}. The user can set XDG_STATE_HOME, or pass --no-autosave.")
        });
        let mut trouble = self.trouble.lock();
        if trouble.as_ref().map(|(old, _)| old) != why.as_ref() {
            *trouble = why.map(|why| (why, false));
        }
    }
}
