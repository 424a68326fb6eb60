//! `_core.Text`: what the helpers call. This file has the methods that take no pattern.

mod discovery;
mod patterns;

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PySlice, PyString, PyTuple};
use pythonize::pythonize;

use crate::analysis::{Analyses, chunks};
use crate::bindings::error::value_error;
use crate::text::{Page, Text, counts, lines, python_slice, words};

/// Above this, slicing a `str` that exists already is several times quicker than decoding.
const SLICE_ABOVE_BYTES: usize = 64 << 10;
/// Below this, counting a string's characters costs more than the faster decoder could save.
const SHORT_STRING_BYTES: usize = 64;

#[pyclass(frozen, name = "Text", module = "aleph._core")]
pub struct PyText {
    pub(super) text: Arc<Text>,
    #[pyo3(get)]
    base: usize,
    #[pyo3(get)]
    is_table: bool,
    /// The same text as a `str`, if one exists already.
    as_string: OnceLock<Py<PyString>>,
    analyses: Arc<Analyses>,
}

impl PyText {
    pub fn of(text: Arc<Text>) -> Self {
        Self { text, base: 0, is_table: false, as_string: OnceLock::new(), analyses: Arc::default() }
    }

    /// Runs `work` without the GIL, on a text that its result may borrow from.
    fn scan<'a, T: Send>(&'a self, py: Python<'_>, work: impl FnOnce(&'a Text) -> T + Send) -> T {
        py.detach(|| work(&self.text))
    }

    fn string_of<'py>(&self, py: Python<'py>, bytes: Range<usize>) -> PyResult<Bound<'py, PyString>> {
        if bytes.len() > SLICE_ABOVE_BYTES
            && let Some(whole) = self.as_string.get()
        {
            let start = self.text.char_at(bytes.start) as isize;
            let end = self.text.char_at(bytes.end) as isize;
            return Ok(whole.bind(py).get_item(PySlice::new(py, start, end, 1))?.cast_into()?);
        }
        if bytes.len() == self.text.len() {
            return self.string(py, true);
        }
        string(py, &self.text.as_str()[bytes])
    }

    /// For parts of this text.
    fn strings_of<'py>(&self, py: Python<'py>, parts: Vec<&str>) -> PyResult<Vec<Bound<'py, PyString>>> {
        let start = |part: &str| part.as_ptr() as usize - self.text.as_str().as_ptr() as usize;
        parts.into_iter().map(|part| self.string_of(py, start(part)..start(part) + part.len())).collect()
    }
}

/// Unlike `PyString::new`, this raises `MemoryError` instead of panicking.
fn string<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
    // Python's own UTF-8 decoder is slow where most characters are wide.
    if is_mostly_wide(text) { string_through_utf16(py, text) } else { PyString::from_bytes(py, text.as_bytes()) }
}

fn is_mostly_wide(text: &str) -> bool {
    text.len() >= SHORT_STRING_BYTES && !text.is_ascii() && bytecount::num_chars(text.as_bytes()) <= text.len() / 2
}

fn string_through_utf16<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
    let mut units = Vec::new();
    units.try_reserve_exact(text.len()).map_err(|_| PyMemoryError::new_err(()))?;
    units.resize(text.len(), 0u16);
    let length = 2 * encoding_rs::mem::convert_str_to_utf16(text, &mut units) as isize;
    let mut order = if cfg!(target_endian = "little") { -1 } else { 1 };
    // SAFETY: `units` holds `length` bytes, and the result is a new reference or an error.
    unsafe {
        let made = pyo3::ffi::PyUnicode_DecodeUTF16(units.as_ptr().cast(), length, std::ptr::null(), &raw mut order);
        Ok(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked())
    }
}

fn strings<'py>(
    py: Python<'py>,
    texts: impl IntoIterator<Item = impl AsRef<str>>,
) -> PyResult<Vec<Bound<'py, PyString>>> {
    texts.into_iter().map(|text| string(py, text.as_ref())).collect()
}

#[pymethods]
impl PyText {
    #[new]
    fn new(py: Python<'_>, content: Bound<'_, PyString>) -> PyResult<Self> {
        let backed = PyBackedStr::try_from(content.clone())?;
        let text = py.detach(|| Text::new(backed));
        Ok(Self { as_string: content.unbind().into(), ..Self::of(Arc::new(text)) })
    }

    fn labelled(&self, py: Python<'_>, base: usize, is_table: bool) -> Self {
        let as_string = self.as_string.get().map_or_else(OnceLock::new, |as_string| as_string.clone_ref(py).into());
        Self { text: self.text.clone(), base, is_table, as_string, analyses: self.analyses.clone() }
    }

