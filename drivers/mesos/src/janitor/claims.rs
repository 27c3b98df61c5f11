//! Letting a deleted PersistentVolumeClaim go once no Pod on a node uses it.

use bcs_model::builtin::CLAIM_PROTECTION_FINALIZER;
use bcs_model::json::ValueExt;
use bcs_model::meta;
use bcs_model::status::Status;

use super::edit;
use super::graph::Node;
use crate::key::{self, Key};
use crate::open::Open;
use crate::stored;

pub(super) async fn review(cluster: &Open, node: &Node) -> Result<(), Status> {
    let is_held = node.entry.key.starts_with(key::CLAIMS) && node.ties.waits_on(CLAIM_PROTECTION_FINALIZER);
    let Some(claim) = Key::parse(&node.entry.key).filter(|_| is_held) else { return Ok(()) };
    let pods = key::under(key::PODS, claim.namespace, "");
    for entry in
        cluster.view.current().range(&pods, None).filter(|pod| stored::may_have(&pod.body, "claimName"))
    {
        let pod = stored::decode(entry)?;
        let mut volumes = pod.items_at(&["spec", "volumes"]).iter();
        if pod.at(&["spec", "nodeName"]).is_some()
            && volumes.any(|volume| volume["persistentVolumeClaim"]["claimName"] == claim.name)
        {
            return Ok(());
        }
    }
    edit(cluster, &node.entry, None, |claim| meta::set_finalizer(claim, CLAIM_PROTECTION_FINALIZER, false))
        .await
}
