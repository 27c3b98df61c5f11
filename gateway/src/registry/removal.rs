//! Deleting a cluster, a fleet, a grant or a token. The driver deletes the dependents in the same commit, and the answer
//! lists them.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::json::ValueExt;
use bcs_model::options::DeleteOptions;
use bcs_model::request::ApiRequest;
use bcs_model::status::{Qualified, Reason, Status};
use serde_json::{Value, json};

use super::describe::{describe, summary, title};
use super::kinds::{CLUSTERS, DELEGATIONS, DelegationSpec, DriverKind, GRANTS, TOKENS, dependents};
use super::{Records, Registry, upkeep};
use crate::driver::Driver;
use crate::exchange::AccessChanges;
use crate::json;

pub(super) async fn remove_cluster(
    registry: &Arc<Registry>,
    id: &str,
    api: &ApiRequest,
    options: DeleteOptions,
    request: Request,
) -> Result<Response, Status> {
    let cluster = registry.confirm().await?.cluster(id)?.ok_or_else(|| Status::not_found(CLUSTERS, id))?;
    if let Driver::Mesos(data) = &cluster.driver
        && api.query.get("purge") != Some("true")
        && data.holds_user_objects().await?
    {
        let why = "it holds objects; to delete them with it, use bcs-client's --purge or add ?purge=true";
        return Err(Status::conflict(CLUSTERS, id, why));
    }
    // A task of its own, so that the removal is completed even if the caller leaves.
    let registry = registry.clone();
    let removal = tokio::spawn(async move {
        let response = remove(&registry, CLUSTERS, &cluster.id.name, options, request).await?;
        upkeep::forget_cluster(&registry, &cluster.id).await?;
        Ok(response)
    });
    removal.await.map_err(|_| Status::new(Reason::Timeout, "the removal was interrupted"))?
}

/// Each of the answer's `details.causes` is a dependent that went, or that would go if this were no dry run.
pub(super) async fn remove(
    registry: &Registry,
    kind: Qualified<'_>,
    name: &str,
    options: DeleteOptions,
    mut request: Request,
) -> Result<Response, Status> {
    let before = registry.confirm().await?;
    let owner = before.objects().get(kind.group, kind.name, None, name);
    json::accept_plain(&mut request);
    let response = registry.driver().call(request).await?;
    let Some(owner) = owner else { return Ok(response) };

    let mut causes = Vec::new();
    let mut changes = Vec::new();
    if kind == GRANTS || kind == TOKENS {
        changes.push(summary(&owner));
    }
    for dependent in dependents::of(kind) {
        for object in before.objects().list(kind.group, dependent.plural, None) {
            if (dependent.goes_with)(&object, &owner) {
                causes.push(cause(&object));
                changes.push(summary(&object));
            }
        }
    }
    let mut response = json::rewrite(response, |status| {
        if !causes.is_empty() {
            status.set_at(&["details", "causes"], causes);
        }
        Ok(())
    })
    .await?;
    if response.status().is_success() {
        response.extensions_mut().insert(AccessChanges(changes));
    }
    if kind == TOKENS && !options.dry_run && leaves_kubernetes_tokens(&before, &owner) {
        let warning = format!(
            "the gateway cannot end the tokens that Kubernetes clusters issued to the bearer of {name}: \
             its Delegations name their service accounts"
        );
        json::add_warnings(response.headers_mut(), &[warning]);
    }
    Ok(response)
}

fn cause(dependent: &Value) -> Value {
    json!({"reason": "DependentDeleted", "field": title(dependent), "message": describe(dependent)})
}

fn leaves_kubernetes_tokens(records: &Records, token: &Value) -> bool {
    records.list::<DelegationSpec>(DELEGATIONS).any(|delegation| {
        delegation.spec.driver == DriverKind::Kubernetes
            && delegation.spec.token.is_some_and(|asked_with| asked_with.uid.to_string() == token.uid())
    })
}
