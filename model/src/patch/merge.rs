//! JSON merge patch (RFC 7386).

use serde_json::Value;

/// Merges `patch` into `target`. Objects merge, null deletes and anything else replaces.
///
/// Unlike the RFC, Kubernetes also drops null fields from objects inside a list, except where that list
/// takes the place of an object.
pub fn merge(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (name, patch) in patch {
                match (target.get_mut(name), patch) {
                    (_, Value::Null) => drop(target.remove(name)),
                    (Some(field), _) => merge(field, patch),
                    (None, _) => drop(target.insert(name.clone(), without_null_fields(patch))),
                }
            }
        }
        (target @ Value::Object(_), _) => *target = patch.clone(),
        (target, _) => *target = without_null_fields(patch),
    }
}

fn without_null_fields(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(name, field)| (name.clone(), without_null_fields(field)))
            .collect(),
        Value::Array(items) => items.iter().map(without_null_fields).collect(),
        scalar => scalar.clone(),
    }
}
