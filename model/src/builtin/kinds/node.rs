//! Node.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, condition, join, or};
use crate::builtin::defaults::{Defaults, fill, push};
use crate::builtin::kind::{Kind, StatusRule};
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;
use crate::subresource::Subresource;

pub(super) const NODE: Kind = Kind {
    short_names: &["no"],
    namespaced: false,
    status: StatusRule::SubresourceAndCreate,
    subresources: &[Subresource::proxy("NodeProxyOptions")],
    selectable_fields: &["spec.unschedulable"],
    selectable_value: |node, _| Some((node["spec"]["unschedulable"] == true).to_string()),
    preset,
    validate,
    validate_status,
    columns: &[
        NAME,
        column("Status", status),
        column("Roles", roles),
        AGE,
        column("Version", |row| row.text("status.nodeInfo.kubeletVersion").into()),
        column("Internal-IP", |row| address(row, "InternalIP")).wide(),
        column("External-IP", |row| address(row, "ExternalIP")).wide(),
        column("OS-Image", |row| or(row.text("status.nodeInfo.osImage"), "<unknown>")).wide(),
        column("Kernel-Version", |row| or(row.text("status.nodeInfo.kernelVersion"), "<unknown>")).wide(),
        column("Container-Runtime", |row| {
            or(row.text("status.nodeInfo.containerRuntimeVersion"), "<unknown>")
        })
        .wide(),
    ],
    ..Kind::new("", "Node", "nodes")
};

pub(super) const DEFAULTS: Defaults = &[
    // `podCIDR` is the first of `podCIDRs`, and wins when they disagree.
    ("core.v1.NodeSpec", |spec| match (spec.get("podCIDR").cloned(), spec["podCIDRs"].get(0).cloned()) {
        (Some(range), first) if first.as_ref() != Some(&range) => spec.set_at(&["podCIDRs"], vec![range]),
        (None, Some(first)) => spec.set_at(&["podCIDR"], first),
        _ => {}
    }),
    ("core.v1.NodeStatus", |status| {
        if let Some(capacity) = status.get("capacity").cloned() {
            fill(status, &["allocatable"], capacity);
        }
    }),
];

/// What the TaintNodesByCondition admission plugin adds.
fn preset(node: &mut Value, write: &Write) {
    let not_ready = json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"});
    let is_same = |taint: &Value| taint["key"] == not_ready["key"] && taint["effect"] == not_ready["effect"];
    if write.old.is_none() && !node.items_at(&["spec", "taints"]).iter().any(is_same) {
        push(node, &["spec", "taints"], not_ready);
    }
}

fn validate(node: &Checked, write: &Write) {
    let mut seen = HashSet::new();
    for taint in node.get_as("spec.taints", "metadata.taints").items() {
        taint.get("key").follows(names::qualified_name);
        taint.get("value").follows(names::label_value);
        if let Some(effect) = taint.get("effect").require() {
            effect.one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        }
        if !seen.insert((taint.value["key"].to_string(), taint.value["effect"].to_string())) {
            taint.report(FieldError::duplicate(taint.path, taint.value.clone()));
        }
    }
    let spec = node.get("spec");
    let ranges = spec.get("podCIDRs");
    let families: Vec<_> = ranges.items().map(|range| Some(range.cidr()?.addr().is_ipv4())).collect();
    if families.len() > 1 && !matches!(families[..], [Some(first), Some(second)] if first != second) {
        ranges.invalid("may specify no more than one CIDR for each IP family");
    }
    validate_status(node, write);
    for (field, name) in [("podCIDRs", "podCIDR"), ("providerID", "providerID")] {
        if write.old.and_then(|old| old["spec"].get(field)).is_some_and(|old| *old != spec.value[field]) {
            spec.get(field)
                .forbidden(format!(r#"node updates may not change {name} except from "" to valid"#));
        }
    }
}

fn validate_status(node: &Checked, _: &Write) {
    let status = node.get("status");
    let mut addresses = HashSet::new();
    for address in
        status.get("addresses").items().filter(|address| !addresses.insert(address.value.to_string()))
    {
        address.duplicate();
    }
    for list in ["capacity", "allocatable"] {
        for (name, amount) in status.get(list).fields() {
            super::resources::validate_amount(name, &amount);
        }
    }
}

fn status(row: &Row) -> Value {
    let readiness = match condition(row.object, "Ready") {
        Some(ready) if ready["status"] == "True" => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    let cordon = if *row.get("spec.unschedulable") == true { ",SchedulingDisabled" } else { "" };
    format!("{readiness}{cordon}").into()
}

fn roles(row: &Row) -> Value {
    let labels = row.get("metadata.labels").as_object().into_iter().flatten();
    let roles = labels.filter_map(|(key, value)| match key.as_str() {
        "kubernetes.io/role" => value.as_str(),
        key => key.strip_prefix("node-role.kubernetes.io/"),
    });
    or(join(roles.filter(|role| !role.is_empty()).collect::<BTreeSet<_>>(), ","), "<none>")
}

fn address(row: &Row, ty: &str) -> Value {
    let found = row.items("status.addresses").iter().find(|address| address["type"] == ty);
    found.map_or("<none>", |address| address.str_at(&["address"])).into()
}
