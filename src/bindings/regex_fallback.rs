//! A compiled Python pattern as a `Pattern`, and as the fallback for the lines that only `re` can match exactly.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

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
        let source = compiled.getattr(intern!(py, "pattern"))?.cast_into::<PyString>()?;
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
            let matches = self.matches(py, line, groups.is_some())?;
            if matches.is_empty() {
                return Ok(Vec::new());
            }
            let offsets = ByteOffsets::of(line);
            let mut spans = Vec::new();
            for found in matches {
                for group in groups.unwrap_or(&[0]) {
                    let (start, end) = found.call_method1(intern!(py, "span"), (group,))?.extract()?;
                    let start = offsets.of_char(start);
                    spans.push(start..offsets.of_char(end).max(start));
                }
            }
            Ok(spans)
        })
    }
}

impl Re {
    fn matches<'py>(&self, py: Python<'py>, line: &str, wants_all: bool) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let compiled = self.compiled.bind(py);
        if wants_all {
            return compiled.call_method1(intern!(py, "finditer"), (line,))?.try_iter()?.collect();
        }
        let first = compiled.call_method1(intern!(py, "search"), (line,))?;
        Ok(if first.is_none() { Vec::new() } else { vec![first] })
    }
}

/// Where each character of a line starts. It is empty for ASCII, in which a character is a byte.
struct ByteOffsets(Vec<usize>);

impl ByteOffsets {
    fn of(line: &str) -> Self {
        if line.is_ascii() {
            return Self(Vec::new());
        }
        Self(line.char_indices().map(|(start, _)| start).chain([line.len()]).collect())
    }

    fn of_char(&self, index: isize) -> usize {
        // A group that took no part has the span (-1, -1).
        let index = usize::try_from(index).unwrap_or(0);
        self.0.get(index).copied().unwrap_or(index)
    }
}
