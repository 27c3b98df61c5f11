//! Waiting until a stored definition is established, so that objects of its kind can be written.

use std::time::Duration;

use bcs_model::definition::{is_established, name_conflict};
use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::POLL_PAUSE;
use crate::api::Api;
use crate::error::Error;
use crate::kinds;

const TIMEOUT: Duration = Duration::from_secs(60);

impl Api {
    /// Waits until discovery lists a stored definition's kind, so that the next command can use it.
    pub async fn wait_until_served(&self, mut definition: Value) -> Result<(), Error> {
        let deadline = Instant::now() + TIMEOUT;
        while !self.serves(&definition).await? {
            if Instant::now() >= deadline {
                let message = format!("it is stored, but still not served after {TIMEOUT:?}");
                return Err(Status::new(Reason::Timeout, message).into());
            }
            sleep(POLL_PAUSE).await;
            definition = self.objects(&kinds::definitions(), None).get(definition.name()).await?;
        }
        Ok(())
    }

    /// Whether the definition is served yet. It fails if its names clash with another's, since waiting cannot help.
    async fn serves(&self, definition: &Value) -> Result<bool, Error> {
        if let Some(conflict) = name_conflict(definition) {
            let message = format!("it is stored, but cannot be served: {conflict}");
            return Err(Status::new(Reason::Conflict, message).into());
        }
        if !is_established(definition) {
            return Ok(false);
        }

        // Discovery can lag behind the condition, so each served version is looked up.
        let group = definition.str_at(&["spec", "group"]);
        let kind = definition.str_at(&["status", "acceptedNames", "kind"]);
        for version in definition.items_at(&["spec", "versions"]).iter().filter(|v| v["served"] == true) {
            let api_version = format!("{group}/{}", version.str_at(&["name"]));
            if self.served_kind_of(&json!({"apiVersion": api_version, "kind": kind})).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
