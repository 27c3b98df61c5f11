//! Writing what a Kubernetes cluster is seen to do into its record, where it reads as any other history.
//!
//! Beside the objects, the record holds the [`Recording`] and, under `position:` and a kind's name, the
//! `resourceVersion` up to which that kind is recorded. A position commits with the changes that it covers, so the next
//! recorder goes on from exactly there.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bcs_model::json::ValueExt;
use bcs_model::object::field_managers::last_writer;
use bcs_model::object::portable::differ_only_in_status;
use bcs_model::options::ReadAt;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_store::{Author, BASELINE, Claim, Class, Entry, Keep, Log, Revision, Transaction, Version};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::key::{self, Key};
use crate::objects::Objects;
use crate::open::InUse;
use crate::recording::{self, Recording};
use crate::trace::{self, Trace};
use crate::{cost, failure, stored};

const BOOKKEEPING: Class = Class { encrypted: false, keep: Keep::Nothing };
const VERSIONED: Class = Class { encrypted: false, keep: Keep::Version };

/// A commit is made at once when it has this many objects or bytes.
const BATCH_OBJECTS: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;

/// Kubernetes does not say who deleted an object.
const UNKNOWN_AUTHOR: &str = "unknown";

/// What was seen of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// It was created or changed.
    Written,
    /// It was in a later list, and may be as the record has it.
    Listed,
    /// It was in its kind's first list. Unless it is younger than the record, nobody is known to have changed it.
    Found,
    /// It was removed.
    Removed,
}

/// The one writer of a record. What it is told is stored by the next [`Recorder::flush`]. Drop it after any failure.
pub struct Recorder {
    cluster: InUse,
    log: Log,
    /// How completely the cluster is recorded. Changes to this are stored with the next commit.
    pub recording: Recording,
    /// The same as it is stored, and the revision at which this recorder stored it.
    stored: (Recording, Revision),
    /// How far the database's clock is ahead of this machine's.
    clock_skew: SignedDuration,
    transaction: Transaction,
    /// The keys that the transaction writes. It would keep only the last of two writes to one.
    written: HashSet<String>,
    bytes: usize,
    positions: BTreeMap<String, Revision>,
}

impl Recorder {
    pub(crate) async fn take_over(cluster: InUse, log: Log) -> Result<Self, Status> {
        let now = log.now().await.map_err(failure::from_store)?;
        let clock_skew = now.duration_since(Timestamp::now());
        let mut transaction = Transaction::new(cluster.snapshot(ReadAt::Latest).await?, "");
        let mut recording = match transaction.get(recording::KEY) {
            Some(entry) => serde_json::from_slice(&entry.body).map_err(failure::internal)?,
            None => Recording::default(),
        };
        recording.take_over(now);
        transaction.put(
            recording::KEY,
            serde_json::to_vec(&recording).map_err(failure::internal)?.into(),
            BOOKKEEPING,
        );
        let revision = cluster.view.commit(transaction).await.map_err(failure::from_store)?;
        Ok(Self {
            transaction: Transaction::new(cluster.snapshot(ReadAt::NotOlderThan(revision)).await?, ""),
            stored: (recording.clone(), revision),
            recording,
            cluster,
            log,
            clock_skew,
            written: HashSet::new(),
            bytes: 0,
            positions: BTreeMap::new(),
        })
    }

