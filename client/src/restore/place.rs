//! The writes that one object takes: itself, its status, and last what could not be said at first.

use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::status::{Reason, Status};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::owners::{Owners, References};
use super::{Fate, Kinds, Restore, type_of};
use crate::error::found;
use crate::portable::{Identity, OWNERS, STATUS, UNFINISHED, comparable, portable};
use crate::{Collection, Error};

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];

pub(super) struct Placing<'a> {
    pub restore: &'a Restore<'a>,
    pub kinds: &'a Kinds,
    pub owners: &'a Owners,
}

pub(super) struct Placed {
    pub fate: Fate,
    pub uid: String,
    /// Whether [`Placing::finish`] is to follow, once all objects are there.
    pub awaits_owners: bool,
}

impl Placing<'_> {
    pub(super) async fn place(&self, object: &Value) -> Result<Placed, Error> {
        let dry_run = self.restore.options.dry_run;
        if self.kinds.is_rehearsed(object) {
            return Ok(Placed { fate: Fate::Unchecked, uid: object.uid().into(), awaits_owners: false });
        }
        let (objects, references) = (self.collection(object)?, self.owners.references(object)?);
        let (mut fate, stored) = self.write_body(objects, object, &references).await?;
        // The answer to a dry run may have no uid, and any will do for the dependents' dry runs.
        let uid = if dry_run { object.uid() } else { stored.uid() }.to_owned();
        if fate == Fate::Differs || (dry_run && fate == Fate::Created) {
            return Ok(Placed { fate, uid, awaits_owners: false });
        }

        let identity = Identity::of(object);
        if objects.kind.has_status && !identity.is_home() && stored.at(STATUS) != object.at(STATUS) {
            fate = match fate {
                Fate::Unchanged if !has_written_status(&stored) => Fate::Completed,
                Fate::Unchanged if self.restore.overwrite => Fate::Replaced,
                Fate::Unchanged => Fate::Differs,
                written => written,
            };
            if fate != Fate::Differs {
                self.write_status(objects, object).await?;
            }
        }
        let is_unfinished = stored.at(UNFINISHED).is_some();
        if is_unfinished && fate == Fate::Unchanged {
            fate = Fate::Completed;
        }
        let awaits_owners = is_unfinished && !dry_run && references.all != references.present;
        if is_unfinished && !dry_run && !awaits_owners {
            self.finish(object).await?;
        }
        if identity.is_definition() && !dry_run {
            self.restore.api.wait_until_served(stored).await?;
        }
        Ok(Placed { fate, uid, awaits_owners })
    }

    /// Writes all but a status that has a URL of its own, and returns the object as it then is.
    async fn write_body(
        &self,
        objects: Collection<'_>,
        object: &Value,
        references: &References,
    ) -> Result<(Fate, Value), Error> {
        let Restore { overwrite, options, .. } = *self.restore;
        let mut draft = portable(object);
        meta::set_list(&mut draft, OWNERS, references.all.clone());
        let live = found(objects.get(object.name()).await)?;
        if let Some(live) = &live {
            if live.is_terminating() {
                let message = format!("it is being deleted from {}", self.restore.api);
                return Err(Status::new(Reason::Conflict, message).into());
            }
            let later = [objects.kind.has_status.then_some(STATUS), live.at(UNFINISHED).map(|_| OWNERS)];
            let later = Vec::from_iter(later.into_iter().flatten());
            if comparable(live, &later) == comparable(&draft, &later) {
                return Ok((Fate::Unchanged, live.clone()));
            } else if !overwrite {
                return Ok((Fate::Differs, live.clone()));
            }
        }

        meta::set_list(&mut draft, OWNERS, references.present.clone());
        if references.all != references.present || is_applied(object) {
            draft.set_at(UNFINISHED, "true");
        }
        let Some(live) = live else { return Ok((Fate::Created, objects.add(&draft, options).await?)) };
        draft.put_at(RESOURCE_VERSION, live.at(RESOURCE_VERSION));
        Ok((Fate::Replaced, objects.replace(&draft, options).await?))
    }

    async fn write_status(&self, objects: Collection<'_>, object: &Value) -> Result<(), Error> {
        let patch = match object.at(STATUS) {
            Some(status) => json!([{"op": "add", "path": "/status", "value": status}]),
            None => json!([{"op": "remove", "path": "/status"}]),
        };
        self.patch(objects, &[object.name(), "status"], "application/json-patch+json", &patch).await
    }

    /// Gives an object all its owners, and its fields back to those who applied them, whose next apply would
    /// otherwise conflict with this write. A server ignores `managedFields` on a create.
    pub(super) async fn finish(&self, object: &Value) -> Result<(), Error> {
        let mut patch = json!({"metadata": {"ownerReferences": self.owners.references(object)?.present}});
        patch.set_at(UNFINISHED, Value::Null);
        patch.put_at(MANAGED_FIELDS, object.at(MANAGED_FIELDS).filter(|_| is_applied(object)));
        self.patch(self.collection(object)?, &[object.name()], "application/merge-patch+json", &patch).await
    }

    async fn patch(
        &self,
        objects: Collection<'_>,
        rest: &[&str],
        media_type: &str,
        patch: &Value,
    ) -> Result<(), Error> {
        let Restore { api, options, .. } = self.restore;
        let request = api.request(Method::PATCH, &objects.path(rest))?.query(&options.query());
        api.call::<Value>(request.header(CONTENT_TYPE, media_type).json(patch)).await.map(drop)
    }

    fn collection<'a>(&'a self, object: &'a Value) -> Result<Collection<'a>, Error> {
        let api = self.restore.api;
        let Some(kind) = self.kinds.of(object) else {
            let [api_version, kind] = type_of(object);
            return Err(Error::UnknownType {
                place: api.to_string(),
                name: format!("{kind} in {api_version}"),
            });
        };
        Ok(api.objects(kind, Some(object.namespace())))
    }
}

fn is_applied(object: &Value) -> bool {
    object.items_at(MANAGED_FIELDS).iter().any(|entry| entry["operation"] == "Apply")
}

/// A status that only a schema's default put there has no manager.
fn has_written_status(object: &Value) -> bool {
    let managers = object.items_at(MANAGED_FIELDS);
    object.at(STATUS).is_some()
        && (managers.is_empty()
            || managers
                .iter()
                .any(|entry| entry["subresource"] == "status" || entry["fieldsV1"].get("f:status").is_some()))
}
