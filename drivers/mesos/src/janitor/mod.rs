//! The background work of a cluster, which in Kubernetes is done by controllers.
//!
//! | File | Work |
//! |---|---|
//! | `garbage.rs` | Deletes the objects whose owners are gone |
//! | `namespaces.rs` | Empties a terminating namespace |
//! | `definitions.rs` | Accepts a CRD's names, and deletes a terminating CRD's objects |
//! | `protection.rs` | Lets a terminating claim, volume or VolumeAttributesClass go once nothing uses it |
//! | `quotas.rs` | Writes a ResourceQuota's status when the quota changes |
//! | `roles.rs` | Aggregates ClusterRoles |
//! | `events.rs` | Deletes old Events |
//!
//! Each loaded cluster has one janitor. It reads all objects once and then follows the cluster's log. The `Graph`
//! works out which keys each change calls to be *reviewed*, and the `Backlog` puts them in order. A review looks at
//! the present state of its object and takes the next step, if one is due.
//!
//! The janitor runs off the async workers, and takes turns at the processor as a user would.
//!
//! No work is queued anywhere durable, and each step is an ordinary write with a precondition. So the work resumes
//! after a crash, and replicas that take the same step at once do no harm.

mod backlog;
mod contents;
mod definitions;
mod events;
mod garbage;
mod graph;
mod locate;
mod metadata;
mod namespaces;
mod protection;
mod quotas;
mod roles;
mod writes;

use std::pin::pin;
use std::sync::Arc;

use bcs_model::status::Status;
use bcs_store::{Change, Error, Freshness, Revision, Watch};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use parking_lot::RwLock;
use tokio::time::{Instant, interval, sleep, sleep_until};

use self::backlog::Backlog;
use self::contents::Emptying;
pub(crate) use self::definitions::settle_definition;
use self::graph::Graph;
pub(crate) use self::writes::WRITES_AT_ONCE;
use crate::open::LoadedCluster;
use crate::seed::SYSTEM_NAMESPACES;
use crate::{cost, key};

/// How many times expired Events are looked for in one Event's lifetime.
const EXPIRY_CHECKS_PER_LIFETIME: u32 = 60;

/// What the reviews that are under way share.
struct Janitor<'a> {
    cluster: &'a LoadedCluster,
    /// It changes while reviews wait, so each holds the lock only while it decides on a step.
    graph: RwLock<Graph>,
    emptying: Emptying,
}

/// Does a cluster's background work, until the cluster is removed or the store is closed.
pub(crate) async fn run(cluster: &LoadedCluster) {
    loop {
        let Err(error) = follow_log(cluster).await;
        if matches!(error, Error::Removed | Error::Closed) {
            return;
        }
        // The graph has missed changes, for example because of a restore, so it is built again.
        tracing::debug!(%error, cluster = cluster.view.id().name, "the janitor starts over");
        sleep(cluster.options.janitor_retry_after).await;
    }
}

/// Reviews the cluster and then its changes, until its watch fails.
async fn follow_log(cluster: &LoadedCluster) -> Result<std::convert::Infallible, Error> {
    let (graph, watch) = read_cluster(cluster).await?;
    let janitor = Janitor { cluster, graph: RwLock::new(graph), emptying: Emptying::default() };
    let mut seen_through = watch.position();
    let mut log = pin!(batches_of(watch));
    let options = &cluster.options;
    let mut expiry_check = interval(options.event_lifetime / EXPIRY_CHECKS_PER_LIFETIME);
    let mut reviews = FuturesUnordered::new();

    // A restore can take the system namespaces away without a deletion in the log, so they are always reviewed.
    let mut backlog = Backlog::new(options.janitor_retry_after, options.janitor_patience);
    backlog.add_changed(
        SYSTEM_NAMESPACES.iter().map(|name| key::of_namespace(name).into()).collect(),
        Instant::now(),
    );

    loop {
        bcs_limits::pace().await?;
        backlog.add_changed(janitor.graph.write().take_keys_to_review(), Instant::now());
        while let Some(key) = backlog.start_next(Instant::now()) {
            reviews.push(Box::pin(janitor.review_and_log(key)));
        }
        cluster.set_tidy_at(if backlog.is_empty() { Some(seen_through) } else { None });

        let next_start = backlog.next_start();
        tokio::select! {
            Some(batch) = log.next() => {
                // Take in whatever else has arrived too, so that a burst of changes is reviewed once.
                let mut next = Some(batch);
                while let Some(batch) = next {
                    let (changes, position) = batch?;
                    janitor.observe(&changes, &mut backlog);
                    seen_through = position;
                    bcs_limits::pace().await?;
                    next = log.next().now_or_never().flatten();
                }
            }
            Some((key, has_failed)) = reviews.next() => backlog.finish(key, has_failed, Instant::now()),
            () = sleep_until(next_start.unwrap_or_else(Instant::now)), if next_start.is_some() => {}
            _ = expiry_check.tick() => backlog.add_changed([key::EVENTS.into()].into(), Instant::now()),
        }
    }
}

