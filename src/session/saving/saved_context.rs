//! Bringing one loaded context's folder up to date.
//!
//! A save takes a `Moment`, has its variables dumped in the background, and then commits the whole moment. If large
//! variables make that slow, the small ones are committed meanwhile. The large ones then come from the save before,
//! and are marked as older.

use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::background_dump::BackgroundDump;
use super::context_folder::{About, ContextFolder, State, VERSION, Variables, hash_of};
use super::moment::{Moment, Progress, Unavailable, Work};
use super::notices::SaveNotice;
use super::record::Record;
use super::work_folder::Entry;
use crate::sandbox::dump::{Dump, DumpError};
use crate::sandbox::{SavePoint, SmallDump};
use crate::session::notes::Notes;
use crate::session::{Context, Resources};
use crate::text::Text;
use crate::wording::listed;

/// Once work has been unsaved for this long, its small variables no longer wait for the large ones.
const OVERDUE: Duration = Duration::from_millis(600);
/// During unbroken work, saves begin at most this often.
const MIN_INTERVAL: Duration = Duration::from_millis(200);

pub struct SavedContext {
    pub context: Weak<Context>,
    pub id: String,
    folder: ContextFolder,
    resources: Resources,
    inherited: Option<Inherited>,
    committed: Option<Committed>,
    /// The latest dump of all the variables.
    last_whole: Dump,
    all_variables: Option<BackgroundDump<()>>,
    small_variables: Option<BackgroundDump<SmallDump>>,
    /// It serves until a cell that is not inert has run.
    last_small: Option<SmallDump>,
    last_begun: Option<Instant>,
    behind_since: Option<Instant>,
    /// The count of cells at which the variables could not be dumped. Only another cell can change that.
    failed_at: Option<usize>,
}

/// What the folder holds.
struct Committed {
    taken_at: Instant,
    progress: Progress,
    about: About,
    is_whole: bool,
}

/// How a restored context began.
pub struct Inherited {
    about: About,
    /// Its folder stays with a server that is still running.
    is_copy: bool,
    text: Weak<Text>,
    work: Work,
}

/// Ordered by how much is still to do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Saved,
    /// Only large variables are still being written.
    SmallSaved,
    Unsaved,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Routine,
    /// A call waits for this save.
    Awaited,
    /// No more cells will run.
    Exit,
}

impl Inherited {
    pub fn new(context: &Context, about: About, is_copy: bool) -> Self {
        let text = Arc::downgrade(&context.snapshot().as_loaded().text);
        Self { about, is_copy, text, work: Progress::of(context).work }
    }
}

impl SavedContext {
    pub fn new(context: &Arc<Context>, folder: ContextFolder, resources: &Resources) -> Self {
        Self {
            context: Arc::downgrade(context),
            id: context.id.clone(),
            folder,
            resources: resources.clone(),
            inherited: None,
            committed: None,
            last_whole: Dump::default(),
            all_variables: None,
            small_variables: None,
            last_small: None,
            last_begun: None,
            behind_since: None,
            failed_at: None,
        }
    }

    /// For a context that was restored from `dump`.
    pub fn inheriting(self, inherited: Inherited, dump: Dump) -> Self {
        Self { inherited: Some(inherited), last_whole: dump, ..self }
    }

    /// Takes the next step, without waiting for a cell or a dump. Call it again until it gives `Saved`.
    pub fn advance(&mut self, context: &Context, urgency: Urgency) -> io::Result<Status> {
        if urgency == Urgency::Exit && !self.folder.path.exists() {
            self.committed = None;
        }
        self.commit_finished_dumps(context)?;
        let progress = Progress::of(context);
        if !self.has_news(&progress) {
            self.cancel_dumps();
            self.behind_since = None;
            return Ok(Status::Saved);
        }
        if self.is_committed(&progress) {
            self.behind_since = None;
        } else {
            self.behind_since.get_or_insert_with(Instant::now);
        }
        if self.is_step_due(&progress, urgency) {
            match Moment::of(context) {
                Ok(moment) => return self.save(moment, context, urgency),
                Err(Unavailable::Busy) => {}
                Err(Unavailable::NoCheckpoint) => {
                    self.give_up(context, progress.work.cells, &DumpError::NoCheckpoint)?
                }
            }
        }
        Ok(self.status(&progress))
    }

