//! One scarce resource, and the queue for it.
//!
//! A party may take more only while it leaves as much free as it already holds. What it holds is the mean of what its
//! user holds in all clusters and what all users hold in its cluster. So one party gets about half of the resource,
//! two get a third each, and a newcomer finds some left. Among the parties that wait, the one that holds least is
//! served first, and equals take turns.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::Party;

/// What a [`Limit`] hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// Bytes that pass through the gateway: request bodies, rows of history and a fleet's pages.
    Transit,
    /// The memory of large objects while they are parsed, checked or rewritten.
    Working,
    /// Bytes of responses that their clients have not read yet.
    Unsent,
    /// Places in the async workers' queue, for work that comes in many short pieces.
    Worker,
    /// The threads that do long computations.
    Processor,
    /// The database connections that read history.
    Database,
}

impl Resource {
    /// Its name in metrics and refusals.
    pub fn name(self) -> &'static str {
        match self {
            Self::Transit => "bytes_in_transit",
            Self::Working => "working_bytes",
            Self::Unsent => "unsent_bytes",
            Self::Worker => "worker_turns",
            Self::Processor => "processor_threads",
            Self::Database => "database_connections",
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Transit => "the memory for bytes in flight",
            Self::Working => "the memory for work on large objects",
            Self::Unsent => "the memory for unread responses",
            Self::Worker => "the time for sending and receiving",
            Self::Processor => "processor time",
            Self::Database => "the database connections for history",
        }
    }
}

/// A party did not get its turn in time. The work that asked for it has not begun.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "this user or this cluster is using its whole share of {} (the limit {}): send fewer such requests at once",
    .0.in_words(), .0.name()
)]
pub struct Busy(pub Resource);

/// A limit's figures, for metrics.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// What it hands out.
    pub resource: Resource,
    /// How much there is for all parties together.
    pub capacity: u64,
    /// How much they hold.
    pub used: u64,
    /// How many jobs are waiting.
    pub waiting: u64,
    /// Counter: how many jobs have been refused.
    pub refused: u64,
}

/// A resource that is shared fairly. Clones are the same limit.
#[derive(Clone)]
pub struct Limit(Arc<Shared>);

struct Shared {
    resource: Resource,
    capacity: u64,
    /// It changes only under the lock of `state`, and is atomic so that it can be read without that.
    used: AtomicU64,
    refused: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    by_user: HashMap<u64, u64>,
    by_cluster: HashMap<u64, u64>,
    /// The parties that wait, beginning with the one that was served longest ago. No queue is empty.
    queues: Vec<Queue>,
}

struct Queue {
    party: Party,
    waiters: VecDeque<Waiter>,
}

struct Waiter {
    amount: u64,
    reply: oneshot::Sender<Permit>,
}

/// An amount of a resource, which is given back when this is dropped.
pub struct Permit {
    limit: Limit,
    party: Party,
    amount: u64,
}

impl State {
    /// Twice what a party holds, which keeps the arithmetic whole.
    fn twice_held(&self, party: Party) -> u64 {
        self.by_user.get(&party.user).unwrap_or(&0) + self.by_cluster.get(&party.cluster).unwrap_or(&0)
    }
}

impl Limit {
    /// A limit of this many bytes, threads or connections.
    pub fn new(resource: Resource, capacity: u64) -> Self {
        let counter = AtomicU64::default;
        Self(Arc::new(Shared {
            resource,
            capacity,
            used: counter(),
            refused: counter(),
            state: Mutex::default(),
        }))
    }

    /// Waits for an amount, and gives up after `patience` if that is given.
    pub async fn acquire(
        &self,
        party: Party,
        amount: u64,
        patience: Option<Duration>,
    ) -> Result<Permit, Busy> {
        let amount = self.attainable(amount);
        let granted = {
            let mut state = self.0.state.lock();
            let queued = state.queues.iter().position(|queue| queue.party == party);
            if queued.is_none() && self.has_room(&state, party, amount) {
                return Ok(self.take(&mut state, party, amount));
            }
            let (reply, granted) = oneshot::channel();
            let waiter = Waiter { amount, reply };
            match queued {
                Some(index) => state.queues[index].waiters.push_back(waiter),
                None => state.queues.push(Queue { party, waiters: [waiter].into() }),
            }
            granted
        };
        // Those ahead in the party's queue may all have left.
        self.serve_waiters();
        let permit = match patience {
            Some(patience) => tokio::time::timeout(patience, granted).await.ok().and_then(Result::ok),
            None => granted.await.ok(),
        };
        permit.ok_or_else(|| self.refusal())
    }

