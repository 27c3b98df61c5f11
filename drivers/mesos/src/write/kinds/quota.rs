//! ResourceQuotas, each of which has a ledger that must not outlast the spec that it was counted for.

use serde_json::Value;

use super::{Attempt, Existing, Hooks};
use crate::usage;

pub(super) struct Quotas;

impl Hooks for Quotas {
    fn after_put(&self, attempt: &mut Attempt, key: &str, quota: &Value, old: Option<&Value>) {
        if old.is_none_or(|old| old["spec"] != quota["spec"]) {
            usage::restart(attempt.transaction, key, &quota["spec"]);
        }
    }

    fn after_removal(&self, attempt: &mut Attempt, existing: &Existing) {
        usage::forget(attempt.transaction, &existing.entry.key);
    }
}
