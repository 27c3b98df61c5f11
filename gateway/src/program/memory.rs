//! How the machine's memory is divided, and giving freed memory back to it.

use std::time::Duration;

use anyhow::{Context, Result};

const RELEASE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct MemoryPlan {
    /// For all but the objects of the clusters in use.
    pub(super) budget: u64,
    /// The most that those objects may take.
    pub(super) for_objects: u64,
}

impl MemoryPlan {
    /// Requests seldom use their whole budget, so the two parts together may exceed what there is.
    pub(super) fn new(chosen_budget: Option<u64>) -> Result<Self> {
        let available = bcs_limits::memory::available().max(chosen_budget);
        let available =
            available.context("cannot tell how much memory this machine has: pass --memory-budget")?;
        Ok(Self { budget: chosen_budget.unwrap_or(available / 2), for_objects: available / 4 * 3 })
    }
}

/// The allocator returns free pages to the system only while it is being used. Without this, a gateway that has gone
/// quiet would keep the memory of its busiest moment.
pub(super) fn keep_releasing() -> Result<()> {
    std::thread::Builder::new().name("release-memory".into()).spawn(|| {
        loop {
            std::thread::sleep(RELEASE_INTERVAL);
            mimalloc::collect(true);
        }
    })?;
    Ok(())
}
