//! Why work could not be saved or brought back.

use std::io;
use std::path::PathBuf;

use super::pack_file::SCHEMA;
use crate::session::Error;
use crate::session::contexts::MAX_CONTEXTS;
use crate::wording::{clipped, listed};
use crate::workspace::PathError;

const MAX_QUOTED_ERROR_CHARS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("Invalid path: {0}")]
    InvalidPath(PathError),
    #[error("Failed to save, and nothing was written: {0}")]
    NotWritten(Obstacle),
    #[error("Failed to save: {0}")]
    Write(PathError),
    #[error("Failed to save the variables of '{id}': {explanation}")]
    Export { id: String, explanation: String },
    #[error("Failed to save the variables of '{0}': its worker garbled them.")]
    GarbledExport(String),
    #[error("Failed to load '{}': {cause} Nothing was changed.", .path.display())]
    NotLoaded { path: PathBuf, cause: Box<Error> },
    #[error(transparent)]
    Pack(PackFault),
    #[error("The kept context '{id}' cannot be restored: {cause} Load the data again.")]
    NotRestored { id: String, cause: Box<Error> },
    #[error("its files in '{}' are damaged ({damage}).", .place.display())]
    Damaged { place: PathBuf, damage: Damage },
    #[error("its files in '{}' cannot be read just now ({error}), and are kept.", .place.display())]
    Unreadable { place: PathBuf, error: io::Error },
}

impl SaveError {
    /// A file that the system will not open or map may well be whole.
    pub(super) fn of_folder(place: PathBuf, damage: Damage) -> Self {
        match damage {
            Damage::Unreadable(error) if error.raw_os_error().is_some() && error.kind() != io::ErrorKind::NotFound => {
                Self::Unreadable { place, error }
            }
            damage => Self::Damaged { place, damage },
        }
    }
}

/// Why a pack was not even begun.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("no context is loaded.")]
    NoContext,
    #[error("no context is loaded. Kept from earlier, and saved only once used or named: {}.", listed(.0))]
    OnlyUnusedContexts(Vec<String>),
    #[error("'{path}' is the file of context '{id}'. Choose another path.")]
    IsSource { path: String, id: String },
    #[error("the text of '{0}' is gone, and the file there may be its only copy. Choose another path.")]
    MayBeOnlyCopy(String),
}

/// Why a pack cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum PackFault {
    #[error("line {line} is not valid {encoding}, so it is damaged or no memory pack.")]
    Encoding { line: usize, encoding: String },
    #[error("it is cut short ({}).", clipped(&.0.to_string(), MAX_QUOTED_ERROR_CHARS))]
    CutShort(serde_json::Error),
    #[error("it is damaged or no memory pack ({}).", clipped(&.0.to_string(), MAX_QUOTED_ERROR_CHARS))]
    Syntax(serde_json::Error),
    #[error("Invalid memory pack schema: expected \"{SCHEMA}\", with a list of sessions.")]
    Schema,
    #[error("context '{id}' is damaged: {damage}")]
    Context { id: String, damage: Damage },
    #[error("no context in it can be read ('{id}': {reason}).")]
    NothingReadable { id: String, reason: String },
    #[error("it has no context '{id}', but {}.", listed(.known))]
    NoSuchContext { id: String, known: Vec<String> },
    #[error("there would be more than {MAX_CONTEXTS} contexts.")]
    TooManyContexts,
}

/// What is wrong with one saved context.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("it stands in the pack twice.")]
    Repeated,
    #[error("its text holds half of a surrogate pair.")]
    LoneSurrogate,
    #[error("its places do not fit its text.")]
    Places,
    #[error("a variable is not a pair of name and value.")]
    Variable,
    #[error("a text has changed")]
    TextChanged,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    /// Another service would not take a part of it.
    #[error(transparent)]
    Rejected(Box<Error>),
}

impl From<Error> for Damage {
    fn from(error: Error) -> Self {
        Self::Rejected(Box::new(error))
    }
}

impl From<Obstacle> for Error {
    fn from(obstacle: Obstacle) -> Self {
        SaveError::NotWritten(obstacle).into()
    }
}

impl From<PackFault> for Error {
    fn from(fault: PackFault) -> Self {
        SaveError::Pack(fault).into()
    }
}
