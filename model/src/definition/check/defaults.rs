//! A default must be a value that its own node would accept.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::cel;
use crate::field::{FieldError, Path};
use crate::schema::{Schema, is_resource_field};

/// Builds the smallest resource that holds a value at some place in its `apiVersion`, `kind` or `metadata`.
type Surround<'a> = &'a dyn Fn(Value) -> Value;

pub(super) fn check(root: &Arc<Schema>, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    walk(&Arc::new(Schema { embedded_resource: true, ..Schema::clone(root) }), None, path, &mut errors);
    errors
}

/// Like Kubernetes, this does not look below `additionalProperties`.
fn walk(node: &Arc<Schema>, surround: Option<Surround>, path: &Path, errors: &mut Vec<FieldError>) {
    let surround = surround.filter(|_| !node.embedded_resource);
    if let Some(default) = &node.default {
        errors.extend(one(node, default, surround, &path.field("default")));
    }
    if let Some(items) = &node.items {
        let in_list = surround.map(|surround| move |value| surround(json!([value])));
        walk(items, in_list.as_ref().map(|in_list| in_list as Surround), &path.field("items"), errors);
    }
    for (name, field) in &node.properties {
        let in_field = |value| match surround {
            Some(surround) => surround(json!({ name: value })),
            None => json!({ "apiVersion": "v1", "kind": "Example", name: value }),
        };
        let inside = surround.is_some() || (node.embedded_resource && is_resource_field(name));
        walk(field, inside.then_some(&in_field), &path.field("properties").key(name), errors);
    }
}

fn one(node: &Arc<Schema>, default: &Value, surround: Option<Surround>, path: &Path) -> Vec<FieldError> {
    let refusal = |why: String| FieldError::invalid(path, default.clone(), why);
    let mut value = default.clone();
    let (unknown, mut errors) = match surround {
        Some(surround) => {
            let resource = Schema { embedded_resource: true, ..Schema::default() };
            let first =
                as_embedded(&resource, &mut surround(default.clone()), &Path::Root).into_iter().next();
            (
                Vec::new(),
                Vec::from_iter(first.map(|error| refusal(format!("must result in valid metadata: {error}")))),
            )
        }
        None => (node.prune(&mut default.clone()), as_embedded(node, &mut value, path)),
    };
    if errors.is_empty() {
        errors = node.validate_default(&value, path);
    }
    if let Some(rules) = errors.is_empty().then(|| cel::Validator::compile_part(node)).flatten() {
        // A default must hold both as an update that changes nothing and as a create.
        let unchanged = rules.judge(&value, Some(&value), path);
        errors = [unchanged.errors, unchanged.ratcheted].concat();
        if errors.is_empty() {
            errors = rules.validate(&value, None, path);
        }
    }
    if !unknown.is_empty() {
        errors.push(refusal(format!("must not have unknown fields: {}", unknown.join(", "))));
    }
    errors
}

fn as_embedded(schema: &Schema, value: &mut Value, path: &Path) -> Vec<FieldError> {
    match schema.coerce_embedded(value, path) {
        Ok(_) => schema.validate_embedded(value, path),
        Err(error) => vec![error],
    }
}
