//! What a tool has at hand while it answers.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;

use super::Effect;
use crate::actions::command::Runner;
use crate::config::Settings;
use crate::mcp::notices::ToolNotice;
use crate::mcp::reply::{Reply, room_for};
use crate::session::evidence::Item;
use crate::session::scheduler::{Part, Resource, Turn};
use crate::session::{Context, Error, Session};
use crate::task::Task;

pub struct Call<'a> {
    pub session: &'a Arc<Session>,
    pub turn: &'a Turn,
    pub task: &'a Task,
    /// Added to the reply, whatever it is.
    notices: RefCell<Vec<String>>,
    /// The contexts that it has opened.
    subjects: RefCell<Vec<Arc<Context>>>,
}

impl<'a> Call<'a> {
    pub fn new(session: &'a Arc<Session>, turn: &'a Turn, task: &'a Task, notices: Vec<String>) -> Self {
        Self { session, turn, task, notices: RefCell::new(notices), subjects: RefCell::default() }
    }

    /// A context that the call is about. The reply will say if its file has changed.
    pub fn open(&self, id: &str) -> Result<Arc<Context>, Error> {
        let context = self.session.contexts.open(id, self.task)?;
        self.add_notices(context.stale_notice());
        self.subjects.borrow_mut().push(context.clone());
        Ok(context)
    }

    /// Opens the one context of a call that counts as a step of the work.
    pub fn visit(&self, id: &str) -> Result<Arc<Context>, Error> {
        let context = self.open(id)?;
        context.count_call();
        self.turn.end_opening();
        Ok(context)
    }

    pub fn add_notice(&self, notice: impl Display) {
        self.notices.borrow_mut().push(notice.to_string());
    }

    pub fn add_notices(&self, notices: impl IntoIterator<Item = impl Display>) {
        for notice in notices {
            self.add_notice(notice);
        }
    }

    /// Says that an argument does nothing beside the others of this call.
    pub fn add_no_effect(&self, name: &str, instead: &str) {
        self.add_notice(ToolNotice::NoEffect { name, instead });
    }

    /// Searches run side by side, and their evidence is still listed in the order sent.
    pub fn record_evidence(&self, context: &Arc<Context>, items: Vec<Item>) {
        let context = context.clone();
        self.turn.in_order(Part::Evidence.of(&context.id), move || {
            let mut evidence = context.evidence.lock();
            for item in items {
                evidence.note(item);
            }
        });
    }

    /// Lets `finalize` look for quotes in these files, the last of them first.
    pub fn note_shown_files(&self, paths: Vec<String>) {
        let session = self.session.clone();
        self.turn.in_order(Resource::ShownFiles, move || {
            for path in paths {
                session.citations.recently_shown_files.note(&path);
            }
        });
    }

    pub fn runner<'b>(&'b self, settings: &'b Settings) -> Runner<'b> {
        let resources = &self.session.resources;
        Runner { settings, python: resources.python(), spool: resources.spool(), task: self.task }
    }

    /// The characters left for the body of the reply.
    pub fn room(&self) -> usize {
        const JSON_KEY_CHARS: usize = r#","notices":[]"#.len();
        let notices = self.notices.borrow();
        self.session.settings().max_output.saturating_sub(room_for(&notices) + JSON_KEY_CHARS * notices.len())
    }

    /// Adds the notices. Nobody reads the reply to a cancelled call, so what it spent goes into the next one.
    pub(super) fn complete(self, reply: Reply, effect: Effect) -> Reply {
        let own_notices = self.notices.into_inner();
        let subjects = self.subjects.into_inner();
        let pending = &self.session.contexts.pending_notices;
        if self.task.is_cancelled() {
            if effect == Effect::CallsOut && subjects.is_empty() {
                pending.extend(own_notices.iter().map(|notice| ToolNotice::FromCancelledCall(notice)));
            }
            return Reply::error(Error::Cancelled, false);
        }
        let mut notices = pending.take();
        notices.extend(subjects.iter().flat_map(|context| context.pending_notices.take()));
        notices.extend(self.session.autosaver.autosave_notice());
        notices.extend(own_notices);
        reply.after_notices(notices)
    }
}
