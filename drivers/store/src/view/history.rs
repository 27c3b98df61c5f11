//! A cluster's history, which is read from the database and not from memory.
//!
//! A key or prefix that cannot be stored has no history. It is never sent, because the database would refuse it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::held::holding;
use super::{Freshness, View};
use crate::database::timestamp;
use crate::transaction::is_storable;
use crate::{Entry, Error, Revision, Version};

/// Every running replica has polled twice within this time.
const REPLICAS_CATCH_UP: Duration = Duration::from_secs(1);

/// Bodies are read in batches of up to this size. A larger one is read alone, and counts against its reader's share.
const BATCH_BYTES: usize = 256 << 10;

/// Reads the bodies of versions, a few at a time. From [`View::bodies`].
pub struct Bodies {
    view: View,
    unread: VecDeque<Version>,
    read: VecDeque<(Version, Arc<Entry>)>,
}

impl Bodies {
    /// The next version, with the entry that it wrote. For a delete, that holds the last body. A version that has
    /// left the history since it was listed is passed over.
    ///
    /// This may wait for memory, so first drop every large entry that was read before.
    pub async fn next(&mut self) -> Result<Option<(Version, Arc<Entry>)>, Error> {
        while self.read.is_empty() && !self.unread.is_empty() {
            self.read_batch().await?;
        }
        Ok(self.read.pop_front())
    }

    async fn read_batch(&mut self) -> Result<(), Error> {
        let mut revisions = Vec::new();
        let mut bytes = 0;
        for version in &self.unread {
            if !revisions.is_empty() && bytes + version.bytes > BATCH_BYTES {
                break;
            }
            revisions.push(version.revision);
            bytes += version.bytes;
        }
        let room = if bytes > BATCH_BYTES { bcs_limits::reserve_transit(bytes).await? } else { None };
        let room = room.map(Arc::new);

        let entries = self.view.replica().database.entries(self.view.id().uid, &revisions).await?;
        let mut entries: HashMap<_, _> = entries.into_iter().map(|entry| (entry.revision, entry)).collect();
        for version in self.unread.drain(..revisions.len()) {
            // The keys are compared because a restore may have come between the list and this read.
            if let Some(entry) = entries.remove(&version.revision).filter(|entry| entry.key == version.key) {
                self.read.push_back((version, holding(entry, room.as_ref())));
            }
        }
        Ok(())
    }
}

impl View {
    /// A reader of these versions' bodies, in the same order.
    pub fn bodies(&self, versions: impl IntoIterator<Item = Version>) -> Bodies {
        Bodies { view: self.clone(), unread: versions.into_iter().collect(), read: VecDeque::new() }
    }

    /// A key's retained versions, oldest first.
    pub async fn history(&self, key: &str) -> Result<Vec<Version>, Error> {
        if !is_storable(key) {
            return Ok(Vec::new());
        }
        let replica = self.replica();
        replica.database.history(self.id().uid, key, replica.options.retention).await
    }

    /// The latest `most` retained deletions of keys under `prefix` that have not been written since, oldest first.
    pub async fn deleted(&self, prefix: &str, most: u32) -> Result<Vec<Version>, Error> {
        if !is_storable(prefix) {
            return Ok(Vec::new());
        }
        self.replica().database.deleted(self.id().uid, prefix, most).await
    }

    /// The first `most` retained deletions of keys under `prefix` that follow a revision, oldest first.
    pub async fn deleted_after(
        &self,
        prefix: &str,
        after: Revision,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        if !is_storable(prefix) {
            return Ok(Vec::new());
        }
        self.replica().database.deleted_after(self.id().uid, prefix, after, most).await
    }

    /// The same deletions as [`Self::deleted_after`], by key and then by age, from the one that follows `previous`.
    /// Use this to read them all: in the order of their revisions, each page has to sort all the others again.
    pub async fn deleted_by_key(
        &self,
        prefix: &str,
        after: Revision,
        previous: Option<&Version>,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        if !is_storable(prefix) {
            return Ok(Vec::new());
        }
        let place = previous.map_or((prefix, 0), |previous| (&previous.key, previous.revision));
        self.replica().database.deleted_by_key(self.id().uid, prefix, after, place, most).await
    }

    /// The first `most` retained versions that one cascade wrote under a prefix after a revision.
    pub async fn cascade(
        &self,
        id: Uuid,
        prefix: &str,
        after: Revision,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        if !is_storable(prefix) {
            return Ok(Vec::new());
        }
        self.replica().database.cascade(self.id().uid, id, prefix, after, most).await
    }

    /// When a change was made, if the log still has it. It has every change that a live entry comes from.
    pub async fn written_at(&self, revision: Revision) -> Result<Option<Timestamp>, Error> {
        self.replica().database.written_at(self.id().uid, revision).await?.map(timestamp).transpose()
    }

    /// Whether a caller whose right began at `time` may be served from `revision`. That is so if the change after
    /// `revision` was made no earlier than `time`, or has not been made yet.
    pub async fn may_serve_since(&self, revision: Revision, time: Timestamp) -> Result<bool, Error> {
        // If `time` is long ago, compaction has expired every revision from before it, so no query is needed.
        let options = &self.replica().options;
        if let Some(interval) = options.compaction_interval {
            let compacted_within = options.retention.changes.saturating_add(interval).saturating_mul(2);
            let age = Duration::try_from(Timestamp::now().duration_since(time));
            if age.is_ok_and(|age| age > compacted_within) {
                return Ok(true);
            }
        }
        let replaced = self.written_at(revision.saturating_add(1)).await?;
        Ok(replaced.is_none_or(|replaced| replaced >= time))
    }

    /// Removes for good every body that a key held before its present one, and returns how many there were.
    /// A dry run only counts them.
    ///
    /// A watch or a snapshot from before the key's last change would need them, so the cluster's floor rises to
    /// that change, as it would in compaction. Watchers that have passed it notice nothing.
    pub async fn erase(&self, key: &str, dry_run: bool) -> Result<u64, Error> {
        if !is_storable(key) {
            return Ok(0);
        }
        let database = &self.replica().database;
        let Some(last) = database.last_change(self.id().uid, key).await? else { return Ok(0) };
        if dry_run || last.replaced == 0 {
            return Ok(last.replaced);
        }

        // A replica that is below the floor must reload the cluster, which ends its watches. So wait until the
        // other replicas have had time to read the change, and bring this one up to date.
        if database.is_shared() {
            let age_micros = database.now().await? - last.written_at;
            let age = Duration::from_micros(age_micros.try_into().unwrap_or(0));
            tokio::time::sleep(REPLICAS_CATCH_UP.saturating_sub(age)).await;
        }
        self.snapshot(Freshness::Latest).await?;

        // Other replicas learn of the new floor from their next barrier or poll.
        database.raise_floor(self.id().uid, last.revision).await?;
        self.state().write().raise_floor(last.revision);
        let erased = database.erase(self.id().uid, key, last.revision).await?;
        self.recount_in_background();
        Ok(erased)
    }

    /// Takes the deletion at a revision out of the history. Watches still get it.
    pub async fn forget_deletion(&self, revision: Revision) -> Result<(), Error> {
        self.replica().database.forget_deletion(self.id().uid, revision).await
    }
}
