//! Endpoints.

use serde_json::Value;

use crate::builtin::Verbs;
use crate::builtin::check::{Checked, PROTOCOLS};
use crate::builtin::columns::{AGE, NAME, Row, column, first_few};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

pub(super) const ENDPOINTS: Kind = Kind {
    short_names: &["ep"],
    deprecation: Some("v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"),
    verbs: Verbs { create_on_update: true, ..Verbs::USUAL },
    validate,
    columns: &[NAME, column("Endpoints", addresses), AGE],
    ..Kind::new("", "Endpoints", "endpoints")
};

pub(super) const DEFAULTS: Defaults = &[("core.v1.EndpointPort", |port| fill(port, &["protocol"], "TCP"))];

fn validate(endpoints: &Checked, _: &Write) {
    for subset in endpoints.get("subsets").items() {
        let lists = [subset.get("addresses"), subset.get("notReadyAddresses")];
        if lists.iter().all(Checked::is_empty) {
            subset.required("must specify `addresses` or `notReadyAddresses`");
        }
        for address in lists.iter().flat_map(Checked::items) {
            // Kubernetes reports a malformed address once for each of these two checks.
            address.get("ip").ip_address();
            address.get("ip").routable_ip_address();
            address.get("hostname").follows(names::dns_label);
            address.get("nodeName").follows(names::dns_subdomain);
        }
        let ports = subset.get("ports");
        for port in ports.items() {
            if ports.items().nth(1).is_some() {
                port.get("name").require();
            }
            port.get("name").follows(names::dns_label);
            port.get("port").port();
            port.get("protocol").one_of(PROTOCOLS);
            port.get("appProtocol").follows(names::qualified_name);
        }
    }
}

fn addresses(row: &Row) -> Value {
    if row.items("subsets").is_empty() {
        return "<none>".into();
    }
    let mut shown = Vec::new();
    let mut total = 0;
    for subset in row.items("subsets") {
        let ips = subset.items_at(&["addresses"]);
        let ports = subset.items_at(&["ports"]);
        total += ips.len() * ports.len().max(1);
        let ips = || ips.iter().map(|address| address.str_at(&["ip"])).take(3);
        if ports.is_empty() {
            shown.extend(ips().map(String::from));
        }
        for port in ports.iter().take(3).map(|port| &port["port"]) {
            shown.extend(
                ips().map(
                    |ip| if ip.contains(':') { format!("[{ip}]:{port}") } else { format!("{ip}:{port}") },
                ),
            );
        }
    }
    first_few(shown, total).into()
}