    /// Takes an amount now, or refuses.
    pub fn try_acquire(&self, party: Party, amount: u64) -> Result<Permit, Busy> {
        let amount = self.attainable(amount);
        let mut state = self.0.state.lock();
        if self.has_room(&state, party, amount) {
            Ok(self.take(&mut state, party, amount))
        } else {
            Err(self.refusal())
        }
    }

    /// Counts an amount that has been spent already, as far as the party has room for it. The rest would make others
    /// wait for this party's excess.
    pub fn charge(&self, party: Party, amount: u64) -> Permit {
        let mut state = self.0.state.lock();
        let room = self.free().saturating_sub(state.twice_held(party) / 2);
        self.take(&mut state, party, amount.min(room.div_ceil(2)))
    }

    /// Whether so much is in use that some party may have to wait. It takes no lock.
    pub fn is_crowded(&self) -> bool {
        self.0.used.load(Ordering::Relaxed) > self.0.capacity / 3
    }

    /// The present figures.
    pub fn usage(&self) -> Usage {
        let state = self.0.state.lock();
        let waiters = state.queues.iter().flat_map(|queue| &queue.waiters);
        Usage {
            resource: self.0.resource,
            capacity: self.0.capacity,
            used: self.0.used.load(Ordering::Relaxed),
            waiting: waiters.filter(|waiter| !waiter.reply.is_closed()).count() as u64,
            refused: self.0.refused.load(Ordering::Relaxed),
        }
    }

    /// Work that needs more than a party's whole share counts as that share, so that it can still run alone.
    fn attainable(&self, amount: u64) -> u64 {
        amount.min(self.0.capacity.div_ceil(2))
    }

    fn refusal(&self) -> Busy {
        self.0.refused.fetch_add(1, Ordering::Relaxed);
        Busy(self.0.resource)
    }

    fn has_room(&self, state: &State, party: Party, amount: u64) -> bool {
        2 * amount + state.twice_held(party) <= 2 * self.free()
    }

    fn free(&self) -> u64 {
        self.0.capacity.saturating_sub(self.0.used.load(Ordering::Relaxed))
    }

    fn take(&self, state: &mut State, party: Party, amount: u64) -> Permit {
        self.0.used.fetch_add(amount, Ordering::Relaxed);
        *state.by_user.entry(party.user).or_default() += amount;
        *state.by_cluster.entry(party.cluster).or_default() += amount;
        Permit { limit: self.clone(), party, amount }
    }

    fn give_back(&self, party: Party, amount: u64) {
        let mut state = self.0.state.lock();
        self.0.used.fetch_sub(amount, Ordering::Relaxed);
        subtract(&mut state.by_user, party.user, amount);
        subtract(&mut state.by_cluster, party.cluster, amount);
        let has_waiters = !state.queues.is_empty();
        drop(state);
        if has_waiters {
            self.serve_waiters();
        }
    }

    fn serve_waiters(&self) {
        // A permit is sent outside the lock, because one that nobody receives takes the lock to give itself back.
        while let Some((reply, permit)) = self.next_grant() {
            let _ = reply.send(permit);
        }
    }

    fn next_grant(&self) -> Option<(oneshot::Sender<Permit>, Permit)> {
        let mut state = self.0.state.lock();
        state.queues.retain_mut(|queue| {
            while queue.waiters.pop_front_if(|waiter| waiter.reply.is_closed()).is_some() {}
            !queue.waiters.is_empty()
        });
        let fits = |queue: &Queue| {
            queue.waiters.front().is_some_and(|first| self.has_room(&state, queue.party, first.amount))
        };
        let fitting = state.queues.iter().enumerate().filter(|(_, queue)| fits(queue));
        let (index, _) = fitting.min_by_key(|(_, queue)| state.twice_held(queue.party))?;

        // The party goes to the back, so that those who hold as much take turns.
        let mut queue = state.queues.remove(index);
        let Waiter { amount, reply } = queue.waiters.pop_front()?;
        let permit = self.take(&mut state, queue.party, amount);
        if !queue.waiters.is_empty() {
            state.queues.push(queue);
        }
        Some((reply, permit))
    }
}

