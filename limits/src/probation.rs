//! Work that may stay on the async workers for as long as it proves to be short.

use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::poll;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use crate::{Busy, aside};

const LONGEST_ON_WORKER: Duration = Duration::from_millis(5);
/// Work that was longer stays away for this many times as long, so it gets about a hundredth of a worker.
const ABSENCE_PER_TIME_TAKEN: u32 = 100;

/// What is known of one sort of work.
#[derive(Default)]
pub struct Probation {
    aside_until: Mutex<Option<Instant>>,
}

impl Probation {
    /// Runs a future on the worker, or [`aside`] if an earlier one has lately taken long before its first wait.
    pub async fn run<T>(&self, future: impl Future<Output = T>) -> Result<T, Busy> {
        let mut future = pin!(future);
        if self.aside_until.lock().is_some_and(|until| Instant::now() < until) {
            return aside(future).await;
        }
        let before = thread_time();
        let polled = poll!(&mut future);
        let taken = thread_time().saturating_sub(before);
        if taken > LONGEST_ON_WORKER {
            *self.aside_until.lock() = Some(Instant::now() + taken * ABSENCE_PER_TIME_TAKEN);
        }
        match polled {
            Poll::Ready(output) => Ok(output),
            Poll::Pending => Ok(future.await),
        }
    }
}

/// The processor time that this thread has used. Unlike the clock, it does not run on while a busy machine keeps the
/// thread waiting.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Account, Capacity, Party};

    #[tokio::test]
    async fn work_goes_aside_once_it_has_computed_for_long() {
        let capacity = Arc::new(Capacity::new(1 << 30).unwrap());
        let places = Account { capacity, party: Party::GATEWAY, patience: None }.run(async {
            let probation = Probation::default();
            let is_aside = async || std::thread::current().name() == Some("bcs-long-work");
            // A thread that is kept waiting has computed nothing.
            probation.run(async { std::thread::sleep(4 * LONGEST_ON_WORKER) }).await.unwrap();
            let before = probation.run(is_aside()).await.unwrap();
            let end = thread_time() + 20 * LONGEST_ON_WORKER;
            probation.run(async { while thread_time() < end {} }).await.unwrap();
            (before, probation.run(is_aside()).await.unwrap())
        });
        assert_eq!(places.await, (false, true));
    }
}
