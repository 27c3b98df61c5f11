//! Checks of a Job's status, which may only move forward.

use std::collections::HashSet;

use serde_json::Value;

use super::policies::parse_indexes;
use crate::builtin::check::Checked;
use crate::builtin::columns::is_true;
use crate::resource::Write;

pub(super) fn validate(job: &Checked, write: &Write) {
    let status = job.get("status");
    status.no_negative_fields();
    let mut seen = HashSet::new();
    for list in ["uncountedTerminatedPods.succeeded", "uncountedTerminatedPods.failed"] {
        for uid in status.get(list).items() {
            if uid.is_empty() {
                uid.invalid("must not be empty");
            } else {
                uid.unique(&mut seen);
            }
        }
    }
    validate_conditions(job);
    validate_progress(job);
    validate_indexes(job);
    if let Some(old) = write.old {
        validate_change(job, old);
    }
}

fn validate_conditions(job: &Checked) {
    let has = |condition| is_true(job.value, condition);
    let conditions = job.get("status.conditions");
    for (one, other) in [
        ("Complete", "Failed"),
        ("Complete", "FailureTarget"),
        ("SuccessCriteriaMet", "Failed"),
        ("SuccessCriteriaMet", "FailureTarget"),
    ] {
        if has(one) && has(other) {
            conditions.invalid(format!("cannot set {one}=True and {other}=true conditions"));
        }
    }
    for (end, before) in [("Failed", "FailureTarget"), ("Complete", "SuccessCriteriaMet")] {
        if has(end) && !has(before) {
            conditions
                .invalid(format!("cannot set {end}=True condition without the {before}=true condition"));
        }
    }
}

fn validate_progress(job: &Checked) {
    let status = job.get("status");
    let is_complete = is_true(job.value, "Complete");
    let start = status.get("startTime");
    let end = status.get("completionTime");
    if is_complete {
        end.require_set_because("completionTime is required for Complete jobs");
    } else if end.is_set() {
        end.invalid("cannot set completionTime when there is no Complete=True condition");
    }
    // Times are in one canonical form, which sorts as text.
    if end.is_set() && end.text() < start.text() {
        end.invalid("must be equal to or after `startTime`");
    }
    if let Some(ready) = status.get("ready").if_set()
        && ready.int() > Some(status.get("active").int().unwrap_or_default())
    {
        ready.invalid("cannot set more ready pods than active");
    }
    if !is_complete && !is_true(job.value, "Failed") {
        return;
    }
    for field in ["active", "terminating"] {
        if status.get(field).int() > Some(0) {
            status.get(field).invalid(format!("{field}>0 is invalid for finished job"));
        }
    }
    if job.value["spec"]["suspend"] != true || job.value["spec"]["completions"] != 0 {
        start.require_set_because("startTime is required for finished job");
    }
    if let Some(uncounted) = status.get("uncountedTerminatedPods").if_not_empty() {
        uncounted.invalid("must be empty for finished job");
    }
}

fn validate_indexes(job: &Checked) {
    let spec = &job.value["spec"];
    let completed = job.get("status.completedIndexes");
    let failed = job.get("status.failedIndexes");
    if completed.is_set() && spec["completionMode"] != "Indexed" {
        completed.invalid("cannot set non-empty completedIndexes when non-indexed completion mode");
    }
    if failed.is_set() && spec.get("backoffLimitPerIndex").is_none() {
        failed.invalid("cannot set non-null failedIndexes when backoffLimitPerIndex is null");
    }
    let Some(completions) = spec["completions"].as_i64() else { return };
    let [completed_ranges, failed_ranges] =
        [("completedIndexes", completed), ("failedIndexes", failed)].map(|(name, indexes)| {
            parse_indexes(indexes.text(), completions).unwrap_or_else(|problem| {
                indexes.invalid(format!("error parsing {name}: {problem}"));
                Vec::new()
            })
        });
    let overlap = failed_ranges.iter().find_map(|range| {
        let next =
            completed_ranges.get(completed_ranges.partition_point(|done| done.end() < range.start()))?;
        Some(*next.start().max(range.start())).filter(|index| range.contains(index))
    });
    if let Some(index) = overlap {
        failed.invalid(format!("failedIndexes and completedIndexes overlap at index: {index}"));
    }
}

fn validate_change(job: &Checked, old: &Value) {
    let status = job.get("status");
    let before = &old["status"];
    for condition in ["Failed", "Complete", "FailureTarget", "SuccessCriteriaMet"] {
        if is_true(old, condition) && !is_true(job.value, condition) {
            status
                .get("conditions")
                .invalid(format!("cannot disable the terminal {condition}=True condition"));
        }
    }
    // The completions of an indexed Job can be scaled down, and its successes with them.
    let spec = &job.value["spec"];
    let is_elastic = spec["completionMode"] == "Indexed" && spec["completions"] == spec["parallelism"];
    for counter in ["failed", "succeeded"].into_iter().filter(|counter| *counter == "failed" || !is_elastic) {
        let count = Value::from(status.get(counter).int().unwrap_or_default());
        if count.as_i64() < before[counter].as_i64().or(Some(0)) {
            status.get(counter).holding(&count).invalid(format!("cannot decrease the {counter} counter"));
        }
    }
    if before.get("completionTime").is_some() && status.get("completionTime").is_set() {
        status.immutable(before, &["completionTime"]);
    }
    if before.get("startTime").is_some_and(|start| *start != status.value["startTime"])
        && spec["suspend"] != true
    {
        status.get("startTime").required("startTime cannot be removed for unsuspended job");
    }
}
