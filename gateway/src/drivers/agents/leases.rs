//! Which replica holds which clusters' tunnels, as the database has it.
//!
//! `replicas/{replica}` is a replica's one lease, so it renews one row however many agents it holds.
//! `tunnels/{cluster}/{replica}` has the address at which that replica serves that cluster.
//!
//! A lease is only a hint. One that has run out is still tried, since no replica can renew its own while the database
//! is down, and since clocks differ.

use std::collections::HashMap;
use std::net::SocketAddr;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use bcs_store::{Class, Entry, Error, Freshness, Keep, Snapshot, Transaction, View};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::drivers::OWN_NAME;

const REPLICAS: &str = "replicas/";
const TUNNELS: &str = "tunnels/";
const PLAIN: Class = Class { encrypted: false, keep: Keep::Nothing };
const SECRET: Class = Class { encrypted: true, keep: Keep::Nothing };

const LIFETIME: SignedDuration = SignedDuration::from_secs(30);
const RENEW_WHEN_LEFT: SignedDuration = SignedDuration::from_secs(20);
/// What is left of a lease after a shutdown. Requests wait this long for the agents to reach another replica.
const HANDOVER: SignedDuration = SignedDuration::from_secs(3);
/// How long after its end a lease is deleted, by any replica.
const KEPT_AFTER_END: SignedDuration = SignedDuration::from_secs(60);

pub(super) struct Leases {
    view: View,
    /// This process. A restart makes another.
    replica: Uuid,
    secret: String,
}

#[derive(Serialize, Deserialize)]
struct ReplicaLease {
    until: Timestamp,
    /// What other replicas prove themselves with. Reading it takes the database and the encryption key.
    secret: String,
}

/// A replica that holds a tunnel to a cluster, or did.
pub(super) struct Holder {
    pub(super) replica: Uuid,
    pub(super) address: SocketAddr,
    pub(super) secret: String,
    /// Whether its lease is still running.
    pub(super) is_current: bool,
    pub(super) is_this_replica: bool,
}

impl Leases {
    pub(super) fn new(view: View, secret: String) -> Self {
        Self { view, replica: Uuid::new_v4(), secret }
    }

    pub(super) fn is_own_secret(&self, token: &str) -> bool {
        verify_slices_are_equal(token.as_bytes(), self.secret.as_bytes()).is_ok()
    }

    /// As this replica has them in memory.
    pub(super) fn holders(&self, cluster: Uuid) -> Vec<Holder> {
        let snapshot = self.view.current();
        let holder = |entry: &Entry| {
            let (_, replica) = parse_tunnel_key(&entry.key)?;
            let ReplicaLease { until, secret } = lease_of(&snapshot, replica)?;
            let address = str::from_utf8(&entry.body).ok()?.parse().ok()?;
            let is_current = until > Timestamp::now();
            Some(Holder { replica, address, secret, is_current, is_this_replica: replica == self.replica })
        };
        snapshot.range(&format!("{TUNNELS}{cluster}/"), None).filter_map(|entry| holder(entry)).collect()
    }

    /// Reads what other replicas have just written. If the database is down, what is in memory has to do.
    pub(super) async fn refresh(&self) {
        let _ = self.view.snapshot(Freshness::Latest).await;
    }

    /// Makes the database say that this replica holds just these clusters, and clears away dead replicas' leases.
    pub(super) async fn publish(&self, held: &HashMap<Uuid, SocketAddr>) -> Result<(), Error> {
        loop {
            let mut transaction = Transaction::new(self.view.current(), OWN_NAME);
            self.stage_removals(&mut transaction, held);
            self.stage_own(&mut transaction, held);
            if transaction.written_keys().next().is_none() {
                return Ok(());
            }
            match self.view.commit(transaction).await {
                Err(Error::Conflict) => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    fn stage_removals(&self, transaction: &mut Transaction, held: &HashMap<Uuid, SocketAddr>) {
        let snapshot = transaction.snapshot().clone();
        let mut living = Vec::new();
        for entry in snapshot.range(REPLICAS, None) {
            let lease = serde_json::from_slice::<ReplicaLease>(&entry.body);
            if lease.is_ok_and(|lease| Timestamp::now().duration_since(lease.until) < KEPT_AFTER_END) {
                living.extend(entry.key[REPLICAS.len()..].parse::<Uuid>());
            } else {
                transaction.delete(&entry.key, entry.body.clone(), SECRET);
            }
        }
        for entry in snapshot.range(TUNNELS, None) {
            let is_needed = parse_tunnel_key(&entry.key).is_some_and(|(cluster, replica)| {
                if replica == self.replica { held.contains_key(&cluster) } else { living.contains(&replica) }
            });
            if !is_needed {
                transaction.delete(&entry.key, entry.body.clone(), PLAIN);
            }
        }
    }

    fn stage_own(&self, transaction: &mut Transaction, held: &HashMap<Uuid, SocketAddr>) {
        let now = Timestamp::now();
        let own = lease_of(transaction.snapshot(), self.replica);
        if !held.is_empty() && own.is_none_or(|lease| lease.until.duration_since(now) < RENEW_WHEN_LEFT) {
            self.stage_lease(transaction, now + LIFETIME);
        }
        for (cluster, address) in held {
            let key = format!("{TUNNELS}{cluster}/{}", self.replica);
            let address = address.to_string();
            if transaction.snapshot().get(&key).is_none_or(|stored| stored.body != address) {
                transaction.put(&key, address.into(), PLAIN);
            }
        }
    }

    fn stage_lease(&self, transaction: &mut Transaction, until: Timestamp) {
        let lease = json!(ReplicaLease { until, secret: self.secret.clone() });
        transaction.put(&format!("{REPLICAS}{}", self.replica), lease.to_string().into(), SECRET);
    }

    /// Shortens this replica's lease for a shutdown. If that fails, the lease runs out in its own time.
    pub(super) async fn run_out(&self) {
        let mut transaction = Transaction::new(self.view.current(), OWN_NAME);
        if lease_of(transaction.snapshot(), self.replica).is_some() {
            self.stage_lease(&mut transaction, Timestamp::now() + HANDOVER);
            let _ = self.view.commit(transaction).await;
        }
    }
}

fn lease_of(snapshot: &Snapshot, replica: Uuid) -> Option<ReplicaLease> {
    serde_json::from_slice(&snapshot.get(&format!("{REPLICAS}{replica}"))?.body).ok()
}

/// The cluster and the replica in a key under [`TUNNELS`].
fn parse_tunnel_key(key: &str) -> Option<(Uuid, Uuid)> {
    let (cluster, replica) = key.strip_prefix(TUNNELS)?.split_once('/')?;
    Some((cluster.parse().ok()?, replica.parse().ok()?))
}
