//! What replies say about saved work.

use std::io;
use std::path::Path;

use super::catalog::OLD_PACK;
use super::context_folder::ABOUT;
use crate::sandbox::dump::{DumpError, Variable};
use crate::session::Error;
use crate::session::loader::FileChange;
use crate::wording::listed;

#[derive(derive_more::Display)]
pub(super) enum SaveNotice<'a> {
    // Saving.
    #[display(
        "Work cannot be kept for the next start in '{}': {error}. The user can set XDG_STATE_HOME, or pass \
         --no-autosave.",
        folder.display()
    )]
    CannotSave { folder: &'a Path, error: io::ErrorKind },
    #[display("Kept for the next start: only older work. The variables could not be saved: {_0}.")]
    VariablesNotSaved(&'a DumpError),
    #[display(
        "The saved work in '{}' could not be taken over: {error}. It stays there, and new work is saved apart.",
        place.display()
    )]
    NotTakenOver { place: &'a Path, error: io::Error },

    // Restoring.
    #[display("Kept from earlier work, and loaded on first use: {}.", _0.join(", "))]
    Restorable(&'a [String]),
    #[display("Restored '{_0}' from earlier work.")]
    Restored(&'a str),
    #[display("Restored '{id}' from earlier work. Variables: {}.", listed(variables))]
    RestoredWithVariables { id: &'a str, variables: &'a [String] },
    #[display("The earlier work on this data could not be restored: {error} It is kept as '{kept_as}'.")]
    NotAdopted { error: Error, kept_as: &'a str },
    #[display(
        "The saved work in '{}' is not offered: its {ABOUT} is damaged, unreadable or from a later release. Load \
         the data again, and delete that folder to end this notice.",
        _0.display()
    )]
    Unreadable(&'a Path),
    #[display("Not saved, so make them again: {}", Variable::with_sources(_0))]
    LeftOut(&'a [Variable]),
    #[display("These come from an earlier save than the rest, and may be out of date: {}.", listed(_0))]
    Older(&'a [String]),
    #[display("This was saved while work went on, so what the last calls set may be missing.")]
    Behind,
    #[display("This release reads '{_0}' differently, so offsets in variables may be off.")]
    ReadDifferently(&'a str),
    #[display("'{_0}' has changed since then. Variables may describe its earlier text.")]
    FileChanged(&'a str),
    #[display("'{path}' has changed since then, only by growing: {growth}. Variables describe its earlier text.")]
    FileGrew { path: &'a str, growth: FileChange },
    #[display("Its text is what a cell had put in ctx; ctx_reset() brings back the loaded one.")]
    TextFromCell,

    // Packs.
    #[display("Kept from earlier, and saved only once used or named: {}.", listed(_0))]
    NotInPack(&'a [String]),
    #[display("Replaced, with their variables: {}.", listed(_0))]
    Replaced(&'a [String]),
    #[display("A cell had changed its text; load the file again for the original.")]
    PackedTextFromCell,
    #[display("Not offered from {OLD_PACK}: {}.", listed(_0))]
    OldPackSkipped(&'a [String]),
    #[display("{OLD_PACK} is not offered: {_0}")]
    OldPackUnreadable(Error),
}
