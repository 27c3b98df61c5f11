//! What an object's field managers tell of its last write, and which it has after a rollback. A server-side apply
//! conflicts with whoever holds a field, so earlier values must come back under their earlier managers.

use crate::json::ValueExt;
use serde_json::{Value, json};

use crate::object::MANAGED_FIELDS;

const METADATA: &[&str] = &["fieldsV1", "f:metadata"];
/// A rollback leaves these as they are, and the `status` subresource, so they stay with their present managers.
const KEPT: [&str; 2] = ["f:finalizers", "f:ownerReferences"];

/// The entries of `managedFields` for the content of `earlier`, with what a rollback keeps of `live`.
pub fn after_rollback(earlier: &Value, live: &Value) -> Vec<Value> {
    let is_of_status = |entry: &Value| entry["subresource"] == "status";
    // Start from the earlier entries, without the fields that a rollback leaves alone.
    let mut entries = Vec::new();
    for entry in earlier.items_at(MANAGED_FIELDS).iter().filter(|entry| !is_of_status(entry)) {
        let mut entry = entry.clone();
        for field in KEPT {
            entry.remove_at(&["fieldsV1", "f:metadata", field]);
        }
        // An empty set would stand for the field `metadata` itself.
        if entry.at(METADATA) == Some(&json!({})) {
            entry.remove_at(METADATA);
        }
        entries.push(entry);
    }

    // Those fields stay with the managers that hold them now.
    for present in live.items_at(MANAGED_FIELDS) {
        if is_of_status(present) {
            entries.push(present.clone());
            continue;
        }
        let mut entry = match entries.iter().position(|entry| is_same_manager(entry, present)) {
            Some(index) => entries.remove(index),
            None => without_fields(present),
        };
        for field in KEPT {
            let path = ["fieldsV1", "f:metadata", field];
            if let Some(held) = present.at(&path) {
                entry.set_at(&path, held.clone());
            }
        }
        entries.push(entry);
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    entries
}

/// Whether an object has these entries, in any order and of any age.
fn holds(object: &Value, entries: &[Value]) -> bool {
    let stored = object.items_at(MANAGED_FIELDS);
    let is_stored = |entry: &Value| {
        stored.iter().any(|other| is_same_manager(entry, other) && entry["fieldsV1"] == other["fieldsV1"])
    };
    stored.len() == entries.len() && entries.iter().all(is_stored)
}

/// A server keeps one entry for a manager's applies, but one for each `apiVersion` of its updates.
fn is_same_manager(a: &Value, b: &Value) -> bool {
    ["manager", "operation", "subresource"].iter().all(|field| a[field] == b[field])
        && (a["operation"] == "Apply" || a["apiVersion"] == b["apiVersion"])
}

fn without_fields(entry: &Value) -> Value {
    let mut entry = entry.clone();
    entry.set_at(&["fieldsV1"], json!({}));
    entry
}

/// Whether `live` lacks the field managers that a rollback to `earlier` gives it.
pub fn lacks_those_of(earlier: &Value, live: &Value) -> bool {
    earlier.at(MANAGED_FIELDS).is_some() && !holds(live, &after_rollback(earlier, live))
}

/// The field manager of the write that made `new` out of `old`, if the object names any.
pub fn last_writer<'a>(old: Option<&Value>, new: &'a Value) -> Option<&'a str> {
    let earlier = old.map_or(&[][..], |old| old.items_at(MANAGED_FIELDS));
    let changed = new.items_at(MANAGED_FIELDS).iter().filter(|entry| !earlier.contains(entry));

    // A write also changes the entries that it takes fields from, but gives only its own a new time. Times are whole
    // seconds, so within one the writer is whoever has lost nothing.
    let has_shrunk = |entry: &Value| {
        let size = |entry: &Value| entry["fieldsV1"].to_string().len();
        earlier.iter().any(|before| is_same_manager(before, entry) && size(entry) < size(before))
    };
    let writer = changed.max_by_key(|entry| (entry.str_at(&["time"]), !has_shrunk(entry)));
    // A manager that writes its own fields twice in a second leaves its entry as it was.
    let latest = || new.items_at(MANAGED_FIELDS).iter().max_by_key(|entry| entry.str_at(&["time"]));
    writer.or_else(latest)?["manager"].as_str()
}
