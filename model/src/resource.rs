//! One served version of one kind: all that the request pipeline knows about it.

use std::fmt::Debug;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::field::FieldError;
use crate::names::{self, NameRule};
use crate::schema::Schema;
use crate::status::Qualified;
pub use crate::subresource::Part;
use crate::subresource::{SCALE, STATUS, Subresource};

/// A kind at one version, compiled once and never changed.
#[derive(Debug)]
pub struct Resource {
    /// What discovery says about it.
    pub info: ResourceInfo,
    /// Its shape, which field ownership and strategic merge follow.
    pub schema: Arc<Schema>,
    /// What it does differently from other kinds.
    pub strategy: Box<dyn Strategy>,
}

/// What discovery says about a resource. Building it compiles no schema.
#[derive(Clone, Debug, Default)]
pub struct ResourceInfo {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The version, such as `v1`.
    pub version: String,
    /// Its kind, its plural and their aliases.
    pub names: Names,
    /// Whether it is served without a definition.
    pub built_in: bool,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether it has the `status` subresource.
    pub has_status: bool,
    /// Where its `scale` subresource reads and writes, if it has one.
    pub scale: Option<ScalePaths>,
    /// Its subresources besides `status` and `scale`. Only built-in kinds have any.
    pub other_subresources: &'static [Subresource],
    /// What a field selector may name besides `metadata.name` and `metadata.namespace`.
    pub selectable_fields: Vec<String>,
    /// Sent as a `Warning` on every request to a deprecated version.
    pub deprecation: Option<String>,
}

/// A kind's names, as `spec.names` of a definition gives them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Names {
    /// The name in URLs, such as `deployments`.
    pub plural: String,
    /// An alias that kubectl accepts, such as `deployment`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub singular: String,
    /// Shorter aliases, such as `deploy`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub short_names: Vec<String>,
    /// The `kind` of its objects, such as `Deployment`.
    pub kind: String,
    /// The `kind` of its lists, such as `DeploymentList`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub list_kind: String,
    /// Groups such as `all` that `kubectl get` accepts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
}

/// Where the `scale` subresource reads and writes, as paths such as `.spec.replicas`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScalePaths {
    /// The path of the wanted replica count.
    pub spec_replicas_path: String,
    /// The path of the observed replica count.
    pub status_replicas_path: String,
    /// The path of the replicas' selector, which is text in a custom kind and a `LabelSelector` in a built-in one.
    pub label_selector_path: Option<String>,
}

impl ResourceInfo {
    /// `group/version`, or the version alone in the core group.
    pub fn api_version(&self) -> String {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// All its subresources, in the order in which Kubernetes' discovery lists them.
    pub fn subresources(&self) -> Vec<&'static Subresource> {
        let mut all: Vec<_> = self.other_subresources.iter().collect();
        if self.has_status {
            all.push(&STATUS);
        }
        if self.scale.is_some() {
            all.push(&SCALE);
        }
        if self.built_in {
            all.sort_by_key(|subresource| subresource.name);
        }
        all
    }

    /// The plural with its group.
    pub fn plural(&self) -> Qualified<'_> {
        Qualified { group: &self.group, name: &self.names.plural }
    }

    /// The kind with its group.
    pub fn kind(&self) -> Qualified<'_> {
        Qualified { group: &self.group, name: &self.names.kind }
    }
}

/// The circumstances of a create or update.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    /// The stored object at this version; `None` on a create.
    pub old: Option<&'a Value>,
    /// The object itself, or the subresource that the URL names.
    pub part: Part,
    /// When the request arrived.
    pub now: Timestamp,
}

/// A column of `kubectl get`, as a `Table` declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Column {
    /// The heading.
    pub name: String,
    /// `string`, `integer`, `number`, `boolean` or `date`.
    #[serde(rename = "type")]
    pub ty: String,
    /// A hint at how to show the value, such as `name`.
    pub format: String,
    /// A sentence that explains the column.
    pub description: String,
    /// Above zero, the column shows only with `-o wide`.
    pub priority: i32,
}

