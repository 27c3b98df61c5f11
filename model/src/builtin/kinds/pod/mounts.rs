//! Checks of the ways in which a container uses its pod's volumes.

use std::collections::{HashMap, HashSet};

use crate::builtin::check::Checked;

/// The volumes that a pod's containers may name.
pub(super) type Volumes = HashMap<String, Backing>;

/// Only a volume that a claim backs can be a block device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backing {
    Claim,
    Other,
}

pub(super) fn validate(container: &Checked, volumes: &Volumes) {
    let mounts = container.get("volumeMounts");
    let devices = container.get("volumeDevices");
    let is_privileged = *container.get("securityContext.privileged").value == true;

    let mut paths = HashSet::new();
    let as_devices = Uses::of(&devices, "devicePath");
    for mount in mounts.items() {
        let name = mount.get("name");
        let path = mount.get("mountPath");
        name.require();
        if !volumes.contains_key(name.text()) {
            name.not_found();
        }
        path.require();
        if !paths.insert(path.text().to_owned()) {
            path.invalid("must be unique");
        }
        if as_devices.names.contains(name.text()) {
            name.invalid("must not already exist in volumeDevices");
        }
        if as_devices.paths.contains(path.text()) {
            path.invalid("must not already exist as a path in volumeDevices");
        }
        if mount.get("subPath").is_set() && mount.get("subPathExpr").is_set() {
            mount.get("subPathExpr").invalid("subPathExpr and subPath are mutually exclusive");
        }
        // Kubernetes leaves the mount's index out of these errors.
        validate_options(&mounts.holding(mount.value), is_privileged);
    }
    validate_devices(&devices, volumes, &Uses::of(&mounts, "mountPath"));
}

fn validate_options(mount: &Checked, is_privileged: bool) {
    mount.get("subPath").descending_path();
    mount.get("subPathExpr").descending_path();
    let propagation = mount.get("mountPropagation");
    propagation.one_of(&["Bidirectional", "HostToContainer", "None"]);
    if propagation.text() == "Bidirectional" && !is_privileged {
        propagation.forbidden("Bidirectional mount propagation is available only to privileged containers");
    }
    let recursive = mount.get("recursiveReadOnly");
    recursive.one_of(&["Disabled", "Enabled", "IfPossible"]);
    if ["Enabled", "IfPossible"].contains(&recursive.text()) {
        if mount.get("readOnly").is_empty() {
            recursive.forbidden("may only be specified when readOnly is true");
        }
        if propagation.is_set() && propagation.text() != "None" {
            recursive.forbidden("may only be specified when mountPropagation is None or not specified");
        }
    }
}

fn validate_devices(devices: &Checked, volumes: &Volumes, as_mounts: &Uses) {
    let mut earlier = Uses::default();
    for device in devices.items() {
        let name = device.get("name");
        let path = device.get("devicePath");
        name.require();
        if !earlier.names.insert(name.text().into()) {
            name.invalid("must be unique");
        }
        match volumes.get(name.text()) {
            Some(Backing::Claim) => {}
            Some(Backing::Other) => {
                name.invalid(
                    "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode",
                );
            }
            None => name.not_found(),
        }
        path.require();
        if path.text().split('/').any(|step| step == "..") {
            path.invalid("can not contain backsteps ('..')");
        } else if !earlier.paths.insert(path.text().into()) {
            path.invalid("must be unique");
        }
        if as_mounts.names.contains(name.text()) {
            name.invalid("must not already exist in volumeMounts");
        }
        if as_mounts.paths.contains(path.text()) {
            path.invalid("must not already exist as a path in volumeMounts");
        }
    }
}

/// The volumes and the paths in a list of mounts or of devices.
#[derive(Default)]
struct Uses {
    names: HashSet<String>,
    paths: HashSet<String>,
}

impl Uses {
    fn of(list: &Checked, path_field: &str) -> Self {
        let all = |field| list.items().map(|item| item.get(field).text().to_owned()).collect();
        Self { names: all("name"), paths: all(path_field) }
    }
}
