//! A registered cluster, ready to be called.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bcs_model::gateway::{ClusterSpec, Fork, Object};
use bcs_model::json::ValueExt;
use bcs_model::selector::LabelSelector;
use bcs_model::status::{Qualified, Reason, Status};
use bcs_model::{builtin, names};
use bcs_store::ClusterId;
use http::Method;
use parking_lot::Mutex;

use crate::drivers::{Driver, Drivers};

/// How long a definition that was found is cached. A missing one is looked up every time, so a new kind works at once.
const DEFINITION_CACHE_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Cluster {
    pub(crate) id: ClusterId,
    pub(crate) driver: Box<dyn Driver>,
    labels: BTreeMap<String, String>,
    fork: Option<Fork>,
    /// The names of its namespaces, with the time at which they were asked for.
    namespaces: tokio::sync::Mutex<Option<(Instant, Arc<[String]>)>>,
    /// The custom kinds that were found, with the time of the lookup, by their definitions' names.
    definitions: Mutex<HashMap<String, (Instant, CustomKind)>>,
}

/// A resource that a CustomResourceDefinition serves.
#[derive(Clone, Copy)]
pub(crate) struct CustomKind {
    pub(crate) namespaced: bool,
}

impl Cluster {
    pub(super) fn new(
        Object { metadata, spec }: Object<ClusterSpec>,
        drivers: &Drivers,
    ) -> Result<Self, Status> {
        let id = ClusterId { uid: metadata.uid, name: metadata.name };
        Ok(Self {
            fork: spec.fork.clone(),
            driver: drivers.open(&id, spec)?,
            namespaces: Default::default(),
            id,
            labels: metadata.labels,
            definitions: Mutex::default(),
        })
    }

    /// Refuses an enrolment or a tunnel for a cluster without an API server of its own. A cluster that is still reached
    /// directly may have both, so that it can change to agents without an outage.
    pub(crate) fn check_may_have_agents(&self) -> Result<(), Status> {
        if self.driver.kind().is_remote() {
            return Ok(());
        }
        let message = format!("the gateway serves cluster {:?} itself, so that needs no agent", self.id.name);
        Err(Status::new(Reason::Conflict, message))
    }

    /// Refuses every request to a fork that does not have all its objects yet.
    pub(crate) fn check_is_filled(&self) -> Result<(), Status> {
        if self.fork.as_ref().is_some_and(|fork| fork.filling) {
            let message = format!("the fork {:?} is still being filled", self.id.name);
            return Err(Status::new(Reason::ServiceUnavailable, message));
        }
        Ok(())
    }

    /// Whether a fleet with this selector has the cluster.
    pub(crate) fn matches(&self, selector: &LabelSelector) -> bool {
        // A selector such as `env!=prod` would otherwise hand a fork of production to its fleet's grants and writes.
        if self.fork.is_some() && self.labels.is_empty() {
            return false;
        }
        selector.matches(|key| self.labels.get(key).map(String::as_str))
    }

    /// The names of the cluster's namespaces, as they were at most this long ago. Callers share one request.
    pub(crate) async fn namespaces(&self, max_age: Duration) -> Result<Arc<[String]>, Status> {
        let wanted = Instant::now();
        let mut known = self.namespaces.lock().await;
        if let Some((asked, names)) = &*known
            && *asked + max_age >= wanted
        {
            return Ok(names.clone());
        }
        let asked = Instant::now();
        let list = self.driver.ask(Method::GET, "/api/v1/namespaces", None).await?;
        let names: Arc<[String]> =
            list.items_at(&["items"]).iter().map(|item| item.name().to_owned()).collect();
        *known = Some((asked, names.clone()));
        Ok(names)
    }

    /// Whether this resource is served, and has no namespace.
    pub(crate) async fn is_cluster_scoped(&self, resource: Qualified<'_>) -> Result<bool, Status> {
        if let Some(built_in) = builtin::infos().iter().find(|info| info.plural() == resource) {
            return Ok(!built_in.namespaced);
        }
        match self.custom_kind(resource).await? {
            Some(custom) => Ok(!custom.namespaced),
            None => self.is_cluster_scoped_in_discovery(resource).await,
        }
    }

    async fn is_cluster_scoped_in_discovery(&self, resource: Qualified<'_>) -> Result<bool, Status> {
        for url in self.resource_list_urls(resource.group).await? {
            let Some(list) = self.driver.get_if_served(&url).await? else { continue };
            if let Some(found) =
                list.items_at(&["resources"]).iter().find(|item| item["name"] == resource.name)
            {
                return Ok(found["namespaced"] == false);
            }
        }
        Ok(false)
    }

    /// Where discovery lists the resources of each version of a group.
    async fn resource_list_urls(&self, group: &str) -> Result<Vec<String>, Status> {
        if group.is_empty() {
            return Ok(vec!["/api/v1".to_owned()]);
        }
        // The group's name comes from a caller, and only a valid one may become part of a URL.
        if !names::dns_subdomain(group).is_empty() {
            return Ok(Vec::new());
        }
        let Some(described) = self.driver.get_if_served(&format!("/apis/{group}")).await? else {
            return Ok(Vec::new());
        };
        let versions = described.items_at(&["versions"]).iter();
        Ok(versions.map(|version| format!("/apis/{}", version.str_at(&["groupVersion"]))).collect())
    }

    /// Asks the cluster whether one of its definitions serves this resource.
    pub(crate) async fn custom_kind(&self, resource: Qualified<'_>) -> Result<Option<CustomKind>, Status> {
        let name = resource.to_string();
        let could_be_defined =
            resource.group.contains('.') && !resource.name.contains('.') && !builtin::is_reserved(resource);
        if !could_be_defined || !names::dns_subdomain(&name).is_empty() {
            return Ok(None);
        }
        if let Some((found_at, kind)) = self.definitions.lock().get(&name)
            && found_at.elapsed() < DEFINITION_CACHE_TIME
        {
            return Ok(Some(*kind));
        }
        let url = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
        let Some(definition) = self.driver.get_if_served(&url).await? else { return Ok(None) };
        let kind = CustomKind { namespaced: bcs_model::definition::is_namespaced(&definition) };
        self.definitions.lock().insert(name, (Instant::now(), kind));
        Ok(Some(kind))
    }
}
