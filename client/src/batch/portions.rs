//! Dividing a dry run that is too large for one changeset.

use std::collections::{BTreeSet, HashMap};

use bcs_model::gateway::{MAX_CHANGESET_BYTES, MAX_CHANGESET_ITEMS};
use bcs_model::json::ValueExt;
use bcs_model::object::Identity;
use serde_json::Value;

use crate::manifest::Manifest;
use crate::write::owners::dependencies;

/// These leave room for an object's further items, and for the objects that a portion repeats.
const OBJECTS_PER_PORTION: usize = MAX_CHANGESET_ITEMS / 4;
const BYTES_PER_PORTION: usize = MAX_CHANGESET_BYTES / 4;

/// Divides positions, which are in the order of writing. A dry run stores nothing, so with `repeats` each portion also has
/// the definitions, namespaces and owners that its objects need.
pub(super) fn portions(
    order: &[usize],
    manifests: &[Manifest],
    outlines: &[Value],
    repeats: bool,
) -> Vec<Vec<usize>> {
    let needs = if repeats { needs(order, manifests, outlines) } else { vec![Vec::new(); order.len()] };
    let mut portions = Vec::new();
    let mut steps = BTreeSet::new();
    let mut bytes = 0;
    for step in 0..order.len() {
        let mut wanted = vec![step];
        while let Some(next) = wanted.pop() {
            if steps.insert(next) {
                bytes += manifests[order[next]].object.to_string().len();
                wanted.extend(&needs[next]);
            }
        }
        if steps.len() >= OBJECTS_PER_PORTION || bytes >= BYTES_PER_PORTION || step + 1 == order.len() {
            portions.push(std::mem::take(&mut steps).into_iter().map(|step| order[step]).collect());
            bytes = 0;
        }
    }
    portions
}

/// For each step of the order, the steps that write its definition, its namespace and its owners.
fn needs(order: &[usize], manifests: &[Manifest], outlines: &[Value]) -> Vec<Vec<usize>> {
    let mut by_identity = HashMap::new();
    let mut by_defined_kind = HashMap::new();
    for (step, &position) in order.iter().enumerate() {
        let identity = Identity::of(&outlines[position]);
        if identity.is_definition() {
            let spec = &manifests[position].object["spec"];
            by_defined_kind.insert((spec.str_at(&["group"]), spec.str_at(&["names", "kind"])), step);
        }
        by_identity.insert(identity, step);
    }

    let needs_of = |outline: &Value| {
        let Identity { group, kind, namespace, .. } = Identity::of(outline);
        let mut needed = Vec::new();
        for owner in dependencies(outline).iter().map(Identity::of_owner) {
            needed.extend([owner.clone().in_namespace(&namespace), owner]);
        }
        needed.push(Identity {
            group: String::new(),
            kind: "Namespace".into(),
            namespace: String::new(),
            name: namespace,
        });
        let mut steps =
            Vec::from_iter(needed.iter().filter_map(|identity| by_identity.get(identity).copied()));
        steps.extend(by_defined_kind.get(&(group.as_str(), kind.as_str())).copied());
        steps
    };
    order.iter().map(|&position| needs_of(&outlines[position])).collect()
}
