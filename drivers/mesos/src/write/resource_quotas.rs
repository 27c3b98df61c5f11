//! ResourceQuotas in a write: the check that they have room for it, and the record of what it uses.

use std::sync::Arc;

use bcs_model::admission::quota::{Footprint, Quota, Usage, is_measured};
use bcs_model::json::ValueExt;
use bcs_model::status::Status;
use bcs_store::Entry;
use serde_json::Value;

use super::admit::Change;
use super::attempt::Attempt;
use super::request::Author;
use crate::usage::{self, Ledger};
use crate::{key, stored};

/// What a write means for the quotas of its namespace.
#[derive(Default)]
struct Charges {
    new: Footprint,
    old: Footprint,
    /// Each quota, with the change in its total.
    quotas: Vec<(Arc<Entry>, Quota, Usage)>,
}

impl Attempt<'_> {
    /// Refuses a write that would take a namespace beyond one of its quotas.
    pub(super) async fn check_resource_quotas(&mut self, change: &mut Change<'_>) -> Result<(), Status> {
        if let Some(namespace) = &self.request.target.namespace {
            usage::before_counting(self.transaction.snapshot(), namespace).await?;
        }
        let Some((object, existing)) = change.new_and_existing() else { return Ok(()) };
        // A status reports what has happened, so it is never refused.
        if self.part.is_status() || matches!(self.request.author, Author::ApiServer) {
            return Ok(());
        }
        let Charges { new, quotas, .. } =
            self.charges(Some(object), existing.map(|existing| &existing.object))?;
        let refuse = |why| Status::forbidden(self.kind.info().plural(), object.name(), why);
        for (entry, quota, change) in quotas {
            if !self.is_in_force(&quota) {
                continue;
            }
            quota.check_stated(object, &new).map_err(refuse)?;
            if !change.is_zero() {
                let Ledger { quota, used, .. } = Ledger::read(self.transaction, &entry, quota)?;
                quota.check_room(&used, &change).map_err(refuse)?;
            }
        }
        Ok(())
    }

    /// Brings the quotas' totals up to date, in the commit that replaces `old` with `new`.
    pub(super) fn record_usage(
        &mut self,
        key: &str,
        new: Option<&Value>,
        old: Option<&Value>,
    ) -> Result<(), Status> {
        for (entry, quota, change) in self.charges(new, old)?.quotas {
            // A quota that counts quotas is not brought back by its own removal.
            if change.is_zero() || *entry.key == *key {
                continue;
            }
            let mut ledger = Ledger::read(self.transaction, &entry, quota)?;
            ledger.used.add(&change);
            ledger.write(self.transaction)?;
            if self.is_in_force(&ledger.quota) {
                ledger.publish(self.transaction)?;
            }
        }
        Ok(())
    }

    /// In Kubernetes a quota does nothing until its controller has written its status. A test control plane has none.
    fn is_in_force(&self, quota: &Quota) -> bool {
        self.request.cluster.options.runs_controllers || quota.object().at(&["status", "hard"]).is_some()
    }

    fn charges(&mut self, new: Option<&Value>, old: Option<&Value>) -> Result<Charges, Status> {
        let resource = self.kind.storage.info.plural();
        let Some(namespace) = &self.request.target.namespace else { return Ok(Charges::default()) };
        let is_update = new.is_some() && old.is_some();
        if (is_update && !is_measured(resource)) || self.kind.prefix == key::EVENTS {
            return Ok(Charges::default());
        }
        let prefix = key::under(key::QUOTAS, Some(namespace), "");
        let mut charges = Charges::default();
        if self.transaction.snapshot().count(&prefix) > 0 {
            let footprint = |object: Option<&Value>| {
                object.map(|object| Footprint::of(resource, object)).unwrap_or_default()
            };
            (charges.new, charges.old) = (footprint(new), footprint(old));
            // Most updates change no total, and must not conflict with the writes that do.
            if charges.new == charges.old {
                return Ok(charges);
            }
        }
        // The commit depends on this read even where there is no quota, so it cannot slip past a new one.
        for entry in usage::quotas_in(self.transaction, namespace) {
            let quota = Quota::new(stored::decode(&entry)?);
            let change = quota.charge(&charges.new, &charges.old);
            charges.quotas.push((entry, quota, change));
        }
        Ok(charges)
    }
}
