//! `metadata`, which has one shape and one set of rules in every kind.

mod coerce;
mod validate;

use serde_json::Value;

pub use self::coerce::coerce;
pub(crate) use self::validate::MAX_ANNOTATION_BYTES;
pub use self::validate::{validate, validate_update};
use crate::json::ValueExt;

/// The finalizer that keeps a deleted owner until its dependents no longer name it.
pub const ORPHAN_FINALIZER: &str = "orphan";
/// The finalizer that keeps a deleted owner until its blocking dependents are gone.
pub const FOREGROUND_FINALIZER: &str = "foregroundDeletion";
/// The annotation in which `kubectl apply` keeps a copy of the file.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const FINALIZERS: &[&str] = &["metadata", "finalizers"];

/// An object's finalizers.
pub fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    object.items_at(FINALIZERS).iter().filter_map(Value::as_str)
}

/// Whether an object has this finalizer.
pub fn has_finalizer(object: &Value, name: &str) -> bool {
    finalizers(object).any(|finalizer| finalizer == name)
}

/// Adds or removes a finalizer.
pub fn set_finalizer(object: &mut Value, name: &str, present: bool) {
    if has_finalizer(object, name) != present {
        let others = finalizers(object).filter(|finalizer| *finalizer != name);
        let mut list: Vec<Value> = others.map(Value::from).collect();
        if present {
            list.push(name.into());
        }
        set_list(object, FINALIZERS, list);
    }
}

/// Sets a list, leaving it out when it is empty, as Go does.
pub fn set_list(object: &mut Value, path: &[&str], items: Vec<Value>) {
    if items.is_empty() {
        object.remove_at(path);
    } else {
        object.set_at(path, items);
    }
}

/// Puts a condition into `status.conditions`, in place of the one of its type. Its `lastTransitionTime` changes only
/// with its status.
pub fn set_condition(object: &mut Value, mut condition: Value, now: jiff::Timestamp) {
    const CONDITIONS: &[&str] = &["status", "conditions"];
    let mut conditions = object.items_at(CONDITIONS).to_vec();
    condition["lastTransitionTime"] = crate::json::time(now).into();
    match conditions.iter_mut().find(|old| old["type"] == condition["type"]) {
        Some(old) => {
            if old["status"] == condition["status"] {
                condition["lastTransitionTime"] = old["lastTransitionTime"].take();
            }
            *old = condition;
        }
        None => conditions.push(condition),
    }
    object.set_at(CONDITIONS, conditions);
}
