//! Ingress.

use std::net::IpAddr;

use serde_json::Value;

use super::service::load_balancer_addresses;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, first_few, join, or};
use crate::builtin::kind::{Kind, StatusRule};
use crate::names;
use crate::resource::Write;

pub(super) const INGRESS: Kind = Kind {
    short_names: &["ing"],
    status: StatusRule::Subresource,
    generation: &["spec"],
    validate,
    validate_status: |ingress, _| {
        for point in ingress.get("status.loadBalancer.ingress").items() {
            point.get("ip").ip_address();
            point.get("hostname").follows(names::dns_subdomain);
        }
    },
    columns: &[
        NAME,
        column("Class", |row| or(row.text("spec.ingressClassName"), "<none>")),
        column("Hosts", hosts),
        column("Address", |row| join(load_balancer_addresses(row), ",").into()),
        column("Ports", |row| if row.count("spec.tls") > 0 { "80, 443" } else { "80" }.into()),
        AGE,
    ],
    ..Kind::new("networking.k8s.io", "Ingress", "ingresses")
};

fn validate(ingress: &Checked, _: &Write) {
    let spec = ingress.get("spec");
    match spec.get("defaultBackend").if_set() {
        Some(backend) => validate_backend(&backend),
        None if spec.get("rules").is_empty() => {
            spec.holding(&Value::Null).invalid("either `defaultBackend` or `rules` must be specified")
        }
        None => {}
    }
    spec.get("ingressClassName").follows(names::dns_subdomain);
    for rule in spec.get("rules").items() {
        let host = rule.get("host");
        if host.text().parse::<IpAddr>().is_ok() {
            host.invalid("must be a DNS name, not an IP address");
        }
        host.follows(host_name);
        if let Some(http) = rule.get("http").if_set() {
            http.get("paths").require();
            http.get("paths").items().for_each(|path| validate_path(&path));
        }
    }
    for tls in spec.get("tls").items() {
        tls.get("hosts").items().for_each(|host| host.follows(host_name));
        tls.get("secretName").follows(names::dns_subdomain);
    }
}

fn host_name(host: &str) -> Vec<String> {
    names::dns_subdomain(host.strip_prefix("*.").unwrap_or(host))
}

fn validate_path(route: &Checked) {
    let ty = route.get("pathType");
    let path = route.get("path");
    if !ty.is_set() {
        return ty.required("pathType must be specified");
    }
    ty.one_of(&["Exact", "ImplementationSpecific", "Prefix"]);
    let needs_path = ["Exact", "Prefix"].contains(&ty.text());
    if (needs_path || path.is_set()) && !path.text().starts_with('/') {
        path.or_empty().invalid("must be an absolute path");
    }
    validate_backend(&route.get("backend"));
}

fn validate_backend(backend: &Checked) {
    let service = backend.get("service");
    match (service.is_set(), backend.get("resource").is_set()) {
        (true, true) => backend.invalid_unshown("cannot set both resource and service backends"),
        (false, false) => backend.invalid_unshown("resource or service backend is required"),
        (false, true) => {
            let resource = backend.get("resource");
            resource.get("apiGroup").follows(names::dns_subdomain);
            resource.get("kind").require_name(names::path_segment);
            resource.get("name").require_name(names::path_segment);
        }
        (true, false) => {
            service.get("name").require_name(names::dns_1035_label);
            let name = service.get("port.name");
            let number = service.get("port.number");
            if name.is_set() && number.is_set() {
                backend.invalid_unshown("cannot set both port name & port number");
            } else if name.is_set() {
                name.port();
            } else if number.is_set() {
                number.port();
            } else {
                backend.required("port name or number is required");
            }
        }
    }
}

fn hosts(row: &Row) -> Value {
    let rules = row.items("spec.rules");
    let hosts: Vec<_> = rules.iter().filter_map(|rule| rule["host"].as_str()).map(String::from).collect();
    let total = hosts.len();
    or(first_few(hosts, total), "*")
}
