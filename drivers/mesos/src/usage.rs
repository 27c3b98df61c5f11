//! How much of each ResourceQuota is used.
//!
//! Each quota has a ledger under a key of its own. A write that changes what the quota charges for updates the ledger
//! in the same commit, so two such writes conflict, on whichever replicas they run, and the total is always exact.
//! `status.used` only shows the ledger: kube-controller-manager writes there too, from a cache that may lag behind.
//!
//! A quota has no ledger until somebody needs it, and loses it when its spec changes. It is then counted afresh.

use std::sync::Arc;

use bcs_model::admission::quota::{Footprint, Quota, Usage, is_measured};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::{Class, Entry, Keep, Snapshot, Transaction};

use crate::{key, stored};

const LEDGER_CLASS: Class = Class { encrypted: false, keep: Keep::Nothing };

/// This is part of the storage format. With no leading slash, it is no object's key.
fn ledger_key(quota_key: &str) -> String {
    ["used:", quota_key].concat()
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
        let used = match transaction.get(&ledger_key(&entry.key)) {
            Some(ledger) => Usage::from_json(&stored::decode_body(&ledger.body)?),
            None => count(transaction.snapshot(), &quota)?,
        };
        Ok(Self { key: entry.key.clone(), quota, used })
    }

    /// Stores the total.
    pub(crate) fn write(&self, transaction: &mut Transaction) {
        let key = ledger_key(&self.key);
        let body = self.used.to_json().to_string();
        if transaction.snapshot().get(&key).is_none_or(|stored| stored.body != body) {
            transaction.put(&key, body.into(), LEDGER_CLASS);
        }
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

/// Drops the ledger of a quota that is removed, or that charges for other things from now on.
pub(crate) fn forget(transaction: &mut Transaction, quota_key: &str) {
    if let Some(ledger) = transaction.get(&ledger_key(quota_key)) {
        transaction.delete(&ledger.key, ledger.body.clone(), LEDGER_CLASS);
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
