//! `_core.Repl`: a session with one context, under `aleph.repl.REPLEnvironment`.

use std::sync::Arc;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::depythonize;

use super::data::{Data, PickledShape};
use super::watch::{Watched, backend_function};
use crate::config::values::Format;
use crate::config::{Settings, values};
use crate::sandbox::protocol::Attachment;
use crate::sandbox::{Aftermath, Cause, Outcome};
use crate::session::{Cell, DEFAULT_ID, Error, Input, LoadOptions, Session};
use crate::text::Text;

#[pyclass(frozen, module = "aleph._core")]
pub struct Repl {
    session: Session,
    context_name: String,
    owner: u32,
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Ingest { .. } | Error::Config(_) => PyValueError::new_err(error.to_string()),
            Error::Path(crate::workspace::PathError::NotFound(_)) => {
                pyo3::exceptions::PyFileNotFoundError::new_err(error.to_string())
            }
            Error::Path(_) => pyo3::exceptions::PyOSError::new_err(error.to_string()),
            _ => PyRuntimeError::new_err(error.to_string()),
        }
    }
}

#[pymethods]
impl Repl {
    #[new]
    fn new(py: Python<'_>, text: &str, context_name: String) -> PyResult<Self> {
        let session = Session::new(
            Settings::for_library().map_err(Error::from)?,
            super::host_python(py)?,
            crate::mcp::sub_agent_server(),
        );
        let options = LoadOptions { format: Format::Text, ..LoadOptions::default() };
        py.detach(|| session.load(DEFAULT_ID, Input::Text(text), &options, &crate::task::Task::default()))?;
        Ok(Self { session, context_name, owner: std::process::id() })
    }

    fn load(
        &self,
        py: Python<'_>,
        data: Data,
        shape: Option<PickledShape>,
        is_cancelled: Py<PyAny>,
    ) -> PyResult<Vec<String>> {
        self.session.contexts.remove(DEFAULT_ID)?;
        let watched = Watched::new(is_cancelled);
        let notices = py.detach(|| data.load(&self.session, shape, &watched.task));
        watched.finish()?;
        Ok(notices?)
    }

    fn set_line_number_base(&self, base: usize) -> PyResult<()> {
        self.session.contexts.get(DEFAULT_ID)?.update(|snapshot| snapshot.base = base);
        Ok(())
    }

    fn inject_sub_query(&self, function: Py<PyAny>, budget: &Bound<'_, PyAny>) -> PyResult<()> {
        self.session.models.inject(backend_function(function), depythonize(budget)?);
        Ok(())
    }

    #[pyo3(signature = (action, attachment, *, rules, timeout, functions, is_cancelled))]
    fn act<'py>(
        &self,
        action: &Bound<'py, PyAny>,
        attachment: Option<&[u8]>,
        rules: &Bound<'py, PyAny>,
        timeout: f64,
        functions: Py<PyAny>,
        is_cancelled: Py<PyAny>,
    ) -> PyResult<Bound<'py, PyDict>> {
        if self.owner != std::process::id() {
            return Err(PyRuntimeError::new_err(
                "This REPLEnvironment belongs to the parent process. Make a new one here.",
            ));
        }
        let watched = Watched::new(is_cancelled);
        let call = |name: &str, arguments: &str| {
            Python::attach(|py| {
                functions.call1(py, (name, arguments)).and_then(|pickle| pickle.extract(py)).map_err(|error| {
                    let message = error.to_string();
                    if !error.is_instance_of::<pyo3::exceptions::PyException>(py) {
                        watched.interrupt(error);
                    }
                    message.into()
                })
            })
        };
        let cell = Cell {
            action: depythonize(action)?,
            attachment: attachment.map_or(Attachment::None, |bytes| Attachment::Bytes(bytes.to_vec())),
            rules: depythonize(rules)?,
            timeout: values::duration(timeout).ok(),
            context_name: &self.context_name,
            functions: Some(&call),
        };
        let outcome = action
            .py()
            .detach(|| self.session.cells.run(&*self.session.contexts.get(DEFAULT_ID)?, cell, &watched.task));
        watched.finish()?;
        to_dict(action.py(), outcome?)
    }

    fn close(&self, py: Python<'_>) {
        if self.owner == std::process::id() {
            py.detach(|| self.session.contexts.close());
        }
    }
}

fn to_dict(py: Python<'_>, outcome: Outcome) -> PyResult<Bound<'_, PyDict>> {
    let failure = outcome.failure.as_ref();
    let dict = PyDict::new(py);
    dict.set_item("stdout", super::text::PyText::of(Arc::new(outcome.stdout)))?;
    dict.set_item("stderr", super::text::PyText::of(Arc::new(outcome.stderr)))?;
    dict.set_item("value", outcome.value.as_ref().map(Text::as_str))?;
    dict.set_item("value_was_cut", outcome.value_was_cut)?;
    dict.set_item("updated", outcome.updated)?;
    dict.set_item("notices", outcome.notices)?;
    dict.set_item("error", failure.map(ToString::to_string))?;
    dict.set_item("was_refused", failure.is_some_and(|failure| failure.cause == Cause::Refused))?;

    let lost = match failure.map(|failure| &failure.aftermath) {
        Some(Aftermath::RolledBack(lost)) => &lost[..],
        _ => &[],
    };
    dict.set_item("lost", lost)?;
    dict.set_item("lost_everything", failure.is_some_and(|failure| failure.aftermath == Aftermath::Lost))?;
    dict.set_item("seconds", outcome.elapsed.as_secs_f64())?;
    Ok(dict)
}
