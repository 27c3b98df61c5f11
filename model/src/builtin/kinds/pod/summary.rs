//! The cells in which `kubectl get pods` sums up a Pod's containers.

use std::collections::HashSet;

use serde_json::Value;

use crate::builtin::columns::{Row, condition, is_true};
use crate::json::ValueExt;
use crate::table;

/// The names of the init containers that go on running beside the others.
fn sidecars<'a>(row: &Row<'a>) -> HashSet<&'a str> {
    let sidecars =
        row.items("spec.initContainers").iter().filter(|container| container["restartPolicy"] == "Always");
    sidecars.map(|sidecar| sidecar.str_at(&["name"])).collect()
}

fn is_started(sidecars: &HashSet<&str>, status: &Value) -> bool {
    status["started"] == true && sidecars.contains(status.str_at(&["name"]))
}

/// The position of the init container that the Pod is waiting for.
fn pending_init(row: &Row) -> Option<usize> {
    let has_succeeded = |status: &Value| status["state"]["terminated"]["exitCode"] == 0;
    let sidecars = sidecars(row);
    let mut statuses = row.items("status.initContainerStatuses").iter();
    statuses.position(|status| !has_succeeded(status) && !is_started(&sidecars, status))
}

fn is_initialising(row: &Row) -> bool {
    pending_init(row).is_some() && !is_true(row.object, "Initialized")
}

fn is_serving(status: &Value) -> bool {
    status["ready"] == true && status["state"].get("running").is_some()
}

/// Why a container is not running.
fn stopped_reason(status: &Value) -> Option<String> {
    let state = &status["state"];
    if let Some(reason) = state["waiting"]["reason"].as_str().or(state["terminated"]["reason"].as_str()) {
        return Some(reason.into());
    }
    let terminated = state.get("terminated")?;
    Some(match terminated.get("signal") {
        Some(signal) => format!("Signal:{signal}"),
        None => format!("ExitCode:{}", terminated["exitCode"]),
    })
}

pub(super) fn ready(row: &Row) -> Value {
    let inits = row.items("status.initContainerStatuses");
    let inits = inits.iter().take(pending_init(row).unwrap_or(inits.len()));
    let sidecars = sidecars(row);
    let mut ready = inits.filter(|status| is_started(&sidecars, status) && status["ready"] == true).count();
    if !is_initialising(row) {
        ready += row.items("status.containerStatuses").iter().filter(|status| is_serving(status)).count();
    }
    format!("{ready}/{}", row.count("spec.containers") + sidecars.len()).into()
}

pub(super) fn status(row: &Row) -> Value {
    let phase = row.text("status.phase");
    if row.object.is_terminating() && row.text("status.reason") == "NodeLost" {
        return "Unknown".into();
    }
    if row.object.is_terminating() && !super::has_ended(row.object) {
        return "Terminating".into();
    }
    let containers = if is_initialising(row) { &[] } else { row.items("status.containerStatuses") };
    if let Some(reason) = containers.iter().find_map(stopped_reason) {
        // One container has finished while another still serves.
        if reason == "Completed" && containers.iter().any(is_serving) {
            return if is_true(row.object, "Ready") { "Running" } else { "NotReady" }.into();
        }
        return reason.into();
    }
    if let Some(index) = pending_init(row) {
        return match stopped_reason(&row.get("status.initContainerStatuses")[index]) {
            Some(reason) if reason != "PodInitializing" => format!("Init:{reason}").into(),
            _ => format!("Init:{index}/{}", row.count("spec.initContainers")).into(),
        };
    }
    if condition(row.object, "PodScheduled").is_some_and(|found| found["reason"] == "SchedulingGated") {
        return "SchedulingGated".into();
    }
    row.get("status.reason").as_str().unwrap_or(phase).into()
}

pub(super) fn restarts(row: &Row) -> Value {
    let inits = row.items("status.initContainerStatuses").iter();
    let sidecars = sidecars(row);
    let counted: Vec<_> = match pending_init(row) {
        Some(index) if is_initialising(row) => inits.take(index + 1).collect(),
        _ => inits
            .filter(|status| sidecars.contains(status.str_at(&["name"])))
            .chain(row.items("status.containerStatuses"))
            .collect(),
    };
    let count: i64 = counted.iter().filter_map(|status| status["restartCount"].as_i64()).sum();
    let ends = counted
        .iter()
        .filter_map(|status| status.str_at(&["lastState", "terminated", "finishedAt"]).parse().ok());
    match ends.max() {
        Some(last) if count != 0 => format!("{count} ({} ago)", table::age(last, row.now)).into(),
        _ => count.to_string().into(),
    }
}

pub(super) fn readiness_gates(row: &Row) -> Value {
    let gates = row.items("spec.readinessGates");
    let met = row.items("status.conditions").iter().filter(|condition| condition["status"] == "True");
    let met: HashSet<_> = met.map(|condition| &condition["type"]).collect();
    let open = gates.iter().filter(|gate| met.contains(&gate["conditionType"])).count();
    if gates.is_empty() { "<none>".into() } else { format!("{open}/{}", gates.len()).into() }
}
