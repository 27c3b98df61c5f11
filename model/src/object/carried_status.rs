//! Which status an object gets when it is created again, in another cluster or after its deletion.

use crate::json::ValueExt;
use jiff::Timestamp;
use serde_json::Value;

use crate::object::assigned::replace_observed_generations;
use crate::object::{Identity, STATUS, completion};

/// The status to write. Generations start again, and no controller has seen any of the new ones. So
/// `observedGeneration` is 0, which makes `kubectl wait` disregard the conditions until a controller has looked.
pub fn for_copy(original: &Value, now: Timestamp) -> Option<Value> {
    if is_left_to_the_cluster(original) {
        return None;
    }
    let mut status = if completion::is_finished(original) {
        completion::status(original, now)
    } else {
        original.at(STATUS)?.clone()
    };
    replace_observed_generations(&mut status, Some(0));
    // A LimitRange may have given the new Pod another class, which cannot be changed.
    if Identity::of(original).is("", "Pod") {
        status.remove_at(&["qosClass"]);
    }
    Some(status)
}

/// Whether `new` has what it should have of the original's status.
pub fn is_carried_over(original: &Value, new: &Value) -> bool {
    if let Some(result) = completion::result(original) {
        return completion::result(new) == Some(result);
    }
    is_left_to_the_cluster(original) || without_generations(original) == without_generations(new)
}

/// Whether the status is not copied, because the cluster writes a new one.
///
/// That is so for definitions and namespaces, and for a built-in object whose status has an `observedGeneration`.
/// Such a kind cannot store the value 0, and without it the old conditions would pass for current.
fn is_left_to_the_cluster(original: &Value) -> bool {
    let identity = Identity::of(original);
    if identity.is_definition_or_namespace() {
        return true;
    }
    if !identity.is_built_in() || completion::is_finished(original) {
        return false;
    }
    let has_observed_generation = without_generations(original).as_ref() != original.at(STATUS);
    original.at(STATUS).is_none() || has_observed_generation
}

fn without_generations(object: &Value) -> Option<Value> {
    let mut status = object.at(STATUS)?.clone();
    replace_observed_generations(&mut status, None);
    Some(status)
}
