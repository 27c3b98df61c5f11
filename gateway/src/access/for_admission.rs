//! Tells Mesos-style clusters what grants allow, for admission policies and SubjectAccessReviews.

use std::sync::{Arc, Weak};

use bcs_mesos::Grants;
use bcs_model::rbac::{Action, Verdict};
use bcs_model::user::User;
use bcs_store::ClusterId;

use super::Authoriser;
use crate::registry::Registry;

/// It must not keep the registry alive, since the registry holds the driver that holds this.
#[derive(Debug)]
pub(crate) struct RegisteredGrants(Weak<Registry>);

impl RegisteredGrants {
    pub(crate) fn new(registry: &Arc<Registry>) -> Self {
        Self(Arc::downgrade(registry))
    }
}

impl Grants for RegisteredGrants {
    fn decide(&self, cluster: &ClusterId, user: &User, action: &Action) -> Verdict {
        // A review may name a service account, which holds no grant even if one is in its name.
        if user.as_service_account().is_none()
            && let Some(registry) = self.0.upgrade()
            && let Ok(records) = registry.records()
            && let Ok(Some(cluster)) = records.cluster(&cluster.name)
        {
            return Authoriser::new(&records, user).decide_by_grants(&cluster, action);
        }
        Verdict::Denied
    }
}
