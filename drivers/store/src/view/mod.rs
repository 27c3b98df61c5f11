//! A cluster in one replica's memory.
//!
//! Readers share the view's `state`. One task, the `writer`, loads it and applies every change to it. The `barrier`
//! tells a view that other replicas have written, and the `window` holds recent changes for each `watch`,
//! which turns to `replay` for older ones.

mod barrier;
mod held;
mod history;
mod load;
mod locks;
mod past;
mod replay;
mod replica;
mod state;
mod turn;
mod watch;
mod window;
mod writer;

use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};

pub(crate) use self::barrier::poll;
pub use self::history::Bodies;
use self::locks::Locks;
pub use self::past::{Lack, Past};
use self::replay::Replays;
pub(crate) use self::replica::Replica;
use self::replica::ViewId;
use self::state::{Phase, State};
pub use self::turn::Turn;
pub use self::watch::Watch;
use self::window::WatcherStatistics;
use self::writer::{Job, PendingCommit, PendingSync, Reply};
use crate::database::{Continuity, Head, Probe};
use crate::quota::Ledger;
use crate::{Claim, ClusterId, Error, Revision, Snapshot, Transaction};

/// Undoing this many changes takes about a millisecond.
const QUICK_REWIND: usize = 1000;

/// How recent a snapshot must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// It holds every write acknowledged, by any replica, before the call.
    Latest,
    /// It is whatever this replica has in memory, and may lack other replicas' latest writes.
    Cached,
    /// It is no older than this revision.
    AtLeast(Revision),
}

/// What a view that may be behind has to do.
#[derive(Clone, Copy)]
enum SyncGoal {
    /// Read the log at least up to this revision.
    CatchUpTo(Revision),
    /// Ask the database whether its log still continues from this view. Catch up if it does, and reload if not.
    Verify,
}

/// A handle on a cluster's content, shared by all its users on this replica. The cluster stays in memory for as
/// long as a clone or a [`Watch`] exists.
#[derive(Clone)]
pub struct View(Arc<Handle>);

/// What the clones of a [`View`] share. Dropping it closes `jobs`, which ends the writer task.
struct Handle {
    id: ViewId,
    shared: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
    turns: Locks<turn::Group>,
    replays: Replays,
}

/// What a view shares with its writer task.
struct Shared {
    replica: Arc<Replica>,
    cluster: ClusterId,
    state: RwLock<State>,
}

impl View {
    /// The cluster that this is a view of.
    pub fn id(&self) -> &ClusterId {
        &self.0.shared.cluster
    }

    /// The snapshot that this replica has in memory. It does no I/O, so it may lack other replicas' latest writes.
    pub fn current(&self) -> Snapshot {
        self.state().read().snapshot.clone()
    }

    /// The size of the cluster's bodies in the log, history included. It does no I/O, so until the next round of
    /// compaction it may count bodies that were deleted, and leave out the few bytes that encryption adds to each.
    pub fn logged_bytes(&self) -> u64 {
        self.state().read().logged_bytes
    }

    /// Frees most of the recent changes and earlier snapshots, which can be read from the database again.
    pub fn shed(&self) {
        self.state().write().shed();
    }

    /// A snapshot that is recent enough.
    pub async fn snapshot(&self, freshness: Freshness) -> Result<Snapshot, Error> {
        match freshness {
            Freshness::Latest if self.replica().database.is_shared() => self.refresh().await?,
            // On SQLite this view is the only writer, so what it has is always the latest.
            Freshness::Latest | Freshness::Cached => self.ensure_loaded().await?,
            Freshness::AtLeast(revision) => self.catch_up_to(revision).await?,
        }
        Ok(self.current())
    }

