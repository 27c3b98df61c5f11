//! Writes through the `scale` subresource: the request edits a `Scale`, and its count goes into the object.

use bcs_model::field::FieldError;
use bcs_model::json::ValueExt;
use bcs_model::ownership;
use bcs_model::status::Status;

use super::{Attempt, Operation, Outcome};
use crate::kind::Origin;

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

        let scale_resource = ownership::scale_resource();
        let scale = self.edited(&scale_resource, Some(&old), operation)?;
        let replicas = match scale.at(&["spec", "replicas"]) {
            None if matches!(operation, Operation::Patch(_)) && paths.wanted(&existing.object).is_none() => {
                return Err(Status::bad_request(format!(
                    "the spec replicas field {:?} cannot be empty",
                    paths.spec_replicas_path
                )));
            }
            None => 0,
            Some(count) => count.as_i64().and_then(|count| i32::try_from(count).ok()).ok_or_else(|| {
                Status::bad_request(format!("spec.replicas must be a 32-bit integer, not {count}"))
            })?,
        };
        if replicas < 0 && matches!(self.kind.origin, Origin::BuiltIn) {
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
