//! Checks of the kinds that keep a number of Pods running.

use serde_json::{Value, json};

use crate::builtin::check::Checked;
use crate::builtin::kinds::pod::template;
use crate::builtin::kinds::selector;
use crate::builtin::kinds::volume::claim;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

pub(super) fn deployment(deployment: &Checked, write: &Write) {
    replica_set(deployment, write);
    let spec = deployment.get("spec");
    let deadline = spec.get("progressDeadlineSeconds");
    deadline.at_least(0);
    if deadline.int() <= Some(spec.get("minReadySeconds").int().unwrap_or_default()) {
        deadline.invalid("must be greater than minReadySeconds");
    }
    let strategy = spec.get("strategy");
    let rolling = strategy.get("rollingUpdate");
    match strategy.get("type").text() {
        "Recreate" if rolling.is_set() => {
            rolling.forbidden("may not be specified when strategy `type` is 'Recreate'")
        }
        "RollingUpdate" => {
            let unavailable = rolling.get("maxUnavailable");
            let surge = rolling.get("maxSurge");
            unavailable.at_most_all();
            let most_unavailable = unavailable.count_or_percentage();
            let most_surge = surge.count_or_percentage();
            if most_unavailable == 0 && most_surge == 0 {
                unavailable.invalid("may not be 0 when `maxSurge` is 0");
            }
        }
        _ => strategy.holding(strategy.get("type").value).one_of(&["Recreate", "RollingUpdate"]),
    }
}

pub(super) fn replica_set(set: &Checked, write: &Write) {
    let spec = set.get("spec");
    spec.get("selector").require_set();
    common(&spec, "deployment", "ReplicaSet");
    if let Some(old) = write.old {
        set.immutable(old, &["spec.selector"]);
    }
}

pub(super) fn stateful_set(set: &Checked, write: &Write) {
    const FIXED: [&str; 4] = ["selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"];
    let spec = set.get("spec");
    spec.get("selector").require_set();
    common(&spec, "statefulset", "StatefulSet");
    if let Some(service) = spec.get("serviceName").if_not_empty().filter(|_| write.old.is_none()) {
        service.follows(names::dns_label);
    }
    let policy = spec.get("podManagementPolicy");
    if !["OrderedReady", "Parallel"].contains(&policy.text()) {
        policy.invalid("must be 'OrderedReady' or 'Parallel'");
    }
    let strategy = spec.get("updateStrategy");
    let rolling = strategy.get("rollingUpdate");
    match strategy.get("type").text() {
        "OnDelete" if rolling.is_set() => rolling.invalid("only allowed for updateStrategy 'RollingUpdate'"),
        "OnDelete" | "RollingUpdate" => rolling.get("partition").at_least(0),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
    for (_, policy) in spec.get("persistentVolumeClaimRetentionPolicy").fields() {
        policy.one_of(&["Retain", "Delete"]);
    }
    spec.get("ordinals.start").at_least(0);
    // Each claim template becomes a volume of the Pods, and Kubernetes blames that volume for a bad name.
    let names = spec.value.items_at(&["volumeClaimTemplates"]).iter().map(ValueExt::name);
    let volumes =
        names.map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).collect();
    for volume in spec.get("template.spec.volumes").holding(&volumes).items() {
        volume.get("persistentVolumeClaim.claimName").require();
        volume.get("name").require_name(names::dns_label);
    }
    if write.old.is_none() {
        spec.get("volumeClaimTemplates")
            .items()
            .for_each(|template| claim::validate_spec(&template.get("spec")));
    }
    if write.old.is_some_and(|old| FIXED.iter().any(|field| old["spec"][field] != spec.value[field])) {
        spec.forbidden(
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', \
             'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
        );
    }
}

pub(super) fn daemon_set(set: &Checked, write: &Write) {
    let spec = set.get("spec");
    common(&spec, "daemonset", "DaemonSet");
    let strategy = spec.get("updateStrategy");
    strategy.holding(strategy.get("type").value).one_of(&["RollingUpdate", "OnDelete"]);
    if strategy.get("type").text() == "RollingUpdate" {
        let unavailable = strategy.get("rollingUpdate.maxUnavailable");
        let surge = strategy.get("rollingUpdate.maxSurge");
        unavailable.at_most_all();
        surge.at_most_all();
        let most_unavailable = unavailable.count_or_percentage();
        let most_surge = surge.count_or_percentage();
        if most_unavailable == 0 && most_surge == 0 {
            unavailable.required("cannot be 0 when maxSurge is 0");
        } else if most_unavailable != 0 && most_surge != 0 {
            surge.invalid("may not be set when maxUnavailable is non-zero");
        }
    }
    if let Some(old) = write.old {
        set.immutable(old, &["spec.selector"]);
    }
}

/// The checks that these kinds share. The two names are what Kubernetes calls the kind in its messages about the
/// selector and about the template.
fn common(spec: &Checked, selector_owner: &str, template_owner: &str) {
    for field in ["replicas", "minReadySeconds", "revisionHistoryLimit"] {
        spec.get(field).at_least(0);
    }
    let selector = spec.get("selector");
    let labels = spec.get("template.metadata.labels");
    selector::validate(&selector);
    if selector.is_set() && selector.is_empty() {
        selector.invalid(format!("empty selector is invalid for {selector_owner}"));
    }
    match selector::selects(selector.value, labels.value) {
        None if selector_owner == "daemonset" => {}
        None => return selector.invalid("invalid label selector"),
        Some(false) => labels.invalid("`selector` does not match template `labels`"),
        Some(true) => {}
    }
    pod_template(spec, template_owner);
}

/// Checks the template of Pods that must keep running. `owner` is what Kubernetes' message calls their kind.
pub(in crate::builtin::kinds) fn pod_template(spec: &Checked, owner: &str) {
    template::validate(&spec.get("template"), spec.value.items_at(&["volumeClaimTemplates"]));
    spec.get("template.spec.restartPolicy").one_of(&["Always"]);
    if let Some(deadline) = spec.get("template.spec.activeDeadlineSeconds").if_set() {
        deadline.forbidden(format!("activeDeadlineSeconds in {owner} is not Supported"));
    }
}

/// Checks a status in which each of `subsets` counts some of its `replicas`.
pub(super) fn counts(workload: &Checked, write: &Write, subsets: &[&str]) {
    let status = workload.get("status");
    status.no_negative_fields();
    let collisions = status.get("collisionCount");
    if write.old.is_some_and(|old| collisions.int() < old["status"]["collisionCount"].as_i64()) {
        collisions.invalid("cannot be decremented");
    }
    let count = |field: &str| status.value.get(field).and_then(Value::as_i64).unwrap_or_default();
    for field in subsets.iter().filter(|field| count(field) > count("replicas")) {
        status.get(field).invalid("cannot be greater than status.replicas");
    }
    if count("availableReplicas") > count("readyReplicas") {
        status.get("availableReplicas").invalid("cannot be greater than readyReplicas");
    }
}
