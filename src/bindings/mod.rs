//! The extension module `aleph._core`. It only translates; `_core.pyi` documents it.
//!
//! [`repl::Repl`] and [`run::Loop`] are the library's two ways into a session. A worker uses [`worker::Link`] to reach
//! the server, and its helpers call [`text::PyText`].

mod data;
mod error;
mod regex_fallback;
mod repl;
mod run;
mod text;
mod watch;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use pyo3::prelude::*;
use pythonize::depythonize;

use crate::config::{HostPython, Settings};
use crate::llm::budget::Status;
use crate::rlm::DEFAULT_SYSTEM_PROMPT;
use crate::session::Session;
use crate::text::unicode;
use crate::{cli, mcp};

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    unicode::follow_python(module.py().version_info().minor);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(budget_exceeded, module)?)?;
    module.add_class::<text::PyText>()?;
    module.add("DEFAULT_SYSTEM_PROMPT", DEFAULT_SYSTEM_PROMPT)?;
    module.add_function(wrap_pyfunction!(run::read_config, module)?)?;
    module.add_class::<run::Loop>()?;
    module.add_class::<worker::Link>()?;
    module.add_class::<repl::Repl>()
}

#[pyfunction]
fn main(py: Python<'_>) -> PyResult<i32> {
    let arguments: Vec<OsString> = py.import("sys")?.getattr("argv")?.extract()?;
    let python = host_python(py)?;
    // SAFETY: it only restores the default. Python's handler would never get to run, and the
    // keepers clean up after any death of this process.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(io::stderr(), "error: Aleph hit a bug; please report it: {panic}");
    }));
    Ok(py.detach(|| catch_unwind(AssertUnwindSafe(|| cli::main(arguments, python))).unwrap_or(1)))
}

#[pyfunction]
fn budget_exceeded(status: &Bound<'_, PyAny>, budget: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    Ok(depythonize::<Status>(status)?.exceeded(&depythonize(budget)?))
}

fn new_session(py: Python<'_>, settings: Settings) -> PyResult<Session> {
    Ok(Session::new(settings, host_python(py)?, mcp::sub_agent_server()))
}

/// Uses only modules that are loaded already; `sysconfig` would add to every start.
fn host_python(py: Python<'_>) -> PyResult<HostPython> {
    let folder_of = |module: &str| -> PyResult<PathBuf> {
        let file: PathBuf = py.import(module)?.getattr("__file__")?.extract()?;
        Ok(std::path::absolute(file.parent().unwrap_or(&file))?)
    };
    let sys = py.import("sys")?;
    let search_path: Vec<PathBuf> =
        sys.getattr("path")?.try_iter()?.filter_map(|entry| entry.ok()?.extract().ok()).collect();
    // The rest of `sys.path` may hold the user's own project.
    let named = |names: &[&str]| -> Vec<PathBuf> {
        search_path.iter().filter(|path| names.iter().any(|name| path.ends_with(name))).cloned().collect()
    };
    let standard_library = folder_of("os")?;
    let mut libraries = vec![standard_library.clone()];
    if let Some(parent) = standard_library.parent()
        && (parent.ends_with("lib") || parent.ends_with("lib64"))
    {
        libraries.push(parent.to_owned());
    }
    libraries.extend(named(&["lib-dynload"]));
    Ok(HostPython {
        executable: sys.getattr("executable")?.extract()?,
        package: folder_of("aleph")?,
        site_packages: named(&["site-packages", "dist-packages"]),
        libraries,
    })
}
