//! Searching a context for the passages that best match some words.

use serde_json::json;

use super::{Call, Effect, Param, Reply, Tool, context_id, output};
use crate::analysis::rank::{PassageSize, Query};
use crate::session::Error;

pub fn semantic_search() -> Tool {
    Tool {
        name: "semantic_search",
        summary: "Rank passages for a question, by BM25. It matches words and their stems, not meanings.",
        detail: "Identifiers are split, and scripts without spaces work. Each result is the best part of its passage, \
                 from the line that is named. The index is built on first use.",
        effect: Effect::Reads,
        params: vec![
            Param::text("query").required(),
            context_id(),
            Param::between("top_k", 1, 1000).or(5),
            output(),
            Param::count("chunk_size").or(1000).minor(),
            Param::count("overlap").minor(),
            Param::count("embed_dim").unused("Ranking uses words, not vectors."),
            Param::flag("record_evidence").or(true).minor(),
        ],
        answer,
    }
}

fn answer(call: &Call<'_>) -> Result<Reply, Error> {
    let (context, args) = (call.context()?, &call.args);
    let (query, size) = (args.text("query"), args.count("chunk_size"));
    let cut = PassageSize::new(size, args.integer("overlap").map_or(size / 10, |chars| chars as usize))
        .map_err(Error::refused)?;
    let (snapshot, ranked) = call.session.searcher.rank(
        &context,
        &Query { words: query, passage_size: cut, max_results: args.count("top_k") },
        args.flag("record_evidence"),
        call.task,
    )?;
    let (text, base) = (&snapshot.text, snapshot.base);
    if call.wants_json() {
        return Ok(Reply::json(
            json!({"results": ranked.iter().map(|each| each.to_json(text, base)).collect::<Vec<_>>()}),
        ));
    }
    let results = ranked.iter().map(|each| {
        let place = text.place(text.line_at(each.excerpt.start));
        let (noun, page) =
            (place.path.map_or("line ", |_| ""), place.page.map_or(String::new(), |page| format!(", {page}")));
        format!(
            "[{noun}{}{page}; score {:.1}]\n{}",
            place.label(base),
            each.score,
            &text.as_str()[each.excerpt.clone()]
        )
    });
    let results = results.collect::<Vec<_>>().join("\n\n");
    Ok(Reply::text(if results.is_empty() {
        "No semantic matches found: no word of the query is in the text.".into()
    } else {
        results
    }))
}
