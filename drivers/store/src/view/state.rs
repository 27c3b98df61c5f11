use std::collections::VecDeque;
use std::sync::Arc;

use uuid::Uuid;

use super::window::Window;
use crate::database::{Position, Probe};
use crate::{Change, Error, Options, Revision, Snapshot};

/// How many past snapshots are kept for the next pages of lists.
const REMEMBERED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Not yet loaded, or left behind by compaction.
    Unloaded,
    /// The database has lost revisions that this view saw, and must not hand them out again.
    Rewound,
    Loaded,
    Removed,
    Closed,
}

pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) snapshot: Snapshot,
    pub(super) window: Window,
    pub(super) floor: Revision,
    token: i64,
    past: VecDeque<Snapshot>,
}

impl State {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            phase: Phase::Unloaded,
            snapshot: Snapshot::default(),
            window: Window::new(options.window_changes, options.window_bytes),
            floor: 0,
            token: 0,
            past: VecDeque::new(),
        }
    }

    pub(super) fn probe(&self, uid: Uuid) -> Probe {
        let position = Position { revision: self.snapshot.revision(), token: self.token };
        Probe { uid, position, floor: self.floor, generation: self.snapshot.generation() }
    }

    pub(super) fn load(&mut self, snapshot: Snapshot, token: i64, floor: Revision) {
        if self.phase != Phase::Closed {
            self.window.restart(snapshot.revision());
            (self.phase, self.snapshot, self.token, self.floor) = (Phase::Loaded, snapshot, token, floor);
        }
    }

    /// Returns the snapshot it replaces, which is better freed outside the lock.
    pub(super) fn advance(&mut self, snapshot: Snapshot, token: i64, changes: Vec<Arc<Change>>) -> Snapshot {
        self.token = token;
        self.window.extend(changes);
        std::mem::replace(&mut self.snapshot, snapshot)
    }

    pub(super) fn raise_floor(&mut self, floor: Revision) {
        self.floor = self.floor.max(floor);
        self.past.retain(|snapshot| snapshot.revision() >= floor);
    }

    /// Stops serving what is in memory, and ends the watches.
    pub(super) fn end(&mut self, phase: Phase) {
        if self.phase != Phase::Closed {
            self.phase = phase;
        }
        self.past.clear();
        self.window.restart(self.snapshot.revision());
    }

    /// Why a reader at `revision` cannot go on after [`State::end`].
    pub(super) fn ending(&self, revision: Revision) -> Error {
        match self.phase {
            Phase::Removed => Error::Removed,
            Phase::Closed => Error::Closed,
            _ => Error::Expired { requested: revision, floor: self.floor },
        }
    }

    pub(super) fn check_serves(&self, revision: Revision) -> Result<(), Error> {
        let served = self.floor..=self.snapshot.revision();
        if self.phase == Phase::Loaded && served.contains(&revision) {
            Ok(())
        } else {
            Err(self.ending(revision))
        }
    }

    pub(super) fn recall(&self, revision: Revision) -> Option<Snapshot> {
        std::iter::once(&self.snapshot).chain(&self.past).find(|past| past.revision() == revision).cloned()
    }

    pub(super) fn remember(&mut self, snapshot: Snapshot) {
        if self.phase == Phase::Loaded && snapshot.generation() == self.snapshot.generation() {
            self.past.truncate(REMEMBERED - 1);
            self.past.push_front(snapshot);
        }
    }
}
