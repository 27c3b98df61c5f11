//! A fork's record: it is made before the fork has data, which tidying would otherwise delete, and goes when it expires.

use std::sync::Arc;
use std::time::Duration;

use bcs_model::gateway::{ClusterSpec, Fork, GrantSpec, GrantTarget, NewMetadata, Quota, Spec};
use bcs_model::json::ValueExt;
use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use bcs_store::ClusterId;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Registry, upkeep};
use crate::protocol::json;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A fork that a crash has left half filled is removed after this long.
const TIME_TO_FILL: SignedDuration = SignedDuration::from_mins(30);

/// A fork that is registered and serves nothing yet. End it with [`NewFork::open`] or [`NewFork::discard`].
pub(crate) struct NewFork<'a> {
    registry: &'a Registry,
    user: &'a User,
    id: ClusterId,
    quota: Quota,
    fork: Fork,
}

impl<'a> NewFork<'a> {
    /// Registers a fork of the cluster `of`, with that one's quota.
    pub(crate) async fn register(
        registry: &'a Registry,
        user: &'a User,
        name: &str,
        of: &str,
        at: Timestamp,
    ) -> Result<Self, Status> {
        let records = registry.confirm().await?;
        let names_it = |grant: &GrantSpec| matches!(grant.target(), Some(GrantTarget::Cluster(id)) if id.eq_ignore_ascii_case(name));
        if !records.contains::<ClusterSpec>(name)
            && records.list::<GrantSpec>().iter().any(|grant| names_it(&grant.spec))
        {
            let message = format!(
                "a grant names the cluster {name:?} already, and would apply to the fork: revoke it, or choose another id"
            );
            return Err(Status::new(Reason::Conflict, message));
        }

        let fork = Fork { of: of.into(), at, expires: Some(Timestamp::now() + TIME_TO_FILL), filling: true };
        let quota = records.cluster_spec(of).and_then(|original| original.quota);
        let spec = ClusterSpec { quota: quota.clone(), fork: Some(fork.clone()), ..ClusterSpec::MESOS };
        let manifest = spec.manifest(NewMetadata::named(name));
        let answer = registry
            .driver()
            .call_as(user, Method::POST, &ClusterSpec::collection_path(), Some(&manifest))
            .await?;
        let uid = json::outcome(answer).await?.uid().parse().map_err(json::unreadable)?;
        Ok(Self {
            registry,
            user,
            id: ClusterId { uid, name: name.into() },
            quota: quota.unwrap_or_default(),
            fork,
        })
    }

    /// Where its objects go.
    pub(crate) fn storage(&self) -> bcs_mesos::Cluster {
        self.registry.drivers.stored(&self.id, &self.quota)
    }

    /// Lets it serve, for so long or for good.
    pub(crate) async fn open(&self, lifetime: Option<SignedDuration>) -> Result<Fork, Status> {
        let expires = lifetime.map(|lifetime| Timestamp::now() + lifetime);
        let patch = json!({"metadata": {"uid": self.id.uid}, "spec": {"fork": {"filling": null, "expires": expires}}});
        let path = ClusterSpec::object_path(&self.id.name);
        json::outcome(self.registry.driver().call_as(self.user, Method::PATCH, &path, Some(&patch)).await?)
            .await?;
        self.registry.catch_up().await?;
        Ok(Fork { expires, filling: false, ..self.fork.clone() })
    }

    /// Removes it. If that fails, it expires.
    pub(crate) async fn discard(&self) {
        remove(self.registry, &self.id).await;
    }
}

/// Removes each fork when its time has come, for ever.
pub(super) async fn remove_expired(registry: Arc<Registry>) {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        let has_expired = |records: &super::Records| {
            records.expiring_forks().iter().any(|(_, end)| *end <= Timestamp::now())
        };
        // Somebody may just have given it more time.
        if registry.records().is_ok_and(|records| has_expired(&records))
            && let Ok(records) = registry.confirm().await
        {
            for (id, _) in records.expiring_forks().iter().filter(|(_, end)| *end <= Timestamp::now()) {
                tracing::info!(cluster = id.name, "removing a fork that has expired");
                remove(&registry, id).await;
            }
        }
    }
}

async fn remove(registry: &Registry, id: &ClusterId) {
    let options = json!({"preconditions": {"uid": id.uid}});
    let removal = async {
        registry.driver().ask(Method::DELETE, &ClusterSpec::object_path(&id.name), Some(&options)).await?;
        upkeep::forget_cluster(registry, id).await
    };
    if let Err(error) = removal.await
        && error.reason != Reason::NotFound
    {
        tracing::warn!(cluster = id.name, %error, "cannot remove a fork");
    }
}
