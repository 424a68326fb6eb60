//! `_core.Loop`: the loop under `aleph.Aleph`, and single calls for `aleph.providers`.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{PythonizeError, depythonize, pythonize};

use super::data::{Data, PickledShape};
use super::new_session;
use super::watch::{Watched, backend_function};
use crate::config::{Env, ProviderOptions, RunConfig, Settings};
use crate::llm::budget::Budget;
use crate::llm::{Account, Client, Function, Message, Meter, Prompt};
use crate::rlm::{History, Response, Stop};
use crate::session::{DEFAULT_ID, Error, Session, Solver};

/// It holds the cache, which lasts from one run to the next.
#[pyclass(frozen, module = "aleph._core")]
#[derive(Default)]
pub struct Loop(Arc<Client>);

#[pymethods]
impl Loop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[pyo3(signature = (question, data, *, shape, config, options, function, is_cancelled))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn solve<'py>(
        &self,
        question: &str,
        data: Data,
        shape: Option<PickledShape>,
        config: &Bound<'py, PyAny>,
        options: &Bound<'py, PyAny>,
        function: Option<Py<PyAny>>,
        is_cancelled: Py<PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = config.py();
        let watched = Watched::new(is_cancelled);
        let call = self.prepare(config, options)?;
        let solved = py.detach(|| {
            let solver = match call.solver(function.map(backend_function)) {
                Ok(solver) => solver,
                Err(error) => {
                    return Ok((Response::stopped(Stop::NoProvider(Arc::new(error))), Vec::new()));
                }
            };
            let session = &call.session;
            let notices = data.load(session, shape, &watched.task)?;
            session.contexts.get(DEFAULT_ID)?.pending_notices.extend(notices);
            let response = session.runs.solve(&solver, question, &mut History::default(), &watched.task);
            session.contexts.close();
            let trajectory = if solver.config.log_trajectory { solver.trace.trajectory(0) } else { Vec::new() };
            Ok::<_, Error>((response?, trajectory))
        });
        watched.finish()?;
        Ok(pythonize(py, &solved?)?)
    }

    #[pyo3(signature = (messages, *, max_tokens, stop_sequences, config, options, is_cancelled))]
    fn converse(
        &self,
        messages: &Bound<'_, PyAny>,
        max_tokens: usize,
        stop_sequences: Vec<String>,
        config: &Bound<'_, PyAny>,
        options: &Bound<'_, PyAny>,
        is_cancelled: Py<PyAny>,
    ) -> PyResult<(String, usize, usize, f64)> {
        let conversation: Vec<Message> = depythonize(messages)?;
        let watched = Watched::new(is_cancelled);
        let call = self.prepare(config, options)?;
        let meter = Meter::default();
        let reply = messages.py().detach(|| {
            let solver = call.solver(None)?;
            let settings = &call.session.settings().models;
            let prompt = Prompt {
                conversation: &conversation,
                model: solver.route.root_model.as_deref(),
                timeout: solver.route.timeout.unwrap_or(settings.timeout(solver.backend.kind())),
                temperature: solver.config.temperature,
                max_tokens: Some(max_tokens),
                stop_sequences: &stop_sequences,
                ..Prompt::default()
            };
            let budget = &Arc::new(Budget::new(Default::default(), ""));
            let is_cancelled = &|| watched.task.is_cancelled();
            let account = Account { backend: &solver.backend, settings, budget, meter: &meter, is_cancelled };
            self.0.converse(account, &prompt)?.ok_or(Error::Cancelled)
        });
        watched.finish()?;
        let usage = meter.reading().usage;
        Ok((reply?, usage.input_tokens, usage.output_tokens, usage.cost_usd.unwrap_or(0.0)))
    }
}

impl Loop {
    fn prepare(&self, config: &Bound<'_, PyAny>, options: &Bound<'_, PyAny>) -> PyResult<Call> {
        let py = config.py();
        let invalid = |error: PythonizeError| PyValueError::new_err(format!("invalid setting: {error}"));
        let settings = Settings::for_library_loop()?;
        let given: RunConfig = depythonize(config).map_err(invalid)?;
        let config = given.or_models_of(settings.run.clone());
        let session = new_session(py, settings)?;
        session.models.share(self.0.clone());
        Ok(Call { session, config, options: depythonize(options).map_err(invalid)? })
    }
}

/// One call's own session, with the caller's settings.
struct Call {
    session: Session,
    config: RunConfig,
    options: ProviderOptions,
}

impl Call {
    fn solver(&self, function: Option<Function>) -> Result<Arc<Solver>, Error> {
        self.session.runs.solver(self.config.clone(), &self.options, function, Arc::default())
    }
}

/// The fields of `AlephConfig`, from a file or else from the environment.
#[pyfunction]
pub fn read_config(py: Python<'_>, path: Option<PathBuf>) -> PyResult<Bound<'_, PyAny>> {
    let config = match path {
        Some(path) => RunConfig::from_file(&path)?,
        None => RunConfig::from_env(&Env::of_process())?,
    };
    Ok(pythonize(py, &config)?)
}
