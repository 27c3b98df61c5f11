//! Create, update, patch and delete, as optimistic transactions.
//!
//! [`Request::run`] stages a write and commits it, and starts again if something that it read has changed
//! meanwhile. A write passes through these modules:
//!
//! 1. `staging` holds the transaction, in which several writes can be staged before one commit.
//! 2. `attempt` checks the method and chooses the path.
//! 3. `input` and `edit` make the object that the caller asks for out of the request's body.
//! 4. `admit` runs the admission chain, which may change the object or refuse the write.
//! 5. `save` or `delete` puts the result into the transaction, `room` claims the storage for it, and
//!    `resource_quotas` counts it.
//!
//! The module `draft` stages many writes in that way, for a changeset or a plan.
//!
//! They know only what concerns every kind: namespaces, RBAC, quotas and subresources. What a kind does differently is
//! in `kinds`.

mod admit;
mod attempt;
mod delete;
mod edit;
mod input;
mod kinds;
mod plugins;
mod policies;
mod request;
mod resource_quotas;
mod review;
mod room;
mod save;
mod scale;
mod staging;
mod strays;
mod webhooks;

use std::time::{Duration, Instant};

use bcs_model::status::Status;
use bcs_store::Error;

pub(crate) use self::input::Input;
pub(crate) use self::kinds::{record_allocations, settle_names};
pub(crate) use self::request::{Edit, Effect, Operation, Request, SERVER, Written, author_in};
pub(crate) use self::room::refusal as quota_refusal;
pub(crate) use self::staging::{Committed, Staged, Staging};
use crate::{configured, failure, key, usage};

/// How long a write is retried after conflicts. Without a limit, a webhook that changes what the write has
/// read would keep it going for ever.
const RETRY_FOR: Duration = Duration::from_secs(60);

impl Request<'_> {
    /// Makes one write, in a transaction of its own.
    pub(crate) async fn run(&self, operation: Operation<'_>) -> Result<Written, Status> {
        let joins_queue =
            self.queue_not_to_overtake(operation).is_some_and(|key| self.cluster.view.is_contended(&key));
        if !joins_queue && let Some(written) = self.try_once(operation).await? {
            return Ok(written);
        }
        Box::pin(self.retry(operation)).await
    }

    /// Returns `None` if the write conflicted with another, and must be computed again.
    async fn try_once(&self, operation: Operation<'_>) -> Result<Option<Written>, Status> {
        let mut staging = Staging::new(self.cluster, self.history_author());
        let staged = staging.stage(self, operation).await;
        // A refusal, a no-op and a dry run write nothing. They commit all the same, which confirms that what
        // they read was current.
        self.conclude(staging.commit().await, staged)
    }

    fn conclude(
        &self,
        committed: Result<Committed, Error>,
        staged: Result<Staged, Status>,
    ) -> Result<Option<Written>, Status> {
        match committed {
            Ok(committed) => Ok(Some(committed.answer(staged?))),
            Err(Error::Conflict) => Ok(None),
            Err(Error::OverQuota(excess)) => {
                Err(room::refusal(self.target.qualified(), staged?.name(), excess))
            }
            Err(error) => Err(failure::from_store(error)),
        }
    }

    /// Writers that have conflicted queue for their object, so that each needs about two attempts.
    async fn retry(&self, operation: Operation<'_>) -> Result<Written, Status> {
        let key = self.contended_key(operation);
        let mut turn = self.cluster.view.turn(&key).await;
        let began = Instant::now();

        // Patches are computed one on top of another, and commit together.
        while self.may_join_group(operation) && began.elapsed() <= RETRY_FOR {
            let mut transaction = turn.begin("");
            transaction.set_author(self.history_author());
            let mut staging = Staging::with(self.cluster, transaction);
            let staged = staging.stage(self, operation).await;
            // Any other outcome, such as a refusal, must rest on what has been committed.
            if !staging.only_updates(&key) {
                break;
            }
            if let Some(written) = self.conclude(staging.commit_in_group(turn).await, staged)? {
                return Ok(written);
            }
            turn = self.cluster.view.turn(&key).await;
        }

        // Other writes commit alone.
        turn.flush().await;
        while began.elapsed() <= RETRY_FOR {
            if let Some(written) = self.try_once(operation).await? {
                return Ok(written);
            }
        }
        let name = self.target.name.as_deref().unwrap_or_default();
        Err(Status::conflict(self.target.qualified(), name, "other writes keep changing it"))
    }

    /// The key of the write's queue, if going past the writers in it would make them all start again.
    fn queue_not_to_overtake(&self, operation: Operation<'_>) -> Option<String> {
        if self.may_join_group(operation) {
            return Some(self.contended_key(operation));
        }
        let quotas = self.shared_quotas(operation)?;
        // A webhook may itself write while its caller has the turn, so with webhooks every write gets a first try.
        if configured::has_webhooks(&self.cluster.view.current()) { None } else { Some(quotas) }
    }

    /// The prefix of the namespace's ResourceQuotas, if one of them counts the object that is created or deleted.
    fn shared_quotas(&self, operation: Operation<'_>) -> Option<String> {
        let namespace = self.target.namespace.as_deref()?;
        let is_counted = matches!(operation, Operation::Create(_) | Operation::Delete(_))
            && self.target.subresource.is_none()
            && usage::is_counted(&self.cluster.view.current(), namespace, self.target.qualified());
        if is_counted { Some(key::under(key::QUOTAS, Some(namespace), "")) } else { None }
    }

    /// The key at which the writers that this one may conflict with take turns.
    fn contended_key(&self, operation: Operation<'_>) -> String {
        if let Some(quotas) = self.shared_quotas(operation) {
            return quotas;
        }
        key::of_target(self.target)
    }

    /// Whether the write can be computed from a version of its object that has no `resourceVersion` yet. An admission
    /// webhook would be shown that version.
    fn may_join_group(&self, operation: Operation<'_>) -> bool {
        matches!(operation, Operation::Patch(input) if !input.must_commit_alone())
            && !configured::has_webhooks(&self.cluster.view.current())
    }
}
