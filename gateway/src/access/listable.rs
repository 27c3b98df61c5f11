//! Where a user may list a kind, for the console's menus.

use std::collections::BTreeSet;

use bcs_console::Listable;
use bcs_model::rbac::Action;
use bcs_model::request::Target;
use bcs_model::resource::ResourceInfo;
use bcs_model::status::Status;

use super::{Authoriser, Place, lists_own_namespaces};
use crate::registry::Cluster;

impl Authoriser<'_> {
    pub(crate) async fn listable(&self, cluster: &Cluster, kind: &ResourceInfo) -> Result<Listable, Status> {
        let mut target =
            Target { group: kind.group.clone(), plural: kind.names.plural.clone(), ..Target::default() };
        let everywhere = Action::on("list", &target);
        if self.allows(Place::Cluster(cluster), &everywhere).await?
            || lists_own_namespaces(*self, cluster, &everywhere)
        {
            return Ok(Listable::Everywhere);
        }
        if !kind.namespaced {
            return Ok(Listable::Nowhere);
        }
        // A pattern such as `team-*` matches its own text, so it stands for all of its namespaces here.
        let granted = self.namespace_grants(cluster).flat_map(|grant| grant.namespaces.iter().flatten());
        let own = self.user.account.iter().map(|account| &account.namespace);
        for namespace in BTreeSet::from_iter(granted.chain(own)) {
            target.namespace = Some(namespace.clone());
            if self.allows(Place::Cluster(cluster), &Action::on("list", &target)).await? {
                return Ok(Listable::InNamespaces);
            }
        }
        Ok(Listable::Nowhere)
    }
}