    /// The time by the clock that dates the changes.
    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.clock_skew
    }

    /// Gives a sign of life. Call it every [`Recording::HEARTBEAT`], and before stopping.
    pub fn beat(&mut self) {
        let now = self.now();
        self.recording.beat(now, now.checked_sub(self.log.retention()).unwrap_or(Timestamp::MIN));
    }

    /// The objects as of the last commit.
    pub fn objects(&self) -> Objects {
        Objects(self.transaction.snapshot().clone())
    }

    /// The `resourceVersion` up to which a kind has been committed.
    pub fn position(&self, resource: &str) -> Option<Revision> {
        str::from_utf8(&self.transaction.snapshot().get(&position_key(resource))?.body).ok()?.parse().ok()
    }

    /// Notes that every change of a kind up to this `resourceVersion` has been told.
    pub fn set_position(&mut self, resource: &str, position: Revision) {
        self.positions.insert(resource.to_owned(), position);
    }

    /// Records an object as the cluster shows it, with its `apiVersion` and `kind`.
    pub async fn record(
        &mut self,
        resource: Qualified<'_>,
        object: &Value,
        sighting: Sighting,
    ) -> Result<(), Status> {
        let key = key::of_value(resource, object);
        if !key::has_history(&key) {
            return Err(failure::internal(format!("{resource} must not be recorded")));
        }
        self.make_room_for(&key).await?;
        let origin = object.str_at(&["metadata", "resourceVersion"]).parse().ok();
        let body = stored::encode(object)?;
        let mut old = None;
        if let Some(entry) = self.transaction.snapshot().get(&key).cloned() {
            // Kubernetes gives an object a new version for some writes that change nothing, and their notes look for it.
            if entry.body == body && matches!(sighting, Sighting::Listed | Sighting::Found) {
                return Ok(());
            }
            old = Some(stored::decode(&entry)?);
            // The removal of an earlier object of this name has been missed.
            if old.take_if(|old| old.uid() != object.uid()).is_some() {
                self.remove(&entry, Author { origin, ..Author::named(UNKNOWN_AUTHOR) });
                self.flush().await?;
            }
        }

        let mut author = Author { origin, ..Author::named(UNKNOWN_AUTHOR) };
        self.bytes += body.len();
        self.written.insert(key.clone());
        if sighting == Sighting::Removed {
            self.transaction.set_author(author);
            self.transaction.delete(&key, body, VERSIONED);
            return Ok(());
        }

        let begins_deletion =
            object.is_terminating() && old.as_ref().is_some_and(|old| !old.is_terminating());
        if !begins_deletion && let Some(manager) = last_writer(old.as_ref(), object) {
            author.user = manager.replace('\0', "");
        }
        if sighting == Sighting::Found && self.is_older_than_record(object) {
            author.changeset = Some(BASELINE);
        }
        let is_minor = old.as_ref().is_some_and(|old| differ_only_in_status(old, object));
        self.claim(body.len(), old.is_none())?;
        self.transaction.set_author(author);
        self.transaction.put(
            &key,
            body,
            if is_minor { Class { keep: Keep::MinorVersion, ..VERSIONED } } else { VERSIONED },
        );
        if begins_deletion {
            self.transaction.announce_deletion();
        }
        Ok(())
    }

    /// Records the removal of a kind's objects that a list at `origin` did not have. It has them as namespace and name.
    pub async fn remove_others(
        &mut self,
        resource: Qualified<'_>,
        listed: &HashSet<(String, String)>,
        origin: Revision,
    ) -> Result<(), Status> {
        self.remove_unlisted(
            resource,
            listed,
            Author { origin: Some(origin), ..Author::named(UNKNOWN_AUTHOR) },
        )
        .await
    }

    /// Drops the objects of a kind that is no longer to be recorded. The feed does not show that as a change.
    pub async fn forget(&mut self, resource: Qualified<'_>) -> Result<(), Status> {
        self.recording.forget(&resource.to_string());
        self.remove_unlisted(
            resource,
            &HashSet::new(),
            Author { changeset: Some(BASELINE), ..Author::named(UNKNOWN_AUTHOR) },
        )
        .await
    }

    async fn remove_unlisted(
        &mut self,
        resource: Qualified<'_>,
        listed: &HashSet<(String, String)>,
        author: Author,
    ) -> Result<(), Status> {
        self.flush().await?;
        let snapshot = self.transaction.snapshot().clone();
        for entry in snapshot.range(&key::prefix(resource.group, resource.name), None) {
            cost::pace().await?;
            let Some(Key { namespace, name, .. }) = Key::parse(&entry.key) else { continue };
            if !listed.contains(&(namespace.unwrap_or_default().to_owned(), name.to_owned())) {
                self.make_room_for(&entry.key).await?;
                self.remove(entry, author.clone());
            }
        }
        Ok(())
    }

    /// Notes a write to an object that is not recorded.
    pub async fn trace(&mut self, object: Key<'_>, trace: &Trace, author: Author) -> Result<(), Status> {
        let key = key::of_object(object.group, object.plural, object.namespace, object.name);
        self.make_room_for(&key).await?;
        self.transaction.set_author(author);
        trace.write(&mut self.transaction, &key)?;
        self.written.insert(key);
        Ok(())
    }

    /// Notes that the namespace with this uid held only recorded objects when it was deleted.
    pub async fn note_fully_recorded(&mut self, namespace_uid: &str) -> Result<(), Status> {
        let key = trace::fully_recorded_key(namespace_uid);
        self.make_room_for(&key).await?;
        self.transaction.set_author(Author { changeset: Some(BASELINE), ..Author::named(UNKNOWN_AUTHOR) });
        self.transaction.trace(&key, "{}".into());
        self.written.insert(key);
        Ok(())
    }

    /// An object's committed versions, oldest first.
    pub async fn versions_of(&self, object: Key<'_>) -> Result<Vec<Version>, Status> {
        let key = key::of_object(object.group, object.plural, object.namespace, object.name);
        self.cluster.view.history(&key).await.map_err(failure::from_store)
    }

    /// Names the gateway's caller for committed versions, in place of their field managers.
    pub async fn set_author(&self, revisions: &[Revision], author: &Author) -> Result<(), Status> {
        self.log.set_author(revisions, author).await.map_err(failure::from_store)
    }

    /// Commits what it has been told. It fails if another recorder has taken over.
    pub async fn flush(&mut self) -> Result<(), Status> {
        if self.written.is_empty() && self.positions.is_empty() && self.recording == self.stored.0 {
            return Ok(());
        }
        let mut transaction =
            std::mem::replace(&mut self.transaction, Transaction::new(self.cluster.view.current(), ""));
        if transaction.get(recording::KEY).is_none_or(|entry| entry.revision != self.stored.1) {
            return Err(Status::new(Reason::Conflict, "another replica has taken over the recording"));
        }
        transaction.set_author(Author::default());
        for (resource, position) in std::mem::take(&mut self.positions) {
            transaction.put(&position_key(&resource), position.to_string().into(), BOOKKEEPING);
        }
        if self.recording != self.stored.0 {
            transaction.put(
                recording::KEY,
                serde_json::to_vec(&self.recording).map_err(failure::internal)?.into(),
                BOOKKEEPING,
            );
        }
        let writes = transaction.written_keys().count() as u64;
        let first = self.cluster.view.commit(transaction).await.map_err(failure::from_store)?;
        let last = first + writes.saturating_sub(1);
        if self.recording != self.stored.0 {
            self.stored = (self.recording.clone(), last);
        }
        self.transaction = Transaction::new(self.cluster.snapshot(ReadAt::NotOlderThan(last)).await?, "");
        self.written.clear();
        self.bytes = 0;
        Ok(())
    }

    async fn make_room_for(&mut self, key: &str) -> Result<(), Status> {
        if self.written.contains(key) || self.written.len() >= BATCH_OBJECTS || self.bytes >= BATCH_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    /// Records a removal that was not seen as it happened.
    fn remove(&mut self, entry: &Arc<Entry>, author: Author) {
        self.transaction.set_author(author);
        self.transaction.delete(&entry.key, entry.body.clone(), VERSIONED);
        self.written.insert(entry.key.to_string());
        self.bytes += entry.body.len();
    }

    fn claim(&mut self, bytes: usize, is_new: bool) -> Result<(), Status> {
        if is_new && !self.cluster.memory.lets_grow(self.transaction.snapshot().memory()) {
            return Err(Status::new(
                Reason::TooManyRequests,
                "the record takes its whole share of the gateway's memory",
            ));
        }
        if let Some(quota) = self.cluster.quota() {
            self.transaction.claim(Claim { quota, bytes: bytes as u64, entries: is_new.into() });
        }
        Ok(())
    }

    fn is_older_than_record(&self, object: &Value) -> bool {
        // A creation's time is cut to the second.
        let created =
            object.str_at(&["metadata", "creationTimestamp"]).parse::<Timestamp>().unwrap_or(Timestamp::MIN);
        self.recording.began().is_none_or(|began| created.as_second() < began.as_second())
    }
}

fn position_key(resource: &str) -> String {
    ["position:", resource].concat()
}
