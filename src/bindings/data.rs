//! A caller's context, as `aleph._contexts.prepare` gives it, and loading it.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::sandbox::Shape;
use crate::session::{DEFAULT_ID, Error, Input, LoadOptions, Session};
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

impl Part {
    fn input(&self) -> Input<'_> {
        match self {
            Self::Text(text) => Input::Text(text),
            Self::Path(path) => Input::UsersPath(path),
        }
    }
}

impl Data {
    /// Makes it the default context, and gives the load's notices.
    pub fn load(&self, session: &Session, shape: Option<PickledShape>, task: &Task) -> Result<Vec<String>, Error> {
        let input = match self {
            Self::One(part) => part.input(),
            Self::Many(parts) => Input::Parts(parts.iter().map(|(name, part)| (name.clone(), part.input())).collect()),
        };
        let loaded = session.load(DEFAULT_ID, input, &LoadOptions::default(), task)?;
        if let Some((description, pickle)) = shape {
            let pickle = pickle[..].into();
            session.contexts.get(DEFAULT_ID)?.update(|snapshot| snapshot.shape = Shape::Object { description, pickle });
        }
        Ok(loaded.notices)
    }
}
