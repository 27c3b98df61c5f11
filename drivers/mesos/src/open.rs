//! A cluster while it is in memory: from its first use until it has been idle for a while.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bcs_model::options::ReadAt;
use bcs_model::request::Target;
use bcs_model::status::{Reason, Status};
use bcs_store::{ClusterId, Freshness, Snapshot, View};
use futures_util::future::try_join_all;
use serde_json::json;

use crate::catalog::Catalog;
use crate::kind::Kind;
use crate::serve::Documents;
use crate::webhook::{Caller, Configured};
use crate::write::{Input, Operation, Request};
use crate::{Shared, failure, janitor, key};

/// The namespaces that every cluster has.
pub(crate) const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

pub(crate) struct Open {
    pub view: View,
    pub catalog: Catalog,
    pub documents: Documents,
    pub webhooks: Configured,
    pub shared: Arc<Shared>,
    /// Set by each request, cleared by each look for idleness.
    used: AtomicBool,
}

impl Open {
    /// The cluster, loading it if need be.
    pub(crate) async fn get(
        shared: &Arc<Shared>,
        id: &ClusterId,
        fixed: Option<&Arc<[Arc<Kind>]>>,
    ) -> Result<Arc<Self>, Status> {
        if let Some(open) = shared.open.read().get(&id.uid) {
            open.used.store(true, Ordering::Relaxed);
            return Ok(open.clone());
        }
        let view = shared.store.view(id).await.map_err(failure::from_store)?;
        let caller = Caller { view: view.clone(), clients: shared.webhook_clients.clone() };
        let catalog = Catalog::new(fixed.cloned(), shared.compiled.clone(), caller);
        let loaded = Arc::new(Self {
            view,
            catalog,
            documents: Documents::default(),
            webhooks: Configured::default(),
            shared: shared.clone(),
            used: AtomicBool::new(true),
        });
        Box::pin(loaded.create_system_namespaces()).await?;
        let mut all = shared.open.write();
        let first = all.entry(id.uid).or_insert_with(|| {
            tokio::spawn(janitor::run(loaded.clone()));
            loaded
        });
        Ok(first.clone())
    }

    pub(crate) async fn create_system_namespaces(&self) -> Result<(), Status> {
        let snapshot = self.view.current();
        let is_missing =
            |name: &&str| self.catalog.fixed.is_none() && snapshot.get(&key::of_namespace(name)).is_none();
        let create = async |name| {
            let target = Target { plural: "namespaces".into(), ..Target::default() };
            let input = Input::json(&json!({"metadata": {"name": name}}));
            match Request::internal(self, &target).run(Operation::Create(&input)).await {
                Err(status) if status.reason != Reason::AlreadyExists => Err(status),
                _ => Ok(()),
            }
        };
        try_join_all(SYSTEM_NAMESPACES.into_iter().filter(is_missing).map(create)).await.map(drop)
    }

    pub(crate) async fn snapshot(&self, at: ReadAt) -> Result<Snapshot, Status> {
        let snapshot = match at {
            ReadAt::Latest => self.view.snapshot(Freshness::Latest).await,
            ReadAt::Any => self.view.snapshot(Freshness::Cached).await,
            ReadAt::NotOlderThan(revision) => self.view.snapshot(Freshness::AtLeast(revision)).await,
            ReadAt::Exact(revision) => {
                // Another replica may just have erased what that revision held.
                self.view.snapshot(Freshness::Latest).await.map_err(failure::from_store)?;
                self.view.snapshot_at(revision).await
            }
        };
        snapshot.map_err(failure::from_store)
    }

    /// Leaves memory if nothing has used the cluster since the last call. Only its janitor calls this.
    pub(crate) fn close_if_idle(self: &Arc<Self>) -> bool {
        let mut all = self.shared.open.write();
        // The map and the janitor hold one each; any other holder is a request or a watch.
        let idle = !self.used.swap(false, Ordering::Relaxed) && Arc::strong_count(self) <= 2;
        // A reserved cluster is consulted for every request, even while the database is down.
        idle && self.catalog.fixed.is_none() && all.remove(&self.view.id().uid).is_some()
    }
}
