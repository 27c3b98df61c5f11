//! The parts of JSON Schema that a definition may not use, anywhere or in some places.

use super::topology;
use crate::cel;
use crate::field::{FieldError, Path};
use crate::schema::props::{Props, SchemaOr};
use crate::schema::{Schema, Type, is_resource_field};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

pub(super) fn check(root: &Props, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    walk(root, Place { is_root: true, ..Place::default() }, path, &mut errors);
    errors
}

#[derive(Clone, Copy, Default)]
struct Place {
    is_root: bool,
    /// In the `apiVersion`, `kind` or `metadata` of the object or of one embedded in it.
    in_resource_field: bool,
    /// Where we are, if defaults are forbidden here.
    no_defaults: Option<&'static str>,
}

fn walk(node: &Props, place: Place, path: &Path, errors: &mut Vec<FieldError>) {
    errors.extend(misused(node, place, path));
    errors.extend(topology::check(node, path));
    errors.extend(rule_forms(node, &path.field("x-kubernetes-validations")));
    let below = Place { is_root: false, ..place };
    for (name, field) in &node.properties {
        let mut below = below;
        if (place.is_root || node.embedded_resource) && is_resource_field(name) {
            below.in_resource_field = true;
            below.no_defaults = place
                .is_root
                .then_some("in the top-level apiVersion, kind or metadata")
                .or(place.no_defaults);
        }
        walk(field, below, &path.field("properties").key(name), errors);
    }
    if let Some(entry) = node.entry() {
        let no_defaults = place
            .in_resource_field
            .then_some("inside additionalProperties in metadata")
            .or(place.no_defaults);
        walk(entry, Place { no_defaults, ..below }, &path.field("additionalProperties"), errors);
    }
    let mut visit = |child: &Props, path: &Path| walk(child, below, path, errors);
    match &node.items {
        Some(SchemaOr::Schema(item)) => visit(item, &path.field("items")),
        Some(SchemaOr::Other(tuple)) => {
            tuple.iter().enumerate().for_each(|(index, item)| visit(item, &path.field("items").index(index)));
        }
        None => {}
    }
    for (name, child) in &node.definitions {
        visit(child, &path.field("definitions").key(name));
    }
    for (name, child) in
        node.dependencies.iter().flatten().filter_map(|(name, child)| Some((name, child.schema()?)))
    {
        visit(child, &path.field("dependencies").key(name));
    }
    node.each_branch(path, visit);
}

fn misused(node: &Props, place: Place, path: &Path) -> Vec<FieldError> {
    let closed_or_map = !matches!(node.additional_properties, None | Some(SchemaOr::Other(true)));
    let forbidden = [
        (!node.id.is_empty(), "id", "is not supported"),
        (node.reference.is_some(), "$ref", "is not supported"),
        (node.additional_items.is_some(), "additionalItems", "is not supported"),
        (!node.pattern_properties.is_empty(), "patternProperties", "is not supported"),
        (!node.definitions.is_empty(), "definitions", "is not supported"),
        (node.dependencies.is_some(), "dependencies", "is not supported"),
        (node.ty == "null", "type", "cannot be null: use nullable"),
        (matches!(node.items, Some(SchemaOr::Other(_))), "items", "must be one schema, not a list of them"),
        (node.unique_items, "uniqueItems", "takes quadratic time: use x-kubernetes-list-type: set"),
        (
            closed_or_map && !node.properties.is_empty(),
            "additionalProperties",
            "cannot be used together with properties",
        ),
        (
            node.embedded_resource && place.in_resource_field,
            "x-kubernetes-embedded-resource",
            "must not be used inside metadata",
        ),
    ];
    let mut errors: Vec<_> = (forbidden.into_iter().filter(|(used, ..)| *used))
        .map(|(_, keyword, why)| FieldError::forbidden(path.field(keyword), why))
        .collect();
    if !node.ty.is_empty() && Type::named(&node.ty).is_none() {
        errors.push(FieldError::not_supported(path.field("type"), node.ty.as_str(), &TYPES));
    }
    if let (Some(_), Some(here)) = (&node.default, place.no_defaults) {
        errors.push(FieldError::forbidden(path.field("default"), format!("must not be set {here}")));
    }
    if node.preserve_unknown_fields == Some(false) {
        errors.push(FieldError::invalid(
            path.field("x-kubernetes-preserve-unknown-fields"),
            false,
            "must be true or undefined",
        ));
    }
    errors
}

/// These are reported even when the schema is too broken for its rules to be compiled.
fn rule_forms(node: &Props, path: &Path) -> Vec<FieldError> {
    let names_a_field = node.rules.iter().any(|rule| !rule.field_path.is_empty());
    let schema = if names_a_field { node.compile() } else { Schema::default() };
    node.rules
        .iter()
        .enumerate()
        .flat_map(|(index, rule)| cel::form_errors(rule, &schema, &path.index(index)))
        .collect()
}
