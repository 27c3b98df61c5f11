//! Event, which two groups serve under different field names. The core group's form is the stored one.

use serde_json::Value;

use crate::builtin::check::Checked;
use crate::builtin::columns::{NAME, Row, column};
use crate::builtin::defaults::fill;
use crate::builtin::kind::{Conversion, Kind};
use crate::builtin::{Storage, Verbs};
use crate::json::ValueExt;
use crate::names;
use crate::resource::Write;

/// The core group's name for a field, then `events.k8s.io`'s.
const RENAMED: [(&str, &str); 7] = [
    ("count", "deprecatedCount"),
    ("firstTimestamp", "deprecatedFirstTimestamp"),
    ("involvedObject", "regarding"),
    ("lastTimestamp", "deprecatedLastTimestamp"),
    ("message", "note"),
    ("reportingComponent", "reportingController"),
    ("source", "deprecatedSource"),
];

pub(super) const CORE_EVENT: Kind = Kind {
    short_names: &["ev"],
    name_rule: names::path_segment,
    verbs: Verbs { create_on_update: true, ..Verbs::USUAL },
    storage: Storage::ShortLived,
    selectable_fields: &[
        "involvedObject.apiVersion",
        "involvedObject.fieldPath",
        "involvedObject.kind",
        "involvedObject.name",
        "involvedObject.namespace",
        "involvedObject.resourceVersion",
        "involvedObject.uid",
        "reason",
        "reportingComponent",
        "source",
        "type",
    ],
    selectable_value: |event, field| if field == "source" { Some(component(event).into()) } else { None },
    selectable_sources: &["reportingComponent"],
    validate: validate_core,
    columns: &[
        column("Last Seen", |row| {
            first_age(row, &["series.lastObservedTime", "lastTimestamp", "firstTimestamp"])
        }),
        column("Type", |row| row.text("type").into()),
        column("Reason", |row| row.text("reason").into()),
        column("Object", |row| {
            match (row.text("involvedObject.kind").to_lowercase(), row.text("involvedObject.name")) {
                (kind, "") => kind.into(),
                (kind, name) => format!("{kind}/{name}").into(),
            }
        }),
        column("Subobject", |row| row.text("involvedObject.fieldPath").into()).wide(),
        column("Source", |row| {
            match row.get("source.host").as_str().unwrap_or(row.text("reportingInstance")) {
                "" => component(row.object).into(),
                instance => format!("{}, {instance}", component(row.object)).into(),
            }
        })
        .wide(),
        column("Message", |row| row.text("message").trim().into()),
        column("First Seen", |row| first_age(row, &["firstTimestamp"])).wide(),
        column("Count", |row| match row.get("series") {
            Value::Null => row.get("count").as_i64().unwrap_or(1).into(),
            _ => row.int("series.count").into(),
        })
        .wide(),
        NAME.wide(),
    ],
    ..Kind::new("", "Event", "events")
};

pub(super) const EVENT: Kind = Kind {
    group: "events.k8s.io",
    name_rule: names::dns_subdomain,
    stored_as: Some(Conversion { stored: &CORE_EVENT, to_stored: to_core, from_stored: from_core }),
    selectable_fields: &[
        "reason",
        "regarding.apiVersion",
        "regarding.fieldPath",
        "regarding.kind",
        "regarding.name",
        "regarding.namespace",
        "regarding.resourceVersion",
        "regarding.uid",
        "reportingController",
        "type",
    ],
    validate: validate_strictly,
    ..CORE_EVENT
};

fn rename(event: &mut Value, from: &str, to: &str) {
    if let Some(value) = event.remove_at(&[from]) {
        event.set_at(&[to], value);
    }
}

fn to_core(event: &mut Value) {
    RENAMED.iter().for_each(|(core, newer)| rename(event, newer, core));
    fill(event, &["reportingComponent"], "");
    fill(event, &["reportingInstance"], "");
    if event["series"]["count"] == 0 {
        event.remove_at(&["series", "count"]);
    }
}

fn from_core(event: &mut Value) {
    RENAMED.iter().for_each(|(core, newer)| rename(event, core, newer));
    event.make_object().retain(|_, value| value != "");
    if let Some(series) = event.get_mut("series") {
        fill(series, &["count"], 0);
    }
}

fn component(event: &Value) -> &str {
    event["source"]["component"].as_str().unwrap_or(event.str_at(&["reportingComponent"]))
}

/// The age of the first of these times that is set, or else of `eventTime`.
fn first_age(row: &Row, paths: &[&str]) -> Value {
    row.age(paths.iter().find(|path| !row.get(path).is_null()).unwrap_or(&"eventTime")).into()
}

fn validate_core(event: &Checked, _: &Write) {
    let namespace = event.value.namespace();
    let involved = event.get("involvedObject.namespace");
    let is_timed = event.get("eventTime").is_set();
    let is_in_right_namespace = match involved.text() {
        "" => namespace == "default" || is_timed && namespace == "kube-system",
        involved => is_timed || involved == namespace,
    };
    if !is_in_right_namespace {
        involved.or_empty().invalid("does not match event.namespace");
    }
    if !is_timed {
        return;
    }
    let reporter = event.get("reportingComponent");
    reporter.require();
    reporter.follows(names::qualified_name);
    for (field, most) in [("reportingInstance", 128), ("action", 128), ("reason", 128), ("message", 1024)] {
        if field != "message" {
            event.get(field).require();
        }
        if event.get(field).text().len() > most {
            event.get(field).invalid_unshown(format!("can have at most {most} characters"));
        }
    }
}

/// `events.k8s.io` refuses the older fields, and lets only the series change.
fn validate_strictly(event: &Checked, write: &Write) {
    validate_core(event, write);
    let series = event.get("series");
    if series.is_set() && write.old.is_none_or(|old| old["series"] != *series.value) {
        if series.get("count").int() < Some(2) {
            series.get("count").invalid_unshown("should be at least 2");
        }
        series.get("lastObservedTime").require();
    }
    if let Some(old) = write.old {
        event.immutable(
            old,
            &["involvedObject", "related", "type", "reason", "action", "message", "eventTime"],
        );
        event.immutable(old, &["source", "firstTimestamp", "lastTimestamp", "count", "reportingInstance"]);
        let reporter = event.get_as("reportingComponent", "reportingController");
        if *reporter.value != old["reportingComponent"] {
            reporter.invalid("field is immutable");
        }
        return;
    }
    event.get("eventTime").require();
    if !["Normal", "Warning"].contains(&event.get("type").text()) {
        event.get("type").invalid_unshown(format!("has invalid value: {}", event.get("type").text()));
    }
    for field in ["firstTimestamp", "lastTimestamp", "count", "source"] {
        if let Some(field) = event.get(field).if_not_empty() {
            field.invalid_unshown("needs to be unset");
        }
    }
}
