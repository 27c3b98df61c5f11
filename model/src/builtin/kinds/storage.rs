//! The kinds of the group `storage.k8s.io`.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::selector;
use super::volume::{self, sources};
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, CREATED_AT, NAME, column, join, or, plain};
use crate::builtin::defaults::{Defaults, fill, protect};
use crate::builtin::kind::{Kind, StatusRule};
use crate::builtin::{ATTRIBUTES_PROTECTION_FINALIZER, Verbs};
use crate::field::FieldError;
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

const fn storage(name: &'static str, plural: &'static str) -> Kind {
    Kind {
        namespaced: false,
        verbs: Verbs { delete_returns_object: true, unconditional_update: false, ..Verbs::USUAL },
        ..Kind::new("storage.k8s.io", name, plural)
    }
}

pub(super) const STORAGE_CLASS: Kind = Kind {
    short_names: &["sc"],
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    validate: validate_class,
    columns: &[
        column("Name", |row| {
            let mark = if is_default_storage_class(row.object) { " (default)" } else { "" };
            format!("{}{mark}", row.object.name()).into()
        })
        .of_names(),
        column("Provisioner", |row| row.text("provisioner").into()),
        column("ReclaimPolicy", |row| row.text("reclaimPolicy").into()),
        column("VolumeBindingMode", |row| row.text("volumeBindingMode").into()),
        column("AllowVolumeExpansion", |row| row.flag("allowVolumeExpansion")),
        AGE,
    ],
    ..storage("StorageClass", "storageclasses")
};

pub(super) const VOLUME_ATTRIBUTES_CLASS: Kind = Kind {
    short_names: &["vac"],
    verbs: STORAGE_CLASS.verbs,
    preset: |class, write| protect(class, write, ATTRIBUTES_PROTECTION_FINALIZER),
    validate: |class, write| {
        class.get("driverName").require_name(provisioner);
        class.get("parameters").require_because("must contain at least one key/value pair");
        validate_parameters(&class.get("parameters"));
        forbid_changes(class, write, &["driverName", "parameters"]);
    },
    columns: &[NAME, column("DriverName", |row| row.text("driverName").into()), AGE],
    ..storage("VolumeAttributesClass", "volumeattributesclasses")
};

pub(super) const VOLUME_ATTACHMENT: Kind = Kind {
    status: StatusRule::Subresource,
    validate: validate_attachment,
    columns: &[
        NAME,
        column("Attacher", |row| row.text("spec.attacher").into()).of_names(),
        column("PV", |row| row.text("spec.source.persistentVolumeName").into()),
        column("Node", |row| row.text("spec.nodeName").into()),
        column("Attached", |row| row.flag("status.attached")).typed("boolean"),
        AGE,
    ],
    ..storage("VolumeAttachment", "volumeattachments")
};

pub(super) const CSI_DRIVER: Kind = Kind {
    validate: validate_driver,
    // Unlike other kinds, a new driver has no generation. It gets its first when its spec changes.
    prepare: |driver, write| {
        if let Some(old) = write.old.filter(|old| old["spec"] != driver["spec"]) {
            let generation = old["metadata"]["generation"].as_i64().unwrap_or_default();
            driver.set_at(&["metadata", "generation"], generation.saturating_add(1));
        }
    },
    columns: &[
        NAME,
        column("AttachRequired", |row| row.flag("spec.attachRequired")).typed("boolean"),
        column("PodInfoOnMount", |row| row.flag("spec.podInfoOnMount")).typed("boolean"),
        column("StorageCapacity", |row| row.flag("spec.storageCapacity")).typed("boolean"),
        column("TokenRequests", |row| match row.items("spec.tokenRequests") {
            [] => "<unset>".into(),
            requests => join(requests.iter().map(|request| request.str_at(&["audience"])), ",").into(),
        }),
        column("RequiresRepublish", |row| row.flag("spec.requiresRepublish")).typed("boolean"),
        column("Modes", |row| {
            or(join(row.items("spec.volumeLifecycleModes").iter().map(plain), ","), "<none>")
        }),
        AGE,
    ],
    ..storage("CSIDriver", "csidrivers")
};

pub(super) const CSI_NODE: Kind = Kind {
    validate: validate_node,
    columns: &[NAME, column("Drivers", |row| row.count("spec.drivers").into()).typed("integer"), AGE],
    ..storage("CSINode", "csinodes")
};

pub(super) const CSI_STORAGE_CAPACITY: Kind = Kind {
    namespaced: true,
    verbs: Verbs { unconditional_update: false, ..Verbs::USUAL },
    validate: |capacity, write| {
        selector::validate(&capacity.get("nodeTopology"));
        capacity.get("storageClassName").follows(names::dns_subdomain);
        capacity.get("capacity").not_negative_amount();
        if let Some(old) = write.old {
            capacity.immutable(old, &["nodeTopology", "storageClassName"]);
        }
    },
    columns: &[NAME, CREATED_AT],
    ..storage("CSIStorageCapacity", "csistoragecapacities")
};

pub(super) const DEFAULTS: Defaults = &[
    ("storage.v1.CSIDriverSpec", |spec| {
        fill(spec, &["attachRequired"], true);
        fill(spec, &["fsGroupPolicy"], "ReadWriteOnceWithFSType");
        fill(spec, &["volumeLifecycleModes"], vec!["Persistent"]);
        for flag in ["podInfoOnMount", "storageCapacity", "requiresRepublish", "seLinuxMount"] {
            fill(spec, &[flag], false);
        }
    }),
    ("storage.v1.StorageClass", |class| {
        fill(class, &["reclaimPolicy"], "Delete");
        fill(class, &["volumeBindingMode"], "Immediate");
    }),
];

