//! Removing what an API server adds to a stored object, so that the object can be written again or compared.

use crate::definition::CLEANUP_FINALIZER;
use crate::json::{self, ValueExt};
use crate::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use serde_json::Value;

use super::{Identity, OWNERS, STATUS, UNFINISHED};

/// The fields of `metadata` that only an API server writes.
const SET_BY_SERVERS: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// What a cluster fills in on some built-in kinds, and then refuses to have removed.
const FILLED_IN: [(&str, &str, &[&str]); 8] = [
    ("batch", "Job", &["spec", "selector"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "batch.kubernetes.io/job-name"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "controller-uid"]),
    ("batch", "Job", &["spec", "template", "metadata", "labels", "job-name"]),
    ("", "PersistentVolumeClaim", &["spec", "storageClassName"]),
    ("", "PersistentVolumeClaim", &["spec", "volumeName"]),
    ("", "Pod", &["spec", "ephemeralContainers"]),
];

/// A stored object in the form that can be created anew, in this cluster or another.
pub fn portable(stored: &Value) -> Value {
    let mut object = without_server_fields(stored);
    // A server makes a Job's selector and labels from its uid, and the new Job will have another uid.
    if Identity::of(stored).is("batch", "Job") && stored["spec"]["manualSelector"] != true {
        object.remove_at(&["spec", "selector"]);
        for label in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
            object.remove_at(&["metadata", "labels", label]);
            object.remove_at(&["spec", "template", "metadata", "labels", label]);
        }
    }
    // A server works out a Pod's priority itself, and takes debugging containers only for a Pod that exists.
    if Identity::of(stored).is("", "Pod") {
        for field in ["priority", "preemptionPolicy", "ephemeralContainers"] {
            object.remove_at(&["spec", field]);
        }
    }
    object
}

/// A stored object in the form that can be written over a later version of itself.
pub fn without_server_fields(stored: &Value) -> Value {
    let mut object = stored.clone();
    // These finalizers were added by the deletion, not by the object's author.
    if stored.is_terminating() {
        for finalizer in [CLEANUP_FINALIZER, FOREGROUND_FINALIZER, ORPHAN_FINALIZER] {
            meta::set_finalizer(&mut object, finalizer, false);
        }
    }
    for field in SET_BY_SERVERS {
        object.remove_at(&["metadata", field]);
    }
    // If the mark was the only annotation, the empty map goes with it.
    if object.remove_at(UNFINISHED).is_some() {
        object["metadata"]
            .make_object()
            .retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    }
    // The server alone writes the status of these two kinds.
    if Identity::of(stored).is_definition_or_namespace() {
        object.remove_at(STATUS);
    }
    object
}

/// Removes a Service's address, which comes from its cluster's own range. A headless Service stays headless.
pub fn drop_address(object: &mut Value) {
    if Identity::of(object).is("", "Service") && object["spec"]["clusterIP"] != "None" {
        object.remove_at(&["spec", "clusterIP"]);
        object.remove_at(&["spec", "clusterIPs"]);
    }
}

/// A stored object in the form for comparing. It is [`portable`], and also lacks a Service's address, the uids of
/// its owners and the `ignored` fields.
pub fn comparable(stored: &Value, ignored: &[&[&str]]) -> Value {
    let mut object = portable(stored);
    drop_address(&mut object);
    if let Some(Value::Array(owners)) = object.at_mut(OWNERS) {
        for owner in owners {
            owner.remove_at(&["uid"]);
        }
    }
    for path in ignored {
        object.remove_at(path);
    }
    object
}

/// Gives a replacement of `live` the values that its cluster filled in, where it has none of its own.
pub fn keep_filled_in(live: &Value, replacement: &mut Value) {
    let identity = Identity::of(live);
    for (group, kind, path) in FILLED_IN {
        if identity.is(group, kind) && replacement.at(path).is_none() {
            replacement.put_at(path, live.at(path));
        }
    }
}

/// Whether two versions of an object say the same. A new `resourceVersion` or field manager alone is no change.
pub fn is_unchanged(old: &Value, new: &Value) -> bool {
    const BOOKKEEPING: &[&str] = &["managedFields", "resourceVersion"];
    json::equal_except(&["metadata"], old, new)
        && json::equal_except(BOOKKEEPING, &old["metadata"], &new["metadata"])
}

/// Whether two versions of an object differ in nothing but the status and what changes along with it.
pub fn differ_only_in_status(old: &Value, new: &Value) -> bool {
    // The generation changes with the status if the kind has no `status` subresource.
    const BOOKKEEPING: &[&str] = &["generation", "managedFields", "resourceVersion"];
    json::equal_except(&["metadata", "status"], old, new)
        && json::equal_except(BOOKKEEPING, &old["metadata"], &new["metadata"])
}
