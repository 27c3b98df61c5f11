//! All that one process has to share out.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::{Limit, Resource, Usage};

/// How far the threads for long computations stand back. At this value the kernel gives one of them a tenth of an
/// ordinary thread's time, so that short requests overtake it and it still gets on when the machine is busy.
const NICENESS: i32 = 10;

/// The limits on a process's memory and processors.
pub struct Capacity {
    /// The memory that the process may use, besides the objects of the clusters that are in use.
    pub memory_budget: u64,
    /// See [`Resource::Transit`].
    pub transit: Limit,
    /// See [`Resource::Unsent`].
    pub unsent: Limit,
    pub(crate) worker: Limit,
    pub(crate) working: Limit,
    pub(crate) processor: Limit,
    /// Only its pool of blocking threads is used. It is `None` while it is being dropped.
    threads: Option<Runtime>,
    /// Whether jobs may still be polled on those threads. Each such poll holds the lock for reading.
    pub(crate) is_open: Arc<RwLock<bool>>,
}

/// From [`Capacity::close_on_drop`].
#[must_use]
pub struct CloseOnDrop(Arc<RwLock<bool>>);

impl Capacity {
    /// Each of the three sorts of memory in flight gets a quarter of the budget. The rest is for caches.
    pub fn new(memory_budget: u64) -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = Builder::new_current_thread()
            .thread_name("bcs-long-work")
            // On Linux this concerns the calling thread alone. If it is refused, the thread still does its work.
            .on_thread_start(|| _ = rustix::process::nice(NICENESS))
            .build()?;
        Ok(Self {
            memory_budget,
            transit: Limit::new(Resource::Transit, memory_budget / 4),
            unsent: Limit::new(Resource::Unsent, memory_budget / 4),
            working: Limit::new(Resource::Working, memory_budget / 4),
            // A party gets half of a limit, so one that is alone can use every core. A computation cannot be
            // interrupted, so the other half lets other parties start theirs meanwhile.
            processor: Limit::new(Resource::Processor, 2 * cores.max(2) as u64),
            worker: Limit::new(Resource::Worker, 2 * cores.max(2) as u64),
            threads: Some(threads),
            is_open: Arc::new(RwLock::new(true)),
        })
    }

    /// Dropping the result waits for the jobs that are computing off the async workers, and lets no other begin there.
    /// Drop it before the jobs' runtime, which does not know of those threads: a job panics if its timers are gone.
    pub fn close_on_drop(&self) -> CloseOnDrop {
        CloseOnDrop(self.is_open.clone())
    }

    /// The figures of each limit.
    pub fn usage(&self) -> [Usage; 5] {
        [&self.transit, &self.working, &self.unsent, &self.worker, &self.processor].map(Limit::usage)
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        match &self.threads {
            Some(threads) => threads.spawn_blocking(work),
            None => tokio::task::spawn_blocking(work),
        }
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        *self.0.write() = false;
    }
}

impl Drop for Capacity {
    fn drop(&mut self) {
        // Dropping a runtime waits for its threads, which async code must not do.
        if let Some(threads) = self.threads.take() {
            threads.shutdown_background();
        }
    }
}
