//! Deleting Events some time after their last write.

use std::sync::Arc;

use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::Entry;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use super::writes::{WRITES_AT_ONCE, delete};
use crate::open::LoadedCluster;
use crate::{cost, key, stored};

/// Deletes the Events that have not been written for longer than their lifetime.
pub(super) async fn expire(cluster: &LoadedCluster) -> Result<(), Status> {
    // No Event is older than a lifetime that reaches back beyond the earliest timestamp.
    let Ok(oldest_kept) = Timestamp::now().checked_sub(cluster.options.event_lifetime) else { return Ok(()) };
    let mut expired = Vec::new();
    let snapshot = cluster.view.current();
    for entry in snapshot.range(key::EVENTS, None) {
        cost::pace().await?;
        if last_written(&stored::decode(entry)?).is_some_and(|time| time < oldest_kept) {
            expired.push(entry.clone());
        }
    }
    let delete_one = async |entry: Arc<Entry>| delete(cluster, &entry, None).await;
    stream::iter(expired).map(delete_one).buffer_unordered(WRITES_AT_ONCE).try_collect().await
}

/// The latest time that the server has stamped on an Event. Its other times come from its reporter's clock, which
/// may be wrong.
fn last_written(event: &Value) -> Option<Timestamp> {
    let created = event.str_at(&["metadata", "creationTimestamp"]);
    let updated = event.items_at(&["metadata", "managedFields"]).iter().map(|entry| entry.str_at(&["time"]));
    updated.chain([created]).filter_map(|time| time.parse().ok()).max()
}
