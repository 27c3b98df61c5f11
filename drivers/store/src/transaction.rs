use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;

use crate::{Entry, Error, Operation, Snapshot};

/// The longest key. Postgres cannot index much more.
pub const MAX_KEY_BYTES: usize = 2048;

/// How a write is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    /// Whether the body is encrypted in the database.
    pub encrypted: bool,
    /// Its place in the history, which decides how long compaction spares it.
    pub keep: Keep,
}

/// What place a write has in its key's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// None. It goes once it has been replaced and no watch can ask for it.
    Nothing,
    /// It counts against [`crate::Retention::versions`].
    Version,
    /// It says little that the version before it did not, and counts against
    /// [`crate::Retention::minor_versions`] alone.
    MinorVersion,
}

impl Class {
    /// The number in the column `retention`, which the migrations explain.
    pub(crate) fn retention(self) -> i16 {
        match self.keep {
            Keep::Nothing => 0,
            Keep::Version if self.encrypted => 3,
            Keep::Version => 1,
            Keep::MinorVersion => 2,
        }
    }
}

/// Writes that commit together, provided that nothing they were computed from has changed.
///
/// Reads see the snapshot, never the transaction's own writes. A written key counts as read.
pub struct Transaction {
    snapshot: Snapshot,
    pub(crate) user: Box<str>,
    pub(crate) cascade: Option<Uuid>,
    pub(crate) read_keys: Vec<Arc<str>>,
    pub(crate) read_prefixes: Vec<Box<str>>,
    pub(crate) writes: Vec<Write>,
}

pub(crate) struct Write {
    pub(crate) key: Arc<str>,
    pub(crate) operation: Operation,
    pub(crate) body: Bytes,
    pub(crate) class: Class,
}

impl Transaction {
    /// Starts from a snapshot of the view that will commit it. `user` goes into the history.
    pub fn new(snapshot: Snapshot, user: &str) -> Self {
        Self {
            snapshot,
            user: user.into(),
            cascade: None,
            read_keys: Vec::new(),
            read_prefixes: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// For reads that the commit need not depend on.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Reads a key. The commit depends on its entry, or on its absence.
    pub fn get(&mut self, key: &str) -> Option<Arc<Entry>> {
        let entry = self.snapshot.get(key).cloned();
        // What cannot be stored stays absent.
        if is_storable(key) {
            self.read_keys.push(entry.as_ref().map_or_else(|| key.into(), |entry| entry.key.clone()));
        }
        entry
    }

    /// Reads a prefix. The commit depends on all of it, so a new key under it is a conflict too.
    pub fn range(&mut self, prefix: &str) -> Vec<Arc<Entry>> {
        if is_storable(prefix) {
            self.read_prefixes.push(prefix.into());
        }
        self.snapshot.range(prefix, None).cloned().collect()
    }

    /// Creates or replaces a key. Of several writes to one key, only the last is made.
    pub fn put(&mut self, key: &str, body: Bytes, class: Class) {
        let (key, operation) = match self.snapshot.get(key) {
            Some(entry) => (entry.key.clone(), Operation::Update),
            None => (key.into(), Operation::Create),
        };
        self.writes.push(Write { key, operation, body, class });
    }

    /// Deletes a key; watchers and the history get `last_body`. Deleting an absent key writes nothing.
    pub fn delete(&mut self, key: &str, last_body: Bytes, class: Class) {
        if let Some(entry) = self.snapshot.get(key) {
            let key = entry.key.clone();
            self.writes.push(Write { key, operation: Operation::Delete, body: last_body, class });
        } else {
            self.writes.retain(|write| &*write.key != key);
            self.get(key);
        }
    }

    /// Gives up the writes, and goes on depending on their keys.
    pub fn abandon_writes(&mut self) {
        self.read_keys.extend(self.writes.drain(..).map(|write| write.key).filter(|key| is_storable(key)));
    }

    /// Marks the writes as part of a cascade, which [`crate::View::cascade`] finds again.
    pub fn set_cascade(&mut self, id: Uuid) {
        self.cascade = Some(id);
    }

    /// Leaves one write a key, and refuses what would make the database fail a whole batch.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        if self.writes.len() > 1 {
            let mut seen = HashSet::new();
            self.writes.reverse();
            self.writes.retain(|write| seen.insert(write.key.clone()));
            self.writes.reverse();
        }
        if !self.writes.iter().all(|write| is_storable(&write.key)) {
            return Err(Error::Unstorable("the name is too long to store, or holds a NUL character"));
        }
        if self.user.contains('\0') {
            return Err(Error::Unstorable("the user's name holds a NUL character"));
        }
        Ok(())
    }

    fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.read_keys.iter().chain(self.writes.iter().map(|write| &write.key))
    }

    /// Whether the same reads of `current` would give the same answers.
    pub(crate) fn holds_at(&self, current: &Snapshot) -> bool {
        let read = &self.snapshot;
        let revision = |entry: &Arc<Entry>| entry.revision;
        let same_key = |key: &Arc<str>| read.get(key).map(revision) == current.get(key).map(revision);
        let same_range = |prefix: &str| {
            read.range(prefix, None).map(revision).eq(current.range(prefix, None).map(revision))
        };
        read.generation() == current.generation()
            && (read.revision() == current.revision()
                || self.keys().all(same_key) && self.read_prefixes.iter().all(|prefix| same_range(prefix)))
    }

    pub(crate) fn depends_on(&self, written: &BTreeSet<Arc<str>>) -> bool {
        let reaches = |prefix: &str| {
            let mut from_there = written.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            from_there.next().is_some_and(|key| key.starts_with(prefix))
        };
        self.keys().any(|key| written.contains(key))
            || self.read_prefixes.iter().any(|prefix| reaches(prefix))
    }
}

pub(crate) fn is_storable(key: &str) -> bool {
    key.len() <= MAX_KEY_BYTES && !key.contains('\0')
}
