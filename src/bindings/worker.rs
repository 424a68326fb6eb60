//! `_core.Link`: a worker's line to the server.
//!
//! Every method keeps the GIL and runs no signal handler, so neither another thread nor a time-out
//! can cut a message in two.

use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pythonize::{depythonize, pythonize};
use rustix::process::getpid;
use serde::Serialize;

use super::regex_fallback::Re;
use super::text::PyText;
use crate::confine::Policy;
use crate::ingest::documents;
use crate::process::{Channel, keeper};
use crate::sandbox::protocol::{self, Attachment, Event, Ready, Stream, job};
use crate::text::search;

#[pyclass(module = "aleph._core")]
pub struct Link(Channel);

type Received<'py> = (Bound<'py, PyAny>, Py<PyAny>);

#[pymethods]
impl Link {
    #[staticmethod]
    fn to_server() -> PyResult<Self> {
        // SAFETY: a worker calls this first, before it can have started a thread.
        Ok(Self(Channel::to_parent(unsafe { keeper::split_off() }?)))
    }

    fn switch_to(&mut self, descriptor: i32) {
        // SAFETY: the descriptor came from `receive`, which gave it up.
        self.0 = Channel::to_parent(unsafe { OwnedFd::from_raw_fd(descriptor) });
    }

    fn confine<'py>(&self, policy: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let protection = depythonize::<Policy>(policy)?.apply()?;
        keeper::close_stderr()?;
        Ok(pythonize(policy.py(), &protection)?)
    }

    fn say_ready(&self, protection: &Bound<'_, PyAny>) -> PyResult<()> {
        let ready = Ready { pid: getpid().as_raw_nonzero().get(), protection: depythonize(protection)? };
        Ok(protocol::send_event(&self.0, &ready)?)
    }

    fn receive<'py>(&mut self, py: Python<'py>) -> PyResult<Received<'py>> {
        let (request, attachment) = protocol::receive_request(&mut self.0)?;
        let attachment = match attachment {
            Attachment::None => py.None(),
            Attachment::Bytes(bytes) => PyBytes::new(py, &bytes).into_py_any(py)?,
            Attachment::Text(text) => PyText::of(text).into_py_any(py)?,
            Attachment::Descriptor(open) => open.into_raw_fd().into_py_any(py)?,
        };
        Ok((pythonize(py, &request)?, attachment))
    }

    fn write(&self, stream: &Bound<'_, PyAny>, text: &str) -> PyResult<()> {
        Ok(protocol::send_data(&self.0, depythonize(stream)?, text)?)
    }

    fn extract(&self, kind: &Bound<'_, PyAny>, source: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
        let kind = depythonize(kind)?;
        let read = match source.cast::<PyText>() {
            Ok(text) => documents::read_text(kind, text.get().text.as_str()),
            // SAFETY: the descriptor came from `receive`, which gave it up.
            Err(_) => documents::read_file(kind, unsafe { File::from_raw_fd(source.extract()?) }),
        };
        let draft = match read {
            Ok(draft) => draft,
            Err(reason) => return Ok(Some(reason.to_string())),
        };
        protocol::send_data(&self.0, Stream::Value, &draft.text)?;
        self.write_json(Stream::Stdout, &draft.findings)?;
        Ok(None)
    }

    fn search(&self, text: &PyText, re: Re, query: &Bound<'_, PyAny>) -> PyResult<()> {
        let query: search::Query = depythonize(query)?;
        let hits = search::page(&text.text, &re.pattern, &query, &mut &re)?;
        self.write_json(Stream::Value, &hits)
    }

    fn end_job(&self, ending: &Bound<'_, PyAny>) -> PyResult<()> {
        Ok(protocol::send_event(&self.0, &job::Event::Done { ending: depythonize(ending)? })?)
    }

    #[pyo3(signature = (event, argument = ""))]
    fn send(&self, event: &Bound<'_, PyAny>, argument: &str) -> PyResult<()> {
        let event: Event = depythonize(event)?;
        protocol::send_data(&self.0, Stream::Argument, argument)?;
        Ok(protocol::send_event(&self.0, &event)?)
    }

    fn ask<'py>(&mut self, event: &Bound<'py, PyAny>, argument: &str) -> PyResult<Received<'py>> {
        self.send(event, argument)?;
        self.receive(event.py())
    }
}

impl Link {
    fn write_json(&self, stream: Stream, value: &impl Serialize) -> PyResult<()> {
        let json = serde_json::to_string(value).map_err(io::Error::from)?;
        Ok(protocol::send_data(&self.0, stream, &json)?)
    }
}
