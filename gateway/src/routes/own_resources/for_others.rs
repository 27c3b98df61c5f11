//! What somebody who is no administrator sees of the gateway's own resources: the clusters that they may use, without
//! their addresses, their own grants, and the AccessRoles that those name.

use std::collections::HashSet;

use axum::extract::Request;
use axum::response::Response;
use bcs_model::gateway::{ACCESS_ROLES, CLUSTERS, GRANTS};
use bcs_model::json::ValueExt;
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use bcs_model::user::User;
use serde_json::Value;

use crate::access::Authoriser;
use crate::registry::Registry;
use crate::routes::filtered;

pub(super) async fn read(
    registry: &Registry,
    user: &User,
    api: &ApiRequest,
    request: Request,
) -> Result<Response, Status> {
    let kind = api.target.as_ref().ok_or_else(Status::no_such_path)?.qualified();
    let records = registry.latest().await?;
    let authoriser = Authoriser::new(&records, user);
    let own: HashSet<&str> = match kind {
        GRANTS => records.all_grants(user).map(|grant| grant.metadata.name.as_str()).collect(),
        ACCESS_ROLES => records.all_grants(user).map(|grant| grant.spec.role.name()).collect(),
        _ => HashSet::new(),
    };
    let is_visible = |name: &str| match kind {
        CLUSTERS => matches!(records.cluster(name), Ok(Some(cluster)) if authoriser.may_see(&cluster)),
        _ => own.contains(name),
    };
    let redact = |object: &mut Value| {
        // kubectl copies the whole spec into the annotations, and the field managers describe it.
        object.remove_at(&["metadata", "annotations"]);
        object.remove_at(&["metadata", "managedFields"]);
        if kind == CLUSTERS
            && let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut)
        {
            spec.retain(|field, _| field == "driver");
        }
    };
    filtered::read(registry.driver(), user, api, request, is_visible, redact).await
}
