//! Every reason to refuse a definition.
//!
//! Errors carry Kubernetes' paths, which are those of its internal form: a setting that all versions
//! share is blamed once, directly under `spec`, and the webhook's fields have older names.

mod columns;
mod conversion;
mod defaults;
mod keywords;
mod names;
mod schema;
mod selectable;
mod structural;
mod subresources;
mod topology;
mod versions;

use serde_json::Value;

pub(super) use self::conversion::is_certificate_bundle;
pub(super) use self::schema::warnings;
use super::spec::Spec;
use super::{approval, conditions};
use crate::field::{FieldError, Path, Problem};
use crate::json::ValueExt;

const SPEC: Path = Path::new("spec");

/// Checks a create, or an update of anything but the status.
pub(super) fn definition(definition: &Value, old: Option<&Value>) -> Vec<FieldError> {
    let spec = match Spec::read(definition) {
        Ok(spec) => spec,
        Err(why) => return vec![FieldError::new(Problem::Invalid, SPEC, why)],
    };
    let established = old.and_then(conditions::established_names).is_some();
    let mut errors = names::identity(&spec, old.is_none());
    match old {
        None => errors.extend(names::object_name(definition, &spec)),
        Some(old) => errors.extend(immutable(definition, old, established)),
    }
    check_one_of(&SPEC.field("scope"), &spec.scope, &["Cluster", "Namespaced"], &mut errors);
    errors.extend(versions::check(&spec));
    errors.extend(versions::stored(&spec, definition.items_at(&["status", "storedVersions"])));
    errors.extend(conversion::check(&spec, if established { old } else { None }));
    errors.extend(status(definition));
    errors.extend(approval::check(definition, old));
    if spec.preserve_unknown_fields {
        let refusal = |why| FieldError::invalid(SPEC.field("preserveUnknownFields"), true, why);
        errors.push(refusal(
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead",
        ));
        if schema::has_defaults(&spec) {
            errors.push(refusal("must be false in order to use defaults in the schema"));
        }
    }
    errors
}

/// Checks a write to the `status` subresource.
pub(super) fn status(definition: &Value) -> Vec<FieldError> {
    names::forms(&conditions::accepted_names(definition), &Path::new("status.acceptedNames"))
}

/// Refuses changes to the fields that identify the kind. The scope and kind may still be corrected until the
/// definition is established, since no object can exist before that.
fn immutable(definition: &Value, old: &Value, established: bool) -> Vec<FieldError> {
    let mut paths: Vec<&[&str]> = vec![&["spec", "group"], &["spec", "names", "plural"]];
    if established {
        paths.push(&["spec", "scope"]);
        paths.push(&["spec", "names", "kind"]);
    }
    let changed = paths.into_iter().filter(|path| definition.str_at(path) != old.str_at(path));
    changed
        .map(|path| FieldError::invalid(path.join("."), definition.str_at(path), "field is immutable"))
        .collect()
}

fn check_one_of(path: &Path, value: &str, supported: &[&str], errors: &mut Vec<FieldError>) {
    if value.is_empty() {
        errors.push(FieldError::required(path, ""));
    } else if !supported.contains(&value) {
        errors.push(FieldError::not_supported(path, value, supported));
    }
}

/// The error for a field with the wrong value: "required" if it is empty and "invalid" otherwise, both with `why`.
fn must_be(path: &Path, value: &str, why: impl Into<String>) -> FieldError {
    if value.is_empty() { FieldError::required(path, why) } else { FieldError::invalid(path, value, why) }
}

/// Like [`must_be`], for the fields whose "required" error has no explanation in Kubernetes.
fn missing_or_invalid(path: &Path, value: &str, why: impl Into<String>) -> FieldError {
    if value.is_empty() { FieldError::required(path, "") } else { FieldError::invalid(path, value, why) }
}
