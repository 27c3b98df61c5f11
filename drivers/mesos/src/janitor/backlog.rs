//! When the janitor reviews which key.
//!
//! Collections take turns, so a large deletion in one delays no other. A review that is slow, as behind a silent
//! webhook, goes on while others start. A key whose review fails waits longer after each failure.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::writes::WRITES_AT_ONCE;

/// The most reviews that run at once, the slow ones included.
const MOST_RUNNING: usize = 2048;
/// How often the pause after a failure doubles.
const MOST_DOUBLINGS: u32 = 4;

/// The keys that wait for a review, or are in one. Each is in it at most once.
pub(super) struct Backlog {
    keys: HashMap<Arc<str>, Progress>,
    /// The keys to review now, by their collection. No queue is empty.
    due: BTreeMap<Box<str>, VecDeque<Arc<str>>>,
    /// The collection that had the last turn.
    last_collection: Box<str>,
    /// The keys whose last review failed, by the time of their next.
    retries: BTreeSet<(Instant, Arc<str>)>,
    /// The running reviews that do not count as slow yet, oldest first, each with the time at which it will.
    recent: VecDeque<(Instant, Arc<str>)>,
    running: usize,
    retry_after: Duration,
    patience: Duration,
}

struct Progress {
    phase: Phase,
    /// How many of its reviews in a row have failed.
    failures: u32,
}

#[derive(Clone, Copy)]
enum Phase {
    Due,
    /// If the key has come up again since its review began, another review follows.
    Running {
        is_due_again: bool,
    },
    Failed {
        retry_at: Instant,
    },
}

impl Backlog {
    /// A failed review is repeated after `retry_after` at first. A review counts as slow after `patience`.
    pub(super) fn new(retry_after: Duration, patience: Duration) -> Self {
        Self {
            keys: HashMap::new(),
            due: BTreeMap::new(),
            last_collection: Box::default(),
            retries: BTreeSet::new(),
            recent: VecDeque::new(),
            running: 0,
            retry_after,
            patience,
        }
    }

    /// Adds keys at the front of their collections, because the keys that wait there already may be slow ones.
    /// A key that is waiting keeps its place. Otherwise slow objects that keep changing would take every turn.
    pub(super) fn add_changed(&mut self, keys: BTreeSet<Arc<str>>, now: Instant) {
        for key in keys.into_iter().rev() {
            match self.keys.get_mut(&key).map(|progress| &mut progress.phase) {
                None => {
                    self.keys.insert(key.clone(), Progress { phase: Phase::Due, failures: 0 });
                    self.queue_of(&key).push_front(key);
                }
                Some(Phase::Due) => {}
                Some(Phase::Running { is_due_again }) => *is_due_again = true,
                // The change may have removed the cause of the failure.
                Some(Phase::Failed { retry_at }) => {
                    self.retries.remove(&(*retry_at, key.clone()));
                    *retry_at = (*retry_at).min(now + self.retry_after);
                    self.retries.insert((*retry_at, key));
                }
            }
        }
    }

    /// Makes every failed key due now.
    pub(super) fn retry_all(&mut self) {
        while let Some((_, key)) = self.retries.pop_first() {
            self.requeue(key);
        }
    }

    /// The next key to review, if one is due and there is room for it. Call [`Self::finish`] after the review.
    pub(super) fn start_next(&mut self, now: Instant) -> Option<Arc<str>> {
        while self.retries.first().is_some_and(|(retry_at, _)| *retry_at <= now) {
            let (_, key) = self.retries.pop_first()?;
            self.requeue(key);
        }
        while self.recent.pop_front_if(|(slow_at, _)| *slow_at <= now).is_some() {}
        if self.recent.len() >= WRITES_AT_ONCE || self.running >= MOST_RUNNING {
            return None;
        }

        // Take from the next collection, or else start over with the first.
        let mut later = self.due.range::<str, _>((Bound::Excluded(&*self.last_collection), Bound::Unbounded));
        self.last_collection = later.next().or(self.due.first_key_value())?.0.clone();
        let queue = self.due.get_mut(&self.last_collection)?;
        let key = queue.pop_front()?;
        if queue.is_empty() {
            self.due.remove(&self.last_collection);
        }

        self.keys.get_mut(&key)?.phase = Phase::Running { is_due_again: false };
        self.recent.push_back((now + self.patience, key.clone()));
        self.running += 1;
        Some(key)
    }

