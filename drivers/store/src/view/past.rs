//! A cluster as it was at any revision that its history reaches.
//!
//! Below the floor the log has gaps, so the changes since cannot simply be undone. Each key that has changed since is
//! looked up instead. The numbers of its versions on either side of the revision show whether any is missing.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bcs_limits::Account;

use super::held::holding;
use super::{Freshness, View};
use crate::transaction::is_storable;
use crate::{Error, Operation, Revision, Snapshot, Version};

const KEYS_PER_QUERY: usize = 500;
const DELETIONS_PER_QUERY: u32 = 20_000;
const BYTES_PER_QUERY: usize = 2 << 20;

/// A snapshot of which some keys have been taken back to an earlier revision. The others are as they are now.
pub struct Past {
    snapshot: Snapshot,
    lacks: Vec<(Arc<str>, Lack)>,
}

/// What the history no longer has of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// Minor versions from around that time are gone. The snapshot has the last version before them.
    MinorVersions,
    /// It has no version that old. The snapshot lacks the key, which may have existed.
    Everything,
}

impl Past {
    /// The entries.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The keys whose entries may not be those of that time.
    pub fn lacks(&self) -> &[(Arc<str>, Lack)] {
        &self.lacks
    }
}

impl View {
    /// The start of the past at a revision. Call [`View::take_back`] for all keys that will be read.
    pub async fn past(&self, revision: Revision) -> Result<Past, Error> {
        let mut snapshot = self.snapshot(Freshness::Latest).await?;
        snapshot.rewind(revision, Vec::new());
        Ok(Past { snapshot, lacks: Vec::new() })
    }

    /// Gives the wanted keys under a prefix the entries that they had then. They must be keys with a history.
    pub async fn take_back(
        &self,
        past: &mut Past,
        prefix: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let revision = past.snapshot.revision();
        let changed = self.changed_since(&past.snapshot, prefix, is_wanted).await?;
        let places = Vec::from_iter(changed.into_iter().map(|key| (key, revision)));

        // Choose each key's version, and take out the present ones.
        let mut chosen = Vec::new();
        for places in places.chunks(KEYS_PER_QUERY) {
            let around = self.versions_around(places).await?;
            for ((key, _), (before, after)) in places.iter().zip(around) {
                if let Some(lack) = self.lack(revision, before.as_ref(), after.as_ref()).await? {
                    past.lacks.push((key.clone(), lack));
                }
                if let Some(before) = before.filter(|before| before.operation != Operation::Delete) {
                    chosen.push((before.key, before.revision, before.bytes));
                }
            }
            past.snapshot.rewind(revision, places.iter().map(|(key, _)| (key.clone(), None)).collect());
        }

        // Read the chosen versions, which count against the caller for as long as they are in use.
        let bytes: usize = chosen.iter().map(|(_, _, bytes)| bytes).sum();
        if Account::current()
            .is_some_and(|account| bytes as u64 > account.capacity.transit.usage().capacity / 2)
        {
            return Err(Error::TooLarge(bytes >> 20));
        }
        let room = bcs_limits::reserve_transit(bytes).await?.map(Arc::new);
        chosen.sort_unstable_by_key(|(_, revision, _)| *revision);
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        for (index, (_, written_at, bytes)) in chosen.iter().enumerate() {
            batch.push(*written_at);
            batch_bytes += bytes;
            if batch_bytes >= BYTES_PER_QUERY || index + 1 == chosen.len() {
                for entry in self.replica().database.entries(self.id().uid, &batch).await? {
                    past.snapshot.insert(holding(entry, room.as_ref()));
                }
                batch.clear();
                batch_bytes = 0;
            }
        }

        // Compaction may have removed a version since it was chosen.
        for (key, _, _) in chosen {
            if past.snapshot.get(&key).is_none() {
                past.lacks.push((key, Lack::Everything));
            }
        }
        Ok(())
    }

    /// The keys that have been written or deleted since the snapshot's revision.
    async fn changed_since(
        &self,
        snapshot: &Snapshot,
        prefix: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<BTreeSet<Arc<str>>, Error> {
        let mut changed = BTreeSet::new();
        for entry in snapshot.range(prefix, None) {
            bcs_limits::pace().await?;
            if entry.revision > snapshot.revision() && is_wanted(&entry.key) {
                changed.insert(entry.key.clone());
            }
        }
        let mut previous = None;
        loop {
            let deletions = self
                .deleted_by_key(prefix, snapshot.revision(), previous.as_ref(), DELETIONS_PER_QUERY)
                .await?;
            let is_last_page = deletions.len() < DELETIONS_PER_QUERY as usize;
            previous = deletions.last().cloned();
            changed.extend(deletions.into_iter().map(|deletion| deletion.key).filter(|key| is_wanted(key)));
            if is_last_page {
                return Ok(changed);
            }
        }
    }

    /// For each key, which must come only once, its last change up to the given revision and its first after it.
    pub async fn versions_around(
        &self,
        places: &[(Arc<str>, Revision)],
    ) -> Result<Vec<(Option<Version>, Option<Version>)>, Error> {
        let mut around = Vec::with_capacity(places.len());
        for places in places.chunks(KEYS_PER_QUERY) {
            let storable = Vec::from_iter(places.iter().filter(|(key, _)| is_storable(key)).cloned());
            let mut by_key = HashMap::<_, Vec<Version>>::new();
            for version in self.replica().database.rows_around(self.id().uid, &storable).await? {
                by_key.entry(version.key.clone()).or_default().push(version);
            }
            for (key, revision) in places {
                let mut found = by_key.remove(key).unwrap_or_default();
                let before = found.extract_if(.., |version| version.revision <= *revision).next();
                around.push((before, found.pop()));
            }
        }
        Ok(around)
    }

    /// What is missing between a key's last change up to a revision and its first after it.
    async fn lack(
        &self,
        revision: Revision,
        before: Option<&Version>,
        after: Option<&Version>,
    ) -> Result<Option<Lack>, Error> {
        let Some(after) = after else { return Ok(None) };
        Ok(match before {
            Some(before) if before.number + 1 == after.number || before.revision == revision => None,
            Some(_) => Some(Lack::MinorVersions),
            None if after.operation != Operation::Create => Some(Lack::Everything),
            None if after.number == 1 => None,
            // The key existed before. That was long ago, unless the limit on versions has pushed it out.
            None => {
                let kept = self.history(&after.key).await?.len();
                let is_full =
                    self.replica().options.retention.versions.is_some_and(|most| kept >= most as usize);
                if is_full { Some(Lack::Everything) } else { None }
            }
        })
    }
}
