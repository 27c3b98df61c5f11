//! Optimistic transactions: what was read, and what is to be written if none of that has changed.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use uuid::Uuid;

use crate::{Author, Claim, Entry, Error, Keep, Operation, Snapshot};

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
/// Reads see the snapshot that the transaction started from, overlaid with the writes that came before the
/// last [`savepoint`](Self::savepoint). A written key counts as read.
pub struct Transaction {
    /// The committed state that the transaction started from. Conflicts are judged against it.
    base: Snapshot,
    /// `base` with the writes before the last savepoint, if there are any.
    overlay: Option<Snapshot>,
    /// How many of `writes` came before the last savepoint.
    saved_writes: usize,
    /// The cascade of the writes since the last savepoint.
    cascade: Option<Uuid>,
    author: Arc<Author>,
    /// Whether readers see its writes only all together, even at a revision that they name.
    pub(crate) is_indivisible: bool,
    pub(crate) claim: Option<Claim>,
    pub(crate) read_keys: Vec<Arc<str>>,
    pub(crate) read_prefixes: Vec<Box<str>>,
    pub(crate) writes: Vec<Write>,
}

pub(crate) struct Write {
    pub(crate) key: Arc<str>,
    pub(crate) operation: Operation,
    pub(crate) body: Bytes,
    pub(crate) class: Class,
    pub(crate) author: Arc<Author>,
    pub(crate) begins_deletion: bool,
    is_trace: bool,
    pub(crate) cascade: Option<Uuid>,
}

