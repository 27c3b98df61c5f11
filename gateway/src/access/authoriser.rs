//! The one place that decides whether a caller may do something.
//!
//! A role is a list of rules, whoever holds it. Callers differ only in how they come to hold one:
//!
//! | Caller | Holds |
//! |---|---|
//! | A member of `bcs:admins` | The role `admin`, everywhere |
//! | Anybody else, in a cluster | The roles of their grants on that cluster |
//! | Anybody else, on the gateway itself | Discovery, the lists of their clusters and grants, and `/metrics` for `bcs:monitors` |
//! | A service account | The roles that its own cluster's RBAC binds to it, and nothing anywhere else |
//! | A caller of a test control plane | The roles that RBAC binds to them |
//! | A `system:` name that an administrator acts as | The same |
//!
//! A token that is valid for one cluster holds nothing anywhere else, whoever's it is.

use bcs_mesos::Objects;
use bcs_model::gateway::{GrantSpec, Role};
use bcs_model::rbac::{Account, Action, Rights, Verdict};
use bcs_model::status::Status;
use bcs_model::user::User;
use bcs_store::Freshness;
use jiff::Timestamp;

use super::roles;
use crate::registry::{Cluster, MONITORS, Records, is_admin};

/// Where an action takes place.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// The gateway's own resources, and `/metrics`.
    Gateway,
    Cluster(&'a Cluster),
}

/// Answers questions about one user's rights, at one revision of the registry.
#[derive(Clone, Copy)]
pub(crate) struct Authoriser<'a> {
    pub(super) records: &'a Records,
    pub(super) user: &'a User,
    /// How recent the RBAC objects must be on which a service account is allowed something.
    freshness: Freshness,
}

impl<'a> Authoriser<'a> {
    /// This authoriser uses the RBAC objects in this replica's memory, and reads the latest before it refuses.
    pub(crate) fn new(records: &'a Records, user: &'a User) -> Self {
        Self { records, user, freshness: Freshness::Cached }
    }

    /// This authoriser always reads the latest RBAC objects, which takes a query.
    pub(crate) fn on_latest(records: &'a Records, user: &'a User) -> Self {
        Self { records, user, freshness: Freshness::Latest }
    }

    /// Whether the user may do this.
    pub(crate) async fn allows(&self, place: Place<'_>, action: &Action<'_>) -> Result<bool, Status> {
        let namespace = self.namespace_of(action);
        let mut verdict = self.rights(place, namespace).await?.decide(action);

        // A binding that was written through another replica a moment ago must work at once.
        if verdict == Verdict::Denied && self.user.is_judged_by_rbac() {
            let latest = Self::on_latest(self.records, self.user);
            verdict = latest.rights(place, namespace).await?.decide(action);
        }

        if verdict == Verdict::AllowedIfCustom
            && let Place::Cluster(cluster) = place
            && let Some(target) = action.target()
        {
            // This is boxed because it is rare, and would make the future of every request larger.
            return Ok(Box::pin(cluster.custom_kind(target.qualified())).await?.is_some());
        }
        Ok(verdict == Verdict::Allowed)
    }

    /// All the rules that the user holds in a namespace, or with `None` across the whole place.
    pub(crate) async fn rights(&self, place: Place<'_>, namespace: Option<&str>) -> Result<Rights, Status> {
        if !self.user.is_judged_by_rbac() {
            return Ok(self.granted(place, namespace));
        }
        let Place::Cluster(cluster) = place else { return Ok(Rights::default()) };
        let Some(account) = &self.user.account else {
            // A cluster with an API server of its own is told who the user is, and decides by itself.
            let Some(storage) = cluster.driver.storage() else { return Ok(Rights::everything()) };
            return Ok(Rights::bound_to(&storage.objects(self.freshness).await?, self.user, namespace));
        };
        match self.objects_of_own_cluster(account, cluster).await? {
            Some(objects) if account.still_exists(&objects, Timestamp::now()) => {
                Ok(Rights::bound_to(&objects, self.user, namespace))
            }
            _ => Ok(Rights::default()),
        }
    }

    /// What the user's grants alone say of an action in a cluster.
    pub(super) fn decide_by_grants(&self, cluster: &Cluster, action: &Action) -> Verdict {
        self.granted(Place::Cluster(cluster), roles::grant_namespace(action)).decide(action)
    }

    /// Whether the user administers all of a place. See [`Action::Administer`].
    pub(crate) fn administers(&self, place: Place) -> bool {
        self.granted(place, None).allows(&Action::Administer)
    }

