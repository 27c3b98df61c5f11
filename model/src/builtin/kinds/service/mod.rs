//! Service. Everything that needs no other Service is done here; a driver then allocates the addresses
//! and ports that are still missing.

pub(super) mod addresses;
mod carry;
mod validate;

use std::collections::BTreeSet;

use serde_json::Value;

use super::selector;
use crate::builtin::Verbs;
use crate::builtin::columns::{AGE, NAME, Row, column, join, or};
use crate::builtin::defaults::{Defaults, fill, items_mut};
use crate::builtin::kind::{Kind, StatusRule};
use crate::json::ValueExt;
use crate::names;
use crate::subresource::Subresource;

pub(super) const SERVICE: Kind = Kind {
    short_names: &["svc"],
    categories: &["all"],
    name_rule: names::dns_1035_label,
    status: StatusRule::Subresource,
    subresources: &[Subresource::proxy("ServiceProxyOptions")],
    verbs: Verbs { create_on_update: true, delete_returns_object: true, ..Verbs::USUAL },
    selectable_fields: &["spec.clusterIP", "spec.type"],
    prepare: carry::prepare,
    validate: validate::service,
    validate_status: validate::status,
    columns: &[
        NAME,
        column("Type", |row| row.text("spec.type").into()),
        column("Cluster-IP", |row| or(row.text("spec.clusterIP"), "<none>")),
        column("External-IP", external_addresses),
        column("Port(s)", ports),
        AGE,
        column("Selector", |row| or(selector::pairs(row.get("spec.selector")), "<none>")).wide(),
    ],
    ..Kind::new("", "Service", "services")
};

pub(super) const DEFAULTS: Defaults = &[
    ("core.v1.Service", |service| {
        if is_load_balancer(&service["spec"]) {
            for ingress in items_mut(service, &["status", "loadBalancer", "ingress"]) {
                if ingress.get("ip").is_some() {
                    fill(ingress, &["ipMode"], "VIP");
                }
            }
        }
    }),
    ("core.v1.ServicePort", |port| {
        if port["targetPort"] == 0 || port["targetPort"] == "" {
            port.set_at(&["targetPort"], port["port"].clone());
        }
    }),
    ("core.v1.ServiceSpec", default_spec),
];

/// Whether a Service with this spec has the field `clusterIP`. A headless one has it, as `None`.
pub fn has_cluster_ip(spec: &Value) -> bool {
    spec["type"] != "ExternalName"
}

/// Whether the ports of a Service with this spec may have node ports.
pub fn takes_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || is_load_balancer(spec)
}

/// Whether each port of a Service with this spec gets a node port without asking.
pub fn needs_node_ports(spec: &Value) -> bool {
    takes_node_ports(spec) && spec["allocateLoadBalancerNodePorts"] != false
}

/// Whether a Service with this spec has a `healthCheckNodePort`.
pub fn needs_health_check_port(spec: &Value) -> bool {
    is_load_balancer(spec) && spec["externalTrafficPolicy"] == "Local"
}

fn is_load_balancer(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer"
}

fn is_reached_from_outside(spec: &Value) -> bool {
    takes_node_ports(spec) || spec["type"] == "ClusterIP" && spec.get("externalIPs").is_some()
}

fn default_spec(spec: &mut Value) {
    fill(spec, &["type"], "ClusterIP");
    fill(spec, &["sessionAffinity"], "None");
    match spec.str_at(&["sessionAffinity"]) {
        "None" => drop(spec.remove_at(&["sessionAffinityConfig"])),
        "ClientIP" => fill(spec, &["sessionAffinityConfig", "clientIP", "timeoutSeconds"], 10800),
        _ => {}
    }
    if is_reached_from_outside(spec) {
        fill(spec, &["externalTrafficPolicy"], "Cluster");
    }
    if has_cluster_ip(spec) {
        fill(spec, &["internalTrafficPolicy"], "Cluster");
    }
    if is_load_balancer(spec) {
        fill(spec, &["allocateLoadBalancerNodePorts"], true);
    }
}

pub(super) fn load_balancer_addresses<'a>(row: &Row<'a>) -> BTreeSet<&'a str> {
    let points = row.items("status.loadBalancer.ingress").iter();
    points.filter_map(|point| point["ip"].as_str().or(point["hostname"].as_str())).collect()
}

fn external_addresses(row: &Row) -> Value {
    let listed = row.items("spec.externalIPs").iter().filter_map(Value::as_str);
    match row.text("spec.type") {
        "ExternalName" => row.text("spec.externalName").into(),
        "LoadBalancer" => or(join(load_balancer_addresses(row).into_iter().chain(listed), ","), "<pending>"),
        _ => or(join(listed, ","), "<none>"),
    }
}

fn ports(row: &Row) -> Value {
    let text = |port: &Value| {
        let number = &port["port"];
        let protocol = port.str_at(&["protocol"]);
        match port.get("nodePort") {
            Some(node_port) => format!("{number}:{node_port}/{protocol}"),
            None => format!("{number}/{protocol}"),
        }
    };
    or(join(row.items("spec.ports").iter().map(text), ","), "<none>")
}
