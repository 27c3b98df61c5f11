//! Webhook configurations, admission policies and their bindings. A broken one must not be able to prevent its own
//! repair or removal.

use bcs_model::admission::policy::{BINDINGS, GROUP, POLICIES};
use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::rbac::{Action, Authoriser};
use bcs_model::request::Target;
use bcs_model::status::Status;
use serde_json::Value;

use super::{Attempt, Existing, Hooks, Request};
use crate::{key, stored};

pub(super) struct WebhookConfigurations;

impl Hooks for WebhookConfigurations {
    fn bypasses_webhooks(&self, _request: &Request) -> bool {
        true
    }
}

pub(super) struct Policies;

impl Hooks for Policies {
    fn bypasses_webhooks(&self, _request: &Request) -> bool {
        true
    }

    fn bypasses_policies(&self, _request: &Request) -> bool {
        true
    }

    /// A policy's messages can show its parameters, so its author must be allowed to read them.
    fn prepare_and_validate(
        &self,
        attempt: &mut Attempt,
        object: &mut Value,
        existing: Option<&Existing>,
    ) -> Result<Vec<FieldError>, Status> {
        let old = existing.map(|existing| &existing.object);
        let mut errors = attempt.prepare_and_validate(object, old);
        let is_binding = attempt.kind.info().names.plural == BINDINGS;
        let field = if is_binding { "paramRef" } else { "paramKind" };
        let spec = &object["spec"];
        let is_unchanged = |old: &Value| {
            old["spec"][field] == spec[field] && old["spec"]["policyName"] == spec["policyName"]
        };
        if !errors.is_empty() || spec.get(field).is_none() || old.is_some_and(is_unchanged) {
            return Ok(errors);
        }

        // A binding's parameters are of the kind that its policy names.
        let kind = if is_binding {
            let policy =
                attempt.transaction.get(&key::of_object(GROUP, POLICIES, None, spec.str_at(&["policyName"])));
            policy.map(|entry| stored::decode(&entry)).transpose()?.unwrap_or_default()["spec"]["paramKind"]
                .clone()
        } else {
            spec["paramKind"].clone()
        };
        let snapshot = attempt.transaction.snapshot();
        let cluster = attempt.request.cluster;
        let resource =
            cluster.catalog.find_kind(snapshot, kind.str_at(&["apiVersion"]), kind.str_at(&["kind"]))?;
        let or_any = |text: Option<&str>| text.unwrap_or("*").to_owned();
        let target = Target {
            group: or_any(resource.as_ref().map(|info| &*info.group)),
            plural: or_any(resource.as_ref().map(|info| &*info.names.plural)),
            namespace: spec["paramRef"]["namespace"].as_str().map(String::from),
            name: Some(or_any(spec["paramRef"]["name"].as_str())),
            ..Target::default()
        };
        let user = attempt.request.user();
        if !cluster.access(snapshot).allows(user, &Action::on("get", &target)) {
            let why = format!(
                r#"user {:?} must have "get" permission on the {} that are the policy's parameters"#,
                user.name,
                target.qualified()
            );
            errors.push(FieldError::forbidden(format!("spec.{field}"), why));
        }
        Ok(errors)
    }
}
