//! The methods of `_core.Text` that take a compiled pattern.
//!
//! Those that match the text as one string return `None` when only `re` can do that exactly.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use super::{PyText, string};
use crate::bindings::regex_fallback::Re;
use crate::text::scan::{self, Batch, Batches, Span, Want, lines_in};
use crate::text::{counts, search, sparse};

type List<'py> = Bound<'py, PyList>;

const WHOLE_MATCH: Want<'static> = Want::Groups(&[0]);

impl PyText {
    fn by_line<T: Send>(
        &self,
        py: Python<'_>,
        mut re: &Re,
        want: Want<'_>,
        consume: impl FnOnce(Batches<'_, PyErr>) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        let pattern = re.pattern.clone();
        self.scan(py, |text| scan::by_line(text, &pattern, want, &mut re, consume))
    }

    fn whole<T: Send>(
        &self,
        py: Python<'_>,
        mut re: &Re,
        want: Want<'_>,
        consume: impl FnOnce(Batches<'_, PyErr>) -> PyResult<T> + Send,
    ) -> PyResult<Option<T>> {
        let pattern = re.pattern.clone();
        self.scan(py, |text| scan::whole(text, &pattern, want, &mut re, consume)).transpose()
    }

    fn append(&self, list: &List<'_>, bytes: Span) -> PyResult<()> {
        list.append(self.string_of(list.py(), bytes)?)
    }

    /// Adds each match as `re.findall` does: a string for one group, and a tuple for several.
    fn append_matches(&self, list: &List<'_>, spans: &[Span], groups: usize) -> PyResult<()> {
        let py = list.py();
        for found in spans.chunks(groups.max(1)) {
            if let [only] = found {
                self.append(list, only.clone())?;
            } else {
                let parts: PyResult<Vec<_>> = found.iter().map(|part| self.string_of(py, part.clone())).collect();
                list.append(PyTuple::new(py, parts?)?)?;
            }
        }
        Ok(())
    }

    /// A result of the `extract_*` helpers. `start` counts characters.
    fn extracted<'py>(&self, py: Python<'py>, span: Span, line: usize, start: usize) -> PyResult<Bound<'py, PyDict>> {
        let place = self.text.place(line);
        let dict = PyDict::new(py);
        dict.set_item(intern!(py, "value"), self.string_of(py, span.clone())?)?;
        dict.set_item(intern!(py, "line_num"), place.line + self.base)?;
        if let Some(path) = place.path {
            dict.set_item(intern!(py, "path"), path)?;
        }
        if let Some(page) = place.page {
            dict.set_item(intern!(py, "page"), pythonize::pythonize(py, &page.key())?)?;
        }
        dict.set_item(intern!(py, "start"), start)?;
        dict.set_item(intern!(py, "end"), start + self.text.as_str()[span].chars().count())?;
        Ok(dict)
    }
}

/// Builds a list batch by batch. The GIL is held only while a batch is added.
fn fill(batches: Batches<'_, PyErr>, mut add: impl FnMut(&List<'_>, Batch) -> PyResult<()>) -> PyResult<Py<PyList>> {
    let list = Python::attach(|py| PyList::empty(py).unbind());
    for batch in batches {
        Python::attach(|py| add(list.bind(py), batch?))?;
    }
    Ok(list)
}

fn count(batches: Batches<'_, PyErr>) -> PyResult<usize> {
    batches.map(|batch| Ok(batch?.spans.len())).sum()
}

