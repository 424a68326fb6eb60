//! Listing evidence, and the final answer with its checked citations.

use std::fmt::Write;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Effect, Param, Reply, Tool, context_id, output};
use crate::session::evidence::{Item, Kind};
use crate::session::{Claim, Context, DEFAULT_ID, Error, Origin};
use crate::wording::counted;

pub fn get_evidence() -> Tool {
    Tool {
        name: "get_evidence",
        summary: "List a context's citations and recorded searches, oldest first.",
        detail: "The source exec is cite() in a cell, and manual is a citation given to finalize.",
        effect: Effect::Reads,
        params: vec![
            context_id(),
            Param::count("limit").or(20),
            Param::count("offset"),
            Param::choice("source", &["any", "search", "peek", "exec", "manual", "action"]),
            output(),
        ],
        answer: list,
    }
}

fn list(call: &Call<'_>) -> Result<Reply, Error> {
    let context = call.context()?;
    let (source, offset) = (call.args.text("source"), call.args.count("offset"));
    let evidence = context.evidence.lock();
    let wanted = evidence.items().iter().filter(|item| source == "any" || source == item.kind.name());
    let total = wanted.clone().count();
    let page: Vec<&Item> = wanted.skip(offset).take(call.args.count("limit")).collect();
    if call.wants_json() {
        let items = page.iter().map(|item| {
            let Item { kind, lines, pattern, note, snippet, .. } = item;
            let object = json!({"source": kind.name(), "line_range": item.is_placed.then_some(lines), "pattern": pattern, "note": note, "snippet": snippet});
            super::merged(object, item.whereabouts().into())
        });
        return Ok(Reply::json(json!({"total": total, "items": items.collect::<Vec<_>>()})));
    }
    let mut text = if total == 0 { "No evidence found.".into() } else { counted(total, "item") + " of evidence." };
    if offset + page.len() < total {
        let _ = write!(text, " Next: offset={}", offset + page.len());
    }
    for item in page {
        let pattern = item.pattern.as_ref().map_or(String::new(), |pattern| format!(" `{pattern}`"));
        let _ = write!(text, "\n- {}{pattern}, {}", item.kind.name(), describe(&context, item));
    }
    Ok(Reply::text(text))
}

/// The place, what limits its worth, the words and the note.
fn describe(context: &Context, item: &Item) -> String {
    let note = item.note.as_ref().map_or(String::new(), |note| format!(" ({note})"));
    format!(
        "{}: \"{}\"{note}",
        item.qualified_place(&context.snapshot()),
        item.snippet.trim_end().replace('\n', "\n  ")
    )
}

pub fn finalize() -> Tool {
    Tool {
        name: "finalize",
        summary: "Give the final answer. Each citation is listed with its line; one that is not in the data is refused.",
        detail: "Citations that cells made with cite() are listed too. A citation may also be an object with \
                 snippet and any of line_range, path, note and context_id. Without context_id, every context is searched.",
        effect: Effect::Changes,
        params: vec![
            Param::text("answer").required(),
            Param::list("citations").about("Verbatim quotes; a computed result needs none"),
            Param::one_of("confidence", &["high", "medium", "low"]),
            Param::text("reasoning_summary"),
            Param::text("context_id"),
        ],
        answer: conclude,
    }
}

fn conclude(call: &Call<'_>) -> Result<Reply, Error> {
    let claims = call.args.list("citations").iter().map(claim).collect::<Result<Vec<_>, _>>()?;
    let citations = call.session.citations.finalize(call.args.maybe_text("context_id"), &claims, call.task)?;
    call.session.autosaver.save_now(std::time::Duration::from_secs(2));
    let mut text = format!("## Final Answer\n{}\n", call.args.text("answer"));
    if let Some(reasoning) = call.args.maybe_text("reasoning_summary") {
        let _ = write!(text, "\nReasoning: {reasoning}");
    }
    if let Some(confidence) = call.args.maybe_text("confidence") {
        let _ = write!(text, "\nConfidence: {confidence}");
    }
    text += if citations.is_empty() { "\nNo citations." } else { "\nCitations, checked:" };
    let mut stale = Vec::from_iter(
        call.session
            .contexts
            .restorable_notice()
            .filter(|_| citations.is_empty() && call.session.contexts.all().is_empty()),
    );
    for (context, item) in &citations {
        let snapshot = context.snapshot();
        let file = snapshot
            .source
            .as_ref()
            .filter(|_| item.origin == Origin::Loaded && item.path.is_none())
            .map(|source| source.shown.as_str());
        let name = file.or((context.id != DEFAULT_ID).then_some(&context.id));
        let _ =
            write!(text, "\n- {}{}", name.map_or(String::new(), |name| format!("{name}, ")), describe(context, item));
        if claims.is_empty() && item.kind == Kind::Manual {
            text += " (cited for an earlier answer)";
        }
        stale.extend(context.pending_notices.take());
        stale.extend(context.stale_notice().filter(|notice| !stale.contains(notice)));
    }
    Ok(Reply::text(text).with_notices(stale))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Citation {
    #[serde(alias = "quote", alias = "text")]
    snippet: String,
    #[serde(default, alias = "line", alias = "lines")]
    line_range: Option<LineRange>,
    path: Option<String>,
    note: Option<String>,
    context_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum LineRange {
    One(i64),
    Two(i64, i64),
}

fn claim(given: &Value) -> Result<Claim, Error> {
    // A quote may itself be a JSON object, so a string counts as a citation object only if it is one.
    let citation = match given {
        Value::String(text) => serde_json::from_str::<Value>(text)
            .ok()
            .filter(|object| object.get("snippet").is_some())
            .and_then(|object| Citation::deserialize(object).ok())
            .unwrap_or_else(|| Citation {
                snippet: text.clone(),
                line_range: None,
                path: None,
                note: None,
                context_id: None,
            }),
        object => Citation::deserialize(object).map_err(|error| {
            Error::Refused(format!("A citation is a quote, or {{snippet, line_range: [first, last], note}}: {error}."))
        })?,
    };
    let lines = citation.line_range.map(|range| match range {
        LineRange::One(line) => (line, line),
        LineRange::Two(first, last) => (first, last),
    });
    Ok(Claim {
        snippet: citation.snippet,
        lines,
        path: citation.path,
        note: citation.note,
        context_id: citation.context_id,
    })
}
