//! Pods, which get time to stop when they are deleted. Whoever runs a Pod removes it once it has stopped, by
//! deleting it again with a grace period of zero.

mod binding;
mod eviction;

use bcs_model::builtin::{BINDING, EVICTION, has_ended};
use bcs_model::json::{self, ValueExt};
use bcs_model::options::DeleteOptions;
use bcs_model::status::Status;
use bcs_model::subresource::Subresource;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Existing, GRACE_PERIOD, Handler, Hooks, mark_without_grace_period};
use crate::stored;

/// A Pod's `deletionTimestamp` is the end of its grace period.
const DEADLINE: &[&str] = &["metadata", "deletionTimestamp"];

/// Longer periods are cut to this, so that a deadline is always a date that can be written.
const LONGEST_SECONDS: i64 = 100 * 365 * 86400;

pub(super) struct Pods;

impl Hooks for Pods {
    fn subresource_handler(&self, subresource: &Subresource) -> Option<Handler> {
        match subresource.name {
            name if name == BINDING.name => Some(binding::bind),
            name if name == EVICTION.name => Some(eviction::evict),
            _ => None,
        }
    }

    /// Gives a Pod its grace period. One that is not running on a node needs none.
    fn begin_deletion(&self, pod: &mut Value, options: &DeleteOptions, _now: Timestamp) {
        mark_without_grace_period(pod);
        if pod.at(&["spec", "nodeName"]).is_some() && !has_ended(pod) {
            let own_period = pod["spec"]["terminationGracePeriodSeconds"].as_i64().unwrap_or_default();
            set_grace_period(pod, options.grace_period_seconds.unwrap_or(own_period));
        }
    }

    /// Deleting a Pod again may only shorten its grace period.
    fn repeat_deletion(&self, pod: &mut Value, options: &DeleteOptions) {
        let Some(asked) = options.grace_period_seconds else { return };
        let current = grace_period(pod);
        if current > 0 && asked < current {
            set_grace_period(pod, asked);
        }
    }

    /// Controllers tell a Pod that was deleted from one that vanished by the mark in its last state.
    fn last_body(&self, _existing: &Existing, marked: &Value) -> Result<Bytes, Status> {
        stored::encode(marked)
    }
}

fn grace_period(pod: &Value) -> i64 {
    pod.at(GRACE_PERIOD).and_then(Value::as_i64).unwrap_or_default()
}

/// Sets the period, and moves the deadline so that it stays that long after the first delete.
fn set_grace_period(pod: &mut Value, seconds: i64) {
    // Kubernetes takes a negative period as one second.
    let seconds = if seconds < 0 { 1 } else { seconds.min(LONGEST_SECONDS) };
    let shift = SignedDuration::from_secs(seconds.saturating_sub(grace_period(pod)));
    if let Ok(deadline) = pod.str_at(DEADLINE).parse::<Timestamp>()
        && let Ok(deadline) = deadline.checked_add(shift)
    {
        pod.set_at(DEADLINE, json::time(deadline));
        pod.set_at(GRACE_PERIOD, seconds);
    }
}
