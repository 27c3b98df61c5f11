//! ResourceSlice: the devices that one driver offers.

use std::collections::HashSet;

use super::{MAX_ENTRIES, device, validate_attribute_name, validate_pool_name};
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, column};
use crate::builtin::kind::Kind;
use crate::builtin::kinds::selector;
use crate::builtin::kinds::volume::sources::validate_driver;
use crate::names;
use crate::resource::Write;

pub(in crate::builtin::kinds) const RESOURCE_SLICE: Kind = Kind {
    namespaced: false,
    generation: &["spec"],
    selectable_fields: &["spec.driver", "spec.nodeName"],
    validate,
    columns: &[
        NAME,
        column("Node", |row| row.text("spec.nodeName").into()),
        column("Driver", |row| row.text("spec.driver").into()),
        column("Pool", |row| row.text("spec.pool.name").into()),
        AGE,
    ],
    ..device("ResourceSlice", "resourceslices")
};

fn validate(slice: &Checked, write: &Write) {
    let spec = slice.get("spec");
    validate_driver(&spec.get("driver"));
    validate_pool_name(&spec.get("pool.name"));
    spec.get("pool.resourceSliceCount").greater_than("zero");
    if spec.get("pool.generation").int() < Some(0) {
        spec.get("pool.generation").invalid("must be greater than or equal to zero");
    }
    if let Some(old) = write.old {
        slice.immutable(old, &["spec.pool.name", "spec.driver", "spec.nodeName"]);
    }
    validate_nodes(&spec);
    let devices = spec.get("devices");
    devices.at_most_items(128);
    let mut seen = HashSet::new();
    for device in devices.items() {
        device.get("name").follows(names::dns_label);
        device.get("name").unique(&mut seen);
        validate_device(&device);
    }
}

fn validate_nodes(spec: &Checked) {
    const ONE_OF: &str =
        "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";
    match spec.get("nodeName").if_set() {
        Some(name) if name.is_empty() => name.invalid("must be either unset or set to a non-empty string"),
        Some(name) => name.follows(names::dns_subdomain),
        None => {}
    }
    if *spec.get("allNodes").value == false {
        spec.get("allNodes").invalid("must be either unset or set to true");
    }
    let nodes = spec.get("nodeSelector");
    if nodes.is_set() {
        selector::validate_of_nodes(&nodes);
        if nodes.get("nodeSelectorTerms").items().count() != 1 {
            nodes.get("nodeSelectorTerms").invalid("must have exactly one node selector term");
        }
    }
    match [!spec.get("nodeName").is_empty(), nodes.is_set(), !spec.get("allNodes").is_empty()]
        .iter()
        .filter(|is_set| **is_set)
        .count()
    {
        0 => spec.required(ONE_OF),
        1 => {}
        _ => spec.invalid(format!("{ONE_OF}, but multiple fields are set")),
    }
}

fn validate_device(device: &Checked) {
    let attributes = device.get("attributes");
    let capacity = device.get("capacity");
    for (name, entry) in attributes.entries().chain(capacity.entries()) {
        validate_attribute_name(&entry.holding(&name.into()));
    }
    if attributes.entries().count() + capacity.entries().count() > MAX_ENTRIES {
        device
            .invalid(format!("the total number of attributes and capacities must not exceed {MAX_ENTRIES}"));
    }
    for (_, attribute) in attributes.entries() {
        match attribute.fields().count() {
            0 => attribute.required("exactly one value must be specified"),
            1 => {}
            _ => attribute.invalid("exactly one value must be specified"),
        }
        attribute.get("string").at_most_bytes(64);
        let Some(version) = attribute.get("version").if_set() else { continue };
        version.at_most_bytes(64);
        if semver::Version::parse(version.text()).is_err() {
            version.invalid("must be a string compatible with semver.org spec 2.0.0");
        }
    }
}
