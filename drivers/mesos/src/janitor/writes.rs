//! The janitor's writes. They take the same path as a user's, admission webhooks included.
//!
//! A write that finds its object changed or gone counts as done. That change is in the log, so it leads to a
//! review of its own.

use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::options::{DeleteOptions, Preconditions, Propagation};
use bcs_model::status::{Reason, Status};
use bcs_store::Entry;
use serde_json::Value;

use crate::key::{self, Key};
use crate::open::LoadedCluster;
use crate::write::{Edit, Operation, Request};
use crate::{cost, failure};

/// Enough concurrent writes to fill a commit.
pub(crate) const WRITES_AT_ONCE: usize = 64;

/// Edits an object, if it is still at the version in `entry`.
pub(super) async fn edit(
    cluster: &LoadedCluster,
    entry: &Entry,
    change: impl Fn(&mut Value) + Sync,
) -> Result<(), Status> {
    edit_if_unchanged(cluster, entry, None, change).await
}

/// Edits an object through a subresource such as `status`, if it is still at the version in `entry`.
pub(super) async fn edit_subresource(
    cluster: &LoadedCluster,
    entry: &Entry,
    subresource: &str,
    change: impl Fn(&mut Value) + Sync,
) -> Result<(), Status> {
    edit_if_unchanged(cluster, entry, Some(subresource), change).await
}

/// Removes one of an object's finalizers, if the object is still at the version in `entry`.
pub(super) async fn remove_finalizer(
    cluster: &LoadedCluster,
    entry: &Entry,
    finalizer: &str,
) -> Result<(), Status> {
    edit(cluster, entry, |object| meta::set_finalizer(object, finalizer, false)).await
}

/// Deletes an object, if it is still at the version in `entry`.
pub(super) async fn delete(
    cluster: &LoadedCluster,
    entry: &Entry,
    propagation: Option<Propagation>,
) -> Result<(), Status> {
    let preconditions = Preconditions { uid: None, resource_version: Some(entry.revision.to_string()) };
    let grace_period_seconds = if cluster.options.has_kubelets { None } else { Some(0) };
    let options =
        DeleteOptions { propagation, preconditions, grace_period_seconds, ..DeleteOptions::default() };
    write(cluster, &entry.key, None, Operation::Delete(&options)).await
}

async fn edit_if_unchanged(
    cluster: &LoadedCluster,
    entry: &Entry,
    subresource: Option<&str>,
    change: impl Fn(&mut Value) + Sync,
) -> Result<(), Status> {
    let edit: &Edit = &|object, _| {
        // An update that carries a resourceVersion is refused unless that version is the current one.
        object.set_at(&["metadata", "resourceVersion"], entry.revision.to_string());
        change(object);
        Ok(())
    };
    write(cluster, &entry.key, subresource, Operation::Edit(edit)).await
}

/// Writes to the object with this key, as the server itself.
pub(super) async fn write(
    cluster: &LoadedCluster,
    key: &str,
    subresource: Option<&str>,
    operation: Operation<'_>,
) -> Result<(), Status> {
    cost::pace().await?;
    let parsed = Key::parse(key).ok_or_else(|| failure::internal(format!("{key:?} is no object's key")))?;
    let mut target = parsed.target();
    target.subresource = subresource.map(Into::into);
    // In Kubernetes it is the API server itself that looks after CRDs, and controllers do the rest.
    let request = if key.starts_with(key::DEFINITIONS) {
        Request::internal(cluster, &target)
    } else {
        Request::controller(cluster, &target)
    };
    match request.run(operation).await {
        Ok(_) => Ok(()),
        Err(status) if matches!(status.reason, Reason::NotFound | Reason::Conflict) => Ok(()),
        Err(status) => Err(status),
    }
}