fn subtract(held: &mut HashMap<u64, u64>, holder: u64, amount: u64) {
    let left = held.remove(&holder).unwrap_or(0).saturating_sub(amount);
    if left > 0 {
        held.insert(holder, left);
    }
}

impl Permit {
    /// Gives back all but this amount.
    pub fn shrink_to(&mut self, amount: usize) {
        let surplus = self.amount.saturating_sub(amount as u64);
        self.amount -= surplus;
        self.limit.give_back(self.party, surplus);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.limit.give_back(self.party, self.amount);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn take_all(limit: &Limit, party: Party) -> Vec<Permit> {
        std::iter::from_fn(|| limit.try_acquire(party, 1).ok()).collect()
    }

    #[test]
    fn neither_many_clusters_nor_many_users_get_a_party_the_whole() {
        let one_party = |_| Party::new("ann", "east");
        let many_clusters = |number: u32| Party::new("ann", &number.to_string());
        let many_users = |number: u32| Party::new(number, "east");
        for (greedy, most) in
            [(&one_party as &dyn Fn(u32) -> Party, 60), (&many_clusters, 80), (&many_users, 80)]
        {
            let limit = Limit::new(Resource::Transit, 120);
            let held: Vec<_> = (0..200).flat_map(|number| take_all(&limit, greedy(number))).collect();
            assert_eq!(held.len(), most);
            assert!(limit.try_acquire(Party::new("bob", "west"), 20).is_ok());

            drop(held);
            assert_eq!(limit.usage().used, 0);
            let state = limit.0.state.lock();
            assert!(state.by_user.is_empty() && state.by_cluster.is_empty());
        }
    }

    #[test]
    fn what_a_party_spends_beyond_its_share_stops_only_that_party() {
        let limit = Limit::new(Resource::Unsent, 100);
        let ann = Party::new("ann", "east");
        let _spent = Vec::from_iter((0..50).map(|_| limit.charge(ann, 30)));
        assert!(limit.try_acquire(ann, 1).is_err());
        assert!(limit.try_acquire(Party::new("bob", "west"), 50).is_ok());
    }

    #[tokio::test]
    async fn a_newcomer_waits_for_one_turn_and_not_for_a_long_queue() {
        let limit = Limit::new(Resource::Processor, 1);
        let ann = Party::new("ann", "east");
        let running = limit.try_acquire(ann, 1).unwrap();
        let mut waiting = Vec::new();
        for party in [ann, ann, ann, Party::new("bob", "west")] {
            let mut turn = Box::pin(limit.acquire(party, 1, None));
            assert!((&mut turn).now_or_never().is_none());
            waiting.push(turn);
        }

        drop(running);
        let mut order = Vec::new();
        let mut numbered: Vec<_> = waiting.into_iter().enumerate().collect();
        while !numbered.is_empty() {
            let served = numbered.iter_mut().position(|(_, turn)| turn.now_or_never().is_some()).unwrap();
            order.push(numbered.remove(served).0);
        }
        assert_eq!(order, [0, 3, 1, 2]);
    }

    #[tokio::test]
    async fn a_waiter_that_gives_up_is_counted_and_holds_up_nobody() {
        let limit = Limit::new(Resource::Working, 100);
        let ann = Party::new("ann", "east");
        let _held = limit.try_acquire(ann, 40).unwrap();
        let refusal = limit.acquire(ann, 1000, Some(Duration::ZERO)).await.err().unwrap();
        assert!(refusal.to_string().contains("working_bytes"), "{refusal}");

        assert!(limit.acquire(ann, 10, None).now_or_never().is_some());
        let Usage { used, waiting, refused, .. } = limit.usage();
        assert_eq!([used, waiting, refused], [40, 0, 1]);
    }
}
