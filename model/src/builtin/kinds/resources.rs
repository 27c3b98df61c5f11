//! The names and amounts of compute resources, as containers, nodes, quotas and limit ranges state them.

use serde_json::Value;

use crate::builtin::Amount;
use crate::builtin::check::Checked;
use crate::names;

const HUGE_PAGES: &str = "hugepages-";
const OF_CONTAINERS: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

/// The objects that a quota counts under their plain plural.
pub(crate) const COUNTED: [&str; 9] = [
    "configmaps",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
];

/// Whether a resource is one that a device plugin adds, such as `example.com/gpu`.
pub(crate) fn is_extended(name: &str) -> bool {
    !is_native(name)
        && !name.starts_with("requests.")
        && names::qualified_name(&format!("requests.{name}")).is_empty()
}

pub(crate) fn is_huge_pages(name: &str) -> bool {
    name.starts_with(HUGE_PAGES)
}

fn is_native(name: &str) -> bool {
    !name.contains('/') || name.contains("kubernetes.io/")
}

/// Whether a container's request for a resource may be less than its limit.
pub(crate) fn may_overcommit(name: &str) -> bool {
    is_native(name) && !is_huge_pages(name)
}

/// Whether a quota can limit a resource whose name has no domain.
pub(super) fn is_standard_for_quota(name: &str) -> bool {
    let requested = name.strip_prefix("requests.").unwrap_or(name);
    let limited = name.strip_prefix("limits.").unwrap_or_default();
    OF_CONTAINERS.contains(&requested)
        || OF_CONTAINERS.contains(&limited)
        || is_huge_pages(requested)
        || name == "requests.storage"
        || COUNTED.contains(&name)
}

/// Checks the name of any resource. An error is reported at `entry`, which holds its amount.
pub(super) fn validate_name(name: &str, entry: &Checked) {
    let shown = name.into();
    let entry = entry.holding(&shown);
    entry.follows(names::qualified_name);
    let is_standard = name == "storage" || is_standard_for_quota(name);
    if names::qualified_name(name).is_empty() && !name.contains('/') && !is_standard {
        entry.invalid("must be a standard resource type or fully qualified");
    }
}

pub(super) fn validate_container_name(name: &str, entry: &Checked) {
    validate_name(name, entry);
    let shown = name.into();
    if !name.contains('/') && !OF_CONTAINERS.contains(&name) && !is_huge_pages(name) {
        entry.holding(&shown).invalid("must be a standard resource for containers");
    } else if !is_native(name) && !is_extended(name) {
        entry.holding(&shown).invalid("doesn't follow extended resource name standard");
    }
}

pub(super) fn validate_amount(name: &str, amount: &Checked) {
    amount.not_negative_amount();
    if (COUNTED.contains(&name) || is_extended(name)) && !Amount::of(amount.value).is_whole() {
        amount.invalid("must be an integer");
    }
}

/// Checks the `limits` and `requests` of a container or a Pod.
pub(super) fn validate_requirements(requirements: &Checked, validate_name: fn(&str, &Checked)) {
    let limits = requirements.get("limits");
    let requests = requirements.get("requests");
    for (name, amount) in limits.entries().chain(requests.entries()) {
        validate_name(name, &amount);
        validate_amount(name, &amount);
        if let Some(page_size) = name.strip_prefix(HUGE_PAGES)
            && !Amount::of(amount.value).is_multiple_of(Amount::of(&page_size.into()))
        {
            amount.invalid(format!("{} is not positive integer multiple of {name}", amount.text()));
        }
    }
    for (name, request) in requests.entries() {
        compare_with_limit(name, &requests.holding(request.value), &limits);
    }
    let stated = || limits.entries().chain(requests.entries()).map(|(name, _)| name);
    if stated().any(is_huge_pages) && !stated().any(|name| name == "cpu" || name == "memory") {
        requirements.forbidden("HugePages require cpu or memory");
    }
}

fn compare_with_limit(name: &str, request: &Checked, limits: &Checked) {
    let Some(limit @ Value::String(text)) = limits.value.get(name) else {
        if !may_overcommit(name) {
            limits.required("Limit must be set for non overcommitable resources");
        }
        return;
    };
    if !may_overcommit(name) && Amount::of(request.value) != Amount::of(limit) {
        request.invalid(format!("must be equal to {name} limit of {text}"));
    } else if Amount::of(request.value) > Amount::of(limit) {
        request.invalid(format!("must be less than or equal to {name} limit of {text}"));
    }
}
