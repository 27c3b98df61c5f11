//! Pod, and the pod template that every workload holds.

mod container;
mod defaults;
mod environment;
pub(super) mod gates;
mod mounts;
mod network;
mod placement;
mod probes;
pub(super) mod scheduling;
mod security;
pub(crate) mod sizing;
mod status;
pub(crate) mod subresources;
mod summary;
pub(super) mod template;
mod volumes;
pub(super) mod warnings;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

pub(super) use self::defaults::DEFAULTS;
use self::subresources::{EPHEMERAL_CONTAINERS, RESIZE};
pub(super) use self::volumes::validate_token_lifetime;
use crate::builtin::Verbs;
use crate::builtin::check::{Checked, dotted};
use crate::builtin::columns::{AGE, NAME, column, or};
use crate::builtin::defaults::{fill, items_mut, push};
use crate::builtin::kind::{Kind, StatusRule};
use crate::json::{self, ValueExt};
use crate::resource::Write;

pub(super) const POD: Kind = Kind {
    short_names: &["po"],
    categories: &["all"],
    status: StatusRule::Subresource,
    reset_by_status: &[&["spec"], &["metadata", "deletionTimestamp"], &["metadata", "ownerReferences"]],
    generation: &["spec"],
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    selectable_fields: &[
        "spec.hostNetwork",
        "spec.nodeName",
        "spec.restartPolicy",
        "spec.schedulerName",
        "spec.serviceAccountName",
        "status.nominatedNodeName",
        "status.phase",
        "status.podIP",
    ],
    selectable_value: |pod, field| match field {
        // The field is left out when it is false, and must still match `spec.hostNetwork=false`.
        "spec.hostNetwork" => Some((dotted(pod, field) == true).to_string()),
        _ => None,
    },
    preset,
    prepare,
    validate,
    validate_status: status::validate,
    subresources: subresources::ALL,
    warnings: warnings::of_pod,
    columns: &[
        NAME,
        column("Ready", summary::ready),
        column("Status", summary::status),
        column("Restarts", summary::restarts),
        AGE,
        column("IP", |row| or(row.text("status.podIP"), "<none>")).wide(),
        column("Node", |row| or(row.text("spec.nodeName"), "<none>")).wide(),
        column("Nominated Node", |row| or(row.text("status.nominatedNodeName"), "<none>")).wide(),
        column("Readiness Gates", summary::readiness_gates).wide(),
    ],
    ..Kind::new("", "Pod", "pods")
};

/// Whether all of a Pod's containers have stopped for good.
pub fn has_ended(pod: &Value) -> bool {
    matches!(pod.str_at(&["status", "phase"]), "Succeeded" | "Failed")
}

/// Adds what Kubernetes' DefaultTolerationSeconds admission plugin adds, and keeps what its Priority plugin has added.
fn preset(pod: &mut Value, write: &Write) {
    placement::tolerate_node_trouble(pod);
    if let Some(old) = write.old {
        keep_if_missing(pod, old, &["spec", "priority"]);
        keep_if_missing(pod, old, &["spec", "preemptionPolicy"]);
    }
}

fn prepare(pod: &mut Value, write: &Write) {
    gates::drop_from_spec_at("spec", pod, write);
    match write.old {
        Some(old) if write.part.is(&RESIZE) => subresources::keep_only_resources(pod, old),
        Some(old) if write.part.is(&EPHEMERAL_CONTAINERS) => {
            subresources::keep_only_ephemeral_containers(pod, old)
        }
        Some(old) if write.part.is_status() => {
            pod.put_at(&["metadata", "ownerReferences"], old.at(&["metadata", "ownerReferences"]));
            keep_if_missing(pod, old, &["status", "qosClass"]);
            keep_observed_generations(pod, old);
        }
        Some(_) => {}
        None => {
            placement::resolve_label_keys(pod);
            pod.set_at(&["status"], initial_status(&pod["spec"], write));
        }
    }
}

/// A client that does not know these fields must not clear them.
fn keep_observed_generations(pod: &mut Value, old: &Value) {
    keep_if_missing(pod, old, &["status", "observedGeneration"]);
    let earlier: HashMap<_, _> = old
        .items_at(&["status", "conditions"])
        .iter()
        .map(|condition| (&condition["type"], condition))
        .collect();
    for condition in items_mut(pod, &["status", "conditions"]) {
        if let Some(earlier) = earlier.get(&condition["type"]) {
            keep_if_missing(condition, earlier, &["observedGeneration"]);
        }
    }
}

