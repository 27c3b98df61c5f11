//! Changes that have left the window, for the watchers that are further behind.
//!
//! After a rolling restart, thousands of watchers resume from about the same revision, and most of them want few of
//! the changes since. So they share an index of which key each change wrote. A watcher finds its own changes there,
//! and reads only those from the database, unless another watcher has just read them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::View;
use super::held::holding;
use crate::database::{LoggedKey, MOST_REPLAYED_BYTES, Probe};
use crate::{Change, Error, Revision};

/// A page of the index covers this many revisions, and begins after a multiple of it.
const PAGE_REVISIONS: Revision = 4096;
const PAGES_KEPT: usize = 32;
/// How many pages a watcher searches before the next watcher gets its turn.
const PAGES_PER_TURN: usize = 8;
const CHANGES_PER_TURN: usize = 256;
const BYTES_KEPT: usize = 16 << 20;
/// The cache is dropped this long after its first use.
const LIFETIME: Duration = Duration::from_secs(10);
/// Room for a batch that ends with a change between two bodies of the largest size that callers write.
const LARGEST_BATCH_BYTES: usize = 7 << 20;

/// One view's cache. Watchers use it one at a time, so that no two of them read the same rows.
#[derive(Default)]
pub(super) struct Replays(Arc<Mutex<Option<Cache>>>);

#[derive(Default)]
struct Cache {
    /// The generation of the view's snapshots that this belongs to.
    generation: u64,
    /// The pages that were read last, oldest first.
    pages: VecDeque<IndexPage>,
    changes: BTreeMap<Revision, Arc<Change>>,
    /// The revisions in `changes`, in the order in which they were read.
    read_order: VecDeque<Revision>,
    bytes: usize,
}

/// Every change after one revision and up to another.
struct IndexPage {
    after: Revision,
    through: Revision,
    keys: Vec<LoggedKey>,
}

/// The next changes under a prefix. There may be none.
pub(super) struct Replayed {
    pub(super) changes: Vec<Arc<Change>>,
    /// The revision up to which they are complete.
    pub(super) through: Revision,
}

impl View {
    /// Reads on from the revision `after`, at most up to `until`.
    pub(super) async fn replay(
        &self,
        probe: &Probe,
        prefix: &str,
        after: Revision,
        until: Revision,
    ) -> Result<Replayed, Error> {
        // This comes before the lock, so that a party without room holds up only its own watchers.
        let room = bcs_limits::reserve_transit(LARGEST_BATCH_BYTES).await?;
        let mut slot = self.0.replays.0.lock().await;
        slot.take_if(|cache| cache.generation != probe.generation);
        let cache = slot.get_or_insert_with(|| {
            self.0.replays.expire_later();
            Cache { generation: probe.generation, ..Cache::default() }
        });

        // The cache may hold changes that have been compacted or erased since, and those must not be served.
        self.state().read().check_serves(after)?;
        let (wanted, searched_through) = cache.search(self, probe, prefix, after, until).await?;
        if wanted.first().is_some_and(|first| !cache.changes.contains_key(first)) {
            cache.read_changes(self, probe, after, &wanted, room).await?;
        }

        // Take the changes up to the first that has not been read, or for which the batch has no room.
        let mut changes = Vec::new();
        let mut bytes = 0;
        for &revision in &wanted {
            match cache.changes.get(&revision) {
                Some(change) if bytes < MOST_REPLAYED_BYTES => {
                    bytes += change.bytes();
                    changes.push(change.clone());
                }
                _ => return Ok(Replayed { changes, through: revision - 1 }),
            }
        }
        Ok(Replayed { changes, through: searched_through })
    }
}

impl Replays {
    fn expire_later(&self) {
        let slot = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            if let Some(slot) = slot.upgrade() {
                *slot.lock().await = None;
            }
        });
    }
}

impl Cache {
    /// The revisions of the next changes under a prefix, and the revision up to which there are no others.
    async fn search(
        &mut self,
        view: &View,
        probe: &Probe,
        prefix: &str,
        mut after: Revision,
        until: Revision,
    ) -> Result<(Vec<Revision>, Revision), Error> {
        let mut found = Vec::new();
        let mut bytes = 0;
        for _ in 0..PAGES_PER_TURN {
            let page = self.page_after(view, probe, after).await?;
            let start = page.keys.partition_point(|logged| logged.revision <= after);
            for logged in page.keys[start..].iter().take_while(|logged| logged.revision <= until) {
                if logged.key.starts_with(prefix) {
                    found.push(logged.revision);
                    bytes += logged.bytes;
                    if found.len() == CHANGES_PER_TURN || bytes >= MOST_REPLAYED_BYTES {
                        return Ok((found, logged.revision));
                    }
                }
            }
            after = page.through.min(until);
            if after == until {
                break;
            }
        }
        Ok((found, after))
    }

    /// The page that has the change after a revision, which must be one that the view has applied.
    async fn page_after(
        &mut self,
        view: &View,
        probe: &Probe,
        revision: Revision,
    ) -> Result<&IndexPage, Error> {
        if let Some(index) = self.pages.iter().position(|page| (page.after..page.through).contains(&revision))
        {
            return Ok(&self.pages[index]);
        }
        let start = revision - revision % PAGE_REVISIONS;
        let through = probe.position.revision.min(start + PAGE_REVISIONS);
        let (head, keys) = view.replica().database.logged_keys(probe, start, through).await?;
        view.check_log_serves(probe, &head, revision)?;
        if self.pages.len() == PAGES_KEPT {
            self.pages.pop_front();
        }
        // Below the floor the log has gaps.
        Ok(self.pages.push_back_mut(IndexPage { after: start.max(head.floor), through, keys }))
    }

    /// Reads at least the first of the wanted changes, which follow the revision `after`.
    async fn read_changes(
        &mut self,
        view: &View,
        probe: &Probe,
        after: Revision,
        wanted: &[Revision],
        mut room: Option<bcs_limits::Permit>,
    ) -> Result<(), Error> {
        let missing: Vec<_> =
            wanted.iter().copied().filter(|revision| !self.changes.contains_key(revision)).collect();
        let (head, read) = view.replica().database.replay(probe, &missing).await?;
        view.check_log_serves(probe, &head, after)?;
        if read.first().map(|change| &change.entry.revision) != missing.first() {
            return Err(Error::Expired { requested: after, floor: head.floor });
        }

        let bodies = read.iter().flat_map(|change| change.previous.iter().chain([&change.entry]));
        let bytes = bodies.map(|entry| entry.body.len()).sum();
        if let Some(room) = &mut room {
            room.shrink_to(bytes);
        }
        let room = room.map(Arc::new);

        // Make room first, so that nothing which has just been read is dropped.
        while self.bytes + bytes > BYTES_KEPT
            && let Some(oldest) = self.read_order.pop_front()
        {
            self.bytes -= self.changes.remove(&oldest).map_or(0, |change| change.bytes());
        }
        self.bytes += bytes;
        for change in read {
            let entry = holding(change.entry, room.as_ref());
            let previous = change.previous.map(|previous| holding(previous, room.as_ref()));
            self.read_order.push_back(entry.revision);
            self.changes
                .insert(entry.revision, Arc::new(Change { entry, previous, deleted: change.deleted }));
        }
        Ok(())
    }
}
