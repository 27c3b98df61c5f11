//! The default ClusterRoles, and the rules of those that aggregate others.

use bcs_model::json::ValueExt;
use bcs_model::rbac::{self, DEFAULT_ROLES};
use bcs_model::request::Target;
use bcs_model::status::{Reason, Status};
use futures_util::future::try_join_all;
use serde_json::Value;

use super::edit;
use crate::open::Open;
use crate::write::{Input, Operation, Request};
use crate::{key, stored};

/// Creates those that are missing. This waits for the first request that could see or bind them, so a
/// cluster that uses no RBAC does not store them.
pub(crate) async fn create_default_roles(cluster: &Open) -> Result<(), Status> {
    let snapshot = cluster.view.current();
    let is_missing = |name: &str| snapshot.get(&key::under(key::CLUSTER_ROLES, None, name)).is_none();
    if cluster.catalog.fixed.is_some() || !DEFAULT_ROLES.into_iter().any(is_missing) {
        return Ok(());
    }
    let target = Target { group: rbac::GROUP.into(), plural: "clusterroles".into(), ..Target::default() };
    let create =
        async |input: Input| match Request::internal(cluster, &target).run(Operation::Create(&input)).await {
            Err(status) if status.reason != Reason::AlreadyExists => Err(status),
            _ => Ok(()),
        };
    let missing: Vec<_> =
        rbac::default_roles().iter().filter(|role| is_missing(role.name())).map(Input::json).collect();
    try_join_all(missing.into_iter().map(create)).await.map(drop)
}

pub(super) async fn aggregate(cluster: &Open) -> Result<(), Status> {
    let entries: Vec<_> = cluster.view.current().range(key::CLUSTER_ROLES, None).cloned().collect();
    let roles: Vec<Value> = entries.iter().map(|entry| stored::decode(entry)).collect::<Result<_, _>>()?;
    for (entry, role) in entries.iter().zip(&roles) {
        if let Some(rules) = rbac::aggregated_rules(role, &roles)
            && rules != role.items_at(&["rules"])
        {
            edit(cluster, entry, None, |role| role.set_at(&["rules"], rules.clone())).await?;
        }
    }
    Ok(())
}
