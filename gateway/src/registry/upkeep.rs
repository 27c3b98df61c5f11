//! The records that the gateway writes and removes by itself.

use std::sync::Arc;
use std::time::Duration;

use bcs_model::gateway::{
    ClusterSpec, DelegationSpec, EVERY_CLUSTER, FleetSpec, GrantSpec, Metadata, NewMetadata, Spec, TOKENS,
    Token, TokenSpec,
};
use bcs_model::status::{Reason, Status};
use bcs_store::ClusterId;
use http::Method;
use jiff::Timestamp;
use serde_json::json;

use super::in_use::needed_until;
use super::{ADMINS, Records, Registry, heartbeats_id, reserved_id};
use crate::drivers::{AuthorNotes, scratch_id};

/// The id of the Mesos-style cluster that a new gateway starts with.
pub(crate) const FIRST_CLUSTER: &str = "local";
/// The name of the administrator, and of their token.
const ADMIN: &str = "admin";
const ADMIN_TOKEN_SECONDS: i64 = 365 * 24 * 3600;

/// Creates what a new gateway needs, and returns the administrator's token, which all replicas share.
pub(crate) async fn seed(registry: &Registry) -> Result<Arc<Token>, Status> {
    let records = registry.records()?;
    // The fleet cannot be deleted and is created last, so it marks a first start as done. That is why a
    // first cluster that was removed stays removed.
    if !records.contains::<FleetSpec>(EVERY_CLUSTER) {
        create(registry, FIRST_CLUSTER, &ClusterSpec::MESOS).await?;
        create(registry, EVERY_CLUSTER, &FleetSpec::default()).await?;
    }

    // The administrator's token is issued again if it has expired or been revoked.
    if let Some(token) = records.token(ADMIN) {
        if token.expires() > Timestamp::now() {
            return Ok(token);
        }
        delete::<TokenSpec>(registry, &token.metadata).await?;
    }
    let spec = TokenSpec {
        user: ADMIN.into(),
        groups: vec![ADMINS.into()],
        cluster: None,
        agent: false,
        expiration_seconds: ADMIN_TOKEN_SECONDS,
    };
    create(registry, ADMIN, &spec).await?;
    registry.latest().await?.token(ADMIN).ok_or_else(|| Status::not_found(TOKENS, ADMIN))
}

/// Tidies at once, and then again after each `interval`.
pub(super) async fn run(registry: Arc<Registry>, interval: Duration) {
    loop {
        if let Err(error) = tidy(&registry).await {
            tracing::warn!("cannot tidy the registry: {error:#}");
        }
        tokio::time::sleep(interval).await;
    }
}

/// Finishes any removal of a cluster that a crash cut short, and drops expired tokens, delegations, grants and sessions.
async fn tidy(registry: &Registry) -> anyhow::Result<()> {
    // A cluster is registered before it has any data. Listing the data first and reading the records afterwards
    // therefore finds the record of every listed cluster, even one that another replica is adding right now.
    let stored = registry.store.clusters().await?;
    let records = registry.confirm().await?;
    for id in &stored {
        if ![reserved_id(), heartbeats_id(), scratch_id()].contains(id) && records.is_unregistered(id) {
            tracing::info!(cluster = id.name, "deleting the data of a cluster that was removed");
            registry.drivers.delete_data(id).await?;
        }
    }
    registry.drivers.retain(|id| records.contains::<ClusterSpec>(id));
    let is_recorded =
        |uid| records.remote_clusters().iter().any(|cluster| cluster.id.uid == uid && cluster.is_recorded);
    AuthorNotes::remove_all_but(&registry.heartbeats, is_recorded).await?;
    delete_expired(registry, &records).await?;
    registry.sessions.remove_expired().await?;
    Ok(())
}

/// An expired token or delegation stays for as long as a stream that it opened is open.
async fn delete_expired(registry: &Registry, records: &Records) -> Result<(), Status> {
    for token in records.list::<TokenSpec>() {
        if needed_until(&token.metadata, token.expires()) < Timestamp::now() {
            delete::<TokenSpec>(registry, &token.metadata).await?;
        }
    }
    for delegation in records.list::<DelegationSpec>() {
        if needed_until(&delegation.metadata, delegation.spec.until) < Timestamp::now() {
            delete::<DelegationSpec>(registry, &delegation.metadata).await?;
        }
    }
    for grant in records.list::<GrantSpec>() {
        if grant.spec.end() < Timestamp::now() {
            delete::<GrantSpec>(registry, &grant.metadata).await?;
        }
    }
    Ok(())
}

/// Drops a cluster's connections and deletes its data, unless its id still has a record, as after a dry run.
pub(super) async fn forget_cluster(registry: &Registry, id: &ClusterId) -> Result<(), Status> {
    let records = registry.catch_up().await?;
    if records.contains::<ClusterSpec>(&id.name) {
        return Ok(());
    }
    registry.drivers.retain(|other| other != id.name);
    registry.drivers.delete_data(id).await
}

/// Succeeds also if another replica has created the object first.
async fn create<S: Spec>(registry: &Registry, name: &str, spec: &S) -> Result<(), Status> {
    let object = spec.manifest(NewMetadata::named(name));
    match registry.driver().ask(Method::POST, &S::collection_path(), Some(&object)).await {
        Err(status) if status.reason != Reason::AlreadyExists => Err(status),
        _ => Ok(()),
    }
}

/// Deletes this very version, and neither a later one nor a later object of the same name.
async fn delete<S: Spec>(registry: &Registry, object: &Metadata) -> Result<(), Status> {
    let options = json!({"preconditions": {"uid": object.uid, "resourceVersion": object.resource_version}});
    match registry.driver().ask(Method::DELETE, &S::object_path(&object.name), Some(&options)).await {
        Err(status) if !matches!(status.reason, Reason::NotFound | Reason::Conflict) => Err(status),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
