//! Searching files that are in no context.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::actions::Need;
use crate::mcp::error::ToolError;
use crate::mcp::notices::ToolNotice;
use crate::mcp::reply::Reply;
use crate::mcp::tools::hits::Results;
use crate::mcp::tools::{About, ActionOptions, Answer, Call, Effect, Output, Tool, loading, merged, non_empty};
use crate::session::scheduler::{Access, Resource};
use crate::session::{Error, FileMatches, Input, LoadOptions, Loaded, Search, Snapshot};
use crate::text::search::Hit;

/// No hit takes fewer characters of the reply.
const MIN_HIT_CHARS: usize = 4;

#[derive(Deserialize, JsonSchema)]
pub struct RgSearch {
    pattern: String,
    /// Files or folders; by default the workspace
    #[serde(default)]
    paths: Vec<String>,
    /// Such as *.py or !tests/**
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    literal: bool,
    // Zero or less means no limit.
    #[serde(default = "usual_max_results")]
    max_results: i64,
    offset: Option<usize>,
    /// Store every match as this context
    load_context_id: Option<String>,
    #[serde(flatten)]
    action: ActionOptions,
}

fn usual_max_results() -> i64 {
    200
}

impl Tool for RgSearch {
    fn about() -> About {
        About {
            name: "rg_search",
            summary: "Search files for a Python regex, with the exact total. Skips ignored, binary and credential \
                      files.",
            detail: "Outside a git work tree it skips hidden files too. It needs no rg program. For many searches of \
                     one tree, load_file on the folder is faster.",
            effect: Effect::Acts(Need::Reading),
        }
    }

    fn declare(&self, access: &mut Access) {
        access.reads(Resource::Files).adds_later_to(Resource::ShownFiles);
        if let Some(id) = &self.load_context_id {
            access.loads(id);
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        if self.pattern.is_empty() {
            return Err(ToolError::EmptyPattern);
        }
        let offset = self.offset.unwrap_or(0);
        let limit = self.limit(call.room());
        let found = self.find(call, offset, limit)?;
        let mut heading = json!({
            "pattern": self.pattern,
            "paths": self.paths(),
            "used_rg": false,
            "match_count": found.page.total,
        });
        let mut hits = &found.page.hits[..];
        let mut load_notices = Vec::new();
        if let Some(id) = &self.load_context_id {
            let loaded = store(call, id, &found)?;
            heading = merged(heading, loading::stored_json(id, &loaded));
            load_notices = loaded.notices;
            hits = &hits[offset.min(hits.len())..];
        }
        call.add_notices(found.notices.iter().chain(&load_notices));
        let hits = &hits[..limit.min(hits.len())];
        call.note_shown_files(files_of(hits, &found.snapshot));

        let room = call.room().saturating_sub(heading.to_string().len());
        let results = Results::new(&found.snapshot, &found.page, &self.pattern, offset, room).with_columns();
        if self.output().is_json() {
            let (matches, shown) = results.json(hits, 0);
            heading["truncated"] = (shown < results.hit_count()).into();
            return Ok(Reply::json(merged(heading, matches)));
        }
        let (text, _) = results.lines(hits, 0);
        Ok(Reply::text(text).with_notices(self.load_context_id.as_deref().map(ToolNotice::MatchesStored)))
    }

    fn output(&self) -> Output {
        self.action.output
    }

    fn is_confirmed(&self) -> bool {
        self.action.confirm
    }
}

impl RgSearch {
    fn paths(&self) -> Vec<&Path> {
        if self.paths.is_empty() { vec![Path::new(".")] } else { self.paths.iter().map(Path::new).collect() }
    }

    fn limit(&self, room: usize) -> usize {
        let fitting = room / MIN_HIT_CHARS + 1;
        if self.max_results > 0 { fitting.min(self.max_results as usize) } else { fitting }
    }

    /// The hits of this page, or all of them if they are to be stored.
    fn find(&self, call: &Call<'_>, offset: usize, limit: usize) -> Result<FileMatches, Error> {
        let search = Search {
            pattern: &self.pattern,
            is_literal: self.literal,
            ignore_case: self.ignore_case,
            ranks: if self.load_context_id.is_some() { 0..usize::MAX } else { offset..offset + limit },
            path: None,
        };
        call.session.searcher.search_files(&self.paths(), non_empty(&self.glob), &search, call.task)
    }
}

fn store(call: &Call<'_>, id: &str, found: &FileMatches) -> Result<Loaded, Error> {
    let matches = call.session.searcher.matches_as_text(found)?;
    call.session.load(id, Input::Made(matches), &LoadOptions::default(), call.task)
}

/// The file of the first hit comes last.
fn files_of(hits: &[Hit], snapshot: &Snapshot) -> Vec<String> {
    let mut files: Vec<&str> = hits.iter().rev().filter_map(|hit| snapshot.text.place(hit.line).path).collect();
    files.dedup();
    files.into_iter().map(str::to_owned).collect()
}