impl Transaction {
    /// Starts from a snapshot of the view that will commit it. `user` goes into the history.
    pub fn new(snapshot: Snapshot, user: &str) -> Self {
        Self {
            base: snapshot,
            overlay: None,
            saved_writes: 0,
            cascade: None,
            author: Arc::new(Author::named(user)),
            is_indivisible: false,
            claim: None,
            read_keys: Vec::new(),
            read_prefixes: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// The state that reads see. Use it directly only for reads that the commit need not depend on.
    pub fn snapshot(&self) -> &Snapshot {
        self.overlay.as_ref().unwrap_or(&self.base)
    }

    /// Reads a key. The commit depends on its entry, or on its absence.
    pub fn get(&mut self, key: &str) -> Option<Arc<Entry>> {
        let entry = self.snapshot().get(key).cloned();
        // A key that cannot be stored is always absent, so there is nothing to depend on.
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
        self.snapshot().range(prefix, None).cloned().collect()
    }

    /// Whether an entry that a read returned is one of this transaction's own writes. Its revision is then
    /// provisional: it is above all earlier ones, but the commit may give it another.
    pub fn is_staged(&self, entry: &Entry) -> bool {
        entry.revision > self.base.revision()
    }

    /// Whether a key existed when the transaction began.
    pub fn began_with(&self, key: &str) -> bool {
        self.base.get(key).is_some()
    }

    /// Creates or replaces a key. Of several writes to one key, only the last is made.
    pub fn put(&mut self, key: &str, body: Bytes, class: Class) {
        let (key, operation) = match self.base.get(key) {
            Some(entry) => (entry.key.clone(), Operation::Update),
            None => (key.into(), Operation::Create),
        };
        self.push(key, operation, body, class);
    }

    fn push(&mut self, key: Arc<str>, operation: Operation, body: Bytes, class: Class) {
        let author = self.author.clone();
        self.writes.push(Write {
            key,
            operation,
            body,
            class,
            author,
            cascade: self.cascade,
            begins_deletion: false,
            is_trace: false,
        });
    }

    /// Deletes a key; watchers and the history get `last_body`. Deleting an absent key writes nothing.
    pub fn delete(&mut self, key: &str, last_body: Bytes, class: Class) {
        let key = self.base.get(key).map_or_else(|| key.into(), |entry| entry.key.clone());
        self.push(key, Operation::Delete, last_body, class);
    }

    /// Adds a version to the history of a key that never exists. The log has it as a delete.
    pub fn trace(&mut self, key: &str, body: Bytes) {
        self.push(key.into(), Operation::Delete, body, Class { encrypted: false, keep: Keep::Version });
        if let Some(write) = self.writes.last_mut() {
            write.is_trace = true;
        }
    }

    /// Notes in the history that the last write begins the deletion of its key.
    pub fn announce_deletion(&mut self) {
        if let Some(write) = self.writes.last_mut() {
            write.begins_deletion = true;
        }
    }

    /// Sets whom the history names for the writes that follow.
    pub fn set_author(&mut self, author: Author) {
        self.author = Arc::new(author);
    }

    /// Whom the history names for the next write.
    pub fn author(&self) -> &Author {
        &self.author
    }

    /// Keeps even a read of an exact revision from seeing only some of the writes.
    pub fn make_indivisible(&mut self) {
        self.is_indivisible = true;
    }

    /// A transaction that reads and writes nothing, and needs the same room. Committing it asks the quota.
    pub fn only_claim(self) -> Self {
        Self { claim: self.claim, ..Self::new(self.base, "") }
    }

    /// Makes the commit fail with [`Error::OverQuota`] unless the cluster has this much room, besides what has been
    /// claimed already. Writes need no claim, and a dry run can make one without a write.
    pub fn claim(&mut self, claim: Claim) {
        self.claim = Some(claim.after(self.claim));
    }

    /// Whether its one write replaces the value of this key.
    pub fn only_updates(&self, key: &str) -> bool {
        matches!(&self.writes[..], [write] if *write.key == *key && write.operation == Operation::Update)
    }

    /// Starts a transaction that reads as if this one had committed. [`Transaction::append`] joins the two.
    pub(crate) fn successor(&self, user: &str) -> Self {
        Self { overlay: self.overlay.clone(), ..Self::new(self.base.clone(), user) }
    }

    /// Adds a finished successor. Each of its writes stays a change of its own, with its own revision and user.
    pub(crate) fn append(&mut self, mut next: Self) {
        if let Some(claim) = next.claim {
            self.claim(claim);
        }
        self.read_keys.append(&mut next.read_keys);
        self.read_prefixes.append(&mut next.read_prefixes);
        self.writes.append(&mut next.writes);
        self.savepoint();
    }

    /// The size of the bodies that it writes.
    pub(crate) fn bytes(&self) -> usize {
        self.writes.iter().map(|write| write.body.len()).sum()
    }

    /// Marks all writes between the last savepoint and the next as part of a cascade, which
    /// [`crate::View::cascade`] finds again.
    pub fn set_cascade(&mut self, id: Uuid) {
        self.cascade = Some(id);
        for write in self.writes.iter_mut().skip(self.saved_writes) {
            write.cascade = Some(id);
        }
    }

    /// Makes the writes so far visible to later reads, and keeps them through [`Self::abandon_writes`].
    /// It costs nothing if there are no new writes.
    pub fn savepoint(&mut self) {
        for write in self.writes.iter().skip(self.saved_writes) {
            let overlay = self.overlay.get_or_insert_with(|| self.base.clone());
            let revision = overlay.revision() + 1;
            let entry = Entry { key: write.key.clone(), revision, body: write.body.clone() };
            overlay.apply(entry, write.operation == Operation::Delete);
        }
        self.saved_writes = self.writes.len();
        self.cascade = None;
    }

    /// Gives up the writes since the last savepoint, and goes on depending on their keys.
    pub fn abandon_writes(&mut self) {
        let abandoned = self.writes.drain(self.saved_writes..).map(|write| write.key);
        self.read_keys.extend(abandoned.filter(|key| is_storable(key)));
    }

    /// The keys that the commit will write, in the order in which they get their revisions.
    /// Call this after the last write: afterwards, abandoning would discard every write, and not only the latest.
    pub fn written_keys(&mut self) -> impl Iterator<Item = &Arc<str>> {
        self.merge_writes();
        self.writes.iter().map(|write| &write.key)
    }

    /// Leaves one write for each key that changes.
    fn merge_writes(&mut self) {
        self.saved_writes = 0;
        if self.writes.len() > 1 {
            self.keep_last_writes();
        }
        // A key that was absent and ends up deleted needs no write, but the commit depends on its absence.
        let is_needless = |write: &mut Write| {
            write.operation == Operation::Delete && !write.is_trace && self.base.get(&write.key).is_none()
        };
        let needless = self.writes.extract_if(.., is_needless).map(|write| write.key);
        self.read_keys.extend(needless.filter(|key| is_storable(key)));
    }

    fn keep_last_writes(&mut self) {
        let mut newest_first: Vec<Write> = Vec::with_capacity(self.writes.len());
        let mut positions = HashMap::new();
        for write in self.writes.drain(..).rev() {
            match positions.entry(write.key.clone()) {
                Slot::Vacant(slot) => {
                    slot.insert(newest_first.len());
                    newest_first.push(write);
                }
                // A minor change that follows a major one carries both, so it counts as major.
                Slot::Occupied(position) => {
                    let last = &mut newest_first[*position.get()];
                    if last.class.keep == Keep::MinorVersion && write.class.keep == Keep::Version {
                        last.class.keep = Keep::Version;
                    }
                    last.begins_deletion |= write.begins_deletion;
                }
            }
        }
        self.writes.extend(newest_first.into_iter().rev());
    }

    /// Prepares the commit, and refuses what would make the database fail a whole batch.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.merge_writes();
        if !self.writes.iter().all(|write| is_storable(&write.key)) {
            return Err(Error::Unstorable("the name is too long to store, or holds a NUL character"));
        }
        let has_nul = |author: &Author| {
            author.user.contains('\0') || author.message.as_ref().is_some_and(|text| text.contains('\0'))
        };
        if has_nul(&self.author) || self.writes.iter().any(|write| has_nul(&write.author)) {
            return Err(Error::Unstorable("the user's name or message holds a NUL character"));
        }
        Ok(())
    }

    /// The single keys that the commit depends on.
    fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.read_keys.iter().chain(self.writes.iter().map(|write| &write.key))
    }

