//! CertificateSigningRequests, which record who has made them.

use bcs_model::admission::record_requester;
use bcs_model::field::FieldError;
use bcs_model::status::Status;
use serde_json::Value;

use super::{Attempt, Existing, Hooks};

pub(super) struct SigningRequests;

impl Hooks for SigningRequests {
    fn prepare_and_validate(
        &self,
        attempt: &mut Attempt,
        object: &mut Value,
        existing: Option<&Existing>,
    ) -> Result<Vec<FieldError>, Status> {
        if existing.is_none() {
            record_requester(object, attempt.request.user());
        }
        Ok(attempt.prepare_and_validate(object, existing.map(|existing| &existing.object)))
    }
}
