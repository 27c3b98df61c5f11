//! Staging writes in a transaction, and committing them together.
//!
//! A staged write has passed admission, but nobody else sees it yet. Each write sees those that were staged
//! before it, so a namespace, a definition and objects that need both can go into one commit. Dropping a
//! [`Staging`] drops its writes.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;

use bcs_limits::Permit;
use bcs_model::admission::Remarks;
use bcs_model::request::Target;
use bcs_model::status::{AuditAnnotations, Status};
use bcs_store::{Author, Error, Revision, Transaction, Turn};
use bytes::Bytes;

use super::attempt::{Attempt, Outcome};
use super::input::Input;
use super::request::{Effect, Operation, Request, Written};
use crate::catalog::DefinitionCache;
use crate::kind::Kind;
use crate::open::LoadedCluster;
use crate::{configured, cost, failure, key};

/// Writes to one cluster that will commit together or not at all.
pub(crate) struct Staging<'a> {
    cluster: &'a LoadedCluster,
    transaction: Transaction,
    /// The definitions staged here. They stay out of the cluster's cache, since they may never be committed.
    definitions: Arc<DefinitionCache>,
    /// The memory that has been reserved for a large write.
    room: Option<Permit>,
}

/// A write that awaits its commit. [`Committed::answer`] makes the answer out of it.
pub(crate) struct Staged(pub(crate) Written);

/// The revision that a commit gave to each key that it wrote.
pub(crate) struct Committed {
    first_revision: Revision,
    offsets: BTreeMap<Arc<str>, u64>,
}

impl<'a> Staging<'a> {
    /// Starts from the cluster's current state. The history will name `author` for the writes.
    pub(super) fn new(cluster: &'a LoadedCluster, author: Author) -> Self {
        let mut transaction = Transaction::new(cluster.view.current(), "");
        transaction.set_author(author);
        Self::with(cluster, transaction)
    }

    pub(crate) fn with(cluster: &'a LoadedCluster, transaction: Transaction) -> Self {
        Self::resume(cluster, transaction, Arc::default())
    }

    /// Goes on with a transaction that [`Self::suspend`] has returned.
    pub(crate) fn resume(
        cluster: &'a LoadedCluster,
        transaction: Transaction,
        definitions: Arc<DefinitionCache>,
    ) -> Self {
        Self { cluster, transaction, definitions, room: None }
    }

    /// Frees the memory of the last write, and returns the transaction with all that is staged.
    pub(crate) fn suspend(mut self) -> Transaction {
        self.transaction.savepoint();
        self.transaction
    }

    /// Admits a write and stages it. A refused write stages nothing, and leaves the earlier ones as they are.
    ///
    /// A refusal may rest on a state that is out of date. Only a commit that succeeds confirms it.
    pub(crate) async fn stage(
        &mut self,
        request: &Request<'_>,
        operation: Operation<'_>,
    ) -> Result<Staged, Status> {
        self.transaction.savepoint();
        let catalog = &self.cluster.catalog;
        let kind = catalog
            .resolve_for_write(&mut self.transaction, &self.definitions, request.target, request.version())
            .await?;
        let input = operation.input();
        let existing = self.existing_body(request.target, &kind).unwrap_or_default();
        let texts = [input.map_or(&[][..], |input| &input.bytes), &existing];
        self.reserve_memory(&texts, input).await?;
        let is_long = self.may_be_long(&kind, &texts, input);

        let mut warnings = Vec::new();
        if let Some(deprecation) = &kind.info().deprecation {
            warnings.push(deprecation.clone());
        }
        let mut annotations = AuditAnnotations::default();
        let attempted = async {
            let remarks = Remarks { warnings: &mut warnings, annotations: &mut annotations };
            let mut attempt = Attempt::new(request, &kind, &mut self.transaction, remarks)?;
            Ok::<_, Status>((attempt.part, attempt.perform(operation).await?))
        };
        let attempted = {
            let attempted = pin!(attempted);
            if is_long {
                bcs_limits::aside(attempted).await
            } else if kind.is_custom() {
                self.cluster.custom_writes.run(attempted).await
            } else {
                Ok(attempted.await)
            }
        };
        match attempted.unwrap_or_else(|busy| Err(failure::too_busy(busy))) {
            Ok((part, Outcome { key, body, revision, effect })) => {
                Ok(Staged(Written { kind, part, key, body, revision, effect, warnings, annotations }))
            }
            Err(refusal) => {
                self.transaction.abandon_writes();
                Err(Status { warnings, annotations, ..refusal })
            }
        }
    }

    /// Waits for the memory that a write needs.
    async fn reserve_memory(&mut self, texts: &[&[u8]], input: Option<&Input>) -> Result<(), Status> {
        // A job must not wait for memory while it holds some.
        if self.room.is_some() {
            return Ok(());
        }
        self.room = if input.is_some_and(Input::may_expand) {
            cost::reserve_to_expand(texts).await?
        } else {
            cost::reserve(texts).await?
        };
        Ok(())
    }

    /// Whether a write may take too long for an async worker.
    fn may_be_long(&self, kind: &Kind, texts: &[&[u8]], input: Option<&Input>) -> bool {
        cost::is_large(texts)
            || (kind.is_costly && !kind.tries_quick_check)
            || kind.has_conversion_webhook()
            || input.is_some_and(Input::may_expand)
            || configured::has_webhooks(self.transaction.snapshot())
    }

    /// The stored bytes of the object that a request names, if it exists.
    fn existing_body(&self, target: &Target, kind: &Kind) -> Option<Bytes> {
        let key = key::under(&kind.prefix, target.namespace.as_deref(), target.name.as_ref()?);
        Some(self.transaction.snapshot().get(&key)?.body.clone())
    }

    /// Whether all that has been staged is one update of this key.
    pub(super) fn only_updates(&self, key: &str) -> bool {
        self.transaction.only_updates(key)
    }

    /// Commits an update of the turn's key together with the updates that are queued for that key.
    pub(super) async fn commit_in_group(mut self, turn: Turn) -> Result<Committed, Error> {
        // The next member of the group may have to wait for this memory, and the group cannot commit until it has it.
        self.room = None;
        let offsets = self.begin_commit();
        Ok(Committed { first_revision: turn.commit_in_group(self.transaction).await?, offsets })
    }

    fn begin_commit(&mut self) -> BTreeMap<Arc<str>, u64> {
        // A 429 promises that nothing was written.
        bcs_limits::stop_refusing();
        self.transaction.written_keys().cloned().zip(0..).collect()
    }

    /// Commits all that was staged. After [`Error::Conflict`], stage it all again from the start.
    pub(crate) async fn commit(mut self) -> Result<Committed, Error> {
        let offsets = self.begin_commit();
        let first_revision = self.cluster.view.commit(self.transaction).await?;
        Ok(Committed { first_revision, offsets })
    }
}

impl Staged {
    /// The name of the object.
    pub(crate) fn name(&self) -> &str {
        key::Key::parse(&self.0.key).map_or("", |key| key.name)
    }
}

impl Committed {
    /// The revision that the commit gave to a key, if it wrote that.
    pub(crate) fn revision_of(&self, key: &str) -> Option<Revision> {
        Some(self.first_revision + self.offsets.get(key)?)
    }

    /// The answer to a write that was part of this commit.
    pub(super) fn answer(&self, Staged(mut written): Staged) -> Written {
        // Kubernetes answers the update that ends a deletion with the version that the object had before.
        if written.effect != Effect::Finalized
            && let Some(revision) = self.revision_of(&written.key)
        {
            written.revision = Some(revision);
        }
        written
    }
}
