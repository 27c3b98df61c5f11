//! `/metrics`. Requests are counted as they end; everything else is read when Prometheus asks.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bcs_limits::Usage;
use bcs_mesos::Mesos;
use bcs_model::gateway::Readiness;
use bcs_model::request::Verb;
use bcs_model::status::{Reason, Status};
use bcs_store::{Statistics, Store, WriteObstacle};
use http::header;
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::Gateway;
use super::exchange::Exchange;
use crate::registry::Records;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

/// No label takes its values from a request, so no caller can make the series multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct LatencyLabels {
    driver: &'static str,
    verb: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    driver: &'static str,
    verb: &'static str,
    code: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ClusterLabel {
    cluster: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct StatusLabels {
    cluster: String,
    status: String,
    version: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct CauseLabel {
    cause: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct LimitLabel {
    limit: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct QuotaLabels {
    cluster: String,
    resource: &'static str,
}

pub(crate) struct Metrics {
    store: Store,
    mesos: Mesos,
    requests: Family<RequestLabels, Counter<u64, AtomicU64>>,
    latency: Family<LatencyLabels, Histogram>,
}

impl Metrics {
    pub(crate) fn new(store: Store, mesos: Mesos) -> Self {
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_125, 2.0, 18));
        Self { store, mesos, requests: Family::default(), latency: Family::new_with_constructor(buckets) }
    }

    pub(super) fn record(&self, exchange: &Exchange) {
        let verb = match &exchange.call {
            Some(call) if call.api.verb != Verb::Other => call.api.verb.as_str(),
            _ => "other",
        };
        let driver = exchange.driver_label;
        self.requests.get_or_create(&RequestLabels { driver, verb, code: exchange.code }).inc();
        self.latency
            .get_or_create(&LatencyLabels { driver, verb })
            .observe(exchange.started.elapsed().as_secs_f64());
    }

    pub(crate) async fn report(&self, gateway: &Gateway) -> Result<Response, Status> {
        let records = gateway.registry.records()?;
        let unwritable = write_obstacles(&self.store).await;
        let database_up = ConstGauge::new(i64::from(gateway.registry.is_reachable()));
        let mut all = Registry::with_prefix("bcs");
        all.register("requests", "Requests answered", self.requests.clone());
        all.register("request_duration_seconds", "Time to a response's headers", self.latency.clone());
        all.register("open_requests", "Requests in flight", gateway.limits.open_requests.clone());
        all.register(
            "open_streams",
            "Watches, followed logs and upgrades",
            gateway.limits.open_streams.clone(),
        );
        all.register(
            "audit_records_dropped",
            "Records lost to a full backlog",
            gateway.audit.dropped.clone(),
        );
        all.register("database_up", "Whether the database answered when last asked", database_up);
        all.register("database_unwritable", "Whether the database refuses writes for this cause", unwritable);
        register_store(all.sub_registry_with_prefix("store"), self.store.statistics());
        self.register_limits(all.sub_registry_with_prefix("limit"), gateway);
        // These go through every cluster's record.
        bcs_limits::step_aside().await.map_err(bcs_mesos::too_busy)?;
        register_clusters(all.sub_registry_with_prefix("cluster"), gateway, &records);
        register_quotas(all.sub_registry_with_prefix("quota"), &records);

        let mut page = String::new();
        text::encode(&mut page, &all)
            .map_err(|error| Status::new(Reason::InternalError, error.to_string()))?;
        Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], page).into_response())
    }

    fn register_limits(&self, registry: &mut Registry, gateway: &Gateway) {
        let [capacities, uses, waiters] =
            std::array::from_fn(|_| Family::<LimitLabel, Gauge<u64, AtomicU64>>::default());
        let refusals = Family::<LimitLabel, Counter>::default();
        let report = |limit, capacity, used| {
            capacities.get_or_create(&LimitLabel { limit }).set(capacity);
            uses.get_or_create(&LimitLabel { limit }).set(used);
        };
        let shared = &gateway.limits.capacity;
        for Usage { resource, capacity, used, waiting, refused } in
            shared.usage().into_iter().chain(self.store.connection_usage())
        {
            let limit = resource.name();
            report(limit, capacity, used);
            waiters.get_or_create(&LimitLabel { limit }).set(waiting);
            refusals.get_or_create(&LimitLabel { limit }).inc_by(refused);
        }
        report("object_memory", self.mesos.object_memory_limit(), self.mesos.object_memory());
        if let Some(resident) = bcs_limits::memory::resident() {
            report(
                "memory_budget",
                shared.memory_budget,
                resident.saturating_sub(self.mesos.object_memory()),
            );
        }
        registry.register("capacity", "How much of a limited resource there is for all users", capacities);
        registry.register("used", "How much of it is in use", uses);
        registry.register("waiting", "Requests and background tasks that wait for it", waiters);
        registry.register("refusals", "Requests that got 429 for lack of it", refusals);
    }
}

