//! The methods of `_core.Text` that rank passages and group lines.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::PyText;
use crate::analysis::logs::templates;
use crate::analysis::rank;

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
        let passage_size = rank::PassageSize::new(size, overlap).map_err(crate::bindings::value_error)?;
        let query = rank::Query { words: query, passage_size, max_results: count };
        let interruption = parking_lot::Mutex::new(Ok(()));
        let should_stop =
            || Python::attach(|py| py.check_signals()).map_err(|error| *interruption.lock() = Err(error)).is_err();
        let ranked = py.detach(|| rank::best(&self.analyses, &self.text, &query, &should_stop));
        interruption.into_inner()?;
        let results: Vec<_> = ranked.iter().flatten().map(|each| each.to_json(&self.text, self.base)).collect();
        Ok(pythonize::pythonize(py, &results)?)
    }

    fn templates<'py>(&self, py: Python<'py>, with_lines: bool) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let place = |line: usize| (self.text.place(line).path, self.text.place(line).line + self.base);
        let describe = |templates::Template { text, occurrences: seen, .. }| {
            let (found, (first_path, first), (last_path, last)) =
                (PyDict::new(py), place(self.text.line_at(seen.first)), place(self.text.line_at(seen.last)));
            found.set_item("template", text)?;
            [("count", seen.count), ("first_line", first), ("last_line", last)]
                .into_iter()
                .try_for_each(|(key, value)| found.set_item(key, value))?;
            if first_path.is_some() {
                found.set_item("first_path", first_path)?;
                found.set_item("last_path", last_path)?;
            }
            match (with_lines, first_path) {
                (false, _) => {}
                (true, None) => {
                    found.set_item("lines", seen.lines.iter().map(|line| line + self.base).collect::<Vec<_>>())?
                }
                (true, Some(_)) => found.set_item("lines", seen.lines.into_iter().map(place).collect::<Vec<_>>())?,
            }
            Ok(found)
        };
        self.scan(py, |text| templates::of(text, &text.pieces(), with_lines)).into_iter().map(describe).collect()
    }
}
