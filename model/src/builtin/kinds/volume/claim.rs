//! PersistentVolumeClaim.

use serde_json::Value;

use super::{abbreviate, phase, validate_access_modes};
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, or};
use crate::builtin::defaults::{Defaults, fill, protect};
use crate::builtin::kind::{Kind, StatusRule};
use crate::builtin::kinds::selector;
use crate::builtin::{Amount, CLAIM_PROTECTION_FINALIZER, Verbs};
use crate::json::ValueExt;
use crate::names;
use crate::resource::{Part, Write};

pub(in crate::builtin::kinds) const PERSISTENT_VOLUME_CLAIM: Kind = Kind {
    short_names: &["pvc"],
    status: StatusRule::Subresource,
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    preset: |claim, write| protect(claim, write, CLAIM_PROTECTION_FINALIZER),
    prepare,
    validate,
    validate_status,
    columns: &[
        NAME,
        column("Status", phase),
        column("Volume", |row| row.text("spec.volumeName").into()),
        column("Capacity", |row| {
            if has_volume(row) { or(row.text("status.capacity.storage"), "0") } else { "".into() }
        }),
        column("Access Modes", |row| {
            abbreviate(if has_volume(row) { row.items("status.accessModes") } else { &[] })
        }),
        column("StorageClass", |row| storage_class(row.object).unwrap_or_default().into()),
        column("VolumeAttributesClass", |row| or(row.text("spec.volumeAttributesClassName"), "<unset>")),
        AGE,
        column("VolumeMode", |row| row.text("spec.volumeMode").into()).wide(),
    ],
    ..Kind::new("", "PersistentVolumeClaim", "persistentvolumeclaims")
};

pub(in crate::builtin::kinds) const DEFAULTS: Defaults = &[
    ("core.v1.PersistentVolumeClaimSpec", |spec| fill(spec, &["volumeMode"], "Filesystem")),
    ("core.v1.PersistentVolumeClaimStatus", |status| fill(status, &["phase"], "Pending")),
];

/// The VolumeAttributesClasses that a claim or a volume has, or is changing to or from.
pub fn attributes_classes(object: &Value) -> impl Iterator<Item = &str> {
    const PATHS: [&[&str]; 3] = [
        &["spec", "volumeAttributesClassName"],
        &["status", "currentVolumeAttributesClassName"],
        &["status", "modifyVolumeStatus", "targetVolumeAttributesClassName"],
    ];
    PATHS.into_iter().map(|path| object.str_at(path)).filter(|class| !class.is_empty())
}

