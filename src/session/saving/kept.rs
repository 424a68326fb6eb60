//! One loaded context's folder in the state folder, and bringing it up to date.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use super::folder::{self, ABOUT, About, RECORD, VARIABLES};
use super::record::Record;
use crate::session::notes::Notes;
use crate::session::{Context, Error, Resources};
use crate::text::Text;
use crate::workspace::make_private_folder;

/// A larger variable would hold up the next cell, after every cell.
const MAX_VARIABLE_BYTES: usize = 64_000_000;
/// Once variables have been unsaved for this long, the next cell waits for them.
const OVERDUE: Duration = Duration::from_secs(5);
const WAIT_FOR_A_TURN: Duration = Duration::from_millis(50);

pub struct Kept {
    pub context: Weak<Context>,
    pub id: String,
    pub place: PathBuf,
    pub inherited: Option<Inherited>,
    /// The text and the count of changes to the evidence, with the work, when they were last written.
    written: Option<(Weak<Text>, usize, Work)>,
    /// How many cells had run when the variables were last written.
    cells: Option<usize>,
    behind_since: Option<Instant>,
    /// The worker could not give its latest variables.
    has_failed: bool,
    left_out: Vec<String>,
}

/// How a restored context began.
pub struct Inherited {
    pub about: About,
    /// Its folder stays with a server that is still running.
    pub is_copy: bool,
    text: Weak<Text>,
    work: Work,
}

/// It differs once anything but reading has been done.
#[derive(Clone, Default, PartialEq)]
struct Work {
    cells: usize,
    citations: usize,
    notes: Notes,
}

impl Work {
    fn of(context: &Context) -> Self {
        let citations = context.evidence.lock().citations();
        Self { cells: context.sandbox.cells(), citations, notes: context.notes.lock().clone() }
    }
}

impl Inherited {
    pub fn new(context: &Context, about: About, is_copy: bool) -> Self {
        let text = Arc::downgrade(&context.snapshot().as_loaded().text);
        Self { about, is_copy, text, work: Work::of(context) }
    }
}

impl Kept {
    pub fn new(context: &Arc<Context>, place: PathBuf, inherited: Option<Inherited>) -> Self {
        let (written, cells, behind_since, has_failed, left_out) = Default::default();
        Self {
            context: Arc::downgrade(context),
            id: context.id.clone(),
            place,
            inherited,
            written,
            cells,
            behind_since,
            has_failed,
            left_out,
        }
    }

    /// Cells have ended whose variables are not written yet.
    pub fn is_behind(&self) -> bool {
        self.behind_since.is_some()
    }

    /// It was restored, and as far as was seen, only read.
    pub fn is_as_inherited(&self) -> bool {
        self.inherited.as_ref().is_some_and(|old| self.written.as_ref().is_none_or(|(.., work)| *work == old.work))
    }

    /// Writes what has changed. At exit, it waits for a running cell until `last_wait`.
    pub fn update(&mut self, resources: &Resources, context: &Context, last_wait: Option<Instant>) -> io::Result<()> {
        let work = Work::of(context);
        if self.inherited.as_ref().is_some_and(|old| old.is_copy && old.work == work) {
            return Ok(());
        }
        if last_wait.is_some() && !self.place.exists() {
            (self.written, self.cells) = (None, None);
        }
        if self.cells != Some(work.cells) {
            self.update_variables(resources, context, last_wait)?;
        }
        let (current, changes) = (context.snapshot(), context.evidence.lock().changes);
        let is_written = |(text, count, old): &(Weak<Text>, usize, Work)| {
            text.as_ptr() == Arc::as_ptr(&current.text) && (*count, old) == (changes, &work)
        };
        if self.written.as_ref().is_some_and(is_written) {
            // Its 14 days count from the server's end.
            return last_wait
                .map_or(Ok(()), |_| fs::File::open(self.place.join(ABOUT))?.set_modified(SystemTime::now()));
        }
        let (loaded, about) = (current.as_loaded(), self.about(context, &current, &work));
        make_private_folder(&self.place)?;
        let texts = [
            about.path.is_none().then_some((&about.hash, &loaded.text)),
            about.changed.as_ref().zip(Some(&current.text)),
        ];
        for (hash, text) in
            texts.into_iter().flatten().filter(|(hash, _)| !folder::text_file(&self.place, hash).exists())
        {
            folder::write(&folder::text_file(&self.place, hash), text.as_str().as_bytes())?;
        }
        let mut record = Record::of(context, loaded, &resources.settings().root.path, &self.left_out);
        if about.path.is_some() {
            record.leave_out_text();
        }
        folder::write(&self.place.join(RECORD), &serde_json::to_vec(&record)?)?;
        folder::write(&self.place.join(ABOUT), &serde_json::to_vec(&about)?)?;
        folder::tidy(&self.place, &about);
        self.written = Some((Arc::downgrade(&current.text), changes, work));
        Ok(())
    }

