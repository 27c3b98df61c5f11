//! What an object is apart from the cluster and the moment that it is stored in.

use std::fmt::{self, Display};

use bcs_model::definition::CLEANUP_FINALIZER;
use bcs_model::json::ValueExt;
use bcs_model::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use serde_json::Value;

pub(crate) const FINALIZERS: &[&str] = &["metadata", "finalizers"];
pub(crate) const OWNERS: &[&str] = &["metadata", "ownerReferences"];
pub(crate) const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
pub(crate) const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];
pub(crate) const STATUS: &[&str] = &["status"];
/// What controllers put on an object, beside what its author says.
pub(crate) const SET_BY_CONTROLLERS: &[&[&str]] = &[FINALIZERS, OWNERS, STATUS];
/// On an object that a copy or a rollback has written, and has yet to give its owners or field managers.
pub(crate) const UNFINISHED: &[&str] = &["metadata", "annotations", "gateway.bcs.io/unfinished"];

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

/// Each is followed by `.k8s.io`.
const BUILT_IN_GROUPS: [&str; 15] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// Names the same object in any cluster, at any version. It displays as `widget.example.com/small in shop`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    /// Empty for the core group.
    pub group: String,
    /// Such as `Widget`.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Identity {
    /// An object's.
    pub fn of(object: &Value) -> Self {
        Self::new(object, object.namespace(), object.name())
    }

    /// What an owner reference would name in this namespace.
    pub(crate) fn of_owner(reference: &Value, namespace: &str) -> Self {
        Self::new(reference, namespace, reference.str_at(&["name"]))
    }

    fn new(typed: &Value, namespace: &str, name: &str) -> Self {
        let group = typed.str_at(&["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
        let kind = typed.str_at(&["kind"]);
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub(crate) fn is_definition(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether its group is one of Kubernetes' own. Some definitions end in `k8s.io` too, so they are listed.
    pub(crate) fn is_built_in(&self) -> bool {
        match self.group.strip_suffix(".k8s.io") {
            Some(name) => BUILT_IN_GROUPS.contains(&name),
            None => !self.group.contains('.'),
        }
    }

    /// Whether it is a definition or a namespace: other objects need those, and their status is the server's.
    pub(crate) fn is_home(&self) -> bool {
        self.is_definition() || self.is("", "Namespace")
    }
}

impl Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, kind, namespace, name } = self;
        let dot = if group.is_empty() { "" } else { "." };
        let within = if namespace.is_empty() { "" } else { " in " };
        write!(f, "{}{dot}{group}/{name}{within}{namespace}", kind.to_lowercase())
    }
}

/// The object without what servers set, as it can be written anywhere.
pub(crate) fn portable(stored: &Value) -> Value {
    let mut object = unstamped(stored);
    // A Job is given a selector, and labels to match, from its uid.
    if Identity::of(stored).is("batch", "Job") && stored["spec"]["manualSelector"] != true {
        object.remove_at(&["spec", "selector"]);
        for label in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
            object.remove_at(&["metadata", "labels", label]);
            object.remove_at(&["spec", "template", "metadata", "labels", label]);
        }
    }
    object
}

/// The object without what servers record about it, as it can be written over a later version of itself.
pub(crate) fn unstamped(stored: &Value) -> Value {
    let mut object = stored.clone();
    if stored.is_terminating() {
        for finalizer in [CLEANUP_FINALIZER, FOREGROUND_FINALIZER, ORPHAN_FINALIZER] {
            meta::set_finalizer(&mut object, finalizer, false);
        }
    }
    for field in SET_BY_SERVERS {
        object.remove_at(&["metadata", field]);
    }
    if object.remove_at(UNFINISHED).is_some() {
        object["metadata"]
            .make_object()
            .retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    }
    if Identity::of(stored).is_home() {
        object.remove_at(STATUS);
    }
    object
}

/// A Service's address comes from its cluster's own range.
pub(crate) fn drop_address(object: &mut Value) {
    if Identity::of(object).is("", "Service") && object["spec"]["clusterIP"] != "None" {
        object.remove_at(&["spec", "clusterIP"]);
        object.remove_at(&["spec", "clusterIPs"]);
    }
}

/// The same as [`portable`] for comparing, when owners are known by kind and name alone, less the fields in `ignored`.
pub(crate) fn comparable(stored: &Value, ignored: &[&[&str]]) -> Value {
    let mut object = portable(stored);
    drop_address(&mut object);
    for owner in object.at_mut(OWNERS).and_then(Value::as_array_mut).into_iter().flatten() {
        owner.remove_at(&["uid"]);
    }
    for path in ignored {
        object.remove_at(path);
    }
    object
}
