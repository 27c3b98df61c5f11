//! The schemas of the built-in types. Each has a name of its own, as in Kubernetes, and refers to the others by theirs.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Dialect;
use crate::builtin::facts::{Field, Message, Type};
use crate::json::{Object, ValueExt};
use crate::schema::ListType;

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";

/// What Kubernetes calls a type such as `core.v1.Pod`.
pub(super) fn long_name(name: &str) -> String {
    let home = match name.split('.').next() {
        Some("meta") => "apimachinery.pkg.apis",
        Some("apiextensions") => "apiextensions-apiserver.pkg.apis",
        Some("apiregistration") => "kube-aggregator.pkg.apis",
        _ => "api",
    };
    format!("io.k8s.{home}.{name}")
}

/// The schemas of these types and of all that they contain, by name.
pub(super) fn schemas(roots: Vec<&'static Message>, dialect: Dialect) -> Object {
    let mut walk = Walk { dialect, pending: roots, schemas: Object::new() };
    let mut seen = HashSet::new();
    while let Some(message) = walk.pending.pop() {
        if seen.insert(message.name) {
            let schema = walk.message(message);
            walk.schemas.insert(long_name(message.name), schema);
        }
    }
    walk.schemas
}

struct Walk {
    dialect: Dialect,
    pending: Vec<&'static Message>,
    schemas: Object,
}

impl Walk {
    fn message(&mut self, message: &Message) -> Value {
        if message.union {
            return json!({});
        }
        let properties: Value = message.fields.iter().map(|field| (field.name, self.field(field))).collect();
        let mut schema = json!({"type": "object", "properties": properties});
        let required = message.fields.iter().filter(|field| field.required).map(|field| field.name.into());
        crate::meta::set_list(&mut schema, &["required"], required.collect());
        if message.atomic {
            schema["x-kubernetes-map-type"] = "atomic".into();
        }
        schema
    }

    fn field(&mut self, field: &Field) -> Value {
        let mut schema = self.value(&field.ty, field.words);
        if self.dialect == Dialect::V3 {
            // Version 3 ignores whatever stands beside a reference.
            if schema.get("$ref").is_some() {
                schema = json!({"allOf": [schema]});
            }
            schema.put_at(&["default"], field.default.as_ref());
        }

        // These say how server-side apply and strategic merge patches merge it.
        match &field.list_type {
            ListType::Atomic if !matches!(field.ty, Type::List(_)) => {}
            ListType::Atomic => schema["x-kubernetes-list-type"] = "atomic".into(),
            ListType::Set => schema["x-kubernetes-list-type"] = "set".into(),
            ListType::Map(keys) => {
                schema["x-kubernetes-list-type"] = "map".into();
                schema["x-kubernetes-list-map-keys"] = json!(keys);
            }
        }
        if field.atomic {
            schema["x-kubernetes-map-type"] = "atomic".into();
        }
        let patch = &field.patch_strategy;
        let strategies =
            [(patch.merge, "merge"), (patch.replace, "replace"), (patch.retain_keys, "retainKeys")];
        let strategies: Vec<_> =
            strategies.into_iter().filter(|(applies, _)| *applies).map(|(_, name)| name).collect();
        if !strategies.is_empty() {
            schema["x-kubernetes-patch-strategy"] = strategies.join(",").into();
        }
        if let Some(key) = &patch.merge_key {
            schema["x-kubernetes-patch-merge-key"] = key.as_str().into();
        }
        schema
    }

    fn value(&mut self, ty: &Type, words: Option<&str>) -> Value {
        let formatted = |ty, format| json!({"type": ty, "format": format});
        let is_v3 = self.dialect == Dialect::V3;
        match ty {
            Type::String => match words {
                Some(words) => {
                    json!({"type": "string", "enum": Vec::from_iter(words.replace('+', " ").split(','))})
                }
                None => json!({"type": "string"}),
            },
            Type::Bool => json!({"type": "boolean"}),
            Type::Int32 => formatted("integer", "int32"),
            Type::Int64 => formatted("integer", "int64"),
            Type::Float => formatted("number", "double"),
            Type::Bytes => formatted("string", "byte"),
            Type::Json => json!({"x-kubernetes-preserve-unknown-fields": true}),
            Type::List(item) => json!({"type": "array", "items": self.value(item, words)}),
            Type::Map(item) => json!({"type": "object", "additionalProperties": self.value(item, words)}),
            Type::Time => self.named(&format!("{META}.Time"), formatted("string", "date-time")),
            Type::MicroTime => self.named(&format!("{META}.MicroTime"), formatted("string", "date-time")),
            Type::Quantity => {
                let schema = if is_v3 {
                    json!({"oneOf": [{"type": "string"}, {"type": "number"}]})
                } else {
                    json!({"type": "string"})
                };
                self.named("io.k8s.apimachinery.pkg.api.resource.Quantity", schema)
            }
            Type::IntOrString => {
                let either =
                    json!({"format": "int-or-string", "oneOf": [{"type": "integer"}, {"type": "string"}]});
                self.named(
                    "io.k8s.apimachinery.pkg.util.intstr.IntOrString",
                    if is_v3 { either } else { formatted("string", "int-or-string") },
                )
            }
            Type::Message(message) => {
                self.pending.push(message.get());
                self.dialect.reference(&long_name(message.get().name))
            }
        }
    }

    fn named(&mut self, name: &str, schema: Value) -> Value {
        self.schemas.insert(name.into(), schema);
        self.dialect.reference(name)
    }
}
