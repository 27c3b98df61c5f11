//! The API server of Mesos-style clusters: `bcs_model` says what a request means, `bcs_store` keeps the state.
//!
//! One pipeline serves every kind. Reads copy stored bytes from a snapshot. A write is computed from a
//! snapshot, committed if nothing it read has changed, and otherwise computed again. What takes longer than
//! a request, such as emptying a namespace, is derived from the stored objects by a janitor, so any replica
//! can take it up at any point.
//!
//! # Modules
//!
//! Each module imports only those that come before it in this list.
//!
//! 1. `failure`, `cost`, `output`, `projection`: errors, waiting for a fair share, and writing and reading JSON in parts.
//!    `key`, `stored`, `objects`, `rewrites`, `trace`, `recording`: the store's keys and bytes, in Kubernetes' terms.
//! 2. `webhook`, `configured`, `access`, `usage`: calls to webhooks, compiled admission rules, users' rights, and the
//!    totals of ResourceQuotas.
//! 3. `fixed`, `kind`, `catalog`: which kinds a cluster serves, and how each behaves.
//! 4. `options`, `documents`, `memory`, `open`: a cluster in memory, with its settings and its caches.
//! 5. `write`: create, update, patch and delete.
//! 6. `seed`, `stand_ins`, `janitor`: the writes that the server makes of its own accord.
//!    `recorder`, `fork`: storing another cluster's objects, without admission.
//! 7. `serve`, `history`, `draft`: the answers to requests, and to the writes of a changeset.
//! 8. `loaded`, `unloading`: loading clusters into memory, and unloading the idle ones.
//! 9. `cluster`, `restore`: what the gateway calls.

mod access;
mod catalog;
mod cluster;
mod configured;
mod cost;
mod documents;
mod draft;
mod failure;
mod fixed;
mod fork;
mod history;
mod janitor;
mod key;
mod kind;
mod loaded;
mod memory;
mod objects;
mod open;
mod options;
mod output;
mod projection;
mod recorder;
mod recording;
pub mod restore;
mod rewrites;
mod seed;
mod serve;
mod stand_ins;
mod stored;
mod trace;
mod unloading;
mod usage;
mod webhook;
mod write;

use std::sync::Arc;

use bcs_limits::Capacity;
use bcs_model::gateway::Quota;
use bcs_model::status::Status;
use bcs_store::{ClusterId, Store};

pub use crate::access::{Grants, GrantsSlot};
pub use crate::cluster::{Cluster, StorageUse};
pub use crate::draft::{Draft, Drafted, Revisions};
pub use crate::failure::too_busy;
pub use crate::fixed::{Completion, Dependents, FixedKind};
pub use crate::fork::{Copied, Filling};
pub use crate::history::{Archive, ArchivedObjects, Described, Feed};
pub use crate::key::Key;
use crate::loaded::{Contents, LoadedClusters};
pub use crate::objects::Objects;
pub use crate::options::Options;
pub use crate::recorder::{Recorder, Sighting};
pub use crate::recording::Recording;
pub use crate::serve::GIT_VERSION;
pub use crate::trace::{Trace, subject_of};
pub use crate::webhook::AddressPolicy;

/// The largest request body, and the largest object.
pub const MAX_BODY_BYTES: usize = 3 << 20;

/// The driver: every Mesos-style cluster in one store.
#[derive(Clone)]
pub struct Mesos(Arc<LoadedClusters>);

impl Mesos {
    /// Serves the clusters of `store`. Their background work takes its share of `capacity`.
    pub fn new(store: Store, options: Options, capacity: Arc<Capacity>) -> Self {
        let clusters = Arc::new(LoadedClusters::new(store, options, capacity));
        tokio::spawn(unloading::run(Arc::downgrade(&clusters)));
        Self(clusters)
    }

    /// A handle on a cluster. Its row and its first namespaces appear on first use.
    pub fn cluster(&self, id: ClusterId, quota: &Quota) -> Cluster {
        Cluster::new(self.0.clone(), id, Contents::Any(in_store(quota)))
    }

    /// A handle on the record of a Kubernetes cluster. It is read as a history, and must not be called.
    pub fn record(&self, id: ClusterId, quota: &Quota) -> Cluster {
        Cluster::new(self.0.clone(), id, Contents::Record(in_store(quota)))
    }

    /// About how much memory the objects of the loaded clusters take.
    pub fn object_memory(&self) -> u64 {
        self.0.memory.used()
    }

    /// The most that they may take.
    pub fn object_memory_limit(&self) -> u64 {
        self.0.memory.capacity()
    }

    /// A handle on a reserved cluster, which is never unloaded and serves these kinds and no others.
    pub fn reserved(&self, id: ClusterId, kinds: Vec<FixedKind>) -> Result<Cluster, Status> {
        let kinds = kinds.into_iter().map(kind::Kind::fixed).collect::<Result<_, _>>()?;
        Ok(Cluster::new(self.0.clone(), id, Contents::Fixed(kinds)))
    }

    /// Deletes a cluster with all that it holds, for good.
    pub async fn remove(&self, id: &ClusterId) -> Result<(), Status> {
        self.0.remove(id).await
    }

    /// Ends all watches and background work. Other requests still finish.
    pub fn shutdown(&self) {
        self.0.stopping.cancel();
    }
}

fn in_store(quota: &Quota) -> bcs_store::Quota {
    bcs_store::Quota { bytes: quota.most_bytes(), entries: quota.most_objects(), prefix: key::OBJECTS }
}