    /// Whether the same reads of `current` would give the same answers.
    pub(crate) fn holds_at(&self, current: &Snapshot) -> bool {
        let read = &self.base;
        let revision = |entry: &Arc<Entry>| entry.revision;
        let same_key = |key: &Arc<str>| read.get(key).map(revision) == current.get(key).map(revision);
        let same_range = |prefix: &str| {
            read.range(prefix, None).map(revision).eq(current.range(prefix, None).map(revision))
        };
        // Revisions from different loads of a view cannot be compared.
        if read.generation() != current.generation() {
            return false;
        }
        if read.revision() == current.revision() {
            return true;
        }
        self.keys().all(same_key) && self.read_prefixes.iter().all(|prefix| same_range(prefix))
    }

    /// Whether it has read or written any of these keys.
    pub(crate) fn depends_on(&self, written: &BTreeSet<Arc<str>>) -> bool {
        let reaches = |prefix: &str| {
            let mut from_there = written.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            from_there.next().is_some_and(|key| key.starts_with(prefix))
        };
        self.keys().any(|key| written.contains(key))
            || self.read_prefixes.iter().any(|prefix| reaches(prefix))
    }
}

/// Whether both databases can hold this key.
pub(crate) fn is_storable(key: &str) -> bool {
    key.len() <= MAX_KEY_BYTES && !key.contains('\0')
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAJOR: Class = Class { encrypted: false, keep: Keep::Version };
    const MINOR: Class = Class { encrypted: false, keep: Keep::MinorVersion };

    /// A transaction on a cluster that holds `a` and `b` at revision 7.
    fn begin() -> Transaction {
        let entry = |key: &str| Entry { key: key.into(), revision: 7, body: "old".into() };
        Transaction::new(Snapshot::loaded(7, vec![entry("a"), entry("b")]), "tester")
    }

    fn contents(transaction: &mut Transaction) -> Vec<String> {
        let show = |entry: &Arc<Entry>| format!("{}={}", entry.key, entry.body.escape_ascii());
        transaction.range("").iter().map(show).collect()
    }

    #[test]
    fn reads_see_the_writes_before_the_last_savepoint() {
        let mut transaction = begin();
        transaction.put("c", "new".into(), MAJOR);
        transaction.delete("a", Bytes::new(), MAJOR);
        assert_eq!(contents(&mut transaction), ["a=old", "b=old"]);

        transaction.savepoint();
        assert_eq!(contents(&mut transaction), ["b=old", "c=new"]);
        assert!(transaction.get("a").is_none());
        let committed = transaction.get("b").unwrap();
        let staged = transaction.get("c").unwrap();
        assert!(transaction.is_staged(&staged) && !transaction.is_staged(&committed));
    }

    #[test]
    fn only_the_writes_since_the_last_savepoint_are_abandoned() {
        let mut transaction = begin();
        transaction.put("c", "kept".into(), MAJOR);
        transaction.savepoint();
        transaction.delete("c", Bytes::new(), MAJOR);
        transaction.put("d", "abandoned".into(), MAJOR);
        transaction.abandon_writes();

        assert_eq!(transaction.written_keys().map(|key| &**key).collect::<Vec<_>>(), ["c"]);
        assert!(transaction.depends_on(&BTreeSet::from(["d".into()])));
    }

    #[test]
    fn the_writes_to_a_key_become_one_change_from_the_committed_state() {
        let mut transaction = begin();
        transaction.put("created", "1".into(), MAJOR);
        transaction.put("undone", "1".into(), MAJOR);
        transaction.savepoint();
        transaction.delete("a", Bytes::new(), MAJOR);
        transaction.set_cascade(Uuid::from_u128(1));
        transaction.savepoint();
        transaction.put("created", "2".into(), MINOR);
        transaction.delete("undone", Bytes::new(), MAJOR);
        transaction.finish().unwrap();

        let writes = transaction.writes.iter();
        let writes: Vec<_> =
            writes.map(|write| (&*write.key, write.operation, write.class, write.cascade)).collect();
        let deleted = ("a", Operation::Delete, MAJOR, Some(Uuid::from_u128(1)));
        assert_eq!(writes, [deleted, ("created", Operation::Create, MAJOR, None)]);
        assert!(transaction.depends_on(&BTreeSet::from(["undone".into()])));
    }
}
