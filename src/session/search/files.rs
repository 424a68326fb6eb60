//! Searching files without loading them.
//!
//! The matching lines of every file are counted, but only the files that the page needs are kept, with those that
//! only `re` can judge. What is kept is then searched like any context.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::engine::InServer;
use super::{Search, SearchError, Searcher};
use crate::config::values::Format;
use crate::ingest::folder::Reader;
use crate::ingest::{self, IngestError, Ingester, Report};
use crate::sandbox::Clock;
use crate::session::{Error, Origin, Snapshot};
use crate::task::Task;
use crate::text::scan::RegexFallback;
use crate::text::search::{self, Bounded, Hits, LaterMatches, Query};
use crate::text::{Builder, Text};
use crate::workspace;
use crate::workspace::walk::{Listing, Tree};

/// The lines of some files that match.
pub struct FileMatches {
    /// The files that hold the page's hits.
    pub snapshot: Snapshot,
    pub page: Hits,
    pub notices: Vec<String>,
}

#[derive(derive_more::Display)]
enum FilesNotice<'a> {
    #[display("No file was searched: '{}' and the glob select none.", _0.display())]
    NoneSelected(&'a Path),
}

/// What the first pass over the files leaves.
struct Sifted {
    kept: Builder,
    /// The matching lines in `kept`, as far as they could be counted.
    kept_hits: usize,
    /// Those in the files that were not kept.
    other_hits: usize,
    walks: Vec<Walk>,
    notices: Vec<String>,
}

struct Walk {
    listing: Listing,
    report: Report,
}

/// A file that matches, or might.
struct Candidate {
    text: Text,
    /// `None` if only `re` can tell.
    hits: Option<usize>,
}

impl Candidate {
    fn of(text: Text, bounded: Option<&Bounded>, mut watcher: InServer<'_>) -> Option<Self> {
        let pattern = bounded.and_then(|bounded| bounded.on(&text));
        let page = pattern.and_then(|pattern| search::page(&text, pattern, &Query::default(), &mut watcher).ok());
        match page.map(|page| page.total) {
            Some(0) => None,
            hits => Some(Self { text, hits }),
        }
    }
}

impl Sifted {
    /// Reads the files of one walk, and keeps those that may hold the hits that `search` asks for.
    fn read(
        &mut self,
        reader: &Reader<'_>,
        listing: &Listing,
        search: &Search<'_>,
        mut watcher: InServer<'_>,
    ) -> Result<Report, Error> {
        let (source, flags) = search.regex()?;
        let bounded = Bounded::new(&source, flags);
        let InServer { task, clock, .. } = watcher;
        let for_each_file = watcher;
        let count = |text, _| Candidate::of(text, bounded.as_ref(), for_each_file);
        let take = |file: &PathBuf, candidate| {
            if let Some(candidate) = candidate {
                self.add(reader.tree, file, candidate, search.ranks.end)?;
            }
            watcher.may_continue().map_err(|_| IngestError::Cancelled)
        };
        match (reader.each(listing, count, take), clock.exceeded_limit()) {
            (Ok((report, _)), _) => Ok(report),
            (Err(IngestError::Cancelled), Some(limit)) if !task.is_cancelled() => {
                Err(SearchError::TimedOut(limit).into())
            }
            (Err(error), _) => Err(error.into()),
        }
    }

    fn add(&mut self, tree: &Tree, file: &Path, candidate: Candidate, wanted_hits: usize) -> Result<(), IngestError> {
        match candidate.hits {
            Some(hits) if self.kept_hits >= wanted_hits => self.other_hits += hits,
            hits => {
                self.kept_hits += hits.unwrap_or(0);
                self.kept.push_file(&tree.path_of(file), &candidate.text, Format::Text)?;
            }
        }
        Ok(())
    }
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

    pub fn search_files(
        &self,
        paths: &[&Path],
        glob: Option<&str>,
        search: &Search<'_>,
        task: &Task,
    ) -> Result<FileMatches, Error> {
        let clock = self.start_clock();
        let Sifted { kept, other_hits, walks, mut notices, .. } = self.sift(paths, glob, search, &clock, task)?;
        let snapshot = Snapshot::plain(Arc::new(kept.finish()?), 1, Origin::Loaded);
        // Matches can be counted only if every file was kept. A context of all the hits has each line once.
        let is_one_page = other_hits == 0 && search.ranks.end < usize::MAX;
        let later_matches = if is_one_page { LaterMatches::List } else { LaterMatches::Ignore };
        let query = Query { ranks: search.ranks.clone(), within: None, wants_columns: true, later_matches };
        let mut page = self.hits(&snapshot.text, search, query, &clock, task)?;
        page.total += other_hits;
        // Counting what is ignored takes a second walk, and matters when nothing was found.
        let counts_ignored = page.total == 0 && glob.is_none();
        for Walk { listing, mut report } in walks {
            report.ignored = if counts_ignored { listing.count_ignored() } else { 0 };
            // A byte that could not be decoded hides no match of an ASCII pattern.
            if search.pattern.is_ascii() {
                report.replaced.clear();
            }
            notices.extend(report.notices());
        }
        Ok(FileMatches { snapshot, page, notices })
    }

    fn sift(
        &self,
        paths: &[&Path],
        glob: Option<&str>,
        search: &Search<'_>,
        clock: &Clock,
        task: &Task,
    ) -> Result<Sifted, Error> {
        let settings = self.resources.settings();
        let spool = self.resources.spool();
        let slot = self.wait_for_slot(clock, task).ok_or(Error::Cancelled)?;
        let watcher = InServer { task, clock, slot: Some(&slot) };
        let options = ingest::Options {
            encoding: None,
            format: Format::Auto,
            max_bytes: settings.max_file_size,
            expected_bytes: None,
        };
        let ingester = Ingester::new(options, spool, task, None);
        let mut sifted =
            Sifted { kept: spool.builder(), kept_hits: 0, other_hits: 0, walks: Vec::new(), notices: Vec::new() };
        let mut searched = HashSet::new();
        for path in paths {
            let tree = workspace::tree(&settings, path, glob)?;
            let mut listing = tree.list(task).ok_or(Error::Cancelled)?;
            // Paths may overlap.
            if paths.len() > 1 {
                listing.files.retain(|file| searched.insert(file.clone()));
            }
            let report = sifted.read(&Reader { tree: &tree, ingester: &ingester }, &listing, search, watcher)?;
            if listing.files.is_empty() && listing.credentials.is_empty() && searched.is_empty() {
                sifted.notices.push(FilesNotice::NoneSelected(path).to_string());
            }
            sifted.walks.push(Walk { listing, report });
        }
        Ok(sifted)
    }
}
