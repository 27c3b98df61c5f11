use std::fmt;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bcs_limits::{Busy, Permit};
use bytes::Bytes;
use imbl::OrdMap;

use crate::Revision;

/// The memory that an entry takes besides its body: its key, its place in the map, and the allocator's rounding.
const BYTES_AROUND_BODY: u64 = 300;

/// An earlier snapshot that has brought back no more than this is free for its reader.
const UNCHARGED_BYTES: usize = 256 << 10;

/// A key's value as one change left it.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    /// The key that the value is stored under.
    pub key: Arc<str>,
    /// The revision of that change.
    pub revision: Revision,
    /// The value, decrypted.
    pub body: Bytes,
}

impl fmt::Debug for Entry {
    // The body may be a secret.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}@{} ({} bytes)", self.key, self.revision, self.body.len())
    }
}

/// One step of a cluster's log. Watchers share it.
#[derive(Debug, PartialEq, Eq)]
pub struct Change {
    /// The entry that was written. For a delete, it holds the last body at the delete's revision.
    pub entry: Arc<Entry>,
    /// The entry that the key had before, if it existed.
    pub previous: Option<Arc<Entry>>,
    /// Whether the key is gone.
    pub deleted: bool,
    /// Whether no snapshot may lie between the change before it and this one.
    pub(crate) is_joined: bool,
}

impl Change {
    /// The size of the bodies that it keeps in memory.
    pub(crate) fn bytes(&self) -> usize {
        self.entry.body.len() + self.previous.as_ref().map_or(0, |previous| previous.body.len())
    }
}

/// Keys with the entries that they had at an earlier revision, or `None` where they were absent. If a key is
/// listed more than once, the last item counts.
pub(crate) type Undo = Vec<(Arc<str>, Option<Arc<Entry>>)>;

/// A cluster at one revision. It never changes, and is cheap to clone and to keep.
#[derive(Clone, Default)]
pub struct Snapshot {
    entries: OrdMap<Arc<str>, Arc<Entry>>,
    /// The number of entries under each prefix that ends with a slash. None of the numbers is 0.
    counts: OrdMap<Arc<str>, u64>,
    bytes: u64,
    revision: Revision,
    /// Each load from the database starts a new generation. A restore may lie between two loads, so revisions can
    /// be compared only within one generation.
    generation: u64,
    /// The size of the bodies that a rewind has brought back. Nothing else may be keeping those in memory.
    rewound_bytes: usize,
    /// The share of memory that they count against.
    room: Option<Arc<Permit>>,
}

impl Snapshot {
    /// Begins a new generation, which the caller fills with [`Snapshot::insert`].
    pub(crate) fn empty_at(revision: Revision) -> Self {
        static GENERATIONS: AtomicU64 = AtomicU64::new(1);
        Self { revision, generation: GENERATIONS.fetch_add(1, Ordering::Relaxed), ..Self::default() }
    }

    #[cfg(test)]
    pub(crate) fn loaded(revision: Revision, entries: Vec<Entry>) -> Self {
        let mut snapshot = Self::empty_at(revision);
        for entry in entries {
            snapshot.insert(Arc::new(entry));
        }
        snapshot
    }

    /// The revision of the last change it includes.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The entry of a key, if the key exists.
    pub fn get(&self, key: &str) -> Option<&Arc<Entry>> {
        self.entries.get(key)
    }

