//! Asking other models: backends, retries, fan-out, the cache and the budget.
//!
//! [`Client::ask`] takes a [`Batch`] of prompts to one [`Backend`] and gives a result for each, in order.
//! [`Client::converse`] gives the next message of a conversation.
//! Every request that is sent was first reserved from the [`budget::Budget`]. An answer is whole and checked,
//! or it is an error; and a good answer is never paid for twice.
//! A cancel returns at once, and the sub-queries in flight go on into the cache.

mod api;
mod backend;
pub mod budget;
mod cache;
mod call;
mod check;
mod cli;
mod fanout;
mod fault;
mod function;
mod integers;
mod journal;
mod meter;
mod pace;
mod reasoning;
mod refusal;
mod request;
mod secrets;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use api::Api;
pub use backend::{BYTES_PER_TOKEN, Backend, Completion, Message, Prompt, Share, Usage};
use cache::Cache;
pub use call::Account;
pub use check::{Checks, RegexCheck, Schema};
use cli::Cli;
pub use fanout::{Answer, Batch, Failed, Question};
pub use fault::{FaultKind, TurnError};
pub use function::{Function, FunctionBackend};
use journal::Journal;
pub use meter::{Meter, Reading};
use pace::Pace;
use parking_lot::Mutex;
pub use refusal::Refusal;
use request::InFlight;

use crate::config::values::Backend as Choice;
use crate::config::{ModelSettings, Provider};

/// The order in which `auto` tries the backends.
const AUTO_ORDER: [Choice; 5] = [Choice::Codex, Choice::Gemini, Choice::Claude, Choice::Api, Choice::Aider];

/// What outlasts a batch: the cache, the connections and each backend's pace.
#[derive(Default)]
pub struct Client {
    cache: Arc<Cache>,
    in_flight: InFlight,
    /// Kept, for its open connections and for what it has learnt about the endpoint.
    api: Mutex<Option<Arc<Api>>>,
    paces: Mutex<HashMap<String, Arc<Pace>>>,
    /// The destinations that a reply has already named.
    announced: Mutex<HashSet<String>>,
}

impl Client {
    /// Also writes good answers to this file, and knows those in the files beside it that are young enough.
    pub fn keep_answers(&self, journal: Option<(PathBuf, Duration)>) {
        *self.cache.journal.lock() = journal.map(|(path, lifetime)| Journal::new(path, lifetime));
    }

    /// Waits for the requests in flight, if their answers would outlast this process.
    pub async fn finish_requests(&self) {
        let has_journal = self.cache.journal.lock().is_some();
        if has_journal {
            self.in_flight.finished().await;
        }
    }

    /// For a process that will end without dropping this.
    pub fn stop_requests(&self) {
        self.in_flight.stop();
    }

    /// Why the latest answer is not on disk.
    pub fn journal_failure(&self) -> Option<io::ErrorKind> {
        self.cache.journal.lock().as_ref()?.failure
    }

    /// The backend of the loop, and so of its sub-queries.
    pub fn provider(&self, provider: &Provider, settings: &ModelSettings) -> Result<Arc<dyn Backend>, Refusal> {
        match provider {
            Provider::Http(endpoint) => Ok(Arc::new(Api::new(Some(endpoint))?)),
            // Not the kept one: a program that forks or changes its variables needs a new connection.
            Provider::Backend(Choice::Api) => Ok(Arc::new(Api::new(settings.api.as_ref())?)),
            Provider::Backend(choice) => self.backend(*choice, settings),
        }
    }

    /// The backend for `choice`. There is no falling over to another when it fails.
    pub fn backend(&self, choice: Choice, settings: &ModelSettings) -> Result<Arc<dyn Backend>, Refusal> {
        match resolve(choice, settings) {
            Choice::Auto => Err(Refusal::NoBackend),
            Choice::Api => Ok(self.kept_api(settings)?),
            program => Ok(Arc::new(Cli::new(program, settings)?)),
        }
    }

    fn kept_api(&self, settings: &ModelSettings) -> Result<Arc<Api>, Refusal> {
        let mut kept = self.api.lock();
        if let Some(api) = &*kept {
            return Ok(api.clone());
        }
        let api = Arc::new(Api::new(settings.api.as_ref())?);
        *kept = Some(api.clone());
        Ok(api)
    }

    fn pace_of(&self, backend: Choice, settings: &ModelSettings) -> Arc<Pace> {
        let new_pace = || Arc::new(Pace::new(settings.concurrency(backend)));
        self.paces.lock().entry(backend.to_string()).or_insert_with(new_pace).clone()
    }
}

/// What `auto` stands for, which is `Auto` again if nothing is set up. Other choices stay.
pub fn resolve(choice: Choice, settings: &ModelSettings) -> Choice {
    let api = settings.api.as_ref();
    if choice != Choice::Auto {
        return choice;
    }
    if api.is_some_and(|api| api.is_named) {
        return Choice::Api;
    }
    let is_available = |choice: &Choice| match choice {
        Choice::Api => api.is_some_and(|api| api.key.is_some()),
        program => settings.env.program(&program.to_string()).is_some(),
    };
    AUTO_ORDER.into_iter().find(is_available).unwrap_or_default()
}
