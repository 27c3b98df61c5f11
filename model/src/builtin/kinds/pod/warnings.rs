//! Warnings about what a pod may have and rarely means, such as repeated variables and ports.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::builtin::check::dotted;
use crate::json::ValueExt;
use crate::resource::Write;

/// More would not fit in an answer's headers. It also bounds the ports that each port is compared with.
const MOST_WARNINGS: usize = 100;

/// The warnings for a Pod. It gets them only when it is created.
pub(super) fn of_pod(pod: &Value, write: &Write) -> Vec<String> {
    if write.old.is_some() { Vec::new() } else { of_spec_at("spec", pod, write) }
}

/// The warnings for a workload whose pod template is at `spec.template`.
pub(in crate::builtin::kinds) fn of_workload(workload: &Value, write: &Write) -> Vec<String> {
    of_spec_at("spec.template.spec", workload, write)
}

/// The warnings for the pod spec at `path`, if the object is new or has a new generation.
pub(in crate::builtin::kinds) fn of_spec_at(path: &str, object: &Value, write: &Write) -> Vec<String> {
    if write.old.is_some_and(|old| old["metadata"]["generation"] == object["metadata"]["generation"]) {
        return Vec::new();
    }
    let spec = dotted(object, path);
    let containers = ["initContainers", "containers"].into_iter().flat_map(|list| {
        let listed = spec.items_at(&[list]).iter().enumerate();
        listed.map(move |(index, container)| (format!("{path}.{list}[{index}]"), container))
    });
    let containers: Vec<_> = containers.collect();
    let mut warnings = Vec::from_iter(repeated_aliases(path, spec).chain(empty_projections(spec)));
    warnings.extend(containers.iter().flat_map(|(path, container)| hidden_variables(path, container)));
    warnings.extend(shared_ports(&containers));
    warnings.extend(missing_selectors(path, spec));
    warnings
}

fn repeated_aliases(path: &str, spec: &Value) -> impl Iterator<Item = String> {
    let mut seen = HashSet::new();
    let addresses = spec.items_at(&["hostAliases"]).iter().map(|alias| &alias["ip"]).enumerate();
    addresses
        .filter(move |(_, address)| !seen.insert(*address))
        .map(move |(index, address)| format!("{path}.hostAliases[{index}].ip: duplicate ip {address}"))
}

fn empty_projections(spec: &Value) -> impl Iterator<Item = String> {
    let has_empty_source = |volume: &&Value| {
        volume.items_at(&["projected", "sources"]).iter().any(|source| *source == json!({}))
    };
    spec.items_at(&["volumes"])
        .iter()
        .filter(has_empty_source)
        .map(|volume| format!("volume {} (Projected) has no sources provided", volume["name"]))
}

fn missing_selectors(path: &str, spec: &Value) -> Vec<String> {
    let mut lists = vec![("topologySpreadConstraints".to_owned(), "labelSelector")];
    for side in ["podAffinity", "podAntiAffinity"] {
        lists.push((
            format!("affinity.{side}.requiredDuringSchedulingIgnoredDuringExecution"),
            "labelSelector",
        ));
        lists.push((
            format!("affinity.{side}.preferredDuringSchedulingIgnoredDuringExecution"),
            "podAffinityTerm.labelSelector",
        ));
    }
    let mut warnings = Vec::new();
    for (list, selector) in lists {
        for (index, _) in dotted(spec, &list)
            .items_at(&[])
            .iter()
            .enumerate()
            .filter(|(_, item)| dotted(item, selector).is_null())
        {
            warnings.push(format!(
                "{path}.{list}[{index}].{selector}: a null labelSelector results in matching no pod"
            ));
        }
    }
    warnings
}

fn hidden_variables(path: &str, container: &Value) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut warnings = Vec::new();
    for (index, variable) in container.items_at(&["env"]).iter().enumerate() {
        let name = variable.str_at(&["name"]);
        let value = variable.str_at(&["value"]);
        let earlier = format!("$({name})");
        let builds_on_earlier = value.contains(&earlier) && value != earlier;
        if !seen.insert(name) && !builds_on_earlier {
            warnings.push(format!(
                "{path}.env[{index}]: hides previous definition of {name:?}, which may be dropped when using apply"
            ));
        }
    }
    warnings
}

fn shared_ports(containers: &[(String, &Value)]) -> Vec<String> {
    let mut seen: HashMap<_, Vec<(String, &Value)>> = HashMap::new();
    let mut warnings = Vec::new();
    for (path, container) in containers {
        for (index, port) in container.items_at(&["ports"]).iter().enumerate() {
            let path = format!("{path}.ports[{index}]");
            let earlier = seen.entry((&port["containerPort"], &port["protocol"])).or_default();
            let clashes = earlier.iter().take(MOST_WARNINGS).filter_map(|(other_path, other)| {
                Some(format!("{path}: {} port definition with {other_path}", clash(port, other)?))
            });
            warnings.extend(clashes.take(MOST_WARNINGS - warnings.len()));
            earlier.push((path, port));
        }
    }
    warnings
}

/// What is wrong with exposing one container port in these two ways.
fn clash(first: &Value, second: &Value) -> Option<&'static str> {
    let both_have = |field: &str| first.get(field).is_some() && second.get(field).is_some();
    let same = |field: &str| first.get(field) == second.get(field);
    if same("hostPort") && same("hostIP") {
        Some("duplicate")
    } else if !both_have("hostPort") {
        Some("overlapping")
    } else if same("hostPort") && !both_have("hostIP") {
        Some("dangerously ambiguous")
    } else {
        None
    }
}
