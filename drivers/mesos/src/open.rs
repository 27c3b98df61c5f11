//! A cluster while it is in memory, and the guard that keeps it there.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bcs_model::options::ReadAt;
use bcs_model::status::Status;
use bcs_store::{Freshness, Quota, Revision, Snapshot, View};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::catalog::Catalog;
use crate::configured::Configured;
use crate::documents::Documents;
use crate::failure;
use crate::memory::ObjectMemory;
use crate::options::Options;

/// A cluster that is in memory: its objects, and the caches of what is derived from them.
pub(crate) struct LoadedCluster {
    pub view: View,
    pub catalog: Catalog,
    pub documents: Documents,
    pub admission: Configured,
    /// How long its writes of custom kinds have taken. Users write those schemas, so some are slow in ways unforeseen.
    pub custom_writes: bcs_limits::Probation,
    pub options: Arc<Options>,
    pub memory: Arc<ObjectMemory>,
    /// Cancelled when the driver shuts down or the cluster is unloaded. Watches and the janitor end then.
    pub stopping: CancellationToken,
    /// The quota of the handle that the cluster was last used through. A reserved cluster has none.
    quota: Mutex<Option<Quota>>,
    /// The revision up to which the janitor has done all its work, unless it has work left.
    tidy_at: Mutex<Option<Revision>>,
    usage: Usage,
    /// Set for a stand-in that answers one request with the cluster's past. It is never among the loaded clusters.
    past: Option<Snapshot>,
    /// Whether it is the record of a Kubernetes cluster. Only its recorder writes to it.
    pub is_record: bool,
}

impl LoadedCluster {
    pub(crate) fn new(
        view: View,
        catalog: Catalog,
        options: Arc<Options>,
        memory: Arc<ObjectMemory>,
        stopping: CancellationToken,
    ) -> Self {
        Self {
            view,
            catalog,
            documents: Documents::default(),
            admission: Configured::default(),
            custom_writes: bcs_limits::Probation::default(),
            options,
            memory,
            stopping,
            quota: Mutex::default(),
            tidy_at: Mutex::default(),
            usage: Usage::default(),
            past: None,
            is_record: false,
        }
    }

    /// A stand-in that serves a snapshot of the past. `catalog` must be [detached](Catalog::detached).
    pub(crate) fn in_the_past(&self, snapshot: Snapshot, catalog: Catalog) -> InUse {
        let cluster = Self::new(
            self.view.clone(),
            catalog,
            self.options.clone(),
            self.memory.clone(),
            self.stopping.clone(),
        );
        InUse::new(Arc::new(Self { past: Some(snapshot), ..cluster }))
    }

    pub(crate) fn is_past(&self) -> bool {
        self.past.is_some()
    }

    /// The cluster's objects as this replica has them in memory.
    pub(crate) fn current(&self) -> Snapshot {
        self.past.clone().unwrap_or_else(|| self.view.current())
    }

    /// Whether this is a reserved cluster, which serves the gateway's own kinds and no others.
    pub(crate) fn is_reserved(&self) -> bool {
        self.catalog.fixed.is_some()
    }

    /// The cluster's objects, as fresh as a request's `resourceVersion` asks for.
    pub(crate) async fn snapshot(&self, at: ReadAt) -> Result<Snapshot, Status> {
        if let Some(past) = &self.past {
            return Ok(past.clone());
        }
        let snapshot = match at {
            ReadAt::Latest => self.view.snapshot(Freshness::Latest).await,
            ReadAt::Any => self.view.snapshot(Freshness::Cached).await,
            ReadAt::NotOlderThan(revision) => self.view.snapshot(Freshness::AtLeast(revision)).await,
            ReadAt::Exact(revision) => {
                // Catch up first, because another replica may just have erased what that revision held.
                self.view.snapshot(Freshness::Latest).await.map_err(failure::from_store)?;
                self.view.snapshot_at(revision).await
            }
        };
        snapshot.map_err(failure::from_store)
    }

    /// Who may do what, with the roles and bindings of this snapshot.
    pub(crate) fn access(&self, snapshot: &Snapshot) -> Access<'_> {
        Access { cluster: self.view.id(), grants: &self.options.grants, snapshot: snapshot.clone() }
    }

    pub(crate) fn quota(&self) -> Option<Quota> {
        *self.quota.lock()
    }

    pub(crate) fn set_quota(&self, quota: Quota) {
        *self.quota.lock() = Some(quota);
    }

    pub(crate) fn set_tidy_at(&self, revision: Option<Revision>) {
        *self.tidy_at.lock() = revision;
    }

    /// Whether the janitor has seen every change, and has nothing left to do.
    pub(crate) fn is_tidy(&self) -> bool {
        self.is_record || *self.tidy_at.lock() == Some(self.view.current().revision())
    }

    /// For how long no [`InUse`] guard has existed, counted from the first call that found none. It is `None` while
    /// one does. To act on the answer, the caller must keep new requests from finding the cluster.
    pub(crate) fn unused_for(&self) -> Option<Duration> {
        // `ended` is read first. If `begun` is no higher afterwards, every use had ended by then.
        let ended = self.usage.ended.load(Ordering::Acquire);
        let begun = self.usage.begun.load(Ordering::Relaxed);
        if begun != ended {
            return None;
        }
        let mut unused = self.usage.unused.lock();
        unused.take_if(|(uses, _)| *uses != begun);
        Some(unused.get_or_insert_with(|| (begun, Instant::now())).1.elapsed())
    }
}

/// How many uses of a cluster have begun and ended. Each [`InUse`] guard is one use.
#[derive(Default)]
struct Usage {
    begun: AtomicU64,
    ended: AtomicU64,
    /// The number of uses that had begun and ended when the cluster was first found unused, and that time.
    unused: Mutex<Option<(u64, Instant)>>,
}

/// A request's or a watch's use of a cluster. The cluster is not unloaded while such a guard exists.
pub(crate) struct InUse(Arc<LoadedCluster>);

impl InUse {
    pub(crate) fn new(cluster: Arc<LoadedCluster>) -> Self {
        cluster.usage.begun.fetch_add(1, Ordering::Relaxed);
        Self(cluster)
    }
}

impl Clone for InUse {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.usage.ended.fetch_add(1, Ordering::Release);
    }
}

impl Deref for InUse {
    type Target = LoadedCluster;

    fn deref(&self) -> &LoadedCluster {
        &self.0
    }
}
