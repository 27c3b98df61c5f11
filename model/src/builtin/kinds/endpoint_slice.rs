//! EndpointSlice.

use std::collections::HashSet;
use std::net::IpAddr;

use serde_json::Value;

use crate::builtin::check::{Checked, PROTOCOLS};
use crate::builtin::columns::{AGE, NAME, Row, column, first_few, or, plain};
use crate::builtin::defaults::{Defaults, fill, items_mut};
use crate::builtin::kind::Kind;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

pub(super) const ENDPOINT_SLICE: Kind = Kind {
    generation: &["endpoints", "ports", "metadata.labels"],
    prepare: |slice, _| {
        for endpoint in items_mut(slice, &["endpoints"]) {
            endpoint.remove_at(&["deprecatedTopology"]);
        }
    },
    validate,
    columns: &[
        NAME,
        column("AddressType", |row| row.text("addressType").into()),
        column("Ports", ports),
        column("Endpoints", |row| {
            let addresses =
                || row.items("endpoints").iter().flat_map(|endpoint| endpoint.items_at(&["addresses"]));
            or(first_few(addresses().take(3).map(plain).collect(), addresses().count()), "<unset>")
        }),
        AGE,
    ],
    ..Kind::new("discovery.k8s.io", "EndpointSlice", "endpointslices")
};

pub(super) const DEFAULTS: Defaults = &[("discovery.v1.EndpointPort", |port| {
    fill(port, &["name"], "");
    fill(port, &["protocol"], "TCP");
})];

fn validate(slice: &Checked, write: &Write) {
    let family = slice.get("addressType");
    family.require_one_of(&["FQDN", "IPv4", "IPv6"]);
    if let Some(old) = write.old {
        slice.immutable(old, &["addressType"]);
    }
    let endpoints = slice.get("endpoints");
    if endpoints.at_most_items(1000) {
        endpoints.items().for_each(|endpoint| validate_endpoint(&endpoint, family.text()));
    }
    let ports = slice.get("ports");
    ports.at_most_items(20_000);
    let mut seen = HashSet::new();
    for port in ports.items() {
        if let Some(name) = port.get("name").if_not_empty() {
            name.follows(names::dns_label);
        }
        port.get("name").unique(&mut seen);
        port.get("protocol").one_of(PROTOCOLS);
        port.get("appProtocol").follows(names::qualified_name);
    }
}

fn validate_endpoint(endpoint: &Checked, family: &str) {
    let addresses = endpoint.get("addresses");
    addresses.require_because("must contain at least 1 address");
    addresses.at_most_items(100);
    for address in addresses.items() {
        match family {
            "FQDN" => {
                address.require_name(|name| names::dns_subdomain(name.strip_suffix('.').unwrap_or(name)));
                if !address.is_empty() && !address.text().trim_end_matches('.').contains('.') {
                    address.invalid("should be a domain with at least two segments separated by dots");
                }
            }
            "IPv4" | "IPv6" => match address.ip_address().map(|address: IpAddr| address.is_ipv4()) {
                Some(is_v4) if is_v4 != (family == "IPv4") => {
                    addresses.holding(address.value).invalid(format!("must be an {family} address"))
                }
                Some(_) => address.routable_ip_address(),
                None => {}
            },
            _ => {}
        }
    }
    endpoint.get("nodeName").follows(names::dns_subdomain);
    endpoint.get("hostname").follows(names::dns_label);
    for (field, rule) in
        [("hints.forZones", names::label_value as names::NameRule), ("hints.forNodes", names::dns_subdomain)]
    {
        let hints = endpoint.get(field);
        hints.at_most_items(8);
        let mut seen = HashSet::new();
        for hint in hints.items() {
            hint.get("name").unique(&mut seen);
            hint.get("name").follows(rule);
        }
    }
}

fn ports(row: &Row) -> Value {
    let shown =
        row.items("ports").iter().take(3).map(|port| plain(port.get("port").unwrap_or(&port["name"])));
    or(first_few(shown.collect(), row.count("ports")), "<unset>")
}
