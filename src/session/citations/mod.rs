//! Checking the quotes of a final answer.
//!
//! A [`Claim`] is a quote as the model gave it. Checking it against a snapshot gives a [`Verdict`].
//! [`Citations::finalize`] looks each claim up in the contexts, and then in the files that tools have shown.

mod claim;
mod shown_files;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use claim::{Claim, MAX_QUOTE_BYTES, Mismatch, Verdict};
use shown_files::RecentlyShownFiles;

use super::evidence::{Item, Kind, MAX_CITATIONS};
use super::{Context, Contexts, DEFAULT_ID, Error, Input, LoadOptions, Loaded, Loader, Origin, Resources};
use crate::config::values::Format;
use crate::task::Task;
use crate::wording::grouped;

#[derive(Debug, thiserror::Error)]
pub enum CitationError {
    #[error("A citation is a quote of 1 to {} bytes.", grouped(MAX_QUOTE_BYTES))]
    Length,
    #[error("A context holds at most {} citations.", grouped(MAX_CITATIONS))]
    TooMany,
    #[error("{0}")]
    Mismatch(Mismatch),
    #[error("{0}")]
    AnswerRefused(RefusedAnswer),
}

#[derive(Debug)]
pub struct RefusedAnswer {
    mismatches: Vec<Mismatch>,
    /// Why the words may be missing from a context that was searched.
    change_notice: Option<String>,
    has_contexts: bool,
    restorable_notice: Option<String>,
}

pub struct Citations {
    loader: Loader,
    contexts: Arc<Contexts>,
    pub recently_shown_files: RecentlyShownFiles,
}

/// Where a quote was found.
enum Holder {
    Context(Arc<Context>),
    /// It becomes a context, named by its path, only once the answer is accepted.
    ShownFile(String, Box<Loaded>),
}

type Located = Result<(Holder, Item), Mismatch>;

impl Citations {
    pub(super) fn new(resources: Resources, contexts: Arc<Contexts>) -> Self {
        Self { loader: Loader::new(resources), contexts, recently_shown_files: RecentlyShownFiles::default() }
    }

    /// Checks and records all of the claims or none. Then it gives them and the cells' citations, each with its
    /// context; those of earlier answers come only if there are no claims.
    /// Without a `context_id`, it covers every context.
    pub fn finalize(
        &self,
        context_id: Option<&str>,
        claims: &[Claim],
        task: &Task,
    ) -> Result<Vec<(Arc<Context>, Item)>, Error> {
        let started = jiff::Timestamp::now();
        let mut scope = self.scope(context_id, task)?;
        // What a cell printed may be invented, so an output counts only when it is named.
        let is_named = context_id.is_some() && scope.len() == 1;
        let mut searched = scope.clone();
        searched.retain(|context| is_named || context.snapshot().origin != Origin::Output);

        for (holder, item) in self.locate_all(claims, &searched, task)? {
            let context = match holder {
                Holder::Context(context) => context,
                Holder::ShownFile(path, loaded) => {
                    self.contexts.install(&path, *loaded)?;
                    self.contexts.get(&path)?
                }
            };
            context.evidence.lock().cite(item)?;
            if !scope.iter().any(|known| known.id == context.id) {
                scope.push(context);
            }
        }

        let is_current = |item: &Item| item.kind == Kind::Exec || claims.is_empty() || item.at >= started;
        let mut citations = Vec::new();
        for context in scope {
            let evidence = context.evidence.lock();
            let cited = evidence.items().iter().filter(|item| item.kind.is_citation() && is_current(item));
            citations.extend(cited.map(|item| (context.clone(), item.clone())));
        }
        Ok(citations)
    }

    /// The contexts that the answer is about: loaded data first, and the default before the rest.
    fn scope(&self, context_id: Option<&str>, task: &Task) -> Result<Vec<Arc<Context>>, Error> {
        if let Some(id) = context_id.filter(|&id| id != DEFAULT_ID) {
            return Ok(vec![self.contexts.open(id, task)?]);
        }
        // The answer may be the first call after a restart.
        if self.contexts.all().is_empty()
            && let Err(error) = self.contexts.open(DEFAULT_ID, task)
            && !error.is_unknown_context()
        {
            self.contexts.pending_notices.push(error);
        }
        let mut scope = self.contexts.all();
        scope.sort_by_key(|context| (context.snapshot().origin != Origin::Loaded, context.id != DEFAULT_ID));
        Ok(scope)
    }

    fn locate_all(
        &self,
        claims: &[Claim],
        searched: &[Arc<Context>],
        task: &Task,
    ) -> Result<Vec<(Holder, Item)>, Error> {
        let mut accepted = Vec::new();
        let mut mismatches = Vec::new();
        for claim in claims {
            let located = match &claim.context_id {
                Some(id) => in_contexts(claim, &[self.contexts.open(id, task)?], task)?,
                None => in_contexts(claim, searched, task)?
                    .or_else(|mismatch| self.in_shown_files(claim, task).unwrap_or(Err(mismatch))),
            };
            match located {
                Ok(found) => accepted.push(found),
                Err(mismatch) => mismatches.push(mismatch),
            }
        }
        if mismatches.is_empty() {
            return Ok(accepted);
        }
        let refusal = RefusedAnswer {
            mismatches,
            change_notice: searched.iter().find_map(|context| context.change_notice()),
            has_contexts: !searched.is_empty(),
            restorable_notice: self.contexts.restorable_notice(),
        };
        Err(CitationError::AnswerRefused(refusal).into())
    }

    /// The verdict of the latest such file that holds the quote.
    fn in_shown_files(&self, claim: &Claim, task: &Task) -> Option<Located> {
        // As it was shown: nothing extracted, and no escape codes.
        let options = LoadOptions { format: Format::Code, ..LoadOptions::default() };
        self.recently_shown_files.latest_first().into_iter().find_map(|path| {
            let loaded = self.loader.read(Input::Path(Path::new(&path)), &options, None, task).ok()?;
            if self.contexts.get(&path).is_ok_and(|other| !other.snapshot().is_reloaded_by(&loaded.snapshot)) {
                return None;
            }
            match claim.check(Kind::Manual, &loaded.snapshot, &|| task.is_cancelled()).ok()? {
                Verdict::Found(item) => Some(Ok((Holder::ShownFile(path, Box::new(loaded)), item))),
                Verdict::Elsewhere(item) => Some(Err(claim.mismatch(Some(&item)))),
                Verdict::Absent => None,
            }
        })
    }
}

fn in_contexts(claim: &Claim, contexts: &[Arc<Context>], task: &Task) -> Result<Located, Error> {
    let mut elsewhere = None;
    for context in contexts {
        match claim.check(Kind::Manual, &context.snapshot(), &|| task.is_cancelled())? {
            Verdict::Found(item) => return Ok(Ok((Holder::Context(context.clone()), item))),
            Verdict::Elsewhere(item) => elsewhere = elsewhere.or(Some(item)),
            Verdict::Absent => {}
        }
    }
    Ok(Err(claim.mismatch(elsewhere.as_ref())))
}

impl fmt::Display for RefusedAnswer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for mismatch in &self.mismatches {
            writeln!(out, "{mismatch}")?;
        }
        if let Some(notice) = &self.change_notice {
            writeln!(out, "{notice}")?;
        }
        if !self.has_contexts {
            writeln!(out, "No context is loaded. Load the data that you quote.")?;
        }
        if let Some(notice) = &self.restorable_notice {
            writeln!(out, "{notice} Name one as context_id to search it.")?;
        }
        write!(out, "Nothing was recorded. Correct or drop these citations, and call finalize again.")
    }
}
