//! The named schemas of a document.

use serde_json::{Value, json};

use super::Dialect;
use crate::builtin;
use crate::json::{Object, ValueExt};
use crate::resource::ResourceInfo;
use crate::schema::{Additional, ListType, PatchStrategy, Schema};

const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const LIST_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta";
pub(super) const SCALE: &str = "io.k8s.api.autoscaling.v1.Scale";
pub(super) const KIND: &str = "x-kubernetes-group-version-kind";

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// What Kubernetes calls the schema of this resource's kind or list kind. kubectl's messages show it.
pub(super) fn name(info: &ResourceInfo, kind: &str) -> String {
    let package = if info.built_in {
        match info.group.split('.').next() {
            Some("apiextensions") => "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions".into(),
            Some("") | None => "io.k8s.api.core".into(),
            Some(label) => format!("io.k8s.api.{label}"),
        }
    } else {
        info.group.rsplit('.').collect::<Vec<_>>().join(".")
    };
    format!("{package}.{}.{kind}", info.version)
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

/// The schemas of a resource's kind and of its list.
pub(super) fn of(info: &ResourceInfo, schema: Value, dialect: Dialect) -> [(String, Value); 2] {
    let kind = &info.names.kind;
    let list_kind = list_kind(info);
    let mut object = root(schema, dialect);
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

/// The schemas that those of the kinds refer to.
pub(super) fn shared(has_scale: bool, dialect: Dialect) -> Object {
    let mut schemas = Object::new();
    if has_scale && let Some(scale) = builtin::scale() {
        schemas.insert(SCALE.into(), root(schema_json(&scale.schema), dialect));
    }

    // Every built-in kind has the same `metadata`, so any of them gives the schema of `ObjectMeta`.
    let any_built_in = builtin::resource("", "v1", "namespaces");
    if let Some(metadata) = any_built_in.as_ref().and_then(|resource| resource.schema.field("metadata")) {
        let mut metadata = schema_json(metadata);
        publish(&mut metadata, dialect);
        schemas.insert(OBJECT_META.into(), metadata);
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

/// A built-in kind's schema as an `openAPIV3Schema`, with the markers that kubectl builds patches from.
pub fn schema_json(schema: &Schema) -> Value {
    let mut json = Value::Object(Object::new());
    let mut set = |keyword: &str, value: Value| json.set_at(&[keyword], value);

    // These keywords describe the value itself.
    if let Some(ty) = schema.ty {
        set("type", ty.name().into());
    }
    if let Some(format) = &schema.checks.format {
        set("format", format.as_str().into());
    }
    if let Some(default) = &schema.default {
        set("default", default.clone());
    }
    if schema.nullable {
        set("nullable", true.into());
    }
    if schema.int_or_string {
        set("x-kubernetes-int-or-string", true.into());
    }
    if schema.preserve_unknown_fields {
        set(KEEPS_UNKNOWN, true.into());
    }

    // These describe what it holds.
    if !schema.checks.required.is_empty() {
        set("required", json!(schema.checks.required));
    }
    if !schema.properties.is_empty() {
        set(
            "properties",
            schema.properties.iter().map(|(name, field)| (name.clone(), schema_json(field))).collect(),
        );
    }
    match &schema.additional_properties {
        Additional::Unset => {}
        Additional::Allowed(allowed) => set("additionalProperties", json!(allowed)),
        Additional::Schema(entries) => set("additionalProperties", schema_json(entries)),
    }
    if let Some(items) = &schema.items {
        set("items", schema_json(items));
    }

    // These say how server-side apply and strategic merge patches merge it.
    match &schema.list_type {
        ListType::Atomic if schema.items.is_none() => {}
        ListType::Atomic => set("x-kubernetes-list-type", "atomic".into()),
        ListType::Set => set("x-kubernetes-list-type", "set".into()),
        ListType::Map(keys) => {
            set("x-kubernetes-list-type", "map".into());
            set("x-kubernetes-list-map-keys", json!(keys));
        }
    }
    if schema.atomic_map {
        set("x-kubernetes-map-type", "atomic".into());
    }
    let strategies = strategy_names(&schema.patch_strategy);
    if !strategies.is_empty() {
        set("x-kubernetes-patch-strategy", strategies.join(",").into());
    }
    if let Some(key) = &schema.patch_strategy.merge_key {
        set("x-kubernetes-patch-merge-key", key.as_str().into());
    }
    json
}

fn strategy_names(strategy: &PatchStrategy) -> Vec<&'static str> {
    let mut names = Vec::new();
    if strategy.merge {
        names.push("merge");
    }
    if strategy.replace {
        names.push("replace");
    }
    if strategy.retain_keys {
        names.push("retainKeys");
    }
    names
}
