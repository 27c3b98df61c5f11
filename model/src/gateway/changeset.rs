//! Changesets: several writes under one id, and what became of each.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::object::Identity;
use crate::status::{Cause, Status};

/// The most items in one changeset.
pub const MAX_CHANGESET_ITEMS: usize = 10_000;
/// The largest body of a request with a changeset.
pub const MAX_CHANGESET_BYTES: usize = 32 << 20;
/// The longest message of a changeset.
const MAX_MESSAGE_BYTES: usize = 500;

/// The request header with a text of the caller's choice. Their writes with the same one form one changeset.
pub const CHANGESET_KEY_HEADER: &str = "bcs-changeset-key";
/// The request header with that changeset's message, percent-encoded.
pub const CHANGESET_MESSAGE_HEADER: &str = "bcs-changeset-message";
/// The response header with the changeset's id.
pub const CHANGESET_HEADER: &str = "bcs-changeset";

/// Names a changeset. It is written as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ToSchema)]
#[schema(value_type = String, example = "3f9a2c1b7d4e8f60")]
pub struct ChangesetId(pub u64);

/// What the history notes with each write of a changeset.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangesetLabel {
    /// The changeset.
    pub id: ChangesetId,
    /// Why it was made, or nothing.
    pub message: String,
}

/// Writes that are to be made together.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Changeset {
    /// Why, in one line of up to 500 bytes.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The writes, in order. Each sees those before it.
    pub items: Vec<ChangesetItem>,
}

/// One write of a changeset.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChangesetItem {
    /// What to do.
    pub operation: ItemOperation,
    /// The object, which names itself. A reference to an owner may leave out the uid.
    #[schema(value_type = Object)]
    pub object: Box<RawValue>,
    /// Lets an apply take over the fields of other managers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    /// Lets a delete pass if there is no such object or kind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub if_exists: bool,
}

/// What an item does with its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ItemOperation {
    /// A POST.
    Create,
    /// A server-side apply.
    Apply,
    /// A PUT.
    Update,
    /// A merge patch.
    Patch,
    /// A DELETE. A uid or a resourceVersion in the object is a precondition.
    Delete,
}

/// What a changeset, a revert or a rollback did, or in a dry run would do.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, tag = "kind", rename_all = "camelCase")]
pub struct ChangesetResult {
    /// The id under which the history has it. A dry run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changeset: Option<ChangesetId>,
    /// Whether the writes commit as one. If not, others can see the cluster with only some of them.
    pub atomic: bool,
    /// For a changeset, one for each of its items, in their order.
    pub items: Vec<ItemResult>,
    /// The namespaces that were missing, and were created for the objects in them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub created_namespaces: Vec<String>,
    /// The revision that a rollback went back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// What `partial=true` left out, each with the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What else the caller should know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What became of one object.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ItemResult {
    /// The object's apiVersion.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name, also if that was generated.
    pub name: String,
    /// What the write came to.
    pub outcome: ItemOutcome,
    /// The version that the object has once the changeset is committed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// The object before the write, if the caller may read it. Only with `dryRun` or `includeObjects`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub before: Option<Box<RawValue>>,
    /// The object after the write. Only with `dryRun` or `includeObjects`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub after: Option<Box<RawValue>>,
    /// The conflicts with other field managers that `force` overrode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<Cause>,
    /// The write's warnings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why it was refused, as a Status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Status>)]
    pub error: Option<Value>,
}

/// What a write came to. If any item is refused, the others say what they would have come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ItemOutcome {
    /// The object is new.
    Created,
    /// It changed.
    Updated,
    /// It already was as the item says.
    Unchanged,
    /// It is gone.
    Deleted,
    /// Its deletion has begun, and waits for finalizers, its contents or a grace period.
    Terminating,
    /// It was not there to be deleted.
    Absent,
    /// The item was not checked, because it needs another that is refused or not written yet.
    #[default]
    Unchecked,
    /// The item is refused, and `error` says why.
    Refused,
}

impl ItemResult {
    /// The object that it is about.
    pub fn identity(&self) -> Identity {
        Identity::versioned(&self.api_version, &self.kind, &self.namespace, &self.name)
    }

    /// Why it was refused, if it was.
    pub fn refusal(&self) -> Option<Status> {
        Status::deserialize(self.error.as_ref()?).ok()
    }
}

/// Refuses a message that is not one short line.
pub fn check_message(message: &str) -> Result<(), Status> {
    if message.len() > MAX_MESSAGE_BYTES || message.contains(char::is_control) {
        let why = format!(
            "a changeset's message must be one line of at most {MAX_MESSAGE_BYTES} bytes, without control characters"
        );
        return Err(Status::bad_request(why));
    }
    Ok(())
}

impl Display for ChangesetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for ChangesetId {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        match u64::from_str_radix(text, 16) {
            Ok(id) if text.len() == 16 && !text.starts_with('+') => Ok(Self(id)),
            _ => Err(Status::bad_request(format!(
                "{text:?} is not a changeset's id, which has 16 hexadecimal digits; `bcs-client changes` lists them"
            ))),
        }
    }
}

impl Serialize for ChangesetId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ChangesetId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
