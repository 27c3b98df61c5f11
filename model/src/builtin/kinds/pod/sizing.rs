//! The resources of a whole pod: what its containers add up to, and what it states for itself.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::builtin::Amount;
use crate::builtin::check::Checked;
use crate::builtin::defaults::fill;
use crate::builtin::kinds::resources;
use crate::json::ValueExt;

/// Amounts by the name of their resource.
pub(crate) type Amounts = BTreeMap<String, Amount>;

/// The amounts in a map such as a container's `limits`.
pub(crate) fn amounts_in(map: &Value) -> Amounts {
    map.as_object().into_iter().flatten().map(|(name, amount)| (name.clone(), Amount::of(amount))).collect()
}

fn add(total: &mut Amounts, more: &Amounts) {
    for (name, amount) in more {
        let sum = total.entry(name.clone()).or_default();
        *sum = *sum + *amount;
    }
}

/// The most that a pod's containers need at once. `side` is `requests` or `limits`.
pub(crate) fn of_containers(spec: &Value, side: &str) -> Amounts {
    let stated = |container: &Value| amounts_in(&container["resources"][side]);

    // An init container runs beside the sidecars that come before it. A sidecar goes on running.
    let mut running = Amounts::new();
    let mut during_start = Amounts::new();
    for container in spec.items_at(&["initContainers"]) {
        if container["restartPolicy"] == "Always" {
            add(&mut running, &stated(container));
            continue;
        }
        for (name, amount) in stated(container) {
            let needed = amount + running.get(&name).copied().unwrap_or_default();
            let most = during_start.entry(name).or_insert(needed);
            *most = needed.max(*most);
        }
    }
    for container in spec.items_at(&["containers"]) {
        add(&mut running, &stated(container));
    }
    for (name, needed) in during_start {
        let most = running.entry(name).or_insert(needed);
        *most = needed.max(*most);
    }
    running
}

/// Like [`of_containers`], but what the pod states for itself takes the place of its containers' sum.
pub(crate) fn of_pod(spec: &Value, side: &str) -> Amounts {
    let mut total = of_containers(spec, side);
    total.extend(amounts_in(&spec["resources"][side]));
    total
}

fn is_for_pods(name: &str) -> bool {
    name == "cpu" || name == "memory" || resources::is_huge_pages(name)
}

/// A Pod that states limits for itself requests what its containers do, or else its limits.
pub(super) fn default_requests(spec: &mut Value) {
    let limits = amounts_in(&spec["resources"]["limits"]);
    if limits.is_empty() {
        return;
    }
    let summed =
        of_containers(spec, "requests").into_iter().filter(|(name, _)| resources::may_overcommit(name));
    for (name, amount) in summed.chain(limits).filter(|(name, _)| is_for_pods(name)) {
        fill(spec, &["resources", "requests", &name], amount.to_string());
    }
}

pub(super) fn validate(spec: &Checked) {
    validate_overhead(&spec.get("overhead"));
    let Some(own) = spec.get("resources").if_set() else { return };
    own.get("claims").forbid("claims may not be set for Resources at pod-level");
    resources::validate_requirements(&own, |name, entry| {
        resources::validate_name(name, entry);
        if !is_for_pods(name) {
            entry.holding(&name.into()).one_of(&["cpu", "hugepages-", "memory"]);
        }
    });

    let summed = of_containers(spec.value, "requests");
    for (name, request) in own.get("requests").entries() {
        if let Some(sum) = summed.get(name).filter(|sum| **sum > Amount::of(request.value)) {
            request
                .invalid(format!("must be greater than or equal to aggregate container requests of {sum}"));
        }
    }
    let limits = amounts_in(&own.value["limits"]);
    for container in own.holding(spec.value).get("containers").items() {
        for (name, limit) in container.holding(&container.value["resources"]["limits"]).entries() {
            if let Some(most) = limits.get(name).filter(|most| Amount::of(limit.value) > **most) {
                limit
                    .get("limits")
                    .holding(limit.value)
                    .invalid(format!("must be less than or equal to pod limits of {most}"));
            }
        }
    }
}

/// Kubernetes checks an overhead as if it were a container's limits.
pub(in crate::builtin::kinds) fn validate_overhead(overhead: &Checked) {
    let as_limits = serde_json::json!({"limits": overhead.value});
    resources::validate_requirements(&overhead.holding(&as_limits), resources::validate_container_name);
}

pub(crate) fn quality_of_service(spec: &Value) -> &'static str {
    // Resources that are stated for the whole Pod take the place of its containers'.
    let containers = spec.items_at(&["containers"]).iter().chain(spec.items_at(&["initContainers"]));
    let holders: Vec<_> = if spec.get("resources").is_some() { vec![spec] } else { containers.collect() };

    // Each holder gives a pair of request and limit for processor time, and another for memory.
    let mut amounts = Vec::new();
    for holder in holders {
        for name in ["cpu", "memory"] {
            let request = Amount::of(&holder["resources"]["requests"][name]);
            let limit = Amount::of(&holder["resources"]["limits"][name]);
            amounts.push((request, limit));
        }
    }
    if amounts.iter().all(|(request, limit)| !request.is_positive() && !limit.is_positive()) {
        "BestEffort"
    } else if amounts.iter().all(|(request, limit)| limit.is_positive() && request == limit) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}
