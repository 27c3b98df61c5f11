//! PersistentVolume. The claims on one are in `claim`.

pub(crate) mod claim;
pub(super) mod sources;

use serde_json::Value;

use super::selector;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, join, or};
use crate::builtin::defaults::{Defaults, fill, protect};
use crate::builtin::kind::{Kind, StatusRule};
use crate::builtin::{Amount, VOLUME_PROTECTION_FINALIZER, Verbs};
use crate::json::{self, ValueExt};
use crate::names;
use crate::resource::Write;

/// Each access mode, with its abbreviation in `kubectl get`.
const ACCESS_MODES: [(&str, &str); 4] = [
    ("ReadWriteOnce", "RWO"),
    ("ReadOnlyMany", "ROX"),
    ("ReadWriteMany", "RWX"),
    ("ReadWriteOncePod", "RWOP"),
];

/// Kubernetes checks the first source in this order that a volume has, and refuses the others.
const SOURCES: [&str; 22] = [
    "hostPath",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "glusterfs",
    "flocker",
    "nfs",
    "rbd",
    "quobyte",
    "cephfs",
    "iscsi",
    "cinder",
    "fc",
    "flexVolume",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "scaleIO",
    "local",
    "storageos",
    "csi",
];

pub(super) const PERSISTENT_VOLUME: Kind = Kind {
    short_names: &["pv"],
    namespaced: false,
    status: StatusRule::Subresource,
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    preset: |volume, write| protect(volume, write, VOLUME_PROTECTION_FINALIZER),
    prepare: time_phase,
    validate,
    columns: &[
        NAME,
        column("Capacity", |row| or(row.text("spec.capacity.storage"), "0")),
        column("Access Modes", |row| abbreviate(row.items("spec.accessModes"))),
        column("Reclaim Policy", |row| row.text("spec.persistentVolumeReclaimPolicy").into()),
        column("Status", phase),
        column("Claim", |row| match row.get("spec.claimRef") {
            Value::Null => "".into(),
            claim => format!("{}/{}", claim.str_at(&["namespace"]), claim.str_at(&["name"])).into(),
        }),
        column("StorageClass", |row| claim::storage_class(row.object).unwrap_or_default().into()),
        column("VolumeAttributesClass", |row| or(row.text("spec.volumeAttributesClassName"), "<unset>")),
        column("Reason", |row| row.text("status.reason").into()),
        AGE,
        column("VolumeMode", |row| row.text("spec.volumeMode").into()).wide(),
    ],
    ..Kind::new("", "PersistentVolume", "persistentvolumes")
};

pub(super) const DEFAULTS: Defaults = &[
    ("core.v1.PersistentVolume", |volume| {
        fill(volume, &["spec", "persistentVolumeReclaimPolicy"], "Retain");
        fill(volume, &["spec", "volumeMode"], "Filesystem");
    }),
    ("core.v1.PersistentVolumeStatus", |status| fill(status, &["phase"], "Pending")),
];

/// Notes when the phase last changed, unless the writer does.
fn time_phase(volume: &mut Value, write: &Write) {
    const TIME: &[&str] = &["status", "lastPhaseTransitionTime"];
    let now = json::time(write.now);
    let Some(old) = write.old else { return volume.set_at(TIME, now) };
    if old["status"]["phase"] == volume["status"]["phase"] {
        if volume.at(TIME).is_none() {
            volume.put_at(TIME, old.at(TIME));
        }
    } else if volume.at(TIME).is_none() || volume.at(TIME) == old.at(TIME) {
        volume.set_at(TIME, now);
    }
}

