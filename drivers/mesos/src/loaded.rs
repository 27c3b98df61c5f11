//! Which clusters are in memory. A cluster is loaded by its first request. `unloading` decides when it leaves.

use std::collections::HashMap;
use std::sync::Arc;

use bcs_limits::{Account, Capacity, Party};
use bcs_model::status::Status;
use bcs_store::{ClusterId, Quota, Store};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::{Mutex, RwLock};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::catalog::{Catalog, Compiled};
use crate::kind::Kind;
use crate::memory::ObjectMemory;
use crate::open::{InUse, LoadedCluster};
use crate::options::Options;
use crate::webhook::{Caller, Clients};
use crate::{failure, janitor, seed, stand_ins};

/// A load that any number of requests can wait for.
type Load = Shared<BoxFuture<'static, Result<(), Status>>>;

/// What a cluster may hold.
#[derive(Clone)]
pub(crate) enum Contents {
    /// Objects of any kind, up to a quota.
    Any(Quota),
    /// Objects of these kinds. That makes it a reserved cluster.
    Fixed(Arc<[Arc<Kind>]>),
    /// What a Kubernetes cluster has been seen to hold, up to a quota. It has no default objects and no janitor.
    Record(Quota),
}

/// The clusters that are in memory, and all that is needed to load another.
pub(crate) struct LoadedClusters {
    pub options: Arc<Options>,
    pub capacity: Arc<Capacity>,
    pub memory: Arc<ObjectMemory>,
    pub stopping: CancellationToken,
    by_uid: RwLock<HashMap<Uuid, Arc<LoadedCluster>>>,
    loads: Mutex<HashMap<Uuid, Load>>,
    pub store: Store,
    compiled: Compiled,
    webhook_clients: Arc<Clients>,
}

impl LoadedClusters {
    pub(crate) fn new(store: Store, options: Options, capacity: Arc<Capacity>) -> Self {
        Self {
            by_uid: RwLock::default(),
            loads: Mutex::default(),
            store,
            compiled: Compiled::default(),
            webhook_clients: Arc::new(Clients::new(options.webhook_addresses.clone())),
            memory: Arc::new(ObjectMemory::new(options.memory_for_objects)),
            options: Arc::new(options),
            capacity,
            stopping: CancellationToken::new(),
        }
    }

    /// Begins a use of a cluster, and loads it if it is not in memory.
    pub(crate) async fn get(self: &Arc<Self>, id: &ClusterId, contents: &Contents) -> Result<InUse, Status> {
        loop {
            // Guards are made under the lock, so that a cluster is never unloaded between being found and being used.
            if let Some(cluster) = self.by_uid.read().get(&id.uid) {
                return Ok(InUse::new(cluster.clone()));
            }
            self.start_load(id, contents).await?;
        }
    }

    pub(crate) fn find(&self, id: &ClusterId) -> Option<Arc<LoadedCluster>> {
        self.by_uid.read().get(&id.uid).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<LoadedCluster>> {
        self.by_uid.read().values().cloned().collect()
    }

    /// The load that is under way, or else a new one. It runs in a task of its own, so it outlasts its callers.
    fn start_load(self: &Arc<Self>, id: &ClusterId, contents: &Contents) -> Load {
        let start = || {
            let clusters = self.clone();
            let id = id.clone();
            let contents = contents.clone();
            let task = tokio::spawn(async move {
                let outcome = clusters.load(&id, contents).await;
                clusters.loads.lock().remove(&id.uid);
                outcome
            });
            task.map(|outcome| outcome.map_err(failure::internal)?).boxed().shared()
        };
        self.loads.lock().entry(id.uid).or_insert_with(start).clone()
    }

    async fn load(self: &Arc<Self>, id: &ClusterId, contents: Contents) -> Result<(), Status> {
        // Another load may have ended since the caller looked.
        if self.find(id).is_some() {
            return Ok(());
        }
        let view = self.store.view(id).await.map_err(failure::from_store)?;
        let caller = Caller { view: view.clone(), clients: self.webhook_clients.clone() };
        let fixed = match &contents {
            Contents::Fixed(kinds) => Some(kinds.clone()),
            Contents::Any(_) | Contents::Record(_) => None,
        };
        let catalog = Catalog::new(fixed, self.compiled.clone(), caller);
        let stopping = self.stopping.child_token();
        let mut cluster =
            LoadedCluster::new(view, catalog, self.options.clone(), self.memory.clone(), stopping);
        cluster.is_record = matches!(contents, Contents::Record(_));
        let cluster = Arc::new(cluster);
        if cluster.is_record {
            self.by_uid.write().insert(id.uid, cluster);
            return Ok(());
        }
        seed::create_system_namespaces(&cluster).await?;
        // The objects can be served without their defaults, so a full disk must not keep the cluster from loading.
        if let Err(status) = stand_ins::complete_objects(&cluster).await {
            tracing::warn!(cluster = id.name, %status, "cannot give the objects of a stand-in definition their defaults");
        }

        self.by_uid.write().insert(id.uid, cluster.clone());
        let account =
            Account { capacity: self.capacity.clone(), party: Party::background(&id.name), patience: None };
        tokio::spawn(account.run(self.clone().run_janitor(cluster)));
        Ok(())
    }

    /// The one background task of a loaded cluster.
    async fn run_janitor(self: Arc<Self>, cluster: Arc<LoadedCluster>) {
        // All of it runs off the async workers. That includes the end, at which an unloaded cluster's memory is freed.
        let _ = bcs_limits::aside(async move {
            let is_gone = cluster.stopping.run_until_cancelled(janitor::run(&cluster)).await.is_some();
            if is_gone {
                self.unload_if(&cluster, |_| true);
            }
        })
        .await;
    }

    /// Takes a cluster out of memory if it passes a test, during which no request can begin to use it.
    pub(crate) fn unload_if(
        &self,
        cluster: &Arc<LoadedCluster>,
        test: impl Fn(&LoadedCluster) -> bool,
    ) -> bool {
        let uid = cluster.view.id().uid;
        let mut by_uid = self.by_uid.write();
        if !by_uid.get(&uid).is_some_and(|loaded| Arc::ptr_eq(loaded, cluster)) || !test(cluster) {
            return false;
        }
        by_uid.remove(&uid).is_some()
    }

    /// Deletes a cluster from the store and from memory.
    pub(crate) async fn remove(&self, id: &ClusterId) -> Result<(), Status> {
        self.store.remove_cluster(id).await.map_err(failure::from_store)?;
        self.by_uid.write().remove(&id.uid);
        Ok(())
    }
}