/// The graph of all the cluster's objects, and a watch of every change after that.
async fn read_cluster(cluster: &LoadedCluster) -> Result<(Graph, Watch), Error> {
    let snapshot = cluster.view.snapshot(Freshness::Cached).await?;
    let mut graph = Graph::default();
    for entry in snapshot.range(key::OBJECTS, None) {
        bcs_limits::pace().await?;
        graph.observe_write(entry);
    }
    let watch = cluster.view.watch(key::OBJECTS, snapshot.revision()).await?;
    Ok((graph, watch))
}

/// A watch's changes, each batch with the revision that it reaches. As a stream, a read from the database that is
/// under way is kept when something else happens first.
fn batches_of(watch: Watch) -> impl Stream<Item = Result<(Vec<Arc<Change>>, Revision), Error>> {
    stream::unfold(watch, async |mut watch| {
        let batch = watch.next().await.map(|changes| (changes, watch.position()));
        Some((batch, watch))
    })
}

impl Janitor<'_> {
    fn observe(&self, changes: &[Arc<Change>], backlog: &mut Backlog) {
        let mut graph = self.graph.write();
        for change in changes {
            if change.deleted {
                graph.observe_deletion(&change.entry);
            } else {
                graph.observe_write(&change.entry);
            }
            // Most failures come from webhooks and policies, and whoever has mended one should not have to wait.
            if change.entry.key.starts_with(key::ADMISSION) {
                backlog.retry_all();
            }
        }
    }

    /// Returns the key, and whether its review has failed.
    async fn review_and_log(&self, key: Arc<str>) -> (Arc<str>, bool) {
        let outcome = self.review(&key).await;
        if let Err(status) = &outcome {
            let cluster = &self.cluster.view.id().name;
            tracing::warn!(cluster, what = &*key, %status, "background work failed and will be tried again");
        }
        (key, outcome.is_err())
    }

    /// Takes every step that is due for one key.
    async fn review(&self, key: &str) -> Result<(), Status> {
        let Self { cluster, graph, emptying } = self;
        cost::pace().await?;
        // kube-apiserver looks after definitions and old Events itself. The rest is kube-controller-manager's work.
        if !cluster.options.runs_controllers && !key.starts_with(key::DEFINITIONS) && key != key::EVENTS {
            return Ok(());
        }
        garbage::review(cluster, graph, key).await?;
        protection::review(cluster, graph, key).await?;
        if key.starts_with(key::DEFINITIONS) {
            Box::pin(definitions::review(cluster, graph, emptying, key)).await?;
        } else if key.starts_with(key::NAMESPACES) {
            Box::pin(namespaces::review(cluster, emptying, key)).await?;
        } else if key == key::CLUSTER_ROLES {
            Box::pin(roles::aggregate(cluster)).await?;
        } else if key.starts_with(key::QUOTAS) {
            Box::pin(quotas::review(cluster, key)).await?;
        } else if key == key::EVENTS {
            Box::pin(events::expire(cluster)).await?;
        }
        Ok(())
    }
}