    /// The cluster exactly as it was at a revision. Fails with [`Error::Expired`] below the cluster's floor.
    ///
    /// A revision within an [indivisible](Transaction::make_indivisible) transaction stands for that one's last.
    pub async fn snapshot_at(&self, revision: Revision) -> Result<Snapshot, Error> {
        self.catch_up_to(revision).await?;
        let revision = self.end_of_joined(revision).await?;

        // Unless the snapshot is cached, it is made by undoing the later changes on the current one.
        let (mut snapshot, probe, undo_from_memory) = {
            let state = self.state().read();
            state.check_serves(revision)?;
            if let Some(snapshot) = state.cached_snapshot(revision) {
                return Ok(snapshot.charged()?);
            }
            (state.snapshot.clone(), state.probe(self.id().uid), state.window.undo_to(revision))
        };
        let undo = match undo_from_memory {
            Some(undo) => undo,
            None => {
                // This future is large and seldom needed. Unboxed, it would enlarge the future of every get.
                let (head, undo) = Box::pin(self.replica().database.undo_to(&probe, revision)).await?;
                self.check_log_serves(&probe, &head, revision)?;
                undo
            }
        };
        if undo.len() > QUICK_REWIND {
            bcs_limits::step_aside().await?;
        }
        snapshot.rewind(revision, undo);
        self.state().write().cache_snapshot(snapshot.clone());
        Ok(snapshot.charged()?)
    }

    async fn end_of_joined(&self, revision: Revision) -> Result<Revision, Error> {
        {
            let state = self.state().read();
            state.check_serves(revision)?;
            if state.cached_snapshot(revision).is_some() {
                return Ok(revision);
            }
            if let Some(end) = state.window.end_of_joined(revision) {
                return Ok(end);
            }
        }
        Box::pin(self.replica().database.end_of_joined(self.id().uid, revision)).await
    }

    /// Commits, and returns the revision of the first write; the others follow it by one each.
    ///
    /// A transaction without writes is only checked: if what it read still holds, this returns the cluster's
    /// revision. Commit one before answering with a refusal, a no-op or a dry run, which must not rest on stale reads.
    ///
    /// After [`Error::Conflict`] the view has caught up, so the caller can recompute from [`View::current`].
    /// Once queued, a commit finishes even if this future is dropped.
    pub async fn commit(&self, mut transaction: Transaction) -> Result<Revision, Error> {
        transaction.finish()?;
        if transaction.writes.is_empty() {
            let latest = self.snapshot(Freshness::Latest).await?;
            if !transaction.holds_at(&latest) {
                return Err(Error::Conflict);
            }
            if self.check_claim(transaction.claim).is_err() {
                self.sync(SyncGoal::Verify).await?;
                self.check_claim(transaction.claim)?;
            }
            return Ok(latest.revision());
        }
        self.queue_commit(transaction, Vec::new()).await
    }

    fn check_claim(&self, claim: Option<Claim>) -> Result<(), Error> {
        let state = self.state().read();
        Ledger::new(&state.snapshot, state.logged_bytes).grant(claim).map_err(Error::OverQuota)
    }

    async fn queue_commit(
        &self,
        transaction: Transaction,
        members: Vec<Reply<Revision>>,
    ) -> Result<Revision, Error> {
        self.run_job(|reply| Job::Commit(PendingCommit { transaction, reply, members, _view: self.clone() }))
            .await
    }

    /// Waits until every earlier caller for this key has dropped its [`Turn`].
    ///
    /// Take a turn before reading a key that you will write. Writers of a contended key then run one after
    /// another, where otherwise all would recompute each time that one of them commits.
    pub async fn turn(&self, key: &str) -> Turn {
        Turn::new(self.clone(), self.0.turns.take(key).await)
    }

    /// Whether a writer holds or awaits a turn for this key.
    pub fn is_contended(&self, key: &str) -> bool {
        self.0.turns.is_taken(key)
    }

    /// Starts a watch of the changes under a prefix that follow a revision.
    pub async fn watch(&self, prefix: &str, after: Revision) -> Result<Watch, Error> {
        self.catch_up_to(after).await?;
        Watch::start(self.clone(), prefix, after)
    }

    fn start(replica: Arc<Replica>, cluster: ClusterId, id: ViewId) -> Self {
        let state = RwLock::new(State::new(&replica.options));
        let shared = Arc::new(Shared { replica, cluster, state });
        let jobs = writer::start(shared.clone());
        Self(Arc::new(Handle { id, shared, jobs, turns: Locks::default(), replays: Replays::default() }))
    }

