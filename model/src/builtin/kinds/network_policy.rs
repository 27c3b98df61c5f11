//! NetworkPolicy. As in Kubernetes, it is up to a network plugin to enforce it.

use serde_json::Value;

use super::selector;
use crate::builtin::check::{Checked, PROTOCOLS};
use crate::builtin::columns::{AGE, NAME, column, or};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::resource::Write;

pub(super) const NETWORK_POLICY: Kind = Kind {
    short_names: &["netpol"],
    generation: &["spec"],
    validate,
    columns: &[
        NAME,
        column("Pod-Selector", |row| or(selector::text(row.get("spec.podSelector")), "<none>")),
        AGE,
    ],
    ..Kind::new("networking.k8s.io", "NetworkPolicy", "networkpolicies")
};

pub(super) const DEFAULTS: Defaults = &[
    ("networking.v1.NetworkPolicyPort", |port| fill(port, &["protocol"], "TCP")),
    ("networking.v1.NetworkPolicySpec", |spec| {
        let types: &[&str] = if spec.get("egress").is_some() { &["Ingress", "Egress"] } else { &["Ingress"] };
        fill(spec, &["policyTypes"], Value::from(types));
    }),
];

fn validate(policy: &Checked, _: &Write) {
    let spec = policy.get("spec");
    selector::validate(&spec.get("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.get(direction).items() {
            rule.get("ports").items().for_each(|port| validate_port(&port));
            rule.get(peers).items().for_each(|peer| validate_peer(&peer));
        }
    }
    let types = spec.get("policyTypes");
    if types.items().count() > 2 {
        return types.invalid("may not specify more than two policyTypes");
    }
    types.items().for_each(|ty| ty.one_of(&["Ingress", "Egress"]));
}

fn validate_port(entry: &Checked) {
    if !PROTOCOLS.contains(&entry.get("protocol").text()) {
        entry.get("protocol").not_supported(&["TCP", "UDP", "SCTP"]);
    }
    let port = entry.get("port");
    port.port();
    let Some(end) = entry.get("endPort").if_set() else { return };
    if !port.is_set() {
        end.invalid("may not be specified when `port` is not specified");
    } else if port.int().is_none() {
        end.invalid("may not be specified when `port` is non-numeric");
    } else {
        if end.int() < port.int() {
            end.holding(port.value).invalid("must be greater than or equal to `port`");
        }
        end.port();
    }
}

fn validate_peer(peer: &Checked) {
    selector::validate(&peer.get("podSelector"));
    selector::validate(&peer.get("namespaceSelector"));
    let block = peer.get("ipBlock");
    match peer.fields().count() {
        0 => peer.required("must specify a peer"),
        2.. if block.is_set() => peer.forbidden("may not specify both ipBlock and another peer"),
        _ => {}
    }
    if !block.is_set() {
        return;
    }
    let Some(range) = block.get("cidr").require().and_then(|range| range.cidr()) else { return };
    for exception in block.get("except").items() {
        if exception
            .cidr()
            .is_some_and(|part| !range.contains(&part) || part.prefix_len() <= range.prefix_len())
        {
            exception.invalid("must be a strict subset of `cidr`");
        }
    }
}