    fn has_news(&self, progress: &Progress) -> bool {
        let is_untouched_copy = self.inherited.as_ref().is_some_and(|old| old.is_copy && old.work == progress.work);
        let is_saved = self.committed.as_ref().is_some_and(|old| old.is_whole && old.progress == *progress);
        !is_untouched_copy && !is_saved && self.failed_at != Some(progress.work.cells)
    }

    fn is_committed(&self, progress: &Progress) -> bool {
        self.committed.as_ref().is_some_and(|old| old.progress == *progress)
    }

    fn status(&self, progress: &Progress) -> Status {
        if self.is_committed(progress) { Status::SmallSaved } else { Status::Unsaved }
    }

    fn is_step_due(&self, progress: &Progress, urgency: Urgency) -> bool {
        match &self.all_variables {
            None => urgency != Urgency::Routine || self.last_begun.is_none_or(|at| at.elapsed() >= MIN_INTERVAL),
            Some(running) if urgency == Urgency::Exit && running.moment.progress != *progress => true,
            Some(_) => self.is_interim_due(),
        }
    }

    fn is_interim_due(&self) -> bool {
        self.small_variables.is_none() && self.behind_since.is_some_and(|since| since.elapsed() >= OVERDUE)
    }

    fn save(&mut self, moment: Moment, context: &Context, urgency: Urgency) -> io::Result<Status> {
        let progress = moment.progress.clone();
        if let Some(dump) = moment.point.whole_dump(&moment.snapshot.text) {
            self.last_begun = Some(Instant::now());
            self.cancel_dumps();
            self.commit_whole(&moment, dump, context)?;
            return Ok(Status::Saved);
        }
        // At exit, a dump of an earlier checkpoint would only have to be followed by another.
        let is_superseded = |running: &mut BackgroundDump<()>| {
            urgency == Urgency::Exit && !running.moment.point.shares_checkpoint_with(&moment.point)
        };
        if let Some(superseded) = self.all_variables.take_if(is_superseded) {
            superseded.cancel();
        }
        if self.all_variables.is_none() {
            self.last_begun = Some(Instant::now());
            self.all_variables = Some(BackgroundDump::start(moment, &self.folder, SavePoint::dump_all)?);
        } else if self.is_interim_due() && !self.commit_interim(&moment, context)? {
            self.small_variables = Some(BackgroundDump::start(moment, &self.folder, SavePoint::dump_small)?);
        }
        Ok(self.status(&progress))
    }

    fn commit_finished_dumps(&mut self, context: &Context) -> io::Result<()> {
        if let Some(finished) = self.all_variables.take_if(|dump| dump.is_finished()) {
            let (moment, result) = finished.join();
            match (moment.point.whole_dump(&moment.snapshot.text), result) {
                (Some(dump), _) => self.commit_whole(&moment, dump, context)?,
                (None, Err(DumpError::Storage(error))) => return Err(error),
                (None, Err(DumpError::CheckpointGone | DumpError::Cancelled) | Ok(())) => {}
                (None, Err(error)) => self.give_up(context, moment.point.cells, &error)?,
            }
        }
        // If this one fails, so does the dump of all the variables, which reports it.
        if let Some(finished) = self.small_variables.take_if(|dump| dump.is_finished()) {
            let (moment, result) = finished.join();
            self.last_small = result.ok();
            self.behind_since = None;
            self.commit_interim(&moment, context)?;
        }
        Ok(())
    }

    pub fn cancel_dumps(&mut self) {
        if let Some(running) = self.all_variables.take() {
            running.cancel();
        }
        if let Some(running) = self.small_variables.take() {
            running.cancel();
        }
    }

    /// The folder keeps its earlier state, marked as behind.
    fn give_up(&mut self, context: &Context, cells: usize, error: &DumpError) -> io::Result<()> {
        tracing::warn!("a context's variables could not be saved");
        if self.failed_at.replace(cells).is_none() {
            context.pending_notices.push(SaveNotice::VariablesNotSaved(error));
        }
        match self.folder.about() {
            Some(about) => self.folder.write_about(&About { is_behind: true, ..about }),
            None => Ok(()),
        }
    }

    fn commit_whole(&mut self, moment: &Moment, dump: Dump, context: &Context) -> io::Result<()> {
        if let Some(superseded) = self.small_variables.take_if(|small| small.moment.progress == moment.progress) {
            superseded.cancel();
        }
        self.last_whole = dump.clone();
        self.failed_at = None;
        self.commit(moment, dump, true, context)
    }

