//! Protection of PersistentVolumeClaims: a finalizer keeps a deleted claim for as long as a Pod on a node uses it.

use bcs_model::builtin::CLAIM_PROTECTION_FINALIZER;
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use parking_lot::RwLock;

use super::graph::Graph;
use super::writes::remove_finalizer;
use crate::key::{self, Key};
use crate::open::LoadedCluster;
use crate::stored;

/// Removes the finalizer if the object is a terminating claim that is no longer in use.
pub(super) async fn review(cluster: &LoadedCluster, graph: &RwLock<Graph>, key: &str) -> Result<(), Status> {
    if !key.starts_with(key::CLAIMS) {
        return Ok(());
    }
    let entry = match graph.read().node(key) {
        Some(node) if node.metadata.is_held_by(CLAIM_PROTECTION_FINALIZER) => node.entry.clone(),
        _ => return Ok(()),
    };
    let Some(claim) = Key::parse(key) else { return Ok(()) };
    if is_in_use(cluster, claim)? {
        return Ok(());
    }
    remove_finalizer(cluster, &entry, CLAIM_PROTECTION_FINALIZER).await
}

/// Whether a Pod that has been assigned to a node has the claim among its volumes.
fn is_in_use(cluster: &LoadedCluster, claim: Key<'_>) -> Result<bool, Status> {
    let snapshot = cluster.view.current();
    for entry in snapshot.range(&key::under(key::PODS, claim.namespace, ""), None) {
        if !stored::may_have(&entry.body, "claimName") {
            continue;
        }
        let pod = stored::decode(entry)?;
        let is_on_a_node = pod.at(&["spec", "nodeName"]).is_some();
        let mut volumes = pod.items_at(&["spec", "volumes"]).iter();
        if is_on_a_node && volumes.any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim.name) {
            return Ok(true);
        }
    }
    Ok(false)
}
