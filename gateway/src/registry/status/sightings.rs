//! When each cluster last answered. Replicas tell each other once a minute, in one commit for all clusters.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bcs_store::{Class, Entry, Error, Keep, Transaction, View};
use jiff::Timestamp;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::drivers::OWN_NAME;
use crate::registry::Registry;

const PREFIX: &str = "seen/";
const CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };
const SAVE_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Sightings {
    view: View,
    own: Mutex<HashMap<Uuid, Timestamp>>,
}

impl Sightings {
    pub(super) fn new(view: View) -> Self {
        Self { view, own: Mutex::default() }
    }

    pub(super) fn note(&self, cluster: Uuid, time: Timestamp) {
        self.own.lock().insert(cluster, time);
    }

    /// The latest sighting by any replica.
    pub(super) fn last(&self, cluster: Uuid) -> Option<Timestamp> {
        let saved = self.view.current().get(&key(cluster)).and_then(|entry| time_in(entry));
        self.own.lock().get(&cluster).copied().max(saved)
    }

    /// Saves this replica's sightings where they are the latest, and forgets the clusters that are not `registered`.
    async fn save(&self, registered: &HashSet<Uuid>) -> Result<(), Error> {
        let snapshot = self.view.current();
        let mut transaction = Transaction::new(snapshot.clone(), OWN_NAME);
        for entry in snapshot.range(PREFIX, None) {
            if !entry.key[PREFIX.len()..].parse().is_ok_and(|cluster| registered.contains(&cluster)) {
                transaction.delete(&entry.key, entry.body.clone(), CLASS);
            }
        }
        self.own.lock().retain(|cluster, _| registered.contains(cluster));
        for (cluster, time) in self.own.lock().clone() {
            if snapshot.get(&key(cluster)).and_then(|entry| time_in(entry)) < Some(time) {
                transaction.put(&key(cluster), time.to_string().into(), CLASS);
            }
        }
        if transaction.written_keys().next().is_some() {
            self.view.commit(transaction).await?;
        }
        Ok(())
    }
}

pub(super) async fn keep_saving(registry: Arc<Registry>) {
    loop {
        tokio::time::sleep(SAVE_INTERVAL).await;
        let Ok(records) = registry.records() else { continue };
        let registered = records.remote_clusters().iter().map(|cluster| cluster.id.uid).collect();
        // The next round makes up for a failure, such as a race with another replica.
        if let Err(error) = registry.monitor.sightings.save(&registered).await {
            tracing::debug!(%error, "cannot save when the clusters were last seen");
        }
    }
}

fn key(cluster: Uuid) -> String {
    format!("{PREFIX}{cluster}")
}

fn time_in(entry: &Entry) -> Option<Timestamp> {
    str::from_utf8(&entry.body).ok()?.parse().ok()
}
