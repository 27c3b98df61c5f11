//! Deleting a cluster, a fleet, a role, a grant or a token. The driver deletes the dependents in the same commit, and the answer
//! lists them.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::{ACCESS_ROLES, CLUSTERS, DelegationSpec, GRANTS, TOKENS};
use bcs_model::json::ValueExt;
use bcs_model::options::DeleteOptions;
use bcs_model::request::ApiRequest;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use serde_json::{Value, json};

use super::describe::{describe, summary, title};
use super::kinds::dependents_of;
use super::{Records, Registry, upkeep};
use crate::protocol::json;

/// A request to delete one record.
pub(crate) struct Deletion {
    pub(crate) api: ApiRequest,
    pub(crate) user: Arc<User>,
    /// The record's name, in lower case.
    pub(crate) name: String,
    pub(crate) options: DeleteOptions,
    pub(crate) request: Request,
}

pub(crate) struct Deleted {
    pub(crate) response: Response,
    /// The grants and tokens that went, each in a few words.
    pub(crate) access_changes: Vec<String>,
}

impl Deletion {
    /// Deletes a cluster's record, and then all that the gateway stores for it.
    pub(crate) async fn of_cluster(self, registry: &Arc<Registry>) -> Result<Deleted, Status> {
        let id = &self.name;
        let cluster =
            registry.confirm().await?.cluster(id)?.ok_or_else(|| Status::not_found(CLUSTERS, id))?;
        if let Some(storage) = cluster.driver.storage()
            && self.api.query.get("purge") != Some("true")
            && storage.holds_user_objects().await?
        {
            let why = "it holds objects; to delete them with it, use bcs-client's --purge or add ?purge=true";
            return Err(Status::conflict(CLUSTERS, id, why));
        }
        // This is a task of its own, so that the removal is completed even if the caller leaves.
        let registry = registry.clone();
        let removal = tokio::spawn(async move {
            let deleted = self.of_record(&registry, CLUSTERS).await?;
            upkeep::forget_cluster(&registry, &cluster.id).await?;
            Ok(deleted)
        });
        removal.await.map_err(|_| Status::new(Reason::Timeout, "the removal was interrupted"))?
    }

    /// Each of the answer's `details.causes` is a dependent that went, or that would go if this were no dry run.
    pub(crate) async fn of_record(self, registry: &Registry, kind: Qualified<'_>) -> Result<Deleted, Status> {
        let Self { api, user, name, options, mut request } = self;
        let before = registry.confirm().await?;
        let owner = before.objects().get(kind.group, kind.name, None, &name);
        json::accept_plain(&mut request);
        let response = registry.driver().call(&api, &user, request).await?;
        let Some(owner) = owner else { return Ok(Deleted { response, access_changes: Vec::new() }) };

        // Work out what went with it, from the records as they were before.
        let mut causes = Vec::new();
        let mut access_changes = Vec::new();
        if [ACCESS_ROLES, GRANTS, TOKENS].contains(&kind) {
            access_changes.push(summary(&owner));
        }
        for dependent in dependents_of(kind) {
            for object in before.objects().list(kind.group, dependent.plural, None) {
                if (dependent.goes_with)(&object, &owner) {
                    causes.push(cause(&object));
                    access_changes.push(summary(&object));
                }
            }
        }
        if !response.status().is_success() {
            access_changes.clear();
        }

        let mut response = json::rewrite(response, |status| {
            if !causes.is_empty() {
                status.set_at(&["details", "causes"], causes);
            }
            Ok(())
        })
        .await?;
        if kind == TOKENS && !options.dry_run && leaves_working_tokens(&before, &owner) {
            let warning = format!(
                "the gateway cannot end the tokens that Kubernetes clusters issued to the bearer of {name}: \
                 its Delegations name their service accounts"
            );
            json::add_warnings(response.headers_mut(), &[warning]);
        }
        Ok(Deleted { response, access_changes })
    }
}

fn cause(dependent: &Value) -> Value {
    json!({"reason": "DependentDeleted", "field": title(dependent), "message": describe(dependent)})
}

/// Whether a token was used to ask for service accounts' tokens that deleting it does not end.
fn leaves_working_tokens(records: &Records, token: &Value) -> bool {
    records.list::<DelegationSpec>().into_iter().any(|delegation| {
        !delegation.spec.is_revocable()
            && delegation.spec.token.is_some_and(|asked_with| asked_with.uid.to_string() == token.uid())
    })
}
