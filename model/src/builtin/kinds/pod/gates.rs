//! The fields of a pod's spec that Kubernetes drops because their feature gates are off by default, but that an
//! earlier release stored. As in Kubernetes, an object that already uses one keeps it.

use serde_json::Value;

use crate::builtin::check::dotted;
use crate::builtin::defaults::items_mut;
use crate::json::ValueExt;
use crate::resource::Write;

/// Each is a path from the spec, in which `*` stands for every item of a list.
const GATED_OFF: [&[&str]; 6] = [
    &["volumes", "*", "image"],
    &["volumes", "*", "projected", "sources", "*", "clusterTrustBundle"],
    &["volumes", "*", "projected", "sources", "*", "podCertificate"],
    &["containers", "*", "env", "*", "valueFrom", "fileKeyRef"],
    &["initContainers", "*", "env", "*", "valueFrom", "fileKeyRef"],
    &["ephemeralContainers", "*", "env", "*", "valueFrom", "fileKeyRef"],
];

/// Drops them from a workload whose pod template is at `spec.template`.
pub(in crate::builtin::kinds) fn drop_from_workload(workload: &mut Value, write: &Write) {
    drop_from_spec_at("spec.template.spec", workload, write);
}

pub(in crate::builtin::kinds) fn drop_from_spec_at(path: &str, object: &mut Value, write: &Write) {
    let Some(spec) = object.at_mut(&Vec::from_iter(path.split('.'))) else { return };
    for field in GATED_OFF {
        if !write.old.is_some_and(|old| has(dotted(old, path), field)) {
            remove(spec, field);
        }
    }
}

fn has(value: &Value, path: &[&str]) -> bool {
    match path {
        [] => !value.is_null(),
        ["*", rest @ ..] => value.items_at(&[]).iter().any(|item| has(item, rest)),
        [name, rest @ ..] => has(&value[name], rest),
    }
}

fn remove(value: &mut Value, path: &[&str]) {
    match path {
        [] => {}
        [name] => drop(value.remove_at(&[name])),
        ["*", rest @ ..] => items_mut(value, &[]).iter_mut().for_each(|item| remove(item, rest)),
        [name, rest @ ..] => {
            if let Some(field) = value.get_mut(name) {
                remove(field, rest);
            }
        }
    }
}
