//! The methods of `_core.Text` that rank passages and group lines.

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::PyText;
use crate::analysis::logs::templates::{self, Template};
use crate::analysis::rank;
use crate::bindings::error::value_error;

#[pymethods]
impl PyText {
    fn ranked<'py>(
        &self,
        py: Python<'py>,
        query: &str,
        size: usize,
        overlap: usize,
        count: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let passage_size = rank::PassageSize::new(size, overlap).map_err(value_error)?;
        let query = rank::Query { words: query, passage_size, max_results: count };
        let interruption = Mutex::new(Ok(()));
        let should_stop = || match Python::attach(|py| py.check_signals()) {
            Ok(()) => false,
            Err(error) => {
                *interruption.lock() = Err(error);
                true
            }
        };
        let ranked = py.detach(|| rank::best(&self.analyses, &self.text, &query, &should_stop));
        interruption.into_inner()?;
        let results: Vec<_> = ranked.iter().flatten().map(|each| each.to_json(&self.text, self.base)).collect();
        Ok(pythonize::pythonize(py, &results)?)
    }

    fn templates<'py>(&self, py: Python<'py>, with_lines: bool) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let templates = self.scan(py, |text| templates::of(text, &text.pieces(), with_lines));
        templates.into_iter().map(|template| self.template_dict(py, template, with_lines)).collect()
    }
}

impl PyText {
    fn template_dict<'py>(
        &self,
        py: Python<'py>,
        template: Template,
        with_lines: bool,
    ) -> PyResult<Bound<'py, PyDict>> {
        let occurrences = template.occurrences;
        let (first_path, first_line) = self.path_and_number(self.text.line_at(occurrences.first));
        let (last_path, last_line) = self.path_and_number(self.text.line_at(occurrences.last));
        let is_folder = first_path.is_some();

        let dict = PyDict::new(py);
        dict.set_item("template", template.text)?;
        dict.set_item("count", occurrences.count)?;
        dict.set_item("first_line", first_line)?;
        dict.set_item("last_line", last_line)?;
        if is_folder {
            dict.set_item("first_path", first_path)?;
            dict.set_item("last_path", last_path)?;
        }
        let lines = occurrences.lines.into_iter();
        if with_lines && is_folder {
            dict.set_item("lines", lines.map(|line| self.path_and_number(line)).collect::<Vec<_>>())?;
        } else if with_lines {
            dict.set_item("lines", lines.map(|line| line + self.base).collect::<Vec<_>>())?;
        }
        Ok(dict)
    }

    fn path_and_number(&self, line: usize) -> (Option<&str>, usize) {
        let place = self.text.place(line);
        (place.path, place.line + self.base)
    }
}
