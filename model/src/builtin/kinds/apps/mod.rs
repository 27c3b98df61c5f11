//! Deployment, ReplicaSet, StatefulSet and DaemonSet.

mod validate;

use serde_json::{Value, json};

pub(super) use self::validate::pod_template as validate_template;
use super::pod::template::of_containers;
use super::pod::{gates, warnings};
use super::selector;
use crate::builtin::columns::{AGE, NAME, Printed, Row, column, or};
use crate::builtin::defaults::{Defaults, fill, items_mut};
use crate::builtin::kind::{Kind, StatusRule};
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

pub(super) const DESIRED: Printed = column("Desired", |row| row.int("spec.replicas").into()).typed("integer");
pub(super) const CURRENT: Printed =
    column("Current", |row| row.int("status.replicas").into()).typed("integer");
pub(super) const READY: Printed =
    column("Ready", |row| row.int("status.readyReplicas").into()).typed("integer");
pub(super) const CONTAINERS: Printed =
    column("Containers", |row| of_containers(row.get("spec.template"), "name")).wide();
pub(super) const IMAGES: Printed =
    column("Images", |row| of_containers(row.get("spec.template"), "image")).wide();
pub(super) const SELECTOR: Printed =
    column("Selector", |row| or(selector::text(row.get("spec.selector")), "<none>")).wide();

/// A DaemonSet numbers its templates in this annotation, which its controller copies to Pods.
const TEMPLATE_COUNT: &[&str] = &["metadata", "annotations", "deprecated.daemonset.template.generation"];

const fn workload(name: &'static str, plural: &'static str) -> Kind {
    Kind {
        categories: &["all"],
        status: StatusRule::Subresource,
        scalable: true,
        generation: &["spec"],
        prepare: gates::drop_from_workload,
        warnings: warnings::of_workload,
        ..Kind::new("apps", name, plural)
    }
}

