//! `_core.Repl`: a session with one context, under `aleph.repl.REPLEnvironment`.

use std::sync::Arc;

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::depythonize;

use super::data::{Data, PickledShape};
use super::new_session;
use super::text::PyText;
use super::watch::{Watched, backend_function};
use crate::config::values::Format;
use crate::config::{Settings, values};
use crate::sandbox::protocol::Attachment;
use crate::sandbox::{Aftermath, Cause, Outcome};
use crate::session::{Cell, DEFAULT_ID, Input, LoadOptions, Session};
use crate::task::Task;
use crate::text::Text;

#[pyclass(frozen, module = "aleph._core")]
pub struct Repl {
    session: Session,
    context_name: String,
    /// The process that made it. A forked child must leave its workers alone.
    owner: u32,
}

#[pymethods]
impl Repl {
    #[new]
    fn new(py: Python<'_>, text: &str, context_name: String) -> PyResult<Self> {
        let session = new_session(py, Settings::for_library()?)?;
        let options = LoadOptions { format: Format::Text, ..LoadOptions::default() };
        py.detach(|| session.load(DEFAULT_ID, Input::Text(text), &options, &Task::default()))?;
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
                    // Such as KeyboardInterrupt, which is for the caller and not for the cell.
                    if !error.is_instance_of::<PyException>(py) {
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
        let py = action.py();
        let outcome = py.detach(|| {
            let context = self.session.contexts.get(DEFAULT_ID)?;
            self.session.cells.run(&context, cell, &watched.task)
        });
        watched.finish()?;
        to_dict(py, outcome?)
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
    dict.set_item("stdout", PyText::of(Arc::new(outcome.stdout)))?;
    dict.set_item("stderr", PyText::of(Arc::new(outcome.stderr)))?;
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
