//! The one task that changes a view. It loads the view, applies other replicas' writes to it, and commits its own.
//!
//! Transactions that queue up during one commit form the next batch. Batches therefore grow with the load, and no
//! timer delays a lone write.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::state::Phase;
use super::{Shared, SyncGoal, View, load};
use crate::database::{Appended, CommitOutcome, Continuity, FollowedChange, Position, Probe};
use crate::quota::Ledger;
use crate::{Entry, Error, Operation, Revision, Snapshot, Transaction};

const QUEUE: usize = 1024;
/// A batch takes no further transaction once it has this many writes or bytes. One transaction may exceed both.
const BATCH_WRITES: usize = 512;
const BATCH_BYTES: usize = 8 << 20;
/// How often one batch is sent before its transactions fail with a conflict.
const ATTEMPTS: usize = 8;
/// The longest pause that lets another replica commit to a contended key.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub(super) type Reply<T> = oneshot::Sender<Result<T, Error>>;

#[expect(clippy::large_enum_variant, reason = "nearly every job is a commit")]
pub(super) enum Job {
    Commit(PendingCommit),
    Sync(PendingSync),
}

pub(super) struct PendingCommit {
    pub(super) transaction: Transaction,
    pub(super) reply: Reply<Revision>,
    /// If the transaction is a group of updates, the reply to each of them, in the order of its writes.
    pub(super) members: Vec<Reply<Revision>>,
    /// Keeps the view open even if the caller leaves. Otherwise a new view of the cluster could be loaded while
    /// this write is under way, and miss it.
    pub(super) _view: View,
}

pub(super) struct PendingSync {
    pub(super) goal: SyncGoal,
    /// `None` if nobody waits for the outcome.
    pub(super) reply: Option<Reply<()>>,
}

impl PendingCommit {
    /// `outcome` has the revision of the first write.
    fn answer(self, outcome: Result<Revision, Error>) {
        for (offset, member) in (0..).zip(self.members) {
            let _ = member.send(outcome.clone().map(|first| first + offset));
        }
        let _ = self.reply.send(outcome);
    }
}

struct Writer {
    shared: Arc<Shared>,
    queue: mpsc::Receiver<Job>,
    /// Commits that were taken from the queue and are in no batch yet, oldest first.
    commits: VecDeque<PendingCommit>,
    syncs: Vec<PendingSync>,
}

/// Starts the task, which runs until the returned sender is dropped.
pub(super) fn start(shared: Arc<Shared>) -> mpsc::Sender<Job> {
    let (jobs, queue) = mpsc::channel(QUEUE);
    tokio::spawn(Writer { shared, queue, commits: VecDeque::new(), syncs: Vec::new() }.run());
    jobs
}

impl Writer {
    async fn run(mut self) {
        loop {
            if self.commits.is_empty() {
                let Some(job) = self.queue.recv().await else { break };
                self.accept(job);
            }
            self.accept_queued();
            if let Err(error) = self.step().await {
                self.fail_waiting(error);
            }
        }
        load::free(self.shared.state.write().unload());
    }

    fn accept(&mut self, job: Job) {
        match job {
            Job::Commit(pending) => self.commits.push_back(pending),
            Job::Sync(pending) => self.syncs.push(pending),
        }
    }

    fn accept_queued(&mut self) {
        while self.commits.len() + self.syncs.len() < QUEUE
            && let Ok(job) = self.queue.try_recv()
        {
            self.accept(job);
        }
    }

    /// Fails the jobs that are still waiting, which would otherwise each wait for the same failure in turn.
    fn fail_waiting(&mut self, error: Error) {
        self.accept_queued();
        // These commits were never sent, so their outcome is known: nothing was written.
        let error = match error {
            Error::OutcomeUnknown(cause) => Error::Unavailable(cause),
            error => error,
        };
        self.answer_syncs(&Err(error.clone()));
        fail(self.commits.drain(..), &error);
    }

    fn answer_syncs(&mut self, outcome: &Result<(), Error>) {
        for reply in self.syncs.drain(..).filter_map(|pending| pending.reply) {
            let _ = reply.send(outcome.clone());
        }
    }

    /// Answers every pending sync, and then commits one batch.
    async fn step(&mut self) -> Result<(), Error> {
        if self.needs_sync() {
            self.sync().await?;
        }
        self.answer_syncs(&Ok(()));

        let mut batch = self.next_batch();
        let outcome = self.commit(&mut batch).await;
        match &outcome {
            // Any transaction that is still in the batch has used up its attempts.
            Ok(()) => fail(batch, &Error::Conflict),
            Err(error) => fail(batch, error),
        }
        outcome
    }

    fn needs_sync(&self) -> bool {
        let revision = self.revision();
        let is_unmet = |pending: &PendingSync| match pending.goal {
            SyncGoal::CatchUpTo(goal) => goal > revision,
            SyncGoal::Verify => true,
        };
        self.phase() != Phase::Loaded || self.syncs.iter().any(is_unmet) || self.may_pass_quota()
    }

