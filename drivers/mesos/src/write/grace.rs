//! The time that a deleted Pod has to stop. Whoever runs the Pod ends it early, by deleting it with none.

use bcs_model::json::{self, ValueExt};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

const DEADLINE: &[&str] = &["metadata", "deletionTimestamp"];
pub(super) const GRACE: &[&str] = &["metadata", "deletionGracePeriodSeconds"];

/// Longer periods are cut to this, so that a deadline is always a date that can be written.
const LONGEST_SECONDS: i64 = 100 * 365 * 86400;

/// Gives a Pod that was just marked for deletion its period. One that is not running needs none.
pub(super) fn begin(pod: &mut Value, asked: Option<i64>) {
    let has_ended = ["Succeeded", "Failed"].contains(&pod.str_at(&["status", "phase"]));
    if pod.at(&["spec", "nodeName"]).is_some() && !has_ended {
        set(pod, asked.or(pod["spec"]["terminationGracePeriodSeconds"].as_i64()).unwrap_or_default());
    }
}

/// Deleting a Pod again may only shorten its period.
pub(super) fn shorten(pod: &mut Value, asked: Option<i64>) {
    if let Some(asked) = asked.filter(|asked| *asked < period(pod) && period(pod) > 0) {
        set(pod, asked);
    }
}

fn period(pod: &Value) -> i64 {
    pod.at(GRACE).and_then(Value::as_i64).unwrap_or_default()
}

/// The deadline stays that long after the first deletion.
fn set(pod: &mut Value, seconds: i64) {
    let seconds = if seconds < 0 { 1 } else { seconds.min(LONGEST_SECONDS) };
    let shift = SignedDuration::from_secs(seconds.saturating_sub(period(pod)));
    if let Ok(deadline) =
        pod.str_at(DEADLINE).parse().and_then(|deadline: Timestamp| deadline.checked_add(shift))
    {
        pod.set_at(DEADLINE, json::time(deadline));
        pod.set_at(GRACE, seconds);
    }
}
