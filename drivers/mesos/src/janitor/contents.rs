//! Deleting the objects in a terminating namespace, or of a terminating CRD.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bcs_model::options::{Propagation, ReadAt};
use bcs_model::status::Status;
use bcs_store::{Entry, Revision};
use futures_util::{StreamExt, stream};

use super::writes::{WRITES_AT_ONCE, delete};
use crate::open::LoadedCluster;
use crate::{cost, failure, stored};

/// How many deletions all of a cluster's containers together have under way, unless there are more containers.
const DELETIONS_AT_ONCE: usize = 4 * WRITES_AT_ONCE;
/// How many deletions are tried between two checks for failures, for each one that may be under way.
const DELETIONS_PER_CHECK: usize = 4;

/// Counts the containers of one cluster that are being emptied, which share the deletions among them.
#[derive(Default)]
pub(super) struct Emptying(AtomicUsize);

impl Emptying {
    /// Deletes every object under these key prefixes, which are the contents of `container`: a terminating namespace
    /// or CRD. Returns the objects that remain, such as those that finalizers hold.
    ///
    /// Nothing can be added to a terminating container, so once the answer is empty the caller may let it go.
    pub(super) async fn delete_contents(
        &self,
        cluster: &LoadedCluster,
        container: &Entry,
        prefixes: &[String],
    ) -> Result<Vec<Arc<Entry>>, Status> {
        let mut last_tried: Vec<Revision> = Vec::new();
        loop {
            let snapshot = cluster.snapshot(ReadAt::Any).await?;
            let contents: Vec<_> =
                prefixes.iter().flat_map(|prefix| snapshot.range(prefix, None)).cloned().collect();

            // Stop if the container has changed. Another replica may have finished, and a new one may have its name.
            if snapshot.get(&container.key).is_none_or(|current| current.revision != container.revision) {
                return Ok(contents);
            }

            // An object that is terminating already needs no second deletion, unless nobody would end its grace period.
            let mut to_delete = Vec::new();
            for entry in &contents {
                cost::pace().await?;
                if !stored::is_terminating(entry)? || !cluster.options.has_kubelets {
                    to_delete.push(entry.clone());
                }
            }
            if to_delete.is_empty() {
                return Ok(contents);
            }

            // Give up if the last pass changed nothing. An earlier CRD of the same name and another scope can leave
            // objects behind that no request can address.
            let revisions: Vec<Revision> = to_delete.iter().map(|entry| entry.revision).collect();
            if revisions == last_tried {
                return Err(failure::internal(format!("{} objects cannot be deleted", revisions.len())));
            }
            last_tried = revisions;

            self.0.fetch_add(1, Ordering::Relaxed);
            let outcome = self.delete_in_batches(cluster, to_delete).await;
            self.0.fetch_sub(1, Ordering::Relaxed);
            outcome?;
        }
    }

    /// Stops after the first batch in which a deletion fails. A silent webhook would otherwise be called for every
    /// object, with no pause.
    async fn delete_in_batches(
        &self,
        cluster: &LoadedCluster,
        mut entries: Vec<Arc<Entry>>,
    ) -> Result<(), Status> {
        // The order varies, so that objects that always fail cannot keep the others from ever being tried.
        fastrand::shuffle(&mut entries);
        let delete_one =
            async |entry: Arc<Entry>| delete(cluster, &entry, Some(Propagation::Background)).await;
        while !entries.is_empty() {
            let at_once =
                (DELETIONS_AT_ONCE / self.0.load(Ordering::Relaxed).max(1)).clamp(1, WRITES_AT_ONCE);
            let batch = entries.split_off(entries.len().saturating_sub(DELETIONS_PER_CHECK * at_once));
            let deletions = stream::iter(batch).map(delete_one).buffer_unordered(at_once);
            let outcomes: Vec<_> = deletions.collect().await;
            for outcome in outcomes {
                outcome?;
            }
        }
        Ok(())
    }
}
