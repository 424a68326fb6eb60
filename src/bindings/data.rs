//! A caller's context, as `aleph._contexts.prepare` gives it, and loading it.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::sandbox::Shape;
use crate::session::{DEFAULT_ID, Error, LoadOptions, Session};
use crate::task::Task;

#[derive(FromPyObject)]
pub enum Part {
    Text(PyBackedStr),
    Path(PathBuf),
}

#[derive(FromPyObject)]
pub enum Data {
    One(Part),
    Many(Vec<(String, Part)>),
}

/// What the context variable holds in words, and a pickled function that makes it from the text.
pub type PickledShape = (String, PyBackedBytes);

impl Data {
    /// Makes it the default context, and gives the load's notices.
    pub fn load(&self, session: &Session, shape: Option<PickledShape>, task: &Task) -> Result<Vec<String>, Error> {
        let options = LoadOptions::new(DEFAULT_ID);
        let load_part = |part: &Part| match part {
            Part::Text(text) => session.load_text(text, &options),
            Part::Path(path) => session.load_users_file(path, &options, task),
        };
        let loaded = match self {
            Self::One(part) => load_part(part)?,
            Self::Many(parts) => {
                session.load_parts(parts.iter().map(|(name, part)| Ok((name.clone(), load_part(part)?))), &options)?
            }
        };
        if let Some((description, pickle)) = shape {
            let pickle = pickle[..].into();
            session.context(DEFAULT_ID)?.update(|snapshot| snapshot.shape = Shape::Object { description, pickle });
        }
        Ok(loaded.notices)
    }
}
