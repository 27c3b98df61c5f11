//! The status of a ResourceQuota that is new or has changed. After that, the writes that it counts keep it up to date.

use bcs_model::admission::quota::Quota;
use bcs_model::status::Status;
use bcs_store::Transaction;

use super::writes::write;
use crate::open::LoadedCluster;
use crate::usage::{self, Ledger};
use crate::write::{Edit, Operation};
use crate::{cost, stored};

pub(super) async fn review(cluster: &LoadedCluster, key: &str) -> Result<(), Status> {
    let read = |transaction: &mut Transaction| {
        let Some(entry) = transaction.get(key) else { return Ok(None) };
        Ledger::read(transaction, &entry, Quota::new(stored::decode(&entry)?)).map(Some)
    };
    // Most changes to a quota are those that publish its total, which leave nothing to do.
    let snapshot = cluster.view.current();
    let is_current = |Ledger { quota, used, .. }: Ledger| quota.object()["status"] == quota.status(&used);
    if snapshot.get(key).is_none()
        || (usage::has_ledger(&snapshot, key)
            && read(&mut Transaction::new(snapshot, ""))?.is_none_or(is_current))
    {
        return Ok(());
    }
    cost::step_aside().await?;
    let update: &Edit = &|object, transaction| {
        if let Some(ledger) = read(transaction)? {
            ledger.write(transaction)?;
            object["status"] = ledger.quota.status(&ledger.used);
        }
        Ok(())
    };
    write(cluster, key, Some("status"), Operation::Edit(update)).await
}