    fn update_variables(
        &mut self,
        resources: &Resources,
        context: &Context,
        last_wait: Option<Instant>,
    ) -> io::Result<()> {
        if context.sandbox.cells() != self.cells.unwrap_or(0) {
            self.behind_since.get_or_insert_with(Instant::now);
        }
        let is_urgent = last_wait.is_some() || self.behind_since.is_some_and(|since| since.elapsed() > OVERDUE);
        let deadline = last_wait.filter(|_| self.is_behind()).unwrap_or_else(|| Instant::now() + WAIT_FOR_A_TURN);
        let Some(turn) = context.sandbox.turn_by(deadline) else { return Ok(()) };
        let (cells, must_yield) = (context.sandbox.cells(), || !is_urgent && context.sandbox.is_wanted());
        let exported = resources.export(context, turn, Some(MAX_VARIABLE_BYTES), &must_yield);
        match &exported {
            Ok((_, variables)) => {
                make_private_folder(&self.place)?;
                folder::write(&self.place.join(VARIABLES), variables.values.as_str().as_bytes())?;
                self.left_out.clone_from(&variables.left_out);
            }
            Err(Error::Cancelled) => return Ok(()),
            // Trying again before the next cell would fail again.
            Err(error) if !self.has_failed => {
                context.pending_notices.extend(vec![format!("Kept for the next start: only older variables. {error}")])
            }
            Err(_) => {}
        }
        self.has_failed = exported.is_err();
        (self.written, self.cells, self.behind_since) = (None, Some(cells), None);
        Ok(())
    }

    fn about(&self, context: &Context, current: &crate::session::Snapshot, work: &Work) -> About {
        let (loaded, variables) = (current.as_loaded(), context.sandbox.variables());
        let has_work =
            work.citations > 0 || current.loaded.is_some() || work.notes != Notes::default() || !variables.is_empty();
        let source = loaded.source.as_ref().filter(|source| source.is_read && source.path.to_str().is_some());
        let inherited = self.inherited.as_ref().filter(|old| old.text.as_ptr() == Arc::as_ptr(&loaded.text));
        // Until the file is loaded again, the work goes with the text that it was done on.
        let earlier = inherited.filter(|old| source.is_some() && old.about.path.is_some() && old.about.has_work);
        About {
            version: folder::VERSION,
            id: context.id.clone(),
            path: source.map(|source| source.path.clone()),
            hash: earlier.map_or_else(|| folder::hash(&loaded.text), |old| old.about.hash.clone()),
            changed: current.loaded.as_ref().map(|_| folder::hash(&current.text)),
            chars: current.text.char_count(),
            lines: current.text.line_count(),
            has_work,
            worked_at: inherited
                .filter(|old| old.work == *work)
                .map_or_else(|| jiff::Timestamp::now().as_millisecond(), |old| old.about.worked_at),
            variables: crate::wording::listed(&variables),
            is_behind: self.is_behind()
                || self.has_failed
                || inherited.is_some_and(|old| old.about.is_behind && old.work == *work),
        }
    }
}
