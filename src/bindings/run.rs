//! `_core.Loop`: the loop under `aleph.Aleph`, and single calls for `aleph.providers`.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};

use super::data::{Data, PickledShape};
use super::watch::{Watched, backend_function};
use crate::config::{Env, ProviderOptions, RunConfig, Settings};
use crate::llm::budget::Budget;
use crate::llm::{Account, Client, Message, Meter, Prompt};
use crate::rlm::{History, Response, Stop};
use crate::session::{DEFAULT_ID, Error, Session};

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
        let (py, watched) = (config.py(), Watched::new(is_cancelled));
        let (session, config, options) = self.session(config, options)?;
        let solved = py.detach(|| {
            let solver = match session.runs.solver(config, &options, function.map(backend_function), Arc::default()) {
                Ok(solver) => solver,
                Err(error) => {
                    return Ok((Response::stopped(Stop::NoProvider(Arc::new(error))), Vec::new()));
                }
            };
            let notices = data.load(&session, shape, &watched.task)?;
            session.contexts.get(DEFAULT_ID)?.pending_notices.extend(notices);
            let response = session.runs.solve(&solver, question, &mut History::default(), &watched.task);
            session.contexts.close();
            Ok::<_, Error>((
                response?,
                if solver.config.log_trajectory { solver.trace.trajectory(0) } else { Vec::new() },
            ))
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
        let (conversation, watched): (Vec<Message>, _) = (depythonize(messages)?, Watched::new(is_cancelled));
        let ((session, config, options), meter) = (self.session(config, options)?, Meter::default());
        let reply = messages.py().detach(|| {
            let (solver, settings) =
                (session.runs.solver(config, &options, None, Arc::default())?, &session.settings().models);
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
    fn session(
        &self,
        config: &Bound<'_, PyAny>,
        options: &Bound<'_, PyAny>,
    ) -> PyResult<(Session, RunConfig, ProviderOptions)> {
        let invalid = |error: pythonize::PythonizeError| PyValueError::new_err(format!("invalid setting: {error}"));
        let settings = Settings::for_library_loop().map_err(Error::from)?;
        let given: RunConfig = depythonize(config).map_err(invalid)?;
        let config_with_defaults = given.or_models_of(settings.run.clone());
        let session = Session::new(settings, super::host_python(config.py())?, crate::mcp::sub_agent_server());
        session.models.share(self.0.clone());
        Ok((session, config_with_defaults, depythonize(options).map_err(invalid)?))
    }
}

/// The fields of `AlephConfig`, from a file or else from the environment.
#[pyfunction]
pub fn read_config(py: Python<'_>, path: Option<PathBuf>) -> PyResult<Bound<'_, PyAny>> {
    let config = path.map_or_else(|| RunConfig::from_env(&Env::of_process()), |path| RunConfig::from_file(&path));
    Ok(pythonize(py, &config.map_err(Error::from)?)?)
}
