//! A Jupyter notebook: each cell's source, then what it showed.

use serde_json::Value;

use super::{Draft, damaged};
use crate::text::PageKind;

pub fn read(source: &str, draft: &mut Draft) -> Result<(), String> {
    let notebook: Value = serde_json::from_str(source).map_err(damaged)?;
    let cells = notebook["cells"].as_array().ok_or_else(|| damaged("it has no cells, or is older than nbformat 4"))?;
    for cell in cells {
        let mut is_fenced = false;
        for line in joined(&cell["source"], "").lines() {
            is_fenced ^= line.starts_with("```");
            if let Some((level, title)) =
                crate::text::markdown_heading(line).filter(|_| cell["cell_type"] == "markdown" && !is_fenced)
            {
                draft.heading(level, title);
            }
            draft.line(line);
        }
        for output in cell["outputs"].as_array().into_iter().flatten() {
            let data = &output["data"];
            let shown = [
                joined(&output["text"], ""),
                joined(&data["text/markdown"], ""),
                // Such as `<IPython.core.display.HTML object>`.
                Some(joined(&data["text/plain"], ""))
                    .filter(|text| !text.starts_with('<') || data["text/html"].is_null())
                    .unwrap_or_default(),
                joined(&output["traceback"], "\n"),
                output["ename"]
                    .as_str()
                    .map_or(String::new(), |name| format!("{name}: {}", joined(&output["evalue"], ""))),
            ];
            draft.line("[output]");
            match shown.iter().find(|text| !text.is_empty()) {
                Some(text) => crate::ingest::escapes::strip(text).0.lines().for_each(|line| draft.line(line)),
                None => super::html::read(&joined(&data["text/html"], ""), false, draft),
            }
        }
        draft.end_page(PageKind::Cell, None);
    }
    Ok(())
}

/// A notebook keeps text as a string or as a list of them.
fn joined(text: &Value, between: &str) -> String {
    match text {
        Value::Array(parts) => parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(between),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}
