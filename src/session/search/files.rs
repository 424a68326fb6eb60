//! Searching files without loading them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::{NoPython, Search, Searcher};
use crate::config::values::Format;
use crate::ingest::folder::Reader;
use crate::ingest::{self, IngestError, Ingester, Report};
use crate::session::{Error, Origin, Snapshot};
use crate::task::Task;
use crate::text::Text;
use crate::text::search::{self, Hits, LaterMatches, Query};
use crate::workspace::walk::Listing;

/// The lines of some files that match.
pub struct FileMatches {
    /// The files that hold the page's hits.
    pub snapshot: Snapshot,
    pub page: Hits,
    pub notices: Vec<String>,
}

impl Searcher {
    /// The hits as `path:line:column:text` lines.
    pub fn matches_as_text(&self, found: &FileMatches) -> Result<Arc<Text>, Error> {
        let text = &found.snapshot.text;
        let mut builder = self.resources.spool().builder();
        for hit in &found.page.hits {
            let line = &text.as_str()[text.line_span(hit.line..hit.line + 1)];
            builder.push(&format!("{}:{}:{line}\n", text.place(hit.line).label(1), hit.column(line)))?;
        }
        Ok(Arc::new(builder.finish()?))
    }

    /// Counts the matching lines of every file, but keeps only the files that the page needs or
    /// that only `re` can judge. Those are then searched like any context.
    pub fn search_files(
        &self,
        paths: &[&Path],
        glob: Option<&str>,
        search: &Search<'_>,
        task: &Task,
    ) -> Result<FileMatches, Error> {
        let settings = self.resources.settings();
        let (source, flags) = search.compiled()?;
        let deadline = Instant::now() + settings.timeout;
        let pattern = search::Bounded::new(&source, flags);
        let count = |text: Text, _| {
            let pattern = pattern.as_ref().and_then(|pattern| pattern.on(&text));
            let page = pattern.and_then(|pattern| {
                search::page(&text, pattern, &Query::default(), &mut NoPython { task, deadline }).ok()
            });
            let total = page.map(|page| page.total);
            (total != Some(0)).then_some((total, text))
        };
        let reading = ingest::Options {
            encoding: None,
            format: Format::Auto,
            max_bytes: settings.max_file_size,
            expected_bytes: None,
        };
        let loader = Ingester::new(reading, self.resources.spool(), task, None);
        let (mut kept, mut kept_hits, mut other_hits) = (self.resources.spool().builder(), 0, 0);
        let (mut notices, mut searched) = (Vec::new(), std::collections::HashSet::new());
        let mut walks = Vec::new();
        for path in paths {
            let tree = crate::workspace::tree(&settings, path, glob)?;
            let mut listing = tree.list(task).ok_or(Error::Cancelled)?;
            listing.files.retain(|file| paths.len() == 1 || searched.insert(file.clone()));
            let take = |file: &PathBuf, found: Option<(Option<usize>, Text)>| {
                match found {
                    Some((Some(hits), _)) if kept_hits >= search.ranks.end => other_hits += hits,
                    Some((hits, text)) => {
                        kept_hits += hits.unwrap_or(0);
                        kept.push_file(&tree.path_of(file), &text, Format::Text)?;
                    }
                    None => {}
                }
                if Instant::now() > deadline { Err(IngestError::Cancelled) } else { Ok(()) }
            };
            let (mut report, _) = match (Reader { tree: &tree, loader: &loader }).each(&listing, count, take) {
                Err(IngestError::Cancelled) if !task.is_cancelled() => {
                    return Err(Error::SearchTimedOut(settings.timeout));
                }
                report => report.map_err(|error| Error::Ingest { error, kept: false })?,
            };
            report.replaced.retain(|_| !search.pattern.is_ascii());
            if listing.files.is_empty() && listing.credentials.is_empty() && searched.is_empty() {
                notices.push(format!("No file was searched: '{}' and the glob select none.", path.display()));
            }
            walks.push((report, listing));
        }
        let snapshot = Snapshot::plain(Arc::new(kept.finish()?), 1, Origin::Loaded);
        // Matches can be counted only if every file was kept. A context of all the hits has each line once.
        let is_one_page = other_hits == 0 && search.ranks.end < usize::MAX;
        let later_matches = if is_one_page { LaterMatches::List } else { LaterMatches::Ignore };
        let query = Query { ranks: search.ranks.clone(), within: None, wants_columns: true, later_matches };
        let mut page = self.page(&snapshot.text, search, query, &mut NoPython { task, deadline })?;
        page.total += other_hits;
        // Counting what is ignored takes a second walk, and matters when nothing was found.
        let ignored = |listing: &Listing| if page.total == 0 && glob.is_none() { listing.count_ignored() } else { 0 };
        notices.extend(
            walks.into_iter().flat_map(|(report, listing)| Report { ignored: ignored(&listing), ..report }.notices()),
        );
        Ok(FileMatches { snapshot, page, notices })
    }
}
