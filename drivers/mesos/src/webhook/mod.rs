//! Calling a cluster's webhooks. `bcs_model::webhook` decides what is said; this is how it gets there.

mod addresses;
mod call;

use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use bcs_model::webhook::conversion::{Converter, Review};
use serde_json::Value;
use uuid::Uuid;

pub use self::addresses::AddressPolicy;
pub(crate) use self::call::{Caller, Clients};

/// A CRD cannot set its conversion webhook's timeout, so it gets the longest that an admission webhook may ask for.
const CONVERSION_TIMEOUT: Duration = Duration::from_secs(30);

impl Caller {
    /// Has a definition's webhook bring all these objects to `api_version`, in one call.
    pub(crate) async fn convert(
        &self,
        converter: &Converter,
        objects: &mut [&mut Value],
        api_version: &str,
    ) -> Result<(), Status> {
        let Some(first) = objects.first() else { return Ok(()) };
        let subject = format!("{}, Kind={}", first.str_at(&["apiVersion"]), first.str_at(&["kind"]));
        let uid = Uuid::new_v4().to_string();
        let review = Review::new(converter, api_version, &uid);
        let answer = self.post(&converter.client_config, review.body(objects), CONVERSION_TIMEOUT).await;
        answer.and_then(|answer| review.read(&answer, objects)).map_err(|why| {
            Status::new(Reason::Unknown, format!("conversion webhook for {subject} failed: {why}"))
        })
    }
}
