//! Turns at a key that many want to write.
//!
//! Each update of a key depends on the one before it, so with one commit for each they could go no faster than the
//! database flushes. Instead, the writers that are queued for a key form a *group*. Each computes its update on top of
//! the previous one's, adds it to the group, and goes to the back of the queue. The first to come round again commits
//! the whole group, in which every update has a revision of its own.

use std::sync::Arc;

use tokio::sync::{OwnedMutexGuard, oneshot};

use super::View;
use super::locks::Locked;
use super::writer::Reply;
use crate::{Error, Revision, Transaction};

/// A group is committed at once when it has this many updates or bytes.
const MOST_UPDATES: usize = 128;
const MOST_BYTES: usize = 1 << 20;

/// Updates of one key that have not been sent to the database yet.
pub(super) struct Group {
    transaction: Transaction,
    replies: Vec<Reply<Revision>>,
}

/// A lock on a key, from [`View::turn`].
///
/// It only saves retries among this replica's writers. A commit is safe without it, and can still conflict with it.
/// Either [`begin`](Self::begin) an update and [`commit_in_group`](Self::commit_in_group), or else
/// [`flush`](Self::flush) and then commit as usual.
pub struct Turn {
    view: View,
    guard: OwnedMutexGuard<Locked<Group>>,
}

impl Turn {
    pub(super) fn new(view: View, guard: OwnedMutexGuard<Locked<Group>>) -> Self {
        Self { view, guard }
    }

    /// Starts a transaction that sees the updates in the group. Those may never commit, and their revisions are
    /// provisional, so nothing that it reads may be in an answer before the group has committed.
    pub fn begin(&self, user: &str) -> Transaction {
        match &self.guard.left {
            Some(group) => group.transaction.successor(user),
            None => Transaction::new(self.view.current(), user),
        }
    }

    /// Commits a transaction from [`Self::begin`] together with the rest of its group, and returns its revision.
    /// It must [only update](Transaction::only_updates) this turn's key.
    pub async fn commit_in_group(mut self, mut transaction: Transaction) -> Result<Revision, Error> {
        transaction.finish()?;
        let (reply, mut answer) = oneshot::channel();
        let start = || Group { transaction: transaction.successor(""), replies: Vec::new() };
        let group = self.guard.left.get_or_insert_with(start);
        group.transaction.append(transaction);
        group.replies.push(reply);
        if group.replies.len() >= MOST_UPDATES || group.transaction.bytes() >= MOST_BYTES {
            self.flush().await;
        }

        // Every member queues again, so that the group is committed whichever of their callers leave.
        let Self { view, guard } = self;
        let mutex = OwnedMutexGuard::mutex(&guard).clone();
        drop(guard);
        let outcome = tokio::select! {
            biased;
            outcome = &mut answer => outcome,
            guard = mutex.lock_owned() => {
                if answer.is_empty() {
                    Self { view, guard }.flush().await;
                }
                answer.await
            }
        };
        outcome.map_err(|gone| Error::OutcomeUnknown(Arc::new(gone)))?
    }

    /// Commits the group, if there is one. Its members get the outcome.
    pub async fn flush(&mut self) {
        if let Some(Group { transaction, replies }) = self.guard.left.take() {
            let _ = self.view.queue_commit(transaction, replies).await;
        }
    }
}
