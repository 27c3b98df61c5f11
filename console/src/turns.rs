//! How many requests one visitor may have under way. A page can make thousands of requests to the API.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Turns {
    at_once: usize,
    patience: Duration,
    /// Each visitor's turns, for as long as any is taken or waited for.
    by_user: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Turns {
    pub(crate) fn new(at_once: usize, patience: Duration) -> Self {
        Self { at_once, patience, by_user: Mutex::default() }
    }

    pub(crate) async fn take(&self, user: &User) -> Result<OwnedSemaphorePermit, Status> {
        if let Ok(Ok(turn)) = tokio::time::timeout(self.patience, self.of(user).acquire_owned()).await {
            return Ok(turn);
        }
        let message =
            format!("{} other pages of yours are still loading: try again when they have", self.at_once);
        Err(Status::new(Reason::TooManyRequests, message))
    }

    fn of(&self, user: &User) -> Arc<Semaphore> {
        let key = format!("{:?}", user.identity());
        let mut by_user = self.by_user.lock();
        by_user.retain(|_, turns| turns.strong_count() > 0);
        by_user.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turns = Arc::new(Semaphore::new(self.at_once));
            by_user.insert(key, Arc::downgrade(&turns));
            turns
        })
    }
}
