//! What a reply says about a context besides its result.

use std::fmt::Display;

use parking_lot::Mutex;

use crate::session::loader::Change;
use crate::wording::listed;

#[derive(derive_more::Display)]
pub(super) enum ContextNotice<'a> {
    #[display("A cell has changed the text of '{_0}'; ctx_reset() brings back the loaded one.")]
    ChangedByCell(&'a str),
    #[display("Stale: '{path}' {change} since it was loaded. Loading it again keeps the variables.")]
    Stale { path: &'a str, change: Change },
    #[display(
        "Stale: '{path}' {change} since it was loaded. Its text was not kept, and is empty here. \
         Loading it again keeps the variables."
    )]
    Lost { path: &'a str, change: Change },
    #[display("The text that a cell had put in ctx is now in context '{_0}'.")]
    CellTextMoved(String),
    #[display("Variables kept: {}.", listed(_0))]
    VariablesKept(&'a [String]),
    #[display("This replaced the earlier '{_0}', with its variables and evidence.")]
    Replaced(&'a str),
}

/// Notices that arose when there was no reply to carry them.
#[derive(Default)]
pub struct PendingNotices(Mutex<Vec<String>>);

impl PendingNotices {
    pub fn push(&self, notice: impl Display) {
        self.0.lock().push(notice.to_string());
    }

    pub fn extend(&self, notices: impl IntoIterator<Item = impl Display>) {
        notices.into_iter().for_each(|notice| self.push(notice));
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}
