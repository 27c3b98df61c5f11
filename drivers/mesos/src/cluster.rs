//! A handle on one cluster: a service for Kubernetes requests, with direct reads for the gateway.

use std::sync::Arc;

use axum::body::Body;
use bcs_model::gateway::ChangesetLabel;
use bcs_model::request::ApiRequest;
use bcs_model::status::{Qualified, Status};
use bcs_model::user::User;
use bcs_store::{ClusterId, Freshness, Quota, Revision};
use http::{Request, Response};
use jiff::Timestamp;
use serde_json::Value;

use crate::draft::Draft;
use crate::fork::Filling;
use crate::history::{self, Archive, Feed};
use crate::loaded::{Contents, LoadedClusters};
use crate::objects::Objects;
use crate::open::InUse;
use crate::recorder::Recorder;
use crate::{failure, key, seed, serve};

/// A handle on a Mesos-style cluster. Each call loads the cluster if need be; the handle itself keeps nothing
/// in memory.
#[derive(Clone)]
pub struct Cluster(Arc<Handle>);

struct Handle {
    loaded: Arc<LoadedClusters>,
    id: ClusterId,
    contents: Contents,
}

/// What a cluster stores, beside its quota.
#[derive(Clone, Copy, Debug)]
pub struct StorageUse {
    /// The size of its objects and their history.
    pub bytes: u64,
    /// The number of its objects.
    pub objects: u64,
    /// The most of each that it may store.
    pub quota: Quota,
}

impl Cluster {
    pub(crate) fn new(loaded: Arc<LoadedClusters>, id: ClusterId, contents: Contents) -> Self {
        Self(Arc::new(Handle { loaded, id, contents }))
    }

    async fn open(&self) -> Result<InUse, Status> {
        let Handle { loaded, id, contents } = &*self.0;
        let cluster = loaded.get(id, contents).await?;
        if let Contents::Any(quota) | Contents::Record(quota) = contents {
            cluster.set_quota(*quota);
        }
        Ok(cluster)
    }

    /// What the cluster stores, if it is in memory and has a quota. Asking does not count as a use of it.
    pub fn storage_use(&self) -> Option<StorageUse> {
        let Contents::Any(quota) = self.0.contents else { return None };
        let view = &self.0.loaded.find(&self.0.id)?.view;
        Some(StorageUse { bytes: view.logged_bytes(), objects: view.current().count(key::OBJECTS), quota })
    }

    /// Whether the cluster is in memory now. Asking does not count as a use of it.
    pub fn is_loaded(&self) -> bool {
        self.0.loaded.find(&self.0.id).is_some()
    }

    /// Answers a Kubernetes request that the caller has authorised. `api` is its parsed path and query.
    pub async fn call(
        &self,
        api: &ApiRequest,
        user: &User,
        request: Request<Body>,
    ) -> Result<Response<Body>, Status> {
        serve::answer(self.open().await?, api, user, request).await
    }

    /// Everything in the cluster at one revision.
    pub async fn objects(&self, freshness: Freshness) -> Result<Objects, Status> {
        let cluster = self.open().await?;
        let snapshot = cluster.view.snapshot(freshness).await.map_err(failure::from_store)?;
        Ok(Objects(snapshot))
    }

    /// The earlier versions of what a get or a list would read, as the JSON of a `History`. Versions that had
    /// already been replaced at the time `since` are left out.
    pub async fn history(&self, request: &ApiRequest, since: Timestamp) -> Result<Body, Status> {
        history::answer(self.open().await?, request, since).await
    }

    /// Removes the earlier versions of the object that a request names, and returns how many there were.
    pub async fn erase_history(&self, request: &ApiRequest, dry_run: bool) -> Result<u64, Status> {
        history::erase(&*self.open().await?, request, dry_run).await
    }

    /// Answers a read with the cluster as it was at a time.
    pub async fn call_at(
        &self,
        time: Timestamp,
        api: &ApiRequest,
        user: &User,
        request: Request<Body>,
    ) -> Result<Response<Body>, Status> {
        history::past::answer(self.open().await?, &self.feed(), time, api, user, request).await
    }

    /// Every object that has a history, as it was at a time, and what is not known of that time.
    pub async fn objects_at(&self, time: Timestamp) -> Result<(Objects, Vec<String>), Status> {
        history::past::all_objects(&*self.open().await?, &self.feed(), time).await
    }

    /// The cluster's changes. Reading them does not load it.
    pub fn feed(&self) -> Feed {
        let Handle { loaded, id, contents } = &*self.0;
        Feed::new(loaded.store.log(id), matches!(contents, Contents::Record(_)))
    }

    /// The cluster's earlier versions, for undoing changes.
    pub async fn archive(&self) -> Result<Archive, Status> {
        Ok(Archive::new(self.open().await?))
    }

    /// Begins a changeset. With `is_plan`, it is a dry run and cannot be committed.
    pub async fn draft(&self, user: &User, label: &ChangesetLabel, is_plan: bool) -> Result<Draft, Status> {
        Draft::begin(self.open().await?, user, label, is_plan).await
    }

    /// Becomes the one writer of this record. An earlier recorder's next commit fails.
    pub async fn take_over_record(&self) -> Result<Recorder, Status> {
        Recorder::take_over(self.open().await?, self.0.loaded.store.log(&self.0.id)).await
    }

    /// Begins to copy objects into this cluster, which must be new and must not be served meanwhile.
    pub async fn fill(&self, author: &User) -> Result<Filling, Status> {
        let Handle { loaded, id, contents } = &*self.0;
        let Contents::Any(quota) = contents else {
            return Err(failure::internal("only a Mesos-style cluster can be a fork"));
        };
        let view = loaded.store.view(id).await.map_err(failure::from_store)?;
        Ok(Filling::new(view, *quota, loaded.memory.clone(), author))
    }

    /// Since when an object has existed and passed a test without a break, or `None` if it does not pass.
    /// Where the history does not reach back that far, the answer is later than the truth, and never earlier.
    pub async fn passes_since(
        &self,
        resource: Qualified<'_>,
        namespace: Option<&str>,
        name: &str,
        test: &(dyn Fn(&Value) -> bool + Sync),
    ) -> Result<Option<Timestamp>, Status> {
        let key = key::of_object(resource.group, resource.name, namespace, name);
        history::passes_since(&*self.open().await?, &key, test).await
    }

    /// Whether a list or a watch at `revision` can be served to a caller whose right began at `since`.
    pub async fn may_serve_since(&self, revision: Revision, since: Timestamp) -> Result<bool, Status> {
        self.open().await?.view.may_serve_since(revision, since).await.map_err(failure::from_store)
    }

    /// Whether the cluster holds anything that it did not start with.
    pub async fn holds_user_objects(&self) -> Result<bool, Status> {
        let Objects(snapshot) = self.objects(Freshness::Latest).await?;
        Ok(snapshot.range(key::OBJECTS, None).any(|entry| !seed::is_seeded(&entry.key)))
    }
}