    /// Whether the user may know that a cluster exists, which any grant on it allows.
    pub(crate) fn may_see(&self, cluster: &Cluster) -> bool {
        !self.granted(Place::Cluster(cluster), None).is_empty()
    }

    /// The user's grants on a cluster that name namespaces.
    pub(crate) fn namespace_grants<'b>(
        &'b self,
        cluster: &'b Cluster,
    ) -> impl Iterator<Item = &'b GrantSpec> {
        self.records.grants(self.user, cluster).filter(|grant| grant.namespaces.is_some())
    }

    /// Whether one of the user's grants in a namespace, or with `None` on the whole cluster, has such a role.
    pub(crate) fn holds(&self, cluster: &Cluster, namespace: Option<&str>, is_it: fn(&Role) -> bool) -> bool {
        self.records.grants(self.user, cluster).any(|grant| grant.covers(namespace) && is_it(&grant.role))
    }

    /// Whether an action in a namespace is allowed by nothing but a pattern, and by no grant that names the namespace.
    pub(crate) fn needs_pattern_for(&self, cluster: &Cluster, action: &Action) -> bool {
        if self.user.is_judged_by_rbac() || is_admin(self.user) {
            return false;
        }
        let namespace = roles::grant_namespace(action).unwrap_or_default();
        let mut rights = Rights::default();
        for grant in self.records.grants(self.user, cluster) {
            if grant.namespaces.as_ref().is_none_or(|listed| listed.iter().any(|name| name == namespace)) {
                roles::add_role(&mut rights, grant, self.records);
            }
        }
        rights.decide(action) == Verdict::Denied
    }

    /// The ids of the members of a fleet that the user may see. No answer or warning may mention the others.
    pub(crate) fn visible_members(self, fleet: &str) -> impl Iterator<Item = String> + use<'a> {
        let members = self.records.members(fleet).unwrap_or_default();
        // An administrator also sees a member whose driver cannot be opened, and so learns what is wrong with it.
        let sees_all = self.administers(Place::Gateway);
        let is_visible = move |id: &String| {
            sees_all || matches!(self.records.cluster(id), Ok(Some(cluster)) if self.may_see(&cluster))
        };
        // The iterator must own the shared list, so it goes by index and borrows nothing from it.
        (0..members.len()).filter_map(move |index| members.get(index).cloned()).filter(is_visible)
    }

    /// The rules that the gateway's own groups and grants give. They never give a service account any, because its
    /// name and its groups are the same in every cluster.
    pub(super) fn granted(&self, place: Place, namespace: Option<&str>) -> Rights {
        let mut rights = Rights::default();
        let is_here = |id: &String| matches!(place, Place::Cluster(cluster) if cluster.id.name == *id);
        if self.user.is_judged_by_rbac() || !self.user.only_cluster.as_ref().is_none_or(is_here) {
            return rights;
        }
        if is_admin(self.user) {
            rights.add(&roles::ADMIN);
            return rights;
        }
        match place {
            Place::Gateway => {
                rights.add(&roles::DISCOVERY);
                rights.add(&*roles::FIND_OWN);
                if self.user.groups.iter().any(|group| group == MONITORS) {
                    rights.add(&*roles::MONITOR);
                }
            }
            Place::Cluster(cluster) => {
                let mut grants = self.records.grants(self.user, cluster).peekable();
                if grants.peek().is_some() {
                    rights.add(&roles::DISCOVERY);
                }
                for grant in grants.filter(|grant| grant.covers(namespace)) {
                    roles::add_role(&mut rights, grant, self.records);
                }
            }
        }
        rights
    }

    /// The namespace whose grants or RoleBindings count for an action.
    fn namespace_of<'b>(&self, action: &'b Action) -> Option<&'b str> {
        if self.user.is_judged_by_rbac() {
            action.binding_namespace()
        } else {
            roles::grant_namespace(action)
        }
    }

    /// The objects of the cluster, or `None` if it is not the one that the account belongs to.
    pub(super) async fn objects_of_own_cluster(
        &self,
        account: &Account,
        cluster: &Cluster,
    ) -> Result<Option<Objects>, Status> {
        let Some(storage) = cluster.driver.storage() else { return Ok(None) };
        if account.cluster.parse() != Ok(cluster.id.uid) {
            return Ok(None);
        }
        storage.objects(self.freshness).await.map(Some)
    }
}
