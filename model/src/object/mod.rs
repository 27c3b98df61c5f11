//! What an object's JSON means, with no cluster to ask: which object it is, which of its fields users set, and
//! whether a cluster made it.

pub mod assigned;
pub mod carried_status;
pub mod completion;
pub mod field_managers;
mod identity;
pub mod portable;
mod rank;
pub mod system;
pub mod token_secret;

use serde_json::{Value, json};

pub use self::identity::{Identity, group_of, title};

pub use self::rank::Rank;

/// The path of the finalizers.
pub const FINALIZERS: &[&str] = &["metadata", "finalizers"];
/// The path of the references to owners.
pub const OWNERS: &[&str] = &["metadata", "ownerReferences"];
/// The path of the field managers.
pub const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
/// The path of the version.
pub const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];
/// The path of the status.
pub const STATUS: &[&str] = &["status"];
/// The fields that controllers usually write, and that an object's author usually leaves out.
pub const SET_BY_CONTROLLERS: &[&[&str]] = &[FINALIZERS, OWNERS, STATUS];
/// This annotation marks an object that a copy has created but not finished: it still lacks some owners
/// or its field managers, or is still kept from running. The next run finds it and finishes the job.
pub const UNFINISHED: &[&str] = &["metadata", "annotations", "gateway.bcs.io/unfinished"];

/// A Namespace with nothing but its name.
pub fn bare_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// Moves the list under `key` out of an object. A missing list counts as empty.
pub fn take_list(value: &mut Value, key: &str) -> Vec<Value> {
    value.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default()
}