/// Whether a StorageClass is marked as the one for claims that name none.
pub(crate) fn is_default_storage_class(class: &Value) -> bool {
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
        .iter()
        .any(|key| class["metadata"]["annotations"][key] == "true")
}

fn provisioner(name: &str) -> Vec<String> {
    names::qualified_name(&name.to_lowercase())
}

fn validate_parameters(parameters: &Checked) {
    if parameters.entries().count() > 512 {
        return parameters.report(FieldError::too_long(parameters.path, 512));
    }
    if parameters.entry("").is_set() {
        parameters.invalid_unshown("field can not be empty.");
    }
    if parameters.entries().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > 256 << 10 {
        parameters.report(FieldError::too_long(parameters.path, 256 << 10));
    }
}

fn forbid_changes(class: &Checked, write: &Write, fields: &[&str]) {
    for field in fields.iter().filter(|field| write.old.is_some_and(|old| old[field] != class.value[field])) {
        class.get(field).forbidden(format!("updates to {field} are forbidden."));
    }
}

fn validate_class(class: &Checked, write: &Write) {
    class.get("provisioner").require_name(provisioner);
    validate_parameters(&class.get("parameters"));
    if let Some(policy) = class.get("reclaimPolicy").if_not_empty() {
        policy.one_of(&["Delete", "Retain"]);
    }
    class.get("volumeBindingMode").one_of(&["Immediate", "WaitForFirstConsumer"]);
    // Kubernetes takes an empty term for a repetition.
    let mut terms = HashSet::from(["{}".to_owned()]);
    for term in class.get("allowedTopologies").items() {
        if !terms.insert(term.value.to_string()) {
            term.get("matchLabelExpressions").holding(&"".into()).duplicate();
        }
        let mut keys = HashSet::new();
        for expression in term.get("matchLabelExpressions").items() {
            expression.get("key").follows(names::qualified_name);
            expression.get("key").unique(&mut keys);
            expression.get("values").require();
            expression.get("values").distinct_items();
        }
    }
    forbid_changes(class, write, &["parameters", "provisioner", "reclaimPolicy"]);
    if let Some(old) = write.old {
        class.immutable(old, &["volumeBindingMode"]);
    }
}

fn validate_attachment(attachment: &Checked, write: &Write) {
    let spec = attachment.get("spec");
    spec.get("attacher").require();
    if write.old.is_none() {
        sources::validate_driver(&spec.get("attacher"));
        spec.get("source.persistentVolumeName").follows(names::dns_subdomain);
    }
    spec.get("nodeName").follows(names::dns_subdomain);
    let source = spec.get("source");
    match (source.get("inlineVolumeSpec").if_set(), source.get("persistentVolumeName").if_set()) {
        (None, None) => {
            source.required("must specify exactly one of inlineVolumeSpec and persistentVolumeName")
        }
        (Some(_), Some(_)) => {
            source.forbidden("must specify exactly one of inlineVolumeSpec and persistentVolumeName")
        }
        (Some(inline), None) => volume::validate_inline(&inline),
        (None, Some(name)) => _ = name.require_because("must specify non empty persistentVolumeName"),
    }
    if let Some(old) = write.old {
        attachment.immutable(old, &["spec"]);
    }
}

fn validate_driver(driver: &Checked, write: &Write) {
    let spec = driver.get("spec");
    spec.get("fsGroupPolicy").one_of(&["File", "None", "ReadWriteOnceWithFSType"]);
    let modes = spec.get("volumeLifecycleModes");
    modes.items().for_each(|mode| modes.holding(mode.value).one_of(&["Persistent", "Ephemeral"]));
    let mut audiences = HashSet::new();
    for request in spec.get("tokenRequests").items() {
        request.get("audience").unique(&mut audiences);
        if request.get("expirationSeconds").is_set() {
            super::pod::validate_token_lifetime(&request.get("expirationSeconds"));
        }
    }
    let Some(old) = write.old else { return };
    if old["spec"]["attachRequired"] != spec.value["attachRequired"] {
        spec.get_as("attachRequired", "attachedRequired").invalid("field is immutable");
    }
    driver.immutable(old, &["spec.volumeLifecycleModes"]);
}

fn validate_node(node: &Checked, write: &Write) {
    let mut seen = HashSet::new();
    let earlier = write.old.map_or(&[][..], |old| old.items_at(&["spec", "drivers"]));
    let earlier: HashMap<_, _> = earlier.iter().map(|driver| (&driver["name"], driver)).collect();
    for driver in node.get("spec.drivers").items() {
        sources::validate_driver(&driver.get("name"));
        driver.get("name").unique(&mut seen);
        driver.get("nodeID").require();
        if driver.get("nodeID").text().len() > 256 {
            driver.get("nodeID").invalid("must be 256 characters or less");
        }
        driver.get("allocatable.count").at_least(0);
        let mut keys = HashSet::new();
        for key in driver.get("topologyKeys").items() {
            let key = driver.holding(key.value);
            key.require();
            key.follows(names::qualified_name);
            key.unique(&mut keys);
        }
        if earlier.get(&driver.value["name"]).is_some_and(|earlier| *earlier != driver.value) {
            node.get("spec.drivers").holding(driver.value).invalid("field is immutable");
        }
    }
}
