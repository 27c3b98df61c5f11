//! What a changed definition would do to the objects that are stored under the present one.

use bcs_model::impact::{Impact, Incompatibility, lost_fields};
use bcs_model::json::ValueExt;
use jiff::Timestamp;
use serde_json::Value;

use crate::api::Api;
use crate::error::{Error, found};
use crate::kinds;

/// Refuses a change of definition if any object would lose a field by it.
pub(crate) fn refuse_loss(incompatibilities: &[Incompatibility]) -> Result<(), Error> {
    let lost = lost_fields(incompatibilities);
    if lost.is_empty() { Ok(()) } else { Err(Error::LosesFields(lost)) }
}

impl Api {
    /// Checks the stored objects against a definition that the cluster has accepted in a dry run. What is wrong
    /// with them already is left out. With `force`, a check that cannot be made is only a warning.
    pub async fn check_stored_objects(
        &self,
        changed: &Value,
        force: bool,
    ) -> Result<Vec<Incompatibility>, Error> {
        match self.incompatibilities(changed).await {
            Err(error) if error.is_fatal() => Err(error),
            Err(error) if force => {
                self.gateway.warn(&format!("the stored {} were not checked: {error}", changed.name()));
                Ok(Vec::new())
            }
            Err(error) => Err(Error::Unchecked { cause: error.into(), flag: "--force" }),
            incompatibilities => incompatibilities,
        }
    }

    async fn incompatibilities(&self, changed: &Value) -> Result<Vec<Incompatibility>, Error> {
        let present = found(self.objects(&kinds::definitions(), None).get(changed.name()).await)?;
        let Some(present) = present else { return Ok(Vec::new()) };
        let impact = Impact::between(&present, changed)?;
        for warning in &impact.warnings {
            self.gateway.warn(warning);
        }
        let mut incompatibilities = Vec::new();
        for check in &impact.checks {
            let note = |object: Value| incompatibilities.extend(check.of(&object, Timestamp::now()));
            self.objects(&check.source, None).for_each(note).await?;
        }
        incompatibilities.sort();
        Ok(incompatibilities)
    }
}
