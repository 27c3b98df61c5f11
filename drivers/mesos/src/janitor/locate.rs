//! From an ownerReference, which names an apiVersion, a kind and a name, to the owner's key in the store.

use bcs_model::builtin;
use bcs_model::status::Status;
use bcs_store::Snapshot;

use super::metadata::OwnerReference;
use crate::key;
use crate::open::LoadedCluster;

/// Where the owner that a reference names is stored, if it exists.
pub(super) enum Location {
    At(String),
    /// The cluster does not serve that kind at that apiVersion.
    KindNotServed,
    /// The owner's kind is namespaced, and the dependent is in no namespace.
    NeedsNamespace,
}

/// Locates an owner of a dependent in `namespace`. A namespaced owner is always in its dependent's namespace.
pub(super) fn locate_owner(
    cluster: &LoadedCluster,
    snapshot: &Snapshot,
    reference: &OwnerReference,
    namespace: Option<&str>,
) -> Result<Location, Status> {
    let Some(info) = &cluster.catalog.find_kind(snapshot, &reference.api_version, &reference.kind)? else {
        return Ok(Location::KindNotServed);
    };

    if info.namespaced && namespace.is_none() {
        return Ok(Location::NeedsNamespace);
    }
    let namespace = if info.namespaced { namespace } else { None };

    // Some built-in resources are stored as another, such as the Events of events.k8s.io as core Events.
    let stored_as = builtin::stored_as(info);
    let info = stored_as.as_ref().map_or(info, |resource| &resource.info);
    Ok(Location::At(key::of_object(&info.group, &info.names.plural, namespace, &reference.name)))
}
