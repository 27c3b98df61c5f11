//! The work that requests for particular kinds need before or after their verb, outside its transaction.
//! What a kind does within a write is in `write::kinds`.

use bcs_model::request::{Target, Verb};
use bcs_model::status::Status;

use crate::open::LoadedCluster;
use crate::write::Written;
use crate::{janitor, key, seed};

/// Creates the objects that every cluster has, before the first request that could see or use them.
pub(super) async fn before_request(
    cluster: &LoadedCluster,
    verb: Verb,
    target: &Target,
) -> Result<(), Status> {
    match seed::create_for(cluster, target).await {
        // What is stored must stay readable while the database takes no writes.
        Err(status) if verb.is_read() => {
            tracing::warn!(cluster = cluster.view.id().name, %status, "cannot create a cluster's default objects");
            Ok(())
        }
        outcome => outcome.map(drop),
    }
}

/// Establishes a definition before its writer is answered, so that the writer's next request finds the kind.
pub(super) async fn after_commit(cluster: &LoadedCluster, written: &Written) {
    if written.key.starts_with(key::DEFINITIONS) {
        // The write stands whatever happens here, and the janitor makes up for a failure.
        let _ = Box::pin(janitor::settle_definition(cluster, &written.key)).await;
    }
}