    /// Whether a waiting transaction seems to lack room. Compaction or another replica may have made some, so the
    /// view must ask the database before it refuses.
    fn may_pass_quota(&self) -> bool {
        let state = self.shared.state.read();
        let mut ledger = Ledger::new(&state.snapshot, state.logged_bytes);
        self.commits.iter().any(|pending| ledger.grant(pending.transaction.claim).is_err())
    }

    fn phase(&self) -> Phase {
        self.shared.state.read().phase
    }

    fn revision(&self) -> Revision {
        self.shared.state.read().snapshot.revision()
    }

    fn probe(&self) -> Probe {
        self.shared.state.read().probe(self.shared.cluster.uid)
    }

    fn snapshot(&self) -> Snapshot {
        self.shared.state.read().snapshot.clone()
    }

    /// Takes the oldest transactions that can commit together, and fails those whose reads are already stale
    /// and those that the quota has no room for.
    fn next_batch(&mut self) -> Vec<PendingCommit> {
        let current = self.snapshot();
        let mut ledger = Ledger::new(&current, self.shared.state.read().logged_bytes);
        let mut batch = Vec::new();
        let mut deferred = Vec::new();
        let mut written = BTreeSet::new();
        let mut bytes = 0;
        while written.len() < BATCH_WRITES
            && bytes < BATCH_BYTES
            && let Some(pending) = self.commits.pop_front()
        {
            let transaction = &pending.transaction;
            if !transaction.holds_at(&current) {
                self.fail_with_conflict(pending);
            } else if transaction.depends_on(&written) {
                // It read a key that this batch writes. Whether that is a conflict is known only after the commit.
                deferred.push(pending);
            } else if let Err(excess) = ledger.grant(transaction.claim) {
                pending.answer(Err(Error::OverQuota(excess)));
            } else {
                written.extend(transaction.writes.iter().map(|write| write.key.clone()));
                bytes += transaction.bytes();
                batch.push(pending);
            }
        }
        // Deferred transactions go back to the front, in their original order.
        for pending in deferred.into_iter().rev() {
            self.commits.push_front(pending);
        }
        batch
    }

    fn fail_with_conflict(&self, pending: PendingCommit) {
        self.shared.replica.statistics.lock().conflicts += 1;
        fail([pending], &Error::Conflict);
    }

    /// Sends a batch until the database accepts it or the attempts run out. The transactions that remain in `batch`
    /// afterwards have not been answered.
    async fn commit(&self, batch: &mut Vec<PendingCommit>) -> Result<(), Error> {
        for _ in 0..ATTEMPTS {
            if batch.is_empty() {
                break;
            }
            let started = Instant::now();
            let transactions: Vec<_> = batch.iter().map(|pending| &pending.transaction).collect();
            let outcome = self.shared.replica.database.commit(&self.probe(), &transactions).await?;
            if let CommitOutcome::Appended(appended) = outcome {
                let took = started.elapsed();
                self.acknowledge(std::mem::take(batch), &appended, took).await;
                if appended.give_way {
                    // Another replica lost a race to this one, and must read the log before it can try again.
                    // Without a pause it would lose for as long as this replica has writes to the same key.
                    tokio::time::sleep((took * 3).min(LONGEST_PAUSE)).await;
                }
                break;
            }

            // The view was behind. Catch up, and fail the transactions whose reads have changed.
            self.sync().await?;
            let current = self.snapshot();
            for stale in batch.extract_if(.., |pending| !pending.transaction.holds_at(&current)) {
                self.fail_with_conflict(stale);
            }
            // Retry only this batch. New writes would otherwise fail along with a contended key that they never
            // touched.
        }
        Ok(())
    }

    /// Applies a committed batch to the view, and tells each transaction the revision of its first write.
    async fn acknowledge(&self, batch: Vec<PendingCommit>, appended: &Appended, took: Duration) {
        let writes = || batch.iter().flat_map(|pending| &pending.transaction.writes);
        {
            let mut statistics = self.shared.replica.statistics.lock();
            statistics.commit_batches += 1;
            statistics.committed_writes += writes().count() as u64;
            statistics.commit_time += took;
        }

        // Other replicas' writes may come before the batch in the log, and the view must apply those first.
        // If that fails, the batch is still durable and is acknowledged. A later read of the log then brings it
        // into the view, and linearizable reads wait for that.
        if self.revision() < appended.after
            && let Err(error) = self.catch_up(Some(appended.after)).await
        {
            tracing::warn!(?error, cluster = self.shared.cluster.name, "cannot read the log after a commit");
        }
        if self.phase() == Phase::Loaded && self.revision() == appended.after {
            let mut changes = Vec::new();
            for PendingCommit { transaction, .. } in &batch {
                for (index, write) in transaction.writes.iter().enumerate() {
                    let revision = appended.after + 1 + changes.len() as u64;
                    changes.push(FollowedChange {
                        entry: Entry { key: write.key.clone(), revision, body: write.body.clone() },
                        deleted: write.operation == Operation::Delete,
                        is_joined: transaction.is_indivisible && index > 0,
                        token: appended.token,
                    });
                }
            }
            self.apply(changes);
        }

        let mut revision = appended.after + 1;
        for pending in batch {
            let writes = pending.transaction.writes.len() as u64;
            pending.answer(Ok(revision));
            revision += writes;
        }
    }