fn keep_if_missing(pod: &mut Value, old: &Value, path: &[&str]) {
    if let Some(value) = old.at(path) {
        fill(pod, path, value.clone());
    }
}

fn initial_status(spec: &Value, write: &Write) -> Value {
    let mut status = json!({"phase": "Pending", "qosClass": sizing::quality_of_service(spec)});
    if spec.get("schedulingGates").is_some() {
        let gated = json!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastProbeTime": null,
            "lastTransitionTime": json::time(write.now),
        });
        push(&mut status, &["conditions"], gated);
    }
    status
}

fn validate(pod: &Checked, write: &Write) {
    let spec = pod.get("spec");
    template::validate_annotations(&pod.get("metadata.annotations"));
    template::validate_spec(&spec, &[]);
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        for container in spec.get(list).items() {
            let image = container.get("image");
            if image.text().trim() != image.text() {
                image.invalid("must not have leading or trailing whitespace");
            }
        }
    }
    match write.old {
        Some(old) if write.part.is(&RESIZE) => subresources::validate_resize(&spec, old),
        Some(old) if write.part.is(&EPHEMERAL_CONTAINERS) => {
            subresources::validate_ephemeral_containers(&spec, &old["spec"]);
        }
        Some(old) => validate_update(&spec, &old["spec"]),
        None => {
            spec.get("ephemeralContainers").forbid("cannot be set on create");
            if spec.get("schedulingGates").is_set() {
                spec.get("nodeName").forbid("cannot be set until all schedulingGates have been cleared");
            }
        }
    }
}

/// Most of a Pod's spec is immutable, and the rest may change only in one direction.
fn validate_update(spec: &Checked, old: &Value) {
    for list in ["containers", "initContainers"] {
        if spec.value.items_at(&[list]).len() != old.items_at(&[list]).len() {
            return spec.get(list).forbidden("pod updates may not add or remove containers");
        }
    }
    let deadline = spec.get("activeDeadlineSeconds");
    if old["activeDeadlineSeconds"].as_i64().is_some_and(|old| deadline.int().is_none_or(|new| new > old)) {
        deadline.invalid("must be less than or equal to previous value");
    }
    if !tolerated(old).is_subset(&tolerated(spec.value)) {
        spec.get("tolerations")
            .forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
    let gates = spec.get("schedulingGates");
    let old_gates = old.items_at(&["schedulingGates"]);
    let known: HashSet<_> = old_gates.iter().collect();
    for gate in gates.items().filter(|gate| !known.contains(gate.value)) {
        let name = gate.get("name");
        name.forbidden(format!("only deletion is allowed, but found new scheduling gate '{}'", name.text()));
    }
    let is_gated = !old_gates.is_empty();
    if is_gated {
        scheduling::validate_narrowing(spec, old);
    }
    if immutable_part(spec.value, is_gated) != immutable_part(old, is_gated) {
        spec.forbidden(
            "pod updates may not change fields other than `spec.containers[*].image`,\
             `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,\
             `spec.tolerations` (only additions to existing tolerations),\
             `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
        );
    }
}

/// A spec's tolerations without their `tolerationSeconds`, which an update may change.
fn tolerated(spec: &Value) -> HashSet<[&str; 4]> {
    let tolerations = spec.items_at(&["tolerations"]).iter();
    tolerations
        .map(|toleration| ["key", "operator", "value", "effect"].map(|field| toleration.str_at(&[field])))
        .collect()
}

/// A spec without the fields that an update may change.
fn immutable_part(spec: &Value, is_gated: bool) -> Value {
    let mut spec = spec.clone();
    for field in ["activeDeadlineSeconds", "tolerations", "schedulingGates"] {
        spec.remove_at(&[field]);
    }
    if is_gated {
        spec.remove_at(&["nodeSelector"]);
        spec.set_at(&["affinity", "nodeAffinity"], Value::Null);
    }
    for list in ["containers", "initContainers"] {
        for container in items_mut(&mut spec, &[list]) {
            container.remove_at(&["image"]);
        }
    }
    spec
}
