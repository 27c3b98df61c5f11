//! Writes through the `scale` subresource: the request edits a `Scale`, and its count goes into the object.

use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_model::{builtin, ownership};
use serde_json::Value;

use super::{Attempt, Operation, Outcome};

const REPLICAS: &[&str] = &["spec", "replicas"];

/// Stands for the count of an object that states none, since a `Scale` without a count means zero.
const UNSET: i64 = i32::MIN as i64;

impl Attempt<'_> {
    pub(super) async fn scale(&mut self, operation: Operation<'_>) -> Result<Outcome, Status> {
        let resource = &self.kind.resource;
        let paths = resource.info.scale.as_ref().ok_or_else(Status::no_such_path)?;
        let existing = self.existing().await?.ok_or_else(|| self.not_found())?;
        let mut old = paths.view(&existing.object);
        old.put_at(
            &["metadata", "managedFields"],
            ownership::scale_view(resource, &existing.object).as_ref(),
        );

        if paths.wanted(&existing.object).is_none() {
            old.set_at(REPLICAS, UNSET);
        }

        let scale_resource = builtin::scale().ok_or_else(Status::no_such_path)?;
        let mut scale = self.edited(scale_resource, Some(&old), operation)?;
        self.mutate(&mut scale, Some(&old)).await?;
        let replicas = scale.at(REPLICAS).and_then(Value::as_i64).unwrap_or(0);
        if replicas == UNSET {
            let path = &paths.spec_replicas_path;
            return Err(Status::bad_request(format!("the spec replicas field {path:?} cannot be empty")));
        }
        if replicas < 0 && self.is_built_in() {
            let error = FieldError::invalid("spec.replicas", replicas, "must be greater than or equal to 0");
            return Err(Status::invalid(scale_resource.info.kind(), self.name(), &[error]));
        }

        let mut object = existing.object.clone();
        paths.set_wanted(&mut object, replicas);
        for name in ["resourceVersion", "uid"] {
            if let Some(given) = scale.at(&["metadata", name]).cloned() {
                object.set_at(&["metadata", name], given);
            }
        }
        ownership::record_scale(resource, &mut object, &scale);
        self.update(object, existing).await
    }
}
