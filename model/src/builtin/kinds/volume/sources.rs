//! Checks of the sources of storage that both a pod's volume and a PersistentVolume can have.

use crate::builtin::check::{Checked, driver_name};
use crate::names;

/// The fields that each source must have.
const REQUIRED: [(&str, &[&str]); 20] = [
    ("awsElasticBlockStore", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("azureFile", &["secretName", "shareName"]),
    ("cephfs", &["monitors"]),
    ("cinder", &["volumeID"]),
    ("flexVolume", &["driver"]),
    ("gcePersistentDisk", &["pdName"]),
    ("glusterfs", &["endpoints", "path"]),
    ("hostPath", &["path"]),
    ("image", &["reference"]),
    ("iscsi", &["targetPortal", "iqn"]),
    ("local", &["path"]),
    ("nfs", &["server", "path"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("quobyte", &["volume"]),
    ("rbd", &["monitors", "image"]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("storageos", &["volumeName"]),
    ("vsphereVolume", &["volumePath"]),
];

/// Checks the first of `sources` that `holder` has, and refuses any other. Returns that one's name.
pub(in crate::builtin::kinds) fn validate_one_of(
    holder: &Checked,
    sources: &[&'static str],
    validate: fn(&str, &Checked),
) -> Option<&'static str> {
    let mut present = sources.iter().copied().filter(|name| holder.get(name).is_set());
    let Some(first) = present.next() else {
        holder.required("must specify a volume type");
        return None;
    };
    validate(first, &holder.get(first));
    present.for_each(|other| holder.get(other).forbidden("may not specify more than 1 volume type"));
    Some(first)
}

pub(in crate::builtin::kinds) fn validate(name: &str, source: &Checked) {
    if let Some((_, fields)) = REQUIRED.iter().find(|(known, _)| *known == name) {
        source.require_fields(fields);
    }
    match name {
        "hostPath" if !source.get("path").is_empty() => {
            source.get("path").without_parent_steps();
            let types = [
                "",
                "BlockDevice",
                "CharDevice",
                "Directory",
                "DirectoryOrCreate",
                "File",
                "FileOrCreate",
                "Socket",
            ];
            source.get("type").one_of(&types);
        }
        "local" => source.get("path").without_parent_steps(),
        "nfs" if !source.get("path").text().starts_with('/') => {
            source.get("path").invalid("must be an absolute path");
        }
        "gcePersistentDisk" | "awsElasticBlockStore" => source.get("partition").between(1, 255),
        "iscsi" => validate_iscsi(source),
        "fc" => validate_fibre_channel(source),
        "azureDisk" => validate_azure_disk(source),
        "flocker" if source.get("datasetName").is_set() == source.get("datasetUUID").is_set() => {
            source.required("one of datasetName and datasetUUID is required");
        }
        "quobyte" => {
            _ = source
                .get("registry")
                .require_because("must be a host:port pair or multiple pairs separated by commas")
        }
        "flexVolume" => {
            for (key, option) in source.get("options").entries() {
                let domain = format!(".{}", key.split('/').next().unwrap_or_default().to_lowercase());
                if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
                    option.holding(&key.into()).invalid("kubernetes.io and k8s.io namespaces are reserved");
                }
            }
        }
        "storageos" => {
            source.get("volumeName").follows(names::dns_label);
            source.get("volumeNamespace").follows(names::dns_label);
        }
        _ => {}
    }
}

pub(in crate::builtin::kinds) fn validate_driver(name: &Checked) {
    name.at_most_bytes(63);
    name.require();
    name.follows(driver_name);
}

fn validate_iscsi(source: &Checked) {
    for field in ["iqn", "initiatorName"] {
        if let Some(name) = source.get(field).if_not_empty()
            && !["iqn", "eui", "naa"].iter().any(|prefix| name.text().starts_with(prefix))
        {
            name.invalid("must be valid format starting with iqn, eui, or naa");
        }
    }
    source.get("lun").between(0, 255);
    if source.get("chapAuthDiscovery").is_set() || source.get("chapAuthSession").is_set() {
        source.get("secretRef").require_set();
    }
}

fn validate_fibre_channel(source: &Checked) {
    let targets = source.get("targetWWNs");
    match (targets.is_set(), source.get("wwids").is_set()) {
        (false, false) => targets.required("must specify either targetWWNs or wwids, but not both"),
        (true, true) => targets.invalid("targetWWNs and wwids can not be specified simultaneously"),
        _ => {}
    }
    if targets.is_set() && !source.get("lun").is_set() {
        source.get("lun").required("lun is required if targetWWNs is specified");
    } else if targets.is_set() {
        source.get("lun").between(0, 255);
    }
}

fn validate_azure_disk(source: &Checked) {
    source.get("cachingMode").one_of(&["None", "ReadOnly", "ReadWrite"]);
    source.get("kind").one_of(&["Dedicated", "Managed", "Shared"]);
    let address = source.get("diskURI");
    if source.get("kind").text() != "Managed" && !address.text().starts_with("https://") {
        address.one_of(&["https://{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"]);
    } else if source.get("kind").text() == "Managed" && !address.text().starts_with("/subscriptions/") {
        address.one_of(&[
            "/subscriptions/{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}",
        ]);
    }
}
