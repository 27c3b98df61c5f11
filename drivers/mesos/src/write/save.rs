//! Creating and updating: an object is admitted, and then put into the transaction.

use bcs_model::gateway::Operation;
use bcs_model::json::ValueExt;
use bcs_model::object::portable::differ_only_in_status;
use bcs_model::ownership;
use bcs_model::status::{Reason, Status};
use bcs_store::{Class, Keep};
use serde_json::Value;

use super::admit::Change;
use super::attempt::{Attempt, Existing, Outcome};
use super::request::Effect;
use crate::trace::Trace;
use crate::{MAX_BODY_BYTES, stored};

const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];

/// An object that is being deleted may pass the size limit by this much. Marking it adds a few fields, and that
/// must not make the largest objects impossible to delete.
const ROOM_FOR_DELETION: usize = 64 << 10;

impl Attempt<'_> {
    pub(super) async fn create(&mut self, mut object: Value) -> Result<Outcome, Status> {
        self.admit(Change::Create { object: &mut object }).await?;
        // Kubernetes refuses a version only when it stores the object. A dry run answers with the one that it was sent.
        let sent_version = object.str_at(RESOURCE_VERSION).parse().ok().filter(|version| *version != 0);
        if !matches!(object.str_at(RESOURCE_VERSION), "" | "0") && self.request.is_staged() {
            return Err(Status::bad_request("resourceVersion should not be set on objects to be created"));
        }
        let key = self.key(object.name());
        if let Some(entry) = self.transaction.get(&key) {
            let mut refusal = Status::already_exists(self.kind.info().plural(), object.name());
            if stored::is_terminating(&entry)? {
                refusal.message.insert_str(0, "object is being deleted: ");
            }
            return Err(refusal);
        }
        Ok(Outcome { revision: sent_version, ..self.put(&key, object, None, self.kind.class).await? })
    }

    /// An apply, or an update of some built-in kinds, creates the object that it does not find.
    pub(super) async fn create_in_place_of_update(&mut self, mut object: Value) -> Result<Outcome, Status> {
        if !object.uid().is_empty() {
            let uid = object.uid().as_bytes().escape_ascii();
            return Err(self.conflict(format!(
                "uid mismatch: the provided object specified uid {uid}, and no existing object was found"
            )));
        }
        // Admission makes this check too, but only after it has reported a missing namespace. The BCS routes
        // create the namespace on that report, which they must not do for a caller who may not create the object.
        self.check_escalation(&mut Change::Create { object: &mut object })?;
        object.remove_at(RESOURCE_VERSION);
        self.create(object).await
    }

    pub(super) async fn update(&mut self, mut object: Value, existing: &Existing) -> Result<Outcome, Status> {
        self.admit(Change::Update { object: &mut object, existing }).await?;
        let old = &existing.object;

        // An update that takes away the last finalizer completes the object's deletion.
        if old.is_terminating() && self.is_ready_for_removal(&object) {
            self.remove(existing, existing.entry.body.clone())?;
            self.kind.to_storage(&mut object).await?;
            return Ok(existing.outcome(stored::encode(&object)?, Effect::Finalized));
        }

        ownership::keep_times_if_unchanged(old, &mut object);
        // A stream of status updates must not push the changes of content out of the history.
        let mut class = self.kind.class;
        if class.keep == Keep::Version && differ_only_in_status(old, &object) {
            class.keep = Keep::MinorVersion;
        }
        self.put(&existing.entry.key, object, Some(existing), class).await
    }

    /// Puts an admitted object into the transaction, unless this is a dry run or nothing changes.
    pub(super) async fn put(
        &mut self,
        key: &str,
        mut object: Value,
        existing: Option<&Existing>,
        class: Class,
    ) -> Result<Outcome, Status> {
        let old = existing.map(|existing| &existing.object);
        self.kind.to_storage(&mut object).await?;
        self.hooks.allocate(self, &mut object, old)?;

        let body = stored::encode(&object)?;
        let limit = if object.is_terminating() { MAX_BODY_BYTES + ROOM_FOR_DELETION } else { MAX_BODY_BYTES };
        if body.len() > limit {
            let message = format!("the object would be {} bytes; the limit is {MAX_BODY_BYTES}", body.len());
            return Err(Status::new(Reason::RequestEntityTooLarge, message));
        }

        let is_changed = existing.is_none_or(|existing| existing.entry.body != body);
        if is_changed {
            self.claim_room(&object, body.len(), existing)?;
        }
        if is_changed && self.request.is_staged() {
            self.transaction.put(key, body.clone(), class);
            if object.is_terminating() && old.is_some_and(|old| !old.is_terminating()) {
                self.transaction.announce_deletion();
            }
            let operation =
                if self.transaction.began_with(key) { Operation::Update } else { Operation::Create };
            self.leave_trace(key, &object, class, operation)?;
            self.hooks.after_put(self, key, &object, old);
            self.record_usage(key, Some(&object), old)?;
        }
        Ok(match existing {
            Some(existing) => existing.outcome(body, Effect::Kept),
            None => Outcome { key: key.into(), body, revision: None, effect: Effect::Created },
        })
    }

    /// Notes a write of which the history keeps no version, if it is to a Secret or part of a larger changeset.
    pub(super) fn leave_trace(
        &mut self,
        key: &str,
        object: &Value,
        class: Class,
        operation: Operation,
    ) -> Result<(), Status> {
        let matters = class.encrypted || self.transaction.author().changeset.is_some();
        if class.keep != Keep::Nothing || !matters || self.request.cluster.is_reserved() {
            return Ok(());
        }
        let stored_as = &self.kind.storage.info;
        let trace = Trace {
            api_version: stored_as.api_version(),
            kind: stored_as.names.kind.clone(),
            operation,
            uid: object.uid().to_owned(),
            resource_version: None,
        };
        trace.write(self.transaction, key)
    }
}
