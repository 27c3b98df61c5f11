//! Making an apply responsible for the fields that `create` and `update` set.
//!
//! A server keeps a manager's applies apart from its other writes, and an apply removes only what earlier applies
//! set. So the fields are moved from one entry of `managedFields` to the other before the apply.

use bcs_model::json::{Object, ValueExt};
use serde_json::{Value, json};

use super::prepared::outline_of;
use crate::api::FIELD_MANAGER;
use bcs_model::object::{FINALIZERS, Identity, MANAGED_FIELDS, OWNERS, RESOURCE_VERSION, STATUS};

/// The fields that controllers maintain, each as a path in the object and as steps in `fieldsV1`. An apply takes them
/// over only if its file sets them.
const CONTROLLERS_FIELDS: [(&[&str], &[&str]); 3] = [
    (FINALIZERS, &["f:metadata", "f:finalizers"]),
    (OWNERS, &["f:metadata", "f:ownerReferences"]),
    (STATUS, &["f:status"]),
];

/// A change to an object's `managedFields`.
pub(super) struct Adoption {
    /// The new entries of `managedFields`.
    managed_fields: Vec<Value>,
}

impl Adoption {
    /// `None` if there is nothing to adopt.
    pub(super) fn of(live: &Value, configuration: &Value) -> Option<Self> {
        let mut managed_fields = live.items_at(MANAGED_FIELDS).to_vec();
        let api_version =
            managed_fields.iter().find(|entry| is_own(entry)).unwrap_or(live)["apiVersion"].clone();
        // Take the fields out of the entries of this client's creates and updates.
        let mut adopted = unused_rolling_update(live, configuration);
        for entry in managed_fields.iter_mut().filter(|entry| is_own_update(entry)) {
            let mut fields = std::mem::replace(&mut entry["fieldsV1"], json!({}));
            for (path, steps) in CONTROLLERS_FIELDS {
                if configuration.at(path).is_none()
                    && let Some(kept) = fields.remove_at(steps)
                {
                    entry["fieldsV1"].set_at(steps, kept);
                }
            }
            if fields["f:metadata"] == json!({}) {
                fields.remove_at(&["f:metadata"]);
            }
            unite(&mut adopted, fields.make_object());
        }
        if Identity::of(live).is("", "Pod") {
            forget_empty_structs(&mut adopted);
        }
        if adopted.is_empty() {
            return None;
        }

        // Add them to the entry of its applies, and drop the entries that are left empty.
        let is_own_apply = |entry: &mut Value| is_own(entry) && !is_own_update(entry);
        let first_apply = || json!({"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": api_version, "fieldsType": "FieldsV1"});
        let mut applied = managed_fields.extract_if(.., is_own_apply).next().unwrap_or_else(first_apply);
        unite(applied["fieldsV1"].make_object(), &adopted);
        managed_fields.retain(|entry| entry["fieldsV1"] != json!({}));
        managed_fields.push(applied);
        Some(Self { managed_fields })
    }

    /// The merge patch that makes the change, provided that nobody has written `live` meanwhile.
    pub(super) fn patch(self, live: &Value) -> Value {
        let mut patch = outline_of(live);
        patch.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
        patch.set_at(MANAGED_FIELDS, self.managed_fields);
        patch
    }
}

fn is_own(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry.str_at(&["subresource"]).is_empty()
}

fn is_own_update(entry: &Value) -> bool {
    is_own(entry) && entry["operation"] == "Update"
}

/// A workload's `rollingUpdate` is a default that nobody manages, and it must go when the strategy's type changes.
fn unused_rolling_update(live: &Value, configuration: &Value) -> Object {
    let mut fields = json!({});
    for strategy in ["strategy", "updateStrategy"] {
        let settings = ["spec", strategy, "rollingUpdate"];
        if Identity::of(live).group == "apps"
            && matches!(configuration.str_at(&["spec", strategy, "type"]), "Recreate" | "OnDelete")
            && configuration.at(&settings).is_none()
            && live.at(&settings).is_some()
        {
            fields.set_at(&["f:spec", &format!("f:{strategy}"), "f:rollingUpdate"], json!({}));
        }
    }
    std::mem::take(fields.make_object())
}

/// `managedFields` lists a Pod's empty `resources` and `securityContext` under its creator, even if the file never
/// named them. Admission may have filled them in since, and a server refuses to remove that, so they are not adopted.
fn forget_empty_structs(fields: &mut Object) {
    fields.retain(|step, below| {
        !(matches!(step.as_str(), "f:resources" | "f:securityContext") && *below == json!({}))
    });
    fields.values_mut().filter_map(Value::as_object_mut).for_each(forget_empty_structs);
}

/// Adds one set of fields to another.
///
/// In `fieldsV1`, a node without children is a member of the set, and one with children says so by the key `.`.
fn unite(fields: &mut Object, more: &Object) {
    for (step, theirs) in more {
        match (fields.get_mut(step), theirs) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => {
                if ours.is_empty() != theirs.is_empty() {
                    ours.insert(".".into(), json!({}));
                }
                unite(ours, theirs);
            }
            _ => {
                fields.insert(step.clone(), theirs.clone());
            }
        }
    }
}
