//! Clusters, grants, roles, tokens, delegations and fleets. Their types are in `bcs_model::gateway`.
//!
//! They are ordinary objects in one reserved Mesos-style cluster, whose driver validates, watches and replicates
//! them. Requests are decided on a copy in memory that trails the database by at most half a second. A refusal is
//! checked against the database, so that a right which was just given works at once.

mod cluster;
mod delegations;
mod describe;
mod forks;
mod in_use;
mod kinds;
mod recording;
mod records;
mod removal;
mod restore;
mod sessions;
mod status;
mod subjects;
mod upkeep;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use bcs_mesos::Mesos;
use bcs_model::gateway::Quota;
use bcs_model::status::{Reason, Status};
use bcs_store::{ClusterId, Freshness, Store, View};
use rustls::ClientConfig;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub(crate) use self::cluster::Cluster;
pub(crate) use self::delegations::Asker;
pub(crate) use self::describe::summary;
pub(crate) use self::forks::NewFork;
pub(crate) use self::recording::record_clusters;
pub(crate) use self::records::Records;
pub(crate) use self::removal::Deletion;
pub(crate) use self::restore::keep_revocations;
use self::sessions::Sessions;
use self::status::Monitor;
pub(crate) use self::subjects::{ADMINS, MONITORS, is_admin};
pub(crate) use self::upkeep::{FIRST_CLUSTER, seed};
use crate::drivers::{Agents, Driver, Drivers, History, MesosDriver, Storage, TokenFiles, scratch_id};

/// How often the registry does its background work, and how long it waits for the database.
#[derive(Clone, Copy)]
pub(crate) struct Timers {
    /// The pause between checks that the records in memory are current. It bounds how late a revocation on another
    /// replica takes effect here.
    pub(crate) confirm_interval: Duration,
    /// How long the database may take over such a check before it counts as unreachable.
    pub(crate) confirm_timeout: Duration,
    /// How long the last known records are trusted while the database is unreachable.
    pub(crate) database_grace: Duration,
    /// The pause between rounds of tidying.
    pub(crate) upkeep_interval: Duration,
}

impl Timers {
    /// The timers of a serving gateway, whose operator chooses only the grace period.
    pub(crate) fn with_grace(database_grace: Duration) -> Self {
        Self {
            confirm_interval: Duration::from_millis(500),
            confirm_timeout: Duration::from_secs(3),
            database_grace,
            upkeep_interval: Duration::from_mins(10),
        }
    }
}

pub(crate) struct Registry {
    store: Store,
    drivers: Arc<Drivers>,
    heartbeats: View,
    pub(crate) sessions: Sessions,
    /// The cluster that holds the records.
    reserved: MesosDriver,
    current: ArcSwap<Records>,
    /// Makes updates of `current` take turns, so that it never steps back.
    updating: tokio::sync::Mutex<()>,
    /// Makes writes of delegations take turns, so that they seldom conflict.
    delegating: tokio::sync::Mutex<()>,
    in_use: in_use::Attempts,
    monitor: Arc<Monitor>,
    opened: Instant,
    /// When the database last confirmed `current`, in milliseconds after `opened`.
    confirmed: AtomicU64,
    /// Whether the last background check reached the database.
    reachable: AtomicBool,
    timers: Timers,
}

/// The reserved cluster's id in the store. No registered cluster can have this uid or this name.
fn reserved_id() -> ClusterId {
    ClusterId { uid: Uuid::nil(), name: String::new() }
}

/// The log for what changes every few seconds: leases, when clusters were last seen, notes for recorders, and the
/// console's sessions. It is apart from the records, which every replica parses again whenever one of them changes.
fn heartbeats_id() -> ClusterId {
    ClusterId { uid: Uuid::from_u128(1), name: "(heartbeats)".into() }
}

impl Registry {
    /// Loads the records. Call [`Self::start_following`] to keep them current. `replicas` trusts other replicas.
    pub(crate) async fn open(
        store: Store,
        mesos: Mesos,
        token_files: Vec<(String, PathBuf)>,
        replicas: ClientConfig,
        timers: Timers,
    ) -> anyhow::Result<Arc<Self>> {
        let token_files = TokenFiles::new(token_files, store.view(&reserved_id()).await?);
        let heartbeats = store.view(&heartbeats_id()).await?;
        let monitor = Arc::new(Monitor::new(heartbeats.clone()));
        let reserved = MesosDriver::new(mesos.reserved(reserved_id(), kinds::all(monitor.clone()))?);
        let drivers = Arc::new(Drivers::new(
            mesos,
            heartbeats.clone(),
            token_files,
            Agents::new(heartbeats.clone(), replicas)?,
        ));
        let records = Records::new(reserved.objects(Freshness::Latest).await?, drivers.clone());
        drivers.token_files.tie(|id| records.cluster_spec(id)).await?;
        for warning in drivers.token_files.unused(|id| records.cluster_spec(id)) {
            tracing::warn!("{warning}");
        }
        Ok(Arc::new(Self {
            store,
            drivers,
            sessions: Sessions::new(heartbeats.clone()),
            heartbeats,
            reserved,
            current: ArcSwap::from_pointee(records),
            updating: Default::default(),
            delegating: Default::default(),
            in_use: Default::default(),
            monitor,
            opened: Instant::now(),
            confirmed: AtomicU64::new(0),
            reachable: AtomicBool::new(true),
            timers,
        }))
    }

