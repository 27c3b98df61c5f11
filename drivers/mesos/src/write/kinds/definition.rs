//! CustomResourceDefinitions. A finalizer holds a deleted one until the janitor has deleted its objects.

use bcs_model::definition;
use bcs_model::json::ValueExt;
use bcs_model::options::DeleteOptions;
use bcs_model::status::Status;
use bcs_store::Transaction;
use jiff::Timestamp;
use serde_json::Value;

use super::{Attempt, Existing, Hooks};
use crate::catalog::{DefinitionCache, group_of_definition};
use crate::key;
use crate::open::LoadedCluster;

pub(super) struct Definitions;

impl Hooks for Definitions {
    /// Kubernetes words this as it does for an update.
    fn precondition_failed(&self, attempt: &Attempt, field: &str, wanted: &str, found: &str) -> Status {
        attempt.precondition_failed(field, wanted, found)
    }

    fn begin_deletion(&self, object: &mut Value, _options: &DeleteOptions, now: Timestamp) {
        definition::begin_deletion(object, now);
    }

    /// A definition and the objects that it takes with it form a cascade, named by the definition's uid.
    fn after_removal(&self, attempt: &mut Attempt, existing: &Existing) {
        if let Ok(uid) = existing.object.uid().parse() {
            attempt.transaction.set_cascade(uid);
        }
    }
}

/// Accepts a definition's names unless another in its group has them, and sets its conditions to match.
///
/// Run it as an edit of the definition's `status`. The kind is served only once that edit is staged or committed.
pub(crate) fn settle_names(
    cluster: &LoadedCluster,
    staged: &DefinitionCache,
    object: &mut Value,
    transaction: &mut Transaction,
) -> Result<(), Status> {
    let own_key = key::under(key::DEFINITIONS, None, object.name());
    let mut siblings = Vec::new();
    // The commit depends on every definition, so two replicas cannot give one name to two of them.
    for entry in transaction.range(key::DEFINITIONS) {
        if *entry.key == *own_key || group_of_definition(&entry.key) != group_of_definition(&own_key) {
            continue;
        }
        // A staged definition may never be committed, so it stays out of the cluster's cache.
        if transaction.is_staged(&entry) {
            siblings.push(staged.get_blocking(&entry)?.summary.clone());
        } else {
            siblings.push(cluster.catalog.parsed(&entry)?.summary.clone());
        }
    }
    definition::settle(object, &siblings, Timestamp::now());
    Ok(())
}
