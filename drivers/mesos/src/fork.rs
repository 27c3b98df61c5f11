//! Filling a new cluster with another's objects.
//!
//! They are stored as they are, with their uids and their status, and without admission. The cluster is not loaded
//! meanwhile, so its janitor never sees a dependent without its owner.

use std::collections::HashSet;
use std::sync::Arc;

use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::object::OWNERS;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::user::User;
use bcs_store::{Author, BASELINE, Claim, Class, Error, Keep, Quota, Transaction, View};
use bytes::Bytes;
use serde_json::Value;

use crate::memory::ObjectMemory;
use crate::objects::Objects;
use crate::write::record_allocations;
use crate::{cost, failure, key, stored, usage};

/// A commit is made when it has this many objects or bytes.
const BATCH_OBJECTS: u64 = 2000;
const BATCH_BYTES: usize = 4 << 20;

/// From [`crate::Cluster::fill`]. Add the objects, and then call [`Filling::finish`].
pub struct Filling {
    /// Whether Secrets are copied.
    pub takes_secrets: bool,
    /// Whether the original's webhooks are behind Services that the gateway cannot reach.
    pub is_from_kubernetes: bool,
    view: View,
    quota: Quota,
    memory: Arc<ObjectMemory>,
    author: Author,
    transaction: Transaction,
    /// The size of the objects in the transaction.
    bytes: usize,
    namespaces: HashSet<String>,
    copied: Copied,
}

/// What a fork has been given.
#[derive(Default)]
pub struct Copied {
    /// How many objects.
    pub objects: u64,
    /// The names of the webhook configurations that were left out.
    pub webhooks_left_out: Vec<String>,
}

impl Filling {
    pub(crate) fn new(view: View, quota: Quota, memory: Arc<ObjectMemory>, user: &User) -> Self {
        let author = Author { changeset: Some(BASELINE), ..Author::named(&user.author()) };
        let transaction = begin(&view, &author);
        Self {
            takes_secrets: false,
            is_from_kubernetes: false,
            view,
            quota,
            memory,
            author,
            transaction,
            bytes: 0,
            namespaces: HashSet::new(),
            copied: Copied::default(),
        }
    }

    /// Adds the objects that the gateway stores for another cluster.
    pub async fn add_all(&mut self, Objects(snapshot): &Objects) -> Result<(), Status> {
        // An object that is older than its definition is pruned and defaulted when it is read, so the order must stay.
        cost::step_aside().await?;
        let mut entries = Vec::from_iter(snapshot.range(key::OBJECTS, None));
        entries.sort_unstable_by_key(|entry| (entry.key.starts_with(key::SECRETS), entry.revision));
        for entry in entries {
            cost::pace().await?;
            self.store(&entry.key, entry.body.clone()).await?;
        }
        Ok(())
    }

    /// Adds an object as a Kubernetes cluster shows it, with its `apiVersion` and `kind`. Secrets must come last.
    pub async fn add(&mut self, resource: Qualified<'_>, object: &Value) -> Result<(), Status> {
        let key = key::of_value(resource, object);
        self.store(&key, stored::encode(object)?).await
    }

    /// Commits the rest.
    pub async fn finish(mut self) -> Result<Copied, Status> {
        self.commit().await?;
        Ok(self.copied)
    }

    async fn store(&mut self, key: &str, mut body: Bytes) -> Result<(), Status> {
        let is_secret = key.starts_with(key::SECRETS);
        // Secrets are as they are now, so a fork of the past may lack their namespace.
        let has_namespace = || {
            key::Key::parse(key)
                .and_then(|key| key.namespace)
                .is_some_and(|name| self.namespaces.contains(name))
        };
        if !(key::has_history(key) || is_secret && self.takes_secrets && has_namespace()) {
            return Ok(());
        }
        if let Some(name) = key.strip_prefix(key::NAMESPACES) {
            self.namespaces.insert(name.to_owned());
        }
        if key::WEBHOOK_CONFIGURATIONS.iter().any(|prefix| key.starts_with(prefix)) {
            let configuration = stored::decode_body(&body)?;
            if !configuration.items_at(&["webhooks"]).iter().all(|webhook| self.may_call(webhook)) {
                self.copied.webhooks_left_out.push(configuration.name().to_owned());
                return Ok(());
            }
        }
        // The garbage collector would delete an object whose owner has not been copied.
        if !self.takes_secrets
            && stored::may_have(&body, r#""kind":"Secret""#)
            && stored::may_have(&body, "ownerReferences")
        {
            let mut object = stored::decode_body(&body)?;
            let mut owners = object.items_at(OWNERS).to_vec();
            owners.retain(|owner| owner["kind"] != "Secret" || owner["apiVersion"] != "v1");
            meta::set_list(&mut object, OWNERS, owners);
            body = stored::encode(&object)?;
        }

        // These two kinds have keys beside their objects, of which no history is kept.
        if key.starts_with(key::SERVICES) {
            record_allocations(&mut self.transaction, key, &stored::decode_body(&body)?);
        } else if key.starts_with(key::QUOTAS) {
            usage::restart(&mut self.transaction, key, &stored::decode_body(&body)?["spec"]);
        }

        self.bytes += body.len();
        self.copied.objects += 1;
        self.transaction.claim(Claim { quota: self.quota, bytes: body.len() as u64, entries: 1 });
        let keep = if is_secret { Keep::Nothing } else { Keep::Version };
        self.transaction.put(key, body, Class { encrypted: is_secret, keep });
        if self.bytes >= BATCH_BYTES || self.copied.objects.is_multiple_of(BATCH_OBJECTS) {
            self.commit().await?;
        }
        Ok(())
    }

    /// Whether a write to the fork may call one of the original's webhooks. That must do nothing but answer.
    fn may_call(&self, webhook: &Value) -> bool {
        webhook["sideEffects"] == "None"
            && !(self.is_from_kubernetes && webhook.at(&["clientConfig", "service"]).is_some())
    }

    async fn commit(&mut self) -> Result<(), Status> {
        if !self.memory.lets_grow(self.view.current().memory()) {
            return Err(Status::new(
                Reason::Forbidden,
                "the fork would take more than its share of the gateway's memory",
            ));
        }
        let transaction = std::mem::replace(&mut self.transaction, begin(&self.view, &self.author));
        match self.view.commit(transaction).await {
            Err(Error::OverQuota(_)) => {
                return Err(Status::new(
                    Reason::Forbidden,
                    "the fork would pass the original's spec.quota: raise that",
                ));
            }
            outcome => outcome.map_err(failure::from_store)?,
        };
        self.transaction = begin(&self.view, &self.author);
        self.bytes = 0;
        Ok(())
    }
}

fn begin(view: &View, author: &Author) -> Transaction {
    let mut transaction = Transaction::new(view.current(), "");
    transaction.set_author(author.clone());
    transaction
}
