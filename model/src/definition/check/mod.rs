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
    let mut errors = names::identity(&spec);
    match old {
        None => errors.extend(names::object_name(definition, &spec)),
        Some(old) => errors.extend(immutable(definition, old, established)),
    }
    errors.extend(one_of(&SPEC.field("scope"), &spec.scope, &["Cluster", "Namespaced"]));
    errors.extend(versions::check(&spec));
    errors.extend(versions::stored(&spec, definition.items_at(&["status", "storedVersions"])));
    errors.extend(conversion::check(&spec, old.filter(|_| established)));
    errors.extend(status(definition));
    errors.extend(approval::check(definition, old));
    if spec.preserve_unknown_fields {
        let refusal = |why| FieldError::invalid(SPEC.field("preserveUnknownFields"), true, why);
        errors.push(refusal(
            "cannot be true: set x-kubernetes-preserve-unknown-fields in spec.versions[*].schema instead",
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

/// The scope and kind may still be corrected while no object can exist.
fn immutable(definition: &Value, old: &Value, established: bool) -> Vec<FieldError> {
    let always: [&[&str]; 2] = [&["spec", "group"], &["spec", "names", "plural"]];
    let once_served: [&[&str]; 2] = [&["spec", "scope"], &["spec", "names", "kind"]];
    (always.into_iter().chain(once_served.into_iter().filter(|_| established)))
        .filter(|path| definition.str_at(path) != old.str_at(path))
        .map(|path| FieldError::invalid(path.join("."), definition.str_at(path), "field is immutable"))
        .collect()
}

fn one_of(path: &Path, value: &str, supported: &[&str]) -> Option<FieldError> {
    match value {
        "" => Some(FieldError::required(path, format!("must be one of {}", supported.join(", ")))),
        _ if supported.contains(&value) => None,
        _ => Some(FieldError::not_supported(path, value, supported)),
    }
}

/// A field that must be something else is missing when it is empty, and invalid otherwise.
fn must_be(path: &Path, value: &str, why: impl Into<String>) -> FieldError {
    if value.is_empty() { FieldError::required(path, why) } else { FieldError::invalid(path, value, why) }
}
