//! What a Pod, a claim or an Ingress gets from its class, or from the default one.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Admitted, Cluster, namespace_labels};
use crate::builtin::kinds::pod::sizing::amounts_in;
use crate::builtin::kinds::storage::is_default_storage_class;
use crate::builtin::kinds::volume::claim::storage_class;
use crate::builtin::{Amount, SYSTEM_PRIORITY_CLASSES};
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::status::{Qualified, Status};

const PRIORITY_CLASSES: Qualified = Qualified { group: "scheduling.k8s.io", name: "priorityclasses" };
const RUNTIME_CLASSES: Qualified = Qualified { group: "node.k8s.io", name: "runtimeclasses" };
const STORAGE_CLASSES: Qualified = Qualified { group: "storage.k8s.io", name: "storageclasses" };
const INGRESS_CLASSES: Qualified = Qualified { group: "networking.k8s.io", name: "ingressclasses" };

pub(super) fn set_priority(cluster: &mut impl Cluster, pod: &mut Value) -> Result<(), String> {
    let class = match pod.str_at(&["spec", "priorityClassName"]) {
        "" => default_priority_class(cluster).unwrap_or_default(),
        name => priority_class(cluster, name)
            .ok_or_else(|| format!("no PriorityClass with name {name} was found"))?,
    };
    pod.put_at(&["spec", "priorityClassName"], class.at(&["metadata", "name"]));
    let priority = class["value"].as_i64().unwrap_or_default();
    let preemption = class["preemptionPolicy"].as_str().unwrap_or("PreemptLowerPriority");
    let computed = "must not be provided in pod spec; priority admission controller computed";
    if let Some(given) = pod["spec"]["priority"].as_i64().filter(|given| *given != priority) {
        return Err(format!(
            "the integer value of priority ({given}) {computed} {priority} from the given PriorityClass name"
        ));
    }
    if let Some(given) = pod["spec"]["preemptionPolicy"].as_str().filter(|given| *given != preemption) {
        return Err(format!(
            "the string value of PreemptionPolicy ({given}) {computed} {preemption} from the given PriorityClass name"
        ));
    }
    pod.set_at(&["spec", "priority"], priority);
    pod.set_at(&["spec", "preemptionPolicy"], preemption);
    Ok(())
}

/// The system classes are stored only once somebody has asked for priority classes, and hold before then too.
fn priority_class(cluster: &mut impl Cluster, name: &str) -> Option<Value> {
    let system = SYSTEM_PRIORITY_CLASSES.iter().find(|(known, _)| *known == name);
    let unstored = system.map(|(name, value)| json!({"metadata": {"name": name}, "value": value}));
    cluster.get(PRIORITY_CLASSES, None, name).or(unstored)
}

fn default_priority_class(cluster: &mut impl Cluster) -> Option<Value> {
    let classes = cluster.list(PRIORITY_CLASSES, None, "globalDefault").into_iter();
    classes.filter(|class| class["globalDefault"] == true).min_by_key(|class| class["value"].as_i64())
}

pub(super) fn check_only_default(cluster: &mut impl Cluster, class: &Value) -> Result<(), String> {
    if class["globalDefault"] == true
        && let Some(other) = default_priority_class(cluster)
        && other.name() != class.name()
    {
        return Err(format!(
            "PriorityClass {} is already marked as default. Only one default can exist",
            other.name()
        ));
    }
    Ok(())
}

/// The Pod's RuntimeClass, which is null if it names none.
fn runtime_class(cluster: &mut impl Cluster, pod: &Value) -> Result<Value, String> {
    let Some(name) = pod["spec"]["runtimeClassName"].as_str() else { return Ok(Value::Null) };
    cluster
        .get(RUNTIME_CLASSES, None, name)
        .ok_or_else(|| format!("pod rejected: RuntimeClass {name:?} not found"))
}