    pub(super) fn finish(&mut self, key: Arc<str>, has_failed: bool, now: Instant) {
        self.running -= 1;
        self.recent.retain(|(_, other)| !Arc::ptr_eq(other, &key));
        let Some(progress) = self.keys.get_mut(&key) else { return };
        if has_failed {
            let retry_at = now + self.retry_after * (1 << progress.failures.min(MOST_DOUBLINGS));
            *progress =
                Progress { phase: Phase::Failed { retry_at }, failures: progress.failures.saturating_add(1) };
            self.retries.insert((retry_at, key));
        } else if matches!(progress.phase, Phase::Running { is_due_again: true }) {
            progress.failures = 0;
            self.requeue(key);
        } else {
            self.keys.remove(&key);
        }
    }

    /// When [`Self::start_next`] may have another key, even if no review finishes and nothing changes.
    pub(super) fn next_start(&self) -> Option<Instant> {
        let retry = self.retries.first().map(|(retry_at, _)| *retry_at);
        let room = if self.due.is_empty() { None } else { self.recent.front().map(|(slow_at, _)| *slow_at) };
        retry.into_iter().chain(room).min()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Makes a key due again, behind the others of its collection.
    fn requeue(&mut self, key: Arc<str>) {
        if let Some(progress) = self.keys.get_mut(&key) {
            progress.phase = Phase::Due;
            self.queue_of(&key).push_back(key);
        }
    }

    fn queue_of(&mut self, key: &str) -> &mut VecDeque<Arc<str>> {
        let collection = key.rsplit_once('/').map_or("", |(collection, _)| collection);
        self.due.entry(collection.into()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn keys(names: &[&str]) -> BTreeSet<Arc<str>> {
        names.iter().copied().map(Arc::from).collect()
    }

    fn start_all(backlog: &mut Backlog, now: Instant) -> Vec<Arc<str>> {
        std::iter::from_fn(|| backlog.start_next(now)).collect()
    }

    #[test]
    fn collections_take_turns_and_in_each_the_latest_changes_go_first() {
        let now = Instant::now();
        let mut backlog = Backlog::new(SECOND, SECOND);
        backlog.add_changed(keys(&["a/1", "a/2", "b/1"]), now);
        backlog.add_changed(keys(&["a/2", "a/3", "c/1"]), now);
        assert_eq!(start_all(&mut backlog, now).join(" "), "a/3 b/1 c/1 a/1 a/2");
    }

    #[test]
    fn slow_reviews_make_room_for_others() {
        let now = Instant::now();
        let mut backlog = Backlog::new(SECOND, SECOND);
        backlog.add_changed((0..1000).map(|number| format!("slow/{number}").into()).collect(), now);
        assert_eq!(start_all(&mut backlog, now).len(), WRITES_AT_ONCE);

        backlog.add_changed(keys(&["slow/new"]), now);
        assert_eq!(backlog.next_start(), Some(now + SECOND));
        assert_eq!(&*backlog.start_next(now + SECOND).unwrap(), "slow/new");
    }

    #[test]
    fn a_key_that_changes_during_its_review_gets_one_more_afterwards() {
        let now = Instant::now();
        let mut backlog = Backlog::new(SECOND, SECOND);
        backlog.add_changed(keys(&["a"]), now);
        let key = backlog.start_next(now).unwrap();
        backlog.add_changed(keys(&["a"]), now);
        assert_eq!(backlog.start_next(now), None);

        backlog.finish(key, false, now);
        let key = backlog.start_next(now).unwrap();
        backlog.finish(key, false, now);
        assert!(backlog.is_empty());
    }

    #[test]
    fn the_pause_doubles_with_each_failure_and_a_change_shortens_it() {
        let mut now = Instant::now();
        let mut backlog = Backlog::new(SECOND, SECOND);
        backlog.add_changed(keys(&["a"]), now);
        for seconds in [1, 2, 4, 8, 16, 16] {
            now = backlog.next_start().unwrap_or(now);
            let key = backlog.start_next(now).unwrap();
            backlog.finish(key, true, now);
            assert_eq!(backlog.start_next(now), None);
            assert_eq!(backlog.next_start(), Some(now + seconds * SECOND));
        }
        backlog.add_changed(keys(&["a"]), now);
        assert_eq!(backlog.next_start(), Some(now + SECOND));
    }
}
