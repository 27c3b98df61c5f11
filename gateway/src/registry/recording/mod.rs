//! Keeps the history of Kubernetes clusters, by watching them.
//!
//! | File | Its job |
//! |---|---|
//! | `leases.rs` | Decides which replica records which cluster |
//! | `session.rs` | Records one cluster: follows its kinds, and writes what their watches see |
//! | `watcher.rs` | Lists and watches one kind |
//! | `authors.rs` | Gives recorded changes the names of the gateway's callers |

mod authors;
mod leases;
mod session;
mod watcher;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bcs_limits::{Account, Capacity, Party};
use futures_util::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::leases::RecorderLeases;
use super::Registry;
use super::records::RemoteCluster;

const TICK: Duration = Duration::from_millis(250);
/// The pause before a recording that has failed begins again.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// How long a shutdown waits for the recordings to note where they have stopped.
const TIME_TO_STOP: Duration = Duration::from_secs(2);

/// One cluster's recording on this replica.
struct Running {
    /// The generation of the settings that it uses.
    generation: i64,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

/// Records this replica's share of the clusters, until `closing` is cancelled.
pub(crate) async fn record_clusters(
    registry: Arc<Registry>,
    capacity: Arc<Capacity>,
    closing: CancellationToken,
) {
    let leases = RecorderLeases::new(registry.heartbeats.clone(), registry.store.is_shared());
    let mut running = HashMap::<Uuid, Running>::new();
    let supervise = async {
        loop {
            sleep(TICK).await;
            let Ok(records) = registry.records() else { continue };
            let wanted =
                Vec::from_iter(records.remote_clusters().iter().filter(|cluster| cluster.is_recorded));
            if wanted.is_empty() && running.is_empty() {
                continue;
            }
            let Ok(held) =
                leases.hold(&HashSet::from_iter(wanted.iter().map(|cluster| cluster.id.uid))).await
            else {
                continue;
            };

            // A recording whose settings have changed is first stopped, and begins again once it has ended.
            running.retain(|_, recording| !recording.task.is_finished());
            let generations =
                HashMap::<_, _>::from_iter(wanted.iter().map(|cluster| (cluster.id.uid, cluster.generation)));
            for (uid, recording) in &running {
                if !held.contains(uid) || generations.get(uid) != Some(&recording.generation) {
                    recording.stop.cancel();
                }
            }
            for cluster in wanted.into_iter().filter(|cluster| held.contains(&cluster.id.uid)) {
                running
                    .entry(cluster.id.uid)
                    .or_insert_with(|| start(&registry, &capacity, cluster, closing.child_token()));
            }
        }
    };
    closing.run_until_cancelled(supervise).await;

    if !running.is_empty() {
        let hand_over = async {
            join_all(running.into_values().map(|recording| recording.task)).await;
            leases.release().await;
        };
        let _ = timeout(TIME_TO_STOP, hand_over).await;
    }
}

fn start(
    registry: &Arc<Registry>,
    capacity: &Arc<Capacity>,
    cluster: &RemoteCluster,
    stop: CancellationToken,
) -> Running {
    let id = cluster.id.name.clone();
    let account = Account { capacity: capacity.clone(), party: Party::background(&id), patience: None };
    let registry = registry.clone();
    let stopping = stop.clone();
    let task = tokio::spawn(account.run(async move {
        if let Err(error) = session::record(&registry, &id, &stopping).await {
            tracing::warn!(cluster = id, %error, "the cluster's recording has stopped, and will resume");
            stopping.run_until_cancelled(sleep(RETRY_PAUSE)).await;
        }
    }));
    Running { generation: cluster.generation, stop, task }
}