    /// The entries whose keys start with `prefix` and sort after `after`, in byte order.
    pub fn range<'s>(
        &'s self,
        prefix: &str,
        after: Option<&str>,
    ) -> impl Iterator<Item = &'s Arc<Entry>> + use<'s> {
        let start = match after {
            Some(after) if after >= prefix => Bound::Excluded(Arc::<str>::from(after)),
            _ => Bound::Included(Arc::from(prefix)),
        };
        // An upper bound saves comparing each key with the prefix, which would cost a cache miss per entry.
        let end = successor(prefix).map_or(Bound::Unbounded, |end| Bound::Excluded(end.into()));
        self.entries.range::<_, Arc<str>>((start, end)).map(|(_, entry)| entry)
    }

    /// How many keys start with `prefix`, which must end with a slash. It reads none of them.
    pub fn count(&self, prefix: &str) -> u64 {
        self.counts.get(prefix).copied().unwrap_or(0)
    }

    /// About how much memory its entries take.
    pub fn memory(&self) -> u64 {
        self.bytes + self.entries.len() as u64 * BYTES_AROUND_BODY
    }

    /// The share of memory that a snapshot of an earlier revision takes. Keep it for as long as any of its entries.
    pub fn room(&self) -> Option<Arc<Permit>> {
        self.room.clone()
    }

    /// Sets a key's entry, and returns the one that it had.
    pub(crate) fn insert(&mut self, entry: Arc<Entry>) -> Option<Arc<Entry>> {
        let key = entry.key.clone();
        self.bytes += entry.body.len() as u64;
        if let Some(previous) = self.entries.insert(key.clone(), entry) {
            self.bytes -= previous.body.len() as u64;
            return Some(previous);
        }
        for prefix in counted_prefixes(&key) {
            match self.counts.get_mut(prefix) {
                Some(count) => *count += 1,
                None => _ = self.counts.insert(prefix.into(), 1),
            }
        }
        None
    }

    fn remove(&mut self, key: &str) -> Option<Arc<Entry>> {
        let previous = self.entries.remove(key)?;
        self.bytes -= previous.body.len() as u64;
        for prefix in counted_prefixes(key) {
            match self.counts.get_mut(prefix) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.counts.remove(prefix),
            }
        }
        Some(previous)
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation
    }

    /// Moves to the revision of the next change, and returns that change as watchers get it.
    pub(crate) fn apply(&mut self, entry: Entry, deleted: bool) -> Arc<Change> {
        self.apply_joined(entry, deleted, false)
    }

    /// Like [`Self::apply`], for a change that may be joined to the one before it.
    pub(crate) fn apply_joined(&mut self, entry: Entry, deleted: bool, is_joined: bool) -> Arc<Change> {
        let entry = Arc::new(entry);
        self.revision = entry.revision;
        let previous = if deleted { self.remove(&entry.key) } else { self.insert(entry.clone()) };
        Arc::new(Change { entry, previous, deleted, is_joined })
    }

    /// Goes back to `revision`. `earlier` must list every key that has changed since then.
    pub(crate) fn rewind(&mut self, revision: Revision, earlier: Undo) {
        self.revision = revision;
        self.rewound_bytes = earlier.iter().flat_map(|(_, entry)| entry).map(|entry| entry.body.len()).sum();
        for (key, entry) in earlier {
            match entry {
                Some(entry) => self.insert(entry),
                None => self.remove(&key),
            };
        }
    }

    pub(crate) fn rewound_bytes(&self) -> usize {
        self.rewound_bytes
    }

    /// Counts the bodies that a rewind has brought back against the caller, for as long as it keeps this snapshot.
    pub(crate) fn charged(self) -> Result<Self, Busy> {
        if self.rewound_bytes <= UNCHARGED_BYTES {
            return Ok(self);
        }
        Ok(Self { room: bcs_limits::take_transit(self.rewound_bytes)?.map(Arc::new), ..self })
    }
}

fn counted_prefixes(key: &str) -> impl Iterator<Item = &str> {
    key.match_indices('/').map(|(slash, _)| &key[..=slash])
}

/// The first text that sorts after all those that start with `prefix`, if there is one.
pub(crate) fn successor(prefix: &str) -> Option<String> {
    // The last character that has a next one is replaced by that. A range of chars skips the surrogates.
    let mut text = prefix.trim_end_matches(char::MAX).to_owned();
    let last = text.pop()?;
    text.push((last..=char::MAX).nth(1)?);
    Some(text)
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} entries at revision {}", self.entries.len(), self.revision)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn counts_and_sizes_follow_every_change() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut snapshot = Snapshot::empty_at(0);
        for revision in 1..2000 {
            let key: String = (0..random.usize(..5)).flat_map(|_| random.choice(['/', 'a'])).collect();
            let body = vec![0; random.usize(..9)].into();
            snapshot.apply(Entry { key: key.into(), revision, body }, random.bool());
            for prefix in ["/", "//", "a/", "/a/"] {
                assert_eq!(snapshot.count(prefix), snapshot.range(prefix, None).count() as u64);
            }
            let memory = snapshot.range("", None).map(|entry| entry.body.len() as u64 + BYTES_AROUND_BODY);
            assert_eq!(snapshot.memory(), memory.sum::<u64>());
        }
    }

    #[test]
    fn a_range_holds_just_the_keys_under_its_prefix() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters = ['/', '0', 'a', '\u{7f}', '\u{d7ff}', '\u{e000}', char::MAX];
        let mut word = |longest| -> String {
            (0..random.usize(..=longest)).flat_map(|_| random.choice(letters)).collect()
        };
        for size in [0, 1, 5, 100, 3000] {
            let keys: BTreeSet<String> = (0..size).map(|_| word(5)).collect();
            let entry = |key: &String| Entry { key: key.as_str().into(), revision: 1, body: Bytes::new() };
            let snapshot = Snapshot::loaded(1, keys.iter().map(entry).collect());
            for _ in 0..500 {
                let prefix = word(3);
                let after = word(3);
                let after = if after.is_empty() { None } else { Some(after) };
                let is_wanted = |key: &&String| key.starts_with(&prefix) && Some(*key) > after.as_ref();
                let found = snapshot.range(&prefix, after.as_deref()).map(|entry| &*entry.key);
                assert!(found.eq(keys.iter().filter(is_wanted)), "{size} {prefix:?} {after:?}");
            }
        }
    }
}
