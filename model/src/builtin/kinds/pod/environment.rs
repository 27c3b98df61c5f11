//! Checks of a container's environment, and of the downward API, which volumes use too.

use crate::builtin::check::{Checked, broken, data_key};
use crate::names;

/// The fields of a Pod that a variable can hold.
const VARIABLE_FIELDS: &[&str] = &[
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

/// The fields of a Pod that a file can hold.
pub(super) const FILE_FIELDS: &[&str] =
    &["metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"];

/// Kubernetes knows these too, and refuses them in other words than a field that it does not know.
const OTHER_FIELDS: &[&str] = &["spec.restartPolicy", "spec.schedulerName", "status.phase"];

const RESOURCES: &[&str] = &[
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
];

const BYTE_DIVISORS: [&str; 13] =
    ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];

pub(super) fn validate(container: &Checked) {
    container.get("env").items().for_each(|variable| validate_variable(&variable));
    let sources = container.get("envFrom");
    for source in sources.items() {
        source.get("prefix").follows(variable_name);
        let references = [source.get("configMapRef"), source.get("secretRef")];
        for reference in references.iter().filter(|reference| reference.is_set()) {
            reference.get("name").require_name(names::dns_subdomain);
        }
        match references.map(|reference| reference.is_set()) {
            [false, false] => sources.invalid_unshown("must specify one of: `configMapRef` or `secretRef`"),
            [true, true] => sources.invalid_unshown("may not have more than one field specified at a time"),
            _ => {}
        }
    }
}

fn variable_name(name: &str) -> Vec<String> {
    let is_printable = name.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'=');
    let form =
        "a valid environment variable name must consist only of printable ASCII characters other than '='";
    broken(&[(!is_printable, form)])
}

fn validate_variable(variable: &Checked) {
    variable.get("name").require_name(variable_name);
    let Some(source) = variable.get("valueFrom").if_set() else { return };
    if let Some(reference) = source.get("fieldRef").if_set() {
        validate_field_reference(&reference, VARIABLE_FIELDS);
    }
    if let Some(reference) = source.get("resourceFieldRef").if_set() {
        validate_resource_reference(&reference);
    }
    for field in ["configMapKeyRef", "secretKeyRef"] {
        let Some(reference) = source.get(field).if_set() else { continue };
        reference.get("name").or_empty().follows(names::dns_subdomain);
        reference.get("key").require_name(data_key);
    }
    let sources = source.entries().count();
    if sources == 0 {
        source.invalid_unshown(
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
        );
    } else if variable.get("value").is_set() {
        source.invalid_unshown("may not be specified when `value` is not empty");
    } else if sources > 1 {
        source.invalid_unshown("may not have more than one field specified at a time");
    }
}

pub(super) fn validate_field_reference(reference: &Checked, supported: &[&str]) {
    let Some(path) = reference.get("fieldPath").require() else { return };
    let version = reference.get("apiVersion").text().to_owned();
    if version != "v1" {
        return path.invalid(format!("error converting fieldPath: unsupported pod version: {version}"));
    }

    // One label or annotation is picked as in `metadata.labels['app']`.
    if let Some((map, key)) = path.text().strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        match map {
            "metadata.labels" => reference.holding(&key.into()).follows(names::qualified_name),
            "metadata.annotations" => {
                reference.holding(&key.to_lowercase().into()).follows(names::qualified_name)
            }
            _ => path.invalid(format!(
                "error converting fieldPath: field label does not support subscript: {}",
                path.text()
            )),
        }
        return;
    }

    // `spec.host` is the old name of `spec.nodeName`.
    let field = if path.text() == "spec.host" { "spec.nodeName" } else { path.text() };
    if [VARIABLE_FIELDS, FILE_FIELDS, OTHER_FIELDS].iter().any(|known| known.contains(&field)) {
        path.holding(&field.into()).one_of(supported);
    } else {
        path.invalid(format!("error converting fieldPath: field label not supported: {field}"));
    }
}

pub(super) fn validate_resource_reference(reference: &Checked) {
    let resource = reference.get("resource");
    let name = resource.text().split_once('.').filter(|(side, _)| ["limits", "requests"].contains(side));
    let name = name.map_or("", |(_, name)| name);
    let is_huge_pages = name.starts_with("hugepages-");
    if !is_huge_pages {
        resource.require_one_of(RESOURCES);
    }

    let divisor = reference.get("divisor");
    let (divisors, shown): (&[&str], _) = match name {
        _ if divisor.text() == "0" => return,
        "cpu" => (&["1m", "1"], "cpu"),
        "memory" => (&BYTE_DIVISORS, "memory"),
        "ephemeral-storage" => (&BYTE_DIVISORS, "local ephemeral storage"),
        _ if is_huge_pages => (&BYTE_DIVISORS, "hugepages"),
        _ => return,
    };
    if !divisors.contains(&divisor.text()) {
        let listed = divisors.join(if name == "cpu" { " and " } else { ", " });
        divisor
            .holding(resource.value)
            .invalid(format!("only divisor's values {listed} are supported with the {shown} resource"));
    }
}
