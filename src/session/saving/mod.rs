//! Work that outlasts the server: in a pack that the user asks for, and in the state folder unasked.
//!
//! | Type | Does |
//! |---|---|
//! | [`Packs`] | Writes and reads packs, which hold plain data only |
//! | [`Autosaver`] | Decides when to save, and runs the thread that does it |
//! | `SavedContext` | Brings one context's folder up to date, a `Moment` at a time |
//! | [`SavedWork`] | Knows what earlier servers saved, lists each as a [`Restorable`], and brings it back on first use |
//! | `Restorer` | Reads one context's folder, and its file again |
//! | `WorkFolder`, `ContextFolder` | The files of one workspace, and of one context |
//!
//! Packs and folders both hold a `Record` for each context. `docs/saving.md` describes the formats.

mod autosaver;
mod background_dump;
mod catalog;
mod context_folder;
mod errors;
mod moment;
mod notices;
mod pack_file;
mod packs;
mod record;
mod rereading;
mod restorer;
mod saved_context;
mod saved_work;
mod work_folder;

pub use autosaver::Autosaver;
pub use catalog::{Offers, Restorable};
pub use errors::SaveError;
pub(super) use moment::CellStart;
pub use packs::Packs;
pub(super) use rereading::Rereading;
pub(super) use saved_work::SavedWork;
