//! What a view holds in memory, behind one lock.

use std::collections::VecDeque;
use std::sync::Arc;

use uuid::Uuid;

use super::load::Loaded;
use super::window::Window;
use crate::database::{Position, Probe};
use crate::{Change, Error, Options, Revision, Snapshot};

/// How many past snapshots are kept for the next pages of lists.
const CACHED_SNAPSHOTS: usize = 8;
/// Only one of them may keep more than this many bytes of replaced bodies in memory.
const LARGE_REWIND_BYTES: usize = 8 << 20;
/// How much of the window is kept when memory is short.
const WINDOW_BYTES_WHEN_SHORT: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The view has not been loaded yet, or compaction has left it behind. Its next use loads it.
    Unloaded,
    /// The database has lost revisions that this view saw. The next load first raises the cluster's revision past
    /// them, so that they are not handed out again.
    Rewound,
    /// The view is serving.
    Loaded,
    /// The cluster was removed.
    Removed,
    /// The store was closed. A view never leaves this phase.
    Closed,
}

pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) snapshot: Snapshot,
    pub(super) window: Window,
    /// The size of the cluster's bodies in the log. It may include some that have been deleted since the view last
    /// read the log.
    pub(super) logged_bytes: u64,
    /// The oldest revision that a watch or a list may start from.
    floor: Revision,
    /// The token of the commit that reached the snapshot's revision.
    token: i64,
    /// Snapshots of earlier revisions, the most recently built first.
    past: VecDeque<Snapshot>,
}

impl State {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            phase: Phase::Unloaded,
            snapshot: Snapshot::default(),
            window: Window::new(options.window_changes, options.window_bytes),
            logged_bytes: 0,
            floor: 0,
            token: 0,
            past: VecDeque::new(),
        }
    }

    pub(super) fn probe(&self, uid: Uuid) -> Probe {
        let position = Position { revision: self.snapshot.revision(), token: self.token };
        Probe { uid, position, floor: self.floor, generation: self.snapshot.generation() }
    }

    /// Begins to serve. Returns the snapshot that is no longer needed, for the caller to free outside the lock.
    pub(super) fn load(&mut self, Loaded { snapshot, token, floor, logged_bytes }: Loaded) -> Snapshot {
        if self.phase == Phase::Closed {
            return snapshot;
        }
        self.window.restart(snapshot.revision());
        self.phase = Phase::Loaded;
        self.token = token;
        self.floor = floor;
        self.logged_bytes = logged_bytes;
        std::mem::replace(&mut self.snapshot, snapshot)
    }

    /// Empties a view that nobody uses any more. Returns its snapshot, for the caller to free.
    pub(super) fn unload(&mut self) -> Snapshot {
        self.stop_serving(Phase::Closed);
        std::mem::take(&mut self.snapshot)
    }

    /// Moves on to the snapshot that `changes` lead to. Returns the old one, for the caller to free outside the lock.
    pub(super) fn advance(&mut self, snapshot: Snapshot, token: i64, changes: Vec<Arc<Change>>) -> Snapshot {
        self.token = token;
        self.logged_bytes += changes.iter().map(|change| change.entry.body.len() as u64).sum::<u64>();
        self.window.extend(changes);
        std::mem::replace(&mut self.snapshot, snapshot)
    }

    pub(super) fn raise_floor(&mut self, floor: Revision) {
        self.floor = self.floor.max(floor);
        self.past.retain(|snapshot| snapshot.revision() >= floor);
    }

    /// Drops most of what the view keeps of the past.
    pub(super) fn shed(&mut self) {
        self.window.evict_down_to(WINDOW_BYTES_WHEN_SHORT);
        self.past.truncate(1);
    }

    /// Stops serving what is in memory, and ends the watches.
    pub(super) fn stop_serving(&mut self, phase: Phase) {
        if self.phase != Phase::Closed {
            self.phase = phase;
        }
        self.past.clear();
        self.window.restart(self.snapshot.revision());
    }

    /// The error for a reader at a revision that this view does not serve.
    pub(super) fn not_served(&self, revision: Revision) -> Error {
        match self.phase {
            Phase::Removed => Error::Removed,
            Phase::Closed => Error::Closed,
            Phase::Unloaded | Phase::Rewound | Phase::Loaded => {
                Error::Expired { requested: revision, floor: self.floor }
            }
        }
    }

    pub(super) fn check_serves(&self, revision: Revision) -> Result<(), Error> {
        let served = self.floor..=self.snapshot.revision();
        if self.phase == Phase::Loaded && served.contains(&revision) {
            Ok(())
        } else {
            Err(self.not_served(revision))
        }
    }

    pub(super) fn cached_snapshot(&self, revision: Revision) -> Option<Snapshot> {
        if self.snapshot.revision() == revision {
            return Some(self.snapshot.clone());
        }
        self.past.iter().find(|past| past.revision() == revision).cloned()
    }

    /// Keeps a snapshot of an earlier revision, unless the view was reloaded while that snapshot was being built.
    pub(super) fn cache_snapshot(&mut self, snapshot: Snapshot) {
        if self.phase == Phase::Loaded && snapshot.generation() == self.snapshot.generation() {
            if snapshot.rewound_bytes() > LARGE_REWIND_BYTES {
                self.past.retain(|past| past.rewound_bytes() <= LARGE_REWIND_BYTES);
            }
            self.past.truncate(CACHED_SNAPSHOTS - 1);
            self.past.push_front(snapshot);
        }
    }
}
