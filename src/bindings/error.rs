//! The Python exception for each of the core's errors.

use std::fmt::Display;

use pyo3::PyErr;
use pyo3::exceptions::{PyFileNotFoundError, PyOSError, PyRuntimeError, PyTypeError, PyValueError};

use crate::config::{ConfigError, ConfigFileError};
use crate::session::Error;
use crate::workspace::PathError;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Ingest { .. } | Error::Config(_) => PyValueError::new_err(message),
            Error::Path(PathError::NotFound(_)) => PyFileNotFoundError::new_err(message),
            Error::Path(_) => PyOSError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        }
    }
}

impl From<ConfigError> for PyErr {
    fn from(error: ConfigError) -> Self {
        match error {
            ConfigError::ConfigFile { cause: ConfigFileError::UnknownKey { .. }, .. } => {
                PyTypeError::new_err(error.to_string())
            }
            _ => value_error(error),
        }
    }
}

pub fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}
