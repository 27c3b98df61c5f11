//! Deleting an object, and finding out whether it is gone.

use std::time::Duration;

use bcs_model::json::ValueExt;
use tokio::time::{Instant, sleep};

use super::{Outcome, POLL_PAUSE};
use crate::api::{Collection, WriteOptions};
use crate::error::{Error, found};
use crate::kinds;

/// How long the deletion of a definition is waited for.
const DEFINITION_TIMEOUT: Duration = Duration::from_secs(10);

impl Collection<'_> {
    /// Deletes an object, and tells whether it is gone or still terminating.
    pub async fn remove(&self, name: &str, options: WriteOptions) -> Result<Outcome, Error> {
        let answer = self.delete(name, options).await?;
        if options.dry_run || !answer.is_terminating() {
            return Ok(Outcome::Deleted);
        }
        self.follow_deletion(name, answer.uid()).await
    }

    /// Tells whether an object whose deletion has begun is gone by now.
    pub(crate) async fn follow_deletion(&self, name: &str, uid: &str) -> Result<Outcome, Error> {
        // A definition goes within moments, and a script's next step is often to install it again, so it is waited
        // for. Any other object is looked at just once.
        let is_definition = self.kind.names.kind == kinds::definitions().names.kind;
        let deadline = Instant::now() + if is_definition { DEFINITION_TIMEOUT } else { Duration::ZERO };
        while found(self.get(name).await)?.is_some_and(|live| live.uid() == uid) {
            if Instant::now() >= deadline {
                return Ok(Outcome::Terminating);
            }
            sleep(POLL_PAUSE).await;
        }
        Ok(Outcome::Deleted)
    }
}
