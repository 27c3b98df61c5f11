//! Calling a cluster's webhooks. `bcs_model::webhook` decides what is said; this is how it gets there.

mod call;
mod reach;

use std::sync::Arc;
use std::time::Duration;

use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use bcs_model::webhook::Webhooks;
use bcs_model::webhook::conversion::{Converter, Review};
use bcs_store::{Entry, Transaction};
use parking_lot::RwLock;
use serde_json::Value;
use uuid::Uuid;

pub(crate) use self::call::{Caller, Clients};
pub use self::reach::Reach;
use crate::{failure, key, stored};

/// A definition has no field for this, so it is the most that an admission webhook may ask for.
const CONVERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// A cluster's admission webhooks as last compiled, with the configurations that they came from.
#[derive(Default)]
pub(crate) struct Configured(RwLock<(Vec<Arc<Entry>>, Arc<Webhooks>)>);

impl Configured {
    /// The webhooks that a write must pass, if there are any. Its commit depends on the configurations, so
    /// no replica lets a write slip past one that has been acknowledged.
    pub(crate) fn read(&self, transaction: &mut Transaction) -> Result<Option<Arc<Webhooks>>, Status> {
        let mut entries = transaction.range(key::WEBHOOK_CONFIGURATIONS);
        entries.retain(|entry| key::is_webhook_configuration(&entry.key));
        if entries.is_empty() {
            return Ok(None);
        }
        if let (sources, webhooks) = &*self.0.read()
            && sources.iter().map(Arc::as_ptr).eq(entries.iter().map(Arc::as_ptr))
        {
            return Ok(Some(webhooks.clone()));
        }
        let mut webhooks = Webhooks::default();
        for entry in &entries {
            webhooks.add(&stored::decode(entry)?).map_err(failure::internal)?;
        }
        let webhooks = Arc::new(webhooks);
        *self.0.write() = (entries, webhooks.clone());
        Ok(Some(webhooks))
    }
}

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
