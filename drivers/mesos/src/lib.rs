//! The API server of Mesos-style clusters: `bcs_model` says what a request means, `bcs_store` keeps the state.
//!
//! One pipeline serves every kind. Reads copy stored bytes from a snapshot. A write is computed from a
//! snapshot, committed if nothing it read has changed, and otherwise computed again. What takes longer than
//! a request, such as emptying a namespace, is derived from the stored objects by a janitor, so any replica
//! can take it up at any point.

mod catalog;
mod cluster;
mod failure;
mod fixed;
mod history;
mod janitor;
mod key;
mod kind;
mod open;
pub mod restore;
mod serve;
mod stored;
mod webhook;
mod write;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bcs_model::status::Status;
use bcs_store::{ClusterId, Store};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use crate::cluster::{Cluster, Objects};
pub use crate::fixed::{Dependents, FixedKind};
pub use crate::history::{History, Undeleted};
pub use crate::webhook::Reach;

/// The largest request body, and the largest object.
pub const MAX_BODY_BYTES: usize = 3 << 20;

/// What all Mesos-style clusters of a gateway have in common.
#[derive(Clone, Debug)]
pub struct Options {
    /// How long an unused cluster stays in memory, at least.
    pub idle_after: Duration,
    /// How often a watch that allows bookmarks gets one.
    pub bookmark_interval: Duration,
    /// How long an Event outlives its last write.
    pub event_lifetime: Duration,
    /// Where webhooks may be.
    pub webhook_reach: Reach,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            idle_after: Duration::from_secs(300),
            bookmark_interval: Duration::from_secs(60),
            event_lifetime: Duration::from_secs(3600),
            webhook_reach: Reach::default(),
        }
    }
}

/// The driver: every Mesos-style cluster in one store.
#[derive(Clone)]
pub struct Mesos(Arc<Shared>);

struct Shared {
    store: Store,
    options: Options,
    /// The clusters that are in memory.
    open: RwLock<HashMap<Uuid, Arc<open::Open>>>,
    compiled: catalog::Compiled,
    webhook_clients: Arc<webhook::Clients>,
    stopping: CancellationToken,
}

impl Mesos {
    /// Serves the clusters of `store`, on a multi-threaded runtime.
    pub fn new(store: Store, options: Options) -> Self {
        let stopping = CancellationToken::new();
        Self(Arc::new(Shared {
            store,
            webhook_clients: webhook::Clients::new(options.webhook_reach.clone()).into(),
            options,
            open: RwLock::default(),
            compiled: Default::default(),
            stopping,
        }))
    }

    /// A handle on a cluster. Its row and its first namespaces appear on first use.
    pub fn cluster(&self, id: ClusterId) -> Cluster {
        Cluster::new(self.0.clone(), id, None)
    }

    /// A cluster that serves these kinds and no others.
    pub fn reserved(&self, id: ClusterId, kinds: Vec<FixedKind>) -> Result<Cluster, Status> {
        let kinds = kinds.into_iter().map(FixedKind::compile).collect::<Result<_, _>>()?;
        Ok(Cluster::new(self.0.clone(), id, Some(kinds)))
    }

    /// Deletes a cluster with all that it holds, for good.
    pub async fn remove(&self, id: &ClusterId) -> Result<(), Status> {
        self.0.store.remove_cluster(id).await.map_err(failure::from_store)?;
        self.0.open.write().remove(&id.uid);
        Ok(())
    }

    /// Ends all watches and background work. Other requests still finish.
    pub fn shutdown(&self) {
        self.0.stopping.cancel();
    }
}