/// Only the clusters that are in memory get series.
fn register_quotas(registry: &mut Registry, records: &Records) {
    let [limits, uses] = std::array::from_fn(|_| Family::<QuotaLabels, Gauge<u64, AtomicU64>>::default());
    for id in records.stored_cluster_ids() {
        let Ok(Some(cluster)) = records.cluster(&id) else { continue };
        let Some(stored) = cluster.driver.storage().and_then(|storage| storage.usage()) else { continue };
        for (resource, limit, used) in
            [("bytes", stored.quota.bytes, stored.bytes), ("objects", stored.quota.entries, stored.objects)]
        {
            let labels = QuotaLabels { cluster: id.clone(), resource };
            limits.get_or_create(&labels).set(limit);
            uses.get_or_create(&labels).set(used);
        }
    }
    registry.register("limit", "The most that a Mesos-style cluster may store", limits);
    registry.register("used", "What it stores, history included", uses);
}

fn register_store(registry: &mut Registry, store: Statistics) {
    for (name, help, count) in [
        ("commit_batches", "Batches committed", store.commit_batches),
        ("committed_writes", "Changes in those batches", store.committed_writes),
        ("conflicts", "Transactions that lost a race", store.conflicts),
        ("barriers", "Queries that made reads linearizable", store.barriers),
        ("reloads", "Clusters loaded again after a rewind or after falling behind", store.reloads),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    registry.register(
        "commit_seconds",
        "Time in commits",
        ConstCounter::new(store.commit_time.as_secs_f64()),
    );
    for (name, help, level) in [
        ("views", "Clusters in memory", store.views),
        ("watchers", "Open watches", store.watchers),
        ("watch_lag", "Changes that the slowest watcher has yet to take", store.watch_lag),
        ("compaction_backlog", "Changes still to be swept", store.compaction_backlog),
        ("oldest_snapshot_seconds", "Age of what holds off vacuum", store.oldest_snapshot_age.as_secs()),
    ] {
        registry.register(name, help, ConstGauge::new(level as f64));
    }
}

/// If the database is down, no obstacle is reported. `database_up` reports the outage.
async fn write_obstacles(store: &Store) -> Family<CauseLabel, Gauge> {
    let found = match timeout(HEALTH_TIMEOUT, store.write_obstacle()).await {
        Ok(Ok(found)) => found,
        _ => None,
    };
    let levels = Family::<CauseLabel, Gauge>::default();
    for (cause, obstacle) in [
        ("full", WriteObstacle::Full),
        ("read_only", WriteObstacle::ReadOnly),
        ("denied", WriteObstacle::Denied),
    ] {
        levels.get_or_create(&CauseLabel { cause }).set((found == Some(obstacle)).into());
    }
    levels
}

/// A Mesos-style cluster is as healthy as the database, so only the others get series.
fn register_clusters(registry: &mut Registry, gateway: &Gateway, records: &Records) {
    let [up, last_seen, expiry, agents] = std::array::from_fn(|_| Family::<ClusterLabel, Gauge>::default());
    let info = Family::<StatusLabels, Gauge>::default();
    for cluster in records.remote_clusters() {
        let label = ClusterLabel { cluster: cluster.id.name.clone() };
        let status = gateway.registry.status_of(cluster);
        let readiness = status.ready().map_or(Readiness::Checking, |ready| ready.reason);
        up.get_or_create(&label).set((readiness == Readiness::Ready).into());
        for (family, time) in [(&last_seen, status.last_seen), (&expiry, status.credential_expires)] {
            if let Some(time) = time {
                family.get_or_create(&label).set(time.as_second());
            }
        }
        if cluster.has_agents {
            agents.get_or_create(&label).set(gateway.registry.agents().count(cluster.id.uid) as i64);
        }
        let version = status.version.unwrap_or_default();
        info.get_or_create(&StatusLabels { cluster: label.cluster, status: readiness.to_string(), version })
            .set(1);
    }
    registry.register("up", "Whether a Kubernetes cluster answers the gateway", up);
    registry.register("status", "Its status and its version", info);
    registry.register("last_seen_seconds", "When it last answered, in Unix time", last_seen);
    registry.register(
        "credential_expiry_seconds",
        "When the gateway's credential on it expires, in Unix time",
        expiry,
    );
    registry.register("agents", "Its agents that are connected to this replica", agents);
}
