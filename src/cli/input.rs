//! The data that `aleph exec` and `aleph inspect` take.

use std::path::PathBuf;

use super::progress;
use crate::config::values::Format;
use crate::session::{self, DEFAULT_ID, Error, LoadOptions, Loaded, Session};

#[derive(clap::Args)]
pub struct Input {
    /// A file, folder or glob; - reads standard input
    pub path: PathBuf,
    /// The file's encoding, if it is not UTF-8 and has no byte order mark
    #[arg(long)]
    encoding: Option<String>,
    /// With csv, chunk_lines() repeats the header; with text, a document is loaded as its source
    #[arg(long, ignore_case = true, default_value_t)]
    format: Format,
}

impl Input {
    pub fn load(&self, session: &Session) -> Result<Loaded, Error> {
        let options = LoadOptions { format: self.format, encoding: self.encoding.as_deref(), ..LoadOptions::default() };
        let input = session::Input::of_arguments(std::slice::from_ref(&self.path));
        progress::shown(|task| session.load(DEFAULT_ID, input, &options, task))
    }
}
