//! Defaults that depend on other fields, or that OpenAPI does not state. Each belongs to a type, so a
//! container gets the same ones in a Pod and in a CronJob.

use serde_json::Value;

use super::kinds;
use crate::json::ValueExt;
use crate::meta;
use crate::resource::Write;

/// Runs on a struct whose fields are already canonical and defaulted, and must leave them so.
pub(super) type Defaulter = fn(&mut Value);

/// Defaulters by the name of their type in the table.
pub(super) type Defaults = &'static [(&'static str, Defaulter)];

/// The defaulter of the type with this name, if it has one.
pub(super) fn of(message: &str) -> Option<Defaulter> {
    kinds::DEFAULTS
        .iter()
        .copied()
        .flatten()
        .find(|(name, _)| *name == message)
        .map(|(_, defaulter)| *defaulter)
}

/// Sets a field that is missing or null.
pub(super) fn fill(value: &mut Value, path: &[&str], default: impl Into<Value>) {
    if value.at(path).is_none() {
        value.set_at(path, default);
    }
}

/// Sets a string that is missing or empty.
pub(super) fn fill_text(value: &mut Value, path: &[&str], default: &str) {
    if value.str_at(path).is_empty() {
        value.set_at(path, default);
    }
}

/// A list's items, for changing.
pub(super) fn items_mut<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut [Value] {
    value.at_mut(path).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Gives a new object the finalizer that holds it while it is in use, as Kubernetes' StorageObjectInUseProtection
/// admission plugin does.
pub(super) fn protect(object: &mut Value, write: &Write, finalizer: &str) {
    if write.old.is_none() {
        meta::set_finalizer(object, finalizer, true);
    }
}

/// Adds to a list, which may be missing.
pub(super) fn push(value: &mut Value, path: &[&str], item: impl Into<Value>) {
    match value.at_mut(path) {
        Some(Value::Array(items)) => items.push(item.into()),
        _ => value.set_at(path, vec![item.into()]),
    }
}
