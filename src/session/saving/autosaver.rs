//! Saving work unasked: between calls, at `finalize` and at exit.
//!
//! Calls only tell the [`Autosaver`] that they happened. One thread does the rest.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::SavedWork;
use super::notices::SaveNotice;
use super::saved_context::{SavedContext, Status, Urgency};
use super::work_folder::{LIFETIME, WorkFolder};
use crate::config::values::ContextPolicy;
use crate::session::{Context, Contexts, Models, Resources};

/// A save waits for this long a gap between calls, but no longer than `LONGEST_DELAY`.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_millis(300);
/// How often a save that has begun is taken further.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Autosaver {
    resources: Resources,
    contexts: Arc<Contexts>,
    models: Arc<Models>,
    schedule: Mutex<Schedule>,
    schedule_changed: Condvar,
    thread_started: Once,
    failure: Mutex<Option<Failure>>,
}

#[derive(Default)]
struct Schedule {
    /// The calls since the last pass began.
    calls: Option<Calls>,
    /// Counts of the saves that someone has waited for.
    asked: u64,
    /// Those that have saved all but the large variables.
    small_saved: u64,
    finished: u64,
    is_exiting: bool,
    has_thread: bool,
    /// As the state folder says.
    is_all_saved: bool,
}

#[derive(Clone, Copy)]
struct Calls {
    first: Instant,
    last: Instant,
}

/// Why the last pass could not write.
struct Failure {
    error: io::ErrorKind,
    is_told: bool,
}

impl Autosaver {
    pub(in crate::session) fn new(resources: Resources, contexts: Arc<Contexts>, models: Arc<Models>) -> Self {
        Self {
            resources,
            contexts,
            models,
            schedule: Mutex::default(),
            schedule_changed: Condvar::new(),
            thread_started: Once::new(),
            failure: Mutex::default(),
        }
    }

    /// From now on, saves this session's work and offers what was saved, if the settings allow it.
    pub fn keep_work(&self) {
        let settings = self.resources.settings();
        if !settings.actions_enabled || !settings.autosave || settings.context_policy != ContextPolicy::Trusted {
            return;
        }
        let Some(state) = &settings.folders.state else { return };
        let folder = WorkFolder::of(state, &settings.root.path);
        self.models.scope().client.keep_answers(Some((folder.journal(), LIFETIME)));
        self.contexts.saved_work.get_or_init(|| SavedWork::new(folder, self.resources.clone()));
    }

    pub fn keeps_work(&self) -> bool {
        self.contexts.saved_work().is_some()
    }

    /// A call has begun or ended.
    pub fn note_call(self: &Arc<Self>) {
        let Some(saved_work) = self.contexts.saved_work.get() else { return };
        let now = Instant::now();
        let mut schedule = self.schedule.lock();
        if std::mem::take(&mut schedule.is_all_saved) {
            saved_work.folder.note_all_saved(false);
        }
        match &mut schedule.calls {
            Some(calls) => calls.last = now,
            None => {
                schedule.calls = Some(Calls { first: now, last: now });
                self.schedule_changed.notify_all();
            }
        }
        self.thread_started.call_once(|| {
            let autosaver = self.clone();
            schedule.has_thread = std::thread::Builder::new().spawn(move || autosaver.serve()).is_ok();
        });
    }

    /// Waits until all but the large variables are saved, for at most `patience`. The rest goes on in the background.
    pub fn save_now(&self, patience: Duration) {
        let mut schedule = self.schedule.lock();
        schedule.asked += 1;
        let asked = schedule.asked;
        self.schedule_changed.notify_all();
        let is_pending = |schedule: &mut Schedule| schedule.has_thread && schedule.small_saved < asked;
        self.schedule_changed.wait_while_for(&mut schedule, is_pending, patience);
    }

    /// Waits until everything is saved, however large. Each step of that has a limit of its own.
    pub fn save_at_exit(&self) {
        let mut schedule = self.schedule.lock();
        schedule.is_exiting = true;
        schedule.asked += 1;
        let asked = schedule.asked;
        self.schedule_changed.notify_all();
        self.schedule_changed.wait_while(&mut schedule, |schedule| schedule.has_thread && schedule.finished < asked);
    }

    /// Once for each new reason why work cannot be saved.
    pub fn autosave_notice(&self) -> Option<String> {
        let folder = &self.contexts.saved_work.get()?.folder.path;
        let mut failure = self.failure.lock();
        let failure = failure.as_mut().filter(|failure| !failure.is_told)?;
        failure.is_told = true;
        Some(SaveNotice::CannotSave { folder, error: failure.error }.to_string())
    }

    fn serve(&self) {
        let _ending = ThreadEnding(self);
        let Some(saved_work) = self.contexts.saved_work.get() else { return };
        let mut writer = Writer { autosaver: self, saved_work, saved: HashMap::new() };
        let sweep = Once::new();
        let mut status = Status::Saved;
        loop {
            let (asked, urgency) = self.await_pass(status);
            status = writer.pass(urgency);
            self.report(saved_work, asked, status);
            sweep.call_once(|| saved_work.folder.sweep());
        }
    }

