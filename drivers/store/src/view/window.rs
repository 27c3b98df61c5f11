//! A view's most recent changes, from which watches are served.
//!
//! Each watched prefix is a topic, and a change is added to the topics that match it as it arrives. A watcher
//! therefore filters nothing and is woken only by its own changes. Changes to other keys never make it fall behind.

use std::collections::{BTreeMap, VecDeque, vec_deque};
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::snapshot::Undo;
use crate::{Change, Revision};

pub(super) struct Window {
    /// The changes to all keys.
    recent: RecentChanges,
    bytes: usize,
    max_changes: usize,
    max_bytes: usize,
    /// The topics by their prefix.
    topics: BTreeMap<Box<[u8]>, Topic>,
    next_subscription: SubscriptionId,
    /// Subscriptions with lower ids were made before the last restart, which ended them.
    first_active_subscription: SubscriptionId,
}

/// Changes in order, with none missing after `complete_after`.
#[derive(Default)]
pub(super) struct RecentChanges {
    changes: VecDeque<Arc<Change>>,
    pub(super) complete_after: Revision,
}

/// The changes under one prefix, and those who watch it. It exists for as long as it has a subscriber.
struct Topic {
    recent: RecentChanges,
    changed: Arc<Notify>,
    /// Each subscriber's position, for the metric of lag.
    positions: BTreeMap<SubscriptionId, Arc<AtomicU64>>,
}

/// A window numbers its subscriptions in the order in which they are made.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SubscriptionId(u64);

/// One watcher's place in a topic. The watcher must pass it to [`Window::unsubscribe`] when it ends.
pub(super) struct Subscription {
    id: SubscriptionId,
    prefix: Box<str>,
    /// It is atomic so that a watcher can move on under the view's read lock.
    position: Arc<AtomicU64>,
    changed: Arc<Notify>,
}

#[derive(Default)]
pub(crate) struct WatcherStatistics {
    pub(crate) count: u64,
    /// How many changes the slowest watcher has yet to take.
    pub(crate) longest_lag: u64,
}

impl Subscription {
    pub(super) fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The revision up to which the watcher has taken every change.
    pub(super) fn position(&self) -> Revision {
        self.position.load(Ordering::Relaxed)
    }

    pub(super) fn set_position(&self, revision: Revision) {
        self.position.store(revision, Ordering::Relaxed);
    }

    /// Completes when, after this call, the topic gets a change or the window is restarted.
    pub(super) fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }
}

impl RecentChanges {
    /// The changes after a revision, or `None` if some of them have been evicted.
    pub(super) fn after(&self, revision: Revision) -> Option<vec_deque::Iter<'_, Arc<Change>>> {
        if revision < self.complete_after {
            return None;
        }
        let start = self.changes.partition_point(|change| change.entry.revision <= revision);
        Some(self.changes.range(start..))
    }

    fn evict_oldest(&mut self) -> Option<Arc<Change>> {
        let oldest = self.changes.pop_front()?;
        self.complete_after = oldest.entry.revision;
        Some(oldest)
    }

    /// How many changes a watcher at `position` has yet to take. Every evicted revision counts, whatever its key.
    fn lag_of(&self, position: Revision) -> u64 {
        match self.after(position) {
            Some(waiting) => waiting.len() as u64,
            None => self.changes.len() as u64 + (self.complete_after - position),
        }
    }
}

impl Window {
    pub(super) fn new(max_changes: usize, max_bytes: usize) -> Self {
        Self {
            recent: RecentChanges::default(),
            bytes: 0,
            max_changes,
            max_bytes,
            topics: BTreeMap::new(),
            next_subscription: SubscriptionId::default(),
            first_active_subscription: SubscriptionId::default(),
        }
    }

    /// Empties the window and ends every subscription. The watchers are woken so that they find this out.
    pub(super) fn restart(&mut self, revision: Revision) {
        self.recent = RecentChanges { changes: VecDeque::new(), complete_after: revision };
        self.bytes = 0;
        self.first_active_subscription = self.next_subscription;
        for topic in std::mem::take(&mut self.topics).into_values() {
            topic.changed.notify_waiters();
        }
    }

    /// Adds the next changes of the log, and wakes the watchers that they concern.
    pub(super) fn extend(&mut self, changes: Vec<Arc<Change>>) {
        let Some(first) = changes.first().map(|change| change.entry.revision) else { return };

        // A topic is woken once, however many of the changes it gets.
        let mut to_wake: Vec<Arc<Notify>> = Vec::new();
        for change in changes {
            self.for_topics_of(&change.entry.key, |topic| {
                let is_topics_first =
                    topic.recent.changes.back().is_none_or(|last| last.entry.revision < first);
                if is_topics_first {
                    to_wake.push(topic.changed.clone());
                }
                topic.recent.changes.push_back(change.clone());
            });
            self.bytes += change.bytes();
            self.recent.changes.push_back(change);
        }

        self.evict_down_to(self.max_bytes);
        for changed in to_wake {
            changed.notify_waiters();
        }
    }

