//! Writes through the `scale` subresource: the request edits a `Scale`, and its count goes into the object.

use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::resource::{Resource, ScalePaths};
use bcs_model::status::Status;
use bcs_model::{builtin, ownership};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::admit::Change;
use super::attempt::{Attempt, Outcome};
use super::request::Operation;

const REPLICAS: &[&str] = &["spec", "replicas"];

/// The count that Kubernetes puts in the `Scale` of an object that states none, since a `Scale` without a count
/// means zero. It is part of the protocol: patches and webhooks see it, and the write must replace it.
const NO_REPLICAS_STATED: i64 = -2_147_483_648;

/// The handler of the `scale` subresource.
pub(super) fn write<'a>(
    attempt: &'a mut Attempt<'_>,
    operation: Operation<'a>,
) -> BoxFuture<'a, Result<Outcome, Status>> {
    Box::pin(async move {
        let existing = attempt.existing().await?.ok_or_else(|| attempt.not_found())?;
        let old_scale = attempt.editable_scale(&existing.object)?;
        let scale = attempt.edited(scale_resource()?, Some(&old_scale), operation)?;
        attempt.update(scale, &existing).await
    })
}

fn scale_resource() -> Result<&'static Resource, Status> {
    builtin::scale().ok_or_else(Status::no_such_path)
}

impl<'a> Attempt<'a> {
    pub(super) fn scale_paths(&self) -> Result<&'a ScalePaths, Status> {
        self.kind.info().scale.as_ref().ok_or_else(Status::no_such_path)
    }

    /// The `Scale` that a write starts from. Unlike the one that is served, it says who owns the count.
    pub(super) fn editable_scale(&self, object: &Value) -> Result<Value, Status> {
        let paths = self.scale_paths()?;
        let mut scale = paths.view(object);
        let owners = ownership::scale_view(&self.kind.resource, object);
        scale.put_at(&["metadata", "managedFields"], owners.as_ref());
        if paths.wanted(object).is_none() {
            scale.set_at(REPLICAS, NO_REPLICAS_STATED);
        }
        Ok(scale)
    }

    /// On a write to `/scale`, replaces the change's `Scale` by the stored object with the new count.
    pub(super) fn apply_scale(&self, change: &mut Change<'_>) -> Result<(), Status> {
        let Change::Update { object, existing } = change else { return Ok(()) };
        if !self.part.is_scale() {
            return Ok(());
        }
        let scale = std::mem::replace(*object, existing.object.clone());
        let paths = self.scale_paths()?;

        let replicas = scale.at(REPLICAS).and_then(Value::as_i64).unwrap_or(0);
        if replicas == NO_REPLICAS_STATED {
            let path = &paths.spec_replicas_path;
            return Err(Status::bad_request(format!("the spec replicas field {path:?} cannot be empty")));
        }
        // A custom kind's negative count is refused later, when the whole object is validated.
        if replicas < 0 && self.kind.is_built_in() {
            let error = FieldError::invalid("spec.replicas", replicas, "must be greater than or equal to 0");
            return Err(Status::invalid(scale_resource()?.info.kind(), self.name(), &[error]));
        }
        paths.set_wanted(object, replicas);

        // The `Scale`'s version and uid are preconditions, which the next steps check on the object.
        for name in ["resourceVersion", "uid"] {
            if let Some(given) = scale.at(&["metadata", name]) {
                object.set_at(&["metadata", name], given.clone());
            }
        }
        ownership::record_scale(&self.kind.resource, object, &scale);
        Ok(())
    }
}
