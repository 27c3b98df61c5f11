//! Derives a kind's CustomResourceDefinition from its Rust type.

use std::collections::HashMap;

use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Column, GROUP, Spec, VERSION};
use crate::json::ValueExt;

const AGE: Column = Column::date("Age", ".metadata.creationTimestamp");

/// The kind's `apiextensions.k8s.io/v1` definition.
pub fn definition<S: Spec>() -> Value {
    let mut columns = Vec::new();
    for column in S::COLUMNS.iter().chain([&AGE]) {
        let Column { heading, json_type, json_path, is_wide } = column;
        columns.push(json!({"name": heading, "type": json_type, "jsonPath": json_path, "priority": u8::from(*is_wide)}));
    }
    let subresources = if S::status_schema().is_some() { json!({"status": {}}) } else { json!({}) };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": S::RESOURCE.to_string()},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {"kind": S::KIND, "plural": S::RESOURCE.name, "singular": S::KIND.to_lowercase()},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": subresources,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema::<S>()},
            }],
        },
    })
}

/// The structural schema of a whole object of the kind.
pub fn schema<S: Spec>() -> Value {
    let mut spec = structural_schema::<S>();
    for field in S::ATOMIC_FIELDS {
        spec.set_at(&["properties", field, "x-kubernetes-map-type"], "atomic");
    }
    let description = spec.remove_at(&["description"]);
    let mut schema = json!({
        "type": "object",
        "description": description,
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
        },
    });
    schema.put_at(&["properties", "status"], S::status_schema().as_ref());
    schema
}

/// The structural schema of one type.
pub(super) fn structural_schema<T: ToSchema>() -> Value {
    let mut referenced = Vec::new();
    T::schemas(&mut referenced);
    let by_reference = referenced
        .into_iter()
        .map(|(name, schema)| (format!("#/components/schemas/{name}"), json!(schema)))
        .collect();
    structural(&json!(T::schema()), &by_reference)
}

/// Rewrites a schema that utoipa derived, which is OpenAPI 3.1, in the subset that a definition may use.
fn structural(derived: &Value, by_reference: &HashMap<String, Value>) -> Value {
    // A definition has no references, so another type's schema is copied in. utoipa spells an `Option` of another
    // type as one of null and a reference. Here the field is just not required.
    let alternative = derived.items_at(&["oneOf"]).iter().find(|alternative| alternative["type"] != "null");
    let has_alternative =
        |json_type: &str| derived.items_at(&["oneOf"]).iter().any(|one| one["type"] == json_type);
    let mut schema = match alternative.or(by_reference.get(derived.str_at(&["$ref"]))) {
        _ if has_alternative("integer") && has_alternative("string") => {
            json!({"x-kubernetes-int-or-string": true})
        }
        Some(other) => structural(other, by_reference),
        None => with_structural_parts(derived, by_reference),
    };
    // A field's own description wins over that of its type. The line breaks of a doc comment mean nothing.
    if let Some(description) = derived["description"].as_str() {
        schema.set_at(&["description"], description.replace('\n', " "));
    }
    schema
}

fn with_structural_parts(derived: &Value, by_reference: &HashMap<String, Value>) -> Value {
    let mut schema = derived.clone();
    // An `Option` of a plain type has a list of types, such as `["string", "null"]`.
    if let Some(json_type) = derived.items_at(&["type"]).iter().find(|json_type| *json_type != "null") {
        schema.set_at(&["type"], json_type.clone());
    }
    // This only says that a map's keys are strings.
    schema.remove_at(&["propertyNames"]);
    for keyword in ["items", "additionalProperties"] {
        if let Some(part) = schema.get_mut(keyword) {
            *part = structural(part, by_reference);
        }
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut() {
            *property = structural(property, by_reference);
        }
    }
    schema
}
