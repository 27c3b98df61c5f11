//! The status of a ResourceQuota that is new or has changed. After that, the writes that it counts keep it up to date.

use bcs_model::admission::quota::Quota;
use bcs_model::status::Status;
use bcs_store::Transaction;

use super::writes::write;
use crate::open::LoadedCluster;
use crate::stored;
use crate::usage::Ledger;
use crate::write::{Edit, Operation};

pub(super) async fn review(cluster: &LoadedCluster, key: &str) -> Result<(), Status> {
    let read = |transaction: &mut Transaction| {
        let Some(entry) = transaction.get(key) else { return Ok(None) };
        Ledger::read(transaction, &entry, Quota::new(stored::decode(&entry)?)).map(Some)
    };
    // Most changes to a quota are those that publish its total, which leave nothing to do.
    let is_current = |Ledger { quota, used, .. }: Ledger| quota.object()["status"] == quota.status(&used);
    if read(&mut Transaction::new(cluster.view.current(), ""))?.is_none_or(is_current) {
        return Ok(());
    }
    let update: &Edit = &|object, transaction| {
        if let Some(ledger) = read(transaction)? {
            ledger.write(transaction);
            object["status"] = ledger.quota.status(&ledger.used);
        }
        Ok(())
    };
    write(cluster, key, Some("status"), Operation::Edit(update)).await
}