/// The class of a claim or a volume. An annotation from before the field existed still wins over it.
pub(crate) fn storage_class(object: &Value) -> Option<&str> {
    let annotation = &object["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
    annotation.as_str().or(object["spec"]["storageClassName"].as_str())
}

fn prepare(claim: &mut Value, write: &Write) {
    const SOURCE: &[&str] = &["spec", "dataSource"];
    const REFERENCE: &[&str] = &["spec", "dataSourceRef"];
    if write.part != Part::Main {
        return;
    }
    // A source in another namespace needs a feature gate that is off by default.
    if claim.at(REFERENCE).is_some_and(|source| !source.str_at(&["namespace"]).is_empty())
        && write.old.is_none_or(|old| old.at(REFERENCE).is_none())
    {
        claim.remove_at(REFERENCE);
    }
    // Alone, the older field takes only claims and snapshots. Kubernetes drops anything else.
    if let (Some(source), None) = (claim.at(SOURCE), claim.at(REFERENCE))
        && write.old.is_none_or(|old| old.at(SOURCE).is_none())
        && ![("", "PersistentVolumeClaim"), ("snapshot.storage.k8s.io", "VolumeSnapshot")]
            .contains(&(source.str_at(&["apiGroup"]), source.str_at(&["kind"])))
    {
        claim.remove_at(SOURCE);
    }
    // The older field and the newer one name the same source, so each defaults to the other.
    if let Some(source) = claim.at(SOURCE).or(claim.at(REFERENCE)).cloned() {
        fill(claim, SOURCE, source.clone());
        fill(claim, REFERENCE, source);
    }
}

fn validate(claim: &Checked, write: &Write) {
    let spec = claim.get("spec");
    validate_spec(&spec);
    if let Some(old) = write.old {
        validate_update(&spec, old);
    }
}

/// Checks the claim that a pod's `ephemeral` volume asks for.
pub(in crate::builtin::kinds) fn validate_template(template: &Checked) {
    for (name, field) in template.get("metadata").fields().filter(|(_, field)| !field.is_empty()) {
        match name {
            "labels" => field.labels(),
            "annotations" => field.annotations(),
            _ => field.forbidden("cannot be set"),
        }
    }
    validate_spec(&template.get("spec"));
}

pub(in crate::builtin::kinds) fn validate_spec(spec: &Checked) {
    spec.get("accessModes").require_because("at least 1 access mode is required");
    validate_access_modes(&spec.get("accessModes"));
    let storage = spec.get_as("resources.requests.storage", "resources[storage]");
    if storage.require().is_some() && !Amount::of(storage.value).is_positive() {
        storage.invalid("must be greater than zero");
    }
    for field in ["storageClassName", "volumeAttributesClassName"] {
        if let Some(class) = spec.get(field).if_not_empty() {
            class.follows(names::dns_subdomain);
        }
    }
    spec.get("volumeMode").one_of(&["Block", "Filesystem"]);
    selector::validate(&spec.get("selector"));

    let sources = [spec.get("dataSource"), spec.get("dataSourceRef")];
    for source in sources.iter().filter(|source| source.is_set()) {
        source.require_fields(&["name", "kind"]);
        let kind = source.get("kind").or_empty();
        match source.get("apiGroup").if_not_empty() {
            Some(group) => group.follows(names::dns_subdomain),
            None if kind.text() == "PersistentVolumeClaim" => {}
            None => source
                .holding(kind.value)
                .invalid("must be 'PersistentVolumeClaim' when referencing the default apiGroup"),
        }
    }
    let [source, reference] = sources;
    if source.is_set() && reference.is_set() && source.value != reference.value {
        spec.holding(source.value).invalid("must match dataSourceRef");
    }
}

fn validate_update(spec: &Checked, old_claim: &Value) {
    let old = &old_claim["spec"];
    let may_change = |field: &str| match field {
        "volumeName" | "storageClassName" => old.get(field).is_none(),
        "resources" | "volumeAttributesClassName" => old_claim["status"]["phase"] == "Bound",
        _ => false,
    };
    let mut fields = [spec.value, old].into_iter().filter_map(Value::as_object).flat_map(|spec| spec.keys());
    if fields.any(|field| spec.value[field] != old[field] && !may_change(field)) {
        spec.forbidden(
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        );
    }
    // A request may shrink again after an expansion that failed, but not to the size that the volume has.
    let storage = spec.get("resources.requests.storage");
    let wanted = Amount::of(storage.value);
    if wanted < Amount::of(&old["resources"]["requests"]["storage"])
        && wanted <= Amount::of(&old_claim["status"]["capacity"]["storage"])
    {
        storage.forbidden("field can not be less than status.capacity");
    }
    if spec.value["volumeMode"] != old["volumeMode"] {
        spec.at_root().get("volumeMode").holding(&spec.value["volumeMode"]).invalid("field is immutable");
    }
}

fn validate_status(claim: &Checked, _: &Write) {
    let status = claim.get("status");
    for list in ["capacity", "allocatedResources"] {
        for (_, amount) in
            status.get(list).entries().filter(|(_, amount)| Amount::of(amount.value).is_negative())
        {
            amount.invalid("must be a valid resource quantity");
        }
    }
}

fn has_volume(row: &Row) -> bool {
    !row.text("spec.volumeName").is_empty()
}