fn validate(volume: &Checked, write: &Write) {
    let spec = volume.get("spec");
    spec.get("accessModes").require();
    validate_access_modes(&spec.get("accessModes"));
    let capacity = spec.get("capacity");
    capacity.require();
    if !capacity.get("storage").is_set() || capacity.entries().count() > 1 {
        capacity.not_supported(&["storage"]);
    }
    for (_, amount) in capacity.entries().filter(|(_, amount)| !Amount::of(amount.value).is_positive()) {
        if Amount::of(amount.value).is_negative() {
            amount.invalid("must be a valid resource quantity");
        }
        amount.invalid("must be greater than zero");
    }
    let policy = spec.get("persistentVolumeReclaimPolicy");
    policy.one_of(&["Delete", "Recycle", "Retain"]);
    if spec.get("hostPath.path").text() == "/" && policy.text() == "Recycle" {
        policy.forbidden("may not be 'recycle' for a hostPath mount of '/'");
    }
    if spec.get("nodeAffinity").is_set() {
        match spec.get("nodeAffinity.required").if_set() {
            Some(nodes) => selector::validate_of_nodes(&nodes),
            None => spec.get("nodeAffinity.required").required("must specify required node constraints"),
        }
    }
    if sources::validate_one_of(&spec, &SOURCES, validate_source) == Some("local")
        && !spec.get("nodeAffinity").is_set()
    {
        spec.get("nodeAffinity").required("Local volume requires node affinity");
    }
    spec.get("storageClassName").follows(names::dns_subdomain);
    spec.get("volumeMode").one_of(&["Block", "Filesystem"]);
    if let Some(class) = spec.get("volumeAttributesClassName").if_set() {
        if let Some(class) = class.require_because("an empty string is disallowed") {
            class.follows(names::dns_subdomain);
        }
        spec.get("csi").require_set_because("has to be specified when using volumeAttributesClassName");
    }
    if let Some(old) = write.old {
        validate_update(volume, &old["spec"]);
    }
}

fn validate_update(volume: &Checked, old: &Value) {
    let spec = volume.get("spec");
    let source = |spec: &Value| {
        let mut sources = SOURCES.map(|name| spec[name].clone());
        // This secret came later than volumes that need it, so it may be added.
        if old["csi"].get("controllerExpandSecretRef").is_none() {
            sources.iter_mut().for_each(|source| drop(source.remove_at(&["controllerExpandSecretRef"])));
        }
        sources
    };
    if source(spec.value) != source(old) {
        spec.get("persistentvolumesource")
            .forbidden("spec.persistentvolumesource is immutable after creation");
    }
    // Kubernetes leaves `spec` out of these paths.
    let bare = volume.holding(spec.value);
    bare.immutable(old, &["volumeMode"]);
    if old.get("nodeAffinity").is_some() {
        bare.immutable(old, &["nodeAffinity"]);
    }
    if old.get("volumeAttributesClassName").is_some() && !spec.get("volumeAttributesClassName").is_set() {
        spec.get("volumeAttributesClassName").forbidden("update from non-nil value to nil is forbidden");
    }
}

fn validate_source(name: &str, source: &Checked) {
    sources::validate(name, source);
    if name != "csi" {
        return;
    }
    sources::validate_driver(&source.get("driver"));
    source.get("volumeHandle").require();
    let checked = [
        "controllerPublishSecretRef",
        "controllerExpandSecretRef",
        "nodePublishSecretRef",
        "nodeExpandSecretRef",
    ];
    for secret in checked.into_iter().filter_map(|field| source.get(field).if_set()) {
        secret.get("name").require_name(names::dns_subdomain);
        secret.get("namespace").require_name(names::dns_label);
    }
}

/// Checks the volume that a VolumeAttachment describes in place.
pub(super) fn validate_inline(spec: &Checked) {
    spec.get("accessModes").require();
    validate_access_modes(&spec.get("accessModes"));
    for field in ["claimRef", "capacity", "nodeAffinity", "storageClassName"] {
        spec.get(field).forbid("may not be specified in the context of inline volumes");
    }
    spec.get("csi").require_set_because("has to be specified in the context of inline volumes");
    sources::validate_one_of(spec, &SOURCES, validate_source);
}

fn validate_access_modes(modes: &Checked) {
    let mut supported = ACCESS_MODES.map(|(name, _)| name);
    supported.sort_unstable();
    modes.items().for_each(|mode| modes.holding(mode.value).one_of(&supported));
    let is_exclusive = |mode: &Checked| mode.text() == "ReadWriteOncePod";
    if modes.items().any(|mode| is_exclusive(&mode))
        && modes.items().any(|mode| !is_exclusive(&mode) && supported.contains(&mode.text()))
    {
        modes.forbidden("may not use ReadWriteOncePod with other access modes");
    }
}

fn abbreviate(modes: &[Value]) -> Value {
    let held = ACCESS_MODES.iter().filter(|(name, _)| modes.iter().any(|mode| mode == name));
    join(held.map(|(_, short)| *short), ",").into()
}

fn phase(row: &Row) -> Value {
    if row.object.is_terminating() { "Terminating" } else { row.text("status.phase") }.into()
}
