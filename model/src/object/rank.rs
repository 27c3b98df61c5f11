//! The order in which stored objects are created again.

use super::Identity;

/// When an object is written, as far as its owners allow. The lowest rank comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Other objects need it in order to exist.
    DefinitionOrNamespace,
    /// Pods are refused without it, or a controller would make another in its place.
    Prerequisite,
    /// Any other object.
    Other,
    /// It would judge or change the other objects, and its webhook may not be running yet.
    Policy,
}

impl Rank {
    /// The rank of an object's kind.
    pub fn of(identity: &Identity) -> Self {
        if identity.is_definition_or_namespace() {
            return Self::DefinitionOrNamespace;
        }
        match (identity.group.as_str(), identity.kind.as_str()) {
            ("", "ServiceAccount" | "PersistentVolume" | "PersistentVolumeClaim")
            | ("node.k8s.io" | "scheduling.k8s.io" | "storage.k8s.io", _) => Self::Prerequisite,
            ("", "LimitRange" | "ResourceQuota")
            | ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Policy,
            _ => Self::Other,
        }
    }
}