    /// Applies the next changes of the log, which must end with a commit. Readers see them all at once.
    fn apply(&self, changes: Vec<FollowedChange>) {
        let Some(token) = changes.last().map(|last| last.token) else { return };
        let mut snapshot = self.snapshot();
        let apply =
            |change: FollowedChange| snapshot.apply_joined(change.entry, change.deleted, change.is_joined);
        let changes = changes.into_iter().map(apply).collect();
        // Binding the old snapshot frees it after the lock is released, so that readers do not wait for that.
        let _replaced = self.shared.state.write().advance(snapshot, token, changes);
    }

    /// Brings the view to a state that the database had after this call began.
    async fn sync(&self) -> Result<(), Error> {
        if self.phase() == Phase::Loaded {
            self.catch_up(None).await?;
        }
        // Catching up changes the phase if the log no longer continues from the view.
        match self.phase() {
            Phase::Loaded => Ok(()),
            Phase::Unloaded | Phase::Rewound => self.load().await,
            Phase::Removed => Err(Error::Removed),
            Phase::Closed => Err(Error::Closed),
        }
    }

    /// Applies the log up to the revision `until`, or else up to its present end.
    ///
    /// If the log does not continue from the view, this stops the view serving and returns `Ok`.
    async fn catch_up(&self, mut until: Option<Revision>) -> Result<(), Error> {
        let Shared { replica, state, .. } = &*self.shared;
        // A page may end within a commit, whose changes then wait here for the rest.
        let mut unapplied: Vec<FollowedChange> = Vec::new();
        loop {
            let mut probe = self.probe();
            if let Some(last) = unapplied.last() {
                probe.position = Position { revision: last.entry.revision, token: last.token };
            }
            let page = replica.database.follow(&probe, until).await?;
            state.write().raise_floor(page.head.floor);
            match page.head.continuity(probe.position) {
                Continuity::Intact => {}
                Continuity::Removed => {
                    state.write().stop_serving(Phase::Removed);
                    return Ok(());
                }
                Continuity::Compacted => {
                    self.require_reload(Phase::Unloaded);
                    return Ok(());
                }
                Continuity::Rewound => {
                    self.require_reload(Phase::Rewound);
                    return Ok(());
                }
            }

            // The first page fixes the end. Otherwise a busy cluster could keep this loop going for ever.
            let end = match until {
                Some(until) => until.min(page.head.revision),
                None => page.head.revision,
            };
            unapplied.extend(page.changes);
            if page.through >= end {
                self.apply(unapplied);
                if page.through == page.head.revision {
                    state.write().logged_bytes = page.logged_bytes;
                }
                return Ok(());
            }
            let last_token = unapplied.last().map(|last| last.token);
            let whole = unapplied
                .iter()
                .rposition(|change| Some(change.token) != last_token)
                .map_or(0, |last| last + 1);
            self.apply(unapplied.drain(..whole).collect());
            until = Some(end);
        }
    }

    fn require_reload(&self, phase: Phase) {
        let Shared { replica, cluster, state } = &*self.shared;
        tracing::warn!(cluster = cluster.name, "the database was rewound or compacted past this replica");
        replica.statistics.lock().reloads += 1;
        state.write().stop_serving(phase);
    }

    /// Reads the whole cluster from the database.
    async fn load(&self) -> Result<(), Error> {
        let Shared { replica, cluster, state } = &*self.shared;
        // After a failover or a restore, the ping makes Postgres raise all revisions. That must happen before
        // anything is served from the new data.
        replica.database.ping().await?;
        if self.phase() == Phase::Rewound {
            replica.database.raise_past(cluster, self.revision()).await?;
        }
        match load::load(&self.shared).await {
            Ok(loaded) => {
                let replaced = state.write().load(loaded);
                load::free(replaced);
                Ok(())
            }
            Err(Error::Removed) => {
                state.write().stop_serving(Phase::Removed);
                Err(Error::Removed)
            }
            Err(error) => Err(error),
        }
    }
}

fn fail(commits: impl IntoIterator<Item = PendingCommit>, error: &Error) {
    for pending in commits {
        pending.answer(Err(error.clone()));
    }
}
