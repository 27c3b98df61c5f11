//! HorizontalPodAutoscaler. `v2` is the stored version.

mod v1;

use serde_json::{Value, json};

use crate::builtin::check::Checked;
use crate::builtin::columns::{AGE, NAME, Row, column, join, or, plain};
use crate::builtin::defaults::{Defaults, fill};
use crate::builtin::kind::{Conversion, Kind, StatusRule};
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

/// A metric's `type`, and the field that describes a metric of that type.
const SOURCES: [(&str, &str); 5] = [
    ("ContainerResource", "containerResource"),
    ("External", "external"),
    ("Object", "object"),
    ("Pods", "pods"),
    ("Resource", "resource"),
];

const DEFAULT_CPU_PERCENT: i64 = 80;

pub(super) const V2: Kind = Kind {
    version: "v2",
    short_names: &["hpa"],
    categories: &["all"],
    status: StatusRule::Subresource,
    prepare: |autoscaler, _| v1::drop_annotations(autoscaler),
    validate,
    validate_status: |autoscaler, _| autoscaler.get("status").no_negative_fields(),
    columns: &[
        NAME,
        column("Reference", |row| {
            format!("{}/{}", row.text("spec.scaleTargetRef.kind"), row.text("spec.scaleTargetRef.name"))
                .into()
        }),
        column("Targets", targets),
        column("MinPods", |row| plain(row.get("spec.minReplicas")).into()),
        column("MaxPods", |row| row.int("spec.maxReplicas").into()),
        column("Replicas", |row| row.int("status.currentReplicas").into()),
        AGE,
    ],
    ..Kind::new("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
};

pub(super) const V1: Kind = Kind {
    version: "v1",
    stored_as: Some(Conversion { stored: &V2, to_stored: v1::to_v2, from_stored: v1::from_v2 }),
    ..V2
};

pub(super) const DEFAULTS: Defaults = &[
    ("autoscaling.v1.HorizontalPodAutoscalerSpec", |spec| fill(spec, &["minReplicas"], 1)),
    ("autoscaling.v2.HorizontalPodAutoscalerBehavior", default_behavior),
    ("autoscaling.v2.HorizontalPodAutoscalerSpec", |spec| {
        fill(spec, &["minReplicas"], 1);
        fill(spec, &["metrics"], vec![cpu_target(DEFAULT_CPU_PERCENT.into())]);
    }),
];

fn cpu_target(percent: Value) -> Value {
    json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}})
}

fn default_behavior(behavior: &mut Value) {
    let policy = |ty: &str, value: i32| json!({"type": ty, "value": value, "periodSeconds": 15});
    fill(behavior, &["scaleUp", "stabilizationWindowSeconds"], 0);
    fill(behavior, &["scaleUp", "policies"], vec![policy("Pods", 4), policy("Percent", 100)]);
    fill(behavior, &["scaleDown", "policies"], vec![policy("Percent", 100)]);
    for direction in ["scaleUp", "scaleDown"] {
        fill(behavior, &[direction, "selectPolicy"], "Max");
    }
}

fn validate(autoscaler: &Checked, write: &Write) {
    let spec = autoscaler.get("spec");
    let least = spec.get("minReplicas");
    let most = spec.get("maxReplicas");
    least.at_least(1);
    most.greater_than("0");
    if most.int() < least.int() {
        most.invalid("must be greater than or equal to `minReplicas`");
    }
    spec.get("scaleTargetRef.kind").require_name(names::path_segment);
    spec.get("scaleTargetRef.name").require_name(names::path_segment);
    let target = spec.get("scaleTargetRef");
    let api_version = spec.get("scaleTargetRef.apiVersion");
    let is_new_target = write.old.is_none_or(|old| old["spec"]["scaleTargetRef"] != *target.value);
    if is_new_target && !api_version.text().contains('/') && target.value["kind"] != "ReplicationController" {
        api_version.or_empty().invalid("apiVersion must specify API group");
    }
    let outlasts_pods = |metric: Checked| ["Object", "External"].contains(&metric.get("type").text());
    if least.int() == Some(0) && !spec.get("metrics").items().any(outlasts_pods) {
        spec.get("metrics").forbidden(
            "must specify at least one Object or External metric to support scaling to zero replicas",
        );
    }
    spec.get("metrics").items().for_each(|metric| validate_metric(&metric));
    for (_, rules) in spec.get("behavior").fields() {
        rules.get("stabilizationWindowSeconds").between(0, 3600);
        rules.get("selectPolicy").one_of(&["Disabled", "Max", "Min"]);
        for policy in rules.get("policies").items() {
            policy.get("type").one_of(&["Percent", "Pods"]);
            policy.get("value").greater_than("zero");
            let period = policy.get("periodSeconds");
            period.greater_than("zero");
            if period.int() > Some(1800) {
                period.invalid("must be less than or equal to 1800");
            }
        }
    }
}

fn validate_metric(metric: &Checked) {
    let ty = metric.get("type");
    ty.require();
    ty.one_of(&SOURCES.map(|(ty, _)| ty));
    let Some((_, field)) = SOURCES.iter().find(|(name, _)| *name == ty.text()) else { return };
    let source = metric.get(field);
    if !source.is_set() {
        return source.required("must populate information for the given metric source");
    }
    let is_resource = ty.text().ends_with("Resource");
    source.get(if is_resource { "name" } else { "metric.name" }).require();
    let target = source.get("target");
    target.get("type").require();
    if !["Utilization", "Value", "AverageValue"].contains(&target.get("type").text()) {
        target.get("type").invalid("must be either Utilization, Value, or AverageValue");
    }
    target.get("averageUtilization").greater_than("0");
    if target.fields().all(|(name, _)| name == "type") {
        if is_resource {
            target
                .get("averageUtilization")
                .required("must set either a target raw value or a target utilization");
        } else {
            target.get("averageValue").required("must set a target");
        }
    }
}

fn targets(row: &Row) -> Value {
    let metrics = row.items("spec.metrics");
    let progress = |(index, metric)| progress(metric, &row.get("status.currentMetrics")[index]);
    let shown = join(metrics.iter().enumerate().take(2).map(progress), ", ");
    if metrics.len() > 2 {
        format!("{shown} + {} more...", metrics.len() - 2).into()
    } else {
        or(shown, "<none>")
    }
}

/// Such as `cpu: 35%/80%`.
fn progress(metric: &Value, status: &Value) -> String {
    let Some((_, field)) = SOURCES.iter().find(|(ty, _)| metric["type"] == *ty) else {
        return "<unknown type>".into();
    };
    let target = &metric[field]["target"];
    let current = &status[field]["current"];
    let name = metric[field].str_at(&["name"]);
    let is_average = target.get("averageValue").is_some();
    let (measure, unit) = if is_average {
        ("averageValue", "")
    } else if name.is_empty() {
        ("value", "")
    } else {
        ("averageUtilization", "%")
    };
    let amount =
        |holder: &Value| holder.get(measure).map_or("<unknown>".into(), |amount| plain(amount) + unit);
    let ratio = format!("{}/{}", amount(current), amount(target));
    match name {
        "" if is_average && *field != "pods" => format!("{ratio} (avg)"),
        "" => ratio,
        name => format!("{name}: {ratio}"),
    }
}