    fn replica(&self) -> &Replica {
        &self.0.shared.replica
    }

    fn state(&self) -> &RwLock<State> {
        &self.0.shared.state
    }

    fn is_loaded(&self) -> bool {
        self.state().read().phase == Phase::Loaded
    }

    pub(crate) async fn ensure_loaded(&self) -> Result<(), Error> {
        if self.is_loaded() { Ok(()) } else { self.sync(SyncGoal::Verify).await }
    }

    /// Waits until the view holds every write that any replica acknowledged before this call.
    async fn refresh(&self) -> Result<(), Error> {
        if !self.is_loaded() {
            return self.sync(SyncGoal::Verify).await;
        }
        match self.replica().barrier.pass(self).await? {
            Some(goal) => self.sync(goal).await,
            None => Ok(()),
        }
    }

    /// Waits until the view has reached a revision. Fails if the cluster itself has not.
    async fn catch_up_to(&self, requested: Revision) -> Result<(), Error> {
        self.ensure_loaded().await?;
        if self.revision() < requested {
            self.refresh().await?;
        }
        let current = self.revision();
        if current < requested {
            return Err(Error::TooNew { requested, current });
        }
        Ok(())
    }

    fn revision(&self) -> Revision {
        self.state().read().snapshot.revision()
    }

    async fn sync(&self, goal: SyncGoal) -> Result<(), Error> {
        self.run_job(|reply| Job::Sync(PendingSync { goal, reply: Some(reply) })).await
    }

    /// Like [`View::sync`], without waiting. If the writer's queue is full the request is dropped, and the next
    /// poll makes it again.
    fn sync_in_background(&self, goal: SyncGoal) {
        let _ = self.0.jobs.try_send(Job::Sync(PendingSync { goal, reply: None }));
    }

    /// Has the view read the size of its log from the database again.
    pub(crate) fn recount_in_background(&self) {
        if self.is_loaded() {
            self.sync_in_background(SyncGoal::Verify);
        }
    }

    /// Queues a job for the writer task, and waits for its reply.
    async fn run_job<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.0.jobs.send(job(reply)).await.map_err(|_| Error::Closed)?;
        answer.await.map_err(|gone| Error::OutcomeUnknown(Arc::new(gone)))?
    }

    fn probe(&self) -> Probe {
        self.state().read().probe(self.id().uid)
    }

    /// Takes over the floor from a head whose log continues from `probe`. Returns what the view must do to reach
    /// that head, or `None` if it is there.
    fn observe_head(&self, probe: &Probe, head: &Head) -> Option<SyncGoal> {
        let mut state = self.state().write();
        // The view was reloaded after the probe, so the answer says nothing about what it holds now.
        if state.snapshot.generation() != probe.generation {
            return Some(SyncGoal::Verify);
        }
        state.raise_floor(head.floor);
        if state.snapshot.revision() < head.revision {
            Some(SyncGoal::CatchUpTo(head.revision))
        } else {
            None
        }
    }

    /// Checks that rows which were read from the log together with `head` can be served: they must belong to this
    /// view's history, and compaction must have removed none after `revision`.
    fn check_log_serves(&self, probe: &Probe, head: &Head, revision: Revision) -> Result<(), Error> {
        let continuity = head.continuity(probe.position);
        if continuity == Continuity::Intact && revision >= head.floor {
            return Ok(());
        }
        self.sync_in_background(SyncGoal::Verify);
        if continuity == Continuity::Removed {
            return Err(Error::Removed);
        }
        Err(Error::Expired { requested: revision, floor: head.floor })
    }

    pub(crate) fn watcher_statistics(&self) -> WatcherStatistics {
        self.state().read().window.watcher_statistics()
    }

    pub(crate) fn close(&self) {
        self.state().write().stop_serving(Phase::Closed);
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.shared.replica.remove_view(self.shared.cluster.uid, self.id);
    }
}
