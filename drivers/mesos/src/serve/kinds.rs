//! The work that requests for particular kinds need before or after their verb, outside its transaction.
//! What a kind does within a write is in `write::kinds`.

use bcs_model::rbac;
use bcs_model::request::Target;
use bcs_model::status::Status;

use crate::open::LoadedCluster;
use crate::write::Written;
use crate::{janitor, key, seed};

/// Creates the default ClusterRoles before the first request that could see or bind them.
pub(super) async fn before_request(cluster: &LoadedCluster, target: &Target) -> Result<(), Status> {
    if target.group == rbac::GROUP {
        Box::pin(seed::create_default_roles(cluster)).await?;
    }
    Ok(())
}

/// Establishes a definition before its writer is answered, so that the writer's next request finds the kind.
pub(super) async fn after_commit(cluster: &LoadedCluster, written: &Written) {
    if written.key.starts_with(key::DEFINITIONS) {
        // The write stands whatever happens here, and the janitor makes up for a failure.
        let _ = Box::pin(janitor::settle_definition(cluster, &written.key)).await;
    }
}
