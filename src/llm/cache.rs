//! Good answers, under a hash of the whole request.
//!
//! The [`Cache`] holds each under its [`Key`]. Whoever asks a question first takes a [`Claim`] on its key, so that
//! it is paid for once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use tokio::sync::OwnedMutexGuard;

use super::journal::{Journal, RequestLock};

const LOCK_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; SHA256_OUTPUT_LEN]);

impl Key {
    pub fn of(parts: &[Option<&str>]) -> Self {
        let mut hash = Context::new(&SHA256);
        for part in parts {
            // With the lengths, no two lists of parts give the same bytes.
            hash.update(&part.map_or(u64::MAX, |part| part.len() as u64).to_le_bytes());
            hash.update(part.unwrap_or_default().as_bytes());
        }
        let mut key = [0; SHA256_OUTPUT_LEN];
        key.copy_from_slice(hash.finish().as_ref());
        Self(key)
    }

    /// Where a reply is kept that came after a cancel, when no one was there to check it.
    fn unchecked(self) -> Self {
        Self(self.0.map(|byte| !byte))
    }
}

#[derive(Default)]
pub struct Cache {
    answers: Mutex<HashMap<Key, Arc<str>>>,
    pub journal: Mutex<Option<Journal>>,
    turns: Mutex<HashMap<Key, Arc<tokio::sync::Mutex<()>>>>,
}

impl Cache {
    /// Takes in what other servers have paid for.
    pub fn refresh(&self) {
        let mut answers = self.answers.lock();
        if let Some(journal) = self.journal.lock().as_mut() {
            answers.extend(journal.unread());
        }
    }

    /// Whether a reply is here, or is being asked for.
    pub fn expects(&self, key: Key) -> bool {
        let is_claimed = self.turns.lock().get(&key).is_some_and(|turn| turn.try_lock().is_err());
        let answers = self.answers.lock();
        is_claimed || answers.contains_key(&key) || answers.contains_key(&key.unchecked())
    }

    fn put(&self, key: Key, answer: Arc<str>) {
        let mut answers = self.answers.lock();
        if let Some(journal) = self.journal.lock().as_mut() {
            journal.failure = journal.add(key, &answer).err().map(|error| error.kind());
            if let Some(kind) = journal.failure {
                tracing::warn!(?kind, "an answer could not be written to disk");
            }
        }
        answers.insert(key, answer);
    }

    /// Waits while the same request is under way, so that equal questions and retries share one answer.
    pub async fn claim(self: &Arc<Self>, key: Key) -> Claim {
        let turn = self.turns.lock().entry(key).or_default().clone();
        let mut claim = self.claim_at_once(key);
        claim.has_waited = turn.try_lock().is_err();
        claim.turn = Some(turn.lock_owned().await);
        claim
    }

    /// For a request that is sent whatever the cache holds.
    pub fn claim_at_once(self: &Arc<Self>, key: Key) -> Claim {
        Claim {
            cache: self.clone(),
            key,
            has_waited: false,
            unchecked_reply: Mutex::default(),
            lock: Mutex::default(),
            turn: None,
        }
    }

    pub fn forget_idle_turns(&self) {
        self.turns.lock().retain(|_, turn| Arc::strong_count(turn) > 1);
    }
}

/// The right to ask one question. The asker shares it with the request in flight, so it lasts until both have ended.
pub struct Claim {
    cache: Arc<Cache>,
    key: Key,
    pub has_waited: bool,
    /// It goes into the cache if the claim ends before the asker has judged it.
    unchecked_reply: Mutex<Option<Arc<str>>>,
    /// Keeps out other servers. It belongs to the whole process, so it must be dropped before `turn`.
    lock: Mutex<Option<RequestLock>>,
    /// Keeps out the other askers of this server.
    turn: Option<OwnedMutexGuard<()>>,
}

impl Claim {
    pub fn cached_answer(&self) -> Option<Arc<str>> {
        self.cache.answers.lock().get(&self.key).cloned()
    }

    /// A reply that an asker who was cancelled has paid for.
    pub fn abandoned_reply(&self) -> Option<Arc<str>> {
        self.cache.answers.lock().get(&self.key.unchecked()).cloned()
    }

    pub fn set_unchecked_reply(&self, reply: Option<&str>) {
        *self.unchecked_reply.lock() = reply.map(Arc::from);
    }

    /// Forgets the replies that have not been judged, and keeps the answer if there is one.
    pub fn settle(&self, answer: Option<&Arc<str>>) {
        self.set_unchecked_reply(None);
        self.cache.answers.lock().remove(&self.key.unchecked());
        if let Some(answer) = answer {
            self.cache.put(self.key, answer.clone());
        }
    }

    /// False while another server has the same request in flight.
    pub fn try_lock(&self) -> bool {
        let mut journal = self.cache.journal.lock();
        // Without a journal that works, there is no answer of another server to wait for.
        let Some(Ok(lock)) = journal.as_mut().map(|journal| journal.try_lock(self.key)) else { return true };
        let is_locked = lock.is_some();
        *self.lock.lock() = lock;
        is_locked
    }

    pub async fn lock(&self) {
        while !self.try_lock() {
            tokio::time::sleep(LOCK_POLL).await;
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(reply) = self.unchecked_reply.get_mut().take() {
            self.cache.put(self.key.unchecked(), reply);
        }
    }
}
