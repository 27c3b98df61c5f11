//! A cluster's past, which is read from the database and not from memory.

use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

use super::{Freshness, View};
use crate::database::timestamp;
use crate::transaction::is_storable;
use crate::{Error, Revision, Version};

/// Every running replica has polled twice within this time.
const REPLICAS_CATCH_UP: Duration = Duration::from_secs(1);

impl View {
    /// A key's retained versions, oldest first.
    pub async fn history(&self, key: &str) -> Result<Vec<Version>, Error> {
        if !is_storable(key) {
            return Ok(Vec::new());
        }
        let core = self.core();
        core.database.history(self.id().uid, key, core.options.retention).await
    }

    /// The latest retained deletions of keys under `prefix` that have not been written since, oldest first.
    pub async fn deleted(&self, prefix: &str, most: u32) -> Result<Vec<Version>, Error> {
        if !is_storable(prefix) {
            return Ok(Vec::new());
        }
        self.core().database.deleted(self.id().uid, prefix, most).await
    }

    /// The first retained deletions of keys under `prefix` that follow a revision, oldest first.
    pub async fn deleted_after(
        &self,
        prefix: &str,
        after: Revision,
        most: u32,
    ) -> Result<Vec<Version>, Error> {
        if !is_storable(prefix) {
            return Ok(Vec::new());
        }
        self.core().database.deleted_after(self.id().uid, prefix, after, most).await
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
        self.core().database.cascade(self.id().uid, id, prefix, after, most).await
    }

    /// When a change was made, if the log still has it. It has every change that a live entry comes from.
    pub async fn written_at(&self, revision: Revision) -> Result<Option<Timestamp>, Error> {
        self.core().database.written_at(self.id().uid, revision).await?.map(timestamp).transpose()
    }

    /// Whether the cluster still stood at `revision` at `time`, or had yet to reach it. The answer is also yes
    /// for a time so long ago that compaction has ended the revisions before it, which saves the query.
    pub async fn may_serve_since(&self, revision: Revision, time: Timestamp) -> Result<bool, Error> {
        let options = &self.core().options;
        let compacted_within =
            options.retention.changes.saturating_add(options.compaction_interval).saturating_mul(2);
        if Duration::try_from(Timestamp::now().duration_since(time)).is_ok_and(|age| age > compacted_within) {
            return Ok(true);
        }
        let replaced = self.written_at(revision.saturating_add(1)).await?;
        Ok(replaced.is_none_or(|replaced| replaced >= time))
    }

    /// Removes for good every body that a key held before its present one, and returns how many there were.
    ///
    /// A watch or a snapshot from before the key's last change would need them, so the cluster's floor rises to
    /// that change, as it would in compaction. Watchers that have passed it notice nothing.
    pub async fn erase(&self, key: &str, dry_run: bool) -> Result<u64, Error> {
        if !is_storable(key) {
            return Ok(0);
        }
        let database = &self.core().database;
        let Some(past) = database.past_of(self.id().uid, key).await? else { return Ok(0) };
        if dry_run || past.replaced == 0 {
            return Ok(past.replaced);
        }
        // A replica that the floor passes has to load the cluster again, which ends its watches.
        if database.is_shared() {
            let age =
                Duration::from_micros((database.now().await? - past.written_at).try_into().unwrap_or(0));
            tokio::time::sleep(REPLICAS_CATCH_UP.saturating_sub(age)).await;
        }
        self.snapshot(Freshness::Latest).await?;
        database.raise_floor(self.id().uid, past.revision).await?;
        // Other replicas learn of the floor when they next pass the barrier.
        self.state().write().raise_floor(past.revision);
        database.erase(self.id().uid, key, past.revision).await
    }

    /// Takes the deletion at a revision out of the history. Watches still get it.
    pub async fn forget_deletion(&self, revision: Revision) -> Result<(), Error> {
        self.core().database.forget_deletion(self.id().uid, revision).await
    }
}
