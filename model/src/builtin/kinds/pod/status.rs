//! Checks of a Pod's status.

use std::collections::HashSet;

use serde_json::Value;

use crate::builtin::check::Checked;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

pub(super) fn validate(pod: &Checked, write: &Write) {
    let status = pod.get("status");
    let old = write.old.map_or(&Value::Null, |old| &old["status"]);
    super::template::validate_annotations(&pod.get("metadata.annotations"));
    for condition in status.get("conditions").items() {
        condition.get_as("type", "Type").follows(names::qualified_name);
        validate_generation(&condition);
    }
    status.get("nominatedNodeName").follows(names::dns_subdomain);
    validate_generation(&status);
    status.immutable(old, &["qosClass"]);
    validate_restarts(pod, old);
    validate_claims(pod);

    validate_addresses(&status.get("podIPs"));
    validate_addresses(&status.get("hostIPs"));
    if let Some(first) = status.get("hostIPs").items().next()
        && first.get("ip").text() != status.get("hostIP").text()
    {
        first.get("ip").invalid("must be equal to `hostIP`");
    }
}

fn validate_generation(holder: &Checked) {
    let generation = holder.get("observedGeneration");
    if generation.int().is_some_and(|number| number < 0) {
        generation.invalid("must be a non-negative integer");
    }
}

fn validate_addresses(addresses: &Checked) {
    let families: Vec<_> = addresses
        .items()
        .map(|address| Some(address.holding(&address.value["ip"]).ip_address()?.is_ipv4()))
        .collect();
    if families.len() > 1 && !matches!(families[..], [Some(first), Some(second)] if first != second) {
        addresses.invalid("may specify no more than one IP for each IP family");
    }
}

/// A container that has ended stays so, unless its restart policy lets it run again.
fn validate_restarts(pod: &Checked, old: &Value) {
    let spec = &pod.value["spec"];
    let status = pod.get("status");
    let sidecars =
        spec.items_at(&["initContainers"]).iter().filter(|container| container["restartPolicy"] == "Always");
    let sidecars: HashSet<_> = sidecars.map(|container| &container["name"]).collect();
    for list in ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"] {
        let policy =
            if list == "ephemeralContainerStatuses" { "Never" } else { spec.str_at(&["restartPolicy"]) };
        let has_ended_for_good = |earlier: &&Value| {
            let end = &earlier["state"]["terminated"];
            let may_restart = policy == "Always" || (policy == "OnFailure" && end["exitCode"] != 0);
            end.is_object() && !may_restart && !sidecars.contains(&earlier["name"])
        };
        let ended: HashSet<_> =
            old.items_at(&[list]).iter().filter(has_ended_for_good).map(|earlier| &earlier["name"]).collect();
        for container in status.get(list).items() {
            if ended.contains(&container.value["name"]) && !container.get("state.terminated").is_set() {
                container.get("state").forbidden("may not be transitioned to non-terminated state");
            }
        }
    }
}

fn validate_claims(pod: &Checked) {
    let declared: HashSet<_> =
        pod.value.items_at(&["spec", "resourceClaims"]).iter().map(|claim| &claim["name"]).collect();
    let mut seen = HashSet::new();
    for claim in pod.get("status.resourceClaimStatuses").items() {
        let name = claim.get("name");
        if !declared.contains(name.value) {
            name.invalid("must match the name of an entry in `spec.resourceClaims`");
        }
        name.unique(&mut seen);
        claim.get_as("resourceClaimName", "name").follows(names::dns_subdomain);
    }
}
