//! The memory that the objects of all loaded clusters take.
//!
//! A cluster in use stays in memory, however large it is. So before the machine runs out, clusters must stop growing,
//! and the largest must stop first.

use std::sync::atomic::{AtomicU64, Ordering};

/// One cluster may take this many times what it leaves free.
const MOST_TAKEN_PER_FREE: u64 = 4;

pub(crate) struct ObjectMemory {
    capacity: u64,
    /// It is counted a few times a second.
    used: AtomicU64,
}

impl ObjectMemory {
    pub(crate) fn new(capacity: u64) -> Self {
        Self { capacity, used: AtomicU64::new(0) }
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.capacity
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub(crate) fn set_used(&self, bytes: u64) {
        self.used.store(bytes, Ordering::Relaxed);
    }

    /// Whether a cluster that takes this much may take more.
    pub(crate) fn lets_grow(&self, taken: u64) -> bool {
        taken / MOST_TAKEN_PER_FREE < self.capacity.saturating_sub(self.used().max(taken))
    }

    /// Whether unused clusters must leave at once, so that those in use can go on growing.
    pub(crate) fn is_running_out(&self) -> bool {
        self.used() > self.capacity / 4 * 3
    }
}
