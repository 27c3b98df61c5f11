//! A cluster in one replica's memory.

mod history;
mod keeper;
mod state;
mod turn;
mod watch;
mod window;

use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};

use self::keeper::Job;
use self::state::{Phase, State};
pub use self::turn::Turn;
use self::turn::Turns;
pub use self::watch::Watch;
use crate::database::{Head, Probe, Standing};
use crate::store::Core;
use crate::{ClusterId, Error, Revision, Snapshot, Transaction};

/// How recent a snapshot must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// It holds every write acknowledged, by any replica, before the call.
    Latest,
    /// Whatever this replica has.
    Cached,
    /// It is no older than this revision.
    AtLeast(Revision),
}

/// What a view that may be behind has to do.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// Read the log up to this revision.
    Reach(Revision),
    /// Ask the database whether it still continues this view, and catch up or load accordingly.
    Verify,
}

/// A handle on a cluster's content, shared by all its users on this replica.
#[derive(Clone)]
pub struct View(Arc<Handle>);

pub(crate) struct WeakView(Weak<Handle>);

/// Dropping the last one closes the queue, which ends the keeper.
struct Handle {
    shared: Arc<Shared>,
    jobs: mpsc::Sender<Job>,
    turns: Turns,
}

struct Shared {
    core: Arc<Core>,
    id: ClusterId,
    state: RwLock<State>,
}

impl View {
    /// Which cluster this is.
    pub fn id(&self) -> &ClusterId {
        &self.0.shared.id
    }

    /// What this replica has, without asking the database.
    pub fn current(&self) -> Snapshot {
        self.state().read().snapshot.clone()
    }

    /// A snapshot that is recent enough.
    pub async fn snapshot(&self, freshness: Freshness) -> Result<Snapshot, Error> {
        match freshness {
            Freshness::Latest if self.core().database.is_shared() => self.refresh().await?,
            Freshness::Latest | Freshness::Cached => self.ensure_loaded().await?,
            Freshness::AtLeast(revision) => self.reach(revision).await?,
        }
        Ok(self.current())
    }

    /// The cluster exactly as it was at a revision.
    pub async fn snapshot_at(&self, revision: Revision) -> Result<Snapshot, Error> {
        self.reach(revision).await?;
        let (mut snapshot, probe, recent) = {
            let state = self.state().read();
            state.check_serves(revision)?;
            if let Some(snapshot) = state.recall(revision) {
                return Ok(snapshot);
            }
            (state.snapshot.clone(), state.probe(self.id().uid), state.window.undo_to(revision))
        };
        let earlier = match recent {
            Some(earlier) => earlier,
            None => {
                // Boxed, or every get's future would have room for connecting to the database.
                let (head, earlier) = Box::pin(self.core().database.undo_to(&probe, revision)).await?;
                self.check_log_serves(&probe, &head, revision)?;
                earlier
            }
        };
        snapshot.rewind(revision, earlier);
        self.state().write().remember(snapshot.clone());
        Ok(snapshot)
    }

    /// Commits, and returns the revision of the first write; the others follow it by one each.
    ///
    /// Without writes it checks that what the transaction read still holds, as a refusal, a no-op or a dry run
    /// must, and returns the cluster's revision. After [`Error::Conflict`] the view has caught up.
    /// Once queued, a commit finishes even if this future is dropped.
    pub async fn commit(&self, mut transaction: Transaction) -> Result<Revision, Error> {
        transaction.finish()?;
        if transaction.writes.is_empty() {
            let latest = self.snapshot(Freshness::Latest).await?;
            return if transaction.holds_at(&latest) { Ok(latest.revision()) } else { Err(Error::Conflict) };
        }
        self.ask(|reply| Job::Commit(keeper::Pending { transaction, reply, _view: self.clone() })).await
    }

    /// Waits until those who asked earlier for this key have dropped their turn. Writers that take one before
    /// they read are served in order, instead of all recomputing whenever one of them wins.
    pub async fn turn(&self, key: &str) -> Turn {
        self.0.turns.take(key).await
    }