    /// Gives how many saves have been asked for, which the pass will then cover.
    fn await_pass(&self, last_status: Status) -> (u64, Urgency) {
        let mut schedule = self.schedule.lock();
        if last_status == Status::Saved {
            while schedule.asked == schedule.finished {
                match schedule.calls.map(|calls| (calls.last + QUIET).min(calls.first + LONGEST_DELAY)) {
                    None => self.schedule_changed.wait(&mut schedule),
                    Some(due) if due > Instant::now() => _ = self.schedule_changed.wait_until(&mut schedule, due),
                    Some(_) => break,
                }
            }
        } else {
            self.schedule_changed.wait_while_for(&mut schedule, |_| true, POLL_INTERVAL);
        }
        schedule.calls = None;
        let urgency = if schedule.is_exiting {
            Urgency::Exit
        } else if schedule.small_saved < schedule.asked {
            Urgency::Awaited
        } else {
            Urgency::Routine
        };
        (schedule.asked, urgency)
    }

    fn report(&self, saved_work: &SavedWork, asked: u64, status: Status) {
        let has_failed = self.failure.lock().is_some();
        let mut schedule = self.schedule.lock();
        if status == Status::Saved {
            schedule.finished = asked;
        }
        if status <= Status::SmallSaved {
            schedule.small_saved = asked;
            if schedule.calls.is_none() && !has_failed && !schedule.is_all_saved {
                schedule.is_all_saved = true;
                saved_work.folder.note_all_saved(true);
            }
        }
        self.schedule_changed.notify_all();
    }

    fn note_failure(&self, error: Option<io::ErrorKind>) {
        let mut failure = self.failure.lock();
        if failure.as_ref().map(|old| old.error) != error {
            *failure = error.map(|error| Failure { error, is_told: false });
        }
    }
}

/// Even after a panic, nobody waits for a thread that is gone.
struct ThreadEnding<'a>(&'a Autosaver);

impl Drop for ThreadEnding<'_> {
    fn drop(&mut self) {
        self.0.schedule.lock().has_thread = false;
        self.0.schedule_changed.notify_all();
    }
}

/// What the saving thread alone owns.
struct Writer<'a> {
    autosaver: &'a Autosaver,
    saved_work: &'a SavedWork,
    saved: HashMap<String, SavedContext>,
}

impl Writer<'_> {
    /// Takes every context one step further, and gives the status of the one that is furthest behind.
    fn pass(&mut self, urgency: Urgency) -> Status {
        // In this order, so that no restored context is seen without its folder.
        let mut contexts = self.autosaver.contexts.all();
        let gone = self.take_gone();
        contexts.retain(|context| is_worth_saving(context));
        // The policy has become `isolated`, so nothing more may reach the disk.
        if !self.autosaver.keeps_work() {
            contexts.clear();
            for saved in self.saved.values_mut() {
                saved.cancel_dumps();
            }
        }
        contexts.sort_by_cached_key(|context| context.snapshot().text.len());
        let mut failure = self.autosaver.models.scope().client.journal_failure();
        let mut status = Status::Saved;
        for context in &contexts {
            match self.advance(context, urgency) {
                Ok(own) => status = status.max(own),
                Err(error) => {
                    tracing::warn!(kind = %error.kind(), "a context could not be saved");
                    failure.get_or_insert(error.kind());
                }
            }
        }
        for old in gone {
            let is_displaced = self.saved_work.take_displaced(&old.context) && self.autosaver.contexts.has(&old.id);
            if let Some(entry) = old.close(is_displaced) {
                self.saved_work.offer_again(entry, &self.autosaver.contexts);
            }
        }
        if urgency == Urgency::Exit && status == Status::Saved {
            for saved in self.saved.values() {
                saved.renew();
            }
        }
        self.autosaver.note_failure(failure);
        status
    }

    /// Takes on the contexts that were restored, and gives up those that were unloaded or replaced.
    fn take_gone(&mut self) -> Vec<SavedContext> {
        let mut gone = Vec::new();
        for restored in self.saved_work.take_restored() {
            gone.extend(self.saved.insert(restored.id.clone(), restored));
        }
        let is_loaded = |saved: &SavedContext| saved.context.upgrade().is_some_and(|context| is_worth_saving(&context));
        gone.extend(self.saved.extract_if(|_, saved| !is_loaded(saved)).map(|(_, saved)| saved));
        gone
    }

    fn advance(&mut self, context: &Arc<Context>, urgency: Urgency) -> io::Result<Status> {
        let saved = match self.saved.entry(context.id.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => {
                let folder = self.saved_work.folder.new_folder()?;
                free.insert(SavedContext::new(context, folder, &self.autosaver.resources))
            }
        };
        // The id has just passed from one context to another, which the next pass sorts out.
        if saved.context.as_ptr() != Arc::as_ptr(context) {
            return Ok(Status::Unsaved);
        }
        saved.advance(context, urgency)
    }
}

fn is_worth_saving(context: &Context) -> bool {
    context.holds_work() && !context.sandbox.is_closed()
}
