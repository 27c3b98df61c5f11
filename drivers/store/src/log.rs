//! Reads of a cluster's log that do not load the cluster into memory.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use crate::database::timestamp;
use crate::view::Replica;
use crate::{Author, Entry, Error, Revision, Version};

/// One cluster's log in the database, from [`crate::Store::log`]. That of a cluster that was never used is empty.
#[derive(Clone)]
pub struct Log {
    pub(crate) replica: Arc<Replica>,
    pub(crate) cluster: Uuid,
}

/// A stretch of a log, from [`Log::changes_before`].
pub struct Scanned {
    /// Its versions, newest first. The last is where the stretch ends, and may be one that was not asked for.
    pub versions: Vec<Version>,
    /// Whether the log may go on before it.
    pub has_more: bool,
}

/// Where a time lies in a log.
#[derive(Clone, Copy, Debug)]
pub struct TimeInLog {
    /// The revision of the last change that the log has from that time or before, or 0 if it has none.
    pub revision: Revision,
    /// Whether the history reaches back to that time.
    pub is_kept: bool,
}

impl Log {
    /// The time by the clock that stamps the changes.
    pub async fn now(&self) -> Result<Timestamp, Error> {
        timestamp(self.replica.database.now().await?)
    }

    /// How long a version stays in the history after it was replaced.
    pub fn retention(&self) -> std::time::Duration {
        self.replica.options.retention.history
    }

    /// Finds a time in the log.
    pub async fn locate(&self, time: Timestamp) -> Result<TimeInLog, Error> {
        let found = self.replica.database.locate(self.cluster, time.as_microsecond()).await?;
        let mut is_kept = found.revision >= found.expired;
        // The row at `expired` may be gone itself. Every row up to it was then written before the retention began.
        if !is_kept && found.next.is_none_or(|next| next > found.expired) {
            is_kept = self.now().await?.checked_sub(self.retention()).is_ok_and(|start| time >= start);
        }
        Ok(TimeInLog { revision: found.revision.cast_unsigned(), is_kept: is_kept && found.revision > 0 })
    }

    /// Looks at the `most` changes before a revision, and returns those that are history and not of the baseline.
    pub async fn changes_before(
        &self,
        before: Revision,
        most: u32,
        with_minor: bool,
    ) -> Result<Scanned, Error> {
        let (versions, has_more) =
            self.replica.database.changes_before(self.cluster, before, most, with_minor).await?;
        Ok(Scanned { versions, has_more })
    }

    /// The first `most` retained versions of a changeset after a revision, oldest first.
    pub async fn changeset(&self, id: u64, after: Revision, most: u32) -> Result<Vec<Version>, Error> {
        self.replica.database.changeset(self.cluster, id, after, most).await
    }

    /// The first `length` bytes of the bodies at these revisions. Encrypted ones are left out.
    pub async fn beginnings(
        &self,
        revisions: &[Revision],
        length: u16,
    ) -> Result<HashMap<Revision, Vec<u8>>, Error> {
        Ok(self
            .replica
            .database
            .beginnings(self.cluster, revisions, length.into())
            .await?
            .into_iter()
            .collect())
    }

    /// A key's present entry, if it has one.
    pub async fn get(&self, key: &str) -> Result<Option<Entry>, Error> {
        self.replica.database.live_entry(self.cluster, key).await
    }

    /// Corrects the user, the changeset and the message of the versions at these revisions.
    pub async fn set_author(&self, revisions: &[Revision], author: &Author) -> Result<(), Error> {
        self.replica.database.set_author(self.cluster, revisions, author).await
    }
}