pub(super) fn apply_runtime_class(cluster: &mut impl Cluster, pod: &mut Value) -> Result<(), String> {
    let class = runtime_class(cluster, pod)?;
    if let Some(overhead) = class.at(&["overhead", "podFixed"]) {
        if pod["spec"].get("overhead").is_some() {
            compare_overhead(pod, &class)?;
        }
        pod.set_at(&["spec", "overhead"], overhead.clone());
    }
    for (key, value) in class["scheduling"]["nodeSelector"].as_object().into_iter().flatten() {
        if let Some(own) = pod["spec"]["nodeSelector"].get(key).filter(|own| *own != value) {
            let [value, own] = [value, own].map(|text| text.str_at(&[]));
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            ));
        }
        pod.set_at(&["spec", "nodeSelector", key], value.clone());
    }
    let added = class.items_at(&["scheduling", "tolerations"]);
    if !added.is_empty() {
        let mut seen = HashSet::new();
        let all = pod.items_at(&["spec", "tolerations"]).iter().chain(added);
        let merged: Vec<Value> = all.filter(|toleration| seen.insert(*toleration)).cloned().collect();
        pod.set_at(&["spec", "tolerations"], merged);
    }
    Ok(())
}

pub(super) fn check_overhead(cluster: &mut impl Cluster, write: Admitted, pod: &Value) -> Result<(), String> {
    if write.old.is_some() {
        return Ok(());
    }
    compare_overhead(pod, &runtime_class(cluster, pod)?)
}

fn compare_overhead(pod: &Value, class: &Value) -> Result<(), String> {
    if amounts_in(&pod["spec"]["overhead"]) == amounts_in(&class["overhead"]["podFixed"]) {
        Ok(())
    } else if class.get("overhead").is_some() {
        Err("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead".into())
    } else {
        Err("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead".into())
    }
}

/// Of several defaults, the newest wins.
fn newest(classes: impl Iterator<Item = Value>) -> Option<Value> {
    classes.max_by_key(|class| {
        (class.str_at(&["metadata", "creationTimestamp"]).to_owned(), Reverse(class.name().to_owned()))
    })
}

pub(super) fn default_storage_class(cluster: &mut impl Cluster, claim: &mut Value) {
    if storage_class(claim).is_some() {
        return;
    }
    let classes = cluster.list(STORAGE_CLASSES, None, "is-default-class").into_iter();
    if let Some(class) = newest(classes.filter(is_default_storage_class)) {
        claim.set_at(&["spec", "storageClassName"], class.name());
    }
}

pub(super) fn default_ingress_class(cluster: &mut impl Cluster, ingress: &mut Value) {
    const MARK: &str = "ingressclass.kubernetes.io/is-default-class";
    if ingress["spec"].get("ingressClassName").is_some()
        || ingress["metadata"]["annotations"].get("kubernetes.io/ingress.class").is_some()
    {
        return;
    }
    let classes = cluster.list(INGRESS_CLASSES, None, MARK).into_iter();
    if let Some(class) = newest(classes.filter(|class| class["metadata"]["annotations"][MARK] == "true")) {
        ingress.set_at(&["spec", "ingressClassName"], class.name());
    }
}

/// A claim may grow only if its class allows that.
pub(super) fn check_expansion(
    cluster: &mut impl Cluster,
    write: Admitted,
    claim: &Value,
) -> Result<(), String> {
    let size = |claim: &Value| Amount::of(&claim["spec"]["resources"]["requests"]["storage"]);
    if write.old.is_none_or(|old| size(claim) <= size(old)) {
        return Ok(());
    }
    let class = storage_class(claim).and_then(|name| cluster.get(STORAGE_CLASSES, None, name));
    if class.is_some_and(|class| class["allowVolumeExpansion"] == true) {
        return Ok(());
    }
    Err("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize".into())
}

/// Administrative access to a device reaches past its other users, so a label on the namespace must allow it.
pub(super) fn check_admin_access(
    cluster: &mut impl Cluster,
    write: Admitted,
    object: &Value,
) -> Result<(), Status> {
    const LABEL: &str = "resource.kubernetes.io/admin-access";
    let claim = object["spec"].get("spec").unwrap_or(&object["spec"]);
    let asking = claim
        .items_at(&["devices", "requests"])
        .iter()
        .position(|request| request["exactly"]["adminAccess"] == true);
    let Some(index) = asking else { return Ok(()) };
    if namespace_labels(cluster, object)[LABEL] == "true" {
        return Ok(());
    }
    let why =
        format!("admin access to devices requires the `{LABEL}: true` label on the containing namespace");
    let error = FieldError::forbidden(format!("spec.devices.requests[{index}].adminAccess"), why);
    Err(Status::invalid(write.attributes.info.kind(), object.name(), &[error]))
}
