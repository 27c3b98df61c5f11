//! Keeps each cluster's status.
//!
//! Every replica checks the clusters that it reaches directly, and those whose tunnel it holds. A finding is written
//! to the cluster's record only if it differs from what is there, so a healthy cluster costs no write. When a cluster
//! was last seen changes all the time, and is kept [apart](sightings).

mod check;
mod renewal;
mod sightings;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bcs_model::gateway::{
    ClusterSpec, ClusterStatus, Condition, Credentials, DriverKind, Endpoint, Readiness, Spec,
};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::{ClusterId, View};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use uuid::Uuid;

use self::sightings::Sightings;
use super::Registry;
use super::records::RemoteCluster;
use crate::drivers::{Presence, no_agent};

const TICK: Duration = Duration::from_millis(250);
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// With more clusters than this allows, the interval grows.
const CHECKS_PER_SECOND: usize = 300;
const CHECKS_AT_ONCE: usize = 256;
/// How long a cluster may be without an agent before its status says so. An agent that dials again takes less.
const AGENT_GRACE: Duration = Duration::from_secs(3);
/// How long a replica lets another's contrary finding stand.
const DISPUTE_INTERVAL: SignedDuration = SignedDuration::from_secs(60);

/// What this replica knows of the clusters' health.
pub(super) struct Monitor {
    sightings: Sightings,
    /// This replica's latest finding on each cluster that it checks.
    findings: Mutex<HashMap<Uuid, ClusterStatus>>,
}

/// When a cluster was last checked, and in which circumstances.
struct Schedule {
    checked: Option<Instant>,
    generation: i64,
    presence: Presence,
    /// When the presence last changed.
    since: Instant,
    /// The last check, which may still be running.
    task: Option<AbortHandle>,
}

impl Monitor {
    pub(super) fn new(heartbeats: View) -> Self {
        Self { sightings: Sightings::new(heartbeats), findings: Mutex::default() }
    }

    /// Gives a Cluster that is being served the parts of its status that are not stored.
    pub(super) fn complete(&self, cluster: &mut Value) {
        let created = cluster.str_at(&["metadata", "creationTimestamp"]).parse().unwrap_or_default();
        let generation = cluster["metadata"]["generation"].as_i64().unwrap_or_default();
        let only = |readiness| json!([Condition::new(readiness, String::new(), created, generation)]);
        // The gateway is such a cluster's API server, so it is ready whenever this can be read.
        if DriverKind::deserialize(&cluster["spec"]["driver"]).is_ok_and(|driver| !driver.is_remote()) {
            let status = json!({"conditions": only(Readiness::Ready), "version": bcs_mesos::GIT_VERSION});
            return cluster.set_at(&["status"], status);
        }
        if cluster.items_at(&["status", "conditions"]).is_empty() {
            cluster.set_at(&["status", "conditions"], only(Readiness::Checking));
        }
        let stored = cluster.str_at(&["status", "lastSeen"]).parse().ok();
        if let Some(seen) = cluster.uid().parse().ok().and_then(|uid| self.sightings.last(uid)).max(stored) {
            cluster.set_at(&["status", "lastSeen"], bcs_model::json::time(seen));
        }
    }
}

impl Schedule {
    /// Whether a check is to begin now. If so, it counts as made.
    fn take_turn(&mut self, cluster: &RemoteCluster, presence: Presence, interval: Duration) -> bool {
        if presence != self.presence {
            self.checked = None;
            self.presence = presence;
            self.since = Instant::now();
        }
        let is_ours = match presence {
            Presence::Here => true,
            Presence::Elsewhere => false,
            Presence::Nowhere => cluster.status.ready().is_none() || self.since.elapsed() >= AGENT_GRACE,
        };
        let is_stale =
            self.generation != cluster.generation || self.checked.is_none_or(|at| at.elapsed() >= interval);
        if is_ours && is_stale {
            self.checked = Some(Instant::now());
            self.generation = cluster.generation;
        }
        is_ours && is_stale
    }
}

/// Checks each cluster when it is due, for ever.
pub(super) async fn run(registry: Arc<Registry>) {
    let mut schedules = HashMap::<Uuid, Schedule>::new();
    let mut checks = JoinSet::new();
    let mut saving = JoinSet::new();
    saving.spawn(sightings::keep_saving(registry.clone()));
    loop {
        sleep(TICK).await;
        while checks.try_join_next().is_some() {}
        let Ok(records) = registry.records() else { continue };
        let clusters = records.remote_clusters();
        let interval = CHECK_INTERVAL.max(Duration::from_secs((clusters.len() / CHECKS_PER_SECOND) as u64));

        // Schedules are carried over one by one, which drops those of the clusters that have been removed.
        let mut earlier = std::mem::take(&mut schedules);
        let mut due = Vec::new();
        for cluster in clusters {
            let uid = cluster.id.uid;
            let presence = registry.presence(cluster);
            let new =
                || Schedule { checked: None, generation: 0, presence, since: Instant::now(), task: None };
            let mut schedule = earlier.remove(&uid).unwrap_or_else(new);
            if presence == Presence::Elsewhere {
                registry.monitor.findings.lock().remove(&uid);
            }
            if schedule.task.as_ref().is_none_or(AbortHandle::is_finished)
                && schedule.take_turn(cluster, presence, interval)
            {
                due.push(cluster);
            }
            schedules.insert(uid, schedule);
        }
        registry.monitor.findings.lock().retain(|uid, _| schedules.contains_key(uid));

        for cluster in due {
            if checks.len() >= CHECKS_AT_ONCE {
                checks.join_next().await;
            }
            let Some(schedule) = schedules.get_mut(&cluster.id.uid) else { continue };
            let registry = registry.clone();
            let cluster = cluster.clone();
            schedule.task = Some(checks.spawn(async move { registry.check(&cluster).await }));
        }
    }
}

