//! Reading a whole cluster into memory.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use crate::database::{Continuity, Probe};
use crate::{Entry, Error, Revision, Snapshot};

/// A page aims at this size, so that a large cluster keeps other loads waiting only for a moment.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE_ENTRIES: usize = 128;
const MOST_PAGE_ENTRIES: usize = 2048;
/// While one page is put into the snapshot, the database reads the next ones.
const PAGES_AT_ONCE: usize = 3;
/// How often a load starts over because compaction or a restore has passed it.
const ATTEMPTS: usize = 8;

pub(super) struct Loaded {
    pub(super) snapshot: Snapshot,
    pub(super) token: i64,
    pub(super) floor: Revision,
    pub(super) logged_bytes: u64,
}

/// The cluster as the database had it at some moment during this call.
pub(super) async fn load(shared: &Arc<Shared>) -> Result<Loaded, Error> {
    let database = &shared.replica.database;
    for _ in 0..ATTEMPTS {
        let (position, revisions) = database.live_revisions(&shared.cluster).await?;
        let snapshot = read_entries(shared, position.revision, revisions).await?;

        // If the log still continues from that position, no row that was live there has been deleted or replaced.
        let probe = Probe { uid: shared.cluster.uid, position, floor: 0, generation: snapshot.generation() };
        let now = database.follow(&probe, Some(position.revision)).await?;
        match now.head.continuity(position) {
            Continuity::Intact => {
                let floor = now.head.floor;
                return Ok(Loaded { snapshot, token: position.token, floor, logged_bytes: now.logged_bytes });
            }
            Continuity::Removed => return Err(Error::Removed),
            Continuity::Compacted | Continuity::Rewound => free(snapshot),
        }
    }
    Err(Error::unavailable(std::io::Error::other(
        "compaction keeps overtaking the load: raise --keep-changes",
    )))
}

async fn read_entries(
    shared: &Arc<Shared>,
    at: Revision,
    mut revisions: Vec<Revision>,
) -> Result<Snapshot, Error> {
    // Rows lie on the disk in about the order of their revisions.
    if revisions.len() > MOST_PAGE_ENTRIES {
        let sort = move || {
            revisions.sort_unstable();
            revisions
        };
        revisions = tokio::task::spawn_blocking(sort).await.map_err(Error::unavailable)?;
    }

    let mut snapshot = Snapshot::empty_at(at);
    let mut unread = &revisions[..];
    let mut page_entries = FIRST_PAGE_ENTRIES;
    let mut pages = FuturesUnordered::new();
    loop {
        while pages.len() < PAGES_AT_ONCE && !unread.is_empty() {
            let (page, rest) = unread.split_at(page_entries.min(unread.len()));
            unread = rest;
            pages.push(AbortOnDropHandle::new(tokio::spawn(read_page(shared.clone(), page.to_vec()))));
        }
        let Some(page) = pages.next().await else { return Ok(snapshot) };
        let entries = page.map_err(Error::unavailable)??;

        let bytes: usize = entries.iter().map(|entry| entry.body.len()).sum();
        page_entries = (PAGE_BYTES * entries.len() / bytes.max(1)).clamp(1, MOST_PAGE_ENTRIES);
        for entry in entries {
            snapshot.insert(entry);
        }
        tokio::task::yield_now().await;
    }
}

async fn read_page(shared: Arc<Shared>, revisions: Vec<Revision>) -> Result<Vec<Arc<Entry>>, Error> {
    shared.replica.database.load_page(shared.cluster.uid, &revisions).await
}

/// Drops a snapshot. Freeing a large one takes too long for an async worker.
pub(super) fn free(snapshot: Snapshot) {
    if snapshot.memory() > PAGE_BYTES as u64 {
        tokio::task::spawn_blocking(|| drop(snapshot));
    }
}
