//! A handle on one cluster: a service for Kubernetes requests, with direct reads for the gateway.

use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use bcs_model::rbac::{self, DEFAULT_ROLES};
use bcs_model::request::ApiRequest;
use bcs_model::status::Status;
use bcs_store::{ClusterId, Freshness, Revision, Snapshot};
use futures_util::future::BoxFuture;
use http::{Request, Response};
use serde_json::Value;

use crate::history::{self, History};
use crate::key::{self, Key};
use crate::kind::Kind;
use crate::open::{Open, SYSTEM_NAMESPACES};
use crate::{Shared, failure, serve, stored};

/// A Mesos-style cluster. Holding one keeps nothing in memory.
#[derive(Clone)]
pub struct Cluster(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    id: ClusterId,
    fixed: Option<Arc<[Arc<Kind>]>>,
}

impl Cluster {
    pub(crate) fn new(shared: Arc<Shared>, id: ClusterId, fixed: Option<Arc<[Arc<Kind>]>>) -> Self {
        Self(Arc::new(Handle { shared, id, fixed }))
    }

    async fn open(&self) -> Result<Arc<Open>, Status> {
        Open::get(&self.0.shared, &self.0.id, self.0.fixed.as_ref()).await
    }

    /// Everything in the cluster at one revision.
    pub async fn objects(&self, freshness: Freshness) -> Result<Objects, Status> {
        self.open().await?.view.snapshot(freshness).await.map(Objects).map_err(failure::from_store)
    }

    /// Waits for a change after `revision`. It fails if that revision is no longer part of the cluster's past.
    pub async fn changed_after(&self, revision: Revision) -> Result<(), Status> {
        let open = self.open().await?;
        let mut watch = open.view.watch("", revision).await.map_err(failure::from_store)?;
        watch.next().await.map(drop).map_err(failure::from_store)
    }

    /// The earlier versions of what a get or a list would read.
    pub async fn history(&self, request: &ApiRequest) -> Result<History, Status> {
        history::answer(&*self.open().await?, request).await
    }

    /// Whether the cluster holds anything that it did not start with.
    pub async fn holds_user_objects(&self) -> Result<bool, Status> {
        let Objects(snapshot) = self.objects(Freshness::Latest).await?;
        let mut keys = snapshot.range("/", None).filter_map(|entry| Key::parse(&entry.key));
        Ok(keys.any(|key| match (key.group, key.plural) {
            ("", "namespaces") => !SYSTEM_NAMESPACES.contains(&key.name),
            (rbac::GROUP, "clusterroles") => !DEFAULT_ROLES.contains(&key.name),
            _ => true,
        }))
    }
}

/// The request's extensions hold its `Arc<ApiRequest>` and its caller's `Arc<User>`.
impl tower::Service<Request<Body>> for Cluster {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let cluster = self.clone();
        Box::pin(async move { serve::answer(cluster.open().await?, request).await })
    }
}

/// A cluster's objects as they are stored: at their storage version, write-only fields included.
#[derive(Clone, Debug)]
pub struct Objects(pub(crate) Snapshot);

impl Objects {
    /// The revision of the last change they include.
    pub fn revision(&self) -> Revision {
        self.0.revision()
    }

    /// One object.
    pub fn get(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<Value> {
        stored::decode(self.0.get(&key::under(&key::prefix(group, plural), namespace, name))?).ok()
    }

    /// A kind's objects in one namespace, or in all.
    pub fn list(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<Value> {
        let prefix = key::under(&key::prefix(group, plural), namespace, "");
        self.0.range(&prefix, None).flat_map(|entry| stored::decode(entry)).collect()
    }
}

impl rbac::Stored for Objects {
    fn json(&self, group: &str, plural: &str, namespace: Option<&str>, name: &str) -> Option<&[u8]> {
        Some(&self.0.get(&key::under(&key::prefix(group, plural), namespace, name))?.body)
    }

    fn all_json(&self, group: &str, plural: &str, namespace: Option<&str>) -> Vec<&[u8]> {
        let prefix = key::under(&key::prefix(group, plural), namespace, "");
        self.0.range(&prefix, None).map(|entry| &*entry.body).collect()
    }
}
