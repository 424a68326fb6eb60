//! A Jupyter notebook: each cell's source, then what it showed.

use serde_json::Value;

use super::html;
use crate::ingest::documents::{Damage, DocumentError, Draft, damaged};
use crate::ingest::escapes;
use crate::text::{PageKind, markdown_heading};

pub fn read(source: &str, draft: &mut Draft) -> Result<(), DocumentError> {
    let notebook: Value = serde_json::from_str(source).map_err(damaged)?;
    for cell in notebook["cells"].as_array().ok_or(Damage::NoCells)? {
        write_source(cell, draft);
        for output in cell["outputs"].as_array().into_iter().flatten() {
            write_output(output, draft)?;
        }
        draft.end_page(PageKind::Cell, None);
    }
    Ok(())
}

fn write_source(cell: &Value, draft: &mut Draft) {
    let is_markdown = cell["cell_type"] == "markdown";
    let mut is_fenced = false;
    for line in joined(&cell["source"], "").lines() {
        if line.starts_with("```") {
            is_fenced = !is_fenced;
        }
        if is_markdown
            && !is_fenced
            && let Some((level, title)) = markdown_heading(line)
        {
            draft.heading(level, title);
        }
        draft.line(line);
    }
}

fn write_output(output: &Value, draft: &mut Draft) -> Result<(), DocumentError> {
    draft.line("[output]");
    let Some(text) = as_text(output) else { return html::read_html(&joined(&output["data"]["text/html"], ""), draft) };
    let (text, _) = escapes::strip(&text);
    for line in text.lines() {
        draft.line(line);
    }
    Ok(())
}

/// The best of an output's forms that are not HTML.
fn as_text(output: &Value) -> Option<String> {
    let forms = [
        joined(&output["text"], ""),
        joined(&output["data"]["text/markdown"], ""),
        plain_form(&output["data"]),
        joined(&output["traceback"], "\n"),
        exception(output),
    ];
    forms.into_iter().find(|text| !text.is_empty())
}

/// Empty if it only stands in for HTML, as `<IPython.core.display.HTML object>` does.
fn plain_form(data: &Value) -> String {
    let text = joined(&data["text/plain"], "");
    if text.starts_with('<') && !data["text/html"].is_null() { String::new() } else { text }
}

fn exception(output: &Value) -> String {
    match output["ename"].as_str() {
        Some(name) => format!("{name}: {}", joined(&output["evalue"], "")),
        None => String::new(),
    }
}

/// A notebook keeps text as a string or as a list of them.
fn joined(text: &Value, between: &str) -> String {
    match text {
        Value::Array(parts) => parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(between),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}
