//! The writes that restore one object.
//!
//! 1. The body: all that a create or a replace can set. If more is to follow, it carries the [`UNFINISHED`] mark.
//! 2. The status, if its kind has that subresource.
//! 3. A patch that adds the remaining owners and the field managers, releases a finished Job or Pod from its hold, and
//!    removes the mark.

use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::status::{Reason, Status};
use serde_json::{Value, json};

use super::{Kinds, Restore, RestoreOutcome, TypeMeta, volumes};
use crate::api::{Collection, FIELD_MANAGER, MERGE_PATCH, WriteOptions};
use crate::error::{Error, found};
use crate::write::owners::{Owners, References};
use crate::write::passes::{FirstWrite, Writer};
use crate::write::{refuse_loss, retry_on_conflict};
use bcs_model::object::assigned::{self, content};
use bcs_model::object::portable::{keep_filled_in, portable};
use bcs_model::object::{
    Identity, MANAGED_FIELDS, OWNERS, RESOURCE_VERSION, STATUS, UNFINISHED, carried_status, completion,
    system, token_secret,
};

/// Writes the objects of one run of a [`Restore`].
pub(super) struct RestoreWriter<'a> {
    pub restore: &'a Restore<'a>,
    pub objects: &'a [Value],
    pub kinds: Kinds,
}

impl Writer for RestoreWriter<'_> {
    type Output = RestoreOutcome;

    async fn first_write(
        &self,
        position: usize,
        owners: &Owners,
    ) -> Result<FirstWrite<RestoreOutcome>, Error> {
        let object = &self.objects[position];
        let dry_run = self.restore.options.dry_run;
        let done =
            |outcome, uid: &str| FirstWrite { output: outcome, uid: uid.into(), needs_second_write: false };
        if self.kinds.has_unstored_definition(object) {
            return Ok(done(RestoreOutcome::Unchecked, object.uid()));
        }

        self.kinds.check_pod_security(object)?;

        // Write the body. The cluster's controllers may be creating or changing the same object.
        let objects = self.collection(object)?;
        let references = owners.references(object)?;
        let account_uid = owners.account_uid(object)?;
        let is_conflict = |error: &Error| error.is_version_conflict() || error.is(Reason::AlreadyExists);
        let attempt = || self.write_body(objects, object, &references, account_uid);
        let (mut outcome, stored) = match retry_on_conflict(is_conflict, attempt).await {
            Err(error)
                if dry_run
                    && owners.is_refused_for_unwritten_prerequisite(object, object.namespace(), &error) =>
            {
                return Ok(done(RestoreOutcome::Unchecked, object.uid()));
            }
            written => written?,
        };
        // The answer to a dry run may have no uid, and any will do for the dependents' dry runs.
        let uid = if dry_run { object.uid() } else { stored.uid() }.to_owned();
        if outcome == RestoreOutcome::Differs || (dry_run && outcome == RestoreOutcome::Created) {
            return Ok(done(outcome, &uid));
        }

        // Write the status, unless the object was there already with a status that must not be overwritten.
        if objects.kind.has_status && !carried_status::is_carried_over(object, &stored) {
            if outcome == RestoreOutcome::Unchanged {
                outcome = self.outcome_if_only_status_differs(object, &stored);
            }
            if !matches!(outcome, RestoreOutcome::Differs | RestoreOutcome::Unchanged) {
                self.write_status(objects, object).await?;
            }
        }

        // Finish the object now, or in the second pass if some of its owners are still to come.
        let is_unfinished = stored.at(UNFINISHED).is_some();
        if is_unfinished && outcome == RestoreOutcome::Unchanged {
            outcome = RestoreOutcome::Completed;
        }
        if dry_run {
            return Ok(done(outcome, &uid));
        }
        volumes::bind_again(self.restore.api, object, &stored, self.options()).await?;
        let needs_second_write = is_unfinished && references.has_pending();
        if is_unfinished && !needs_second_write {
            self.finish(object, owners).await?;
        }
        if Identity::of(object).is_definition() {
            self.restore.api.wait_until_served(stored).await?;
        }
        Ok(FirstWrite { output: outcome, uid, needs_second_write })
    }

    async fn second_write(
        &self,
        position: usize,
        first: RestoreOutcome,
        owners: &Owners,
    ) -> Result<RestoreOutcome, Error> {
        self.finish(&self.objects[position], owners).await?;
        Ok(first)
    }
}

