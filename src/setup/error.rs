//! Why a client could not be set up. No message quotes a client's file, which may hold a key.

use std::io;
use std::path::PathBuf;

use super::clients::client_names;
use super::syntax::ENTRY_NAME;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("HOME is not set, so the clients' files cannot be found.")]
    NoHome,
    #[error("Unknown client '{}'. The clients are: {}.", .0, client_names())]
    UnknownClient(String),
    #[error("No MCP client was found. Name one: {}.", client_names())]
    NoClient,
    #[error("An entry starts Aleph on stdio, so it cannot have --http.")]
    HttpInEntry,
    #[error("It has no file for a project. Leave out --project.")]
    NoProjectFile,
    #[error("{} was left alone: {cause}. Correct it, and run this again.", .path.display())]
    LeftAlone { path: PathBuf, cause: FileError },
}

/// What is wrong with one of the user's files.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is read-only")]
    ReadOnly,
    #[error(transparent)]
    Json(#[from] jsonc_parser::errors::ParseError),
    #[error("{} on line {line}", .error.message().trim())]
    Toml { error: Box<toml_edit::TomlError>, line: usize },
    #[error("{}", .0.message())]
    TomlValue(Box<toml_edit::de::Error>),
    #[error(transparent)]
    NotWritableAsToml(#[from] toml_edit::ser::Error),
    #[error("it does not hold an object")]
    NotAnObject,
    #[error("its '{servers_key}' is not an object")]
    ServersNotAnObject { servers_key: &'static str },
    #[error("its '{servers_key}.{ENTRY_NAME}' is not an object")]
    EntryNotAnObject { servers_key: &'static str },
    #[error("its servers are not a table")]
    ServersNotATable,
    #[error("its entry is not a table")]
    EntryNotATable,
    #[error("'{servers_key}' or '{ENTRY_NAME}' stands in it twice")]
    DuplicateKey { servers_key: &'static str },
}
