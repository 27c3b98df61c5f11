//! Deleting. An object that nothing holds is removed at once. Any other is marked with a `deletionTimestamp`,
//! and is removed by the write that takes away its last finalizer or ends its grace period.

use bcs_model::gateway::Operation;
use bcs_model::json::{self, ValueExt};
use bcs_model::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use bcs_model::options::{DeleteOptions, Preconditions, Propagation};
use bcs_model::status::Status;
use bytes::Bytes;
use serde_json::Value;

use super::admit::Change;
use super::attempt::{Attempt, Existing, Outcome};
use super::kinds::GRACE_PERIOD;
use super::request::Effect;

impl Attempt<'_> {
    pub(super) async fn delete(&mut self, options: &DeleteOptions) -> Result<Outcome, Status> {
        // Decide whether the object may be deleted.
        self.hooks.check_delete(self)?;
        let existing = self.existing().await?.ok_or_else(|| self.not_found())?;
        self.check_preconditions(&options.preconditions, &existing)?;
        self.admit(Change::Delete { existing: &existing, options }).await?;
        self.mark_or_remove(&existing, existing.object.clone(), options).await
    }

    /// Carries out a delete that has been admitted. `object` is the existing one, as it is to be marked.
    pub(super) async fn mark_or_remove(
        &mut self,
        existing: &Existing,
        mut object: Value,
        options: &DeleteOptions,
    ) -> Result<Outcome, Status> {
        // These finalizers tell the garbage collector what to do with the object's dependents.
        if let Some(propagation) = self.hooks.propagation(&object, options.propagation, self.warnings) {
            meta::set_finalizer(&mut object, ORPHAN_FINALIZER, propagation == Propagation::Orphan);
            meta::set_finalizer(&mut object, FOREGROUND_FINALIZER, propagation == Propagation::Foreground);
        }

        // Mark the object, unless an earlier delete has done so.
        if object.is_terminating() {
            self.hooks.repeat_deletion(&mut object, options);
        } else {
            object.set_at(&["metadata", "deletionTimestamp"], json::time(self.now));
            self.hooks.begin_deletion(&mut object, options, self.now);
        }

        // Store the marked object if something holds it, and otherwise remove it.
        if !self.is_ready_for_removal(&object) {
            return self.put(&existing.entry.key, object, Some(existing), self.kind.class).await;
        }
        let last_body = self.hooks.last_body(existing, &object)?;
        self.remove(existing, last_body.clone())?;
        Ok(existing.outcome(last_body, Effect::Deleted))
    }

    pub(super) fn check_preconditions(
        &self,
        wanted: &Preconditions,
        existing: &Existing,
    ) -> Result<(), Status> {
        let uid = existing.object.uid();
        if let Some(wanted) = &wanted.uid
            && wanted != uid
        {
            return Err(self.hooks.precondition_failed(self, "UID", wanted, uid));
        }
        let version = existing.entry.revision.to_string();
        if let Some(wanted) = &wanted.resource_version
            && *wanted != version
        {
            return Err(self.hooks.precondition_failed(self, "ResourceVersion", wanted, &version));
        }
        Ok(())
    }

    /// Whether nothing holds an object that is marked for deletion.
    pub(super) fn is_ready_for_removal(&self, object: &Value) -> bool {
        let has_finalizers = meta::finalizers(object).next().is_some();
        let has_grace_period = object.at(GRACE_PERIOD).is_some_and(|seconds| seconds != 0);
        !has_finalizers && !has_grace_period && !self.hooks.delays_removal(object)
    }

    /// Takes an object out of the store, unless this is a dry run. Watchers and the history get `last_body`.
    pub(super) fn remove(&mut self, existing: &Existing, last_body: Bytes) -> Result<(), Status> {
        if !self.request.is_staged() {
            return Ok(());
        }
        let class = self.hooks.class_of_removal(self, existing);
        self.transaction.delete(&existing.entry.key, last_body, class);
        self.leave_trace(&existing.entry.key, &existing.object, class, Operation::Delete)?;
        self.hooks.after_removal(self, existing);
        self.record_usage(&existing.entry.key, None, Some(&existing.object))
    }
}
