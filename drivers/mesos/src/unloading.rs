//! When clusters leave memory.
//!
//! A cluster that nothing uses leaves after a while. It leaves sooner if the process is over most of its budget, and
//! at once if the machine is running out. One that a request or a watch is using never leaves.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::loaded::LoadedClusters;
use crate::open::LoadedCluster;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Over the budget, a cluster leaves once it has been unused for this long, and for one more second for each
/// [`BYTES_PER_SECOND_KEPT`] of its size. That is many times what loading it takes, so a cluster that is used now and
/// then does not spend its time being loaded.
const LEAST_TIME_KEPT: Duration = Duration::from_secs(2);
const BYTES_PER_SECOND_KEPT: u64 = 20 << 20;

/// Runs until the driver shuts down or is dropped.
pub(crate) async fn run(clusters: Weak<LoadedClusters>) {
    while let Some(clusters) = clusters.upgrade().filter(|clusters| !clusters.stopping.is_cancelled()) {
        let pause = clusters.options.idle_after.min(CHECK_INTERVAL);
        check(&clusters);
        drop(clusters);
        tokio::time::sleep(pause).await;
    }
}

fn check(clusters: &LoadedClusters) {
    let loaded = clusters.all();
    let memory_of = |cluster: &LoadedCluster| cluster.view.current().memory();
    let objects: u64 = loaded.iter().map(|cluster| memory_of(cluster)).sum();
    clusters.memory.set_used(objects);

    // A quarter of the budget is left for what arrives before the next check.
    let target = clusters.capacity.memory_budget / 4 * 3;
    let resident = bcs_limits::memory::resident().unwrap_or(objects);
    let mut excess = resident.saturating_sub(target);
    if resident.saturating_sub(objects) > target {
        for cluster in &loaded {
            cluster.view.shed();
            cluster.documents.clear();
        }
    }

    // Those that have been unused for longest go first. A reserved cluster stays, because every request consults it,
    // even while the database is down.
    let mut unused: Vec<(Duration, &Arc<LoadedCluster>)> = (loaded.iter())
        .filter(|cluster| !cluster.is_reserved())
        .filter_map(|cluster| Some((cluster.unused_for()?, cluster)))
        .collect();
    unused.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    for (time, cluster) in unused {
        let memory = memory_of(cluster);
        let is_urgent = clusters.memory.is_running_out();
        let mut kept = clusters.options.idle_after;
        if is_urgent {
            kept = kept.min(CHECK_INTERVAL);
        } else if excess > 0 {
            kept = kept.min(LEAST_TIME_KEPT + Duration::from_secs(memory / BYTES_PER_SECOND_KEPT));
        }
        // The janitor's work would resume only with the next request, so it is cut short only in need.
        let may_leave = |cluster: &LoadedCluster| {
            cluster.unused_for().is_some_and(|time| time >= kept) && (is_urgent || cluster.is_tidy())
        };
        if time >= kept && clusters.unload_if(cluster, may_leave) {
            cluster.stopping.cancel();
            excess = excess.saturating_sub(memory);
            clusters.memory.set_used(clusters.memory.used().saturating_sub(memory));
        }
    }
}
