//! The console's sessions, which all replicas share.
//!
//! Each is at `sessions/{owner}/{expiry}/{id}` in the log of heartbeats, so an owner's keys are in the order in which
//! they end. The console has encrypted the content with a key that only the browser has.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use bcs_console::SessionKey;
use bcs_model::status::{Reason, Status};
use bcs_store::{Class, Entry, Error, Freshness, Keep, Transaction, View};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::drivers::OWN_NAME;

const SESSIONS: &str = "sessions/";
const CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };
/// One more ends the owner's session that would have ended first.
const MOST_PER_OWNER: usize = 32;
/// Signing in is the only write that a viewer can cause. Each replica takes this many of one owner's in a minute.
const MOST_PER_MINUTE: usize = 60;
const READ_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Sessions {
    view: View,
    /// When each owner's minute began, and how many sessions they have added in it.
    added: Mutex<HashMap<String, (Instant, usize)>>,
}

impl Sessions {
    pub(super) fn new(view: View) -> Self {
        Self { view, added: Mutex::default() }
    }

    pub(crate) async fn add(&self, key: &SessionKey, content: Bytes) -> Result<(), Status> {
        self.count(&key.owner)?;
        self.write(|transaction| {
            let owned = transaction.range(&format!("{SESSIONS}{}/", key.owner));
            for entry in owned.iter().rev().skip(MOST_PER_OWNER - 1) {
                transaction.delete(&entry.key, Bytes::new(), CLASS);
            }
            transaction.put(&stored_key(key), content.clone(), CLASS);
            true
        })
        .await
        .map(drop)
    }

    fn count(&self, owner: &str) -> Result<(), Status> {
        let mut added = self.added.lock();
        added.retain(|_, (since, _)| since.elapsed() < Duration::from_mins(1));
        let (_, count) = added.entry(owner.to_owned()).or_insert((Instant::now(), 0));
        *count += 1;
        if *count > MOST_PER_MINUTE {
            return Err(Status::new(Reason::TooManyRequests, "you have signed in too often: wait a minute")
                .retry_after(61));
        }
        Ok(())
    }

    /// With `Freshness::Latest` it sees what any replica has written. If the database is away, what is in memory has to do.
    pub(crate) async fn get(&self, key: &SessionKey, freshness: Freshness) -> Option<Bytes> {
        if key.expires <= Timestamp::now() {
            return None;
        }
        let _ = tokio::time::timeout(READ_TIMEOUT, self.view.snapshot(freshness)).await;
        Some(self.view.current().get(&stored_key(key))?.body.clone())
    }

    /// Replaces or removes a session that still has the `old` content, and tells whether it had.
    pub(crate) async fn replace(
        &self,
        key: &SessionKey,
        old: &Bytes,
        new: Option<Bytes>,
    ) -> Result<bool, Status> {
        let key = stored_key(key);
        self.write(|transaction| {
            if transaction.get(&key).is_none_or(|entry| entry.body != old) {
                return false;
            }
            match &new {
                Some(content) => transaction.put(&key, content.clone(), CLASS),
                None => transaction.delete(&key, Bytes::new(), CLASS),
            }
            true
        })
        .await
    }

    pub(super) async fn remove_expired(&self) -> Result<(), Status> {
        let now = Timestamp::now().as_second();
        let has_expired = |entry: &Entry| {
            entry.key.split('/').nth(2).and_then(|end| end.parse().ok()).is_none_or(|end: i64| end <= now)
        };
        self.write(|transaction| {
            let snapshot = transaction.snapshot().clone();
            for entry in snapshot.range(SESSIONS, None).filter(|entry| has_expired(entry)) {
                transaction.delete(&entry.key, Bytes::new(), CLASS);
            }
            transaction.written_keys().next().is_some()
        })
        .await
        .map(drop)
    }

    /// Commits what `stage` writes, unless it returns false. After a conflict it is called again.
    async fn write(&self, stage: impl Fn(&mut Transaction) -> bool) -> Result<bool, Status> {
        let unavailable = |error: Error| {
            tracing::warn!(%error, "cannot store a session of the console");
            Status::new(Reason::ServiceUnavailable, "the database is unavailable: try again")
        };
        loop {
            let mut transaction =
                Transaction::new(self.view.snapshot(Freshness::Latest).await.map_err(unavailable)?, OWN_NAME);
            if !stage(&mut transaction) {
                return Ok(false);
            }
            match self.view.commit(transaction).await {
                Err(Error::Conflict) => {}
                outcome => return outcome.map(|_| true).map_err(unavailable),
            }
        }
    }
}

fn stored_key(SessionKey { owner, expires, id }: &SessionKey) -> String {
    format!("{SESSIONS}{owner}/{:012}/{id}", expires.as_second())
}
