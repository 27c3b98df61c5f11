//! What the gateway's own kinds have in common.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{GROUP, VERSION};
use crate::field::{FieldError, Problem};
use crate::json::ValueExt;
use crate::names::NameRule;
use crate::resource::{Names, ResourceInfo};
use crate::status::Qualified;

const MAX_SUBJECT_BYTES: usize = 253;

/// The `spec` of one of the gateway's own kinds. The type's doc comment is the kind's description.
pub trait Spec: Serialize + DeserializeOwned + ToSchema {
    /// Such as `Grant`.
    const KIND: &'static str;
    /// The kind's group and plural.
    const RESOURCE: Qualified<'static>;
    /// What `kubectl get` prints between the name and the age.
    const COLUMNS: &'static [Column];
    /// The path of a field that no update may change.
    const IMMUTABLE: Option<&'static [&'static str]> = None;
    /// The fields of the spec that a server-side apply replaces whole, and does not merge.
    const ATOMIC_FIELDS: &'static [&'static str] = &[];

    /// Checks what the schema cannot express, for an object of this name. No error may quote a credential.
    fn validate(&self, name: &str) -> Vec<FieldError>;

    /// The schema of the kind's stored status, if it has one.
    fn status_schema() -> Option<Value> {
        None
    }

    /// What discovery says about the kind, for a client that need not ask.
    fn resource_info() -> ResourceInfo {
        let names = Names {
            plural: Self::RESOURCE.name.into(),
            singular: Self::KIND.to_lowercase(),
            kind: Self::KIND.into(),
            ..Names::default()
        };
        ResourceInfo { group: GROUP.into(), version: VERSION.into(), names, ..ResourceInfo::default() }
    }

    /// The URL path of the kind's collection.
    fn collection_path() -> String {
        format!("/apis/{GROUP}/{VERSION}/{}", Self::RESOURCE.name)
    }

    /// The URL path of the kind's object with this name.
    fn object_path(name: &str) -> String {
        format!("{}/{name}", Self::collection_path())
    }

    /// The body of a request that creates or replaces an object with this spec.
    fn manifest(&self, metadata: NewMetadata) -> Value {
        json!({"apiVersion": format!("{GROUP}/{VERSION}"), "kind": Self::KIND, "metadata": metadata, "spec": self})
    }
}

/// A column of a kind's table.
pub struct Column {
    pub(super) heading: &'static str,
    pub(super) json_type: &'static str,
    pub(super) json_path: &'static str,
    /// Whether only `-o wide` prints it.
    pub(super) is_wide: bool,
}

impl Column {
    pub(super) const fn string(heading: &'static str, json_path: &'static str) -> Self {
        Self { heading, json_type: "string", json_path, is_wide: false }
    }

    pub(super) const fn date(heading: &'static str, json_path: &'static str) -> Self {
        Self { json_type: "date", ..Self::string(heading, json_path) }
    }

    pub(super) const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }
}

/// A stored object of one of the gateway's own kinds.
#[derive(Clone, Debug, Deserialize)]
pub struct Object<S> {
    /// Which object it is.
    pub metadata: Metadata,
    /// What it says.
    pub spec: S,
}

/// The part of a stored object's `metadata` that the gateway and its client act on.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    /// Unique among the current objects of its kind.
    pub name: String,
    /// Tells the object from an earlier or later one of the same name.
    pub uid: Uuid,
    /// The answer to a dry run has none, and neither has an object that is read from a backup.
    pub resource_version: Option<String>,
    /// Counts the changes to the spec.
    #[serde(default)]
    pub generation: i64,
    /// When the object was created.
    pub creation_timestamp: Timestamp,
    /// What selectors match.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Notes that no selector matches.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

/// The `metadata` that a writer chooses, for [`Spec::manifest`].
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generate_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    labels: BTreeMap<String, String>,
}

impl NewMetadata {
    /// For a new object of this name.
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..Self::default() }
    }

    /// For a new object whose name the server makes from this prefix.
    pub fn generated(prefix: &str) -> Self {
        Self { generate_name: Some(prefix.to_owned()), ..Self::default() }
    }

    /// For a write that replaces this version of an object, and fails if there is a later one.
    pub fn replacing(stored: &Metadata) -> Self {
        Self { resource_version: stored.resource_version.clone(), ..Self::named(&stored.name) }
    }

    /// Gives the object these labels.
    pub fn with_labels(self, labels: BTreeMap<String, String>) -> Self {
        Self { labels, ..self }
    }
}

/// Checks a write beyond its schema, given the object that it replaces, if any.
pub fn check<S: Spec>(new: &Value, old: Option<&Value>) -> Vec<FieldError> {
    let mut errors = Vec::new();
    // Deleting one of these objects must take effect at once, and nothing else may delete it.
    for field in ["finalizers", "ownerReferences"] {
        if !new.items_at(&["metadata", field]).is_empty() {
            let path = format!("metadata.{field}");
            errors.push(FieldError::forbidden(path, "the gateway's own objects have none"));
        }
    }
    // The JSON is compared, so that the rule also protects a stored object that this version cannot read.
    if let Some(path) = S::IMMUTABLE
        && let Some(old) = old
        && old.at(path) != new.at(path)
    {
        errors.push(FieldError::new(Problem::Invalid, path.join("."), "field is immutable"));
    }
    // A spec that does not parse has failed its schema already, which says what is wrong with it.
    if let Ok(spec) = S::deserialize(&new["spec"]) {
        errors.extend(spec.validate(new.name()));
    }
    errors
}

/// Checks the name in a field of the spec.
pub(super) fn check_name(field: &str, name: &str, rule: NameRule) -> Vec<FieldError> {
    let path = format!("spec.{field}");
    rule(name).into_iter().map(|problem| FieldError::invalid(&path, name, problem)).collect()
}

/// Checks each of the names in a list of the spec.
pub(super) fn check_names(field: &str, names: &[String], rule: NameRule) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (index, name) in names.iter().enumerate() {
        errors.extend(check_name(&format!("{field}[{index}]"), name, rule));
    }
    errors
}

/// The rule for a user's or a group's name, which must pass through an HTTP header unchanged.
pub(super) fn subject_name(name: &str) -> Vec<String> {
    let is_plain = name.trim() == name && !name.contains(char::is_control);
    if is_plain && (1..=MAX_SUBJECT_BYTES).contains(&name.len()) {
        return Vec::new();
    }
    vec![format!(
        "must be 1 to {MAX_SUBJECT_BYTES} bytes, with no control character and no space at either end"
    )]
}
