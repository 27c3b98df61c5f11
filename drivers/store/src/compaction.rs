//! Compaction deletes the rows of the log that no watch and no history needs any more.
//!
//! A round first raises each cluster's floor, the oldest revision that a watch may start from. It then moves two
//! cursors up the log, and deletes what the changes that they pass have replaced. Each step is small, can be
//! repeated, and may run on several replicas at once.

use std::sync::Weak;
use std::time::Duration;

use crate::Error;
use crate::database::{Cursor, DueCluster};
use crate::view::Replica;

/// Runs rounds of compaction until the replica is dropped.
pub(crate) async fn run(replica: Weak<Replica>, interval: Duration) {
    loop {
        // The jitter keeps replicas that started together from doing the same work at the same time.
        tokio::time::sleep(interval.mul_f64(0.75 + fastrand::f64() / 4.0)).await;
        let Some(replica) = replica.upgrade() else { return };
        if let Err(error) = round(&replica).await {
            tracing::warn!(?error, "compaction stopped, and will resume");
        }
    }
}

pub(crate) async fn round(replica: &Replica) -> Result<(), Error> {
    let Replica { database, options, statistics, .. } = replica;
    let age = database.oldest_snapshot_age().await?;
    statistics.lock().oldest_snapshot_age = age;

    // Find the clusters that have rows older than their retention.
    let now = database.now().await?;
    let ago = |age: Duration| now.saturating_sub(age.as_micros().try_into().unwrap_or(i64::MAX));
    let changes_before = ago(options.retention.changes);
    let history_before = ago(options.retention.history);
    let mut due = database.due_clusters(changes_before, history_before).await?;

    // A failure in one cluster must not hold up the others, so the first error is kept until the end.
    let mut outcome = Ok(());
    for cluster in &mut due {
        if !cluster.removed {
            outcome = outcome.and(raise_floor(replica, cluster, changes_before).await);
        }
    }

    // The backlog is counted before the sweep as well as after it, so that the metric shows a long sweep.
    count_backlog(replica).await?;
    for cluster in &due {
        outcome = outcome.and(sweep(replica, cluster, history_before).await);
    }
    count_backlog(replica).await?;
    recount_bytes(replica).await?;
    outcome
}

/// A view adds up what is written, but does not see what any replica's compaction deletes.
async fn recount_bytes(replica: &Replica) -> Result<(), Error> {
    let logged = replica.database.logged_bytes().await?;
    for view in replica.open_views() {
        if logged.get(&view.id().uid).is_some_and(|bytes| *bytes != view.logged_bytes()) {
            view.recount_in_background();
        }
    }
    Ok(())
}

async fn count_backlog(replica: &Replica) -> Result<(), Error> {
    let backlog = replica.database.backlog().await?;
    replica.statistics.lock().compaction_backlog = backlog;
    Ok(())
}

/// Raises a cluster's floor to its last change from before a time.
async fn raise_floor(replica: &Replica, cluster: &mut DueCluster, written_before: i64) -> Result<(), Error> {
    // Above the floor no revision is missing and times rise, so a binary search needs no index on time.
    let mut low = cluster.floor;
    let mut high = cluster.revision;
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        let written_at = replica.database.written_at(cluster.uid, middle).await?;
        // A missing row is an old one that another replica has just compacted.
        if written_at.is_none_or(|time| time < written_before) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    if low > cluster.floor {
        replica.database.raise_floor(cluster.uid, low).await?;
        cluster.floor = low;
        replica.refresh(cluster.uid).await?;
    }
    Ok(())
}

/// Deletes the rows that a cluster no longer keeps, a batch at a time.
async fn sweep(replica: &Replica, cluster: &DueCluster, history_before: i64) -> Result<(), Error> {
    if cluster.removed {
        return replica.database.purge(cluster.uid).await;
    }
    let cursors =
        [Cursor::Swept(replica.options.retention), Cursor::Expired { written_before: history_before }];
    for cursor in cursors {
        while replica.database.advance(cluster.uid, cursor).await? {}
    }
    Ok(())
}
