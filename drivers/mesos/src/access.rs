//! What a user may do in a cluster, for the admission steps and the reviews that ask. Requests themselves are
//! authorised by the gateway, before they arrive here.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use bcs_model::builtin;
use bcs_model::rbac::{Action, Authoriser, Rights, Verdict};
use bcs_model::user::User;
use bcs_store::{ClusterId, Snapshot};

use crate::key;
use crate::objects::Objects;

/// The rights that users hold through something other than the cluster's own RBAC.
pub trait Grants: Debug + Send + Sync {
    /// What they say of one action.
    fn decide(&self, cluster: &ClusterId, user: &User, action: &Action) -> Verdict;
}

/// Where the driver finds the [`Grants`]. They are themselves stored by the driver, so they are set after it is made.
pub type GrantsSlot = Arc<OnceLock<Box<dyn Grants>>>;

/// Allows what either a grant or the cluster's RBAC allows.
#[derive(Debug)]
pub(crate) struct Access<'a> {
    pub cluster: &'a ClusterId,
    pub grants: &'a GrantsSlot,
    pub snapshot: Snapshot,
}

impl Authoriser for Access<'_> {
    fn allows(&self, user: &User, action: &Action) -> bool {
        let is_custom = || {
            action.target().is_some_and(|target| {
                !builtin::is_reserved(target.qualified())
                    && self.snapshot.get(&key::of_definition(&target.group, &target.plural)).is_some()
            })
        };
        match self.grants.get().map(|grants| grants.decide(self.cluster, user, action)) {
            Some(Verdict::Allowed) => true,
            Some(Verdict::AllowedIfCustom) if is_custom() => true,
            _ => Rights::bound_to(&Objects(self.snapshot.clone()), user, action.binding_namespace())
                .allows(action),
        }
    }
}
