//! What a driver offers when the gateway itself stores a cluster's objects.

use bcs_mesos::{Draft, Objects, StorageUse};
use bcs_model::gateway::ChangesetLabel;
use bcs_model::user::User;
use bcs_store::Freshness;

use super::Answer;

/// Reads of a cluster's objects that need no request, and writes that commit together.
pub(crate) trait Storage: Send + Sync {
    /// Everything in the cluster at one revision.
    fn objects(&self, freshness: Freshness) -> Answer<'_, Objects>;

    /// Whether the cluster holds anything that it did not start with.
    fn holds_user_objects(&self) -> Answer<'_, bool>;

    /// What the cluster stores beside its quota, if it is in memory.
    fn usage(&self) -> Option<StorageUse>;

    /// Begins writes that will commit as one, or with `is_plan` never.
    fn draft<'a>(&'a self, user: &'a User, label: &'a ChangesetLabel, is_plan: bool) -> Answer<'a, Draft>;
}
