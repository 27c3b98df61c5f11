//! Protection of storage: a finalizer keeps a deleted claim, volume or VolumeAttributesClass for as long as it is in use.

use bcs_model::builtin::{
    ATTRIBUTES_PROTECTION_FINALIZER, CLAIM_PROTECTION_FINALIZER, VOLUME_PROTECTION_FINALIZER,
    attributes_classes,
};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use parking_lot::RwLock;

use super::graph::Graph;
use super::writes::remove_finalizer;
use crate::key::{self, Key};
use crate::open::LoadedCluster;
use crate::stored;

const PROTECTED: [(&str, &str); 3] = [
    (key::CLAIMS, CLAIM_PROTECTION_FINALIZER),
    (key::VOLUMES, VOLUME_PROTECTION_FINALIZER),
    (key::ATTRIBUTES_CLASSES, ATTRIBUTES_PROTECTION_FINALIZER),
];

/// Removes the finalizer if the object is one of these, is terminating, and is no longer in use.
pub(super) async fn review(cluster: &LoadedCluster, graph: &RwLock<Graph>, key: &str) -> Result<(), Status> {
    let Some((prefix, finalizer)) = PROTECTED.into_iter().find(|(prefix, _)| key.starts_with(prefix)) else {
        return Ok(());
    };
    let entry = match graph.read().node(key) {
        Some(node) if node.metadata.is_held_by(finalizer) => node.entry.clone(),
        _ => return Ok(()),
    };
    let Some(parsed) = Key::parse(key) else { return Ok(()) };
    let is_in_use = match prefix {
        key::CLAIMS => is_mounted(cluster, parsed)?,
        key::VOLUMES => stored::decode(&entry)?["status"]["phase"] == "Bound",
        _ => is_named_by_storage(cluster, parsed.name)?,
    };
    if is_in_use {
        return Ok(());
    }
    remove_finalizer(cluster, &entry, finalizer).await
}

/// Whether a claim or a volume has this VolumeAttributesClass, or is changing to or from it.
fn is_named_by_storage(cluster: &LoadedCluster, class: &str) -> Result<bool, Status> {
    let snapshot = cluster.view.current();
    let storage = snapshot.range(key::CLAIMS, None).chain(snapshot.range(key::VOLUMES, None));
    for entry in storage.filter(|entry| stored::may_have(&entry.body, "AttributesClassName")) {
        if attributes_classes(&stored::decode(entry)?).any(|named| named == class) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a Pod that has been assigned to a node has the claim among its volumes.
fn is_mounted(cluster: &LoadedCluster, claim: Key<'_>) -> Result<bool, Status> {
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
