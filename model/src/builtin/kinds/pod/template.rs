//! Checks of a pod's spec, and the columns that every workload shows for its template.

use std::collections::HashSet;

use serde_json::Value;

use super::mounts::Backing;
use super::{container, network, scheduling, security, sizing, volumes};
use crate::builtin::check::Checked;
use crate::builtin::columns::join;
use crate::json::ValueExt;
use crate::names;

/// `claims` are a StatefulSet's claim templates, which containers mount like volumes.
pub(in crate::builtin::kinds) fn validate(template: &Checked, claims: &[Value]) {
    template.get_as("metadata.labels", "labels").labels();
    let annotations = template.get_as("metadata.annotations", "annotations");
    annotations.annotations();
    validate_annotations(&annotations);
    let spec = template.get("spec");
    validate_spec(&spec, claims);
    spec.get("ephemeralContainers").forbid("ephemeral containers not allowed in pod template");
}

/// One field of each container in a template, as a cell.
pub(in crate::builtin::kinds) fn of_containers(template: &Value, field: &str) -> Value {
    join(template.items_at(&["spec", "containers"]).iter().map(|container| container.str_at(&[field])), ",")
        .into()
}

/// Checks the annotations that Kubernetes itself reads on a pod.
pub(super) fn validate_annotations(annotations: &Checked) {
    for (key, value) in annotations.entries() {
        let text = value.text();
        if key == "controller.kubernetes.io/pod-deletion-cost"
            && !text.parse::<i32>().is_ok_and(|cost| cost.to_string() == text)
        {
            value.invalid("must be a 32bit integer");
        }
    }
}

pub(super) fn validate_spec(spec: &Checked, claims: &[Value]) {
    let mut volumes = volumes::validate(&spec.get("volumes"));
    volumes.extend(claims.iter().map(|claim| (claim.name().to_owned(), Backing::Claim)));
    validate_resource_claims(&spec.get("resourceClaims"));
    container::validate_all(spec, &volumes);
    sizing::validate(spec);
    spec.get("restartPolicy").one_of(&["Always", "OnFailure", "Never"]);
    network::validate(spec);
    security::validate_of_pod(spec);
    scheduling::validate(spec);
    for gate in spec.get("readinessGates").items() {
        gate.get("conditionType").follows(names::qualified_name);
    }
    for field in ["serviceAccountName", "nodeName", "priorityClassName", "runtimeClassName"] {
        spec.get(field).follows(names::dns_subdomain);
    }
    spec.get("activeDeadlineSeconds").between(1, i32::MAX.into());
    if let Some(policy) = spec.get("preemptionPolicy").if_set() {
        policy.require_one_of(&["PreemptLowerPriority", "Never"]);
    }
}

fn validate_resource_claims(claims: &Checked) {
    let mut names = HashSet::new();
    for claim in claims.items() {
        claim.get("name").require_name(names::dns_label);
        claim.get("name").unique(&mut names);
        let sources = [claim.get("resourceClaimName"), claim.get("resourceClaimTemplateName")];
        sources.iter().for_each(|source| source.follows(names::dns_subdomain));
        match sources.map(|source| source.is_set()) {
            [true, true] => claim.invalid(
                "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified",
            ),
            [false, false] => {
                claim.invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
            }
            _ => {}
        }
    }
}
