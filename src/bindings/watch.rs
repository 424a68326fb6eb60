//! Letting Python stop a call that runs without the GIL.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::task::Task;

/// Ctrl-C cancels the task, and is raised once the work has wound down.
pub struct Watched {
    pub task: Task,
    interruption: Arc<Mutex<Option<PyErr>>>,
}

impl Watched {
    pub fn new(is_cancelled: Py<PyAny>) -> Self {
        let interruption = Arc::new(Mutex::new(None));
        let pending = interruption.clone();
        let task = Task::watching(move || {
            let asked =
                Python::try_attach(|py| py.check_signals().and_then(|()| is_cancelled.call0(py)?.is_truthy(py)));
            asked.is_none_or(|asked| asked.map_err(|error| *pending.lock() = Some(error)).unwrap_or(true))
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

/// A Python function of a request, which gives `(text, input_tokens, output_tokens, cost_usd)`.
pub fn backend_function(function: Py<PyAny>) -> crate::llm::Function {
    use crate::llm::{Completion, Usage};

    Arc::new(move |request| {
        let call = |py: Python<'_>| {
            let (text, input_tokens, output_tokens, cost_usd) =
                function.call1(py, (pythonize::pythonize(py, request)?,))?.extract(py)?;
            let usage = Usage { input_tokens, output_tokens, cost_usd };
            Ok::<_, PyErr>(Completion {
                text,
                usage: (usage.tokens() > 0 || cost_usd.is_some_and(|cost| cost > 0.0)).then_some(usage),
            })
        };
        Python::try_attach(|py| call(py).map_err(|error| error.to_string().into()))
            .unwrap_or_else(|| Err("Python is shutting down".into()))
    })
}
