//! Where costly work on one cluster waits for its turn.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::bcs::Outlines;

/// Each check is a whole list, and one user may hold thousands of watches that fall silent together.
const SILENCE_CHECKS_AT_ONCE: usize = 4;

pub(crate) struct Queues {
    pub(crate) outlines: Outlines,
    /// For the fleet watches that have heard nothing from this cluster.
    pub(crate) silence_checks: Semaphore,
}

/// A `Cluster` is made anew after each change to the registry. Its queues last for as long as any request uses them.
#[derive(Default)]
pub(super) struct QueuesByCluster(Mutex<HashMap<Uuid, Weak<Queues>>>);

impl QueuesByCluster {
    pub(super) fn get(&self, cluster: Uuid) -> Arc<Queues> {
        let mut all = self.0.lock();
        if let Some(queues) = all.get(&cluster).and_then(Weak::upgrade) {
            return queues;
        }
        // Tidying only when the map would have to grow keeps its cost constant for each cluster.
        if all.len() == all.capacity() {
            all.retain(|_, queues| queues.strong_count() > 0);
        }
        let silence_checks = Semaphore::new(SILENCE_CHECKS_AT_ONCE);
        let queues = Arc::new(Queues { outlines: Outlines::default(), silence_checks });
        all.insert(cluster, Arc::downgrade(&queues));
        queues
    }
}
