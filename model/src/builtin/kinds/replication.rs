//! ReplicationController, PodTemplate and ControllerRevision.

use serde_json::Value;

use super::apps::{self, CONTAINERS, IMAGES};
use super::pod::template::{self, of_containers};
use super::pod::{gates, warnings};
use super::selector;
use crate::builtin::Verbs;
use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, or};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::Kind;
use crate::json::ValueExt;
use crate::resource::Write;

pub(super) const REPLICATION_CONTROLLER: Kind = Kind {
    selectable_fields: &["status.replicas"],
    group: "",
    name: "ReplicationController",
    plural: "replicationcontrollers",
    short_names: &["rc"],
    validate,
    columns: &[
        NAME,
        apps::DESIRED,
        apps::CURRENT,
        apps::READY,
        AGE,
        CONTAINERS,
        IMAGES,
        column("Selector", |row| or(selector::pairs(row.get("spec.selector")), "<none>")).wide(),
    ],
    ..apps::REPLICA_SET
};

pub(super) const POD_TEMPLATE: Kind = Kind {
    generation: &["template"],
    verbs: Verbs { delete_returns_object: true, ..Verbs::USUAL },
    prepare: |object, write| gates::drop_from_spec_at("template.spec", object, write),
    validate: |object, _| template::validate(&object.get("template"), &[]),
    warnings: |object, write| warnings::of_spec_at("template.spec", object, write),
    columns: &[
        NAME,
        column("Containers", |row| of_containers(row.get("template"), "name")),
        column("Images", |row| of_containers(row.get("template"), "image")),
        column("Pod Labels", |row| or(selector::pairs(row.get("template.metadata.labels")), "<none>")),
    ],
    ..Kind::new("", "PodTemplate", "podtemplates")
};

pub(super) const CONTROLLER_REVISION: Kind = Kind {
    validate: |revision, write| {
        if write.old.is_none() {
            revision.get("data").require_set_because("data is mandatory");
        }
        revision.get("revision").at_least(0);
        if let Some(old) = write.old {
            revision.immutable(old, &["data"]);
        }
    },
    columns: &[
        NAME,
        column("Controller", controller),
        column("Revision", |row| row.int("revision").into()),
        AGE,
    ],
    ..Kind::new("apps", "ControllerRevision", "controllerrevisions")
};

pub(super) const DEFAULTS: Defaults = &[("core.v1.ReplicationController", |controller| {
    if let Some(labels) = controller.at(&["spec", "template", "metadata", "labels"]).cloned() {
        fill(controller, &["spec", "selector"], labels.clone());
        fill(controller, &["metadata", "labels"], labels);
    }
})];

fn validate(controller: &Checked, _: &Write) {
    let spec = controller.get("spec");
    spec.no_negative_fields();
    spec.get("selector").require();
    let Some(pod) = spec.get("template").if_set() else { return spec.get("template").required("") };
    let labels = pod.get("metadata.labels");
    if spec.get("selector").entries().any(|(key, value)| labels.value[key] != *value.value) {
        labels.invalid("`selector` does not match template `labels`");
    }
    apps::validate_template(&spec, "ReplicationController");
}

/// The owner, as in `statefulset.apps/web`.
fn controller(row: &Row) -> Value {
    let Some(owner) = row.items("metadata.ownerReferences").iter().find(|owner| owner["controller"] == true)
    else {
        return "<none>".into();
    };
    let group = owner.str_at(&["apiVersion"]).split_once('/').map(|(group, _)| format!(".{group}"));
    let kind = owner.str_at(&["kind"]).to_lowercase();
    format!("{kind}{}/{}", group.unwrap_or_default(), owner.str_at(&["name"])).into()
}
