//! Letting Python stop a call that runs without the GIL, and letting such a call ask Python for a model's reply.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::llm::{Completion, Function, Usage};
use crate::task::Task;

/// Ctrl-C cancels the task, and is raised once the work has wound down.
pub struct Watched {
    pub task: Task,
    interruption: Arc<Mutex<Option<PyErr>>>,
}

impl Watched {
    pub fn new(is_cancelled: Py<PyAny>) -> Self {
        let interruption = Arc::new(Mutex::new(None));
        let task = Task::watching({
            let interruption = interruption.clone();
            move || match Python::try_attach(|py| should_stop(py, &is_cancelled)) {
                Some(Ok(answer)) => answer,
                Some(Err(error)) => {
                    *interruption.lock() = Some(error);
                    true
                }
                // Python is shutting down.
                None => true,
            }
        });
        Self { task, interruption }
    }

    pub fn interrupt(&self, error: PyErr) {
        *self.interruption.lock() = Some(error);
        self.task.cancel();
    }

    pub fn finish(&self) -> PyResult<()> {
        self.interruption.lock().take().map_or(Ok(()), Err)
    }
}

fn should_stop(py: Python<'_>, is_cancelled: &Py<PyAny>) -> PyResult<bool> {
    py.check_signals()?;
    is_cancelled.call0(py)?.is_truthy(py)
}

/// A Python function of a request, which gives `(text, input_tokens, output_tokens, cost_usd)`.
pub fn backend_function(function: Py<PyAny>) -> Function {
    Arc::new(move |request| {
        let call = |py: Python<'_>| {
            let (text, input_tokens, output_tokens, cost_usd) =
                function.call1(py, (pythonize::pythonize(py, request)?,))?.extract(py)?;
            let usage = Usage { input_tokens, output_tokens, cost_usd };
            let is_reported = usage.tokens() > 0 || cost_usd.is_some_and(|cost| cost > 0.0);
            Ok::<_, PyErr>(Completion { text, usage: is_reported.then_some(usage) })
        };
        Python::try_attach(|py| call(py).map_err(|error| error.to_string().into()))
            .unwrap_or_else(|| Err("Python is shutting down".into()))
    })
}
