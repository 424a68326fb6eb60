//! The extension module `aleph._core`. It only translates; `_core.pyi` documents it.

mod data;
mod regex_fallback;
mod repl;
mod run;
mod text;
mod watch;
mod worker;

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pythonize::depythonize;

use crate::config::HostPython;
use crate::llm::budget::Status;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::text::unicode::follow_python(module.py().version_info().minor);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(budget_exceeded, module)?)?;
    module.add_class::<text::PyText>()?;
    module.add("DEFAULT_SYSTEM_PROMPT", crate::rlm::DEFAULT_SYSTEM_PROMPT)?;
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
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "error: Aleph hit a bug; please report it: {panic}");
    }));
    Ok(py.detach(|| catch_unwind(AssertUnwindSafe(|| crate::cli::main(arguments, python))).unwrap_or(1)))
}

#[pyfunction]
fn budget_exceeded(status: &Bound<'_, PyAny>, budget: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    Ok(depythonize::<Status>(status)?.exceeded(&depythonize(budget)?))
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
    let shared_libraries =
        standard_library.parent().filter(|folder| folder.ends_with("lib") || folder.ends_with("lib64"));
    let shared_libraries = shared_libraries.map(Path::to_owned);
    Ok(HostPython {
        executable: sys.getattr("executable")?.extract()?,
        package: folder_of("aleph")?,
        site_packages: named(&["site-packages", "dist-packages"]),
        libraries: [standard_library].into_iter().chain(shared_libraries).chain(named(&["lib-dynload"])).collect(),
    })
}

fn value_error(error: impl std::fmt::Display) -> PyErr {
    pyo3::exceptions::PyValueError::new_err(error.to_string())
}
