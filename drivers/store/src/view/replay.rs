//! Changes that have left the window, for the watchers that are further behind.
//!
//! After a rolling restart, thousands of watchers resume from about the same revision, and most of them want few of
//! the changes since. So they share an index of which key each change wrote. A watcher finds its own changes there,
//! and reads only those from the database, together with those that the watchers behind it are waiting for.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bcs_limits::{Account, Permit};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use super::View;
use super::held::holding;
use crate::database::{LoggedChange, Probe};
use crate::{Change, Entry, Error, Revision};

/// A page of the index covers this many revisions, and begins after a multiple of it.
const PAGE_REVISIONS: Revision = 4096;
const PAGES_KEPT: usize = 32;
const CHANGES_PER_TURN: usize = 256;
/// A turn ends with the change that reaches this many bytes, what it replaced included.
const BYTES_PER_TURN: usize = 256 << 10;
/// How much a watcher reads for those behind it.
const BYTES_FOR_OTHERS: usize = 1 << 20;
const BYTES_KEPT: usize = 16 << 20;
/// The cache is dropped this long after its first use.
const LIFETIME: Duration = Duration::from_secs(10);

/// What one view's watchers share.
#[derive(Default)]
pub(super) struct Replays {
    cache: Arc<Mutex<Option<Cache>>>,
    /// Watchers read the database one at a time, so that each finds what those before it have read.
    turn: Mutex<()>,
}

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
    /// What the watchers want that are waiting for their turn, in their order.
    wishes: VecDeque<Weak<Wish>>,
}

/// The changes that one watcher wants next, and the memory that it has reserved for them.
struct Wish {
    changes: Vec<LoggedChange>,
    room: Option<Arc<Permit>>,
}

/// Every change after one revision and up to another.
struct IndexPage {
    after: Revision,
    through: Revision,
    /// In the order of their revisions.
    changes: Vec<LoggedChange>,
    /// The places in `changes`, in the order of the keys.
    by_key: Vec<usize>,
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
        let replays = &self.0.replays;
        let (wanted, searched_through) =
            replays.lock(probe.generation).await.search(self, probe, prefix, after, until).await?;
        if wanted.is_empty() {
            return Ok(Replayed { changes: Vec::new(), through: searched_through });
        }

        // This comes before the turn, so that a party without room holds up only its own watchers.
        let room = bcs_limits::reserve_transit(bytes_of(&wanted)).await?.map(Arc::new);
        let wish = Arc::new(Wish { changes: wanted, room });
        replays.lock(probe.generation).await.wishes.push_back(Arc::downgrade(&wish));
        let _turn = replays.turn.lock().await;

        // The cache may hold changes that have been compacted or erased since, and those must not be served.
        self.state().read().check_serves(after)?;
        let mut changes = replays.lock(probe.generation).await.first_of(&wish.changes);
        if changes.is_empty() {
            changes = self.read_changes(probe, after, &wish).await?;
        }
        let through = wish.changes.get(changes.len()).map_or(searched_through, |unread| unread.revision - 1);
        Ok(Replayed { changes, through })
    }

    /// Reads the changes of a wish, which follow the revision `after`. They and those of some other wishes are cached.
    async fn read_changes(
        &self,
        probe: &Probe,
        after: Revision,
        wish: &Arc<Wish>,
    ) -> Result<Vec<Arc<Change>>, Error> {
        let replays = &self.0.replays;
        let others = replays.lock(probe.generation).await.take_wishes(wish, probe.position.revision);
        let mut rooms = BTreeMap::new();
        for Wish { changes, room } in others.iter().chain([wish]).map(Arc::as_ref) {
            let revisions =
                changes.iter().flat_map(|logged| logged.previous.into_iter().chain([logged.revision]));
            rooms.extend(revisions.map(|revision| (revision, room.as_ref())));
        }
        let revisions = Vec::from_iter(rooms.keys().copied());
        let (head, entries) = self.replica().database.logged_entries(probe, &revisions).await?;
        self.check_log_serves(probe, &head, after)?;

        let hold = |entry: Entry| {
            let room = rooms.get(&entry.revision).copied().flatten();
            (entry.revision, holding(entry, room))
        };
        let entries = HashMap::from_iter(entries.into_iter().map(hold));
        let own = wish.made_of(&entries).ok_or(Error::Expired { requested: after, floor: head.floor })?;
        let mut cache = replays.lock(probe.generation).await;
        cache.keep(&own);
        // A watcher whose changes are gone learns that in its own turn.
        for changes in others.iter().filter_map(|other| other.made_of(&entries)) {
            cache.keep(&changes);
        }
        Ok(own)
    }
}

fn bytes_of(changes: &[LoggedChange]) -> usize {
    changes.iter().map(|logged| logged.bytes).sum()
}

