//! How much of each ResourceQuota is used.
//!
//! Each quota has a ledger under a key of its own. A write that changes what the quota charges for updates the ledger
//! in the same commit, so two such writes conflict, on whichever replicas they run, and the total is always exact.
//! `status.used` only shows the ledger: kube-controller-manager writes there too, from a cache that may lag behind.
//!
//! A quota has no ledger until somebody needs it, and loses it when its spec changes. It is then counted afresh.
//!
//! Every write must notice a new quota or a new spec, but a quota's status changes all the time. So each quota's spec is
//! stored again under a second key, and a write that the quota does not count depends on that key alone.

use std::sync::Arc;

use bcs_model::admission::quota::{Footprint, Quota, Usage, is_measured};
use bcs_model::json::ValueExt;
use bcs_model::status::{Qualified, Status};
use bcs_store::{Class, Entry, Keep, Snapshot, Transaction};
use serde_json::Value;

use crate::{cost, failure, key, stored};

const LEDGER_CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };

/// This is part of the storage format. With no leading slash, it is no object's key.
fn ledger_key(quota_key: &str) -> String {
    ["used:", quota_key].concat()
}

/// This is part of the storage format too.
fn spec_key(quota_key: &str) -> String {
    ["hard:", quota_key].concat()
}

/// The quotas of a namespace. The commit depends on which there are and on their specs, and not on their status.
pub(crate) fn quotas_in(transaction: &mut Transaction, namespace: &str) -> Vec<Arc<Entry>> {
    let prefix = key::under(key::QUOTAS, Some(namespace), "");
    if transaction.range(&spec_key(&prefix)).is_empty() {
        return Vec::new();
    }
    transaction.snapshot().range(&prefix, None).cloned().collect()
}

/// Whether a quota of the namespace charges for objects of this resource.
pub(crate) fn is_counted(snapshot: &Snapshot, namespace: &str, resource: Qualified) -> bool {
    let counts = |entry: &Arc<Entry>| {
        stored::decode(entry).is_ok_and(|quota| Quota::new(quota).counted().contains(&resource))
    };
    snapshot.range(&key::under(key::QUOTAS, Some(namespace), ""), None).any(counts)
}

pub(crate) fn has_ledger(snapshot: &Snapshot, quota_key: &str) -> bool {
    snapshot.get(&ledger_key(quota_key)).is_some()
}

/// Leaves the async workers if one of the namespace's quotas may have to be counted, which reads all its Pods.
pub(crate) async fn before_counting(snapshot: &Snapshot, namespace: &str) -> Result<(), Status> {
    let prefix = key::under(key::QUOTAS, Some(namespace), "");
    if snapshot.range(&prefix, None).any(|quota| !has_ledger(snapshot, &quota.key)) {
        cost::step_aside().await?;
    }
    Ok(())
}

/// One quota and its total.
pub(crate) struct Ledger {
    key: Arc<str>,
    pub quota: Quota,
    pub used: Usage,
}

impl Ledger {
    /// Reads a quota's total, or else counts it. The count need not depend on the objects, because whoever changes one
    /// of them writes the ledger.
    pub(crate) fn read(transaction: &mut Transaction, entry: &Entry, quota: Quota) -> Result<Self, Status> {
        // The status is about to be written over, so the commit must depend on the quota itself.
        transaction.get(&entry.key);
        let used = match transaction.get(&ledger_key(&entry.key)) {
            Some(ledger) => serde_json::from_slice(&ledger.body).map_err(failure::internal)?,
            None => count(transaction.snapshot(), &quota)?,
        };
        Ok(Self { key: entry.key.clone(), quota, used })
    }

    /// Stores the total.
    pub(crate) fn write(&self, transaction: &mut Transaction) -> Result<(), Status> {
        let key = ledger_key(&self.key);
        let body = serde_json::to_vec(&self.used).map_err(failure::internal)?;
        if transaction.snapshot().get(&key).is_none_or(|stored| stored.body != body) {
            transaction.put(&key, body.into(), LEDGER_CLASS);
        }
        Ok(())
    }

    /// Shows the total in the quota's status.
    pub(crate) fn publish(&self, transaction: &mut Transaction) -> Result<(), Status> {
        let mut object = self.quota.object().clone();
        object["status"] = self.quota.status(&self.used);
        transaction.put(
            &self.key,
            stored::encode(&object)?,
            Class { encrypted: false, keep: Keep::MinorVersion },
        );
        Ok(())
    }
}

/// Notes that a quota is new, or charges for other things from now on.
pub(crate) fn restart(transaction: &mut Transaction, quota_key: &str, spec: &Value) {
    remove(transaction, &ledger_key(quota_key));
    transaction.put(&spec_key(quota_key), spec.to_string().into(), LEDGER_CLASS);
}

/// Drops what is kept beside a quota that is removed.
pub(crate) fn forget(transaction: &mut Transaction, quota_key: &str) {
    remove(transaction, &ledger_key(quota_key));
    remove(transaction, &spec_key(quota_key));
}

fn remove(transaction: &mut Transaction, key: &str) {
    if let Some(entry) = transaction.get(key) {
        transaction.delete(key, entry.body.clone(), LEDGER_CLASS);
    }
}

fn count(snapshot: &Snapshot, quota: &Quota) -> Result<Usage, Status> {
    let nothing = Footprint::default();
    let mut used = quota.charge(&nothing, &nothing);
    for resource in quota.counted() {
        let prefix = key::of_collection(resource.group, resource.name, Some(quota.object().namespace()));
        if is_measured(resource) {
            for entry in snapshot.range(&prefix, None) {
                used.add(&quota.charge(&Footprint::of(resource, &stored::decode(entry)?), &nothing));
            }
        } else if !prefix.starts_with(key::EVENTS) {
            let count = snapshot.count(&prefix).try_into().unwrap_or(usize::MAX);
            used.add(&quota.charge(&Footprint::counting(resource, count), &nothing));
        }
    }
    Ok(used)
}
