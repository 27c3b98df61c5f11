//! SubjectAccessReview and LocalSubjectAccessReview: what may somebody else do?

use serde_json::{Value, json};

use super::{Action, Authoriser};
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::status::{Qualified, Status};
use crate::user::User;

const GROUP: &str = "authorization.k8s.io";

/// The kind of a review whose URL has this namespace.
pub fn review_kind(namespace: Option<&str>) -> &'static str {
    if namespace.is_some() { "LocalSubjectAccessReview" } else { "SubjectAccessReview" }
}

/// Answers a review that has been normalised. `namespace` is that in the URL of a LocalSubjectAccessReview.
pub fn review_access(
    review: &Value,
    namespace: Option<&str>,
    authoriser: &dyn Authoriser,
) -> Result<Value, Status> {
    let kind = review_kind(namespace);
    let spec = &review["spec"];
    let groups = spec.items_at(&["groups"]).iter().map(|group| group.str_at(&[]).to_owned());
    let user = User { name: spec.str_at(&["user"]).into(), groups: groups.collect(), ..User::default() };
    let action = Action::reviewed_by(review)?;

    let mut errors = Vec::new();
    if user.name.is_empty() && user.groups.is_empty() {
        errors.push(FieldError::invalid("spec.user", "", "at least one of user or group must be specified"));
    }
    match (namespace, action.target()) {
        (Some(_), None) => {
            errors.push(FieldError::invalid(
                "spec.nonResourceAttributes",
                spec["nonResourceAttributes"].clone(),
                "disallowed on this kind of request",
            ));
        }
        (Some(namespace), Some(target)) if target.namespace.as_deref() != Some(namespace) => {
            let asked = target.namespace.as_deref().unwrap_or_default();
            errors.push(FieldError::invalid(
                "spec.resourceAttributes.namespace",
                asked,
                "must match metadata.namespace",
            ));
        }
        _ => {}
    }
    if !errors.is_empty() {
        return Err(Status::invalid(Qualified { group: GROUP, name: "" }, "", &errors));
    }
    let allowed = authoriser.allows(&user, &action);
    let metadata = namespace.map_or(json!({}), |namespace| json!({"namespace": namespace}));
    Ok(
        json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata, "spec": spec, "status": {"allowed": allowed}}),
    )
}
