//! Which replica records which cluster, in the log of heartbeats.
//!
//! `recorder-replicas/{replica}` has the end of a replica's one lease, and `recorders/{cluster}` names a replica. A lease
//! only saves work: of two replicas that both believe they hold a cluster, the record lets only the later one write.

use std::collections::HashSet;

use bcs_store::{Class, Entry, Error, Freshness, Keep, Snapshot, Transaction, View};
use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

use crate::drivers::OWN_NAME;

const REPLICAS: &str = "recorder-replicas/";
const CLUSTERS: &str = "recorders/";
const CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };

const LIFETIME: SignedDuration = SignedDuration::from_secs(8);
const RENEW_WHEN_LEFT: SignedDuration = SignedDuration::from_secs(6);

pub(super) struct RecorderLeases {
    view: View,
    /// This process. A restart makes another.
    replica: String,
    /// If the database is this process's alone, every other lease is left over from an earlier one.
    has_rivals: bool,
}

impl RecorderLeases {
    pub(super) fn new(view: View, has_rivals: bool) -> Self {
        Self { view, replica: Uuid::new_v4().to_string(), has_rivals }
    }

    /// Renews this replica's lease, takes the wanted clusters that no living replica has, and returns all that it holds.
    pub(super) async fn hold(&self, wanted: &HashSet<Uuid>) -> Result<HashSet<Uuid>, Error> {
        let snapshot = self.view.snapshot(Freshness::Latest).await?;
        let mut transaction = Transaction::new(snapshot.clone(), OWN_NAME);
        let now = Timestamp::now();

        // Clear away the dead replicas, and the clusters that are no longer recorded.
        let mut living = HashSet::from([self.replica.as_bytes()]);
        for entry in snapshot.range(REPLICAS, None) {
            let replica = &entry.key[REPLICAS.len()..];
            if self.has_rivals && end_of(entry).is_some_and(|end| end > now) {
                living.insert(replica.as_bytes());
            } else if replica != self.replica {
                transaction.delete(&entry.key, entry.body.clone(), CLASS);
            }
        }
        for entry in snapshot.range(CLUSTERS, None) {
            if !entry.key[CLUSTERS.len()..].parse().is_ok_and(|cluster| wanted.contains(&cluster)) {
                transaction.delete(&entry.key, entry.body.clone(), CLASS);
            }
        }

        let mut held = HashSet::new();
        for cluster in wanted {
            let key = format!("{CLUSTERS}{cluster}");
            match snapshot.get(&key) {
                Some(holder) if holder.body == self.replica => {}
                Some(holder) if living.contains(&*holder.body) => continue,
                _ => transaction.put(&key, self.replica.clone().into(), CLASS),
            }
            held.insert(*cluster);
        }
        if !held.is_empty()
            && self.has_rivals
            && self.own_end(&snapshot).is_none_or(|end| end.duration_since(now) < RENEW_WHEN_LEFT)
        {
            transaction.put(&self.own_key(), (now + LIFETIME).to_string().into(), CLASS);
        }
        if transaction.written_keys().next().is_some() {
            self.view.commit(transaction).await?;
        }
        Ok(held)
    }

    /// Lets other replicas take over at once. If that fails, the lease runs out in its own time.
    pub(super) async fn release(&self) {
        let mut transaction = Transaction::new(self.view.current(), OWN_NAME);
        transaction.delete(&self.own_key(), axum::body::Bytes::new(), CLASS);
        let _ = self.view.commit(transaction).await;
    }

    fn own_key(&self) -> String {
        format!("{REPLICAS}{}", self.replica)
    }

    fn own_end(&self, snapshot: &Snapshot) -> Option<Timestamp> {
        end_of(snapshot.get(&self.own_key())?)
    }
}

fn end_of(lease: &Entry) -> Option<Timestamp> {
    str::from_utf8(&lease.body).ok()?.parse().ok()
}
