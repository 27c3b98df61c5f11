//! ServiceCIDR and IPAddress. They are stored, but Services get their addresses from one fixed range.

use std::net::IpAddr;

use serde_json::Value;

use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, join, plain};
use crate::builtin::kind::{Kind, StatusRule};
use crate::builtin::no_effect;
use crate::names;
use crate::resource::Write;

pub(in crate::builtin::kinds) const SERVICE_CIDR: Kind = Kind {
    namespaced: false,
    status: StatusRule::SubresourceAndCreate,
    validate: validate_ranges,
    warnings: |_, write| {
        no_effect(write, "Services get their addresses from the ServiceCIDR `kubernetes` alone")
    },
    columns: &[NAME, column("CIDRs", |row| join(row.items("spec.cidrs").iter().map(plain), ",").into()), AGE],
    ..Kind::new("networking.k8s.io", "ServiceCIDR", "servicecidrs")
};

pub(in crate::builtin::kinds) const IP_ADDRESS: Kind = Kind {
    short_names: &["ip"],
    namespaced: false,
    name_rule: |name| match name.parse::<IpAddr>() {
        Ok(address) if address.to_string() == name => Vec::new(),
        Ok(address) => vec![format!("must be in canonical form (\"{address}\")")],
        Err(_) => vec!["must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)".into()],
    },
    validate: validate_address,
    warnings: |_, write| no_effect(write, "it does not keep a Service from getting this address"),
    columns: &[NAME, column("ParentRef", parent)],
    ..Kind::new("networking.k8s.io", "IPAddress", "ipaddresses")
};

fn validate_ranges(object: &Checked, write: &Write) {
    let ranges = object.get("spec.cidrs");
    if write.old.is_none() && ranges.require_because("at least one CIDR required").is_none() {
        return;
    }
    if ranges.items().count() > 2 {
        return ranges.invalid("may only hold up to 2 values");
    }
    let mut families = Vec::new();
    for text in ranges.items() {
        let Some(range) = text.cidr() else { continue };
        if range != range.trunc() {
            text.invalid("must not have bits set beyond the prefix length");
        }
        families.push(range.addr().is_ipv4());
    }
    if matches!(families[..], [first, second] if first == second) {
        ranges.invalid(
            "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64",
        );
    }
    // A second range may be added, and nothing else may change.
    let Some(earlier) = write.old.and_then(|old| old["spec"]["cidrs"].as_array()) else { return };
    if ranges.items().count() < earlier.len() {
        return ranges.invalid("field is immutable");
    }
    for (range, _) in ranges.items().zip(earlier).filter(|(range, earlier)| range.value != *earlier) {
        range.invalid("field is immutable");
    }
}

fn validate_address(address: &Checked, write: &Write) {
    let parent = address.get("spec.parentRef");
    parent.require_set();
    if parent.is_set() {
        parent.get("group").follows(names::dns_subdomain);
        parent.get("resource").require_name(names::path_segment);
        parent.get("name").require_name(names::path_segment);
        parent.get("namespace").follows(names::path_segment);
    }
    if let Some(old) = write.old {
        address.immutable(old, &["spec.parentRef"]);
    }
}

/// Such as `services/default/web`.
fn parent(row: &Row) -> Value {
    let part = |name: &str| row.get("spec.parentRef")[name].as_str();
    let resource = join([part("resource"), part("group")].into_iter().flatten(), ".").to_lowercase();
    join([Some(resource.as_str()), part("namespace"), part("name")].into_iter().flatten(), "/").into()
}