    /// The changes under a prefix that follow a revision.
    pub async fn watch(&self, prefix: &str, after: Revision) -> Result<Watch, Error> {
        self.reach(after).await?;
        Watch::start(self.clone(), prefix, after)
    }

    pub(crate) fn start(core: Arc<Core>, id: ClusterId) -> Self {
        let state = RwLock::new(State::new(&core.options));
        let shared = Arc::new(Shared { core, id, state });
        let jobs = keeper::start(shared.clone());
        Self(Arc::new(Handle { shared, jobs, turns: Turns::default() }))
    }

    pub(crate) fn downgrade(&self) -> WeakView {
        WeakView(Arc::downgrade(&self.0))
    }

    pub(crate) fn core(&self) -> &Core {
        &self.0.shared.core
    }

    fn state(&self) -> &RwLock<State> {
        &self.0.shared.state
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.state().read().phase == Phase::Loaded
    }

    pub(crate) async fn ensure_loaded(&self) -> Result<(), Error> {
        if self.is_loaded() { Ok(()) } else { self.pursue(Goal::Verify).await }
    }

    /// Passes the barrier.
    pub(crate) async fn refresh(&self) -> Result<(), Error> {
        let goal = if self.is_loaded() { self.core().barrier.pass(self).await? } else { Some(Goal::Verify) };
        match goal {
            Some(goal) => self.pursue(goal).await,
            None => Ok(()),
        }
    }

    async fn reach(&self, requested: Revision) -> Result<(), Error> {
        self.ensure_loaded().await?;
        let revision = || self.state().read().snapshot.revision();
        if revision() < requested {
            self.refresh().await?;
        }
        match revision() {
            current if current < requested => Err(Error::TooNew { requested, current }),
            _ => Ok(()),
        }
    }

    async fn pursue(&self, goal: Goal) -> Result<(), Error> {
        self.ask(|reply| Job::Pursue(goal, Some(reply))).await
    }

    /// Has the keeper pursue a goal that nobody waits for. If it is too busy, the next poll asks again.
    pub(crate) fn nudge(&self, goal: Goal) {
        let _ = self.0.jobs.try_send(Job::Pursue(goal, None));
    }

    async fn ask<T>(&self, job: impl FnOnce(oneshot::Sender<Result<T, Error>>) -> Job) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.0.jobs.send(job(reply)).await.map_err(|_| Error::Closed)?;
        answer.await.map_err(|gone| Error::OutcomeUnknown(Arc::new(gone)))?
    }

    pub(crate) fn probe(&self) -> Probe {
        self.state().read().probe(self.id().uid)
    }

    /// Takes in the answer to a probe that the database found valid.
    pub(crate) fn note(&self, probe: &Probe, head: &Head) -> Option<Goal> {
        let mut state = self.state().write();
        if state.snapshot.generation() != probe.generation {
            return Some(Goal::Verify);
        }
        state.raise_floor(head.floor);
        (state.snapshot.revision() < head.revision).then_some(Goal::Reach(head.revision))
    }

    /// Whether a read of the log was complete from `revision` on, and of this view's past.
    fn check_log_serves(&self, probe: &Probe, head: &Head, revision: Revision) -> Result<(), Error> {
        match head.standing(probe.position) {
            Standing::Valid if revision >= head.floor => Ok(()),
            standing => {
                self.nudge(Goal::Verify);
                Err(match standing {
                    Standing::Removed => Error::Removed,
                    _ => Error::Expired { requested: revision, floor: head.floor },
                })
            }
        }
    }

    pub(crate) fn watchers_and_lag(&self) -> (u64, u64) {
        self.state().read().window.watchers_and_lag()
    }

    pub(crate) fn close(&self) {
        self.state().write().end(Phase::Closed);
    }
}

impl WeakView {
    pub(crate) fn upgrade(&self) -> Option<View> {
        self.0.upgrade().map(View)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let Shared { core, id, .. } = &*self.shared;
        let mut views = core.views.lock();
        // A successor may have taken the place already.
        if views.get(&id.uid).is_some_and(|view| view.0.strong_count() == 0) {
            views.remove(&id.uid);
        }
    }
}
