//! A cluster's admission webhooks and policies, compiled once for as long as they stay the same.

use std::sync::Arc;

use bcs_model::admission::policy::{self, Policy};
use bcs_model::status::Status;
use bcs_model::webhook::Webhooks;
use bcs_store::{Entry, Snapshot, Transaction};
use parking_lot::RwLock;

use crate::key::{self, Key};
use crate::{cost, failure, stored};

/// The cache of one cluster.
#[derive(Default)]
pub(crate) struct Configured(RwLock<Arc<Configuration>>);

#[derive(Default)]
pub(crate) struct Configuration {
    /// The stored objects that it was compiled from.
    sources: Vec<Arc<Entry>>,
    pub webhooks: Webhooks,
    pub policies: Vec<Policy>,
}

impl Configured {
    /// What a write must pass, if the cluster has anything. It is read through the write's transaction, so the commit
    /// fails if another replica has changed it meanwhile.
    pub(crate) async fn read(
        &self,
        transaction: &mut Transaction,
    ) -> Result<Option<Arc<Configuration>>, Status> {
        let sources = transaction.range(key::ADMISSION);
        if sources.is_empty() {
            return Ok(None);
        }
        let cached = self.0.read().clone();
        // Whole entries are compared, because a restore can give the same revision to other content.
        if cached.sources == sources {
            return Ok(Some(cached));
        }
        cost::step_aside().await?;
        let compiled = Arc::new(Configuration::compile(sources)?);
        *self.0.write() = compiled.clone();
        Ok(Some(compiled))
    }
}

impl Configuration {
    fn compile(sources: Vec<Arc<Entry>>) -> Result<Self, Status> {
        let mut webhooks = Webhooks::default();
        let mut policies = Vec::new();
        let mut bindings = Vec::new();
        for entry in &sources {
            // A definition may add other kinds to the group, or stand in for one of these in a namespace.
            match Key::parse(&entry.key).filter(|key| key.namespace.is_none()).map(|key| key.plural) {
                Some("mutatingwebhookconfigurations" | "validatingwebhookconfigurations") => {
                    webhooks.add(&stored::decode(entry)?).map_err(failure::internal)?;
                }
                Some(policy::POLICIES) => policies.push(stored::decode(entry)?),
                Some(policy::BINDINGS) => bindings.push(stored::decode(entry)?),
                _ => {}
            }
        }
        Ok(Self { sources, webhooks, policies: policy::compile(policies, bindings) })
    }
}

/// Whether a write to this cluster may have to wait for an admission webhook.
pub(crate) fn has_webhooks(snapshot: &Snapshot) -> bool {
    key::WEBHOOK_CONFIGURATIONS.iter().any(|prefix| snapshot.count(prefix) > 0)
}
