//! Reading, writing and searching the workspace's files.

use std::fmt::Write;
use std::path::Path;

use serde_json::json;

use super::search::Results;
use super::{Call, Effect, Param, Reply, Tool, action_params};
use crate::actions::{Need, files};
use crate::config::values::Format;
use crate::session::{Error, FileMatches, Input, LoadOptions, Search};
use crate::text::lines;
use crate::wording::counted;

pub fn read_file() -> Tool {
    Tool {
        name: "read_file",
        summary: "Read numbered lines of a small text file. For a large one, use load_file.",
        detail: "A relative path starts at the workspace root. If the lines do not fit, next_start_line continues.",
        effect: Effect::Acts(Need::Reading),
        params: action_params([
            Param::text("path").required(),
            Param::count("start_line"),
            Param::between("limit", 1, i64::MAX).or(200),
            Param::text("encoding").minor(),
            Param::flag("include_raw").minor(),
            Param::between("line_number_base", 0, 1).or(1).minor(),
        ]),
        answer: read,
    }
}

fn read(call: &Call<'_>) -> Result<Reply, Error> {
    let (args, session) = (&call.args, call.session);
    let (path, base) = (args.text("path"), args.count("line_number_base"));
    let read_as = |format| {
        files::read(
            &session.settings(),
            Path::new(path),
            args.maybe_text("encoding"),
            format,
            session.resources.spool(),
            call.task,
        )
    };
    let read = read_as(Format::Auto)?;
    // What may be edited and written back must keep its escape codes.
    let raw = match args.flag("include_raw") && read.report.has_dropped_escapes {
        true => &read_as(Format::Text)?.text,
        false => &read.text,
    };
    call.notices.borrow_mut().extend(read.notices(base));
    session.citations.recently_shown_files.note(path);
    let (text, total) = (&read.text, read.text.line_count());
    let first = args.count("start_line").saturating_sub(base);
    if first >= total.max(1) {
        return Err(Error::Refused(format!("start_line is past the end: '{path}' has {}.", counted(total, "line"))));
    }
    let wanted = args.count("limit").min(total - first);
    let reply = |count: usize| {
        let (end, bytes) = (first + count, text.line_start(first)..text.line_start(first + count));
        let next = (end < total).then_some(end + base);
        if !call.wants_json() {
            let more = next.map(|next| format!("\n[{} in all. Next: start_line={next}]", counted(total, "line")));
            return Reply::text(lines::shown(text, bytes, base) + &more.unwrap_or_default());
        }
        let mut content = String::new();
        for (number, line) in (first + base..).zip(text.as_str()[bytes].split_terminator('\n')) {
            let _ = writeln!(content, "{number:>6}\t{line}");
        }
        content.pop();
        let mut object = json!({
            "path": path, "start_line": first + base, "end_line": (end + base).saturating_sub(1), "limit": args.count("limit"),
            "total_lines": total, "line_number_base": base, "content": content,
        });
        if args.flag("include_raw") {
            object["content_raw"] =
                raw.as_str()[raw.line_span(first.min(raw.line_count())..end.min(raw.line_count()))].into();
        }
        if let Some(next) = next {
            object["next_start_line"] = next.into();
        }
        Reply::json(object)
    };
    // Fewer whole lines are more use than a reply that is cut in the middle.
    let counts: Vec<usize> = (1..=wanted.min(call.room())).collect();
    Ok(reply(counts.partition_point(|&count| reply(count).length() <= call.room()).max(1).min(wanted)))
}

pub fn write_file() -> Tool {
    Tool {
        name: "write_file",
        summary: "Write or append to a file in the workspace, making its folders.",
        detail: "Overwriting is atomic and keeps the file's mode. Nothing under .git can be written.",
        effect: Effect::Acts(Need::Writing),
        params: action_params([
            Param::text("path").required(),
            Param::text("content").required(),
            Param::choice("mode", &["overwrite", "append"]),
        ]),
        answer: |call| {
            let [path, content, mode] = ["path", "content", "mode"].map(|name| call.args.text(name));
            files::write(&call.session.settings(), Path::new(path), content, mode == "append")?;
            Ok(match call.wants_json() {
                true => Reply::json(json!({"path": path, "bytes_written": content.len(), "mode": mode})),
                false => Reply::text(format!("Wrote {} to {path}.", counted(content.len(), "byte"))),
            })
        },
    }
}

