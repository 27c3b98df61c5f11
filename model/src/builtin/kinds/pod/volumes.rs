//! Checks of a pod's volumes. The sources that a PersistentVolume can have too are in `volume::sources`.

use std::collections::HashSet;

use super::environment::{FILE_FIELDS, validate_field_reference, validate_resource_reference};
use super::mounts::{Backing, Volumes};
use crate::builtin::Amount;
use crate::builtin::check::Checked;
use crate::builtin::kinds::volume::{claim, sources};
use crate::names;

/// Kubernetes checks the first source in this order that a volume has, and refuses the others.
const SOURCES: [&str; 30] = [
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
    "image",
];

/// Returns the volumes that are in order, which are the ones that may be mounted.
pub(super) fn validate(volumes: &Checked) -> Volumes {
    let mut usable = Volumes::new();
    for volume in volumes.items() {
        let errors_before = volume.errors_so_far();
        let Some(source) = sources::validate_one_of(&volume, &SOURCES, validate_source) else {
            volume.get("name").require_name(names::dns_label);
            continue;
        };
        let name = volume.get("name");
        name.require_name(names::dns_label);
        if usable.contains_key(name.text()) {
            name.duplicate();
        }
        if volume.errors_so_far() == errors_before {
            let is_claim = ["persistentVolumeClaim", "ephemeral"].contains(&source);
            usable.insert(name.text().into(), if is_claim { Backing::Claim } else { Backing::Other });
        }
    }
    usable
}

fn validate_source(name: &str, source: &Checked) {
    validate_mode(&source.get("defaultMode"));
    match name {
        "emptyDir" if Amount::of(&source.value["sizeLimit"]).is_negative() => {
            source.get("sizeLimit").forbidden("SizeLimit field must be a valid resource quantity");
        }
        "gitRepo" => {
            source.get("repository").require();
            source.get("directory").descending_path();
        }
        "secret" | "configMap" => {
            source.get(if name == "secret" { "secretName" } else { "name" }).require();
            source.get("items").items().for_each(|item| validate_key(&item));
        }
        "persistentVolumeClaim" => _ = source.get("claimName").require(),
        // Kubernetes leaves a file's index out of these errors.
        "downwardAPI" => {
            source.get("items").items().for_each(|file| validate_file(&source.holding(file.value)))
        }
        "projected" => validate_projections(source),
        "csi" => {
            sources::validate_driver(&source.get("driver"));
            if let Some(secret) = source.get("nodePublishSecretRef").if_set() {
                secret.get("name").require();
                source.holding(secret.value).get("name").follows(names::dns_subdomain);
            }
        }
        "ephemeral" => match source.get("volumeClaimTemplate").if_set() {
            Some(template) => claim::validate_template(&template),
            None => source.get("volumeClaimTemplate").required(""),
        },
        _ => sources::validate(name, source),
    }
}

fn validate_mode(mode: &Checked) {
    if mode.int().is_some_and(|bits| !(0..=0o777).contains(&bits)) {
        mode.invalid("must be a number between 0 and 0777 (octal), both inclusive");
    }
}

/// The kubelet keeps the names that start with `..` for itself.
fn validate_file_name(path: &Checked) {
    path.require();
    path.descending_path();
    if path.text().starts_with("..") && !path.text().starts_with("../") {
        path.invalid("must not start with '..'");
    }
}

fn validate_key(item: &Checked) {
    item.get("key").require();
    validate_file_name(&item.get("path"));
    validate_mode(&item.get("mode"));
}

fn validate_file(file: &Checked) {
    validate_file_name(&file.get("path"));
    validate_mode(&file.get("mode"));
    let resource = file.get("resourceFieldRef");
    if let Some(field) = file.get("fieldRef").if_set() {
        validate_field_reference(&field, FILE_FIELDS);
        if resource.is_set() {
            file.holding(&"resource".into())
                .invalid("fieldRef and resourceFieldRef can not be specified simultaneously");
        }
    } else if !resource.is_set() {
        file.required("one of fieldRef and resourceFieldRef is required");
    } else if resource.get("containerName").require().is_some() {
        validate_resource_reference(&resource);
    }
}

fn validate_projections(projected: &Checked) {
    let mut paths = HashSet::new();
    for projection in projected.get("sources").items() {
        for (name, source) in projection.fields() {
            if name == "serviceAccountToken" {
                validate_token(&source, projected);
                continue;
            }
            if name != "downwardAPI" {
                source.get("name").require();
            }
            for item in source.get("items").items() {
                if name == "downwardAPI" {
                    validate_file(&source.holding(item.value));
                } else {
                    validate_key(&item);
                }
                if let Some(path) = item.get("path").if_not_empty()
                    && !paths.insert(path.text().to_owned())
                {
                    projected
                        .holding(source.get("name").or_empty().value)
                        .invalid("conflicting duplicate paths");
                }
            }
        }
        if projection.fields().count() > 1 {
            projection.forbidden("may not specify more than 1 volume type per source");
        }
    }
}

pub(in crate::builtin::kinds) fn validate_token_lifetime(seconds: &Checked) {
    if seconds.int() < Some(600) {
        seconds.invalid("may not specify a duration less than 10 minutes");
    } else if seconds.int() > Some(1 << 32) {
        seconds.invalid("may not specify a duration larger than 2^32 seconds");
    }
}

fn validate_token(token: &Checked, projected: &Checked) {
    validate_token_lifetime(&token.get("expirationSeconds"));
    // Kubernetes reports the path as the whole volume's.
    validate_file_name(&projected.holding(token.value).get("path"));
}
