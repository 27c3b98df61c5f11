//! `pods/binding`, with which a scheduler assigns a Pod to a node.

use bcs_model::field::{FieldError, Path};
use bcs_model::json::ValueExt;
use bcs_model::status::{Qualified, Status};
use bcs_model::{meta, names};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use crate::write::attempt::{Attempt, Outcome};
use crate::write::request::{Effect, Operation};

const BINDING: Qualified = Qualified { group: "", name: "Binding" };

pub(super) fn bind<'a>(
    attempt: &'a mut Attempt<'_>,
    operation: Operation<'a>,
) -> BoxFuture<'a, Result<Outcome, Status>> {
    Box::pin(async move {
        let binding = attempt.admit_command(operation).await?;
        let node = target_node(&binding)?;
        let existing = attempt.existing().await?.ok_or_else(|| attempt.not_found())?;
        let mut pod = existing.object.clone();
        for (field, name) in [("uid", "UID"), ("resourceVersion", "ResourceVersion")] {
            let [wanted, found] = [&binding, &pod].map(|object| object["metadata"].str_at(&[field]));
            if !wanted.is_empty() && wanted != found {
                return Err(attempt.precondition_failed(name, wanted, found));
            }
        }
        if let Some(why) = obstacle(&pod) {
            return Err(Status::conflict(Qualified { group: "", name: "pods/binding" }, pod.name(), why));
        }

        pod.set_at(&["spec", "nodeName"], node);
        for (key, value) in binding["metadata"]["annotations"].as_object().into_iter().flatten() {
            pod.set_at(&["metadata", "annotations", key], value.clone());
        }
        // A Pod with invalid annotations could not be updated, not even by its kubelet.
        let errors = meta::validate(&pod["metadata"], &Path::new("metadata"), names::dns_subdomain, true);
        if !errors.is_empty() {
            return Err(Status::invalid(BINDING, pod.name(), &errors));
        }
        meta::set_condition(
            &mut pod,
            json!({"type": "PodScheduled", "status": "True", "lastProbeTime": null}),
            attempt.now,
        );
        let outcome = attempt.put(&existing.entry.key, pod, Some(&existing), attempt.kind.class).await?;
        Ok(Outcome { effect: Effect::CarriedOut, ..outcome })
    })
}

fn target_node(binding: &Value) -> Result<&str, Status> {
    let mut errors = Vec::new();
    if let Some(kind) = binding["target"]["kind"].as_str().filter(|kind| *kind != "Node") {
        errors.push(FieldError::not_supported("target.kind", kind, &["Node", "<empty>"]));
    }
    let node = binding.str_at(&["target", "name"]);
    if node.is_empty() {
        errors.push(FieldError::required("target.name", ""));
    }
    if errors.is_empty() { Ok(node) } else { Err(Status::invalid(BINDING, binding.name(), &errors)) }
}

/// Why the Pod cannot be assigned to a node, if it cannot.
fn obstacle(pod: &Value) -> Option<String> {
    let name = pod.name();
    if pod.is_terminating() {
        Some(format!("pod {name} is being deleted, cannot be assigned to a host"))
    } else if let Some(node) = pod.at(&["spec", "nodeName"]) {
        Some(format!("pod {name} is already assigned to node {node}"))
    } else {
        pod.at(&["spec", "schedulingGates"])
            .map(|_| format!("pod {name} has non-empty .spec.schedulingGates"))
    }
}
