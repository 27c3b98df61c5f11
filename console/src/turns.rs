//! How many pages one visitor may have in the making. A page can make thousands of requests.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bcs_model::status::{Reason, Status};
use bcs_model::user::User;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const PAGES_AT_ONCE: usize = 4;
const PATIENCE: Duration = Duration::from_secs(15);

/// Each visitor's turns, for as long as any is taken or waited for.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Weak<Semaphore>>>);

impl Turns {
    pub(crate) async fn take(&self, user: &User) -> Result<OwnedSemaphorePermit, Status> {
        match tokio::time::timeout(PATIENCE, self.of(user).acquire_owned()).await {
            Ok(Ok(turn)) => Ok(turn),
            _ => Err(Status::new(
                Reason::TooManyRequests,
                format!("{PAGES_AT_ONCE} other pages of yours are still loading: try again when they have"),
            )),
        }
    }

    fn of(&self, user: &User) -> Arc<Semaphore> {
        let key = format!("{:?}", user.identity());
        let mut all = self.0.lock();
        all.retain(|_, turns| turns.strong_count() > 0);
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turns = Arc::new(Semaphore::new(PAGES_AT_ONCE));
            all.insert(key, Arc::downgrade(&turns));
            turns
        })
    }
}
