//! The group, kind, namespace and name that tell one object from another.

use std::fmt::{self, Display};

use crate::definition::legacy;
use crate::json::ValueExt;
use crate::names::split_api_version;
use crate::resource::ResourceInfo;
use serde_json::Value;

const DEFINITIONS_GROUP: &str = "apiextensions.k8s.io";

/// The API groups of Kubernetes itself that end in `.k8s.io`, without that ending.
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
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind, such as `Widget`.
    pub kind: String,
    /// The namespace, which is empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl Identity {
    /// The identity of an object, whether it is stored or comes from a file.
    pub fn of(object: &Value) -> Self {
        // BCS writes a definition's `apiVersion` as `v4`, which names no group.
        let group = if legacy::is_definition(object) { DEFINITIONS_GROUP } else { group_of(object) };
        Self {
            group: group.into(),
            kind: object.str_at(&["kind"]).into(),
            namespace: object.namespace().into(),
            name: object.name().into(),
        }
    }

    /// The object of this kind that has this name, in no namespace.
    pub fn named(kind: &ResourceInfo, name: &str) -> Self {
        Self {
            group: kind.group.clone(),
            kind: kind.names.kind.clone(),
            namespace: String::new(),
            name: name.into(),
        }
    }

    /// The identity of an object that an answer names by its `apiVersion`, and not by its group.
    pub(crate) fn versioned(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: split_api_version(api_version).0.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The owner that a reference names, without a namespace: a reference does not say whether its owner has one.
    pub fn of_owner(reference: &Value) -> Self {
        Self {
            group: group_of(reference).into(),
            kind: reference.str_at(&["kind"]).into(),
            namespace: String::new(),
            name: reference.str_at(&["name"]).into(),
        }
    }

    /// The same name in another namespace.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// The same name in no namespace.
    pub fn without_namespace(self) -> Self {
        Self { namespace: String::new(), ..self }
    }

    /// Whether the object is of this kind, at any version.
    pub fn is_of(&self, kind: &ResourceInfo) -> bool {
        self.is(&kind.group, &kind.names.kind)
    }

    /// Whether the object has this group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether the object is a CustomResourceDefinition.
    pub fn is_definition(&self) -> bool {
        self.is(DEFINITIONS_GROUP, "CustomResourceDefinition")
    }

    /// Whether the object is a Namespace.
    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    /// Whether the object is a Secret.
    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether its group is one of Kubernetes' own. The ending `.k8s.io` does not tell, since some
    /// custom groups have it too.
    pub fn is_built_in(&self) -> bool {
        match self.group.strip_suffix(".k8s.io") {
            Some(name) => BUILT_IN_GROUPS.contains(&name),
            None => !self.group.contains('.'),
        }
    }

    /// These two kinds hold other objects. They must exist before those, and deleting one deletes what it holds.
    pub fn is_definition_or_namespace(&self) -> bool {
        self.is_definition() || self.is_namespace()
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

/// The group in the `apiVersion` of an object or of an owner reference.
pub fn group_of(typed: &Value) -> &str {
    split_api_version(typed.str_at(&["apiVersion"])).0
}

/// An object's kind and name as kubectl writes them, such as `widget.example.com/small`.
pub fn title(object: &Value) -> String {
    Identity::of(object).without_namespace().to_string()
}
