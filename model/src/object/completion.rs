//! Copying Jobs and Pods that have finished, which must never run again.
//!
//! A create cannot set a status, so for a moment the copy would look new and be started. It is therefore created on
//! hold: a Job suspended, a Pod with a scheduling gate. The hold is released once its status says that it has finished.

use crate::json::{self, ValueExt};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Identity, STATUS};

const SUSPEND: &[&str] = &["spec", "suspend"];
const GATES: &[&str] = &["spec", "schedulingGates"];
const NODE: &[&str] = &["spec", "nodeName"];
/// One of the two ways in which a Job finishes, as the types of two conditions.
struct JobResult {
    terminal: &'static str,
    /// Kubernetes sets this one first, while the Job's last Pods stop.
    interim: &'static str,
}

const JOB_RESULTS: [JobResult; 2] = [
    JobResult { terminal: "Complete", interim: "SuccessCriteriaMet" },
    JobResult { terminal: "Failed", interim: "FailureTarget" },
];

/// How a Job or a Pod finished: `Complete`, `Succeeded` or `Failed`. It is `None` for one that has not finished, and
/// for any other kind.
pub fn result(object: &Value) -> Option<&str> {
    if let Some((result, _)) = job_result(object) {
        return Some(result.terminal);
    }
    let phase = object.str_at(&["status", "phase"]);
    if matches!(phase, "Succeeded" | "Failed") && Identity::of(object).is("", "Pod") {
        Some(phase)
    } else {
        None
    }
}

/// Whether the object is a Job or a Pod that has finished.
pub fn is_finished(object: &Value) -> bool {
    result(object).is_some()
}

/// How a Job finished, with the condition that says so.
fn job_result(object: &Value) -> Option<(JobResult, &Value)> {
    if !Identity::of(object).is("batch", "Job") {
        return None;
    }
    JOB_RESULTS.into_iter().find_map(|result| {
        let condition = true_condition(object, result.terminal).or(true_condition(object, result.interim))?;
        Some((result, condition))
    })
}

fn true_condition<'a>(job: &'a Value, name: &str) -> Option<&'a Value> {
    job.items_at(&["status", "conditions"])
        .iter()
        .find(|entry| entry["type"] == name && entry["status"] == "True")
}

/// The fields in which a copy differs from a finished original for good: a copied Pod is on no node.
pub fn fields_never_copied(original: &Value) -> &'static [&'static [&'static str]] {
    if is_finished(original) && original["kind"] == "Pod" { &[NODE] } else { &[] }
}

/// The fields in which a copy differs from a finished original while it is on hold.
pub fn fields_of_hold(original: &Value) -> &'static [&'static [&'static str]] {
    if !is_finished(original) {
        return &[];
    }
    if original["kind"] == "Job" { &[SUSPEND] } else { &[GATES] }
}

/// Puts a copy on hold, so that the Job controller, the scheduler and the kubelets leave it alone.
pub fn hold(draft: &mut Value) {
    if draft["kind"] == "Job" {
        draft.set_at(SUSPEND, true);
    } else {
        draft.remove_at(NODE);
        draft.set_at(GATES, json!([{"name": "gateway.bcs.io/unfinished"}]));
    }
}

/// Adds the end of the hold to a merge patch.
pub fn release(original: &Value, patch: &mut Value) {
    if original["kind"] == "Job" {
        patch.set_at(SUSPEND, original["spec"]["suspend"] == true);
    } else {
        patch.set_at(GATES, Value::Null);
    }
}

/// The status for the copy of a finished Job or Pod.
///
/// Kubernetes accepts a finished Job's status only with both conditions and with its times. An older release or
/// another controller may have left some of those out, so they are filled in.
pub fn status(original: &Value, now: Timestamp) -> Value {
    let mut status = original.at(STATUS).cloned().unwrap_or_default();
    let Some((result, known_condition)) = job_result(original) else { return status };

    // A missing condition is modelled on the one that is there.
    let mut conditions = status.items_at(&["conditions"]).to_vec();
    for name in [result.interim, result.terminal] {
        if true_condition(original, name).is_none() {
            let mut added = known_condition.clone();
            added.set_at(&["type"], name);
            conditions.retain(|entry| entry["type"] != name);
            conditions.push(added);
        }
    }
    status.set_at(&["conditions"], conditions);

    let recorded = status.at(&["completionTime"]).or(known_condition.at(&["lastTransitionTime"])).cloned();
    let finished_at = recorded.unwrap_or_else(|| json::time(now).into());
    if result.terminal == "Complete" {
        status.set_at(&["completionTime"], finished_at.clone());
    }
    status.make_object().entry("startTime").or_insert(finished_at);

    // These count the original's Pods, which are not copied.
    for counter in ["active", "ready", "terminating", "uncountedTerminatedPods"] {
        status.remove_at(&[counter]);
    }
    status
}