impl Wish {
    /// Its changes, unless an entry is missing.
    fn made_of(&self, entries: &HashMap<Revision, Arc<Entry>>) -> Option<Vec<Arc<Change>>> {
        let change = |logged: &LoggedChange| {
            let entry = entries.get(&logged.revision)?.clone();
            let previous = match logged.previous {
                Some(revision) => Some(entries.get(&revision)?.clone()),
                None => None,
            };
            Some(Arc::new(Change { entry, previous, deleted: logged.deleted, is_joined: false }))
        };
        self.changes.iter().map(change).collect()
    }
}

impl Replays {
    /// The cache for this generation of the view's snapshots.
    async fn lock(&self, generation: u64) -> MappedMutexGuard<'_, Cache> {
        MutexGuard::map(self.cache.lock().await, |slot| {
            slot.take_if(|cache| cache.generation != generation);
            slot.get_or_insert_with(|| {
                self.expire_later();
                Cache { generation, ..Cache::default() }
            })
        })
    }

    fn expire_later(&self) {
        let slot = Arc::downgrade(&self.cache);
        tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            if let Some(slot) = slot.upgrade() {
                *slot.lock().await = None;
            }
        });
    }
}

impl IndexPage {
    fn new(after: Revision, through: Revision, changes: Vec<LoggedChange>) -> Self {
        let mut by_key = Vec::from_iter(0..changes.len());
        by_key.sort_unstable_by_key(|&place| &changes[place].key);
        Self { after, through, changes, by_key }
    }

    /// Its changes under a prefix, in the order of their revisions.
    fn under(&self, prefix: &str) -> impl Iterator<Item = &LoggedChange> {
        let key = |place: &usize| &*self.changes[*place].key;
        let from_prefix = &self.by_key[self.by_key.partition_point(|place| key(place) < prefix)..];
        let mut places =
            from_prefix[..from_prefix.partition_point(|place| key(place).starts_with(prefix))].to_vec();
        places.sort_unstable();
        places.into_iter().map(|place| &self.changes[place])
    }
}

impl Cache {
    /// The next changes under a prefix, and the revision up to which there are no others.
    async fn search(
        &mut self,
        view: &View,
        probe: &Probe,
        prefix: &str,
        mut after: Revision,
        until: Revision,
    ) -> Result<(Vec<LoggedChange>, Revision), Error> {
        let mut found = Vec::new();
        let mut bytes = 0;
        for _ in 0..PAGES_KEPT {
            let page = self.page_after(view, probe, after).await?;
            for logged in page.under(prefix).filter(|logged| (after + 1..=until).contains(&logged.revision)) {
                found.push(logged.clone());
                bytes += logged.bytes;
                if found.len() == CHANGES_PER_TURN || bytes >= BYTES_PER_TURN {
                    return Ok((found, logged.revision));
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
        let (head, changes) = view.replica().database.logged_changes(probe, start, through).await?;
        view.check_log_serves(probe, &head, revision)?;
        if self.pages.len() == PAGES_KEPT {
            self.pages.pop_front();
        }
        // Below the floor the log has gaps.
        Ok(self.pages.push_back_mut(IndexPage::new(start.max(head.floor), through, changes)))
    }

    /// Takes the next wishes besides `own` that a read at this revision can meet.
    fn take_wishes(&mut self, own: &Arc<Wish>, position: Revision) -> Vec<Arc<Wish>> {
        let mut taken = Vec::new();
        let mut bytes = 0;
        while let Some(next) = self.wishes.front() {
            if let Some(wish) = next.upgrade().filter(|wish| !Arc::ptr_eq(wish, own)) {
                bytes += bytes_of(&wish.changes);
                if bytes > BYTES_FOR_OTHERS
                    || wish.changes.last().is_some_and(|last| last.revision > position)
                {
                    break;
                }
                taken.push(wish);
            }
            self.wishes.pop_front();
        }
        taken
    }

    /// The wanted changes, up to the first that it does not have.
    fn first_of(&self, wanted: &[LoggedChange]) -> Vec<Arc<Change>> {
        wanted.iter().map_while(|logged| self.changes.get(&logged.revision).cloned()).collect()
    }

    /// Adds changes that have just been read, in place of those that were read first.
    fn keep(&mut self, changes: &[Arc<Change>]) {
        for change in changes {
            if self.changes.insert(change.entry.revision, change.clone()).is_none() {
                self.read_order.push_back(change.entry.revision);
                self.bytes += change.bytes();
            }
        }
        // The changes count against those who read them, who must have room left to read on.
        let of_share = |account: Account| account.capacity.transit.usage().capacity as usize / 8;
        let most = Account::current().map_or(BYTES_KEPT, of_share).min(BYTES_KEPT);
        while self.bytes > most
            && let Some(oldest) = self.read_order.pop_front()
        {
            self.bytes -= self.changes.remove(&oldest).map_or(0, |change| change.bytes());
        }
    }
}
