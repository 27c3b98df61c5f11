//! Checks of a Service that may still lack its allocations.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    has_cluster_ip, is_load_balancer, is_reached_from_outside, needs_health_check_port, takes_node_ports,
};
use crate::builtin::check::{Checked, PROTOCOLS};
use crate::field::FieldError;
use crate::names;
use crate::resource::Write;

pub(super) fn service(service: &Checked, write: &Write) {
    let spec = service.get("spec");
    spec.get("type").one_of(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    spec.get("sessionAffinity").one_of(&["ClientIP", "None"]);
    spec.get("sessionAffinityConfig.clientIP.timeoutSeconds").between(1, 86400);
    spec.get("internalTrafficPolicy").one_of(&["Cluster", "Local"]);
    spec.get("selector").labels();
    for address in spec.get("externalIPs").items() {
        if address.ip_address().is_some() {
            address.routable_ip_address();
        }
    }
    ports(&spec);
    if has_cluster_ip(spec.value) {
        addresses(&spec);
    } else {
        spec.get("externalName")
            .require_name(|name| names::dns_subdomain(name.strip_suffix('.').unwrap_or(name)));
        for field in
            ["clusterIPs", "ipFamilies", "ipFamilyPolicy"].iter().filter_map(|field| spec.get(field).if_set())
        {
            field.forbidden("may not be set for ExternalName services");
        }
    }
    outside_access(&spec);
    if let Some(old) = write.old {
        update(&spec, &old["spec"]);
    }
}

fn ports(spec: &Checked) {
    let ports = spec.get("ports");
    if has_cluster_ip(spec.value) && spec.value["clusterIP"] != "None" {
        ports.require();
    }
    let mut names = HashSet::new();
    let mut numbers = HashSet::new();
    let mut node_ports = HashSet::new();
    for port in ports.items() {
        let name = port.get("name");
        let protocol = port.get("protocol");
        let node_port = port.get("nodePort");
        if ports.items().nth(1).is_some() {
            name.require();
        }
        name.follows(names::dns_label);
        name.unique(&mut names);
        port.get("port").port();
        port.get("targetPort").port();
        port.get("appProtocol").follows(names::qualified_name);
        protocol.one_of(PROTOCOLS);
        if !numbers.insert((port.get("port").int(), protocol.text().to_owned())) {
            port.report(FieldError::duplicate(port.path, port.value.clone()));
        }
        if node_port.is_set() && spec.value["type"] == "ClusterIP" {
            node_port.forbidden("may not be used when `type` is 'ClusterIP'");
        }
        if node_port.is_set() && !node_ports.insert((node_port.int(), protocol.text().to_owned())) {
            port.report(FieldError::duplicate(node_port.path, node_port.value.clone()));
        }
    }
}

fn addresses(spec: &Checked) {
    let addresses = spec.get("clusterIPs");
    let policy = spec.get("ipFamilyPolicy");
    if addresses.is_set() && addresses.value[0] != spec.value["clusterIP"] {
        if spec.get("clusterIP").is_empty() {
            addresses.invalid("must be empty when `clusterIP` is not specified");
        } else {
            addresses.invalid("first value must match `clusterIP`");
        }
    }
    for (index, address) in addresses.items().enumerate() {
        if index > 0 {
            address.invalid("IPv6 is not configured on this cluster");
        } else if address.text() != "None" {
            address.ip_address();
        } else if takes_node_ports(spec.value) {
            address.invalid(format!("may not be set to 'None' for {} services", spec.get("type").text()));
        }
    }
    policy.one_of(&["PreferDualStack", "RequireDualStack", "SingleStack"]);
    let is_unbound = spec.value["clusterIP"] == "None" && !spec.get("selector").is_set();
    if policy.text() == "RequireDualStack" && !is_unbound {
        policy.invalid("this cluster is not configured for dual-stack services");
    }
    for family in spec.get("ipFamilies").items() {
        family.one_of(&["IPv4", "IPv6"]);
        if family.text() == "IPv6" && !is_unbound {
            family.invalid("not configured on this cluster");
        }
    }
}

fn outside_access(spec: &Checked) {
    if let Some(policy) = spec.get("externalTrafficPolicy").if_set() {
        if is_reached_from_outside(spec.value) {
            policy.one_of(&["Cluster", "Local"]);
        } else {
            policy.invalid("may only be set for externally-accessible services");
        }
    }
    let port = spec.get("healthCheckNodePort");
    if port.is_set() && !needs_health_check_port(spec.value) {
        port.invalid("may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'");
    }
    let only_balancers = [
        spec.get("allocateLoadBalancerNodePorts"),
        spec.get("loadBalancerClass"),
        spec.get_as("loadBalancerSourceRanges", "LoadBalancerSourceRanges"),
    ];
    for field in only_balancers.iter().filter(|field| field.is_set() && !is_load_balancer(spec.value)) {
        field.forbidden("may only be used when `type` is 'LoadBalancer'");
    }
}

fn update(spec: &Checked, old: &Value) {
    let both = |applies: fn(&Value) -> bool| applies(spec.value) && applies(old);
    if both(has_cluster_ip) && spec.value["clusterIP"] != old["clusterIP"] {
        spec.get_as("clusterIPs", "clusterIPs[0]").invalid("may not change once set");
    }
    if both(needs_health_check_port) && spec.value["healthCheckNodePort"] != old["healthCheckNodePort"] {
        spec.get("healthCheckNodePort").forbidden("field is immutable");
    }
    if both(is_load_balancer) {
        spec.immutable(old, &["loadBalancerClass"]);
    }
}

pub(super) fn status(service: &Checked, _: &Write) {
    let points = service.get("status.loadBalancer.ingress");
    if points.is_set() && !is_load_balancer(&service.value["spec"]) {
        return points.forbidden("may only be used when `spec.type` is 'LoadBalancer'");
    }
    for point in points.items() {
        point.get("ip").ip_address();
        point.get("hostname").follows(names::dns_subdomain);
    }
}