#[pymethods]
impl PyText {
    fn page<'py>(&self, re: Re, query: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
        let py = query.py();
        let query = pythonize::depythonize(query)?;
        let page = self.scan(py, |text| search::page(text, &re.pattern, &query, &mut &re))?;
        let hits: Vec<_> = page.hits.into_iter().map(|hit| (hit.line, hit.lead)).collect();
        (page.total, hits, pythonize::pythonize(py, &page.matches)?).into_pyobject(py)
    }

    fn window(&self, line: usize, lead: usize) -> Option<&str> {
        if line >= self.text.line_count() {
            return None;
        }
        let whole = &self.text.as_str()[self.text.line_span(line..line + 1)];
        search::window(whole, lead, search::SHORT_LINE).map(|window| &whole[window])
    }

    fn matching_lines(&self, py: Python<'_>, re: Re, invert: bool) -> PyResult<Py<PyList>> {
        self.by_line(py, &re, Want::Lines, |batches| {
            fill(batches, |list, Batch { piece, spans }| {
                let mut matching = spans.into_iter().peekable();
                if !invert {
                    return matching.try_for_each(|line| self.append(list, line));
                }
                let mut others = lines_in(self.text.as_str(), piece).filter(|line| matching.next_if_eq(line).is_none());
                others.try_for_each(|line| self.append(list, line))
            })
        })
    }

    #[pyo3(signature = (re, lead, line_filter))]
    fn extract(&self, py: Python<'_>, re: Re, lead: &str, line_filter: Option<Re>) -> PyResult<Py<PyList>> {
        let content = self.text.as_str();
        let (scanned, want) = match &line_filter {
            Some(filter) => (filter, Want::Lines),
            None => (&re, WHOLE_MATCH),
        };
        self.by_line(py, scanned, want, |batches| {
            fill(batches, |list, Batch { piece, mut spans }| {
                if line_filter.is_some() {
                    spans = scan::all_in_lines(&self.text, &re.pattern, spans, &mut &re)?;
                }
                for span in &mut spans {
                    if content[span.clone()].starts_with(lead) {
                        span.start += lead.len();
                    }
                }
                for (span, line, start) in scan::places(&self.text, piece.start, spans) {
                    list.append(self.extracted(list.py(), span, line, start)?)?;
                }
                Ok(())
            })
        })
    }

    fn column(&self, py: Python<'_>, delimiter: Re, index: isize) -> PyResult<Py<PyList>> {
        self.by_line(py, &delimiter, WHOLE_MATCH, |batches| {
            fill(batches, |list, batch| {
                scan::column(self.text.as_str(), &batch, index).try_for_each(|field| self.append(list, field))
            })
        })
    }

    fn count_matches(&self, py: Python<'_>, re: Re) -> PyResult<Option<usize>> {
        self.whole(py, &re, WHOLE_MATCH, count)
    }

    fn first_match(&self, py: Python<'_>, re: Re) -> PyResult<Option<Vec<usize>>> {
        self.whole(py, &re, Want::First, |batches| {
            for batch in batches {
                if let Some(span) = batch?.spans.first() {
                    return Ok(vec![self.text.char_at(span.start), self.text.char_at(span.end)]);
                }
            }
            Ok(Vec::new())
        })
    }

    #[pyo3(signature = (re, groups, sparingly = false))]
    fn find_all(&self, py: Python<'_>, re: Re, groups: Vec<usize>, sparingly: bool) -> PyResult<Option<Py<PyList>>> {
        if !sparingly {
            return self.whole(py, &re, Want::Groups(&groups), |batches| {
                fill(batches, |list, batch| self.append_matches(list, &batch.spans, groups.len()))
            });
        }
        let gap = if groups == [0] { sparse::GAP_FOR_STRINGS } else { sparse::GAP_FOR_OBJECTS };
        let limits = sparse::Limits { max_spans: None, min_gap: gap };
        let spans = self.scan(py, |text| sparse::spans(text, &re.pattern, Want::Groups(&groups), limits, &mut &re))?;
        let Some(spans) = spans else { return Ok(None) };
        let list = PyList::empty(py);
        self.append_matches(&list, &spans, groups.len())?;
        Ok(Some(list.unbind()))
    }

    fn match_starts(&self, py: Python<'_>, re: Re, limit: Option<usize>) -> PyResult<Option<Vec<usize>>> {
        let want = if limit == Some(1) { Want::First } else { WHOLE_MATCH };
        self.scan(py, |text| {
            let spans = if re.pattern.keeps_to_lines() || re.pattern.across_lines(text, &[0]).is_some() {
                let limits = sparse::Limits { max_spans: limit, min_gap: sparse::GAP_FOR_OBJECTS };
                sparse::spans(text, &re.pattern, want, limits, &mut &re)?
            } else if limit.is_some() {
                // `re` may find a first match long before all the places are known.
                None
            } else {
                sparse::possible_starts(text, &re.pattern, &mut &re)?
            };
            Ok(spans.map(|spans| sparse::char_starts(text, &spans)))
        })
    }

    fn count(&self, py: Python<'_>, part: &str, limit: Option<usize>) -> usize {
        self.scan(py, |text| counts::occurrences(text, part, limit))
    }

    fn split(&self, py: Python<'_>, re: Re) -> PyResult<Option<Py<PyList>>> {
        let mut start = 0;
        let parts = self.whole(py, &re, WHOLE_MATCH, |batches| {
            fill(batches, |list, batch| {
                for separator in batch.spans {
                    self.append(list, start..separator.start)?;
                    start = separator.end;
                }
                Ok(())
            })
        })?;
        if let Some(parts) = &parts {
            self.append(parts.bind(py), start..self.text.len())?;
        }
        Ok(parts)
    }

    fn replace<'py>(&self, py: Python<'py>, re: Re, replacement: &str) -> PyResult<Option<Bound<'py, PyString>>> {
        let content = self.text.as_str();
        let replaced = self.whole(py, &re, WHOLE_MATCH, |batches| {
            let mut out = String::new();
            let mut start = 0;
            for batch in batches {
                for found in batch?.spans {
                    out.push_str(&content[start..found.start]);
                    out.push_str(replacement);
                    start = found.end;
                }
            }
            Ok(out + &content[start..])
        })?;
        replaced.map(|replaced| string(py, &replaced)).transpose()
    }
}
