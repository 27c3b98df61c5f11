//! The fields of an object's `metadata` that concern its owners and its deletion.

use bcs_model::meta::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use bcs_model::names::split_api_version;
use bcs_store::Entry;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub uid: String,
    pub owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
}

impl Metadata {
    /// Reads these fields of a stored object, and skips over all others.
    pub(super) fn of(entry: &Entry) -> Self {
        #[derive(Default, Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        serde_json::from_slice::<Object>(&entry.body).unwrap_or_default().metadata
    }

    /// Whether the object's deletion has begun.
    pub(super) fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub(super) fn has_finalizer(&self, finalizer: &str) -> bool {
        self.finalizers.iter().any(|name| name == finalizer)
    }

    /// Whether the object is terminating and this finalizer keeps it from going.
    pub(super) fn is_held_by(&self, finalizer: &str) -> bool {
        self.is_terminating() && self.has_finalizer(finalizer)
    }

    /// Whether it is being deleted with the orphan policy.
    pub(super) fn is_orphaning(&self) -> bool {
        self.is_held_by(ORPHAN_FINALIZER)
    }

    /// Whether it is being deleted with the foreground policy.
    pub(super) fn is_deleting_in_foreground(&self) -> bool {
        self.is_held_by(FOREGROUND_FINALIZER)
    }
}

/// One item of `metadata.ownerReferences`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub block_owner_deletion: bool,
}

impl OwnerReference {
    /// The owner's API group, which is empty for the core group.
    pub(super) fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }
}