/// Fields of an object, each as the keys that lead to it.
pub type FieldPaths = &'static [&'static [&'static str]];

/// What differs between kinds. A write calls `normalise`, `prepare` and `validate` in that order.
///
/// The pipeline owns the root's `apiVersion`, `kind` and `metadata`, apart from `metadata.generation`.
pub trait Strategy: Debug + Send + Sync {
    /// Drops unknown fields and fills in defaults, on writes and on reads of older objects. Returns the
    /// dropped fields' paths, or why the value cannot be read as this kind at all.
    fn normalise(&self, object: &mut Value) -> Result<Vec<String>, String>;

    /// Does what `normalise` does for a stored object, which must stay readable whatever has become of its schema.
    fn normalise_stored(&self, object: &mut Value) -> Result<(), String> {
        self.normalise(object).map(drop)
    }

    /// Whether `normalise` refuses a value of the wrong type, or leaves it to validation.
    fn enforces_types(&self) -> bool {
        true
    }

    /// The paths of an applied object's unknown fields where the kind's schema does not reach.
    fn unknown_below_schema(&self, _applied: &Value) -> Vec<String> {
        Vec::new()
    }

    /// Takes the place of `normalise` for the result of an apply, which is normalised once it is valid.
    fn default_applied(&self, object: &mut Value) -> Result<(), String> {
        self.normalise(object).map(drop)
    }

    /// The part of `prepare` that Kubernetes does before it asks mutating webhooks. Repeating it changes nothing.
    fn preset(&self, _object: &mut Value, _write: &Write) {}

    /// Sets what the server owns, `metadata.generation` included, and restores what this part of the
    /// object may not change.
    fn prepare(&self, object: &mut Value, write: &Write);

    /// Every reason to refuse the object.
    fn validate(&self, object: &Value, write: &Write) -> Vec<FieldError>;

    /// Does what `validate` does, and adds to `ratcheted` the errors that are let through because the write did
    /// not cause them. Send those as `Warning` headers whether or not the write succeeds.
    fn validate_ratcheting(
        &self,
        object: &Value,
        write: &Write,
        _ratcheted: &mut Vec<String>,
    ) -> Vec<FieldError> {
        self.validate(object, write)
    }

    /// Gives an accepted object the defaults that `prepare` took away, so that it is stored as it is read.
    fn complete(&self, _object: &mut Value) {}

    /// Advice on a valid object, to be sent as `Warning` headers.
    fn warnings(&self, _object: &Value, _write: &Write) -> Vec<String> {
        Vec::new()
    }

    /// What an object holds before anything is set, such as a built-in kind's empty structs. Its creator does
    /// not own these.
    fn blank(&self) -> &Value {
        &Value::Null
    }

    /// The fields that `prepare` restores on a write to `/status`. Such a write neither owns them nor
    /// conflicts over them.
    fn reset_by_status(&self) -> FieldPaths {
        &[&["spec"]]
    }

    /// The form of `metadata.name`.
    fn name_rule(&self) -> NameRule {
        names::dns_subdomain
    }

    /// The columns of `kubectl get`, the name included.
    fn columns(&self) -> &[Column];

    /// One value for each column.
    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value>;

    /// The fields that `cells` reads, each as the keys that lead to it. With `None` it may read any but `managedFields`.
    fn cell_sources(&self) -> Option<Vec<Vec<&str>>> {
        None
    }

    /// Whether checking or printing even a small object may take long.
    fn is_costly(&self) -> bool {
        false
    }

    /// Whether its schema is of a shape that lets `passes_quick_check` give up in time.
    fn has_quick_check(&self) -> bool {
        false
    }

    /// Whether about a millisecond's work shows that `validate_ratcheting` would find nothing. If not, ask that.
    fn passes_quick_check(&self, _object: &Value, _write: &Write) -> bool {
        false
    }

    /// The dotted paths that `selectable_value` reads, besides that of the field that it is asked for.
    fn selectable_sources(&self) -> &'static [&'static str] {
        &[]
    }

    /// The text that a field selector compares for one of [`ResourceInfo::selectable_fields`].
    fn selectable_value(&self, object: &Value, field: &str) -> String {
        match field.split('.').try_fold(object, |value, key| value.get(key)) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        }
    }
}
