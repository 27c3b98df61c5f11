//! List and map types: every item must have an identity that merging can rely on.

use std::collections::BTreeSet;

use super::must_be;
use crate::field::{FieldError, Path, Problem};
use crate::schema::props::{Props, SchemaOr};

const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const KEYS: &str = "x-kubernetes-list-map-keys";

pub(super) fn check(node: &Props, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let markers: [(_, _, _, &[&str]); 2] = [
        (MAP_TYPE, &node.map_type, "object", &["atomic", "granular"]),
        (LIST_TYPE, &node.list_type, "array", &["atomic", "set", "map"]),
    ];
    for (keyword, value, ty, supported) in markers {
        let Some(value) = value.as_deref() else { continue };
        if node.ty != ty {
            errors.push(must_be(
                &path.field("type"),
                &node.ty,
                format!("must be {ty} if {keyword} is specified"),
            ));
        }
        if !supported.contains(&value) {
            errors.push(FieldError::not_supported(path.field(keyword), value, supported));
        }
    }
    let list_type = node.list_type.as_deref();
    if !node.list_map_keys.is_empty() && list_type != Some("map") {
        let problem = if list_type.is_some() { Problem::Invalid } else { Problem::Required };
        errors.push(FieldError::new(
            problem,
            path.field(LIST_TYPE),
            format!("must be map if {KEYS} is non-empty"),
        ));
    }
    match list_type {
        Some("set") if node.ty == "array" => {
            errors.extend(node.item().and_then(|item| set_item(item, &path.field("items"))))
        }
        Some("map") => errors.extend(map_list(node, path)),
        _ => {}
    }
    if matches!(list_type, Some("set" | "map")) && node.item().is_some_and(|item| item.nullable) {
        errors.push(FieldError::forbidden(
            path.field("items.nullable"),
            "items of a set or map list cannot be nullable",
        ));
    }
    errors
}

fn set_item(item: &Props, path: &Path) -> Option<FieldError> {
    let (keyword, value) = match item.ty.as_str() {
        "array" => (LIST_TYPE, item.list_type.as_deref().unwrap_or("atomic")),
        "object" => (MAP_TYPE, item.map_type.as_deref().unwrap_or("granular")),
        _ => return None,
    };
    (value != "atomic")
        .then(|| FieldError::invalid(path.field(keyword), value, "must be atomic in an item of a set"))
}

fn map_list(list: &Props, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let keys = list.list_map_keys.as_slice();
    if keys.is_empty() {
        errors.push(FieldError::required(path.field(KEYS), "a map list must have keys"));
    }
    let Some(SchemaOr::Schema(item)) = &list.items else {
        let problem = if list.items.is_some() { Problem::Invalid } else { Problem::Required };
        errors.push(FieldError::new(
            problem,
            path.field("items"),
            "a map list must have one schema for its items",
        ));
        return errors;
    };
    let is_object = item.ty == "object";
    if !is_object {
        errors.push(FieldError::invalid(
            path.field("items.type"),
            item.ty.as_str(),
            "must be object in a map list",
        ));
    }
    let properties = path.field("items.properties");
    let mut seen = BTreeSet::new();
    for name in keys {
        if !seen.insert(name) && is_object {
            errors.push(FieldError::invalid(path.field(KEYS), keys, "must not contain duplicate entries"));
        }
        match item.properties.get(name) {
            Some(key) => {
                errors.extend(map_key(key, item.required.contains(name), is_object, &properties.key(name)))
            }
            None if is_object => errors.push(FieldError::invalid(
                path.field(KEYS),
                name.as_str(),
                "must name a property of the items",
            )),
            None => {}
        }
    }
    errors
}

fn map_key(key: &Props, required: bool, in_object: bool, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    if in_object && matches!(key.ty.as_str(), "array" | "object") {
        errors.push(FieldError::invalid(
            path.field("type"),
            key.ty.as_str(),
            "a map list's key must be a scalar",
        ));
    }
    if !required && key.default.is_none() {
        errors.push(FieldError::required(
            path.field("default"),
            "a map list's key must have a default or be required",
        ));
    }
    if key.nullable {
        errors.push(FieldError::forbidden(path.field("nullable"), "a map list's key cannot be nullable"));
    }
    errors
}