    /// False if the small variables of this moment have not been dumped.
    fn commit_interim(&mut self, moment: &Moment, context: &Context) -> io::Result<bool> {
        let interim = |small| moment.point.interim_dump(small, &self.last_whole, &moment.snapshot.text);
        let Some(dump) = self.last_small.as_ref().and_then(interim) else { return Ok(false) };
        self.commit(moment, dump, false, context)?;
        Ok(true)
    }

    fn commit(&mut self, moment: &Moment, dump: Dump, is_whole: bool, context: &Context) -> io::Result<()> {
        if let Some(old) = &self.committed {
            let is_no_better = if old.progress == moment.progress {
                old.is_whole || !is_whole
            } else {
                old.taken_at > moment.taken_at
            };
            if is_no_better {
                return Ok(());
            }
        }
        // A dump that is still running adds files that nothing names yet.
        let is_dumping = self.all_variables.is_some() || self.small_variables.is_some();
        let state = self.state(moment, dump.clone(), context);
        let names = state.variables.names.clone();
        let about = self.folder.commit(state, is_dumping)?;
        moment.point.note_saved(dump, names);
        tracing::debug!(is_whole, "saved a context");
        self.committed =
            Some(Committed { taken_at: moment.taken_at, progress: moment.progress.clone(), about, is_whole });
        self.behind_since = None;
        Ok(())
    }

    fn state<'a>(&self, moment: &'a Moment, dump: Dump, context: &Context) -> State<'a> {
        let current = &moment.snapshot;
        let loaded = current.as_loaded();
        let mut names = moment.point.saved_names();
        names.retain(|name| dump.left_out.iter().all(|lost| lost.name != *name));
        let about = self.about(moment, &names);
        let mut record = Record::of(context, loaded, &self.resources.settings().root.path);
        record.set_work(moment.evidence.iter(), moment.progress.work.notes.clone());
        let mut texts = Vec::new();
        match about.path {
            Some(_) => record.leave_out_text(),
            None => texts.push(&*loaded.text),
        }
        if about.changed.is_some() {
            texts.push(&current.text);
        }
        State { about, record, variables: Variables { names, dump }, texts }
    }

    fn about(&self, moment: &Moment, names: &[String]) -> About {
        let current = &moment.snapshot;
        let loaded = current.as_loaded();
        let work = &moment.progress.work;
        let is_changed = current.loaded.is_some();
        let source = loaded.source.as_ref().filter(|source| source.is_read && source.path.to_str().is_some());
        let mut about = About {
            version: VERSION,
            id: self.id.clone(),
            path: source.map(|source| source.path.clone()),
            hash: hash_of(&loaded.text),
            hashed_chars: Some(loaded.text.char_count()),
            changed: is_changed.then(|| hash_of(&current.text)),
            chars: current.text.char_count(),
            lines: current.text.line_count(),
            has_work: is_changed
                || work.citations > 0
                || work.notes != Notes::default()
                || !moment.point.saved_names().is_empty(),
            worked_at: jiff::Timestamp::now().as_millisecond(),
            variables: listed(names),
            is_behind: false,
            files: None,
        };
        let Some(old) = self.inherited.as_ref().filter(|old| old.text.as_ptr() == Arc::as_ptr(&loaded.text)) else {
            return about;
        };
        // Until the file is loaded again, the work goes with the text that it was done on.
        if about.path.is_some() && old.about.path.is_some() && old.about.has_work {
            about.hash.clone_from(&old.about.hash);
            about.hashed_chars = Some(old.about.hashed_chars.unwrap_or(old.about.chars));
        }
        if old.work == *work {
            about.worked_at = old.about.worked_at;
            about.is_behind = old.about.is_behind;
            about.has_work |= old.about.has_work;
        }
        about
    }

    /// Its days until expiry count from the server's end.
    pub fn renew(&self) {
        let _ = self.folder.touch();
    }

    /// For a context that is gone. If other data has taken its id, the work of an earlier server is given back: the
    /// model may not have known what it was replacing.
    pub fn close(mut self, is_displaced: bool) -> Option<Entry> {
        self.cancel_dumps();
        if let Some(old) = self.inherited
            && is_displaced
            && old.about.has_work
            && !old.is_copy
        {
            let about = self.committed.map_or(old.about, |last| last.about);
            return Some(Entry { folder: self.folder, about });
        }
        self.folder.remove();
        None
    }
}