    #[pyo3(signature = (keep = false))]
    fn string<'py>(&self, py: Python<'py>, keep: bool) -> PyResult<Bound<'py, PyString>> {
        if let Some(as_string) = self.as_string.get() {
            return Ok(as_string.bind(py).clone());
        }
        let made = string(py, self.text.as_str())?;
        if keep {
            self.as_string.get_or_init(|| made.clone().unbind());
        }
        Ok(made)
    }

    #[getter]
    fn char_count(&self) -> usize {
        self.text.char_count()
    }

    #[getter]
    fn line_count(&self) -> usize {
        self.text.line_count()
    }

    fn chars<'py>(&self, py: Python<'py>, start: i64, end: Option<i64>) -> PyResult<Bound<'py, PyString>> {
        self.string_of(py, self.text.char_span(python_slice(start, end, self.text.char_count())))
    }

    fn lines<'py>(&self, py: Python<'py>, start: i64, end: Option<i64>) -> PyResult<Bound<'py, PyString>> {
        self.string_of(py, self.text.line_span(python_slice(start, end, self.text.line_count())))
    }

    fn file(&self, path: Option<&str>) -> PyResult<Self> {
        Ok(Self { base: self.base, ..Self::of(self.text.file(path).map_err(value_error)?) })
    }

    fn paths(&self) -> Vec<&str> {
        self.text.sections().iter().map(|file| file.path.as_str()).collect()
    }

    fn place<'py>(&self, py: Python<'py>, line: usize) -> PyResult<(usize, Option<&str>, Bound<'py, PyAny>)> {
        let place = self.text.place(line);
        Ok((place.line + self.base, place.path, pythonize(py, &place.page.map(Page::key))?))
    }

    fn pages<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.text.pages().iter().map(Page::key).collect::<Vec<_>>())?)
    }

    fn page_text<'py>(&self, py: Python<'py>, key: &str) -> PyResult<Bound<'py, PyString>> {
        let page = self.text.page(key).map_err(value_error)?;
        self.string_of(py, self.text.whole_lines(&page.lines))
    }

    fn lines_around<'py>(&self, py: Python<'py>, line: usize, distance: usize) -> PyResult<Bound<'py, PyString>> {
        self.string_of(py, self.text.line_span(self.text.lines_around(line, distance)))
    }

    fn shown<'py>(&self, py: Python<'py>, first: i64, last: i64) -> PyResult<Bound<'py, PyString>> {
        let range = lines::numbered_range(&self.text, self.base, first, Some(last));
        let bytes = self.text.line_start(range.start)..self.text.line_start(range.end);
        string(py, &lines::shown(&self.text, bytes, self.base))
    }

    fn bytes<'py>(&self, py: Python<'py>, start: usize, end: usize) -> PyResult<Bound<'py, PyString>> {
        string(py, self.text.as_str().get(start..end).unwrap_or_default())
    }

    fn chunk_plan(&self, py: Python<'_>, max_chars: usize) -> Vec<[usize; 5]> {
        let place = |chunks::Chunk { bytes, header }| {
            [header.start, header.end, bytes.start, bytes.end, self.text.line_at(bytes.start)]
        };
        py.detach(|| chunks::plan(&self.text, max_chars, self.is_table).into_iter().map(place).collect())
    }

    fn stripped_lines<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.strings_of(py, self.scan(py, lines::stripped))
    }

    fn non_blank_lines<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.strings_of(py, self.scan(py, lines::non_blank))
    }

    fn unrepeated_lines<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.strings_of(py, self.scan(py, lines::without_repeats))
    }

    fn sorted_lines<'py>(&self, py: Python<'py>, reverse: bool, numeric: bool) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.strings_of(py, self.scan(py, |text| lines::sorted(text, reverse, numeric)))
    }

    fn fields<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.strings_of(py, self.scan(py, |text| lines::fields(text, index)))
    }

    fn blank_line_numbers(&self, py: Python<'_>) -> Vec<usize> {
        self.scan(py, lines::blank_numbers).into_iter().map(|line| line + self.base).collect()
    }

    fn numbered<'py>(&self, py: Python<'py>, first: i64) -> PyResult<Bound<'py, PyString>> {
        string(py, &self.scan(py, |text| lines::numbered(text, first)))
    }

    fn indented<'py>(&self, py: Python<'py>, prefix: &str) -> PyResult<Bound<'py, PyString>> {
        string(py, &self.scan(py, |text| lines::indented(text, prefix)))
    }

    fn with_single_spaces<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        string(py, &self.scan(py, lines::with_single_spaces))
    }

    fn without_punctuation<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        string(py, &self.scan(py, lines::without_punctuation))
    }

    fn count_words(&self, py: Python<'_>) -> usize {
        self.scan(py, counts::words)
    }

    fn count_visible_chars(&self, py: Python<'_>) -> usize {
        self.scan(py, counts::visible_chars)
    }

    fn count_sentences(&self, py: Python<'_>) -> usize {
        self.scan(py, counts::sentences)
    }

    fn count_paragraphs(&self, py: Python<'_>) -> usize {
        self.scan(py, counts::paragraphs)
    }

    fn vocabulary<'py>(&self, py: Python<'py>, lowercase: bool) -> PyResult<Vec<Bound<'py, PyString>>> {
        strings(py, self.scan(py, |text| words::tally(text, lowercase)).into_keys().map(|word| word.text))
    }

    fn commonest_words(&self, py: Python<'_>, limit: Option<usize>, lowercase: bool) -> Vec<(Cow<'_, str>, usize)> {
        self.scan(py, |text| words::commonest(words::tally(text, lowercase), limit))
            .into_iter()
            .map(|(word, count)| (word.text, count))
            .collect()
    }

    fn commonest_ngrams<'py>(
        &self,
        py: Python<'py>,
        length: NonZeroUsize,
        limit: Option<usize>,
    ) -> PyResult<Vec<(Bound<'py, PyTuple>, usize)>> {
        let counted = self.scan(py, |text| words::ngrams(text, length.get(), limit));
        counted.into_iter().map(|(run, count)| Ok((PyTuple::new(py, run)?, count))).collect()
    }
}
