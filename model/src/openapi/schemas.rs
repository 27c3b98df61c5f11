//! The named schemas of a document.

use serde_json::{Value, json};

use super::{Dialect, built_in};
use crate::builtin::facts::Message;
use crate::json::{Object, ValueExt};
use crate::resource::ResourceInfo;

const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const LIST_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta";
pub(super) const SCALE: &str = "io.k8s.api.autoscaling.v1.Scale";
pub(super) const KIND: &str = "x-kubernetes-group-version-kind";

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// What Kubernetes calls the schema of this resource's kind or list kind. kubectl's messages show it.
pub(super) fn name(info: &ResourceInfo, kind: &str) -> String {
    if info.built_in {
        let package = info.group.split('.').next().filter(|label| !label.is_empty()).unwrap_or("core");
        return built_in::long_name(&format!("{package}.{}.{kind}", info.version));
    }
    format!("{}.{}.{kind}", info.group.rsplit('.').collect::<Vec<_>>().join("."), info.version)
}

pub(super) fn list_kind(info: &ResourceInfo) -> String {
    match info.names.list_kind.as_str() {
        "" => format!("{}List", info.names.kind),
        given => given.into(),
    }
}

pub(super) fn group_version_kind(info: &ResourceInfo, kind: &str) -> Value {
    json!({"group": info.group, "version": info.version, "kind": kind})
}

/// The schemas of a custom kind and of its list.
pub(super) fn of(info: &ResourceInfo, schema: Value, dialect: Dialect) -> [(String, Value); 2] {
    with_list(info, root(schema, dialect), dialect)
}

fn with_list(info: &ResourceInfo, mut object: Value, dialect: Dialect) -> [(String, Value); 2] {
    let kind = &info.names.kind;
    let list_kind = list_kind(info);
    object.set_at(&[KIND], json!([group_version_kind(info, kind)]));
    let mut list = json!({
        "type": "object",
        "required": ["items"],
        "properties": {"items": {"type": "array", "items": dialect.reference(&name(info, kind))}},
        KIND: [group_version_kind(info, &list_kind)],
    });
    add_resource_fields(&mut list, LIST_META, dialect);
    if !info.built_in && !info.selectable_fields.is_empty() {
        let fields: Value = info.selectable_fields.iter().map(|field| json!({"fieldPath": field})).collect();
        for schema in [&mut object, &mut list] {
            schema.set_at(&["x-kubernetes-selectable-fields"], fields.clone());
        }
    }
    [(name(info, kind), object), (name(info, &list_kind), list)]
}

/// The schemas of these built-in kinds, and those that any kind refers to.
pub(super) fn shared(kinds: &[ResourceInfo], has_scale: bool, dialect: Dialect) -> Object {
    let mut roots = Vec::from_iter(Message::named("meta.v1.ObjectMeta"));
    roots.extend(Message::named("autoscaling.v1.Scale").filter(|_| has_scale));
    roots.extend(
        kinds.iter().filter_map(|info| Message::of_kind(&info.group, &info.version, &info.names.kind)),
    );
    let mut schemas = built_in::schemas(roots, dialect);
    for info in kinds {
        let mut object = schemas.remove(&name(info, &info.names.kind)).unwrap_or_default();
        add_resource_fields(&mut object, OBJECT_META, dialect);
        schemas.extend(with_list(info, object, dialect));
    }

    let text = json!({"type": "string"});
    let count = json!({"type": "integer", "format": "int64"});
    let fields =
        json!({"continue": text, "remainingItemCount": count, "resourceVersion": text, "selfLink": text});
    schemas.insert(LIST_META.into(), json!({"type": "object", "properties": fields}));
    schemas
}

/// The published schema of a whole object.
fn root(mut schema: Value, dialect: Dialect) -> Value {
    if dialect == Dialect::V2 && schema[KEEPS_UNKNOWN] == true {
        // Once an object names any field, kubectl refuses the fields that it does not name.
        return json!({"type": "object"});
    }
    publish(&mut schema, dialect);
    add_resource_fields(&mut schema, OBJECT_META, dialect);
    schema
}

fn add_resource_fields(schema: &mut Value, metadata: &str, dialect: Dialect) {
    let mut metadata = match dialect {
        Dialect::V2 => dialect.reference(metadata),
        // Version 3 ignores whatever stands beside a reference.
        Dialect::V3 => json!({"allOf": [dialect.reference(metadata)]}),
    };
    metadata.set_at(&["description"], "The name, labels and other data that every object carries.");
    schema.set_at(&["properties", "metadata"], metadata);
    for (field, description) in [
        ("apiVersion", "The API group and version that this object follows."),
        ("kind", "What this object is."),
    ] {
        schema.set_at(&["properties", field], json!({"type": "string", "description": description}));
    }
}

/// Rewrites a schema and all below it as clients of this dialect need them.
fn publish(schema: &mut Value, dialect: Dialect) {
    let Some(node) = schema.as_object_mut() else { return };
    node.retain(|keyword, _| !matches!(keyword.as_str(), "example" | "externalDocs"));
    if dialect == Dialect::V2 {
        loosen(node);
    } else if is_set(node, "x-kubernetes-int-or-string") && !node.contains_key("allOf") {
        node.entry("anyOf").or_insert(json!([{"type": "integer"}, {"type": "string"}]));
    }
    for (keyword, value) in node.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                for field in fields.values_mut() {
                    publish(field, dialect);
                }
            }
            ("items" | "additionalProperties", child) => publish(child, dialect),
            _ => {}
        }
    }
    // An embedded resource must state its type. Version 2 cannot name those fields in an object that takes any.
    if is_set(node, "x-kubernetes-embedded-resource")
        && !(dialect == Dialect::V2 && is_set(node, KEEPS_UNKNOWN))
    {
        let mut required = schema.items_at(&["required"]).to_vec();
        for field in ["kind", "apiVersion"].map(Value::from) {
            if !required.contains(&field) {
                required.push(field);
            }
        }
        schema.set_at(&["required"], required);
        add_resource_fields(schema, OBJECT_META, dialect);
    }
}

fn is_set(node: &Object, keyword: &str) -> bool {
    node.get(keyword) == Some(&Value::Bool(true))
}

/// Drops what version 2 cannot say, so that kubectl never refuses what the server would accept.
fn loosen(node: &mut Object) {
    let is_open = is_set(node, "nullable") || is_set(node, KEEPS_UNKNOWN);
    let is_untyped = is_open || (node.get("type") == Some(&json!("array")) && !node.contains_key("items"));
    let is_nullable = |schema: Option<&Value>| schema.is_some_and(|schema| schema["nullable"] == true);
    // kubectl takes a null for a missing field, so a nullable field cannot be required.
    if let Some(Value::Array(mut required)) = node.remove("required") {
        let field = |name: &Value| node.get("properties")?.get(name.as_str()?);
        required.retain(|name| !is_nullable(field(name).or(node.get("additionalProperties"))));
        if !required.is_empty() {
            node.insert("required".into(), required.into());
        }
    }
    node.retain(|keyword, _| match keyword.as_str() {
        "allOf" | "anyOf" | "oneOf" | "not" | "nullable" | "default" => false,
        "items" | "properties" => !is_open,
        "type" => !is_untyped,
        _ => true,
    });
}
