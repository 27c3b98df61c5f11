//! Checks of a pod's host name, name resolution and use of the host's network.

use crate::builtin::check::Checked;
use crate::names;

const MAX_NAME_SERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;
const MAX_SEARCH_BYTES: usize = 2048;

pub(super) fn validate(spec: &Checked) {
    spec.get("dnsPolicy").one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    validate_dns(&spec.get("dnsConfig"), spec.get("dnsPolicy").text());
    spec.get("hostname").follows(names::dns_label);
    spec.get("subdomain").follows(names::dns_label);
    for alias in spec.get("hostAliases").items() {
        alias.get("ip").ip_address();
        alias.get("hostnames").items().for_each(|name| name.follows(names::dns_subdomain));
    }
    if !spec.get("hostNetwork").is_set() {
        return;
    }
    for container in spec.get("containers").items() {
        for port in container.get("ports").items() {
            let host_port = port.get("hostPort");
            if host_port.is_set() && host_port.value != port.get("containerPort").value {
                host_port.required("must match `containerPort` when `hostNetwork` is true");
            }
        }
    }
}

fn validate_dns(config: &Checked, policy: &str) {
    let servers = config.get("nameservers");
    if policy == "None" && !config.is_set() {
        return config.required("must provide `dnsConfig` when `dnsPolicy` is None");
    }
    if policy == "None" && servers.is_empty() {
        return servers.required("must provide at least one DNS nameserver when `dnsPolicy` is None");
    }
    if servers.items().count() > MAX_NAME_SERVERS {
        servers.invalid(format!("must not have more than {MAX_NAME_SERVERS} nameservers"));
    }
    servers.items().for_each(|server| _ = server.ip_address());

    let searches = config.get("searches");
    if searches.items().count() > MAX_SEARCHES {
        searches.invalid(format!("must not have more than {MAX_SEARCHES} search paths"));
    }
    if searches.items().map(|search| search.text().len() + 1).sum::<usize>() > MAX_SEARCH_BYTES + 1 {
        searches.invalid(format!(
            "must not have more than {MAX_SEARCH_BYTES} characters (including spaces) in the search list"
        ));
    }
    searches.items().for_each(|search| search.follows(search_domain));
    for option in config.get("options").items().filter(|option| option.get("name").is_empty()) {
        option.required("must not be empty");
    }
}

/// A domain name that may end with a dot, and whose labels may hold underscores or begin with one.
fn search_domain(domain: &str) -> Vec<String> {
    let labels = domain.strip_suffix('.').unwrap_or(domain).split('.');
    let plain: Vec<_> =
        labels.map(|label| label.strip_prefix('_').unwrap_or(label).replace('_', "-")).collect();
    if domain == "." { Vec::new() } else { names::dns_subdomain(&plain.join(".")) }
}
