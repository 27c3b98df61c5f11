//! The values that a cluster assigns to an object, such as a Service's address or a Pod's node, and the labels and
//! annotations that its controllers add. They are neither copied nor compared: another cluster assigns its own, and may
//! refuse these.

use crate::json::ValueExt;
use crate::meta;
use serde_json::{Value, json};

use super::portable::{comparable, drop_address};
use super::{Identity, MANAGED_FIELDS, completion, token_secret};

const ANNOTATIONS: [&str; 13] = [
    "batch.kubernetes.io/job-tracking",
    "deployment.kubernetes.io/desired-replicas",
    "deployment.kubernetes.io/max-replicas",
    "deployment.kubernetes.io/revision",
    "deployment.kubernetes.io/revision-history",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/last-change-trigger-time",
    "kubernetes.io/limit-ranger",
    "pv.kubernetes.io/bind-completed",
    BOUND_BY_CONTROLLER,
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";
const CLUSTER_IP: &[&str] = &["spec", "clusterIP"];
const LABELS: [&str; 2] =
    ["kubernetes.io/legacy-token-invalid-since", "kubernetes.io/legacy-token-last-used"];
/// Only the controller that added one of these would ever remove it.
const FINALIZERS: [&str; 2] =
    ["batch.kubernetes.io/job-tracking", "service.kubernetes.io/load-balancer-cleanup"];
/// The fields of a `spec` that a cluster fills in unless the author asks for a value. By kind, in the core group.
const UNLESS_ASKED_FOR: [(&str, &str); 7] = [
    ("PersistentVolumeClaim", "storageClassName"),
    ("Pod", "imagePullSecrets"),
    ("Pod", "nodeName"),
    ("Pod", "priorityClassName"),
    ("Service", "healthCheckNodePort"),
    ("Service", "ipFamilies"),
    ("Service", "ipFamilyPolicy"),
];

/// What users put in a stored object, without the `ignored` fields. Two clusters hold the same object if they agree
/// on this.
pub fn content(stored: &Value, ignored: &[&[&str]]) -> Value {
    let mut object = stored.clone();
    strip(&mut object);
    if token_secret::account(&object).is_some() {
        token_secret::empty(&mut object);
    }
    if let Some(status) = object.get_mut("status") {
        replace_observed_generations(status, None);
    }
    let mut content = comparable(&object, ignored);
    // `comparable` drops every address, but one that survived `strip` was chosen by the author.
    if let Some(address) = object.at(CLUSTER_IP) {
        content.set_at(CLUSTER_IP, address.clone());
    }
    content
}

/// Removes the assigned values from a stored object. A value that its `managedFields` show a user set is kept.
pub fn strip(object: &mut Value) {
    let identity = Identity::of(object);
    if !identity.is_built_in() {
        return;
    }
    for (kind, field) in UNLESS_ASKED_FOR {
        if identity.is("", kind) && !is_asked_for(object, &["f:spec", &format!("f:{field}")]) {
            object.remove_at(&["spec", field]);
        }
    }
    match identity.kind.as_str() {
        "Service" => strip_service(object),
        "Pod" => strip_api_access(object),
        "PersistentVolumeClaim" if object.at(&["metadata", "annotations", BOUND_BY_CONTROLLER]).is_some() => {
            object.remove_at(&["spec", "volumeName"]);
        }
        // A volume whose claim has another uid counts as released, and Kubernetes may then delete its disk.
        "PersistentVolume" => {
            object.remove_at(&["spec", "claimRef", "uid"]);
            object.remove_at(&["spec", "claimRef", "resourceVersion"]);
        }
        // A controller computes the rules of an aggregated role.
        "ClusterRole" if object.at(&["aggregationRule"]).is_some() => {
            object.remove_at(&["rules"]);
        }
        _ => {}
    }
    strip_marks(object);
}

/// Removes the labels, annotations and finalizers that Kubernetes' controllers add, such as a Deployment's revision.
pub fn strip_marks(object: &mut Value) {
    for (map, keys) in [("annotations", ANNOTATIONS.as_slice()), ("labels", LABELS.as_slice())] {
        for key in keys {
            object.remove_at(&["metadata", map, key]);
        }
        if object["metadata"][map] == json!({}) {
            object.remove_at(&["metadata", map]);
        }
    }
    for finalizer in FINALIZERS {
        meta::set_finalizer(object, finalizer, false);
    }
}

/// Whether only the field managers of this kind's objects tell what their author asked for from what a cluster assigned.
pub fn is_told_by_managers(identity: &Identity) -> bool {
    identity.is("", "Endpoints") || UNLESS_ASKED_FOR.iter().any(|(kind, _)| identity.is("", kind))
}

/// Whether a user set the field at these steps of `fieldsV1`. A server records no manager for what it fills in itself.
/// If the object has no managers at all there is no telling, so the answer is yes.
fn is_asked_for(object: &Value, steps: &[&str]) -> bool {
    let entries = object.items_at(MANAGED_FIELDS);
    entries.is_empty() || entries.iter().any(|entry| entry["fieldsV1"].at(steps).is_some())
}

fn strip_service(service: &mut Value) {
    if !is_asked_for(service, &["f:spec", "f:clusterIP"]) {
        drop_address(service);
    }
    let mut ports = service.items_at(&["spec", "ports"]).to_vec();
    for port in &mut ports {
        let item = format!("k:{}", json!({"port": port["port"], "protocol": port["protocol"]}));
        if !is_asked_for(service, &["f:spec", "f:ports", &item, "f:nodePort"]) {
            port.remove_at(&["nodePort"]);
        }
    }
    meta::set_list(service, &["spec", "ports"], ports);
}

/// Removes what admission adds: Kubernetes gives a Pod the account `default` unless it names one, and
/// its token in a volume with a random name.
fn strip_api_access(pod: &mut Value) {
    let strip_from = |holder: &mut Value, list: &str| {
        let mut items = holder.items_at(&[list]).to_vec();
        items.retain(|item| !item.str_at(&["name"]).starts_with("kube-api-access-"));
        meta::set_list(holder, &[list], items);
    };
    let Some(spec) = pod.get_mut("spec") else { return };
    strip_from(spec, "volumes");
    for list in ["containers", "initContainers"] {
        if let Some(Value::Array(containers)) = spec.get_mut(list) {
            for container in containers {
                strip_from(container, "volumeMounts");
            }
        }
    }
    if spec["serviceAccountName"] == "default" {
        spec.remove_at(&["serviceAccountName"]);
        spec.remove_at(&["serviceAccount"]);
    }
}

/// Whether an object's status describes only its own cluster, whose controllers keep it current.
pub fn has_local_status(object: &Value) -> bool {
    let identity = Identity::of(object);
    identity.is_built_in() && !identity.is("", "Node") && !completion::is_finished(object)
}

/// Sets every `observedGeneration` in a status, its conditions' too, or with `None` removes them.
pub fn replace_observed_generations(status: &mut Value, generation: Option<u64>) {
    if status["observedGeneration"].is_i64() {
        status.put_at(&["observedGeneration"], generation.map(Value::from).as_ref());
    }
    match status {
        Value::Object(fields) => {
            fields.values_mut().for_each(|part| replace_observed_generations(part, generation))
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|part| replace_observed_generations(part, generation))
        }
        _ => {}
    }
}