pub fn rg_search() -> Tool {
    Tool {
        name: "rg_search",
        summary: "Search files for a Python regex, with the exact total. Skips ignored, binary and credential files.",
        detail: "Outside a git work tree it skips hidden files too. It needs no rg program. For many searches of one tree, load_file on the folder is faster.",
        effect: Effect::Acts(Need::Reading),
        params: action_params([
            Param::text("pattern").required(),
            Param::list("paths").about("Files or folders; by default the workspace"),
            Param::text("glob").about("Such as *.py or !tests/**"),
            Param::flag("ignore_case"),
            Param::flag("literal"),
            Param::integer("max_results").or(200),
            Param::count("offset"),
            Param::text("load_context_id").about("Store every match as this context"),
        ]),
        answer: search,
    }
}

fn search(call: &Call<'_>) -> Result<Reply, Error> {
    let args = &call.args;
    let (pattern, offset, store_as) = (args.text("pattern"), args.count("offset"), args.maybe_text("load_context_id"));
    if pattern.is_empty() {
        return Err(Error::Refused("pattern is required.".into()));
    }
    let mut names = args.strings("paths");
    names.extend(names.is_empty().then(|| ".".to_owned()));
    let most = args.integer("max_results").filter(|&most| most > 0).map_or(usize::MAX, |most| most as usize);
    let limit = most.min(call.room() / 4 + 1);
    let ranks = if store_as.is_some() { 0..usize::MAX } else { offset..offset + limit };
    let search =
        Search { pattern, is_literal: args.flag("literal"), ignore_case: args.flag("ignore_case"), ranks, path: None };
    let paths: Vec<&Path> = names.iter().map(Path::new).collect();
    let glob = args.maybe_text("glob").filter(|glob| !glob.is_empty());
    let found = call.session.searcher.search_files(&paths, glob, &search, call.task)?;
    let stored = store_as
        .map(|id| {
            let matches = call.session.searcher.matches_as_text(&found)?;
            call.session.load(id, Input::Made(matches), &LoadOptions::default(), call.task)
        })
        .transpose()?;
    let FileMatches { snapshot, page, notices } = found;
    call.notices
        .borrow_mut()
        .extend(notices.into_iter().chain(stored.iter().flat_map(|loaded| loaded.notices.clone())));

    let skipped = if stored.is_some() { offset.min(page.hits.len()) } else { 0 };
    let hits = &page.hits[skipped..page.hits.len().min(skipped + limit)];
    let mut files: Vec<&str> = hits.iter().filter_map(|hit| snapshot.text.place(hit.line).path).collect();
    files.dedup();
    files.into_iter().rev().for_each(|path| call.session.citations.recently_shown_files.note(path));
    let mut heading = json!({"pattern": pattern, "paths": names, "used_rg": false, "match_count": page.total});
    if let Some(loaded) = &stored {
        let text = &loaded.snapshot.text;
        heading["loaded_context_id"] = store_as.into();
        heading["loaded_meta"] = json!({"size_chars": text.char_count(), "size_lines": text.line_count()});
    }
    let room = call.room().saturating_sub(heading.to_string().len());
    let results = Results {
        snapshot: &snapshot,
        total: page.total,
        matches: page.matches,
        offset,
        pattern,
        room,
        has_columns: true,
    };
    if !call.wants_json() {
        let stored = store_as.map(|id| format!("Every match is in context '{id}'."));
        return Ok(results.lines(hits, 0).0.with_notices(stored.into_iter().collect()));
    }
    let (matches, shown) = results.json(hits, 0);
    heading["truncated"] = (shown < results.hit_count()).into();
    Ok(Reply::json(super::merged(heading, matches)))
}
