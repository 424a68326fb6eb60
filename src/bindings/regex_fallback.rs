//! A compiled Python pattern as a `Pattern`, and as the referee of the lines that only it can judge.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;

use crate::text::pattern::{Flags, Pattern};
use crate::text::scan::{RegexFallback, Span};

pub struct Re {
    pub pattern: Arc<Pattern>,
    compiled: Py<PyAny>,
}

impl FromPyObject<'_, '_> for Re {
    type Error = PyErr;

    fn extract(compiled: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let py = compiled.py();
        let source = compiled.getattr(intern!(py, "pattern"))?.cast_into::<pyo3::types::PyString>()?;
        let flags = Flags(compiled.getattr(intern!(py, "flags"))?.extract()?);
        // A lone surrogate has no UTF-8. `\N` stands in, since the parser leaves that to `re`.
        let pattern = Pattern::cached(source.to_str().unwrap_or(r"\N"), flags);
        Ok(Self { pattern, compiled: compiled.to_owned().unbind() })
    }
}

impl RegexFallback for &Re {
    type Error = PyErr;

    fn may_continue(&mut self) -> PyResult<()> {
        Python::attach(|py| py.check_signals())
    }

    fn find(&mut self, line: &str, groups: Option<&[usize]>) -> PyResult<Vec<Span>> {
        Python::attach(|py| {
            let compiled = self.compiled.bind(py);
            let matches = match groups {
                Some(_) => {
                    compiled.call_method1(intern!(py, "finditer"), (line,))?.try_iter()?.collect::<PyResult<_>>()?
                }
                None => Vec::from_iter(
                    compiled.call_method1(intern!(py, "search"), (line,))?.extract::<Option<Bound<'_, PyAny>>>()?,
                ),
            };
            let needs_starts = !matches.is_empty() && !line.is_ascii();
            let starts: Vec<usize> = if needs_starts {
                line.char_indices().map(|(at, _)| at).chain([line.len()]).collect()
            } else {
                Vec::new()
            };
            // A group that took no part has the span (-1, -1).
            let byte = |char: isize| usize::try_from(char).map_or(0, |char| starts.get(char).copied().unwrap_or(char));
            let mut spans = Vec::new();
            for found in matches {
                for group in groups.unwrap_or(&[0]) {
                    let (start, end) = found.call_method1(intern!(py, "span"), (group,))?.extract()?;
                    spans.push(byte(start)..byte(end).max(byte(start)));
                }
            }
            Ok(spans)
        })
    }
}