    pub(crate) fn is_reachable(&self) -> bool {
        self.reachable.load(Ordering::Relaxed)
    }

    /// The last known records, unless the database has been away for longer than the grace period.
    pub(crate) fn records(&self) -> Result<Arc<Records>, Status> {
        let confirmed = Duration::from_millis(self.confirmed.load(Ordering::Relaxed));
        if !self.is_reachable()
            && self.opened.elapsed().saturating_sub(confirmed) > self.timers.database_grace
        {
            let message = "the database is unavailable, and the last known grants are too old to trust";
            return Err(Status::new(Reason::ServiceUnavailable, message));
        }
        Ok(self.current.load_full())
    }

    /// The records with every change made so far, or the last known ones while the database is away.
    pub(crate) async fn latest(&self) -> Result<Arc<Records>, Status> {
        if self.is_reachable() {
            // If this fails, `records` decides whether the last known ones will do.
            let _ = self.confirm().await;
        }
        self.records()
    }

    /// Decides on the last known records, and again on the latest before it refuses.
    pub(crate) async fn decide<T, F>(&self, decision: impl Fn(Arc<Records>) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let known = self.records()?;
        let revision = known.revision();
        let refusal = match decision(known).await {
            Ok(allowed) => return Ok(allowed),
            Err(refusal) => refusal,
        };
        let latest = Box::pin(self.latest()).await?;
        if latest.revision() == revision { Err(refusal) } else { decision(latest).await }
    }

    /// The records with every change made so far, on any replica. It fails if the database does not answer.
    pub(crate) async fn confirm(&self) -> Result<Arc<Records>, Status> {
        let asked = self.opened.elapsed();
        let confirming = async {
            self.reserved.objects(Freshness::Latest).await?;
            self.catch_up().await
        };
        let unavailable = |_| Status::new(Reason::ServiceUnavailable, "the database is unavailable");
        let records = timeout(self.timers.confirm_timeout, confirming).await.map_err(unavailable)??;
        self.confirmed.fetch_max(asked.as_millis().try_into().unwrap_or(u64::MAX), Ordering::Relaxed);
        Ok(records)
    }

    /// The records with all that this replica has written or seen. It does not wait for other replicas' writes.
    pub(crate) async fn catch_up(&self) -> Result<Arc<Records>, Status> {
        let _turn = self.updating.lock().await;
        let objects = self.reserved.objects(Freshness::Cached).await?;
        if objects.revision() != self.current.load().revision() {
            let records = Records::new(objects, self.drivers.clone());
            self.drivers.token_files.tie(|id| records.cluster_spec(id)).await?;
            self.current.store(Arc::new(records));
        }
        Ok(self.current.load_full())
    }

    /// Keeps the records current and tidy, and checks the clusters, in the background, until `closing` is cancelled.
    pub(crate) fn start_following(self: &Arc<Self>, closing: &CancellationToken) {
        tokio::spawn(closing.clone().run_until_cancelled_owned(self.clone().follow()));
        let upkeep = upkeep::run(self.clone(), self.timers.upkeep_interval);
        tokio::spawn(closing.clone().run_until_cancelled_owned(upkeep));
        tokio::spawn(closing.clone().run_until_cancelled_owned(status::run(self.clone())));
        tokio::spawn(closing.clone().run_until_cancelled_owned(forks::remove_expired(self.clone())));
    }

    async fn follow(self: Arc<Self>) {
        loop {
            let outcome = self.confirm().await;
            let was_reachable = self.reachable.swap(outcome.is_ok(), Ordering::Relaxed);
            // Only a change is logged, so that an outage takes two lines.
            if was_reachable && let Err(error) = &outcome {
                tracing::error!(%error, "going on with the last known tokens and grants");
            }
            if !was_reachable && outcome.is_ok() {
                tracing::info!("the database is back");
            }
            sleep(self.timers.confirm_interval).await;
        }
    }

    /// Serves the gateway's own resources.
    pub(crate) fn driver(&self) -> &dyn Driver {
        &self.reserved
    }

    pub(crate) fn agents(&self) -> &Arc<Agents> {
        &self.drivers.agents
    }

    /// The earlier versions of the gateway's own resources.
    pub(crate) fn history(&self) -> &History {
        &self.reserved.0
    }

    /// A Mesos-style cluster for plans that belong to no cluster.
    pub(crate) fn scratch(&self) -> bcs_mesos::Cluster {
        self.drivers.stored(&scratch_id(), &Quota::default())
    }

    /// A warning for each `--cluster-token-file` that is not used.
    pub(crate) fn unused_token_files(&self, records: &Records) -> Vec<String> {
        self.drivers.token_files.unused(|id| records.cluster_spec(id))
    }
}
