//! A definition's own name, its group and the names of its kind.

use serde_json::Value;

use super::{SPEC, Spec};
use crate::field::{FieldError, Path};
use crate::json::ValueExt;
use crate::resource::Names;
use crate::status::Qualified;
use crate::{builtin, names};

/// The most short names, and the most categories. Each is compared with all the names in its group, and is part of
/// every discovery answer.
const MAX_ALIASES: usize = 100;

/// Checks a new definition's `metadata.name`.
pub(super) fn object_name(definition: &Value, spec: &Spec) -> Vec<FieldError> {
    let right = format!("{}.{}", spec.names.plural, spec.group);
    let mut errors = Vec::new();
    for field in ["generateName", "name"] {
        let name = definition.str_at(&["metadata", field]);
        if !name.is_empty() && name != right {
            let why = r#"must be spec.names.plural+"."+spec.group"#;
            errors.push(FieldError::invalid(Path::new("metadata").field(field), name, why));
        }
    }
    errors
}

/// Checks `spec.group` and `spec.names`.
pub(super) fn identity(spec: &Spec, is_new: bool) -> Vec<FieldError> {
    let path = SPEC.field("names");
    let mut errors = forms(&spec.names, &path);
    let Names { plural, singular, kind, list_kind, .. } = &spec.names;
    for (field, name) in [("plural", plural), ("singular", singular), ("kind", kind), ("listKind", list_kind)]
    {
        if name.is_empty() {
            errors.push(FieldError::required(path.field(field), ""));
        }
    }
    // Its objects would share their keys with the built-in kind's. One from before the kind was built in may stay.
    if is_new
        && builtin::is_reserved(Qualified { group: &spec.group, name: plural })
        && !spec.group.is_empty()
    {
        errors.push(FieldError::invalid(
            path.field("plural"),
            plural.as_str(),
            "is a built-in kind of this group",
        ));
    }
    let mut problems = names::dns_subdomain(&spec.group);
    if problems.is_empty() && !spec.group.contains('.') {
        problems.push("should be a domain with at least one dot".into());
    }
    if !problems.is_empty() {
        errors.push(super::missing_or_invalid(&SPEC.field("group"), &spec.group, problems.join(",")));
    }
    errors
}

/// Checks the form of each name that is given.
pub(super) fn forms(names: &Names, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (field, name) in [("plural", &names.plural), ("singular", &names.singular)] {
        if !name.is_empty() {
            check_label(name, &path.field(field), &mut errors);
        }
    }
    for (field, kind) in [("kind", &names.kind), ("listKind", &names.list_kind)] {
        if !kind.is_empty()
            && let Some(why) = names::kind_problem(kind)
        {
            errors.push(FieldError::invalid(path.field(field), kind.as_str(), why));
        }
    }
    for (field, list) in [("shortNames", &names.short_names), ("categories", &names.categories)] {
        if list.len() > MAX_ALIASES {
            errors.push(FieldError::too_many(path.field(field), list.len(), MAX_ALIASES));
        }
        for (index, name) in list.iter().enumerate() {
            check_label(name, &path.field(field).index(index), &mut errors);
        }
    }
    if !names.kind.is_empty() && names.kind == names.list_kind {
        errors.push(FieldError::invalid(
            path.field("listKind"),
            names.kind.as_str(),
            "kind and listKind may not be the same",
        ));
    }
    errors
}

pub(super) fn check_label(name: &str, path: &Path, errors: &mut Vec<FieldError>) {
    let problems = names::dns_1035_label(name);
    if !problems.is_empty() {
        errors.push(FieldError::invalid(path, name, problems.join(",")));
    }
}
