//! The order in which the janitor reviews keys.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

#[derive(Debug, Default)]
pub(super) struct Backlog {
    due: VecDeque<Arc<str>>,
    failed: Vec<Arc<str>>,
    /// The keys of both.
    waiting: HashSet<Arc<str>>,
}

impl Backlog {
    /// News goes first, since what is left over may be slow for a reason. A key that already waits keeps its
    /// place, or slow objects that keep changing would take every turn.
    pub(super) fn add_news(&mut self, news: BTreeSet<Arc<str>>) {
        for key in news.into_iter().rev() {
            if self.waiting.insert(key.clone()) {
                self.due.push_front(key);
            }
        }
    }

    /// Holds keys back until [`Self::retry`].
    pub(super) fn add_failed(&mut self, keys: impl IntoIterator<Item = Arc<str>>) {
        self.failed.extend(keys.into_iter().filter(|key| self.waiting.insert(key.clone())));
    }

    pub(super) fn retry(&mut self) {
        self.due.extend(self.failed.drain(..));
    }

    pub(super) fn take_next(&mut self) -> Option<Arc<str>> {
        let key = self.due.pop_front()?;
        self.waiting.remove(&key);
        Some(key)
    }

    pub(super) fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.failed.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(names: &[&str]) -> BTreeSet<Arc<str>> {
        names.iter().copied().map(Arc::from).collect()
    }

    fn take_all(backlog: &mut Backlog) -> String {
        std::iter::from_fn(|| backlog.take_next()).map(|key| key.to_string()).collect()
    }

    #[test]
    fn news_goes_first_and_a_waiting_key_keeps_its_place() {
        let mut backlog = Backlog::default();
        backlog.add_news(keys(&["a", "b"]));
        backlog.add_news(keys(&["b", "y", "z"]));
        assert_eq!(take_all(&mut backlog), "yzab");
        assert!(backlog.is_empty());
    }

    #[test]
    fn a_key_that_fails_and_changes_goes_behind_the_rest() {
        let mut backlog = Backlog::default();
        backlog.add_news(keys(&["a", "b"]));
        let slow = backlog.take_next();
        backlog.add_failed(slow);
        backlog.add_news(keys(&["a"]));
        backlog.retry();
        backlog.add_news(keys(&["a"]));
        assert_eq!(take_all(&mut backlog), "ba");
    }
}
