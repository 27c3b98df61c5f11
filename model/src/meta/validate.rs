//! The rules of `metadata`.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use crate::field::{FieldError, MAX_KEY_CHARS, Path};
use crate::go;
use crate::json::ValueExt;
use crate::names::{self, NameRule};
use crate::options::check_manager;

pub(crate) const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const MAX_SUBRESOURCE_BYTES: usize = 256;

/// Checks coerced metadata on its own.
pub fn validate(metadata: &Value, path: &Path, rule: NameRule, namespaced: bool) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let prefix = metadata.str_at(&["generateName"]);
    if !prefix.is_empty() {
        // A suffix will follow, so a prefix may end with a dash.
        let completed = match prefix.strip_suffix('-') {
            Some(stem) if !stem.is_empty() => format!("{stem}a"),
            _ => prefix.to_owned(),
        };
        refuse(&mut errors, path.field("generateName"), prefix, rule(&completed));
    }
    match metadata.str_at(&["name"]) {
        "" => errors.push(FieldError::required(path.field("name"), "name or generateName is required")),
        name => refuse(&mut errors, path.field("name"), name, rule(name)),
    }
    let at = path.field("namespace");
    match (namespaced, metadata.str_at(&["namespace"])) {
        (true, "") => errors.push(FieldError::required(at, "")),
        (true, namespace) => refuse(&mut errors, at, namespace, names::dns_label(namespace)),
        (false, "") => {}
        (false, _) => errors.push(FieldError::forbidden(at, "not allowed on this type")),
    }
    let generation = generation(metadata);
    if generation < 0 {
        errors.push(FieldError::invalid(
            path.field("generation"),
            generation,
            "must be greater than or equal to 0",
        ));
    }
    check_contents(metadata, path, &mut errors);
    check_finalizers(metadata.items_at(&["finalizers"]), path.field("finalizers"), &mut errors);
    errors
}

/// Checks what an update may do to metadata. Like Kubernetes, it repeats some of [`validate`].
pub fn validate_update(metadata: &Value, old: &Value, path: &Path) -> Vec<FieldError> {
    let mut errors = Vec::new();
    if old.at(&["deletionTimestamp"]).is_some() {
        let before: HashSet<_> = old.items_at(&["finalizers"]).iter().collect();
        let added = metadata.items_at(&["finalizers"]).iter().filter(|name| !before.contains(name));
        let added: BTreeSet<_> = added.map(|name| go::quote(name.str_at(&[]))).collect();
        if !added.is_empty() {
            let detail = format!(
                "no new finalizers can be added if the object is being deleted, found new finalizers []string{{{}}}",
                Vec::from_iter(added).join(", ")
            );
            errors.push(FieldError::forbidden(path.field("finalizers"), detail));
        }
    }
    if generation(metadata) < generation(old) {
        errors.push(FieldError::invalid(
            path.field("generation"),
            generation(metadata),
            "must not be decremented",
        ));
    }
    for name in
        ["name", "namespace", "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"]
    {
        if metadata[name] != old[name] {
            errors.push(FieldError::invalid(path.field(name), metadata[name].clone(), "field is immutable"));
        }
    }
    check_contents(metadata, path, &mut errors);
    errors
}

fn generation(metadata: &Value) -> i64 {
    metadata["generation"].as_i64().unwrap_or(0)
}

fn refuse(errors: &mut Vec<FieldError>, path: Path, value: &str, problems: Vec<String>) {
    errors.extend(problems.into_iter().map(|problem| FieldError::invalid(path, value, problem)));
}

fn text_map<'a>(metadata: &'a Value, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    metadata[name].as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value.str_at(&[])))
}

fn check_contents(metadata: &Value, path: &Path, errors: &mut Vec<FieldError>) {
    for (key, value) in text_map(metadata, "labels") {
        refuse(errors, path.field("labels"), key, names::qualified_name(key));
        refuse(errors, path.field("labels"), value, names::label_value(value));
    }
    let mut bytes = 0;
    for (key, value) in text_map(metadata, "annotations") {
        refuse(errors, path.field("annotations"), key, names::qualified_name(&key.to_lowercase()));
        bytes += key.len() + value.len();
    }
    if bytes > MAX_ANNOTATION_BYTES {
        errors.push(FieldError::too_long(path.field("annotations"), MAX_ANNOTATION_BYTES));
    }
    check_owners(metadata.items_at(&["ownerReferences"]), path.field("ownerReferences"), errors);
    let entries = path.field("managedFields");
    for (index, entry) in metadata.items_at(&["managedFields"]).iter().enumerate() {
        let path = entries.index(index);
        check_manager(entry.str_at(&["manager"]), path.field("manager"), errors);
        if entry.str_at(&["subresource"]).len() > MAX_SUBRESOURCE_BYTES {
            errors.push(FieldError::too_long(path.field("subresource"), MAX_SUBRESOURCE_BYTES));
        }
    }
}

fn check_owners(owners: &[Value], path: Path, errors: &mut Vec<FieldError>) {
    let mut controller = None;
    for owner in owners {
        let api_version = owner.str_at(&["apiVersion"]);
        let (_, version) = names::split_api_version(api_version);
        if version.is_empty() || version.contains('/') {
            errors.push(FieldError::invalid(
                path.field("apiVersion"),
                api_version,
                "version must not be empty",
            ));
        }
        for name in ["kind", "name", "uid"].into_iter().filter(|name| owner[name] == "") {
            errors.push(FieldError::invalid(path.field(name), "", "must not be empty"));
        }
        if api_version == "v1" && owner["kind"] == "Event" {
            errors.push(FieldError::invalid(
                path,
                owner.clone(),
                "/v1, Kind=Event is disallowed from being an owner",
            ));
        }
        if owner["controller"] == true {
            let this = format!(
                "{:.MAX_KEY_CHARS$}/{:.MAX_KEY_CHARS$}",
                owner.str_at(&["kind"]),
                owner.str_at(&["name"])
            );
            match &controller {
                None => controller = Some(this),
                Some(first) => {
                    let detail = format!(
                        "Only one reference can have Controller set to true. \
                         Found \"true\" in references for {first} and {this}"
                    );
                    errors.push(FieldError::invalid(path, owner.clone(), detail));
                }
            }
        }
    }
}

fn check_finalizers(finalizers: &[Value], path: Path, errors: &mut Vec<FieldError>) {
    for name in finalizers.iter().filter_map(Value::as_str) {
        refuse(errors, path, name, names::qualified_name(name));
    }
    if [ORPHAN_FINALIZER, FOREGROUND_FINALIZER].iter().all(|name| finalizers.iter().any(|held| held == name))
    {
        let detail = format!("finalizer {ORPHAN_FINALIZER} and {FOREGROUND_FINALIZER} cannot be both set");
        errors.push(FieldError::invalid(path, finalizers, detail));
    }
}
