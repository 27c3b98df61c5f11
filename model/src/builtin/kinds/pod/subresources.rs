//! A Pod's subresources, and what a write to each may change.

use std::collections::HashMap;

use serde_json::Value;

use super::sizing::{amounts_in, quality_of_service};
use crate::builtin::check::Checked;
use crate::builtin::defaults::items_mut;
use crate::builtin::kind::Kind;
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::request::Verb::{Create, Get, Patch, Update};
use crate::subresource::Subresource;

/// Assigns a Pod to a node.
pub const BINDING: Subresource = Subresource::new("binding", &[Create]).of_kind("", "v1", "Binding");
/// Deletes a Pod if its PodDisruptionBudget allows that.
pub const EVICTION: Subresource = Subresource::new("eviction", &[Create]).of_kind("policy", "v1", "Eviction");
/// Changes the resources of a Pod's containers.
pub(crate) const RESIZE: Subresource = Subresource::new("resize", &[Get, Patch, Update]);
/// Adds containers for debugging.
pub(crate) const EPHEMERAL_CONTAINERS: Subresource =
    Subresource::new("ephemeralcontainers", &[Get, Patch, Update]);

pub(super) const ALL: &[Subresource] = &[
    Subresource::relayed("attach", &[Create, Get], "PodAttachOptions"),
    BINDING,
    EPHEMERAL_CONTAINERS,
    EVICTION,
    Subresource::relayed("exec", &[Create, Get], "PodExecOptions"),
    Subresource::relayed("log", &[Get], "Pod"),
    Subresource::relayed("portforward", &[Create, Get], "PodPortForwardOptions"),
    Subresource::proxy("PodProxyOptions"),
    RESIZE,
];

pub(in crate::builtin) const BINDING_KIND: Kind = Kind::new("", "Binding", "bindings");
pub(in crate::builtin) const EVICTION_KIND: Kind = Kind::new("policy", "Eviction", "evictions");

const LISTS: [&str; 2] = ["containers", "initContainers"];

/// Takes back everything but the new ephemeral containers.
pub(super) fn keep_only_ephemeral_containers(pod: &mut Value, old: &Value) {
    const FIELD: &[&str] = &["spec", "ephemeralContainers"];
    let sent = restore(pod, old);
    pod.put_at(FIELD, sent.at(FIELD));
}

/// Takes back everything but the containers' new resources. With other containers than before, validation refuses.
pub(super) fn keep_only_resources(pod: &mut Value, old: &Value) {
    let mut sent = restore(pod, old);
    for list in LISTS {
        let sent = items_mut(&mut sent, &["spec", list]);
        if sent.len() != old.items_at(&["spec", list]).len() {
            pod.set_at(&["spec", list], sent.to_vec());
            continue;
        }
        for (container, sent) in items_mut(pod, &["spec", list]).iter_mut().zip(sent) {
            for field in ["name", "resources", "resizePolicy"] {
                container.put_at(&[field], sent.get(field));
            }
        }
    }
}

/// Makes the Pod what it was, apart from the record of its field owners. Returns what was sent.
fn restore(pod: &mut Value, old: &Value) -> Value {
    const OWNERS: &[&str] = &["metadata", "managedFields"];
    let sent = std::mem::replace(pod, old.clone());
    pod.put_at(OWNERS, sent.at(OWNERS));
    sent
}

pub(super) fn validate_ephemeral_containers(spec: &Checked, old: &Value) {
    let containers = spec.get("ephemeralContainers");
    let by_name: HashMap<_, _> =
        containers.value.items_at(&[]).iter().map(|container| (&container["name"], container)).collect();
    for earlier in old.items_at(&["ephemeralContainers"]) {
        let name = &earlier["name"];
        match by_name.get(name) {
            None => {
                containers.forbidden(format!("existing ephemeral containers {name} may not be removed\n"))
            }
            Some(kept) if *kept != earlier => {
                containers.forbidden(format!("existing ephemeral containers {name} may not be changed"));
            }
            Some(_) => {}
        }
    }
}

pub(super) fn validate_resize(spec: &Checked, old: &Value) {
    const ONLY_THESE: &str = "only cpu and memory resources are mutable";
    let old_spec = &old["spec"];
    // This is how Kubernetes spells the path of no field.
    let refuse_pod = |why| spec.report(FieldError::forbidden("[]", why));
    if spec.get("resources").is_set() {
        return refuse_pod("pods with pod-level resources cannot be resized");
    }
    if old_spec["os"]["name"] == "windows" {
        return refuse_pod("windows pods cannot be resized");
    }
    let class = quality_of_service(spec.value);
    if old["status"]["qosClass"] != class {
        spec.holding(&old["status"]["qosClass"])
            .invalid("Pod QOS Class may not change as a result of resizing");
    }
    // A kubelet that can resize reports the resources of the containers that it runs.
    let running = old
        .items_at(&["status", "containerStatuses"])
        .iter()
        .find(|status| status["state"]["running"].is_object());
    if running.is_some_and(|status| status.get("resources").is_none()) {
        spec.forbidden("Pod running on node without support for resize");
    }

    for list in LISTS {
        let containers = spec.get(list);
        let earlier = old_spec.items_at(&[list]);
        if containers.items().count() != earlier.len() {
            return containers.forbidden(format!("{list} may not be added or removed on resize"));
        }
        for (container, earlier) in containers.items().zip(earlier) {
            if container.value["name"] != earlier["name"] {
                return container
                    .get("name")
                    .forbidden(format!("{list} may not be renamed or reordered on resize"));
            }
            if list == "initContainers" && earlier["restartPolicy"] != "Always" {
                if container.value["resources"] != earlier["resources"] {
                    spec.forbidden("resources for non-sidecar init containers are immutable");
                }
                continue;
            }
            let resources = container.get("resources");
            if resources.value["claims"] != earlier["resources"]["claims"] {
                spec.forbidden(ONLY_THESE);
            }
            for side in ["requests", "limits"] {
                let mut wanted = amounts_in(&resources.value[side]);
                let mut had = amounts_in(&earlier["resources"][side]);
                if had.keys().any(|name| !wanted.contains_key(name)) {
                    resources.get(side).forbidden(format!("resource {side} cannot be removed"));
                }
                for amounts in [&mut wanted, &mut had] {
                    amounts.retain(|name, _| name != "cpu" && name != "memory");
                }
                if wanted != had {
                    spec.forbidden(ONLY_THESE);
                }
            }
        }
    }
}