impl Registry {
    /// A cluster's status by this replica's own latest check, or else as it is stored.
    pub(crate) fn status_of(&self, cluster: &RemoteCluster) -> ClusterStatus {
        let found = self.monitor.findings.lock().get(&cluster.id.uid).cloned();
        let mut status = found.unwrap_or_else(|| cluster.status.clone());
        status.last_seen = status.last_seen.max(self.monitor.sightings.last(cluster.id.uid));
        status
    }

    /// Fails unless the gateway can use a cluster with these settings, which need not be stored.
    pub(crate) async fn try_out(
        &self,
        id: &str,
        endpoint: &Endpoint,
        credentials: &Credentials,
    ) -> Result<(), Status> {
        check::version_of(id, &*self.drivers.on_trial(id, endpoint, credentials)?).await.map(drop)
    }

    /// Fails if a cluster that is reached directly would be lost by changing to agents. A new one can have none yet.
    pub(crate) async fn try_out_agents(&self, id: &str, spec: ClusterSpec) -> Result<(), Status> {
        let records = self.records()?;
        let is_it = |cluster: &&RemoteCluster| cluster.id.name == id && !cluster.has_agents;
        let Some(direct) = records.remote_clusters().iter().find(is_it) else { return Ok(()) };
        check::version_of(id, &*self.drivers.open(&direct.id, spec)?).await.map(drop)
    }

    /// Brings a cluster's status up to date at once, for a caller who has just changed its settings.
    pub(crate) async fn check_now(&self, id: &str) {
        let Ok(records) = self.records() else { return };
        if let Some(cluster) = records.remote_clusters().iter().find(|cluster| cluster.id.name == id) {
            self.check(cluster).await;
        }
    }

    /// A cluster without agents counts as here, since every replica reaches it.
    fn presence(&self, cluster: &RemoteCluster) -> Presence {
        if !cluster.has_agents {
            return Presence::Here;
        }
        match self.agents().presence(cluster.id.uid) {
            // No replica can renew its lease while the database is down.
            Presence::Nowhere if !self.is_reachable() => Presence::Elsewhere,
            presence => presence,
        }
    }

    async fn check(&self, cluster: &RemoteCluster) {
        let ClusterId { uid, name: id } = &cluster.id;
        let stored = &cluster.status;
        let mut status = ClusterStatus { last_seen: self.status_of(cluster).last_seen, ..stored.clone() };
        let (reason, message) = match self.examine(cluster, &mut status).await {
            Ok(remark) => (Readiness::Ready, remark),
            Err(failure) => check::verdict(&failure),
        };
        let earlier = stored.ready().filter(|earlier| earlier.reason == reason);
        let since = earlier.map_or_else(now, |earlier| earlier.last_transition_time);
        status.conditions = vec![Condition::new(reason, message.clone(), since, cluster.generation)];
        let previous = self.monitor.findings.lock().insert(*uid, status.clone());

        // Another replica may reach the cluster better or worse than this one. They must not take turns at every check.
        let is_repeated = previous.as_ref().and_then(ClusterStatus::ready).is_some_and(|previous| {
            previous.reason == reason && previous.observed_generation == cluster.generation
        });
        let is_disputed = stored.ready().is_some_and(|stored| {
            stored.reason != reason && now().duration_since(stored.last_transition_time) < DISPUTE_INTERVAL
        });
        if is_repeated && is_disputed && !cluster.has_agents {
            return;
        }
        if (ClusterStatus { last_seen: stored.last_seen, ..status.clone() }) == *stored {
            return;
        }
        // The uid keeps the finding from being given to a later cluster of the same id.
        let patch = json!({"metadata": {"uid": uid}, "status": status});
        let url = format!("{}/status", ClusterSpec::object_path(id));
        if let Err(error) = self.driver().ask(Method::PATCH, &url, Some(&patch)).await {
            return tracing::debug!(cluster = id, %error, "cannot store the cluster's status");
        }
        if stored.ready().is_some_and(|earlier| earlier.reason != reason || earlier.message != message) {
            tracing::info!(cluster = id, status = %reason, detail = message, "the cluster's status has changed");
        }
    }

    /// Fills in what the cluster says of itself. If it is ready, this returns anything that still needs attention.
    async fn examine(&self, cluster: &RemoteCluster, status: &mut ClusterStatus) -> Result<String, Status> {
        let id = &cluster.id.name;
        let records = self.records()?;
        let opened = records.cluster(id)?.ok_or_else(|| Status::not_found(ClusterSpec::RESOURCE, id))?;
        status.credential_expires = opened.driver.credential_expiry().await;
        if self.presence(cluster) == Presence::Nowhere {
            return Err(no_agent(&cluster.id));
        }
        status.version = check::version_of(id, &*opened.driver).await?;
        status.last_seen = Some(now());
        self.monitor.sightings.note(cluster.id.uid, now());
        if status.credential_expires.is_some()
            && let Err(error) = renewal::renew_if_due(self, &records, &opened).await
        {
            return Ok(check::clipped(&format!("the gateway cannot renew its token: {error}")));
        }
        Ok(String::new())
    }
}

/// Kubernetes' times are whole seconds.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
