//! What the followers of one watch may hold together, so that a caller who stops reading costs little.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The bytes of the changes that wait to be written.
const REPORTED_BYTES: usize = 1 << 20;
/// The bytes of the first pages that joining sources keep. A source that finds no room asks for its page again.
const FIRST_PAGE_BYTES: usize = 8 << 20;
/// How many sources may send objects from further pages at once.
const PAGING_AT_ONCE: usize = 4;

/// Room that is given back when this is dropped. It is `None` only for a closed semaphore, and these are never closed.
pub(super) type Room = Option<OwnedSemaphorePermit>;

pub(super) struct Backlog {
    reported: Arc<Semaphore>,
    first_pages: Arc<Semaphore>,
    paging: Arc<Semaphore>,
}

impl Default for Backlog {
    fn default() -> Self {
        Self {
            reported: Arc::new(Semaphore::new(REPORTED_BYTES)),
            first_pages: Arc::new(Semaphore::new(FIRST_PAGE_BYTES)),
            paging: Arc::new(Semaphore::new(PAGING_AT_ONCE)),
        }
    }
}

impl Backlog {
    /// Waits for room to report a change. One that is longer than all the room waits until it is alone.
    pub(super) async fn room_for_change(&self, bytes: usize) -> Room {
        self.reported.clone().acquire_many_owned(bytes.min(REPORTED_BYTES) as u32).await.ok()
    }

    /// This never waits, because nothing is read from a watch before all its sources have been tried.
    pub(super) fn try_room_for_first_page(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.first_pages.clone().try_acquire_many_owned(bytes.try_into().ok()?).ok()
    }

    pub(super) async fn turn_to_page(&self) -> Room {
        self.paging.clone().acquire_owned().await.ok()
    }
}