impl RestoreWriter<'_> {
    /// Decides about a live object that has the original's body but not its status.
    fn outcome_if_only_status_differs(&self, original: &Value, live: &Value) -> RestoreOutcome {
        // In both of these cases an earlier run stopped before it wrote the status.
        let is_on_hold = live.at(UNFINISHED).is_some() && completion::is_finished(original);
        if is_on_hold || !has_written_status(live) {
            RestoreOutcome::Completed
        } else if assigned::has_local_status(original) {
            RestoreOutcome::Unchanged
        } else if self.restore.overwrite {
            RestoreOutcome::Replaced
        } else {
            RestoreOutcome::Differs
        }
    }

    /// Writes all but a status that is a subresource, and returns the object as it then is.
    async fn write_body(
        &self,
        objects: Collection<'_>,
        object: &Value,
        references: &References,
        account_uid: Option<&str>,
    ) -> Result<(RestoreOutcome, Value), Error> {
        let mut draft = portable(object);
        meta::set_list(&mut draft, OWNERS, references.present.clone());
        draft.put_at(STATUS, carried_status::for_copy(object, jiff::Timestamp::now()).as_ref());
        if let Some(account_uid) = account_uid {
            token_secret::fit_to_account(&mut draft, account_uid);
        }
        if references.has_pending() || has_managers_to_keep(object) {
            draft.set_at(UNFINISHED, "true");
        }

        // A missing object is created.
        let Some(live) = found(objects.get(object.name()).await)? else {
            if completion::is_finished(object) {
                completion::hold(&mut draft);
                draft.set_at(UNFINISHED, "true");
            }
            return Ok((RestoreOutcome::Created, objects.add(&draft, self.options()).await?));
        };
        // An existing one is replaced only if it differs, and the caller allows that or nothing is lost by it.
        if live.is_terminating() {
            let message = format!("it is being deleted from {}", self.restore.api);
            return Err(Status::new(Reason::Conflict, message).into());
        }
        if has_same_body(objects, &live, object, references) {
            return Ok((RestoreOutcome::Unchanged, live));
        }
        if !self.restore.overwrite && !system::is_placeholder(&live, jiff::Timestamp::now()) {
            return Ok((RestoreOutcome::Differs, live));
        }
        Ok((RestoreOutcome::Replaced, self.replace(objects, &live, draft).await?))
    }

    async fn replace(&self, objects: Collection<'_>, live: &Value, mut draft: Value) -> Result<Value, Error> {
        let options = self.options();
        draft.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
        keep_filled_in(live, &mut draft);
        if Identity::of(live).is_definition() && !options.force {
            let changed = objects.replace(&draft, options.dry()).await?;
            refuse_loss(&self.restore.api.check_stored_objects(&changed, false).await?)?;
        }
        objects.replace(&draft, options).await
    }

    async fn write_status(&self, objects: Collection<'_>, object: &Value) -> Result<(), Error> {
        let patch = match carried_status::for_copy(object, jiff::Timestamp::now()) {
            Some(status) => json!([{"op": "add", "path": "/status", "value": status}]),
            None => json!([{"op": "remove", "path": "/status"}]),
        };
        let path = [object.name(), "status"];
        objects.patch(&path, "application/json-patch+json", &patch, self.options()).await.map(drop)
    }

    /// Gives an object all its owners and its original field managers, and releases it from any hold.
    ///
    /// A server ignores `managedFields` on a create. Without this patch every field would belong to the copy, and the
    /// original managers' next apply would conflict with it.
    async fn finish(&self, object: &Value, owners: &Owners) -> Result<(), Error> {
        let mut patch = json!({"metadata": {"ownerReferences": owners.references(object)?.present}});
        patch.set_at(UNFINISHED, Value::Null);
        if has_managers_to_keep(object) {
            patch.put_at(MANAGED_FIELDS, object.at(MANAGED_FIELDS));
        }
        if completion::is_finished(object) {
            completion::release(object, &mut patch);
        }
        self.collection(object)?.patch(&[object.name()], MERGE_PATCH, &patch, self.options()).await.map(drop)
    }

    /// Copies are written by a field manager of their own. If `bcs-client` held every field, the next `apply` of a file
    /// would remove all that others had set in the original.
    fn options(&self) -> WriteOptions {
        WriteOptions { manager: "bcs-client-copy", ..self.restore.options }
    }

    fn collection<'a>(&'a self, object: &'a Value) -> Result<Collection<'a>, Error> {
        let api = self.restore.api;
        let Some(kind) = self.kinds.of(object) else {
            let TypeMeta { api_version, kind } = TypeMeta::of(object);
            return Err(Error::UnknownType {
                place: api.to_string(),
                name: format!("{kind} in {api_version}"),
            });
        };
        Ok(api.objects(kind, Some(object.namespace())))
    }
}

/// Whether `live` says what the original does, apart from what later writes add.
fn has_same_body(objects: Collection, live: &Value, original: &Value, references: &References) -> bool {
    let is_unfinished = live.at(UNFINISHED).is_some();
    let mut ignored = completion::fields_never_copied(original).to_vec();
    if objects.kind.has_status {
        ignored.push(STATUS);
    }
    let mut live = live.clone();
    if is_unfinished {
        live.put_at(MANAGED_FIELDS, original.at(MANAGED_FIELDS));
        ignored.push(OWNERS);
        ignored.extend(completion::fields_of_hold(original));
    }
    let mut wanted = original.clone();
    meta::set_list(&mut wanted, OWNERS, references.all.clone());
    content(&live, &ignored) == content(&wanted, &ignored)
}

/// Whether a later apply or copy depends on who holds which field.
fn has_managers_to_keep(object: &Value) -> bool {
    let matters_to_copy = assigned::is_told_by_managers(&Identity::of(object));
    let mut entries = object.items_at(MANAGED_FIELDS).iter();
    entries.any(|entry| matters_to_copy || entry["operation"] == "Apply" || entry["manager"] == FIELD_MANAGER)
}

/// Whether somebody has written the object's status. One that only a schema's default put there has no field manager.
fn has_written_status(object: &Value) -> bool {
    if object.at(STATUS).is_none() {
        return false;
    }
    let managers = object.items_at(MANAGED_FIELDS);
    let holds_status =
        |entry: &Value| entry["subresource"] == "status" || entry["fieldsV1"].get("f:status").is_some();
    managers.is_empty() || managers.iter().any(holds_status)
}
