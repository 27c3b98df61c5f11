//! The compiled schema that custom and built-in kinds share, and the walks over it.

mod defaults;
pub(crate) mod effort;
mod embedded;
pub mod format;
mod lists;
mod number;
pub mod pattern;
pub(crate) mod props;
mod prune;
pub(crate) mod ratchet;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use self::pattern::Pattern;
use self::props::Props;
use crate::field::Path;

/// One node of a structural schema.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// `None` where the node is int-or-string or keeps unknown fields of any type.
    pub ty: Option<Type>,
    /// Whether null is a value here, not an absence.
    pub nullable: bool,
    /// `x-kubernetes-int-or-string`
    pub int_or_string: bool,
    /// `x-kubernetes-preserve-unknown-fields`
    pub preserve_unknown_fields: bool,
    /// `x-kubernetes-embedded-resource`
    pub embedded_resource: bool,
    /// What a missing field becomes.
    pub default: Option<Value>,
    /// An object's named fields.
    pub properties: BTreeMap<String, Arc<Schema>>,
    /// An object's other fields.
    pub additional_properties: Additional,
    /// A list's items.
    pub items: Option<Arc<Schema>>,
    /// `x-kubernetes-list-type`, with its keys.
    pub list_type: ListType,
    /// Whether `x-kubernetes-map-type` is `atomic`.
    pub atomic_map: bool,
    /// How a strategic merge patch treats this field. Only built-in kinds set it.
    pub patch_strategy: PatchStrategy,
    /// What the value must satisfy.
    pub checks: Checks,
    /// `x-kubernetes-validations`
    pub rules: Vec<Rule>,
}

/// A JSON type, with integers told from other numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "JSON's own types")]
pub enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

impl Type {
    /// The type that a schema's `type` names.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Object, Self::Array, Self::String, Self::Integer, Self::Number, Self::Boolean];
        all.into_iter().find(|ty| ty.name() == name)
    }

    /// The type of a value; null has none.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_i64() => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        })
    }

    /// Its name in a schema.
    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
        }
    }
}

/// `additionalProperties`.
#[derive(Clone, Debug, Default)]
pub enum Additional {
    /// Not given.
    #[default]
    Unset,
    /// Given as a boolean.
    Allowed(bool),
    /// The object is a map of these.
    Schema(Arc<Schema>),
}

/// What identifies a list's items.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    /// Nothing: the list is one value.
    #[default]
    Atomic,
    /// Their values.
    Set,
    /// These fields.
    Map(Vec<String>),
}

/// `x-kubernetes-patch-strategy` and `x-kubernetes-patch-merge-key`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PatchStrategy {
    /// A list is merged, not replaced.
    pub merge: bool,
    /// The field that pairs a merged list's items; scalars have none.
    pub merge_key: Option<String>,
    /// An object is replaced, not merged.
    pub replace: bool,
    /// A client that changes the object lists the fields to keep, because they exclude each other.
    pub retain_keys: bool,
}

/// The keywords that restrict a value without shaping it.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    /// A `type` that is not one of JSON's, so that no value has it. Only a definition that is refused has one.
    pub unknown_type: Option<String>,
    /// `format`
    pub format: Option<String>,
    /// `required`
    pub required: Vec<String>,
    /// `enum`
    pub allowed: Vec<Value>,
    /// `maxLength`
    pub max_length: Option<i64>,
    /// `maxItems`
    pub max_items: Option<i64>,
    /// `maxProperties`
    pub max_properties: Option<i64>,
    /// What enforces `format`, where Kubernetes knows it.
    pub format_check: Option<format::Check>,
    /// `pattern`
    pub pattern: Option<Box<Pattern>>,
    /// `minLength`
    pub min_length: Option<i64>,
    /// `minItems`
    pub min_items: Option<i64>,
    /// `minProperties`
    pub min_properties: Option<i64>,
    /// `maximum`
    pub maximum: Option<Bound>,
    /// `minimum`
    pub minimum: Option<Bound>,
    /// `multipleOf`
    pub multiple_of: Option<f64>,
    /// `allOf`
    pub all_of: Vec<Schema>,
    /// `anyOf`
    pub any_of: Vec<Schema>,
    /// `oneOf`
    pub one_of: Vec<Schema>,
    /// `not`
    pub not: Option<Box<Schema>>,
}

/// One end of a number's range.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// Where the range ends.
    pub limit: f64,
    /// Whether the limit itself is outside it.
    pub exclusive: bool,
}

/// A CEL rule as its author wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    /// The expression that must hold.
    pub rule: String,
    /// The message for an object that breaks the rule.
    pub message: String,
    /// An expression whose value replaces `message`.
    pub message_expression: String,
    /// The reason to report.
    pub reason: Option<String>,
    /// The field to blame, relative to the rule's node.
    pub field_path: String,
    /// Whether the rule also runs when there is no old value.
    pub optional_old_self: Option<bool>,
}

impl Schema {
    /// Compiles an `openAPIV3Schema`. It fails only where a keyword has the wrong JSON type.
    pub fn parse(open_api: &Value) -> Result<Self, String> {
        Props::deserialize(open_api).map(|props| props.compile()).map_err(|error| error.to_string())
    }

    /// The schema of an object's field, named or not.
    pub fn field(&self, name: &str) -> Option<&Arc<Schema>> {
        self.properties.get(name).or(self.entry())
    }

    /// The schema of a map's values.
    fn entry(&self) -> Option<&Arc<Schema>> {
        match &self.additional_properties {
            Additional::Schema(entry) => Some(entry),
            Additional::Unset | Additional::Allowed(_) => None,
        }
    }

    /// Whether this node or any below it passes a test.
    pub(crate) fn any(&self, test: fn(&Schema) -> bool) -> bool {
        test(self)
            || self.properties.values().any(|field| field.any(test))
            || self.entry().is_some_and(|entry| entry.any(test))
            || self.items.as_ref().is_some_and(|item| item.any(test))
    }

    /// `parent.name` for a named field and `parent[name]` for a map's entry.
    fn field_path<'a>(&self, parent: &'a Path<'a>, name: &'a str) -> Path<'a> {
        if self.entry().is_some() { parent.key(name) } else { parent.field(name) }
    }

    /// Visits every list and object in `value` that the schema describes, parents first.
    fn walk(&self, value: &Value, path: &Path, visit: &mut impl FnMut(&Schema, &Value, &Path)) {
        match (value, &self.items) {
            (Value::Object(object), _) => {
                visit(self, value, path);
                for (name, value) in object.iter().filter(|(_, value)| value.is_object() || value.is_array())
                {
                    if let Some(field) = self.field(name) {
                        field.walk(value, &self.field_path(path, name), visit);
                    }
                }
            }
            (Value::Array(items), Some(schema)) => {
                visit(self, value, path);
                for (index, item) in items.iter().enumerate() {
                    schema.walk(item, &path.index(index), visit);
                }
            }
            _ => {}
        }
    }
}

/// Whether every object has this field, whatever its schema says.
pub(crate) fn is_resource_field(name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata")
}