    /// Drops the oldest changes until the rest fit into this many bytes. A watcher that needs them reads the log.
    pub(super) fn evict_down_to(&mut self, bytes: usize) {
        // The window's oldest change is also the oldest in each topic that has it.
        while (self.recent.changes.len() > self.max_changes || self.bytes > bytes)
            && let Some(oldest) = self.recent.evict_oldest()
        {
            self.bytes -= oldest.bytes();
            self.for_topics_of(&oldest.entry.key, |topic| drop(topic.recent.evict_oldest()));
        }
    }

    /// Visits the topics whose prefix the key starts with, longest first.
    ///
    /// Every prefix of the key sorts at or before the key, so this walks the map backwards from there.
    fn for_topics_of(&mut self, key: &str, mut visit: impl FnMut(&mut Topic)) {
        let key = key.as_bytes();
        let mut bound = Bound::Included(key);
        while let Some((prefix, topic)) =
            self.topics.range_mut::<[u8], _>((Bound::Unbounded, bound)).next_back()
        {
            let common_length = prefix.iter().zip(key).take_while(|(a, b)| a == b).count();
            let common = &key[..common_length];
            if common_length == prefix.len() {
                visit(topic);
                bound = Bound::Excluded(common);
            } else {
                // This topic does not match. The remaining matches are no longer than `common`, so skip to there.
                bound = Bound::Included(common);
            }
        }
    }

    /// Registers a watcher of the changes under `prefix` that follow a revision.
    pub(super) fn subscribe(&mut self, prefix: &str, after: Revision) -> Subscription {
        let id = self.next_subscription;
        self.next_subscription = SubscriptionId(id.0 + 1);

        // A new topic starts with the matching changes that the window already has.
        let topic = self.topics.entry(prefix.as_bytes().into()).or_insert_with(|| {
            let matching = self.recent.changes.iter().filter(|change| change.entry.key.starts_with(prefix));
            let recent = RecentChanges {
                changes: matching.cloned().collect(),
                complete_after: self.recent.complete_after,
            };
            Topic { recent, changed: Arc::default(), positions: BTreeMap::new() }
        });
        let position = Arc::new(AtomicU64::new(after));
        topic.positions.insert(id, position.clone());
        Subscription { id, prefix: prefix.into(), position, changed: topic.changed.clone() }
    }

    pub(super) fn unsubscribe(&mut self, subscription: &Subscription) {
        let prefix = subscription.prefix.as_bytes();
        let Some(topic) = self.topics.get_mut(prefix) else { return };
        topic.positions.remove(&subscription.id);
        if topic.positions.is_empty() {
            self.topics.remove(prefix);
        }
    }

    /// The changes under a subscription's prefix, or `None` if a restart has ended the subscription.
    pub(super) fn changes_for(&self, subscription: &Subscription) -> Option<&RecentChanges> {
        if subscription.id < self.first_active_subscription {
            return None;
        }
        self.topics.get(subscription.prefix.as_bytes()).map(|topic| &topic.recent)
    }

    /// What the changes after a revision replaced, newest first, or `None` if some of them have been evicted.
    pub(super) fn undo_to(&self, revision: Revision) -> Option<Undo> {
        let changes = self.recent.after(revision)?.rev();
        Some(changes.map(|change| (change.entry.key.clone(), change.previous.clone())).collect())
    }

    /// Where the changes that are joined to the one at a revision end, or `None` if some may have been evicted.
    pub(super) fn end_of_joined(&self, revision: Revision) -> Option<Revision> {
        let joined = self.recent.after(revision)?.take_while(|change| change.is_joined);
        Some(joined.last().map_or(revision, |last| last.entry.revision))
    }

    pub(super) fn watcher_statistics(&self) -> WatcherStatistics {
        let mut statistics = WatcherStatistics::default();
        for topic in self.topics.values() {
            for position in topic.positions.values() {
                let lag = topic.recent.lag_of(position.load(Ordering::Relaxed));
                statistics.count += 1;
                statistics.longest_lag = statistics.longest_lag.max(lag);
            }
        }
        statistics
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscription_from_before_a_restart_neither_reads_nor_ends_a_new_one() {
        let mut window = Window::new(1, 1);
        let old = window.subscribe("a", 0);
        window.restart(5);
        let new = window.subscribe("a", 5);
        assert!(window.changes_for(&old).is_none());

        window.unsubscribe(&old);
        assert!(window.changes_for(&new).is_some());
        window.unsubscribe(&new);
        assert!(window.topics.is_empty());
    }

    #[test]
    fn a_key_reaches_exactly_the_topics_that_are_its_prefixes() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = || -> String {
            (0..random.usize(..5)).map(|_| ['a', 'b', '/', 'é', 'è'][random.usize(..5)]).collect()
        };
        for _ in 0..200 {
            let mut window = Window::new(1, 1);
            let prefixes: std::collections::BTreeSet<String> = (0..30).map(|_| word()).collect();
            for prefix in &prefixes {
                window.subscribe(prefix, 0);
            }
            let key = word();
            let mut visited = 0;
            window.for_topics_of(&key, |_| visited += 1);
            assert_eq!(visited, prefixes.iter().filter(|prefix| key.starts_with(*prefix)).count(), "{key}");
        }
    }
}
