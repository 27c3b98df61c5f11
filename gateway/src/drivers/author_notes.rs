//! Tells a cluster's recorder who made a write through the gateway.
//!
//! The recorder sees only the change, and may run on another replica. So the replica that forwards a write leaves a
//! note in the log of heartbeats, which every replica has in memory. The recorder takes it once it has seen the change.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use bcs_mesos::Trace;
use bcs_model::gateway::{ChangesetId, ChangesetLabel};
use bcs_store::{Class, Entry, Error, Freshness, Keep, Transaction, View};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::OWN_NAME;

const PREFIX: &str = "authors/";
const CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };

/// While a cluster's recorder is stuck, its further writes go by their field managers.
const MOST_NOTES: u64 = 50_000;
/// A write has been made when its note is left, so the database must not hold up its answer for long.
const LONGEST_WAIT_TO_LEAVE: Duration = Duration::from_secs(1);
/// A note that is older than this is waiting for a recorder that is not at work.
const LONGEST_WAIT_TO_BE_TAKEN: SignedDuration = SignedDuration::from_secs(5);
const ATTEMPTS: usize = 60;
const RETRY_PAUSE: Duration = Duration::from_secs(5);
const POLL_PAUSE: Duration = Duration::from_millis(10);

/// One cluster's notes.
#[derive(Clone)]
pub(crate) struct AuthorNotes {
    view: View,
    prefix: String,
}

/// Says who made one request's changes to one kind.
#[derive(Serialize, Deserialize)]
pub(crate) struct AuthorNote {
    pub(crate) time: Timestamp,
    pub(crate) user: String,
    pub(crate) label: Option<ChangesetLabel>,
    pub(crate) group: String,
    pub(crate) plural: String,
    pub(crate) writes: Vec<NotedWrite>,
    /// Whether the request deleted a namespace in which the gateway had just found nothing that the record lacks.
    pub(crate) was_fully_recorded: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NotedWrite {
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) change: NotedChange,
    /// What the record keeps if it gets no version for this write.
    pub(crate) trace: Trace,
}

/// How the recorder knows the change among the object's others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum NotedChange {
    /// It gave the object this `resourceVersion`.
    To(u64),
    /// It is the first after this `resourceVersion` that removes the object or begins to.
    DeletionAfter(u64),
    /// It cannot be told from the others, so the record gets only its trace.
    Unknown,
}

impl AuthorNotes {
    pub(super) fn new(heartbeats: View, cluster: Uuid) -> Self {
        Self { view: heartbeats, prefix: format!("{PREFIX}{cluster}/") }
    }

    /// Tells whether the note is stored. If the database does not take it at once, it is tried again in the background.
    pub(super) async fn leave(&self, note: &AuthorNote) -> bool {
        if self.view.current().count(&self.prefix) >= MOST_NOTES {
            return false;
        }
        // The keys are in the order of their times.
        let key = format!("{}{:020}-{}", self.prefix, note.time.as_microsecond(), Uuid::new_v4());
        let body = Bytes::from(serde_json::json!(note).to_string());
        let view = self.view.clone();
        let storing = tokio::spawn(async move {
            for _ in 0..ATTEMPTS {
                let mut transaction = Transaction::new(view.current(), OWN_NAME);
                transaction.put(&key, body.clone(), CLASS);
                if view.commit(transaction).await.is_ok() {
                    return true;
                }
                sleep(RETRY_PAUSE).await;
            }
            tracing::warn!("cannot tell the recorder who made a write");
            false
        });
        matches!(timeout(LONGEST_WAIT_TO_LEAVE, storing).await, Ok(Ok(true)))
    }

    /// The notes after a key that this replica has in memory, oldest first. One that cannot be read comes as `None`.
    pub(crate) fn waiting(&self, after: Option<&str>, most: usize) -> Vec<(Arc<Entry>, Option<AuthorNote>)> {
        let read = |entry: &Arc<Entry>| (entry.clone(), serde_json::from_slice(&entry.body).ok());
        self.view.current().range(&self.prefix, after).take(most).map(read).collect()
    }

    /// Whether the record still lacks a write of this changeset.
    pub(crate) fn are_waiting_for(&self, id: ChangesetId) -> bool {
        let field = format!(r#""id":"{id}""#);
        let finder = memchr::memmem::Finder::new(&field);
        self.view.current().range(&self.prefix, None).any(|entry| finder.find(&entry.body).is_some())
    }

    pub(crate) async fn remove(&self, notes: &[Arc<Entry>]) -> Result<(), Error> {
        remove(&self.view, notes).await
    }

    /// Removes the notes of all clusters but these.
    pub(crate) async fn remove_all_but(
        heartbeats: &View,
        is_recorded: impl Fn(Uuid) -> bool,
    ) -> Result<(), Error> {
        let is_stray = |entry: &&Arc<Entry>| {
            let cluster = entry.key[PREFIX.len()..].split('/').next().and_then(|uid| uid.parse().ok());
            !cluster.is_some_and(&is_recorded)
        };
        let strays = Vec::from_iter(heartbeats.current().range(PREFIX, None).filter(is_stray).cloned());
        remove(heartbeats, &strays).await
    }

    /// Waits until the recorder has taken the notes that have just been left, on any replica.
    pub(super) async fn until_taken(&self) {
        let Ok(snapshot) = self.view.snapshot(Freshness::Latest).await else { return };
        let recent =
            format!("{}{:020}", self.prefix, (Timestamp::now() - LONGEST_WAIT_TO_BE_TAKEN).as_microsecond());
        let mut awaited =
            Vec::from_iter(snapshot.range(&self.prefix, Some(&recent)).map(|entry| entry.key.clone()));
        let taken = async {
            while !awaited.is_empty() {
                sleep(POLL_PAUSE).await;
                let current = self.view.current();
                awaited.retain(|key| current.get(key).is_some());
            }
        };
        let _ = timeout(LONGEST_WAIT_TO_BE_TAKEN.unsigned_abs(), taken).await;
    }
}

async fn remove(view: &View, notes: &[Arc<Entry>]) -> Result<(), Error> {
    if notes.is_empty() {
        return Ok(());
    }
    let mut transaction = Transaction::new(view.current(), OWN_NAME);
    for note in notes {
        transaction.delete(&note.key, Bytes::new(), CLASS);
    }
    view.commit(transaction).await.map(drop)
}