pub(super) const DEPLOYMENT: Kind = Kind {
    short_names: &["deploy"],
    // Annotations are copied to its ReplicaSets, so its controller must notice them.
    generation: &["spec", "metadata.annotations"],
    reset_by_status: &[&["spec"], &["metadata", "labels"]],
    prepare: |deployment, write| {
        gates::drop_from_workload(deployment, write);
        if let Some(old) = write.old
            && write.part.is_status()
        {
            deployment.put_at(&["metadata", "labels"], old.at(&["metadata", "labels"]));
        }
    },
    validate: validate::deployment,
    validate_status: |deployment, write| {
        validate::counts(deployment, write, &["updatedReplicas", "readyReplicas", "availableReplicas"])
    },
    columns: &[
        NAME,
        column("Ready", ready),
        column("Up-to-date", |row| row.int("status.updatedReplicas").into()),
        column("Available", |row| row.int("status.availableReplicas").into()),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..workload("Deployment", "deployments")
};

pub(super) const REPLICA_SET: Kind = Kind {
    short_names: &["rs"],
    validate: validate::replica_set,
    validate_status: |set, write| {
        validate::counts(set, write, &["fullyLabeledReplicas", "readyReplicas", "availableReplicas"])
    },
    columns: &[NAME, DESIRED, CURRENT, READY, AGE, CONTAINERS, IMAGES, SELECTOR],
    ..workload("ReplicaSet", "replicasets")
};

pub(super) const STATEFUL_SET: Kind = Kind {
    short_names: &["sts"],
    name_rule: names::dns_label,
    validate: validate::stateful_set,
    validate_status: |set, write| {
        validate::counts(
            set,
            write,
            &["readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"],
        );
    },
    columns: &[NAME, column("Ready", ready), AGE, CONTAINERS, IMAGES],
    ..workload("StatefulSet", "statefulsets")
};

pub(super) const DAEMON_SET: Kind = Kind {
    short_names: &["ds"],
    scalable: false,
    prepare: |set, write| {
        gates::drop_from_workload(set, write);
        count_templates(set, write);
    },
    validate: validate::daemon_set,
    validate_status: |set, _| set.get("status").no_negative_fields(),
    columns: &[
        NAME,
        column("Desired", |row| row.int("status.desiredNumberScheduled").into()).typed("integer"),
        column("Current", |row| row.int("status.currentNumberScheduled").into()).typed("integer"),
        column("Ready", |row| row.int("status.numberReady").into()).typed("integer"),
        column("Up-to-date", |row| row.int("status.updatedNumberScheduled").into()).typed("integer"),
        column("Available", |row| row.int("status.numberAvailable").into()).typed("integer"),
        column("Node Selector", |row| {
            or(selector::pairs(row.get("spec.template.spec.nodeSelector")), "<none>")
        }),
        AGE,
        CONTAINERS,
        IMAGES,
        SELECTOR,
    ],
    ..workload("DaemonSet", "daemonsets")
};

pub(super) const DEFAULTS: Defaults = &[
    ("apps.v1.DaemonSet", |set| fill(set, TEMPLATE_COUNT, "0")),
    ("apps.v1.DaemonSetSpec", |spec| fill(spec, &["revisionHistoryLimit"], 10)),
    ("apps.v1.DaemonSetUpdateStrategy", |strategy| default_rolling_update(strategy, 1.into(), 0.into())),
    ("apps.v1.DeploymentSpec", |spec| {
        fill(spec, &["replicas"], 1);
        fill(spec, &["revisionHistoryLimit"], 10);
        fill(spec, &["progressDeadlineSeconds"], 600);
    }),
    ("apps.v1.DeploymentStrategy", |strategy| default_rolling_update(strategy, "25%".into(), "25%".into())),
    ("apps.v1.ReplicaSetSpec", |spec| fill(spec, &["replicas"], 1)),
    ("apps.v1.StatefulSetSpec", default_stateful_set),
];

fn ready(row: &Row) -> Value {
    format!("{}/{}", row.int("status.readyReplicas"), row.int("spec.replicas")).into()
}

fn default_rolling_update(strategy: &mut Value, max_unavailable: Value, max_surge: Value) {
    fill(strategy, &["type"], "RollingUpdate");
    if strategy["type"] == "RollingUpdate" {
        fill(strategy, &["rollingUpdate", "maxUnavailable"], max_unavailable);
        fill(strategy, &["rollingUpdate", "maxSurge"], max_surge);
    }
}

fn default_stateful_set(spec: &mut Value) {
    fill(spec, &["replicas"], 1);
    fill(spec, &["revisionHistoryLimit"], 10);
    fill(spec, &["podManagementPolicy"], "OrderedReady");
    fill(spec, &["persistentVolumeClaimRetentionPolicy", "whenDeleted"], "Retain");
    fill(spec, &["persistentVolumeClaimRetentionPolicy", "whenScaled"], "Retain");
    if let Some(strategy) = spec.get_mut("updateStrategy") {
        if strategy.get("type").is_none() {
            strategy.set_at(&["type"], "RollingUpdate");
            fill(strategy, &["rollingUpdate"], json!({}));
        }
        if strategy["type"] == "RollingUpdate" && strategy.get("rollingUpdate").is_some() {
            fill(strategy, &["rollingUpdate", "partition"], 0);
        }
    }
    for claim in items_mut(spec, &["volumeClaimTemplates"]) {
        claim.set_at(&["apiVersion"], "v1");
        claim.set_at(&["kind"], "PersistentVolumeClaim");
    }
}

/// Starts the count at 1 or at what the creator gave, and raises it whenever the template changes.
fn count_templates(set: &mut Value, write: &Write) {
    let mut count = write.old.unwrap_or(set).str_at(TEMPLATE_COUNT).parse::<i64>().unwrap_or_default().max(1);
    if write.old.is_some_and(|old| old["spec"]["template"] != set["spec"]["template"]) {
        count = count.saturating_add(1);
    }
    set.set_at(TEMPLATE_COUNT, count.to_string());
}
