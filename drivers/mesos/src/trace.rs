//! Traces: what the history keeps of a change to an object whose versions it does not keep, such as a Secret.
//!
//! A trace says that the object was written, and nothing of its content. The feed shows it, and a revert learns from it
//! that it cannot be whole. Its key and its body are part of the storage format.

use bcs_model::gateway::Operation;
use bcs_model::status::Status;
use bcs_store::{Transaction, Version};
use serde::{Deserialize, Serialize};

use crate::failure;
use crate::key::Key;

/// With no leading slash, a trace's key is no object's.
const PREFIX: &str = "trace:";
const FULLY_RECORDED_PREFIX: &str = "fully-recorded:";

/// The body of a trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    /// The object's apiVersion.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// What the write did.
    pub operation: Operation,
    /// The object's uid.
    pub uid: String,
    /// The version that a recorded cluster gave it. In a Mesos-style cluster, that is just below the trace's revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<u64>,
}

impl Trace {
    pub(crate) fn write(&self, transaction: &mut Transaction, object_key: &str) -> Result<(), Status> {
        transaction.trace(&key_of(object_key), serde_json::to_vec(self).map_err(failure::internal)?.into());
        Ok(())
    }

    /// Whether a version is a trace, and not an object.
    pub fn is(version: &Version) -> bool {
        version.key.starts_with(PREFIX)
    }
}

/// The key of the traces of the object that has this key.
pub(crate) fn key_of(object_key: &str) -> String {
    [PREFIX, object_key].concat()
}

/// The key of a record's row which says that the namespace with this uid held only recorded objects when it was deleted.
pub(crate) fn fully_recorded_key(namespace_uid: &str) -> String {
    [FULLY_RECORDED_PREFIX, namespace_uid].concat()
}

/// The object that a version holds or traces. The log also has rows that are about no object.
pub fn subject_of(version: &Version) -> Option<Key<'_>> {
    Key::parse(version.key.strip_prefix(PREFIX).unwrap_or(&version.key))
}
