//! The answers of the `/history` routes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::ChangesetId;

/// Changes to objects of one cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind")]
pub struct History {
    /// The changes, oldest first.
    pub items: Vec<Version>,
    /// Whether a list of deleted objects leaves out older ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Whether versions from before the caller's right began are left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
    /// With `deletedWith` or `deletedAfter`, what to send as `continue` for the next page.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// One change to an object.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// The `resourceVersion` that the change gave the object.
    pub revision: u64,
    /// The user who made the change.
    pub user: String,
    /// When the change was made.
    pub time: Timestamp,
    /// The changeset that it is part of. An object that was there when the history began has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changeset: Option<ChangesetId>,
    /// That changeset's message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What the change did.
    pub operation: Operation,
    /// The object after the change; for a delete, as it last was. Of a Secret, only its name, uid and owners.
    #[schema(value_type = Object)]
    pub object: Value,
}

/// What a change did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// It made the object.
    Create,
    /// It changed the object, or began its deletion.
    Update,
    /// It removed the object.
    Delete,
}
